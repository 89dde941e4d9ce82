"""What the events of every tab share."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

QUIETLY: dict[str, Any] = {"show_progress": "hidden"}
Values = dict[Any, Any]  # by control


def on_changes(events: Sequence[Any], handler: Callable[..., Any], inputs: Any, outputs: Any) -> None:
    """Call the handler once every control of an update is set.

    Gradio sets them one by one, so a handler that ran at once could read a new model beside the old voice.
    """
    all_set = gr.on(events, None, js="() => new Promise((resume) => setTimeout(resume))", trigger_mode="multiple")
    all_set.then(handler, inputs, outputs, trigger_mode="always_last", **QUIETLY)
