"""These tests use the studio as a desktop application: the Welcome tab, the data folder, a second start, and Quit."""

import os
import re
import shutil
import signal
import socket
import sys
from contextlib import ExitStack, closing, suppress

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from studio.catalog.cards import all_cards, card_named
from studio.core.paths import Paths
from studio.library.data_folder import create_data_folder
from studio.library.folder_move import FolderMove
from studio.server.lifecycle import SingleInstanceLock
from tests.launcher.toys import closed_port, started, write_program
from tests.library.faults.writers import FIRST_LIBRARY
from tests.support import hub
from tests.support.browser import MARKUP, address_of, field, look, open_tab, press, studio_open
from tests.support.helpers import ROOT, tonewright, wait_until

COMMAND = (sys.executable, str(ROOT / "app.py"))


def have_ended(processes):
    with suppress(psutil.NoSuchProcess):
        return all(not process.is_running() or process.status() == psutil.STATUS_ZOMBIE for process in processes)
    return False


@pytest.mark.usefixtures("child_workers")
def test_from_the_first_click_to_quit(home, real_models, page, tmp_path):
    """The usual port is taken, and a proxy, set as GNOME sets it, refuses all but Piper's files."""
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
        environment |= {"all_proxy": mirror.replace("http:", "socks:"), "NO_PROXY": "localhost,[::1],fe80::/10"}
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
        expect(costs).to_have_count(sum(not card.size_of for card in all_cards().values()))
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
        expect(costs.filter(has=page.get_by_role("heading", name="Piper"))).to_contain_text("answered 403")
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


@pytest.fixture(scope="module")
def studio_with_library(tmp_path_factory):
    """Start a studio that must first finish an interrupted move of its library, and yield its address and its hub."""
    first, earlier = (tmp_path_factory.mktemp(name) for name in ("first", "earlier"))
    shutil.copytree(FIRST_LIBRARY, first, dirs_exist_ok=True)
    with pytest.MonkeyPatch.context() as patch, hub.serving({}) as mirror:
        patch.setenv("TONEWRIGHT_HOME", str(first))
        patch.setenv("HF_ENDPOINT", mirror.url)

        def interrupt(progress):
            if progress.fraction > 0.5:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            FolderMove.of(Paths.from_environment(), earlier).run(interrupt)
        with studio_open() as (address, _):
            wait_until(lambda: httpx.get(f"{address}page/folder", timeout=150).json() == str(earlier))
            yield address, mirror


def test_the_library_models_and_settings_move_with_the_data_folder(studio_with_library, page, tmp_path):
    old, new = Paths.from_environment(), tmp_path / "<b>Музыка"
    for folder, content in ((old.models, b"mine"), (new / "models", b"hers")):
        (folder / "fine-tunes").mkdir(parents=True)
        (folder / "fine-tunes" / "Gran.pth").write_bytes(content)
    create_data_folder(new)
    shutil.copytree(FIRST_LIBRARY, tmp_path / "taken")
    settings, card = old.settings.read_bytes(), page.locator("#data-folder")

    def choose(folder):
        open_tab(page, "Welcome")
        field(page, "Data folder").fill(str(folder))
        press(page, "Use this folder")

    page.goto(studio_with_library[0])
    choose(tmp_path / "taken")
    expect(card).to_contain_text("already holds a library")
    expect(card.locator(".offer button")).to_have_text(["Switch without moving", "Cancel"])
    press(page, "Cancel")
    expect(field(page, "Data folder")).to_have_value(str(old.home))

    choose(new)
    expect(card).to_contain_text(
        re.compile(rf"Move your library, models and settings \(.*B\) to {re.escape(str(new))}")
    )
    look(page, "move-offer")
    press(page, "Move everything")
    expect(page.get_by_role("alert")).to_contain_text("Gran.pth is already there and differs")
    expect(page.locator("progress")).to_have_attribute("value", "0")
    assert httpx.get(f"{studio_with_library[0]}health").json()["status"] == "moving"
    press(page, "Back to the studio")

    (new / "models" / "fine-tunes" / "Gran.pth").unlink()
    choose(new)
    with page.expect_navigation():
        press(page, "Move everything")
    open_tab(page, "Library")
    expect(page.locator("#library-feed .take")).to_have_count(3)
    assert (Paths.from_environment().home, (new / "settings.json").read_bytes()) == (new, settings)
    assert (new / "models" / "fine-tunes" / "Gran.pth").read_bytes() == b"mine"
    assert not any(path.exists() for path in (old.library, old.models, old.settings))


def test_the_models_tab_answers_where_the_user_is_looking(studio_with_library, page, tmp_path):
    (address, mirror), piper = studio_with_library, card_named("piper")
    mirror.files = {file.path.rpartition("/")[2]: b"newer" for file in piper.files}
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(address)
    open_tab(page, "Models")
    card = page.locator("#models-feed .model", has=page.get_by_role("heading", name="Piper"))
    answer = page.locator("#models-feed .flash")
    card.get_by_role("button", name="Download").click()
    expect(card).to_contain_text("did not match the expected checksum")
    look(page, "set-aside")
    card.get_by_role("button", name="Use anyway").click()
    expect(card.locator(".badge")).to_have_text("Ready")
    card.get_by_role("button", name="Remove").click()
    expect(answer).to_contain_text("Removed Piper")
    expect(answer).to_be_in_viewport(ratio=1)

    (tmp_path / "ACE-Step-v1-3.5B" / "umt5-base").mkdir(parents=True)
    (tmp_path / "ACE-Step-v1-3.5B" / "umt5-base" / "config.json").write_text("{}")
    page.get_by_role("button", name="Import a folder").click()
    field(page, "Folder on this computer").fill(str(tmp_path))
    press(page, "Import")
    outcome = page.locator("#import-feed").get_by_role("alert")
    expect(outcome).to_contain_text(re.compile("ACE-Step is incomplete.*press Download"))
    expect(outcome).to_be_in_viewport(ratio=1)
    look(page, "import")
    assert not re.search(r"--\w|tonewright models", page.locator("#models-feed .model").first.inner_text())


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a terminal's signal")
@pytest.mark.usefixtures("child_workers")
def test_closing_the_window_ends_the_workers_and_frees_the_place(home, real_models, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(real_models))
    with started(*COMMAND, "--no-browser", "--warm") as studio:
        address = address_of(studio)
        wait_until(lambda: httpx.get(f"{address}health", timeout=60).json()["models"]["piper"] != "downloaded")
        workers = wait_until(psutil.Process(studio.pid).children)
        studio.send_signal(signal.SIGHUP)
        wait_until(lambda: have_ended(workers))
    with closing(SingleInstanceLock(home)) as presence:
        assert presence.find_running_instance() is None
