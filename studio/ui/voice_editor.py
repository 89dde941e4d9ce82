"""The voice in hand on the Voice cloning tab: its recording, excerpt and transcript, and the saved voices."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from studio.audio.excerpts import SNAP_S
from studio.core.errors import InputError
from studio.jobs.enrolling import Draft, Transcribed
from studio.jobs.job import Job
from studio.jobs.preview import preview
from studio.jobs.workshop import Workshop
from studio.library.take import Take
from studio.library.voices import LONGEST_NAME, Voice
from studio.ui.feed import Item, feed
from studio.ui.look import html, static
from studio.ui.notices import inform, refusals
from studio.ui.uploads import on_upload
from studio.ui.wiring import QUIETLY, Values

POLL_S = 0.3
DRAG_SNAP_S = 1.0  # on a minute's waveform, that is only a few pixels


class VoiceEditor:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop
        self._id = gr.Textbox("", visible=False)
        self._listening = gr.State()  # the job that is writing this voice's transcript
        self._poll = gr.Timer(POLL_S, active=False)
        with gr.Row(elem_classes="make"):
            self._upload = gr.UploadButton("Upload a recording", variant="primary", elem_id="open-voice", min_width=220)
            static(html("recorder"), script="record.js", elem_id="recorder")
        self._deck = static(html("voice_deck", voice=None), script="span.js", elem_id="voice-deck")
        with gr.Column(visible=False) as self._details:
            self._lay_out_details()
        self.inputs = [self._id, self._transcript]
        self._fields = [self._start, self._end, self._transcript, self._name, self._owner, self._consent]
        self._progress = [self._listening, self._poll, self._status]
        self.controls = [self._id, self._deck, self._details, *self._progress, *self._fields]
        self.changed = self._deck.change
        self._connect()

    def lay_out_saved(self) -> gr.HTML:
        def items(_search: str, _pages: int) -> Iterator[Item]:
            voices = self._shop.voices.saved()
            yield from ((voice.id, html("voice", voice=voice)) for voice in voices)
            if not voices:
                yield "empty", html("notice", text="Voices that you save work with every model.", kind="empty")

        def delete(voice_id: str) -> None:
            if voice := self._shop.voices.get(voice_id):
                self._shop.voices.remove(voice)

        return feed("voices", items, {"delete": delete})

    def chosen(self, values: Values) -> dict[str, Any]:
        """The options that speak in the voice in hand, with its transcript as it now stands."""
        voice, transcript = self._voice(values[self._id]), values[self._transcript].strip()
        name = voice.name if self._shop.voices.is_saved(voice) else voice.id
        return {"voice": name} | ({"ref_text": transcript} if transcript != voice.transcript else {})

    def described(self, values: Values) -> str:
        """What to call the voice in hand, if there is one."""
        voice = self._shop.voices.get(values[self._id])
        return (voice.name or voice.source) if voice else ""

    def uploaded(self, file: Path, name: str, says: str = "") -> Values:
        draft = self._shop.enroller.draft(file, name, says)
        return self.showing(draft.voice) | self._hearing(draft) | {self._name: Path(name).stem[:LONGEST_NAME]}

    def from_take(self, take: Take) -> Values:
        options = take.recipe["options"]
        reading = preview(options["text"], options.get("language"), take.recipe["model"], options.get("rewrite", True))
        says = " ".join(passage.spoken for passage in reading.passages)
        return self.uploaded(take.path, "A take", says) | {self._name: ""}

    def showing(self, voice: Voice) -> Values:
        details = {self._name: voice.name, self._owner: voice.owner, self._consent: bool(voice.consent)}
        return self._holding(voice) | details

    def _lay_out_details(self) -> None:
        with gr.Row(elem_classes="make"):
            self._start, self._end = (
                gr.Number(label=f"{end.capitalize()} (s)", step=0.1, elem_id=f"voice-deck-{end}", min_width=100)
                for end in ("start", "end")
            )
            self._move = gr.Button("Move the excerpt", size="md", min_width=150)
        self._status = static("", elem_id="voice-status")
        info = "Exactly what the excerpt says. A wrong word here spoils the clone."
        self._transcript = gr.Textbox("", label="Transcript", info=info, lines=2)
        with gr.Row():
            self._name = gr.Textbox("", label="Name", max_lines=1, min_width=140)
            self._owner = gr.Textbox("", label="Owner", placeholder="Whose voice it is", max_lines=1, min_width=140)
        self._consent = gr.Checkbox(label="The speaker agreed to be cloned")
        self._save = gr.Button("Save the voice", variant="primary")

    def _connect(self) -> None:
        @refusals()
        def moved(values: Values) -> Values:
            return self._moved(values, values[self._start], values[self._end], SNAP_S)

        @refusals()
        def dragged(values: Values, event: gr.EventData) -> Values:
            return self._moved(values, float(event.start), float(event.end), DRAG_SNAP_S)

        inputs: set[Any] = {self._id, self._listening, *self._fields}
        on_upload(self._upload, self.uploaded, self.controls)
        gr.on([self._move.click, self._start.submit, self._end.submit], moved, inputs, self.controls, **QUIETLY)
        self._deck.select(dragged, inputs, self.controls, trigger_mode="always_last", **QUIETLY)
        self._poll.tick(
            self._heard, [self._listening, self._transcript], [*self._progress, self._transcript], **QUIETLY
        )
        gr.on([self._save.click, self._name.submit], self._saved, inputs, self.controls, **QUIETLY)

    def _moved(self, values: Values, start_s: float | None, end_s: float | None, snap_s: float) -> Values:
        voice = replace(self._voice(values[self._id]), transcript=values[self._transcript].strip())
        draft = self._shop.enroller.move(voice, start_s, end_s, snap_s)
        return self._holding(draft.voice) | self._hearing(draft)

    @refusals()
    def _saved(self, values: Values) -> Values:
        if values[self._listening] and not values[self._transcript].strip():
            raise InputError("The transcript is still on its way; wait for it, or type it yourself.")
        details = (values[control] for control in (self._name, self._transcript, self._owner, self._consent))
        voice = self._shop.voices.save(self._voice(values[self._id]), *details)
        inform(f"Saved {voice.name}.")
        return self.showing(voice)

    def _hearing(self, draft: Draft) -> Values:
        job = self._shop.enroller.transcribe(draft)
        return {self._listening: job, self._poll: gr.Timer(active=True), self._status: html("progress", job=job)}

    def _heard(self, job: Job[Transcribed] | None, typed: str) -> Any:
        """What the user has typed in the meantime stays."""
        if not job:
            return gr.skip()
        if job.active:
            return {self._status: html("progress", job=job)}
        text, remarks = job.value or ("", [job.error.in_page] if job.error else [])
        notices = "".join(html("notice", text=remark, kind="caution") for remark in remarks)
        return self._not_listening() | ({} if typed.strip() else {self._transcript: text, self._status: notices})

    def _not_listening(self) -> Values:
        return {self._listening: None, self._poll: gr.Timer(active=False), self._status: ""}

    def _holding(self, voice: Voice) -> Values:
        return self._not_listening() | {
            self._id: voice.id,
            self._deck: html("voice_deck", voice=voice, saved=self._shop.voices.is_saved(voice)),
            self._details: gr.Column(visible=True),
            self._start: voice.start_s,
            self._end: voice.end_s,
            self._transcript: voice.transcript,
        }

    def _voice(self, voice_id: str) -> Voice:
        if not (voice := self._shop.voices.get(voice_id)):
            raise InputError("Choose a voice first: upload or record one, or press Use on a saved one.")
        return voice
