"""This module turns off work of Gradio's that the page never shows, and that takes the CPU from the models.

Left alone, an idle page keeps two fifths of a core busy, and one with a few hundred controls takes seconds to load.
It also corrects a race in which Gradio's client loses an event's result.
"""

import os
import re
import sys
from functools import partial
from pathlib import Path

import gradio as gr
from fastapi import APIRouter, Request, Response

GRADIO_SCRIPTS = Path(gr.__file__).parent / "templates" / "frontend" / "assets"
MAX_SESSIONS = 32  # Gradio would keep a copy of every control for each of the last 10,000 loads of the page
QUEUE_POLL_S = 0.02  # Gradio would look for events a thousand times a second
PROGRESS_POLL_S = 1  # no event of the page reports its progress through Gradio

# Gradio has no setting for these, so its scripts are edited as they are served. Each script has its patterns and their
# replacements. One that no longer matches changes nothing, and fails a test.
SCRIPT_EDITS = {
    "statustracker-*.js": {
        # The loading screen's clock is never stopped, and would run at every frame for as long as the page is open.
        r"window\.requestAnimationFrame": "(tick=>setTimeout(tick,1000))",
        # Every status is redrawn at each event. Only an input that streams needs one, and the page has none.
        r"this\.resolve_args\(\w+\)(?=\.forEach)": r'\g<0>.filter(({type})=>type!=="input")',
    },
    "core-*.js": {
        # Each control searches every event for its own, and each update searches the whole tree for its control.
        r"this\.find_attached_events\((\w+),(this\.#\w+)\)": r"this.find_attached_events(\1,eventsOf(\2,\1.id))",
        r"(?<=\(e,t\)\{)if\(e\.id===t\)return e;": "return nodesOf(e).get(t)??null;",
        r"\Z": """
const indexes = new WeakMap();
const indexOf = (owner, build) => indexes.get(owner) ?? indexes.set(owner, build()).get(owner);
const withDescendants = (node) => [node, ...(node.children ?? []).flatMap(withDescendants)];
const nodesOf = (root) => indexOf(root, () => new Map(withDescendants(root).map((node) => [node.id, node])));
function eventsOf(events, id) {
  const targets = indexOf(events, () => events.map((event) => new Set(event.targets.map(([target]) => target))));
  return targets.flatMap((ids, index) => (ids.has(id) ? [events[index]] : []));
}""",
    },
    "index-*.js": {
        # The server ends its stream of results once it has no events. One that was queued just then needs another.
        r"(?<=msg===`close_stream`\)\{)(?=\w+\(r,o\.abort_controller\))": "if(t.size)return o.open_stream();",
        # An event whose result came before its id would otherwise count as unfinished for ever.
        r"D in h&&\(h\[D\]\.forEach\(e=>t\(e\)\),delete h\[D\]\),_\[D\]=t,v\.add\(D\)": (
            r"(ended=>{\g<0>;ended&&v.delete(D)})(h[D]?.some(({msg})=>msg===`process_completed`))"
        ),
    },
}


def skip_event_statistics() -> None:
    """Stop Gradio from summarising all past events with pandas after each one. Call it before the page is built."""
    os.environ["GRADIO_ANALYTICS_CACHE_FREQUENCY"] = str(sys.maxsize)


def trim_page_work(page: gr.Blocks) -> None:
    """Keep no status for events whose progress is hidden and no state for old sessions, and poll the queue less."""
    for event in page.fns.values():
        if event.show_progress == "hidden":
            event.show_progress_on = []
    page.state_session_capacity = MAX_SESSIONS
    page._queue.sleep_when_free = QUEUE_POLL_S
    page._queue.progress_update_sleep_when_free = PROGRESS_POLL_S


def edited_script_routes() -> APIRouter:
    """Return routes that serve the edited scripts. They must come before Gradio's own."""
    router = APIRouter()
    for name in SCRIPT_EDITS:
        for file in GRADIO_SCRIPTS.glob(name):
            router.add_route(f"/assets/{file.name}", partial(_serve_edited, file, name))
    return router


def _serve_edited(file: Path, name: str, _request: Request) -> Response:
    script = file.read_text(encoding="utf-8")
    for pattern, replacement in SCRIPT_EDITS[name].items():
        script = re.sub(pattern, replacement, script, count=1)
    return Response(script, media_type="text/javascript")
