"""The limits on requests, the queue and streams, on a server that is set up as the command sets it up."""

import base64
import json
import select
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.client import HTTPResponse
from queue import SimpleQueue
from unittest.mock import patch

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from studio.core.errors import BusyError
from studio.core.recipe import Recipe
from studio.jobs.queue import Job, JobQueue
from studio.streaming import admission
from studio.streaming.events import Failed
from tests.e2e.limits.support import FAR, server, shared_services

SPEECH = {"task": "speak", "options": {"text": "Hello."}}
JSON, FORM = "application/json", "multipart/form-data; boundary=edge"
FILE_START = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="a.wav"\r\n\r\n'


def flood(path, kind=JSON, stated=None, start=b""):
    """Post a body that never ends, in chunks unless its length is `stated`. Returns the status and the answer."""
    framing = f"Content-Length: {stated}" if stated else "Transfer-Encoding: chunked"
    with socket.create_connection(("127.0.0.1", server().base_url.port)) as line:
        line.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n{framing}\r\n\r\n".encode())
        while not (stated or select.select([line], [], [], 0)[0]):  # a stated length is enough to refuse
            piece, start = start + b" " * 500_000, b""
            line.sendall(b"%x\r\n%s\r\n" % (len(piece), piece))
        line.settimeout(120)
        (answer := HTTPResponse(line)).begin()
        return answer.status, answer.read().decode()


def opened():
    return connect(f"ws://127.0.0.1:{server().base_url.port}/v1/audio/stream", proxy=None, ping_interval=None)


def next_error(line):
    while (message := json.loads(line.recv(timeout=120)))["type"] != "error":
        pass
    return message


def is_open(line):
    """Whether all that was sent so far has been taken."""
    line.send("{}")
    return next_error(line)["code"] == "invalid_request"


def closing_code(line):
    with pytest.raises(ConnectionClosed) as closed:
        next_error(line)
    return closed.value.rcvd and closed.value.rcvd.code


def wait_for_rest():
    while shared_services().streams.open_streams:
        time.sleep(0.01)


def case_api_request_size(folder):
    under = json.dumps(SPEECH).ljust(1_000_000).encode()
    for content in (under, iter([under[:9], under[9:]])):
        job = server().post("/v1/jobs", content=content).raise_for_status().json()
        server().delete(f"/v1/jobs/{job['id']}")
    for path in ("/v1/jobs", "/v1/audio/speech"):
        for status, answer in (flood(path), flood(path, stated=FAR)):
            assert (status, json.loads(answer)["error"]["code"]) == (413, "too_large")


def case_page_request_size(folder):
    assert server().post("/page/folder", content=b"{}".ljust(32_000_000)).status_code == 422  # it was read
    for path in ("/gradio_api/queue/join", "/gradio_api/component_server", "/page/folder"):
        assert flood(path, stated=FAR)[0] == 413, path
        assert flood(path)[0] == (400 if "component" in path else 413), path  # that one calls any failure bad JSON


def case_upload_size(folder):
    assert server().get("/config").json()["max_file_size"] == 2**31  # by which the browser refuses before it sends
    server().post("/gradio_api/upload", files={"files": bytes(40_000_000)}).raise_for_status()
    for path in ("/gradio_api/upload", "/v1/audio/voices", "/v1/audio/transcriptions", "/v1/jobs"):
        assert flood(path, FORM, stated=10 * FAR)[0] == 413
    endless_field = b'--edge\r\nContent-Disposition: form-data; name="name"\r\n\r\n'
    assert flood("/v1/audio/voices", FORM, start=endless_field)[0] == 400


def case_text_over_http(folder):
    answer = server().post("/v1/audio/speech", json={"input": "a " * 490_000})
    assert (answer.status_code, answer.json()["error"]["param"]) == (400, "input")


def case_queue_depth_of_the_api(folder):
    answers = [server().post("/v1/jobs", json=SPEECH) for _ in range(200)]
    assert [answer.status_code for answer in answers] == [202] * 16 + [429] * 184
    shared_services().queue.stop("speak")


def case_queue_depth(folder):
    def add():
        return queue.add(Job("speak", "", lambda job: None))

    queue, held = JobQueue(), threading.Event()
    first = queue.add(Job("hold", "", lambda job: held.wait()))
    while first.state == "queued":
        time.sleep(0.01)
    waiting = [add() for _ in range(1000)]
    for _ in range(2000):
        with pytest.raises(BusyError, match="1,000 jobs"):
            add()
    waiting[0].stop()
    held.set()
    assert add().result() is None


def case_socket_message_size(folder):
    with opened() as line:
        line.send('{"type": "flush"}'.ljust(8_000_000))
        assert is_open(line)
        with suppress(ConnectionClosed):
            line.send(" " * 1_000_000 for _ in range(FAR // 1_000_000))
        assert closing_code(line) in (1009, None)  # a reset may overtake the code
    wait_for_rest()


def case_text_waiting_on_a_socket(folder):
    with opened() as line:
        line.send(json.dumps({"type": "text", "text": "Word. " * 16_666}))
        assert is_open(line)
        line.send(json.dumps({"type": "text", "text": "Word. " * 1_000_000}))
        assert (next_error(line)["code"], closing_code(line)) == ("too_large", 1009)
    wait_for_rest()


def case_audio_waiting_on_a_socket(folder):
    def user(seconds):
        return json.dumps({"type": "user", "rate": 8000, "audio": base64.b64encode(bytes(16_000 * seconds)).decode()})

    card = shared_services().resolver.resolve(Recipe("speak", "moss-realtime", {"text": "Hi."})).card
    for file in card.files:  # so that it asks for no download
        (path := card.path(shared_services().paths.models, file)).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    with opened() as line:
        line.send(json.dumps({"type": "start", "model": card.id}))
        line.send(user(300))
        assert "60 s" in next_error(line)["message"]
        for _ in range(16):
            line.send(user(60))
            line.send('{"type": "end"}')
        assert is_open(line)
        with suppress(ConnectionClosed):
            for _ in range(2000):
                line.send(user(60))
                line.send('{"type": "end"}')
        assert next_error(line)["code"] == "too_large"
    wait_for_rest()


def case_open_streams(folder):
    recipe = Recipe("speak")
    with ExitStack() as streams:
        for _ in range(64):
            streams.enter_context(closing(shared_services().streams.open(recipe, lambda event: None)))
        for _ in range(500):
            with pytest.raises(BusyError, match="64 open streams"):
                shared_services().streams.open(recipe, lambda event: None)
        assert server().post("/v1/audio/speech", json={"input": "Hello."}).status_code == 429
        with opened() as line:
            line.send('{"type": "start"}')
            assert next_error(line)["code"] == "busy"
    assert not shared_services().streams.open_streams


def case_speaking_streams(folder):
    def note(number, news):
        if isinstance(news, Failed) and isinstance(news.error, BusyError):
            turned_away.put(number)

    turned_away = SimpleQueue()
    for rtf, most in [(0.1, 16), (1, 4)]:
        with ExitStack() as streams, patch.object(shared_services().streams, "real_time_factor", return_value=rtf):
            streams.enter_context(patch.object(admission, "IDLE_S", 9999))  # however slow this machine is
            for number in range(64):
                stream = shared_services().streams.open(Recipe("speak"), partial(note, number))
                streams.enter_context(closing(stream)).say("Hm")
            assert {turned_away.get(timeout=120) for _ in range(most, 64)} == set(range(most, 64))


def case_open_sockets(folder):
    with ExitStack() as lines:
        assert all(is_open(lines.enter_context(opened())) for _ in range(256))
        for _ in range(300):
            with opened() as line:
                assert (next_error(line)["code"], closing_code(line)) == ("busy", 1013)
