"""Receiving a file from an upload button."""

import os
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from studio.core.errors import StudioError
from studio.ui.notices import refusals
from studio.ui.wiring import QUIETLY


def receive_uploads_in(folder: Path) -> None:
    """Call before the page is built. Gradio's own folder is on the system drive, and shared with other programs."""
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted upload left
    os.environ["GRADIO_TEMP_DIR"] = str(folder)


def on_upload(button: gr.UploadButton, receive: Callable[..., Any], outputs: Any, inputs: Collection[Any] = ()) -> None:
    """Call `receive` with the file, which is deleted afterwards, the user's name for it, and any `inputs`' values."""
    # The order of a set differs between starts, and a tab that stayed open still sends the values in the old one.
    controls = sorted(inputs, key=lambda control: control._id)

    def received(path: str, name: str, *held: Any) -> Any:
        file, values = Path(path), [dict(zip(controls, held, strict=True))] if controls else []
        with refusals():
            try:
                return receive(file, name or file.name, *values)
            except StudioError as error:  # nobody knows the file by where Gradio put it
                raise StudioError(error.ui_message.replace(path, name or file.name)) from None
            finally:
                with suppress(OSError):  # its folder is named by its content, so another upload may share it
                    file.unlink()
                    file.parent.rmdir()

    # Gradio strips characters from a file's name, so drop.js keeps the real one.
    named = "(file, _, ...rest) => [file, window.chosenFileName ?? '', ...rest]"
    button.upload(
        received, [button, gr.Textbox(visible=False), *controls], outputs, js=named, show_progress_on=button, **QUIETLY
    )
