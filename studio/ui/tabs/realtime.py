"""The Realtime tab. Python settles the choice of model and voice; the console's scripts talk to the stream's socket."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import Card, card_named, cards_for
from studio.catalog.store import UNASKED_BYTES
from studio.core.errors import StudioError
from studio.core.formatting import format_timestamp
from studio.core.recipe import Recipe
from studio.speech.options import SpeechOptions
from studio.streaming.recorder import SessionRecorder
from studio.ui.events import NO_PROGRESS, Values, on_changes
from studio.ui.messages import reword_for_page, show_errors, show_info
from studio.ui.rendering import ASSETS, render, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.feed import Item, feed
from studio.ui.widgets.form import Form
from studio.ui.widgets.model_card import model_actions, transfer_of
from studio.ui.widgets.replaced_texts import ReplacedTexts
from studio.ui.widgets.take_feed import session_feed

SCRIPTS = ("playout.js", "typing.js", "speech_client.js", "realtime.js")
SAMPLE = "Sound starts while the text is still arriving, and goes on for as long as you type."
INVITATION = "Start typing, and hear it as you go. Or paste some text and press Play."
OWN_VOICE, NO_VOICE = ("The model's own", ""), ("None yet", "")
DELETED = "Deleted voice"
VOICE_DELETED = "The voice that was chosen here is no longer in the library; choose another."
OPEN_CLONING = "() => document.querySelector('[role=tab][data-tab-id=cloning]').click()"


class RealtimeTab:
    def __init__(self, services: Services, tab: gr.Tab) -> None:
        self._services, self._form = services, Form(SpeechOptions)
        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                box = {"lines": 9, "max_lines": 16, "autoscroll": False, "elem_id": "realtime-text"}
                text = self._form.add("text", info=None, placeholder=INVITATION, interactive=True, **box)
                console = _console(SessionRecorder.for_page(services.takes))
                self._replaced = ReplacedTexts(text, "Other texts")
                with gr.Accordion("Use it from a program", open=False):
                    self._api = static_html("")
            with gr.Column(min_width=320):
                self._lay_out_choice()
                self.feed = session_feed(services, ["speak"], "Sessions that you save appear here.", models=())
        self.inputs, self.outputs = (
            self._replaced.inputs,
            [*self._replaced.outputs, self._model, self._voice, self._speed],
        )
        named = {**self._form.controls, "model": self._model, "voice": self._voice, "replaced": self._replaced.state}
        self.saved = [SavedForm("realtime", named, self._restore, [self._replaced.view])]
        chosen = [self._model, self._voice, self._speed]
        shown = [self._choice, self._api, self._voice, self._speed, self._add_voice, *self._notes.values()]
        changes = [tab.select, *(control.change for control in chosen), *(note.submit for note in self._notes.values())]
        on_changes(changes, self._chosen, chosen, shown)
        console.select(self._switched, None, self._model, **NO_PROGRESS)
        self._add_voice.click(None, js=OPEN_CLONING)
        self._make_default.click(self._keep_as_default, [self._model, self._voice])

    def restoring(self, model: str, options: Mapping[str, Any], values: Values) -> Values:
        """Return the updates that show a take's text, model, voice and speed."""
        choice = {self._model: gr.update(value=model), self._voice: gr.update(value=options.get("voice") or "")}
        return self._replaced.guard(values, self._form.showing(options) | choice)

    def _restore(self, values: Values) -> Values:
        updates = self._replaced.restore(values)
        if not values[self._model]:
            model, voice = self._defaults()
            updates |= {self._model: gr.update(value=model), self._voice: gr.update(value=voice)}
        return updates

    def _lay_out_choice(self) -> None:
        cards = cards_for("speak")
        with gr.Group():
            with gr.Row():
                models = [(card.name, card.id) for card in cards]
                self._model = gr.Dropdown(models, value=None, label="Model", filterable=False, min_width=150)
                # Custom values pass because the library changes under an open page; the order checks them.
                self._voice = gr.Dropdown([OWN_VOICE], label="Voice", allow_custom_value=True, min_width=150)
            self._speed = self._form.add("speed", control=gr.Slider, info=None, minimum=0.5, maximum=2, step=0.05)
        self._choice = static_html("", elem_id="realtime-choice")
        self._notes = {card.id: _model_note(self._services, card) for card in cards}
        with gr.Row():
            self._add_voice = gr.Button("Add a voice", size="md", visible=False, min_width=120)
            self._make_default = gr.Button("Make this the default", size="md", min_width=180)

    def _chosen(self, model: str | None, voice: str, speed: float, request: gr.Request) -> Any:
        if not model:  # the form is not restored yet
            return gr.skip()
        card = card_named(model)
        clones = card.accepts("speak", ["voice"])
        saved = {one.id: one.name for one in self._services.voices.saved()} if clones else {}
        held, voice = voice, self._present_id(voice) if clones else ""
        if not voice and _needs_voice(card):
            voice = next(iter(saved), "")
        # A deleted voice stays chosen, so that nobody else speaks in its place.
        deleted = bool(voice) and voice not in saved
        unnamed = [OWN_VOICE] if not _needs_voice(card) else [] if saved or deleted else [NO_VOICE]
        choices = [*[(DELETED, voice)] * deleted, *unnamed, *((name, key) for key, name in saved.items())]
        corrected: dict[str, Any] = {} if voice == held else {"value": voice}
        origin = str(request.base_url).rstrip("/")
        return {
            self._choice: render("realtime_choice", choice=self._choice_of(card, voice, speed, deleted)),
            self._api: render("realtime_api", origin=origin, model=model, voice=saved.get(voice)),
            self._voice: gr.update(choices=choices, interactive=bool(saved) or deleted, **corrected),
            self._speed: gr.update(interactive=_speeds(card) != (1, 1)),
            self._add_voice: gr.update(visible=clones),
        } | {note: gr.update(visible=name == model) for name, note in self._notes.items()}

    def _present_id(self, held: str) -> str:
        """A voice gets another id when its excerpt is moved."""
        voice = self._services.voices.get(held or "")
        return voice.id if voice else held or ""

    def _choice_of(self, card: Card, voice: str, speed: float, deleted: bool) -> dict[str, Any]:
        """What the console needs to know. It reads this from the page."""
        options = {"speed": min(max(speed, _speeds(card)[0]), _speeds(card)[1])}
        start: dict[str, Any] = {"model": card.id, "options": options, "keep": "page"} | (
            {"voice": voice} if voice else {}
        )
        quicker = self._quicker_than(card, voice)
        return {
            "start": start,
            "name": card.name,
            "on_disk": not card.missing(self._services.paths.models),
            "obstacle": VOICE_DELETED if deleted else self._obstacle(card, voice, options),
            "quicker": quicker and {"id": quicker.id, "name": quicker.name},
        }

    def _obstacle(self, card: Card, voice: str, options: Mapping[str, Any]) -> str:
        if not voice and _needs_voice(card):
            return f"{card.name} speaks only in a cloned voice; add one first."
        try:
            self._services.models.require_consent(
                self._services.resolver.resolve(_sample(card, voice, options)).bundles
            )
        except StudioError as error:
            return reword_for_page(error.ui_message)
        return ""

    def _quicker_than(self, card: Card, voice: str) -> Card | None:
        """The quickest other model, if it keeps up on this computer."""
        factors = {}
        for other in cards_for("speak"):
            with suppress(StudioError):
                factors[other.id] = self._services.streams.real_time_factor(
                    self._services.resolver.resolve(_sample(other, voice, {}))
                )
        able = [model for model, factor in factors.items() if factor < 1 and model != card.id]
        return card_named(min(able, key=factors.__getitem__)) if able else None

    def _switched(self, event: gr.EventData) -> str:
        return str(event.model)

    def _defaults(self) -> tuple[str, str]:
        model, voice = cards_for("speak")[0].id, None
        with suppress(StudioError):  # this tab is where a lost default is chosen again
            model = self._services.resolver.defaults.card().id
            voice = self._services.resolver.defaults.voice()
        return model, voice or ""

    @show_errors()
    def _keep_as_default(self, model: str, voice: str) -> None:
        self._services.resolver.defaults.choose(model, voice or None)
        show_info("Speech that names no model now uses this one, in the API too.")


def _console(tape: SessionRecorder) -> gr.HTML:
    """The session is on disk, so the console saves and clears it whether or not a model can speak."""

    def session(action: str) -> dict[str, Any]:
        failure = ""
        try:
            if action == "save":
                tape.save(then_clear=True)
            elif action == "clear":
                tape.clear()
        except StudioError as error:
            failure = reword_for_page(error.ui_message)
        seconds = tape.seconds()
        return {"seconds": seconds, "length": format_timestamp(max(seconds, 1)), "failure": failure}

    script = "\n".join((ASSETS / name).read_text(encoding="utf-8") for name in SCRIPTS)
    return gr.HTML(render("realtime_console"), js_on_load=script, server_functions=[session], apply_default_css=False)


def _model_note(services: Services, card: Card) -> gr.HTML:
    """A model's licence and download. Its key changes when the files arrive, so the tab hears of it."""

    def items(_search: str, _pages: int) -> Iterator[Item]:
        size = services.models.store.bytes_to_fetch(card)
        template = "model_needed" if size >= UNASKED_BYTES else "realtime_model"
        note = render(template, card=card, size=size, job=transfer_of(services, card), paths=services.paths)
        yield f"{template} {bool(size)}", note

    note = feed(f"realtime-{card.id}", items, model_actions(services))
    note.visible = False
    return note


def _sample(card: Card, voice: str, options: Mapping[str, Any]) -> Recipe:
    cloned = {"voice": voice} if voice and card.accepts("speak", ["voice"]) else {}
    return Recipe("speak", card.id, {"text": SAMPLE, **options, **cloned}, folder=None)


def _speeds(card: Card) -> tuple[float, float]:
    declared = card.options("speak")
    assert issubclass(declared, SpeechOptions)
    return declared.speed_range()


def _needs_voice(card: Card) -> bool:
    with suppress(StudioError):
        card.options("speak").parse({"text": SAMPLE})
        return False
    return True
