"""With its models present, the studio talks to nobody."""

import os
import re
import socket
import subprocess
import sys

import httpx
from playwright.sync_api import expect

from studio.core.settings import change_settings
from tests.launcher.toys import started
from tests.support.browser import TABS, address_of, drop, field, open_tab
from tests.support.helpers import ACE_STEP, ROOT, wait_until
from tests.support.watcher import destinations, watched

# This connects as a worker's library might: from a child in its own session, on a thread, without Python's sockets.
NATIVE_CALLER = """
import ctypes, os, socket, struct, sys, threading
libc, (stream_port, datagram_port) = ctypes.CDLL(None), map(int, sys.argv[1:])
def address(port):
    return struct.pack("=H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
def call():
    libc.connect(libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0), address(stream_port), 16)
    libc.sendto(libc.socket(socket.AF_INET, socket.SOCK_DGRAM, 0), b"hello", 5, 0, address(datagram_port), 16)
if not os.fork():
    os.setsid()
    threading.Thread(target=call).start()
"""


def test_the_watcher_sees_a_childs_native_connection_and_datagram(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as stream, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        listeners = [stream.getsockname(), datagrams.getsockname()]
        ports = [str(port) for _, port in listeners]
        subprocess.run([*watched(tmp_path / "calls"), sys.executable, "-c", NATIVE_CALLER, *ports], check=True)
    assert destinations(tmp_path / "calls") == set(listeners)


def test_from_start_to_quit_nothing_is_sent_anywhere(home, models, real_models, page, tmp_path):
    """Piper speaks, Whisper hears it, and a stage of ACE-Step is converted and compressed. `page` watches itself."""
    (root := tmp_path / "models").mkdir()
    for folder in (models / ACE_STEP.partition("/")[0], real_models / "rhasspy", real_models / "openai"):
        (root / folder.name).symlink_to(folder)
    change_settings(home / "settings.json", plans={"ace-step": {"engine": "openvino", "precision": "int8"}})
    # Libraries keep quiet where they find CI, an opt-out or an earlier refusal, so the studio inherits none of those.
    environment = {name: os.environ[name] for name in ("PATH", "OMP_NUM_THREADS", "TONEWRIGHT_HOME")}
    environment |= {"HOME": str(tmp_path), "TONEWRIGHT_MODELS": str(root)}
    command = [*watched(calls := tmp_path / "calls"), sys.executable, ROOT / "app.py", "--no-browser", "--port", "0"]

    with started(*command, env=environment) as studio:
        page.goto(address := address_of(studio))
        page.get_by_role("button", name="Hear it").click()
        expect(page.locator("#welcome-feed .take")).to_be_visible()
        for tab in TABS:
            open_tab(page, tab)
        open_tab(page, "Realtime")
        field(page, "Text").fill("Good morning.")
        page.locator("[data-part=play]").click()
        expect(page.locator("[data-part=first]")).to_contain_text("s")
        open_tab(page, "Voice cloning")
        drop(page, *(home / "library" / "takes").glob("*.flac"))
        expect(page.locator("#voice-panel")).to_contain_text("Not saved")
        expect(field(page, "Transcript")).to_have_value(re.compile("computer"))
        song = {"task": "music", "options": {"tags": "folk", "duration": 1, "steps": 2}}
        httpx.post(f"{address}v1/jobs", json=song).raise_for_status()
        wait_until(lambda: list(home.glob("compiled/ace-step/[!.]*.int8*/model.xml")), timeout_s=400)
        page.once("dialog", lambda still_at_work: still_at_work.accept())
        page.get_by_role("button", name="Quit").click()
        expect(page.get_by_text("Tonewright is closed")).to_be_visible()  # Playwright answers a dialog only in a call
        assert studio.wait(60) == 0  # strace ends with the last process that it watches

    assert calls.read_text().count('"studio.workers.main"') >= 3
    assert destinations(calls) == set()  # not even loopback, where a proxy or a resolver could pass it on
