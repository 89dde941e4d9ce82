"""This module builds the Voice cloning tab's editor, in which a recording becomes a saved voice."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from studio.audio.excerpts import SNAP_S
from studio.core.errors import InputError, explain_write_errors
from studio.core.files import write_atomically
from studio.jobs.queue import JobQueue
from studio.jobs.speech.preview import preview_speech
from studio.jobs.speech.voice_builder import TRANSCRIPT_JOB, VoiceBuilder, VoiceDraft, reuse_transcript
from studio.library.take import Take
from studio.library.voice import Voice
from studio.library.voices import MAX_NAME_CHARS, VoiceLibrary
from studio.ui.events import NO_PROGRESS, Updates, Values, on_upload
from studio.ui.messages import show_errors, show_info
from studio.ui.rendering import render, render_notice, static_html
from studio.ui.saved_forms import SavedForm

POLL_S = 0.3
DRAG_SNAP_S = 1.0  # on a minute's waveform, that is only a few pixels
EDITS_FILE = "edits.json"  # it holds unsaved changes, in the voice's folder so that they are deleted with it
TRANSCRIPTION_KEY = "hearing"  # in that file


class VoiceEditor:
    """Edits one voice at a time: its recording, the excerpt that models hear, the transcript and the name."""

    def __init__(self, voices: VoiceLibrary, builder: VoiceBuilder, queue: JobQueue) -> None:
        self._voices = voices
        self._builder = builder
        self._queue = queue

        self._voice_id = gr.Textbox("", visible=False)
        # "job" is writing the transcript, "heard" is what it wrote, and "corrected" is the user's last version of it.
        self._transcription = gr.JSON({}, visible=False)
        self._timer = gr.Timer(POLL_S, active=False)
        with gr.Row(elem_classes="make"):
            self._upload = gr.UploadButton("Upload a recording", variant="primary", elem_id="open-voice", min_width=220)
            static_html(render("recorder"), script="record.js", elem_id="recorder")
        self._waveform = static_html(render("voice_panel", voice=None), script="span.js", elem_id="voice-panel")
        with gr.Column(visible=False) as self._details:
            self._add_details()

        self._fields = [self._start, self._end, self._transcript, self._name, self._owner, self._consent]
        self._progress = [self._transcription, self._timer, self._status]
        self._editable: dict[str, Any] = {
            "transcript": self._transcript,
            "name": self._name,
            "owner": self._owner,
            "consent": self._consent,
            TRANSCRIPTION_KEY: self._transcription,
        }
        self.inputs = [self._voice_id, self._transcript]
        self.outputs = [self._voice_id, self._waveform, self._details, *self._progress, *self._fields]
        self.change = self._waveform.change  # this event follows a change of voice or of excerpt
        self.uploaded = self._upload.upload  # this one follows a new recording
        saved = self._editable | {"id": self._voice_id}
        self.saved_form = SavedForm("voice", saved, self._restore, self.outputs, self._store_edits)
        self._connect()

    def clear_if_deleted_on(self, events: Sequence[Any]) -> None:
        """After each of these events, empty the editor if its voice has been deleted."""

        def check(voice_id: str) -> Any:
            return self.clear() if voice_id and not self._voices.get(voice_id) else gr.skip()

        gr.on(events, check, self._voice_id, self.outputs, **NO_PROGRESS)

    def read_options(self, values: Values) -> dict[str, Any]:
        """Return the options that speak in the open voice, with its transcript as it is typed."""
        voice = self._require_voice(values)
        transcript = values[self._transcript].strip()
        return {"voice": voice.id} | ({"ref_text": transcript} if transcript != voice.transcript else {})

    def read_name(self, values: Values) -> str:
        """Return what to call the open voice, or an empty string if there is none."""
        voice = self._voices.get(values[self._voice_id])
        return (voice.name or voice.source) if voice else ""

    def open_recording(self, file: Path, name: str, known_words: str = "") -> Updates:
        """Make an unsaved voice from a recording, and start to transcribe it."""
        draft = self._builder.draft(file, name, known_words)
        suggested_name = {self._name: Path(name).stem[:MAX_NAME_CHARS]}
        return self.show_voice(draft.voice) | self._start_transcribing(draft, None) | suggested_name

    def open_take(self, take: Take) -> Updates:
        """Make an unsaved voice from a take of speech, whose words are known."""
        options = take.recipe["options"]
        model = take.recipe["model"]
        spoken = preview_speech(options["text"], options.get("language"), model, options.get("rewrite", True))
        words = " ".join(passage.spoken for passage in spoken.passages)
        return self.open_recording(take.path, "A take", words) | {self._name: ""}

    def show_voice(self, voice: Voice, **edits: Any) -> Updates:
        details = _saved_details(voice) | edits
        updates = {control: gr.update(value=details[key]) for key, control in self._editable.items()}
        return self._show_excerpt(voice) | updates

    def clear(self) -> Updates:
        blank = {control: gr.update(value=control.value) for control in (self._voice_id, *self._editable.values())}
        view = {self._waveform: render("voice_panel", voice=None), self._details: gr.Column(visible=False)}
        return self._stop_polling() | blank | view

    def _add_details(self) -> None:
        with gr.Row(elem_classes="make"):
            self._start = gr.Number(label="Start (s)", step=0.1, elem_id="voice-panel-start", min_width=100)
            self._end = gr.Number(label="End (s)", step=0.1, elem_id="voice-panel-end", min_width=100)
            self._move_button = gr.Button("Move the excerpt", size="md", min_width=150)
        self._status = static_html(elem_id="voice-status")
        info = "Exactly what the excerpt says. A wrong word here spoils the clone."
        self._transcript = gr.Textbox("", label="Transcript", info=info, lines=2)
        with gr.Row():
            self._name = gr.Textbox("", label="Name", max_lines=1, min_width=140)
            self._owner = gr.Textbox("", label="Owner", placeholder="Whose voice it is", max_lines=1, min_width=140)
        self._consent = gr.Checkbox(label="The speaker agreed to be cloned")
        self._save_button = gr.Button("Save the voice", variant="primary")

    def _connect(self) -> None:
        def on_typed(values: Values) -> Updates:
            return self._move_excerpt(values, values[self._start], values[self._end], SNAP_S)

        def on_dragged(values: Values, event: gr.EventData) -> Updates:
            return self._move_excerpt(values, float(event.start), float(event.end), DRAG_SNAP_S)

        inputs: set[Any] = {self._voice_id, self._transcription, *self._fields}
        on_upload(self._upload, self.open_recording, self.outputs)
        typed = [self._move_button.click, self._start.submit, self._end.submit]
        gr.on(typed, on_typed, inputs, self.outputs, **NO_PROGRESS)
        self._waveform.select(on_dragged, inputs, self.outputs, trigger_mode="always_last", **NO_PROGRESS)
        self._timer.tick(self._poll_transcription, inputs, [*self._progress, self._transcript], **NO_PROGRESS)
        gr.on([self._save_button.click, self._name.submit], self._save, inputs, self.outputs, **NO_PROGRESS)

    def _store_edits(self, details: dict[str, Any]) -> dict[str, Any]:
        """Write the edits beside the voice, and return the rest for the saved form."""
        if voice := self._voices.get(details["id"]):
            _write_edits(voice, details)
        return {"id": details["id"]}

    def _restore(self, values: Values) -> Updates:
        if not (voice := self._voices.get(values[self._voice_id])):
            return self.clear()
        edits = _read_edits(voice)
        is_transcribing = "job" in edits.get(TRANSCRIPTION_KEY, {})
        return self.show_voice(voice, **edits) | {self._timer: gr.Timer(active=is_transcribing)}

    @show_errors()
    def _move_excerpt(self, values: Values, start_s: float | None, end_s: float | None, snap_s: float) -> Updates:
        """Move the excerpt. The user's last corrections apply however often it moves, until there are new ones."""
        voice = self._require_voice(values)
        typed = values[self._transcript].strip()
        transcription = values[self._transcription]
        corrected = transcription.get("corrected")
        if typed != transcription.get("heard", ""):
            corrected = {"transcript": typed, "start_s": voice.start_s, "end_s": voice.end_s}
        draft = self._builder.move(replace(voice, **corrected or {}), start_s, end_s, snap_s)
        return self._show_excerpt(draft.voice) | self._start_transcribing(draft, corrected)

    @show_errors()
    def _save(self, values: Values) -> Updates:
        if "job" in values[self._transcription] and not values[self._transcript].strip():
            raise InputError("The transcript is still on its way; wait for it, or type it yourself.")
        details = [values[control] for control in (self._name, self._transcript, self._owner, self._consent)]
        voice = self._voices.save(self._require_voice(values), *details)
        _write_edits(voice, {})
        show_info(f"Saved {voice.name}.")
        return self.show_voice(voice)

    def _start_transcribing(self, draft: VoiceDraft, corrected: dict[str, Any] | None) -> Updates:
        job = self._builder.transcribe(draft)
        return {
            self._transcription: gr.update(value={"job": job.id, "corrected": corrected}),
            self._timer: gr.Timer(active=True),
            self._status: render("progress", job=job),
        }

    def _poll_transcription(self, values: Values) -> Any:
        """Show the transcription's progress, or its result. What the user has typed in the meantime stays."""
        transcription = values[self._transcription]
        voice = self._voices.get(values[self._voice_id])
        if "job" not in transcription or not voice:
            return gr.skip()
        corrected = transcription["corrected"]
        job = next((job for job in self._queue.jobs(TRANSCRIPT_JOB) if job.id == transcription["job"]), None)
        if not job:  # the studio was restarted
            return self._start_transcribing(reuse_transcript(replace(voice, **corrected or {}), voice), corrected)
        if job.active:
            return {self._status: render("progress", job=job)}

        text, warnings = job.value or ("", [job.error.ui_message] if job.error else [])
        updates = self._stop_polling() | {self._transcription: gr.update(value={"heard": text, "corrected": corrected})}
        if values[self._transcript].strip():
            return updates
        notices = "".join(render_notice(warning, "warning") for warning in warnings)
        return updates | {self._transcript: text, self._status: notices}

    def _stop_polling(self) -> Updates:
        return {self._transcription: gr.update(value={}), self._timer: gr.Timer(active=False), self._status: ""}

    def _show_excerpt(self, voice: Voice) -> Updates:
        return self._stop_polling() | {
            self._voice_id: voice.id,
            self._waveform: render("voice_panel", voice=voice, saved=self._voices.is_saved(voice)),
            self._details: gr.Column(visible=True),
            self._start: voice.start_s,
            self._end: voice.end_s,
            self._transcript: voice.transcript,
        }

    def _require_voice(self, values: Values) -> Voice:
        if not (voice := self._voices.get(values[self._voice_id])):
            raise InputError("Choose a voice first: upload or record one, or press Use on a saved one.")
        return voice


def _saved_details(voice: Voice) -> dict[str, Any]:
    """Return what the editor shows for a voice that has no edits."""
    return {
        "transcript": voice.transcript,
        "name": voice.name,
        "owner": voice.owner,
        "consent": bool(voice.consent),
        TRANSCRIPTION_KEY: {},
    }


def _read_edits(voice: Voice) -> dict[str, Any]:
    try:
        return dict(json.loads((voice.folder / EDITS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write_edits(voice: Voice, details: Mapping[str, Any]) -> None:
    """Store only what differs from the voice's record, so that a later change to the record is not hidden."""
    edits = {key: details[key] for key, saved in _saved_details(voice).items() if details.get(key, saved) != saved}
    if edits:
        write_atomically(voice.folder / EDITS_FILE, json.dumps(edits).encode())
    else:
        with explain_write_errors(voice.folder):
            (voice.folder / EDITS_FILE).unlink(missing_ok=True)
