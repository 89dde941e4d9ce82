"""Driving the page in Chromium. Set TONEWRIGHT_SCREENSHOTS to a folder to keep pictures of it."""

import base64
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from studio.ui.saved_forms import FormStore
from tests.support.helpers import ROOT, wait_until

BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]  # the lightest first
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
FAKE_MICROPHONE = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
MARKUP = "<img src=x onerror=\"document.title='run'\"> ${1+1} {{2}}"
TABS = [
    "Welcome",
    "Text to music",
    "Repaint",
    "Voice cloning",
    "Narration",
    "Realtime",
    "Transcribe",
    "Library",
    "Models",
]
PATIENCE_MS = 150_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, *FAKE_MICROPHONE])


def address_of(studio):
    return re.search(r"http://\S+", studio.stderr.readline())[0]


@contextmanager
def studio_open(*flags):
    command = [sys.executable, "app.py", "--no-browser", "--port", "0", *flags]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield address_of(process), psutil.Process(process.pid)
        finally:
            process.terminate()
            print(errors := process.communicate()[1])
        assert "Traceback" not in errors


@pytest.fixture
def page(browser):
    """It fails a test in which a script fails, or in which the page asks for anything beyond loopback."""
    page, errors, asked = browser.new_page(viewport={"width": 1280, "height": 900}), [], []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: errors.append(error))
    page.context.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda socket: asked.append(socket.url))
    yield page
    hints = page.locator("link[rel~=preconnect], link[rel~=dns-prefetch]").count()  # these connect with no request
    # A form that is saved as the page closes could arrive after the next test has emptied the forms.
    page.evaluate("() => { window.fetch = () => new Promise(() => {}); }")
    page.close()
    assert (errors, hints) == ([], 0)
    assert [url for url in asked if urlsplit(url.removeprefix("blob:")).hostname != "127.0.0.1"] == []


def read_forms(page):
    """Wait until the page has read its controls, as it does a few times a second. A reload then keeps them."""
    page.wait_for_selector("body.restored")
    script = """() => new Promise((read) => {
        const save = saveForms;
        window.saveForms = (values) => read(save(values));
        formsChanged();
    })"""
    page.evaluate(script)


def reload_until_idle(page):
    """Reload, and wait until the page has sent no event for a second.

    If the studio ends during an event, the page reloads itself once it is back, and ignores clicks until then.
    """
    sent, ended = [], []
    page.on("request", lambda request: "/queue/" in request.url and sent.append(request))
    for outcome in ("requestfinished", "requestfailed"):
        page.on(outcome, lambda request: ended.append(request))
    page.reload(wait_until="commit")
    sent.clear()  # the last page's requests never end
    page.wait_for_selector("body.restored")

    def is_idle():
        count = len(sent)
        page.evaluate("() => new Promise((done) => setTimeout(done, 1000))")
        return len(sent) == count and set(sent) <= set(ended)

    wait_until(is_idle)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def field(page, label):
    """The control on the open tab whose label, which goes on with its help text, starts so."""
    return page.get_by_label(re.compile(rf"^\s*{re.escape(label)}")).filter(visible=True).first


def press(page, name):
    page.get_by_role("button", name=name, exact=True).filter(visible=True).first.click()


def choose(page, label, option):
    field(page, label).click()
    page.get_by_role("option", name=option).first.click()  # one name may begin another, as ACE-Step 1.5's does


def music_model(page, name):
    """The choice of a model on the open music tab, whose label goes on with its time."""
    return page.get_by_role("radio", name=re.compile(rf"^{re.escape(name)}( ·|$)"))


def voice_button(page, label):
    return page.locator(".voice-slots button", has=page.get_by_text(label, exact=True)).filter(visible=True)


def chosen_voice(page, label):
    return voice_button(page, label).locator(".name")


def choose_voice(page, label, name):
    voice_button(page, label).click()
    page.get_by_label("Find a voice").fill(name)
    expect(page.locator("#voice-picker li strong").first).to_have_text(name)
    press(page, f"Use {name}")
    expect(chosen_voice(page, label)).to_have_text(name)


def reset_forms(home):
    """Delete the saved forms, and have both music tabs open on ACE-Step v1, which made the stored takes and presets."""
    shutil.rmtree(home / "forms", ignore_errors=True)
    for tab in ("music", "rework"):
        FormStore(home / "forms").save(f"{tab}.model", "earlier", {"model": "ace-step"})


def drop(page, file):
    script = """([name, content]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    page.evaluate(script, [file.name, base64.b64encode(file.read_bytes()).decode()])


def look(page, name):
    """Nothing spills sideways, and every tab is in reach, in a wide window and a narrow one."""
    for width in (400, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
        expect(page.get_by_role("tab")).to_have_count(len(TABS))
        if folder := os.environ.get("TONEWRIGHT_SCREENSHOTS"):
            page.wait_for_timeout(500)
            page.screenshot(path=Path(folder) / f"{name}-{width}.png", full_page=True)
