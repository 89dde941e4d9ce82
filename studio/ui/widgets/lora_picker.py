"""This module builds the controls that choose, add, rename and remove a LoRA."""

import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from studio.app.loras import LoraService
from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.options import Role
from studio.core.paths import Paths
from studio.jobs.inputs import find_lora
from studio.ui.events import NO_PROGRESS, Updates, on_upload
from studio.ui.messages import show_errors, show_info, show_warning
from studio.ui.rendering import render, render_notice, static_html
from studio.ui.widgets.form import LIBRARY_DROPDOWN, OptionsForm

NO_LORA = "none"
POLL_S = 0.3
CONFIRM_REMOVAL_JS = """(name) => name === "none" || confirm(
    `Delete the LoRA ${name} for good? Takes made with it stay, but cannot be made again without it.`) ? name : ''"""


class LoraPicker:
    """A dropdown of one model's LoRAs and a box for the strength, with panels that add, rename and remove a LoRA."""

    def __init__(self, form: OptionsForm, card: Card, loras: LoraService, paths: Paths) -> None:
        self._form = form
        self._card = card
        self._loras = loras
        self._paths = paths
        with gr.Row():
            layout = {"info": None, "min_width": 150}
            self.dropdown = form.add_role(
                Role.LORA, choices=self._choices(), value=NO_LORA, scale=3, **layout, **LIBRARY_DROPDOWN
            )
            form.add_role(Role.LORA_WEIGHT, **layout)

    def add_panels(self) -> None:
        """Add the panels that manage LoRAs at this point of the layout."""
        self._add_import_panel()
        self._add_rename_panel()

    def refresh_on(self, events: Sequence[Any]) -> None:
        """List the LoRA folder again after these events, and whenever the dropdown gets the focus."""
        triggers = [*events, self.dropdown.focus]
        gr.on(triggers, lambda: gr.update(choices=self._choices()), None, self.dropdown, **NO_PROGRESS)

    def show_options(self, options: Mapping[str, Any]) -> Updates:
        """Select the LoRA that the options name, or warn that it is missing."""
        name = NO_LORA
        if wanted := options.get(self._form.name_of(Role.LORA) or ""):
            try:
                name = find_lora(wanted, None, self._paths).name
            except InputError:
                show_warning(f"These settings use the LoRA {wanted}, which is not here; add it under Add a LoRA.")
        return {self.dropdown: self._select(name)}

    def select_if_offered(self, name: str) -> Updates:
        """Select a LoRA, unless it is for another model."""
        return {self.dropdown: self._select(name)} if name in self._choices() else {}

    def _add_import_panel(self) -> None:
        hint = render_notice(f"Or put files in {self._paths.loras}.", "aside")
        with gr.Accordion("Add a LoRA", open=False):
            upload = gr.UploadButton("Upload a .safetensors file", size="md")
            with gr.Row(elem_classes="make"):
                hub_name = gr.Textbox(label="Hub name", placeholder="owner/name", max_lines=1, scale=3)
                fetch_button = gr.Button("Fetch", min_width=90)
            status = static_html(hint)

        def add(file: Path, file_name: str) -> Any:
            return self._select(add_lora(self._loras, file, file_name, self._card))

        def fetch(name: str) -> Iterator[tuple[Any, str]]:
            job = self._loras.fetch(name, self._card)
            while job.active:
                yield gr.skip(), render("progress", job=job)
                time.sleep(POLL_S)
            if job.error:
                yield gr.skip(), render_notice(job.error.ui_message, "failed")
            else:
                yield self._select(job.result()), hint

        on_upload(upload, add, self.dropdown)
        gr.on([fetch_button.click, hub_name.submit], fetch, hub_name, [self.dropdown, status], **NO_PROGRESS)

    def _add_rename_panel(self) -> None:
        with gr.Accordion("Rename or remove the chosen LoRA", open=False):
            new_name = gr.Textbox(label="New name of the LoRA", max_lines=1)
            with gr.Row():
                rename = gr.Button("Rename the LoRA", size="md")
                remove = gr.Button("Remove the LoRA", size="md")
        controls = [self.dropdown, new_name]
        gr.on([rename.click, new_name.submit], self._rename, controls, controls, **NO_PROGRESS)
        remove.click(self._remove, self.dropdown, self.dropdown, js=CONFIRM_REMOVAL_JS, **NO_PROGRESS)

    @show_errors()
    def _rename(self, name: str, new_name: str) -> tuple[Any, str]:
        _require_choice(name)
        new_name = self._loras.rename(name, new_name)
        show_info(f"Renamed {name} to {new_name}. Its takes and presets follow.")
        return self._select(new_name), ""

    @show_errors()
    def _remove(self, name: str) -> Any:
        if not name:  # the user did not confirm
            return gr.skip()
        _require_choice(name)
        self._loras.remove(name)
        show_info(f"Removed {name}.")
        return self._select(NO_LORA)

    def _select(self, name: str) -> Any:
        return gr.update(choices=self._choices(), value=name)

    def _choices(self) -> list[str]:
        return [NO_LORA, *self._loras.names(self._card)]


def add_lora(loras: LoraService, file: Path, file_name: str, card: Card | None = None) -> str:
    """Add an uploaded LoRA for one model or for any, tell the user, and return its name."""
    name = loras.add(file, file_name, card)
    show_info(f"Added the LoRA {name}.")
    return name


def _require_choice(name: str) -> None:
    if name == NO_LORA:
        raise InputError("Choose a LoRA first, in the list above.")
