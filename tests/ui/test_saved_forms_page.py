"""These tests check in Chromium that typed work survives a reload, a restart and whatever else fills a form."""

import json
import re
import shutil
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import pytest
import soundfile
from playwright.sync_api import expect

from studio.core.recipe import Recipe
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary
from studio.ui.saved_forms import FormStore
from tests.library.faults.writers import FIRST_LIBRARY
from tests.support.browser import choose, drop, field, look, open_tab, press, read_forms, reset_forms, studio_open
from tests.support.checkpoint import write_lora
from tests.support.helpers import tone, wait_until
from tests.support.hub import serving

TYPED_LYRICS = "[verse]\nWords that I wrote myself"
WHOLE_SONG = "[verse]\n" + "\n".join(f"This is line number {line} of a rather long song" for line in range(1, 13))


class RestartableStudio:
    """Runs the one studio of this file, which a test may restart. It has no model, so it starts no worker."""

    def __init__(self, home):
        self.home, self._running = home, ExitStack()
        self.takes, self.voices = TakeLibrary(home / "library"), VoiceLibrary(home / "library")

    def start(self, *flags):
        self.address, _ = self._running.enter_context(studio_open(*flags))

    def stop(self):
        self._running.close()

    def add_take(self, title, task, model, **options):
        facts = {"engine": "torch", "device": "cpu", "precision": "fp32", "timings": {"generate": 1}, "warnings": []}
        recipe, audio = Recipe(task, model, {"seed": 1} | options).as_dict(), tone(3, 16_000, 1)
        self.takes.save(take := self.takes.create(audio, title=title, recipe=recipe, **facts), audio)
        return take

    def files_with(self, text):
        return [file for file in self.home.rglob("*.json") if text in file.read_text("utf-8")]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    shutil.copytree(FIRST_LIBRARY / "library", (home := tmp_path_factory.mktemp("home")) / "library")
    with pytest.MonkeyPatch.context() as patch, serving({}) as hub:
        patch.setenv("TONEWRIGHT_HOME", str(home))
        patch.setenv("HF_ENDPOINT", hub.url)
        (studio := RestartableStudio(home)).start()
        yield studio
        studio.stop()


@pytest.fixture
def studio(running, page):
    reset_forms(running.home)
    page.goto(running.address)
    return running


def press_on_take(page, title, button):
    open_tab(page, "Library")
    card = page.locator("#library-feed .take", has=page.get_by_role("heading", name=title))
    card.get_by_role("button", name=button, exact=True).click()


def test_a_preset_reuse_settings_and_rework_keep_typed_lyrics(studio, page):
    studio.add_take("An old song", "music", "ace-step", tags="folk", lyrics="Old words")
    field(page, "Lyrics").fill(TYPED_LYRICS)
    choose(page, "Start from", "Desert rock")
    expect(field(page, "Style")).to_have_value(re.compile("rock"))
    expect(field(page, "Lyrics")).to_have_value(TYPED_LYRICS)
    press_on_take(page, "An old song", "Reuse settings")
    expect(field(page, "Lyrics")).to_have_value("Old words")
    read_forms(page)
    page.reload()
    expect(page.get_by_role("region", name="Other lyrics")).to_contain_text("wrote myself")
    look(page, "other-lyrics")
    press(page, "Bring back")
    expect(field(page, "Lyrics")).to_have_value(TYPED_LYRICS)
    expect(page.get_by_role("region", name="Other lyrics")).to_have_count(0)

    open_tab(page, "Repaint")
    expect(field(page, "Lyrics")).to_have_value("")
    field(page, "Lyrics").fill("A new chorus")
    press_on_take(page, "An old song", "Rework")
    expect(field(page, "Lyrics")).to_have_value("Old words")
    press(page, "Bring back")
    expect(field(page, "Lyrics")).to_have_value("A new chorus")


def test_both_music_tabs_show_what_will_be_sung_and_keep_what_was_pasted(studio, page):
    pasted = "**Verse 1:**\nAm   F\n[G]Rain on the roof (x2) 🎵\n<button>Home</button>"
    sung = ["verse", "Rain on the roof", "Rain on the roof", "<button>Home</button>"]
    studio.add_take("A song to rework", "music", "ace-step", tags="folk", lyrics="Old words")
    field(page, "Lyrics").fill("[Am] [F]")
    expect(page.locator("#music-preview")).to_contain_text("no words to sing")
    field(page, "Lyrics").fill("")
    expect(page.locator("#music-preview")).to_contain_text("will be an instrumental")
    field(page, "Lyrics").fill(pasted)
    expect(page.locator("#music-preview").get_by_label("What will be sung").locator("p")).to_have_text(sung)
    expect(field(page, "Lyrics")).to_have_value(pasted)
    look(page, "sung-music")

    press_on_take(page, "A song to rework", "Rework")
    expect(field(page, "Lyrics")).to_have_value("Old words")
    field(page, "End (s)").fill("1")
    field(page, "Lyrics").fill(pasted)
    expect(page.locator("#rework-preview").get_by_label("What will be sung").locator("p")).to_have_text(sung)
    look(page, "sung-rework")


def test_a_source_brings_its_own_lyrics_lora_and_span(studio, page, tmp_path):
    (studio.home / "library" / "loras").mkdir(exist_ok=True)
    write_lora(studio.home / "library" / "loras" / "twang.safetensors")
    lora = {"lora": "twang", "lora_weight": 0.5}
    draft = studio.add_take("A draft", "music", "ace-step", tags="folk", lyrics=WHOLE_SONG, draft=True, **lora)
    preview = page.locator("#rework-preview")
    press_on_take(page, "A draft", "Rework")
    expect(field(page, "Lyrics")).to_have_value(re.compile(r"number 1 .*number [2-9] [a-z ]*$", re.DOTALL))
    expect(field(page, "LoRA")).to_have_value("twang")
    expect(field(page, "End (s)")).to_have_value("")
    field(page, "End (s)").fill("2")
    expect(page.locator("#rework-source .player")).to_have_attribute("data-start", "0")
    page.get_by_label("Retake", exact=True).check()
    expect(field(page, "Lyrics")).to_have_value(WHOLE_SONG)
    page.get_by_label("Repaint", exact=True).check()
    expect(field(page, "Lyrics")).not_to_have_value(WHOLE_SONG)

    soundfile.write(demo := tmp_path / "demo.wav", tone(2, 16_000, 1).samples.T, 16_000)
    drop(page, demo)
    expect(page.locator("#rework-source")).to_contain_text("demo.wav")
    for label, value in {"Lyrics": "", "Style": "", "LoRA": "none", "LoRA strength": "1", "End (s)": ""}.items():
        expect(field(page, label)).to_have_value(value)
    field(page, "End (s)").fill("1")
    field(page, "Lyrics").fill("[instrumental]")
    expect(preview).to_contain_text("0:02 of music")

    press_on_take(page, "A draft", "Rework")
    expect(page.locator("#rework-source")).to_contain_text("A draft")
    studio.takes.remove(draft)
    read_forms(page)
    page.reload()
    expect(preview).to_contain_text("Choose a source first")
    expect(field(page, "End (s)")).to_have_value("")


def test_reuse_settings_restores_the_same_person_or_nobody(studio, page):
    (first,) = studio.voices.list_saved()
    shutil.copytree(first.folder, first.folder.with_name("b" * 32))
    record = json.loads((file := first.folder.with_name("b" * 32) / "voice.json").read_bytes())
    file.write_text(json.dumps(record | {"name": "Bob", "created": "2020-01-01T00:00:00+00:00"}))
    studio.add_take("By Bob", "speak", "gpt-sovits", text="Hello.", voice="b" * 32, aux_refs=[first.id])
    studio.add_take("Designed", "speak", "omnivoice", text="Hello.", instruct="female, elderly")
    studio.voices.save(studio.voices.get("b" * 32), "Robert", "Bob's words.", "", False)
    studio.voices.save(first, "Bob", first.transcript, "", False)
    press_on_take(page, "By Bob", "Reuse settings")
    expect(field(page, "Name")).to_have_value("Robert")
    field(page, "Transcript").fill("A private correction.")
    read_forms(page)
    page.reload()
    expect(field(page, "Transcript")).to_have_value("A private correction.")
    page.get_by_role("button", name="Each model's options").click()
    page.get_by_role("button", name="GPT-SoVITS options").click()
    expect(page.locator(".token:visible")).to_have_text(["Bob"])

    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("#voices-feed .voice", has_text="Robert").get_by_role("button", name="Delete").click()
    expect(page.locator("#cloning-preview")).to_contain_text("No voice yet")
    assert studio.files_with("private correction") == []
    press(page, "Use or edit")
    expect(page.locator("#cloning-preview")).to_contain_text("In the voice of Bob")
    press_on_take(page, "By Bob", "Reuse settings")
    expect(page.get_by_text("The voice that these settings use is not in the library")).to_be_visible()
    expect(page.locator("#cloning-preview")).to_contain_text("No voice yet")

    press_on_take(page, "Designed", "Reuse settings")
    for label, value in {"Gender": "female", "Age": "elderly", "Pitch": "any"}.items():
        expect(field(page, label)).to_have_value(value)


def test_no_saved_value_keeps_the_page_from_opening(running, page):
    forms = {
        "music": {"tags": "half \ud83d", "steps": 10**20, "lora_weight": None, "unknown": "no control's"},
        "rework": {"replaced_lyrics": {"damaged": True}},
        "realtime": {"text": "Still here"},
    }
    shutil.rmtree(running.home / "forms", ignore_errors=True)
    address = f"{running.address}page/forms/"
    assert httpx.post(address + "w", json={}, headers={"Origin": "null"}).status_code == 403
    assert httpx.post(address + "w" * 65, json={}).status_code == 422
    httpx.post(address + "w", content=json.dumps(forms), headers={"Content-Type": "application/json"})
    assert running.files_with("no control's") == []
    page.goto(running.address)
    expect(page.get_by_text("could not be restored")).to_be_attached()
    expect(field(page, "Style")).to_have_value("half ?")
    expect(field(page, "LoRA strength")).to_have_value("1")
    open_tab(page, "Realtime")
    expect(field(page, "Text")).to_have_value("Still here")


def test_a_window_keeps_what_it_was_shown_when_another_saves(tmp_path):
    (store := FormStore(tmp_path)).save("music", "yesterday's", {"lyrics": TYPED_LYRICS})
    assert store.load("music", "first") == store.load("music", "second") == {"lyrics": TYPED_LYRICS}
    store.save("music", "second", {"lyrics": "Another song"})
    assert [store.load("music", window)["lyrics"] for window in ("first", "third")] == [TYPED_LYRICS, "Another song"]


def test_typed_work_lasts_over_a_reload_and_a_restart_and_each_window_keeps_its_own(studio, page):
    studio.add_take("A source", "music", "ace-step", tags="folk", lyrics="La la")
    field(page, "Lyrics").fill(TYPED_LYRICS)
    page.get_by_label("Set length").check()
    page.get_by_label("number input for Seconds").fill("77")
    press_on_take(page, "A source", "Rework")
    page.get_by_label("Extend", exact=True).check()
    field(page, "Before (s)").fill("10")
    expect(page.locator("#rework-preview")).to_contain_text("0:13 of music")
    read_forms(page)
    field(page, "Lyrics").fill("La la, and more")  # typing needs no such wait
    page.reload()
    expect(field(page, "Before (s)")).to_have_value("10")
    expect(field(page, "After (s)")).to_have_value("")
    expect(field(page, "Lyrics")).to_have_value("La la, and more")
    expect(page.locator("#rework-source")).to_contain_text("Source: A source")
    expect(page.locator("#rework-preview")).to_contain_text("0:13 of music")
    open_tab(page, "Text to music")
    expect(field(page, "Lyrics")).to_have_value(TYPED_LYRICS)
    expect(page.locator("#music-preview")).to_contain_text("1:17 of music")
    assert "wrote" not in page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")

    other = page.context.browser.new_page()
    other.goto(studio.address)
    expect(field(other, "Lyrics")).to_have_value(TYPED_LYRICS)
    field(other, "Lyrics").fill("Another song")
    wait_until(lambda: other.wait_for_timeout(50) or studio.files_with("Another song"))
    other.close()

    studio.stop()
    field(page, "Style").fill("polka")
    expect(page.get_by_text("Connection to the server was lost")).to_be_visible()
    field(page, "Style").fill("typed with no studio")
    with page.expect_event("load"):  # Gradio reloads the page when the studio is back
        studio.start("--port", str(urlsplit(studio.address).port))
    expect(field(page, "Style")).to_have_value("typed with no studio")
    expect(field(page, "Lyrics")).to_have_value(TYPED_LYRICS)


def test_each_of_several_files_in_quick_succession_reaches_the_preview(studio, page, tmp_path):
    """Opening one sets several controls at once, and a listener that skips such a burst must not block the others."""
    open_tab(page, "Narration")
    for word in ("One", "Two", "Three"):
        (file := tmp_path / "film.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{word} moment.\n")
        drop(page, file)
        expect(page.locator("#narration-preview")).to_contain_text(f"{word} moment.")
