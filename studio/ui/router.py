"""Carrying takes, settings and dropped files to the tab where they belong."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import card_for
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.documents.loading import SUFFIXES as MANUSCRIPTS
from studio.library.loras import SUFFIX as LORA_SUFFIX
from studio.library.recipe_files import TaggedRecipe, read_recipe, read_tagged_recipe
from studio.library.take import Take
from studio.library.take_records import trusted_recipe
from studio.ui.events import Values
from studio.ui.messages import show_errors, show_info
from studio.ui.tabs.cloning import CloningTab
from studio.ui.tabs.music import MusicTab
from studio.ui.tabs.narration import NarrationTab
from studio.ui.tabs.realtime import RealtimeTab
from studio.ui.tabs.rework import ReworkTab


class Router:
    def __init__(
        self,
        services: Services,
        tabs: gr.Tabs,
        music: MusicTab,
        rework: ReworkTab,
        cloning: CloningTab,
        speech: RealtimeTab,
        narration: NarrationTab,
    ) -> None:
        self._services, self._tabs, self._music, self._rework, self._speech = services, tabs, music, rework, speech
        self._cloning, self._narration = cloning, narration
        self.inputs = music.inputs | rework.inputs | cloning.inputs | speech.inputs
        self.outputs = [tabs, *music.outputs, *rework.outputs, *cloning.outputs, *speech.outputs, *narration.outputs]

    def pressed(self, values: Values, event: gr.EventData) -> Values:
        """A card's button that carries its take or voice somewhere."""
        with show_errors():
            if event.action == "use":
                return self._cloning.editor.showing(self._services.voices.require(str(event.subject)))
            if not (take := self._services.takes.get(str(event.subject))):
                raise InputError("That take is no longer in the library.")
            if event.action == "send":
                return self._rework.sending(take, values) | self._on("rework")
            if event.action == "clone":
                return self._cloning.editor.from_take(take) | self._on("cloning")
            return self._reusing(take, values)

    def opened(self, file: Path, name: str, values: Values) -> Values:
        """A LoRA is added, a book is opened, settings and exported takes are restored, and other audio is a source."""
        if file.suffix.lower() in MANUSCRIPTS:
            return self._narration.opened(file, name) | self._on("narration")
        if file.suffix.lower() == LORA_SUFFIX:
            chosen = self._music.loras.uploaded(file, name)
            return {tab.loras.dropdown: dict(chosen) for tab in (self._music, self._rework)}
        is_json = file.suffix.lower() == ".json"
        if not (recipe := self._with_voice_id(read_recipe(file)) if is_json else read_tagged_recipe(file, name)):
            return self._rework.uploaded(file, name, values) | self._on("rework")
        take = self._services.takes.find_by_tag(recipe) if isinstance(recipe, TaggedRecipe) else None
        restored = self._reusing(take, values) if take else self._restoring(recipe, None, values)
        show_info(f"Restored the settings in {name}.")
        return restored

    def _with_voice_id(self, recipe: Recipe) -> Recipe:
        """A recipe that someone wrote may name its voice, as it would for `render`. A take's holds only an id."""
        if isinstance(name := recipe.options.get("voice"), str):
            with suppress(InputError):
                return replace(recipe, options={**recipe.options, "voice": self._services.voices.require(name).id})
        return recipe

    def _reusing(self, take: Take, values: Values) -> Values:
        recipe = trusted_recipe(take)
        if take.realtime and not recipe.options.get("ref_audio"):  # it is not checked: a session's text has no limit
            return self._speech.restoring(str(recipe.model), recipe.options, values) | self._on("speak")
        return self._restoring(recipe, take.parent, values)

    def _restoring(self, recipe: Recipe, parent: str | None, values: Values) -> Values:
        declared = (card := card_for(recipe.task, recipe.model)).options(recipe.task)
        # Settings are worth having even when their source is on another computer.
        unknown = {"source": "elsewhere"} if "source" in declared.model_fields else {}
        options = dict(declared.parse(unknown | dict(recipe.options)))
        if "voice" in options:
            return self._cloning.showing(card.id, options, values) | self._on("cloning")
        if recipe.task == "speak":
            return self._speech.restoring(card.id, options, values) | self._on("speak")
        if recipe.task == "music":
            return self._music.showing(options, values) | self._on("music")
        source = self._services.takes.get(parent or options["source"] or "")
        if not source and recipe.task == "retake":
            show_info("The take that this one varies is not in the library, so these are that take's settings.")
            return self._music.showing(options, values) | self._on("music")
        return self._rework.showing(recipe.task, options, source, values) | self._on("rework")

    def _on(self, tab: str) -> Values:
        return {self._tabs: gr.Tabs(selected=tab)}
