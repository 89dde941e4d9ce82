"""The Narration tab takes a book, a script or subtitles on the left, and lists the narrations on the right."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from studio.catalog.cards import cards_for
from studio.catalog.tasks import all_tasks
from studio.core.errors import InputError, StudioError
from studio.core.formatting import replace_surrogates
from studio.core.options import Role
from studio.core.paths import Paths
from studio.core.tasks import SPEAK, ResultKind
from studio.core.text_files import read_text_file
from studio.documents.dialogue import has_dialogue
from studio.documents.loading import SUFFIXES, assign_speakers, parse_manuscript, read_manuscript
from studio.documents.manuscript import DIALOGUE, Manuscript
from studio.jobs.models import ModelService
from studio.jobs.preparation import ModelPreparer
from studio.jobs.queue import JobQueue
from studio.jobs.speech.voice_catalog import VoiceCatalog
from studio.library.narration_inputs import OpenedText, OpenedTexts
from studio.library.narration_records import LOUDNESS_TARGETS, Loudness, Narration, NarrationOptions
from studio.library.take_records import IMPORTED
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary
from studio.narration.job import NarrationJob
from studio.narration.recipes import NARRATE_TASK
from studio.narration.service import NarrationService
from studio.speech.options import SpeechOptions
from studio.ui.events import NO_PROGRESS, Updates, Values, on_changes, on_upload
from studio.ui.messages import show_errors, show_warning
from studio.ui.rendering import render, render_notice, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.book_panel import BookPanel
from studio.ui.widgets.cast_picker import CastPicker
from studio.ui.widgets.feed import scroll_to_feed_after
from studio.ui.widgets.form import LIBRARY_DROPDOWN, OptionsForm
from studio.ui.widgets.narration_feed import NarrationFeed
from studio.ui.widgets.preloader import Preloader
from studio.ui.widgets.quality_picker import QualityPicker
from studio.ui.widgets.speech_options import SpeechModelOptions, add_language_picker
from studio.ui.widgets.take_cards import TakeCards

EXAMPLE_SCRIPT = """\
# The Last Ferry

Ann: Is this the 9:15 to the island?
Ben: It was. [pause 1s] The next one leaves at dawn.
Ann: Then I had better find a warm place to wait."""
MAX_PREVIEW_LINES = 200
MAX_MUSIC_CHOICES = 100
READ_AS_CHOICES = [("Tell by the text", "auto"), ("Prose: read names aloud", "prose"), ("A script", "script")]
NO_MUSIC = ("None", "")


class NarrationTab:
    """The tab on which the user narrates a long text, with a voice for each speaker, and fixes its passages."""

    def __init__(
        self,
        tab: gr.Tab,
        *,
        narration: NarrationService,
        takes: TakeLibrary,
        voices: VoiceLibrary,
        catalog: VoiceCatalog,
        queue: JobQueue,
        models: ModelService,
        preparer: ModelPreparer,
        paths: Paths,
        take_cards: TakeCards,
    ) -> None:
        self._service = narration
        self._takes = takes
        self._opened_texts = OpenedTexts(paths.library)
        self._preloader = Preloader(preparer)
        self._form = OptionsForm(NarrationOptions)
        self._speech_form = OptionsForm(SpeechOptions)

        # This holds the key of the open file's text. A gr.State would not survive a restart.
        self._opened_key = gr.Textbox("", visible=False)
        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                self._add_text()
                self._book = BookPanel()
                self._cast = CastPicker(catalog, tab)
                self._add_model_options(tab, voices, paths)
                self._add_options()
                self._preview = static_html(elem_id="narration-preview")
                with gr.Row(elem_classes="make"):
                    self._narrate_button = gr.Button("Narrate", variant="primary", scale=3)
                    stop = gr.Button("Stop", min_width=90)
            with gr.Column(min_width=320):
                self._feed = NarrationFeed(narration, voices, queue, models, take_cards)

        self.feeds = [self._feed.view]
        self.outputs = [self._opened_key, self._text, self._close_button, self._book.view]
        self._connect(tab)
        stop.click(lambda: queue.stop(NARRATE_TASK))

    def open_file(self, file: Path, name: str) -> Updates:
        """Open a document. It stays on the server, since a text box could not hold a book or keep its chapters."""
        text = OpenedText(name=replace_surrogates(name), manuscript=read_manuscript(file, name))
        key = self._opened_texts.add(text, file)
        # The chapters go with this answer, since a later one would compete with the preview for the processor.
        return self._show_file(key, text.name) | {self._book.view: self._book.render(key, text.manuscript)}

    def _add_text(self) -> None:
        info = "A line may begin with Name: for a speaker, or # for a chapter. [pause 1.5s] is exact."
        self._text = gr.Textbox(
            EXAMPLE_SCRIPT, label="Text or script", info=info, lines=7, max_lines=16, autoscroll=False
        )
        with gr.Row():
            label = "Open a book, script or subtitles"
            self._open_button = gr.UploadButton(label, file_types=list(SUFFIXES), size="md")
            self._close_button = gr.Button("Close", size="md", visible=False)

    def _add_model_options(self, tab: gr.Tab, voices: VoiceLibrary, paths: Paths) -> None:
        """Add a panel of options for each model. Only the chosen model's is shown and used."""
        self._model_options = {}
        self._qualities = {card.id: QualityPicker(card) for card in cards_for(SPEAK.name) if card.speech_options.DRAFT}
        for card in cards_for(SPEAK.name):
            skip = ["speed", *card.speech_options.names_of(Role.WHOLE_TEXT_ONLY)]
            self._model_options[card.id] = SpeechModelOptions(card, voices, paths, [tab.select], skip)
            self._model_options[card.id].panel.visible = False

    def _add_options(self) -> None:
        form = self._form
        with gr.Accordion("Pronunciations", open=False):
            self._pronunciations = form.add(
                "pronunciations",
                label="Say these differently",
                info="One a line. Captions keep the original spelling.",
                placeholder="Siobhan = Shivawn",
                lines=3,
            )
            self._open_list_button = gr.UploadButton("Open a list", size="sm")
        with gr.Accordion("Loudness and music", open=False), gr.Row(elem_classes="options"):
            targets = [(_describe_loudness(name), name) for name in LOUDNESS_TARGETS]
            form.add("loudness", control=gr.Dropdown, choices=targets, info="Of each chapter.", min_width=280)
            self._music_pickers = [
                form.add(name, choices=[NO_MUSIC], value="", min_width=160, **LIBRARY_DROPDOWN)
                for name in form.names_of(Role.SOURCE)
            ]
        with gr.Accordion("More options", open=False), gr.Row(elem_classes="options"):
            form.add("proof", min_width=220)
            self._speech_form.add("rewrite", min_width=220)
            form.add("read_as", control=gr.Dropdown, choices=READ_AS_CHOICES, min_width=220)
            for name in ("retries", "max_speedup", "seed"):
                form.add(name, min_width=220)
            add_language_picker(self._speech_form, min_width=220)
            self._speech_form.add("speed", min_width=220)

    def _connect(self, tab: gr.Tab) -> None:
        """Wire the events, and declare what is saved."""
        saved: dict[str, Any] = {"text": self._text, "opened": self._opened_key, "book": self._book.choices}
        saved |= self._cast.saved_controls
        saved |= self._form.controls | self._speech_form.controls
        for options in self._model_options.values():
            saved |= options.saved_controls
        panels = [options.panel for options in self._model_options.values()]
        self.saved_forms = [SavedForm("narration", saved, self._restore, [self._close_button, *panels])]

        inputs: set[Any] = {*saved.values(), *self._cast.controls}
        listed = {self._text, self._opened_key, self._book.choices}
        # A book that is opened again is first listed without the choices that were made for it.
        list_changes = [tab.select, self._text.change, self._opened_key.change, self._book.view.change]
        on_changes(list_changes, self._show_book, listed, self._book.view)
        # A new card in the feed may mean a fix, which changes what will be said.
        changes = [tab.select, self._feed.view.submit, *(control.change for control in inputs)]
        previewed = [self._preview, *self._cast.outputs, *(picker.radio for picker in self._qualities.values())]
        gr.on(changes, self._show_preview, inputs, previewed, trigger_mode="always_last", **NO_PROGRESS)
        self._preloader.connect(self._preview, [tab.select])
        for model, picker in self._qualities.items():
            picker.connect(self._model_options[model])
        self._cast.model.change(self._show_model_options, self._cast.model, panels, **NO_PROGRESS)
        tab.select(self._offer_music, set(self._music_pickers), self._music_pickers, **NO_PROGRESS)
        on_upload(self._open_button, self.open_file, self.outputs)
        on_upload(self._open_list_button, self._merge_pronunciations, self._pronunciations, [self._pronunciations])
        self._close_button.click(self._close_file, None, self.outputs, **NO_PROGRESS)
        scroll_to_feed_after(self._narrate_button.click(self._narrate, inputs), "narration")

    def _show_file(self, key: str, name: str) -> Updates:
        return {
            self._opened_key: gr.update(value=key),
            self._text: gr.update(visible=not key),
            self._close_button: gr.update(value=f"Close {name}", visible=bool(key)),
        }

    def _close_file(self) -> Updates:
        return self._show_file("", "")

    def _show_model_options(self, chosen: str) -> Updates:
        return {options.panel: gr.update(visible=model == chosen) for model, options in self._model_options.items()}

    def _merge_pronunciations(self, file: Path, name: str, values: Values) -> str:
        """Add the lines of a list of pronunciations that are not in the box yet."""
        typed = values[self._pronunciations].splitlines()
        known = set(typed)
        sheet = read_text_file(file, name=name)
        for warning in sheet.warnings:
            show_warning(warning)
        return "\n".join([*typed, *(line for line in sheet.text.splitlines() if line not in known)])

    def _offer_music(self, values: Values) -> Updates:
        """List the newest takes of music. The selected one is always among them, so that no bare id is shown."""
        tasks = [*(task.name for task in all_tasks(ResultKind.MUSIC)), IMPORTED.task]
        newest = self._takes.list_newest(MAX_MUSIC_CHOICES, tasks=tasks)
        updates = {}
        for picker in self._music_pickers:
            selected_id = values[picker]
            selected = self._takes.get(selected_id) if selected_id else None
            labels = {take.id: f"{take.title} ({take.seconds:.0f} s)" for take in filter(None, [*newest, selected])}
            if selected_id and not selected:
                labels[selected_id] = "A deleted take"
            updates[picker] = gr.update(choices=[NO_MUSIC, *((label, take_id) for take_id, label in labels.items())])
        return updates

    def _restore(self, values: Values) -> Updates:
        """Show the file, the voices and the model's options that the saved values stand for."""
        updates = self._offer_music(values)
        updates |= self._show_model_options(values[self._cast.model])
        for options in self._model_options.values():
            updates |= options.restore(values)
        if not (key := values[self._opened_key]):
            return updates
        try:
            return updates | self._show_file(key, self._opened_texts.get(key).name)
        except StudioError as error:
            show_warning(error.ui_message)
            return updates | self._close_file()

    def _read_manuscript(self, values: Values) -> Manuscript:
        key = values[self._opened_key]
        return self._opened_texts.get(key).manuscript if key else parse_manuscript(values[self._text])

    def _find_cover(self, values: Values) -> str | None:
        """Return the path of the cover that the user has chosen, or else of the open book's own."""
        key = values[self._opened_key]
        chosen_key = self._book.read_cover_key(key, values[self._book.choices])
        cover = self._opened_texts.find_cover(chosen_key or key)
        if chosen_key and not cover:
            raise InputError("The cover that you chose is no longer kept; choose it again, or remove it.")
        return str(cover) if cover else None

    def _show_book(self, values: Values) -> str:
        """List the chapters. This is far quicker than the preview, so it does not wait for that."""
        with suppress(StudioError):  # the preview says what is wrong with the text
            manuscript = self._read_manuscript(values)
            return self._book.render(values[self._opened_key], manuscript, values[self._book.choices])
        return ""

    def _read_narration(self, values: Values, cover: str | None = None) -> tuple[Narration, dict[str, str]]:
        """Return the narration that the form describes, and each speaker's chosen voice."""
        manuscript = self._read_manuscript(values)
        speech = self._speech_form.read_options(values)
        if narrator := values[self._cast.narrator]:
            speech["voice"] = narrator
        if model := values[self._cast.model]:
            speech |= self._model_options[model].read_changed_options(values)
        options = self._form.read_options(values) | {"model": model or None, "speech": speech, "cover": cover}
        options |= self._book.read_options(values[self._opened_key], manuscript, values[self._book.choices])

        speakers = assign_speakers(manuscript, NarrationOptions.parse(options).read_as, ()).speakers()
        if has_dialogue(manuscript):
            speakers.append(DIALOGUE)
        voices = self._cast.read_voices(values, speakers)
        options["speakers"] = {name: voice for name, voice in voices.items() if voice}
        return self._service.next_version(manuscript, NarrationOptions.parse(options)), voices

    def _show_preview(self, values: Values) -> Updates:
        """Show the words that will be spoken, with the wait and any warnings, and a dropdown for each speaker."""
        updates = self._show_qualities(values, None)
        try:
            narration, voices = self._read_narration(values)
            updates |= self._cast.show_speakers(voices)
            narration_job = self._service.plan(narration)
        except StudioError as error:
            return updates | {self._preview: render_notice(error.ui_message, "warning")}
        cards = narration_job.cards
        self._feed.offer_downloads(cards)
        self._preloader.note(cards[0], next(iter(narration_job.resolved.values())))
        preview = render(
            "narration_preview",
            narration_job=narration_job,
            cards=cards,
            wait_s=narration_job.expected_s,
            max_lines=MAX_PREVIEW_LINES,
        )
        return updates | self._show_qualities(values, narration_job) | {self._preview: preview}

    def _show_qualities(self, values: Values, narration_job: NarrationJob | None) -> Updates:
        """Offer the chosen model's draft settings, with both times if that model speaks the whole text."""
        updates: Updates = {}
        for model, picker in self._qualities.items():
            is_chosen = values[self._cast.model] == model
            if is_chosen and narration_job and [card.id for card in narration_job.cards] == [model]:
                updates |= picker.show(
                    values, True, narration_job.speaker_recipes()[0].options, narration_job.expected_s
                )
            else:
                updates |= picker.show(values, is_chosen)
        return updates

    @show_errors()
    def _narrate(self, values: Values) -> None:
        narration, _ = self._read_narration(values, self._find_cover(values))
        self._feed.start(self._service.plan(narration))


def _describe_loudness(name: Loudness) -> str:
    target = LOUDNESS_TARGETS[name]
    return "ACX, for Audible and other shops" if target.is_acx else f"{name.capitalize()}, {target.lufs} LUFS"
