"""This module turns off bookkeeping of Gradio's that the page never shows, and that takes the CPU from the models.

Gradio remembers a loading status for every control that has been an event's input or output, and redraws all of them
at each later event. With a few hundred controls, that is two fifths of the browser's work.
"""

import os
import sys
from pathlib import Path

import gradio as gr

GRADIO_SCRIPTS = Path(gr.__file__).parent / "templates" / "frontend" / "assets"
# Only an input that streams needs a status, and the page has none.
SKIP_INPUTS_JS = """import("./assets/%s").then((exports) => {
  const { prototype } = Object.values(exports).find((value) => value?.prototype?.resolve_args);
  const { resolve_args } = prototype;
  prototype.resolve_args = function (status) {
    return resolve_args.call(this, status).filter(({ type }) => type !== "input");
  };
});"""
MAX_SESSIONS = 32  # Gradio would keep a copy of every control for each of the last 10,000 loads of the page


def skip_event_statistics() -> None:
    """Stop Gradio from summarising all past events with pandas after each one. Call it before the page is built."""
    os.environ["GRADIO_ANALYTICS_CACHE_FREQUENCY"] = str(sys.maxsize)


def trim_page_state(page: gr.Blocks) -> None:
    """Keep no status for the outputs of events whose progress is hidden, and no state for old sessions."""
    for event in page.fns.values():
        if event.show_progress == "hidden":
            event.show_progress_on = []
    page.state_session_capacity = MAX_SESSIONS


def skip_input_status_script() -> str:
    """Return a script that keeps events' inputs out of the loading statuses, for which Gradio has no setting."""
    return "".join(SKIP_INPUTS_JS % file.name for file in GRADIO_SCRIPTS.glob("statustracker-*.js"))
