"""The LoRA dropdown and its strength, with ways to add one. Both music tabs have it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.core.errors import InputError
from studio.jobs.inputs import find_lora
from studio.ui.events import NO_PROGRESS, Values, on_upload
from studio.ui.messages import show_errors, show_info, show_warning
from studio.ui.rendering import render, static_html
from studio.ui.widgets.form import Form

NONE = "none"
CONFIRM_REMOVAL = """(name) => name === "none" || confirm(
    `Delete the LoRA ${name} for good? Takes made with it stay, but cannot be made again without it.`) ? name : ''"""


class LoraPicker:
    def __init__(self, services: Services, form: Form) -> None:
        self._services = services
        with gr.Row():
            # Custom values pass because the folder changes under an open page; the order checks them.
            choice = {"control": gr.Dropdown, "choices": self._choices(), "allow_custom_value": True}
            self.dropdown: Any = form.add("lora", value=NONE, info=None, scale=3, min_width=150, **choice)
            form.add("lora_weight", label="LoRA strength", info=None, min_width=150)

    def lay_out_adding(self) -> None:
        with gr.Accordion("Add a LoRA", open=False):
            upload = gr.UploadButton("Upload a .safetensors file", size="md")
            with gr.Row(elem_classes="make"):
                name = gr.Textbox(label="Hub name", placeholder="owner/name", max_lines=1, scale=3)
                fetch = gr.Button("Fetch", min_width=90)
            about = f"Or put files in {self._services.paths.loras}."
            status = static_html(render("notice", text=about, kind="aside"))

        def fetching(hub_name: str) -> Iterator[tuple[Any, str]]:
            job = self._services.loras.fetch(hub_name)
            while job.active:
                yield gr.skip(), render("progress", job=job)
                time.sleep(0.3)
            if job.error:
                yield gr.skip(), render("notice", text=job.error.ui_message, kind="failed")
            else:
                yield self._holding(job.result()), render("notice", text=about, kind="aside")

        on_upload(upload, self.uploaded, self.dropdown)
        gr.on([fetch.click, name.submit], fetching, name, [self.dropdown, status], **NO_PROGRESS)
        self._lay_out_changing()

    def _lay_out_changing(self) -> None:
        with gr.Accordion("Rename or remove the chosen LoRA", open=False):
            new_name = gr.Textbox(label="New name of the LoRA", max_lines=1)
            with gr.Row():
                rename, remove = gr.Button("Rename the LoRA", size="md"), gr.Button("Remove the LoRA", size="md")

        @show_errors()
        def renaming(name: str, typed: str) -> tuple[Any, str]:
            kept = self._services.loras.rename(_chosen(name), typed)
            show_info(f"Renamed {name} to {kept}. Its takes and presets follow.")
            return self._holding(kept), ""

        @show_errors()
        def removing(name: str) -> Any:
            if not name:  # the user did not confirm
                return gr.skip()
            self._services.loras.remove(_chosen(name))
            show_info(f"Removed {name}.")
            return self._holding(NONE)

        fields = [self.dropdown, new_name]
        gr.on([rename.click, new_name.submit], renaming, fields, fields, **NO_PROGRESS)
        remove.click(removing, self.dropdown, self.dropdown, js=CONFIRM_REMOVAL, **NO_PROGRESS)

    def refresh_on(self, events: Sequence[Any]) -> None:
        gr.on(
            [*events, self.dropdown.focus],
            lambda: gr.update(choices=self._choices()),
            None,
            self.dropdown,
            **NO_PROGRESS,
        )

    def uploaded(self, file: Path, file_name: str) -> Any:
        name = self._services.loras.add(file, file_name)
        show_info(f"Added the LoRA {name}.")
        return self._holding(name)

    def showing(self, options: Mapping[str, Any]) -> Values:
        try:
            name = find_lora(options["lora"], None, self._services.paths).name if options.get("lora") else NONE
        except InputError:
            show_warning(f"These settings use the LoRA {options['lora']}, which is not here; add it under Add a LoRA.")
            name = NONE
        return {self.dropdown: self._holding(name)}

    def _holding(self, name: str) -> Any:
        return gr.update(choices=self._choices(), value=name)

    def _choices(self) -> list[str]:
        return [NONE, *self._services.loras.names()]


def _chosen(name: str) -> str:
    if name == NONE:
        raise InputError("Choose a LoRA first, in the list above.")
    return name
