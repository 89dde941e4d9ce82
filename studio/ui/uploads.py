"""Receiving a file from an upload button."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from studio.core.errors import StudioError
from studio.ui.notices import refusals
from studio.ui.wiring import QUIETLY

Receiver = Callable[[Path, str], Any]  # given the file, which is deleted afterwards, and the user's name for it


def receive_uploads_in(folder: Path) -> None:
    """Call before the page is built. Gradio's own folder is on the system drive, and shared with other programs."""
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted upload left
    os.environ["GRADIO_TEMP_DIR"] = str(folder)


def on_upload(button: gr.UploadButton, receive: Receiver, outputs: Any) -> None:
    def received(path: str, name: str) -> Any:
        file = Path(path)
        with refusals():
            try:
                return receive(file, name or file.name)
            except StudioError as error:  # nobody knows the file by where Gradio put it
                raise StudioError(error.in_page.replace(path, name or file.name)) from None
            finally:
                with suppress(OSError):  # its folder is named by its content, so another upload may share it
                    file.unlink()
                    file.parent.rmdir()

    # Gradio strips characters from a file's name, so drop.js keeps the real one.
    named = "(file) => [file, window.chosenFileName ?? '']"
    button.upload(received, [button, gr.Textbox(visible=False)], outputs, js=named, **QUIETLY)
