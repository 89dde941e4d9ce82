"""The part of the public surface that shows only in use: what is printed, answered and stored."""

import json
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

from fastapi.openapi.utils import get_openapi
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from studio.app.services import Services
from studio.cli.main import app
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.library.data_folder import choose_data_folder
from studio.server.app import create_app
from studio.server.middleware import AccessGuard
from tests.support.helpers import tonewright, wait_until

WORDS = "We walked along the river until the lamps came on."
COMMANDS = {
    "speak": f"--text '{WORDS}' -o line.wav",
    "text": "Hello.",
    "narrate --preview": "film.srt",
    "narrate --list-chapters": "book.md",
    "narrate": "book.md --no-proof --loudness acx -o chapters/",
    "narrations list": "",
    "voices add": f"Ada line.wav --transcript '{WORDS}'",
    "voices list": "",
    "models list": "",
    "models download": "piper",
    "models default": "piper",
    "models prefer": "piper",
    "models remove": "omnivoice",
    "cache list": "",
    "cache clear": "omnivoice",
    "doctor": "",
}
# The keys inside these depend on the case.
FREE_KEYS = {"options", "drivers", "versions", "speech", "speakers", "tags", "distances"}
FREE_KEYS |= {"cast", "namesakes", "voice_names", "redos", "chapter_titles"}
RECORDS = ("settings.json", "library/takes/*.json", "library/voices/*/voice.json", "library/narrations/*/*.json")


def observed_surface():
    """Yield headings with their facts. This needs an empty current folder, and a new home with only Piper."""
    paths = Paths.from_environment()
    yield from _command_output()
    with (
        closing(Services(paths, PlanPreference())) as services,
        TestClient(create_app(services), "http://127.0.0.1") as client,
    ):
        yield from _socket_events(client)
        yield from _http_responses(client)
    yield from _stored_records(paths.home)
    yield from _exit_statuses(paths.home)


def _keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path.removesuffix('.')}[]." if path else "")
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield path + key
            if key not in FREE_KEYS:
                yield from _keys(inner, f"{path}{key}.")


def _command_output():
    Path("book.md").write_text("# One\n\nIt rained.\n\n# Two\n\nIt stopped.\n")
    Path("film.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nGood evening.\n")
    for command, arguments in COMMANDS.items():
        run = CliRunner().invoke(app, shlex.split(f"{command} {arguments} --json"), catch_exceptions=False)
        yield f"output of {command} --json", _keys([json.loads(line) for line in run.stdout.splitlines()])


def _socket_events(client):
    """Run this before the model is loaded, so that the socket also sends a `status` event."""
    steps = {
        "ready": [{"type": "start", "keep": True, "word_times": True}],
        "done": [{"type": "text", "text": "Good morning 🌞."}, {"type": "end"}],
        "saved": [{"type": "save"}],
        "interrupted": [{"type": "interrupt"}],
        "error": [{"type": "unknown"}],
    }
    with client.websocket_connect("ws://127.0.0.1/v1/audio/stream") as socket:
        yield "routes", ["WS /v1/audio/stream"]
        for awaited, messages in steps.items():
            for message in messages:
                socket.send_json(message)
            event = {"type": None}
            while event["type"] not in (awaited, "error"):
                if text := socket.receive().get("text"):
                    event = json.loads(text)
                    yield f"socket gives {event['type']}", _keys(event)


def _http_responses(client):
    paths = get_openapi(title="-", version="-", routes=client.app.routes)["paths"]
    public = [path for path in paths if re.match(r"/health|/v1/\w", path)]
    yield "routes", sorted(f"{method.upper()} {path}" for path in public for method in paths[path])
    for path in ("/health", "/v1/models", "/v1/audio/models", "/v1/audio/voices"):
        yield f"answer to GET {path}", _keys(client.get(path).json())
    yield "answer to a fault", _keys(client.get("/v1/jobs/none").json())
    guarded = TestClient(AccessGuard(client.app, "token"))
    for refusal in (guarded.get("/v1/models"), guarded.get("/v1/models", headers={"Origin": "null"})):
        yield "error codes", [f"{refusal.status_code} {refusal.json()['error']['code']}"]
    speech = client.post("/v1/audio/speech", json={"input": "Good morning 🌞."})
    yield "headers of speech", [name for name in speech.headers if name.startswith("x-tonewright")]
    events = client.post("/v1/audio/speech", json={"input": "Hello.", "stream_format": "sse", "word_times": True}).text
    for event in map(json.loads, re.findall("data: (.*)", events)):
        yield f"event {event['type']}", _keys(event)
    for text, state in ((f"{WORDS} " * 300, "running"), (WORDS, "done")):
        job = client.post("/v1/jobs", json={"task": "speak", "options": {"text": text}}).headers["location"]
        yield "answer about a job", _keys(_in_state(client, job, state))
        client.delete(job)
    narration = {"task": "narrate", "options": {"text": "# One\n\nIt rained.\n\n# Two", "proof": False}}
    job = client.post("/v1/jobs", json=narration).headers["location"]
    yield "answer about a job", _keys(_in_state(client, job, "done"))
    yield "answer to GET /v1/jobs", client.get("/v1/jobs").json()


def _in_state(client, job, state):
    return wait_until(lambda: (answer := client.get(job).json())["state"] == state and answer)


def _stored_records(home):
    for pattern in RECORDS:
        for file in home.glob(pattern):
            name = file.name if "takes" not in pattern else "<id>.json"
            yield _record(str(Path(pattern).with_name(name)).replace("*", "<id>"), file)
    with closing(sqlite3.connect(home / "library" / "index.sqlite")) as index:
        yield "stored library/index.sqlite", [f"user_version {index.execute('PRAGMA user_version').fetchone()[0]}"]
    choose_data_folder(str(Path("elsewhere").absolute()))
    yield _record("data-folder.json", home / "data-folder.json")


def _record(name, file):
    record = json.loads(file.read_bytes())
    return f"stored {name}", [f"format {record.pop('format')}", *_keys(record)]


def _exit_statuses(home):
    statuses = {"success": tonewright("voices"), "a fault in the input": tonewright("speak", "--no-such-flag")}
    (home / "data-folder.json").write_text('{"format": 999}')
    statuses["another failure"] = tonewright("voices")
    yield "exit status", [f"{process.returncode} for {case}" for case, process in statuses.items()]
