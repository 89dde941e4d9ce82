"""The studio as a desktop application: the first page, the data folder, a second click, and Quit."""

import os
import re
import signal
import socket
import sys
from contextlib import ExitStack, closing, suppress

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from studio.manager.cards import all_cards, card_named
from studio.server.presence import Presence
from tests import hub
from tests.browser import MARKUP, address_of, field, look
from tests.helpers import ROOT, tonewright, wait_until
from tests.launcher.toys import closed_port, started, write_program

COMMAND = (sys.executable, str(ROOT / "app.py"))


def have_ended(processes):
    with suppress(psutil.NoSuchProcess):
        return all(not process.is_running() or process.status() == psutil.STATUS_ZOMBIE for process in processes)
    return False


def test_from_the_first_click_to_quit(home, real_models, page, tmp_path):
    """Behind a proxy that refuses everything but Piper's files, and with the usual port taken."""
    piper, chosen = card_named("piper"), tmp_path / "Музыка" / "模型"
    files = [piper.folder(real_models) / file.path for file in piper.files]
    write_program(tmp_path / "browser", f'echo "$1" >> "{(opened := tmp_path / "opened")}"')
    with ExitStack() as stack:
        with suppress(OSError):  # or it is taken already
            stack.enter_context(socket.create_server(("127.0.0.1", 7860)))
        proxy, mirror = stack.enter_context(hub.serving({})), stack.enter_context(closed_port())
        proxy.refusal = 403
        environment = {name: value for name, value in os.environ.items() if not name.upper().endswith("_PROXY")}
        environment |= {"HTTP_PROXY": proxy.url, "HTTPS_PROXY": proxy.url, "HF_ENDPOINT": mirror}
        environment["BROWSER"] = str(tmp_path / "browser")
        studio = stack.enter_context(started(*COMMAND, env=environment))
        address = address_of(studio)
        assert re.fullmatch(r"http://127\.0\.0\.1:(?!7860)\d+/", address)

        second = tonewright(env=environment)
        assert (second.returncode, second.stderr) == (0, f"Tonewright is already open at {address}\n")
        wait_until(lambda: opened.exists() and opened.read_text().split() == [address] * 2)

        page.goto(address)
        expect(page.locator("#computer-feed")).to_contain_text(re.compile(r"This computer\s*\w+ · \w+.*cores", re.S))
        costs = page.locator(".cost")
        expect(costs).to_have_count(len(all_cards()))
        expect(costs.first).to_contain_text(re.compile(r"Size\s*8.3 GB.*Memory.*GB.*for a minute of sound", re.S))
        look(page, "welcome")

        field(page, "Data folder").fill(MARKUP)
        page.get_by_role("button", name="Use this folder").click()
        expect(page.locator("#data-folder")).to_contain_text("Type a folder's whole path")
        field(page, "Data folder").fill(str(chosen))
        with page.expect_navigation():
            page.get_by_role("button", name="Use this folder").click()
        expect(field(page, "Data folder")).to_have_value(str(chosen))
        assert proxy.requests == []

        page.get_by_role("button", name="Download Piper").click()
        expect(costs.filter(has_text="Piper")).to_contain_text("answered 403")
        proxy.files.update({file.name: file.read_bytes() for file in files})
        page.get_by_role("button", name="Hear it").click()
        page.wait_for_function("document.querySelector('#welcome-feed audio')?.currentTime > 0")
        look(page, "welcome-heard")
        assert all(path.startswith(mirror) for path, _ in proxy.requests)
        assert all(list(chosen.glob(kept)) for kept in ("library/takes/*.flac", "models/*/*", "compiled/piper/*"))
        assert not (home / "models").exists()

        for origin in ("http://elsewhere.example", "null"):
            for route in ("quit", "folder"):
                refused = httpx.post(f"{address}page/{route}", headers={"Origin": origin}, json={"folder": str(home)})
                assert refused.status_code == 403
        assert httpx.get(f"{address}page/quit").status_code != 204
        workers = psutil.Process(studio.pid).children(recursive=True)
        assert workers
        page.get_by_role("button", name="Quit").click()
        expect(page.get_by_text("Tonewright is closed")).to_be_visible()
        assert (studio.wait(60), studio.stderr.read()) == (0, "")
        assert have_ended(workers)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a terminal's signal")
def test_closing_the_window_ends_the_workers_and_frees_the_place(home, real_models, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(real_models))
    with started(*COMMAND, "--no-browser", "--warm") as studio:
        address = address_of(studio)
        wait_until(lambda: httpx.get(f"{address}health", timeout=60).json()["models"]["piper"] != "downloaded")
        workers = wait_until(psutil.Process(studio.pid).children)
        studio.send_signal(signal.SIGHUP)
        wait_until(lambda: have_ended(workers))
    with closing(Presence(home)) as presence:
        assert presence.of_another() is None
