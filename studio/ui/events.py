"""Events."""

import os
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from studio.core.errors import StudioError
from studio.ui.messages import show_errors

NO_PROGRESS: dict[str, Any] = {"show_progress": "hidden"}
Values = dict[Any, Any]  # by control


def on_changes(events: Sequence[Any], handler: Callable[..., Any], inputs: Any, outputs: Any) -> None:
    """Call the handler once every control of an update is set.

    Gradio sets them one by one, so a handler that ran at once could read a new model beside the old voice.
    """
    all_set = gr.on(events, None, js="() => new Promise((resume) => setTimeout(resume))", trigger_mode="multiple")
    all_set.then(handler, inputs, outputs, trigger_mode="always_last", **NO_PROGRESS)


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
        with show_errors():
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
        received,
        [button, gr.Textbox(visible=False), *controls],
        outputs,
        js=named,
        show_progress_on=button,
        **NO_PROGRESS,
    )
