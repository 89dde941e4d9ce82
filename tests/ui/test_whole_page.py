"""On every tab, the keyboard reaches everything, both themes are legible, and users' text stays text."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from studio.library.narrations import NarrationLibrary
from tests.library.faults.writers import FIRST_LIBRARY
from tests.support.browser import (
    MARKUP,
    TABS,
    choose,
    choose_voice,
    drop,
    field,
    look,
    open_tab,
    press,
    reset_forms,
    studio_open,
)
from tests.support.helpers import wait_until
from tests.support.hub import serving

# This focuses each control in turn, as the Tab key would, and lists what is wrong with it.
KEYBOARD_FAULTS_JS = """() => [...document.querySelectorAll("[role=tabpanel] :is(a, button, input, textarea, summary)")]
    .filter((control) => control.checkVisibility({ visibilityProperty: true }) && !control.disabled)
    .flatMap((control) => {
        control.focus({ preventScroll: true });
        const name = control.ariaLabel || control.labels?.[0]?.textContent || control.textContent;
        return [
            (control.tabIndex < 0 || control !== document.activeElement) && "out of reach",
            getComputedStyle(control.closest(".wave") ?? control).outlineStyle === "none" && "no ring",
            !name.trim() && "no name",
        ].filter(Boolean).map((fault) => [fault, control.outerHTML.slice(0, 200)]);
    })"""
# This finds text under WCAG's contrast ratio of 4.5. A canvas lays the translucent backgrounds over each other.
FAINT_TEXT_JS = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const linear = (level) => (level <= 0.04045 ? level / 12.92 : ((level + 0.055) / 1.055) ** 2.4);
    const painted = (colour) => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((level) => linear(level / 255));
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    };
    const behind = (node) => (node ? (behind(node.parentElement), painted(getComputedStyle(node).backgroundColor)) : 0);
    return [...document.querySelectorAll("body *")]
        .filter((node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim()))
        .filter((node) => node.checkVisibility({ visibilityProperty: true }))
        .filter((node) => Math.abs(Math.log(behind(node) / painted(getComputedStyle(node).color))) < Math.log(4.5))
        .map((node) => node.outerHTML.slice(0, 200));
}"""
USER_TEXT_FIELDS = (
    *("title", "tags", "lyrics", "text", "name", "owner", "transcript", "source"),
    *("written", "spoken", "heard", "speaker"),
)


def fill_with_markup(record):
    if isinstance(record, list):
        return [fill_with_markup(part) for part in record]
    if not isinstance(record, dict):
        return record
    texts = {name: MARKUP for name in USER_TEXT_FIELDS if isinstance(record.get(name), str)}
    lists = {name: [MARKUP] for name in ("warnings", "faults") if name in record}
    chapters = {"chapters": [{"title": MARKUP, "start_s": 0, "end_s": 1}] * 2} if "chapters" in record else {}
    return {name: fill_with_markup(part) for name, part in record.items()} | texts | lists | chapters


@pytest.fixture(scope="module")
def own_home(tmp_path_factory):
    """Return a data folder with takes, a voice and a narration, in which every text is HTML mark-up."""
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(FIRST_LIBRARY / "library", home / "library", ignore=shutil.ignore_patterns("index.sqlite"))
    for file in home.rglob("*.json"):
        file.write_text(json.dumps(fill_with_markup(json.loads(file.read_bytes()))))
    return home


@pytest.fixture(scope="module")
def shared_address(own_home):
    """Start one studio for the file. It has no model and an empty hub, so it starts no worker."""
    with pytest.MonkeyPatch.context() as patch, serving({}) as hub:
        patch.setenv("TONEWRIGHT_HOME", str(own_home))
        patch.setenv("HF_ENDPOINT", hub.url)
        with studio_open() as (address, _):
            yield address


@pytest.fixture
def address(shared_address, own_home):
    """Delete the saved forms, and return the studio's address."""
    reset_forms(own_home)
    return shared_address


def wait_for_feeds(page):
    expect(page.locator(".cards:empty").locator("xpath=..").filter(visible=True)).to_have_count(0)


def focus_by_tabbing(page, control):
    expect(control).to_be_visible()
    for _ in range(100):
        if control.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("the Tab key never reaches it")


def test_every_control_takes_the_keyboard_and_every_text_is_legible_in_both_themes(address, page):
    page.goto(address)
    expect(page.get_by_role("tab")).to_have_count(len(TABS))
    faults = []
    for tab in TABS:
        page.get_by_role("tab", name=tab).press("Enter")
        wait_for_feeds(page)
        while (closed := page.locator(".label-wrap:not(.open):visible")).count():
            closed.evaluate_all("panels => panels.forEach((panel) => panel.click())")
        faults += [(tab, *fault) for fault in page.evaluate(KEYBOARD_FAULTS_JS)]
        for theme in ("dark", "light"):
            page.evaluate("theme => document.body.classList.toggle('dark', theme === 'dark')", theme)
            page.evaluate("document.getAnimations().forEach((one) => one.transitionProperty && one.finish())")
            faults += [(tab, theme, text) for text in page.evaluate(FAINT_TEXT_JS)]
        look(page, f"whole-{tab}")
    assert faults == []


def test_a_span_is_marked_by_keyboard_alone_in_a_narrow_dark_window(address, page):
    page.set_viewport_size({"width": 400, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(address)
    expect(page.locator("body")).to_have_class(re.compile("dark"))
    field(page, "Start from").press("Tab")
    expect(field(page, "Style")).to_be_focused()
    page.evaluate("new Promise((resume) => requestAnimationFrame(() => requestAnimationFrame(resume)))")
    expect(page.get_by_role("listbox")).to_have_count(0)
    page.get_by_role("tab", name="Realtime").focus()
    focus_by_tabbing(page, page.get_by_role("tab", name="Library"))
    page.keyboard.press("Enter")
    focus_by_tabbing(page, page.locator("#library-feed").get_by_role("button", name="Rework").last)
    page.keyboard.press("Enter")
    expect(page.get_by_role("tab", name="Repaint")).to_be_focused()

    panel = page.locator("#rework-source")
    for mark, keys in {"Start here": ["Shift+ArrowRight"], "End here": ["ArrowRight", "Shift+ArrowLeft"]}.items():
        focus_by_tabbing(page, panel.get_by_label("Position"))
        for key in keys:
            page.keyboard.press(key)
        focus_by_tabbing(page, panel.get_by_role("button", name=mark))
        page.keyboard.press("Enter")
        expect(field(page, "Start (s)")).to_have_value("0.1")
    expect(field(page, "End (s)")).to_have_value("0.3")
    focus_by_tabbing(page, panel.get_by_label("Position"))
    panel.locator("audio").evaluate("audio => (audio.onplay = () => (window.played = true))")
    page.keyboard.press("Space")
    page.wait_for_function("window.played")


def test_users_text_stays_text_and_uploads_leave_nothing(address, own_home, page, tmp_path):
    def expect_markup_as_text(selector):
        expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_attached()

    pictures = []
    page.on("request", lambda request: request.url.endswith("/x") and pictures.append(request.url))
    page.goto(address)
    choose(page, "Start from", "Warm folk")
    expect(field(page, "Style")).to_have_value(MARKUP)
    open_tab(page, "Library")
    for part in ("h3", ".one-line", ".lineage", ".warning", "dd"):
        expect_markup_as_text(f"#library-feed {part}")
    press(page, "Rework")
    expect_markup_as_text("#rework-source h3")
    open_tab(page, "Voice cloning")
    press(page, "Use or edit")
    for part in ("#voices-feed h3", "#voices-feed .quiet", "#voice-panel h3", "#cloning-preview strong"):
        expect_markup_as_text(part)
    open_tab(page, "Realtime")
    choose(page, "Model", "OmniVoice")
    choose_voice(page, "Voice", MARKUP)
    page.get_by_role("button", name="Use it from a program").click()
    expect(page.locator(".api pre")).to_contain_text(f"voice={MARKUP!r}")

    open_tab(page, "Narration")
    for part in (".narration h3", ".narration details p", ".passage strong", ".passage textarea", ".passage .warning"):
        expect_markup_as_text(part)
    page.get_by_role("button", name="Loudness and music").click()
    field(page, "Intro").click()
    expect_markup_as_text("[role=option]")
    (book := tmp_path / f"{MARKUP}.md").write_text(f"# \\{MARKUP}\n\nOne.\n\n# Two\n\nThree.")
    drop(page, book)
    expect_markup_as_text("button:has-text('Close')")
    expect_markup_as_text("#narration-preview .mark")
    (noise := tmp_path / f"{MARKUP}.mp3").write_text("no sound")
    drop(page, noise)
    expect_markup_as_text("[data-testid=toast-body]")

    assert (pictures, page.title()) == ([], "Tonewright")
    assert [
        left for left in (own_home / "uploads-in-progress").rglob("*") if left.is_dir() or left.stat().st_size
    ] == []


def test_a_narration_takes_its_models_own_options_and_comes_into_view(address, own_home, page):
    library = NarrationLibrary(own_home / "library")
    earlier = set(library.version_ids())
    page.set_viewport_size({"width": 400, "height": 700})
    page.goto(address)
    open_tab(page, "Narration")
    for model, option in {"OmniVoice": "Steps", "Piper": "Noise scale"}.items():
        choose(page, "Model", model)
        page.get_by_role("button", name=f"{model} options").click()
        field(page, option).fill("1")
    expect(page.get_by_role("button", name="OmniVoice options")).to_be_hidden()
    narrate = page.get_by_role("button", name="Narrate", exact=True)
    narrate.evaluate("button => button.scrollIntoView(false)")
    narrate.press("Enter")
    expect(job := page.locator("#narration-feed .job")).to_be_in_viewport()
    job.get_by_role("button").press("Enter")  # Stop, or Dismiss if it has failed already
    expect(page.locator("#narration-feed .card:focus")).to_be_visible()
    (new,) = wait_until(lambda: set(library.version_ids()) - earlier)
    assert library.get(new).direction.speech == {"rewrite": True, "speed": 1, "noise_scale": "1"}  # as typed
