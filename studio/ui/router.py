"""This module takes a take, a voice or a dropped file to the tab where it belongs."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gradio as gr

from studio.catalog.cards import Card, card_for
from studio.core.errors import InputError, StudioError
from studio.core.formatting import format_duration, format_timestamp
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK, SourceUse
from studio.documents.loading import SUFFIXES as DOCUMENT_SUFFIXES
from studio.jobs.drafts import finishing_recipe
from studio.library.loras import SUFFIX as LORA_SUFFIX
from studio.library.recipe_files import TaggedRecipe, read_recipe, read_tagged_recipe
from studio.library.take import Take
from studio.library.take_records import trusted_recipe
from studio.library.takes import import_audio
from studio.library.voices import VoiceLibrary
from studio.ui.events import Updates, Values
from studio.ui.messages import show_errors, show_info, show_warning
from studio.ui.tabs.cloning import CloningTab
from studio.ui.tabs.music import TextToMusicPanel
from studio.ui.tabs.narration import NarrationTab
from studio.ui.tabs.realtime import RealtimeTab
from studio.ui.tabs.rework import ReworkPanel
from studio.ui.tabs.transcribe import TranscribeTab
from studio.ui.widgets.lora_picker import add_lora
from studio.ui.widgets.model_panels import ModelPanels
from studio.ui.widgets.music_panel import MusicServices


@dataclass(frozen=True)
class FormTabs:
    """The tabs whose forms the router can fill, and the tab bar with which it opens one."""

    bar: gr.Tabs
    music: ModelPanels[TextToMusicPanel]
    rework: ModelPanels[ReworkPanel]
    cloning: CloningTab
    realtime: RealtimeTab
    narration: NarrationTab
    transcribe: TranscribeTab


class TabRouter:
    """Handles dropped files and the cards' buttons, such as Rework: it fills the right tab's form and opens it."""

    def __init__(self, tabs: FormTabs, services: MusicServices, voices: VoiceLibrary) -> None:
        self._tabs = tabs
        self._takes = services.takes
        self._loras = services.loras
        self._resolver = services.resolver
        self._renderer = services.renderer
        self._voices = voices
        self.inputs = tabs.music.inputs | tabs.rework.inputs | tabs.cloning.inputs | tabs.realtime.inputs
        self.inputs |= tabs.transcribe.inputs
        self.outputs: list[Any] = [tabs.bar]
        for tab in (tabs.music, tabs.rework, tabs.cloning, tabs.realtime, tabs.narration, tabs.transcribe):
            self.outputs += tab.outputs

    def on_card_button(self, values: Values, event: gr.EventData) -> Updates:
        """Handle a card's button that leads to a tab. `feed.js` lists these actions."""
        cloning = self._tabs.cloning
        with show_errors():
            if event.action == "use":
                return cloning.open_voice(self._voices.require(str(event.subject)))
            if event.action in self._tabs.transcribe.ACTIONS:
                return self._tabs.transcribe.act(event.action, str(event.subject), values) | self._open_tab(
                    "transcribe"
                )
            if event.action == "dub":
                with self._tabs.transcribe.subtitles(str(event.subject)) as (file, name):
                    return self._tabs.narration.open_file(file, name) | self._open_tab("narration")
            if not (take := self._takes.get(str(event.subject))):
                raise InputError("That take is no longer in the library.")
            if event.action == "send":
                return self._use_source(take, values)
            if event.action == "finish":
                return self._finish_draft(take, values)
            if event.action == "clone":
                return cloning.open_take(take) | self._open_tab("cloning")
            return self._reuse_settings(take, values)

    def open_file(self, file: Path, name: str, values: Values) -> Updates:
        """Open a document, add a LoRA, restore the settings in a recipe or an exported take, or else import audio."""
        suffix = file.suffix.lower()
        if suffix in DOCUMENT_SUFFIXES:
            return self._tabs.narration.open_file(file, name) | self._open_tab("narration")
        if suffix == LORA_SUFFIX:
            lora = add_lora(self._loras, file, name)
            return self._tabs.music.select_lora(lora, values) | self._tabs.rework.select_lora(lora, values)

        recipe = self._read_recipe_file(file) if suffix == ".json" else read_tagged_recipe(file, name)
        if not recipe:
            return self._use_source(import_audio(self._takes, file, name), values)
        take = self._takes.find_by_tag(recipe) if isinstance(recipe, TaggedRecipe) else None
        updates = self._reuse_settings(take, values) if take else self._show_recipe(recipe, None, values)
        show_info(f"Restored the settings in {name}.")
        return updates

    def _use_source(self, take: Take, values: Values) -> Updates:
        """Make a take every model's source, and choose the model that made it if that one can rework it."""
        rework = self._tabs.rework
        updates = rework.choose(take.recipe["model"]) | self._open_tab("rework")
        for panel in rework.by_model.values():
            updates |= panel.use_source(take, values)
        return updates

    def _read_recipe_file(self, file: Path) -> Recipe:
        recipe = read_recipe(file)
        for warning in recipe.warnings:
            show_warning(warning)
        return self._with_voice_id(recipe)

    def _finish_draft(self, take: Take, values: Values) -> Updates:
        """Start the rest of the song, and show its settings. If it cannot start, those are there to be corrected."""
        recipe = finishing_recipe(take)
        try:
            resolved = self._resolver.resolve(recipe)
            job = self._renderer.submit(resolved, preview=True)
        except StudioError as error:
            show_warning(error.ui_message)
        else:
            length = format_timestamp(round(resolved.options.expected_s()))
            show_info(f"Finishing the draft as a song of {length}, in about {format_duration(job.expected_s)}.")
        return self._show_recipe(recipe, take.id, values)

    def _with_voice_id(self, recipe: Recipe) -> Recipe:
        """Replace a voice's name by its id. A recipe that someone wrote may use the name, as it would for `render`."""
        name = recipe.options.get("voice")
        if isinstance(name, str):
            with suppress(InputError):
                return replace(recipe, options={**recipe.options, "voice": self._voices.require(name).id})
        return recipe

    def _reuse_settings(self, take: Take, values: Values) -> Updates:
        recipe = trusted_recipe(take)
        if take.realtime and not recipe.options.get("ref_audio"):  # it is not checked: a session's text has no limit
            return self._tabs.realtime.show_recipe(str(recipe.model), recipe.options, values) | self._open_tab("speak")
        return self._show_recipe(recipe, take.parent, values)

    def _show_recipe(self, recipe: Recipe, parent_id: str | None, values: Values) -> Updates:
        is_speech = recipe.task == SPEAK.name
        card = card_for(recipe.task, recipe.model) if is_speech and recipe.model else self._resolver.card_for(recipe)
        declared = card.options(recipe.task)
        # Settings are worth having even when their source is on another computer.
        missing_source = dict.fromkeys(declared.names_of(Role.SOURCE), "elsewhere")
        options = declared.parse(missing_source | dict(recipe.options))
        if not is_speech:
            source = self._takes.get(parent_id or options.value_of(Role.SOURCE) or "")
            return self._show_music(card, recipe.task, dict(options), source, values)
        if card.speech_options.CAN_CLONE:
            return self._tabs.cloning.show_recipe(card.id, dict(options), values) | self._open_tab("cloning")
        return self._tabs.realtime.show_recipe(card.id, dict(options), values) | self._open_tab("speak")

    def _show_music(
        self, card: Card, task: str, options: dict[str, Any], source: Take | None, values: Values
    ) -> Updates:
        music = self._tabs.music
        rework = self._tabs.rework
        if not source and card.task(task).source is SourceUse.SETTINGS and card.id in music.by_model:
            show_info("The take that this one varies is not in the library, so these are that take's settings.")
            task = next(iter(music.by_model[card.id].tasks))
        if music_panel := music.find(card.id, task):
            return music_panel.show_recipe(task, options, values) | music.choose(card.id) | self._open_tab("music")
        if rework_panel := rework.find(card.id, task):
            updates = rework_panel.show_recipe(task, options, source, values)
            return updates | rework.choose(card.id) | self._open_tab("rework")
        raise InputError(f"No tab has a form for the task “{task}”; run this recipe from the command line.")

    def _open_tab(self, tab_id: str) -> Updates:
        return {self._tabs.bar: gr.Tabs(selected=tab_id)}
