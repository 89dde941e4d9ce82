"""The Narration tab, in Chromium."""

import av
import pytest
from playwright.sync_api import expect

from studio.library.narrations import NarrationLibrary
from tests.browser import MARKUP, choose, drop, field, look, open_tab, studio_open
from tests.helpers import wait_until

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
        expect(first.locator("#narration-outlook")).to_contain_text("Ann and Ben have the same voice")
        field(first, "Text or script").fill(SCRIPT)
        expect(first.locator("#narration-outlook")).to_contain_text("Ann Then we wait.")
        choose(first, "Voice of Ben", "Piper")
        first.get_by_role("button", name="More options").click()
        field(first, "Retries").fill("0")
        look(first, "narration-empty")
        first.get_by_role("button", name="Narrate", exact=True).click()
        wait_until(with_piper.ids)
        first.close()

        page.goto(address)
        open_tab(page, "Narration")
        card, rows = page.locator(".card.narration"), page.locator(".passage")
        expect(card).to_contain_text("5 of 5 passages rendered in the last run · 1 flagged")
        expect(rows.locator("summary")).to_contain_text(
            ["Ann Привет.", "Ann Is this the 9:15", "Ben It was.", "Ben The next"]
        )
        expect(rows.first).to_contain_text("Whisper heard")
        (narration_id,), before = with_piper.ids(), kept()
        assert with_piper.get(narration_id).direction.speakers == {"Ben": "piper"}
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
        expect(page.locator("#narration-outlook")).to_contain_text("cue 1: 1.000 to 2.000 s Hello.")
        look(page, "narration")
        assert page.title() == "Tonewright"
