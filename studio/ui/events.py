"""These helpers wire Gradio events: changes to several controls, and uploads."""

import os
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import gradio as gr

from studio.core.errors import StudioError
from studio.core.paths import Paths
from studio.library.data_folder import is_used_by_another_process
from studio.ui.messages import show_errors

Values = dict[Any, Any]  # what an event's input controls hold, by control
Updates = dict[Any, Any]  # a new value or a `gr.update` for some of an event's output controls, by control

NO_PROGRESS: dict[str, Any] = {"show_progress": "hidden"}
# Gradio strips characters from a file's name, so drop.js keeps the real one.
ADD_FILE_NAME_JS = "(file, _, ...rest) => [file, window.chosenFileName ?? '', ...rest]"
# Only the last call of a burst succeeds. The others must still end, since an event's listeners run one after another.
AFTER_BURST_JS = """() => new Promise((succeed, fail) => {
  const [latest, number] = [(window.latestCalls ??= {}), %d];
  latest[number] = succeed;
  setTimeout(() => (latest[number] === succeed ? succeed() : fail()), 10);
})"""
_listener_numbers = count()


def on_changes(events: Sequence[Any], handler: Callable[..., Any], inputs: Any, outputs: Any) -> None:
    """Call the handler once after a burst of the events, when every control of the same update is set.

    Gradio sets them one by one, so a handler that ran at once could read a new model beside the old voice.
    """
    all_set = gr.on(events, None, js=AFTER_BURST_JS % next(_listener_numbers), trigger_mode="multiple")
    all_set.success(handler, inputs, outputs, trigger_mode="always_last", **NO_PROGRESS)


def set_upload_folder(paths: Paths) -> None:
    """Make Gradio receive uploads in the data folder. Call it before the page is built.

    Gradio's own folder is on the system drive, and is shared with other programs.
    """
    if not is_used_by_another_process(paths.home):  # another studio's jobs may be waiting to read theirs
        shutil.rmtree(paths.uploads, ignore_errors=True)  # an interrupted upload may have left files
    os.environ["GRADIO_TEMP_DIR"] = str(paths.uploads)


def on_upload(button: gr.UploadButton, handler: Callable[..., Any], outputs: Any, inputs: Collection[Any] = ()) -> None:
    """Call the handler with each uploaded file, the user's name for it, and the values of any `inputs`.

    The file is deleted afterwards.
    """
    # The order of a set differs between starts, and a tab that stayed open still sends the values in the old one.
    controls = sorted(inputs, key=lambda control: control._id)

    @show_errors()
    def receive(path: str, name: str, *input_values: Any) -> Any:
        file = Path(path)
        name = name or file.name
        try:
            if controls:
                return handler(file, name, dict(zip(controls, input_values, strict=True)))
            return handler(file, name)
        except StudioError as error:  # the user does not know the file by where Gradio put it
            raise StudioError(error.ui_message.replace(path, name)) from None
        finally:
            with suppress(OSError):  # its folder is named by its content, so another upload may share it
                file.unlink()
                file.parent.rmdir()

    all_inputs = [button, gr.Textbox(visible=False), *controls]
    button.upload(receive, all_inputs, outputs, js=ADD_FILE_NAME_JS, **NO_PROGRESS)
