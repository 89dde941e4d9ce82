"""Voice editor."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.audio.excerpts import SNAP_S
from studio.core.errors import InputError, explain_write_errors
from studio.core.files import write_atomically
from studio.jobs.speech.preview import preview_speech
from studio.jobs.speech.voice_builder import VoiceDraft, reuse_transcript
from studio.library.take import Take
from studio.library.voice import Voice
from studio.library.voices import MAX_NAME_CHARS
from studio.ui.events import NO_PROGRESS, Values, on_upload
from studio.ui.messages import show_errors, show_info
from studio.ui.rendering import render, static_html
from studio.ui.saved_forms import SavedForm

POLL_S = 0.3
DRAG_SNAP_S = 1.0  # on a minute's waveform, that is only a few pixels


class VoiceEditor:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._id = gr.Textbox("", visible=False)
        # "job" is writing the transcript, "heard" is what it wrote, and "corrected" is the user's last version of it.
        self._hearing = gr.JSON({}, visible=False)
        self._poll = gr.Timer(POLL_S, active=False)
        with gr.Row(elem_classes="make"):
            self._upload = gr.UploadButton("Upload a recording", variant="primary", elem_id="open-voice", min_width=220)
            static_html(render("recorder"), script="record.js", elem_id="recorder")
        self._deck = static_html(render("voice_panel", voice=None), script="span.js", elem_id="voice-panel")
        with gr.Column(visible=False) as self._details:
            self._lay_out_details()
        self.inputs = [self._id, self._transcript]
        self._fields = [self._start, self._end, self._transcript, self._name, self._owner, self._consent]
        self._progress = [self._hearing, self._poll, self._status]
        self.outputs = [self._id, self._deck, self._details, *self._progress, *self._fields]
        self._edited: dict[str, Any] = {
            "transcript": self._transcript,
            "name": self._name,
            "owner": self._owner,
            "consent": self._consent,
            "hearing": self._hearing,
        }
        self.saved = SavedForm("voice", self._edited | {"id": self._id}, self._restore, self.outputs, self._to_store)
        self.changed = self._deck.change
        self._connect()

    def empty_if_deleted_on(self, events: list[Any]) -> None:
        def checked(voice_id: str) -> Any:
            return self.emptied() if voice_id and not self._services.voices.get(voice_id) else gr.skip()

        gr.on(events, checked, self._id, self.outputs, **NO_PROGRESS)

    def chosen(self, values: Values) -> dict[str, Any]:
        """The options that speak in the voice in hand, with its transcript as it now stands."""
        voice, transcript = self._voice(values[self._id]), values[self._transcript].strip()
        return {"voice": voice.id} | ({"ref_text": transcript} if transcript != voice.transcript else {})

    def described(self, values: Values) -> str:
        """What to call the voice in hand, if there is one."""
        voice = self._services.voices.get(values[self._id])
        return (voice.name or voice.source) if voice else ""

    def uploaded(self, file: Path, name: str, says: str = "") -> Values:
        draft = self._services.voice_builder.draft(file, name, says)
        return self.showing(draft.voice) | self._listening(draft, None) | {self._name: Path(name).stem[:MAX_NAME_CHARS]}

    def from_take(self, take: Take) -> Values:
        options = take.recipe["options"]
        reading = preview_speech(
            options["text"], options.get("language"), take.recipe["model"], options.get("rewrite", True)
        )
        says = " ".join(passage.spoken for passage in reading.passages)
        return self.uploaded(take.path, "A take", says) | {self._name: ""}

    def showing(self, voice: Voice, **edits: Any) -> Values:
        details = details_of(voice) | edits
        return self._holding(voice) | {
            control: gr.update(value=details[name]) for name, control in self._edited.items()
        }

    def emptied(self) -> Values:
        blank = {control: gr.update(value=control.value) for control in (self._id, *self._edited.values())}
        view = {self._deck: render("voice_panel", voice=None), self._details: gr.Column(visible=False)}
        return self._not_listening() | blank | view

    def _lay_out_details(self) -> None:
        with gr.Row(elem_classes="make"):
            self._start, self._end = (
                gr.Number(label=f"{end.capitalize()} (s)", step=0.1, elem_id=f"voice-panel-{end}", min_width=100)
                for end in ("start", "end")
            )
            self._move = gr.Button("Move the excerpt", size="md", min_width=150)
        self._status = static_html("", elem_id="voice-status")
        info = "Exactly what the excerpt says. A wrong word here spoils the clone."
        self._transcript = gr.Textbox("", label="Transcript", info=info, lines=2)
        with gr.Row():
            self._name = gr.Textbox("", label="Name", max_lines=1, min_width=140)
            self._owner = gr.Textbox("", label="Owner", placeholder="Whose voice it is", max_lines=1, min_width=140)
        self._consent = gr.Checkbox(label="The speaker agreed to be cloned")
        self._save = gr.Button("Save the voice", variant="primary")

    def _connect(self) -> None:
        @show_errors()
        def moved(values: Values) -> Values:
            return self._moved(values, values[self._start], values[self._end], SNAP_S)

        @show_errors()
        def dragged(values: Values, event: gr.EventData) -> Values:
            return self._moved(values, float(event.start), float(event.end), DRAG_SNAP_S)

        inputs: set[Any] = {self._id, self._hearing, *self._fields}
        on_upload(self._upload, self.uploaded, self.outputs)
        gr.on([self._move.click, self._start.submit, self._end.submit], moved, inputs, self.outputs, **NO_PROGRESS)
        self._deck.select(dragged, inputs, self.outputs, trigger_mode="always_last", **NO_PROGRESS)
        self._poll.tick(self._heard, inputs, [*self._progress, self._transcript], **NO_PROGRESS)
        gr.on([self._save.click, self._name.submit], self._saved, inputs, self.outputs, **NO_PROGRESS)

    def _to_store(self, details: dict[str, Any]) -> dict[str, Any]:
        if voice := self._services.voices.get(details["id"]):
            write_edits(voice, details)
        return {"id": details["id"]}

    def _restore(self, values: Values) -> Values:
        if not (voice := self._services.voices.get(values[self._id])):
            return self.emptied()
        edits = read_edits(voice)
        return self.showing(voice, **edits) | {self._poll: gr.Timer(active="job" in edits.get("hearing", {}))}

    def _moved(self, values: Values, start_s: float | None, end_s: float | None, snap_s: float) -> Values:
        """The user's last corrections count until there are new ones, however often the excerpt moves."""
        voice, typed = self._voice(values[self._id]), values[self._transcript].strip()
        corrected = values[self._hearing].get("corrected")
        if typed != values[self._hearing].get("heard", ""):
            corrected = {"transcript": typed, "start_s": voice.start_s, "end_s": voice.end_s}
        draft = self._services.voice_builder.move(replace(voice, **corrected or {}), start_s, end_s, snap_s)
        return self._holding(draft.voice) | self._listening(draft, corrected)

    @show_errors()
    def _saved(self, values: Values) -> Values:
        if "job" in values[self._hearing] and not values[self._transcript].strip():
            raise InputError("The transcript is still on its way; wait for it, or type it yourself.")
        details = (values[control] for control in (self._name, self._transcript, self._owner, self._consent))
        voice = self._services.voices.save(self._voice(values[self._id]), *details)
        write_edits(voice, {})
        show_info(f"Saved {voice.name}.")
        return self.showing(voice)

    def _listening(self, draft: VoiceDraft, corrected: dict[str, Any] | None) -> Values:
        job = self._services.voice_builder.transcribe(draft)
        return {
            self._hearing: gr.update(value={"job": job.id, "corrected": corrected}),
            self._poll: gr.Timer(active=True),
            self._status: render("progress", job=job),
        }

    def _heard(self, values: Values) -> Any:
        """What the user has typed in the meantime stays."""
        hearing, voice = values[self._hearing], self._services.voices.get(values[self._id])
        if "job" not in hearing or not voice:
            return gr.skip()
        if not (job := next((job for job in self._services.queue.jobs("listen") if job.id == hearing["job"]), None)):
            earlier = replace(voice, **hearing["corrected"] or {})  # the studio was restarted, so it listens again
            return self._listening(reuse_transcript(earlier, voice), hearing["corrected"])
        if job.active:
            return {self._status: render("progress", job=job)}
        text, remarks = job.value or ("", [job.error.ui_message] if job.error else [])
        notices = "".join(render("notice", text=remark, kind="warning") for remark in remarks)
        done = self._not_listening() | {
            self._hearing: gr.update(value={"heard": text, "corrected": hearing["corrected"]})
        }
        return done if values[self._transcript].strip() else done | {self._transcript: text, self._status: notices}

    def _not_listening(self) -> Values:
        return {self._hearing: gr.update(value={}), self._poll: gr.Timer(active=False), self._status: ""}

    def _holding(self, voice: Voice) -> Values:
        return self._not_listening() | {
            self._id: voice.id,
            self._deck: render("voice_panel", voice=voice, saved=self._services.voices.is_saved(voice)),
            self._details: gr.Column(visible=True),
            self._start: voice.start_s,
            self._end: voice.end_s,
            self._transcript: voice.transcript,
        }

    def _voice(self, voice_id: str) -> Voice:
        if not (voice := self._services.voices.get(voice_id)):
            raise InputError("Choose a voice first: upload or record one, or press Use on a saved one.")
        return voice


EDITS = "edits.json"


def details_of(voice: Voice) -> dict[str, Any]:
    """Return what the editor shows for a voice that has no edits."""
    return {
        "transcript": voice.transcript,
        "name": voice.name,
        "owner": voice.owner,
        "consent": bool(voice.consent),
        "hearing": {},
    }


def read_edits(voice: Voice) -> dict[str, Any]:
    try:
        return dict(json.loads((voice.folder / EDITS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_edits(voice: Voice, details: Mapping[str, Any]) -> None:
    """Store only what differs from the voice's record, so that a later change to the record is not hidden."""
    if edits := {name: details[name] for name, own in details_of(voice).items() if details.get(name, own) != own}:
        write_atomically(voice.folder / EDITS, json.dumps(edits).encode())
    else:
        with explain_write_errors(voice.folder):
            (voice.folder / EDITS).unlink(missing_ok=True)
