"""This module builds the controls for the options that only one speech model has."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from studio.catalog.cards import Card
from studio.catalog.tasks import speech_language_names
from studio.core.formatting import join_words
from studio.core.options import Role
from studio.core.paths import Paths
from studio.jobs.fine_tunes import FineTunes
from studio.library.voices import VoiceLibrary
from studio.speech.cloning import CloningOptions
from studio.ui.events import NO_PROGRESS, Updates, Values, on_upload
from studio.ui.messages import show_info, show_warning
from studio.ui.rendering import render_notice, static_html
from studio.ui.widgets.form import LIBRARY_DROPDOWN, OptionsForm

# The tab itself has controls for the options that all models share. Speed is not one, since its range differs.
SHARED_OPTIONS = CloningOptions.model_fields.keys() - {"speed"}
ROLES_WITHOUT_A_BOX = Role.VOICE_DESIGN | Role.USER_TEXT | Role.ANY_FILE | Role.RECIPE_ONLY
DETECT_LANGUAGE = ("Detect it", "")
PUBLISHED_WEIGHTS = ("The published one", "")


def add_language_picker(form: OptionsForm, **settings: Any) -> None:
    """Add a dropdown of the languages that any speech model offers. It also takes a typed name or code."""
    languages = [DETECT_LANGUAGE, *((name, code) for code, name in speech_language_names().items())]
    form.add_role(Role.LANGUAGE, control=gr.Dropdown, choices=languages, value="", allow_custom_value=True, **settings)


class SpeechModelOptions:
    """A collapsed panel with one speech model's own options, including its fine-tunes and extra reference voices."""

    def __init__(
        self, card: Card, voices: VoiceLibrary, paths: Paths, refresh_on: Sequence[Any], skip: Sequence[str] = ()
    ) -> None:
        declared = card.speech_options
        self._voices = voices
        self._form = OptionsForm(declared)
        self._fine_tunes = FineTunes(paths, card)
        self._fine_tune_suffixes = declared.fine_tune_suffixes()

        skipped = [*skip, *SHARED_OPTIONS, *declared.names_of(ROLES_WITHOUT_A_BOX)]
        if declared.speed_range() == (1, 1):
            skipped.append("speed")
        with gr.Accordion(f"{card.name} options", open=False) as self.panel:
            if self._fine_tune_suffixes:
                self._add_fine_tunes(paths.models, refresh_on)
            self._add_extra_references(refresh_on)
            self._form.add_remaining(skipped)
        self.controls = list(self._form.controls.values())
        self.saved_controls = {f"{card.id}.{name}": control for name, control in self._form.controls.items()}

    def control(self, option: str) -> Any:
        return self._form.controls[option]

    def read_options(self, values: Values) -> dict[str, Any]:
        return self._form.read_options(values)

    def read_changed_options(self, values: Values) -> dict[str, Any]:
        """Return the options that differ from their defaults, which would displace another model's of the same name."""
        options = self.read_options(values)
        return {name: value for name, value in options.items() if value not in ([], self._form.default(name))}

    def show_options(self, options: Mapping[str, Any]) -> Updates:
        fine_tunes = {name: options.get(name) or "" for name in self._fine_tune_suffixes}
        updates = self._form.show_options({**options, **fine_tunes})
        if name := self._form.name_of(Role.EXTRA_REFS):
            wanted = options.get(name, ())
            updates[self._extra_references] = self._select_voices(wanted)
            if len(updates[self._extra_references]["value"]) < len(set(wanted)):
                show_warning("An extra reference that these settings use is not in the library, and is left out.")
        return updates

    def restore(self, values: Values) -> Updates:
        """Return the updates that show the saved extra references by their current names, without deleted ones."""
        control = self._extra_references
        return {control: self._select_voices(values[control] or ())} if control else {}

    def _select_voices(self, voice_ids: Sequence[str]) -> dict[str, Any]:
        chosen = [voice.id for voice in map(self._voices.get, voice_ids) if voice]
        choices = [(voice.name, voice.id) for voice in self._voices.list_saved()]
        return gr.update(choices=choices, value=list(dict.fromkeys(chosen)))

    def _add_extra_references(self, refresh_on: Sequence[Any]) -> None:
        info = "Saved voices to blend into the timbre, such as more recordings of the same speaker."
        control = self._form.add_role(Role.EXTRA_REFS, info=info, value=[], multiselect=True, **LIBRARY_DROPDOWN)
        self._extra_references = control
        if control:
            gr.on(refresh_on, self._select_voices, control, control, **NO_PROGRESS)

    def _add_fine_tunes(self, models_root: Path, refresh_on: Sequence[Any]) -> None:
        with gr.Row():
            dropdowns = {name: self._form.add(name, value="", **LIBRARY_DROPDOWN) for name in self._fine_tune_suffixes}
        suffixes = join_words(self._fine_tune_suffixes.values(), "or")
        upload = gr.UploadButton(f"Upload a fine-tuned {suffixes}", size="md")
        static_html(render_notice(f"Or put them anywhere in {models_root}.", "aside"))

        def list_choices(option: str) -> list[Any]:
            return [PUBLISHED_WEIGHTS, *self._fine_tunes.names(option)]

        def refresh() -> Updates:
            return {dropdown: gr.update(choices=list_choices(option)) for option, dropdown in dropdowns.items()}

        def add(file: Path, file_name: str) -> Updates:
            option, name = self._fine_tunes.add(file, file_name)
            show_info(f"Added {name}.")
            return {dropdowns[option]: gr.update(choices=list_choices(option), value=name)}

        gr.on(refresh_on, refresh, None, list(dropdowns.values()), **NO_PROGRESS)
        on_upload(upload, add, list(dropdowns.values()))
