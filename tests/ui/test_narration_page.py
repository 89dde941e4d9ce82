"""These tests run the Narration tab in Chromium."""

import shutil
from urllib.parse import urlsplit

import av
import pytest
from playwright.sync_api import expect

from studio.app.services import Services
from studio.catalog.cards import card_named
from studio.core.files import write_atomically
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.library.narrations import NarrationLibrary
from tests.library.faults.writers import FIRST_LIBRARY
from tests.support.browser import (
    MARKUP,
    choose,
    choose_voice,
    chosen_voice,
    drop,
    field,
    look,
    open_tab,
    press,
    reload_until_idle,
    studio_open,
)
from tests.support.helpers import wait_until
from tests.support.hub import serving
from tests.support.takes import add_voice, rename_voice

# Piper spells out letters of a script that it lacks, which makes a passage that stays doubtful.
SCRIPT = """\
Ann: Is this the 9:15 to the island?
Ben: It was. The next one leaves at dawn.
Ann: Then we wait. Привет."""


@pytest.fixture
def with_piper(home, real_models, converted, monkeypatch):
    home.mkdir()
    (home / "compiled").symlink_to(converted)
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(real_models))
    return NarrationLibrary(home / "library")


def test_a_script_is_narrated_and_one_sentence_fixed(with_piper, browser, page, tmp_path):
    def kept():
        return {file: file.stat().st_mtime_ns for file in with_piper.passages.folder.glob("*/*.flac")}

    with studio_open() as (address, _):
        first = browser.new_page()
        first.goto(address)
        open_tab(first, "Narration")
        expect(first.locator("#narration-preview")).to_contain_text("Ann and Ben have the same voice")
        field(first, "Text or script").fill(SCRIPT)
        expect(first.locator("#narration-preview")).to_contain_text("Ann Then we wait.")
        choose_voice(first, "Voice of Ben", "en_US-ljspeech-medium")
        first.get_by_role("button", name="More options").click()
        field(first, "Retries").fill("0")
        look(first, "narration-empty")
        first.get_by_role("button", name="Narrate", exact=True).click()
        wait_until(with_piper.version_ids)
        first.close()

        page.goto(address)
        open_tab(page, "Narration")
        card, rows = page.locator(".card.narration"), page.locator(".passage")
        expect(card).to_contain_text("5 of 5 passages rendered in the last run · 1 flagged")
        expect(rows.locator("summary")).to_contain_text(
            ["Ann Привет.", "Ann Is this the 9:15", "Ben It was.", "Ben The next"]
        )
        expect(rows.first).to_contain_text("Whisper heard")
        (narration_id,), before = with_piper.version_ids(), kept()
        assert with_piper.get(narration_id).direction.speakers == {"Ben": "en_US-ljspeech-medium"}
        card.locator("audio").evaluate("audio => (audio.onplaying = () => (window.playedFrom ??= audio.currentTime))")
        rows.nth(3).locator(".jump").click()
        start_s = with_piper.result(narration_id).passages[2].start_s
        assert page.wait_for_function("window.playedFrom").json_value() == pytest.approx(start_s, abs=0.4)

        rows.nth(3).locator("summary").click()
        rows.nth(3).get_by_label("Its words").fill("The next one leaves at noon.")
        look(page, "narration-fixing")
        rows.nth(3).get_by_role("button", name="Say it again").click()
        expect(card).to_contain_text("1 of 5 passages rendered")
        expect(rows.filter(has=page.locator(".badge")).locator("summary")).to_have_text(
            ["Ben The next one leaves at noon."]
        )
        (new,) = kept().keys() - before.keys()
        assert (with_piper.passages.words(new.stem), kept().items() >= before.items()) == (
            "The next one leaves at noon.",
            True,
        )

        rows.filter(has_text="Then we wait.").locator("summary").click()
        rows.filter(has_text="Then we wait.").get_by_label("Its words").fill("")
        press(page, "Say it again")
        expect(card).to_contain_text("0 of 4 passages rendered")
        expect(page.locator("#narration-preview")).to_contain_text("It has 2 fixes")
        field(page, "Text or script").fill(SCRIPT.replace("9:15", "9:45"))
        expect(page.locator("#narration-preview")).to_contain_text("forty")
        expect(page.locator("#narration-preview")).to_contain_text("leaves at noon")
        press(page, "Narrate")
        expect(card).to_contain_text("1 of 4 passages rendered")
        expect(page.locator(".fix")).to_contain_text(["leaves at dawn. The next one", "Then we wait. Left out"])
        card.locator(".versions summary").click()
        look(page, "narration-versions")
        page.locator(".fix").last.get_by_role("button", name="Undo").click()
        expect(card).to_contain_text("Version 5 · 5 versions")
        expect(rows.locator("summary")).to_contain_text(["9:45", "leaves at noon.", "Then we wait."])
        page.on("dialog", lambda dialog: dialog.accept())
        card.locator(".versions summary").click()
        press(page, "Delete version 2")
        expect(card).to_contain_text("Version 5 · 4 versions")
        card.locator(".versions summary").click()
        press(page, "Show version 1")
        expect(rows.locator("summary")).to_contain_text(["9:15", "leaves at dawn."])

        card.get_by_role("button", name="Make M4B").click()
        with page.expect_download() as download:
            card.get_by_role("link", name="Download as M4B").click()
        with av.open(str(download.value.path())) as book:
            assert book.duration / av.time_base == pytest.approx(with_piper.result(narration_id).seconds, abs=0.2)

        (file := tmp_path / "my film.srt").write_text(
            f"1\n00:00:01,000 --> 00:00:02,000\nHello.\n\n2\n00:0x --> {MARKUP}\n"
        )
        drop(page, file)
        expect(page.get_by_text("Line 6 of my film.srt")).to_be_visible()
        file.write_text("1\n00:00:01,000 --> 00:00:02,000\nHello.\n")
        drop(page, file)
        expect(page.locator("#narration-preview")).to_contain_text("cue 1: 1.000 to 2.000 s Hello.")
        look(page, "narration")
        assert page.title() == "Tonewright"


def test_what_the_tab_shows_is_sent_after_a_restart_and_damaged_narrations_stay_listed(
    home, page, tmp_path, monkeypatch
):
    shutil.copytree(FIRST_LIBRARY / "library", home / "library")
    library = (services := Services(Paths.from_environment(), PlanPreference())).narrations
    (finished,) = library.version_ids()
    for name, record in [("a" * 32, "narration.json"), ("b" * 32, "result.json")]:
        (shutil.copytree(library.folder / finished, library.folder / name) / record).write_text("{")
    gran, earlier = add_voice(services, "Gran"), set(library.version_ids())
    (book := tmp_path / "play.txt").write_text("Cy: Who is there?\nDi: Only me.\nCy: Come in.")
    (listing := tmp_path / "names.txt").write_text("Di = Dye")

    def expect_form_restored():
        expect(page.get_by_role("button", name="Close play.txt")).to_be_visible()
        expect(page.get_by_label("Text or script")).to_be_hidden()
        expect(chosen_voice(page, "Voice of Di")).to_have_text("Nana")
        expect(page.get_by_role("button", name="OmniVoice options")).to_be_visible()
        expect(page.locator("#narration-preview")).to_contain_text("Di Only me.")

    with serving({}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        with studio_open() as (address, _):
            page.goto(address)
            open_tab(page, "Narration")
            cards = page.locator(".card.narration")
            expect(cards.filter(has_text="is damaged")).to_have_count(2)
            expect(cards.filter(has_text="Being narrated")).to_have_count(0)
            expect(cards.filter(has_text="cannot be fixed").locator("audio")).to_have_count(1)
            expect(cards.get_by_role("button", name="Make it again")).to_have_count(1)
            field(page, "Text or script").fill("Words that I typed.")
            page.get_by_role("button", name="Pronunciations").click()
            field(page, "Say these differently").fill("Cy = Sigh")
            with page.expect_file_chooser() as chooser:
                press(page, "Open a list")
            chooser.value.set_files(listing)
            expect(field(page, "Say these differently")).to_have_value("Cy = Sigh\nDi = Dye")
            choose(page, "Model", "OmniVoice")
            drop(page, book)
            choose_voice(page, "Voice of Di", "Gran")
            wait_until(
                lambda: page.wait_for_timeout(50) or any(gran.id in one.read_text() for one in home.glob("forms/narr*"))
            )
            rename_voice(services, "Gran", "Nana")
            reload_until_idle(page)
            expect_form_restored()
            look(page, "narration-damaged")
            expect_form_restored()
        for file in card_named("omnivoice").files:  # so that no download has to be allowed; it fails in loading
            write_atomically(card_named("omnivoice").path(services.paths.models, file), b"")
        with studio_open("--port", str(urlsplit(address).port)):
            expect_form_restored()
            press(page, "Narrate")
            sent = library.get(*wait_until(lambda: set(library.version_ids()) - earlier))
            assert (sent.title, sent.direction.speakers) == ("play", {"Di": gran.id})
            assert sent.direction.pronunciations == "Cy = Sigh\nDi = Dye"
            press(page, "Close play.txt")
            expect(field(page, "Text or script")).to_have_value("Words that I typed.")
            drop(page, book)
            expect_form_restored()
    assert len(list(home.glob("library/opened/*.json"))) == 1
