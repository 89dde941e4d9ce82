"""The Transcribe tab takes a recording on the left, and shows one transcript to play and correct on the right."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr

from studio.catalog.cards import Card, card_for, cards_for, default_card
from studio.core.errors import InputError, explain_write_errors
from studio.core.files import ScratchFolder
from studio.core.formatting import format_size
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.core.tasks import TRANSCRIBE
from studio.jobs.models import ModelService
from studio.jobs.playable import PlayableTranscript
from studio.jobs.queue import JobQueue
from studio.jobs.resolve import RecipeResolver
from studio.jobs.transcription import TranscriptionService
from studio.library.narrations import NarrationLibrary
from studio.library.takes import TakeLibrary
from studio.library.transcript import Transcript
from studio.library.transcripts import MAX_CORRECTION_CHARS, TranscriptLibrary
from studio.text.languages import language_name
from studio.ui.events import Updates, Values, on_upload
from studio.ui.rendering import render, render_notice, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.feed import FeedItem, add_feed
from studio.ui.widgets.form import OptionsForm
from studio.ui.widgets.model_cards import download_items, model_actions
from studio.ui.widgets.speech_options import DETECT_LANGUAGE
from studio.ui.widgets.take_cards import TakeCards

TRANSCRIPTS_PER_PAGE = 10
EMPTY_TEXT = "Drop any audio or video file here, even one that lasts hours."


class TranscribeTab:
    """The tab on which the user transcribes a recording, and then plays, corrects and exports the transcript."""

    ACTIONS = ("transcribe", "transcribe-narration", "transcribe-again", "show-transcript")

    def __init__(
        self,
        *,
        resolver: RecipeResolver,
        transcription: TranscriptionService,
        transcripts: TranscriptLibrary,
        takes: TakeLibrary,
        narrations: NarrationLibrary,
        queue: JobQueue,
        models: ModelService,
        uploads: Path,
        take_cards: TakeCards,
    ) -> None:
        self._resolver = resolver
        self._transcription = transcription
        self._transcripts = transcripts
        self._takes = takes
        self._narrations = narrations
        self._queue = queue
        self._models = models
        self._uploads = uploads
        self._take_cards = take_cards
        self._form = OptionsForm(default_card(TRANSCRIBE.name).transcription_options)
        self._requested_cards: list[Card] = []  # the feed offers the downloads of these models

        with gr.Row(elem_classes="columns"):
            with gr.Column(scale=2, min_width=320):
                upload = gr.UploadButton("Transcribe a recording or a video", variant="primary", elem_id="open-speech")
                self._add_options()
                actions = take_cards.job_actions() | model_actions(models)
                actions |= {"delete": transcripts.remove, "rename": self._rename}
                feed = add_feed("transcripts", self._list_items, actions)
            with gr.Column(scale=3, min_width=320):
                # This holds the open transcript's id, where `transcript.js` can read it.
                self._open_id = gr.Textbox("", elem_id="open-transcript", max_lines=1, container=False)
                content = render("transcript_view", max_chars=MAX_CORRECTION_CHARS)
                view = static_html(content, script="transcript.js", elem_id="transcript-view")

        settings = self._form.controls | {"model": self._model}
        self.feeds = [feed, view]
        self.inputs = set(settings.values())
        self.outputs = [self._open_id]
        self.saved_forms = [SavedForm("transcribe", settings | {"open": self._open_id})]
        on_upload(upload, self._transcribe_upload, self.outputs, self.inputs)

    def act(self, action: str, subject: str, values: Values) -> Updates:
        """Handle a button with one of `ACTIONS`, whose subject is the id of a take, a narration or a transcript."""
        match action:
            case "transcribe" if take := self._takes.get(subject):
                return self._start(take.path, take.title, values)
            case "transcribe-narration" if result := self._narrations.result(subject):
                return self._start(self._narrations.audio_path(subject, result.audio), result.tags["title"], values)
            case "transcribe-again" if earlier := self._transcripts.get(subject):
                return self._start(self._transcripts.sound_path(subject), earlier.title, values, earlier=earlier)
            case "show-transcript":
                return {self._open_id: subject}
        raise InputError("That is no longer in the library.")

    @contextmanager
    def subtitles(self, transcript_id: str) -> Iterator[tuple[Path, str]]:
        """Yield a temporary SRT file of a transcript, and the name to call it by."""
        transcript = self._transcripts.require(transcript_id)
        with ScratchFolder(self._uploads) as scratch:
            yield transcript.export(scratch.path / "subtitles.srt"), f"{transcript.stem}.srt"

    def _add_options(self) -> None:
        default = default_card(TRANSCRIBE.name)
        cards = sorted(cards_for(TRANSCRIBE.name), key=lambda card: card.size)
        models = [(f"{card.name}, {format_size(card.size)}", card.id) for card in cards]
        languages = [DETECT_LANGUAGE, *sorted((language_name(code), code) for code in default.languages)]
        with gr.Row():
            self._model = gr.Dropdown(models, value=default.id, label="Model", filterable=False, min_width=150)
            self._form.add_role(
                Role.LANGUAGE, control=gr.Dropdown, choices=languages, value="", info=None, min_width=150
            )
        with gr.Accordion("More options", open=False):
            self._form.add_remaining(skip=self._form.names_of(Role.SOURCE | Role.SEED))

    def _transcribe_upload(self, file: Path, name: str, values: Values) -> Updates:
        return self._start(file, name, values, is_upload=True)

    def _start(
        self, file: Path, name: str, values: Values, *, earlier: Transcript | None = None, is_upload: bool = False
    ) -> Updates:
        """Queue a transcription, and open its transcript, which appears when the job ends."""
        card = card_for(TRANSCRIBE.name, values[self._model])
        if self._models.needs_consent(card) and card not in self._requested_cards:
            self._requested_cards.append(card)
        with ScratchFolder(self._uploads) as scratch:
            if is_upload:  # it would be deleted before the job runs
                with explain_write_errors(scratch.path):
                    file = file.rename(scratch.path / "upload")
            options: dict[str, Any] = self._form.read_options(values) | {
                str(self._form.name_of(Role.SOURCE)): str(file)
            }
            resolved = self._resolver.resolve(Recipe(TRANSCRIBE.name, card.id, options), source_name=name)
            playable = PlayableTranscript(self._transcripts, scratch.path, earlier)
            self._transcription.submit(resolved, playable=playable, on_end=scratch.delete)
            scratch.keep()
        return {self._open_id: playable.id}

    def _list_items(self, _search: str, pages: int) -> Iterator[FeedItem]:
        yield from download_items(self._models, self._requested_cards)
        jobs = self._queue.jobs(TRANSCRIBE.name)
        yield from self._take_cards.job_items(jobs, results="sentences")
        transcripts = self._transcripts.all(limit=pages * TRANSCRIPTS_PER_PAGE + 1)
        for transcript in transcripts[: pages * TRANSCRIPTS_PER_PAGE]:
            yield transcript.id, render("transcript", transcript=transcript)
        if len(transcripts) > pages * TRANSCRIPTS_PER_PAGE:
            yield "more", render("more", label="Show older transcripts")
        if not transcripts and not any(job.active for job in jobs):
            yield "empty", render_notice(EMPTY_TEXT, "empty")

    def _rename(self, id_and_title: str) -> None:
        transcript_id, _, title = id_and_title.partition("\n")
        self._transcripts.rename(transcript_id, title)
