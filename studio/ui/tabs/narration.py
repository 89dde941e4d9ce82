"""The Narration tab: a book, a script or subtitles on the left, and what has been narrated on the right."""

from pathlib import Path
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import cards_for
from studio.core.errors import StudioError
from studio.core.files import read_text
from studio.core.formatting import replace_surrogates
from studio.documents.loading import SUFFIXES, assign_speakers, parse_manuscript, read_manuscript
from studio.library.narration_inputs import OpenedText, OpenedTexts
from studio.library.narration_records import LOUDNESS_TARGETS, Narration, NarrationOptions
from studio.narration.casting import NOT_FOR_NARRATION
from studio.narration.service import NARRATE_TASK, NarrationService
from studio.speech.options import SpeechOptions
from studio.ui.events import NO_PROGRESS, Values, on_upload
from studio.ui.messages import show_errors, show_warning
from studio.ui.rendering import render, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.feed import then_show
from studio.ui.widgets.form import Form
from studio.ui.widgets.model_options import ModelOptions, add_language
from studio.ui.widgets.narration_cast import CHOICE, Cast
from studio.ui.widgets.narration_feed import NarrationFeed

EXAMPLE = """\
# The Last Ferry

Ann: Is this the 9:15 to the island?
Ben: It was. [pause 1s] The next one leaves at dawn.
Ann: Then I had better find a warm place to wait."""
LINES_SHOWN, MUSIC_OFFERED = 200, 100
MUSIC_TASKS = ("music", "retake", "repaint", "extend", "audio2audio", "edit", "import")
READ_AS = [("Tell by the text", "auto"), ("Prose: read names aloud", "prose"), ("A script", "script")]
MUSIC, NO_MUSIC = {"intro": "Intro", "bed": "Music bed"}, ("None", "")


class NarrationTab:
    def __init__(self, services: Services, tab: gr.Tab) -> None:
        self._services, self._narration_service = services, NarrationService(services, folder=None)
        self._direction, self._speech = Form(NarrationOptions), Form(SpeechOptions)
        self._texts = OpenedTexts(services.paths.library)
        self._opened = gr.Textbox("", visible=False)  # the key of the open file's text; a gr.State dies with the studio
        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                self._lay_out_text()
                self._cast = Cast(services, tab)
                self._lay_out_model_options(tab)
                self._lay_out_options()
                self._outlook = static_html("", elem_id="narration-preview")
                with gr.Row(elem_classes="make"):
                    narrate, stop = gr.Button("Narrate", variant="primary", scale=3), gr.Button("Stop", min_width=90)
            with gr.Column(min_width=320):
                self._feed = NarrationFeed(services, self._narration_service)
        own = [*self._direction.controls.values(), *self._speech.controls.values()]
        own += [control for options in self._own.values() for control in options.controls]
        controls: list[Any] = [self._opened, self._text, *self._cast.controls, *own]
        inputs = set(controls)
        self.outputs = [self._opened, self._text, self._close]
        changes, ahead = [tab.select, *(control.change for control in controls)], [self._outlook, *self._cast.outputs]
        changes.append(self._feed.view.submit)  # a new card may mean a fix, which changes what will be said
        gr.on(changes, self._look_ahead, inputs, ahead, trigger_mode="always_last", **NO_PROGRESS)
        music = [self._direction.controls[name] for name in MUSIC]
        tab.select(self._music_choices, set(music), music, **NO_PROGRESS)
        on_upload(self._open, self.opened, self.outputs)
        listing = self._direction.controls["pronunciations"]
        on_upload(self._open_list, self._with_list, listing, [listing])
        self._close.click(self._closed, None, self.outputs, **NO_PROGRESS)
        then_show(narrate.click(self._narrate, inputs), "narration")
        stop.click(lambda: services.queue.stop(NARRATE_TASK))
        saved = {"text": self._text, "opened": self._opened} | self._cast.saved
        saved |= self._direction.controls | self._speech.controls
        saved |= {name: control for options in self._own.values() for name, control in options.named.items()}
        panels = [options.panel for options in self._own.values()]
        self.saved = [SavedForm("narration", saved, self._restored, [self._close, *panels])]

    def opened(self, file: Path, name: str) -> Values:
        """A book stays on the server: a text box could not hold it, and would lose its chapters."""
        text = OpenedText(name=replace_surrogates(name), manuscript=read_manuscript(file, name))
        return self._showing_file(self._texts.add(text), text.name)

    def _showing_file(self, key: str, name: str) -> Values:
        close = gr.update(value=f"Close {name}", visible=bool(key))
        return {self._opened: gr.update(value=key), self._text: gr.update(visible=not key), self._close: close}

    def _closed(self) -> Values:
        return self._showing_file("", "")

    def _with_list(self, file: Path, _name: str, values: Values) -> str:
        """Add the lines of a list of pronunciations that are not in the box yet."""
        typed = values[self._direction.controls["pronunciations"]].splitlines()
        known = set(typed)
        return "\n".join([*typed, *(line for line in read_text(file).splitlines() if line not in known)])

    def _restored(self, values: Values) -> Values:
        """Show the file, the voices and the model's options that the saved values stand for."""
        updates = self._cast.restored(values) | self._music_choices(values)
        for model, options in self._own.items():
            updates |= options.restore(values) | {options.panel: gr.update(visible=model == values[self._cast.model])}
        if not (key := values[self._opened]):
            return updates
        try:
            return updates | self._showing_file(key, self._texts.get(key).name)
        except StudioError as error:
            show_warning(error.ui_message)
            return updates | self._closed()

    def _lay_out_text(self) -> None:
        info = "A line may begin with Name: for a speaker, or # for a chapter. [pause 1.5s] is exact."
        self._text = gr.Textbox(EXAMPLE, label="Text or script", info=info, lines=7, max_lines=16, autoscroll=False)
        with gr.Row():
            self._open = gr.UploadButton("Open a book, script or subtitles", file_types=list(SUFFIXES), size="md")
            self._close = gr.Button("Close", size="md", visible=False)

    def _lay_out_model_options(self, tab: gr.Tab) -> None:
        """Only the chosen model's are shown, and used."""
        but = ["speed", *NOT_FOR_NARRATION]
        self._own = {card.id: ModelOptions(self._services, card, [tab.select], but) for card in cards_for("speak")}
        panels = [options.panel for options in self._own.values()]
        for panel in panels:
            panel.visible = False

        def shown(chosen: str) -> list[Any]:
            return [gr.update(visible=model == chosen) for model in self._own]

        self._cast.model.change(shown, self._cast.model, panels, **NO_PROGRESS)

    def _lay_out_options(self) -> None:
        with gr.Accordion("Pronunciations", open=False):
            info = "One a line. Captions keep the original spelling."
            self._direction.add(
                "pronunciations", label="Say these differently", info=info, placeholder="Siobhan = Shivawn", lines=3
            )
            self._open_list = gr.UploadButton("Open a list", size="sm")
        with gr.Accordion("Loudness and music", open=False), gr.Row(elem_classes="options"):
            presets = [(f"{name.capitalize()}, {lufs} LUFS", name) for name, (lufs, _) in LOUDNESS_TARGETS.items()]
            info = "Of the whole narration."
            self._direction.add("loudness", control=gr.Dropdown, choices=presets, info=info, min_width=280)
            for name, label in MUSIC.items():
                self._direction.add(name, control=gr.Dropdown, choices=[NO_MUSIC], label=label, **CHOICE)
        with gr.Accordion("More options", open=False), gr.Row(elem_classes="options"):
            self._direction.add("proof", label="Proof-listen", min_width=220)
            self._speech.add("rewrite", label="Spell out", min_width=220)
            self._direction.add("read_as", control=gr.Dropdown, choices=READ_AS, min_width=220)
            for name in ("retries", "max_speedup", "seed"):
                self._direction.add(name, min_width=220)
            add_language(self._speech, min_width=220)
            self._speech.add("speed", min_width=220)

    def _music_choices(self, values: Values) -> Values:
        """The take that a control holds is always among its choices, so that it shows a title and never an id."""
        takes, updates = self._services.takes.newest(MUSIC_OFFERED, tasks=MUSIC_TASKS), {}
        for control in (self._direction.controls[name] for name in MUSIC):
            held = self._services.takes.get(values[control]) if values[control] else None
            offered = {take.id: f"{take.title} ({take.seconds:.0f} s)" for take in filter(None, [*takes, held])}
            if values[control] and not held:
                offered[values[control]] = "A deleted take"
            updates[control] = gr.update(choices=[NO_MUSIC, *((label, take) for take, label in offered.items())])
        return updates

    def _narration(self, values: Values) -> tuple[Narration, dict[str, str]]:
        """Also returns each speaker's choice of voice."""
        manuscript = (
            self._texts.get(key).manuscript if (key := values[self._opened]) else parse_manuscript(values[self._text])
        )
        speech = self._speech.options(values) | ({"voice": voice} if (voice := values[self._cast.narrator]) else {})
        if model := values[self._cast.model]:
            speech |= self._own[model].changed(values)
        given = self._direction.options(values) | {"model": model or None, "speech": speech}
        voices = self._cast.voices(
            values, assign_speakers(manuscript, NarrationOptions.parse(given).read_as, ()).speakers()
        )
        direction = NarrationOptions.parse(
            given | {"speakers": {name: voice for name, voice in voices.items() if voice}}
        )
        return self._narration_service.next_version(manuscript, direction), voices

    def _look_ahead(self, values: Values) -> Values:
        """The words that will be spoken, and a control for each speaker."""
        shown: Values = {}
        try:
            narration, voices = self._narration(values)
            shown = self._cast.showing(values, voices)
            narration_job = self._narration_service.plan(narration)
        except StudioError as error:
            return shown | {self._outlook: render("notice", text=error.ui_message, kind="warning")}
        cards = list({resolved.card.id: resolved.card for resolved in narration_job.orders.values()}.values())
        self._feed.offer(cards)
        facts = {"cards": cards, "wait_s": self._narration_service.expected_s(narration_job), "most": LINES_SHOWN}
        return shown | {self._outlook: render("narration_preview", narration_job=narration_job, **facts)}

    @show_errors()
    def _narrate(self, values: Values) -> None:
        self._feed.start(self._narration_service.plan(self._narration(values)[0]))
