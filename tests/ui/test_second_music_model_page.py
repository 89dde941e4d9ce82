"""This test uses ACE-Step 1.5 on the two music tabs, in Chromium."""

import re

import pytest
import soundfile
from playwright.sync_api import expect

from tests.families.ace_step_15.helpers import PACK
from tests.support.browser import MARKUP, choose, field, look, open_tab, press, studio_open
from tests.support.helpers import tone

pytestmark = pytest.mark.pack


def test_make_a_song_with_a_reference_follow_its_lyrics_and_cover_it(home, pack_root, page, tmp_path, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(pack_root(PACK)))
    soundfile.write(reference := tmp_path / "my voice.wav", tone(3).samples.T, 44_100)
    with studio_open("--engine", "torch", "--device", "cpu", "--precision", "fp32") as (address, _):
        page.goto(address)
        open_tab(page, "Text to music")
        choose(page, "Model", "ACE-Step 1.5")
        choose(page, "Start from", "Harbour waltz")
        expect(field(page, "Key")).to_have_value("G major")
        field(page, "Lyrics").fill("[Verse]\nFirst line\nSecond line")
        field(page, "Style").fill(MARKUP)
        page.get_by_role("button", name="More options").filter(visible=True).click()
        with page.expect_file_chooser() as chooser:
            press(page, "Open a reference")
        chooser.value.set_files(reference)
        expect(field(page, "Reference")).to_have_value("my voice.wav")
        press(page, "Make music")

        song = page.locator("#music-ace-step-1-5-feed .take").first
        lines = song.locator(".lyric-lines li")
        expect(lines).to_have_text(["First line", "Second line"])
        lines.last.click()
        expect(song.locator("[aria-current]")).to_have_text("Second line")
        with page.expect_download() as download:
            song.get_by_role("link", name="timed lyrics as LRC").click()
        assert re.match(r"\[00:\d\d\.\d\d\]First line\n", download.value.path().read_text("utf-8"))
        look(page, "second-music-model")

        song.get_by_role("button", name="Rework").click()
        expect(page.locator("#rework-ace-step-1-5-source")).to_contain_text("First line")
        expect(field(page, "Tempo")).to_have_value("84")
        page.get_by_label("Cover").filter(visible=True).check()
        field(page, "Style").fill("bluegrass")
        press(page, "Cover")
        expect(page.locator("#rework-ace-step-1-5-feed .take").first).to_contain_text("bluegrass")
        look(page, "second-music-model-cover")

        with page.expect_file_chooser() as chooser:
            press(page, "Open an audio file")
        chooser.value.set_files(reference)
        expect(page.locator("#rework-ace-step-1-5-source")).to_contain_text("my voice.wav")
        expect(field(page, "Tempo")).to_have_value("")
        expect(field(page, "Key")).to_have_value("")
