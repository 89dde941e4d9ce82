"""Each speech model's own options, derived from their declaration."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.options import Options, Role
from studio.families.omnivoice.languages import language_names
from studio.jobs.fine_tunes import FineTunes
from studio.speech.cloning import CloningOptions
from studio.ui.events import NO_PROGRESS, Values, on_upload
from studio.ui.messages import show_info, show_warning
from studio.ui.rendering import render, static_html
from studio.ui.widgets.form import Form

# These are set elsewhere on the tab, or belong to a conversation.
NOT_HERE = (*CloningOptions.model_fields.keys() - {"speed"}, "instruct", "user_text")
DETECTED = ("Detect it", "")


def add_language(form: Form, **settings: Any) -> None:
    languages = [DETECTED, *((name, code) for code, name in language_names().items())]
    form.add("language", control=gr.Dropdown, choices=languages, value="", allow_custom_value=True, **settings)


class ModelOptions:
    def __init__(self, services: Services, card: Card, refresh_on: Sequence[Any], but: Sequence[str] = ()) -> None:
        self._services, declared = services, card.options("speak")
        self._form, self._fine_tunes = Form(declared), FineTunes(services.paths, card)
        with gr.Accordion(f"{card.name} options", open=False) as self.panel:
            if self._fine_tunes.options:
                self._lay_out_fine_tunes(refresh_on)
            fixed = [] if _has_speed(declared) else ["speed"]
            self._form.add_the_rest(
                but=[*but, *fixed, *NOT_HERE, *declared.names_of(Role.ANY_FILE), *declared.names_of(Role.RECIPE_ONLY)]
            )
        self.controls = list(self._form.controls.values())
        self.named = {f"{card.id}.{name}": control for name, control in self._form.controls.items()}

    def options(self, values: Values) -> dict[str, Any]:
        return self._form.options(values)

    def changed(self, values: Values) -> dict[str, Any]:
        """Without the defaults, which would displace another model's for an option of the same name."""
        return {
            name: value for name, value in self.options(values).items() if value not in ([], self._form.default(name))
        }

    def showing(self, options: Mapping[str, Any]) -> Values:
        files = {name: options.get(name) or "" for name in self._fine_tunes.options}
        updates = self._form.showing({**options, **files})
        if blended := self._form.controls.get("aux_refs"):
            updates[blended] = self._blending(wanted := options.get("aux_refs", ()))
            if len(updates[blended]["value"]) < len(set(wanted)):
                show_warning("An extra reference that these settings use is not in the library, and is left out.")
        return updates

    def restore(self, values: Values) -> Values:
        """Return the updates that a saved form needs: extra references by their present names, and none deleted."""
        blended = self._form.controls.get("aux_refs")
        return {blended: self._blending(values[blended] or ())} if blended else {}

    def _blending(self, voice_ids: Sequence[str]) -> dict[str, Any]:
        chosen = [voice.id for voice in map(self._services.voices.get, voice_ids) if voice]
        choices = [(voice.name, voice.id) for voice in self._services.voices.saved()]
        return gr.update(choices=choices, value=list(dict.fromkeys(chosen)))

    def _lay_out_fine_tunes(self, refresh_on: Sequence[Any]) -> None:
        # Custom values pass because the folders change under an open page; the order checks them.
        choice = {"control": gr.Dropdown, "allow_custom_value": True}
        with gr.Row():
            files = {name: self._form.add(name, value="", **choice) for name in self._fine_tunes.options}
        upload = gr.UploadButton("Upload a fine-tuned .ckpt or .pth", size="md")
        static_html(render("notice", text=f"Or put them anywhere in {self._services.paths.models}.", kind="aside"))
        info = "Saved voices to blend into the timbre, such as more recordings of the same speaker."
        blended = self._form.add("aux_refs", info=info, value=[], multiselect=True, **choice)

        def choices() -> Values:
            own = {name: [("The published one", ""), *self._fine_tunes.names(name)] for name in files}
            return {files[name]: gr.update(choices=own[name]) for name in files}

        def uploaded(file: Path, file_name: str) -> Values:
            option, name = self._fine_tunes.add(file, file_name)
            show_info(f"Added {name}.")
            return {files[option]: choices()[files[option]] | {"value": name}}

        gr.on(refresh_on, choices, None, list(files.values()), **NO_PROGRESS)
        gr.on(refresh_on, self._blending, blended, blended, **NO_PROGRESS)
        on_upload(upload, uploaded, list(files.values()))


def _has_speed(declared: type[Options]) -> bool:
    try:
        declared.parse({"text": "Words", "voice": "any", "speed": 1.5})
    except InputError:
        return False
    return True
