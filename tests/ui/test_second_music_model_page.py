"""This test takes a song from its description to a file with ACE-Step 1.5, in Chromium."""

import re
from contextlib import contextmanager

import av
import httpx
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from studio.audio.encoding import read_lossless
from studio.library.takes import TakeLibrary
from tests.families.ace_step_15.helpers import PACK
from tests.support.browser import MARKUP, choose, field, look, music_model, open_tab, press, read_forms, studio_open
from tests.support.helpers import tone, wait_until

pytestmark = pytest.mark.pack
LINES = [f"This is the {word} line of a song" for word in ("first", "second", "third", "next", "fifth", "last")]
LORA = "example/ace-step-1.5-LoRA"


class SongWalk:
    """The steps of the walk, which share a page, a studio and its library."""

    def __init__(self, page, address, process, home):
        self.page, self.address, self.process = page, address, process
        self.takes = TakeLibrary(home / "library")
        self.songs = page.locator("#music-ace-step-1-5-feed")
        self.versions = page.locator("#rework-ace-step-1-5-feed")
        self.source = page.locator("#rework-ace-step-1-5-source")

    def newest(self):
        return self.takes.list_newest(1)[0]

    def make(self, button, feed):
        """Press a button, and return the card of the take that it makes."""
        count = len(self.takes.list_newest(-1))
        press(self.page, button)
        wait_until(lambda: self.page.wait_for_timeout(20) or len(self.takes.list_newest(-1)) > count)
        return self.card_of(self.newest(), feed)

    def card_of(self, take, feed):
        return feed.locator(".take", has=self.page.locator(f"audio.heard[src*='{take.id}']"))

    @contextmanager
    def held_while_decoding(self, feed):
        """Hold the worker once the running job has some sound, since the small model decodes too quickly to watch."""
        job = feed.locator(".job.running [data-action=stop]").get_attribute("data-subject")
        with httpx.Client() as client:
            wait_until(lambda: len(client.get(f"{self.address}page/jobs/{job}/preview").content) > 100_000)
        (worker,) = (child for child in self.process.children() if "studio.workers.main" in child.cmdline())
        worker.suspend()
        try:
            yield feed.locator(".preview-player")
        finally:
            worker.resume()

    def describe_a_song(self, reference):
        page = self.page
        expect(music_model(page, "ACE-Step 1.5")).to_be_checked()
        choose(page, "Start from", "Harbour waltz")
        expect(field(page, "Key")).to_have_value("G major")
        field(page, "Lyrics").fill("\n".join(["Verse 1:", *LINES]))
        field(page, "Style").fill(MARKUP)
        for name in ("ACE-Step 1.5", "ACE-Step"):
            expect(music_model(page, name)).to_have_accessible_name(re.compile(r"· about \d"))
        music_model(page, "ACE-Step").check()
        expect(page.locator("#music-preview")).to_contain_text(LINES[0])
        music_model(page, "ACE-Step 1.5").check()
        expect(field(page, "Key")).to_have_value("G major")
        page.get_by_role("button", name="More options").click()
        with page.expect_file_chooser() as chooser:
            press(page, "Open a reference")
        chooser.value.set_files(reference)
        expect(field(page, "Reference")).to_have_value(reference.name)

    def hear_a_draft_and_finish_it(self):
        card = self.make("Make music", self.songs)
        draft = self.newest()
        lines = card.locator(".lyric-lines li")
        expect(lines).to_have_text(LINES[:4])
        lines.last.click()
        expect(card.locator("[aria-current]")).to_have_text(LINES[3])
        look(self.page, "song-draft")

        song = self.make("Finish this draft", self.versions)
        expect(song.locator(".lyric-lines li")).to_have_text(LINES)
        opening, whole = (read_lossless(take.path) for take in (draft, self.newest()))
        kept = opening.samples.shape[1] - opening.rate // 20
        assert (opening.seconds, whole.seconds) == (20, 35)
        np.testing.assert_array_equal(whole.samples[:, :kept], opening.samples[:, :kept])
        with self.page.expect_download() as download:
            song.get_by_role("link", name="timed lyrics as LRC").click()
        assert re.match(rf"\[00:\d\d\.\d\d\]{LINES[0]}\n", download.value.path().read_text("utf-8"))
        return draft, song

    def cover_it_and_repaint_a_line(self, song):
        page = self.page
        song.get_by_role("button", name="Rework").click()
        expect(self.source).to_contain_text(LINES[-1])
        page.get_by_role("radio", name="Cover").check()
        field(page, "Style").fill("bluegrass")
        expect(music_model(page, "ACE-Step")).to_have_accessible_name(re.compile("cannot make this"))
        card = self.make("Cover", self.versions)
        cover = self.newest()
        card.get_by_role("button", name="Rework").click()
        expect(self.source.locator("h3")).to_contain_text("(cover)")

        index, line = max(enumerate(cover.lyric_lines), key=lambda entry: entry[1].end_s - entry[1].start_s)
        self.source.locator(".lyric-lines li").nth(index).click()
        expect(page.get_by_role("radio", name="Repaint")).to_be_checked()
        field(page, "Lyrics").fill(field(page, "Lyrics").input_value().replace(line.text, "A better line"))
        card = self.make("Repaint", self.versions)
        expect(card).to_contain_text(re.compile("bluegrass.*A better line", re.DOTALL))
        options = self.newest().recipe["options"]
        assert (options["start"], options["end"]) == pytest.approx((line.start_s, line.end_s), abs=0.11)
        look(page, "song-repaint")

    def switch_a_lora_and_back(self):
        page = self.page
        results = [self.newest()]
        page.get_by_role("button", name="More options").click()
        field(page, "Seed").fill(str(results[0].seed))
        for name in (LORA, "none"):
            choose(page, "LoRA", name)
            card = self.make("Repaint", self.versions)
            results.append(self.newest())
        plain, adapted, plain_again = (read_lossless(take.path).samples for take in results)
        assert np.array_equal(plain, plain_again)
        assert not np.array_equal(plain, adapted)
        return card

    def export_it(self, card):
        card.get_by_role("button", name="Export…").click()
        field(self.page, "Title").fill("Lamps")
        with self.page.expect_download() as download:
            press(self.page, "Save")
        with av.open(download.value.path()) as file:
            tags = {key.split("-")[0].lower(): value for key, value in file.metadata.items()}
        assert tags["title"] == "Lamps"
        assert tags["lyrics"].splitlines() == [line.text for line in self.newest().lyric_lines]

    def retake_without_the_reference(self, draft):
        page = self.page
        self.takes.remove(self.takes.get(draft.recipe["options"]["reference"]))
        open_tab(page, "Text to music")
        self.card_of(draft, self.songs).get_by_role("button", name="Rework").click()
        expect(self.source.locator("h3")).to_contain_text("(draft)")
        page.get_by_role("radio", name="Retake").check()
        preview = page.locator("#rework-ace-step-1-5-preview")
        expect(preview).to_contain_text("The reference is not in the library")
        choose(page, "Reference", "none")
        expect(preview).to_contain_text("0:20 of music")

    def open_a_file(self, file):
        with self.page.expect_file_chooser() as chooser:
            press(self.page, "Open an audio file")
        chooser.value.set_files(file)
        expect(self.source).to_contain_text(file.name)
        for label in ("Tempo", "Key"):
            expect(field(self.page, label)).to_have_value("")

    def listen_while_two_takes_are_decoded(self):
        page = self.page
        open_tab(page, "Text to music")
        choose(page, "Reference", "none")
        field(page, "Steps").fill("1")
        page.get_by_role("radio", name="Set length").check()
        page.get_by_label("number input for Seconds").filter(visible=True).fill("300")
        choose(page, "Takes", "2 takes")
        expect(page.locator("#music-ace-step-1-5-preview")).to_contain_text("2 × 5:00")
        press(page, "Make music")
        with self.held_while_decoding(self.songs) as player:
            expect(player.locator(".clock")).to_have_text(re.compile("0:0[1-9]"))  # it started by itself
            look(page, "song-decoding")
        playing = self.songs.locator(".player.playing audio")
        expect(self.songs.locator(".job.queued")).to_have_count(0)

        with self.held_while_decoding(self.songs) as player:
            assert playing.evaluate("audio => audio.currentTime") >= 1  # the finished take went on from there
            expect(player.get_by_role("button", name="Play")).to_be_visible()  # and the next did not cut in
            read_forms(page)
            page.reload()
            player.get_by_role("button", name="Play").click()
            expect(player.get_by_role("button", name="Pause")).to_be_visible()
            self.songs.get_by_role("button", name="Stop this take").click()
            expect(player).to_have_count(0)
        expect(self.songs.locator(".job")).to_contain_text("Stopped")


def test_a_song_from_its_description_to_a_file(home, pack_root, page, tmp_path, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(pack_root(PACK)))
    soundfile.write(recording := tmp_path / "my voice.wav", tone(3).samples.T, 44_100)
    with studio_open("--engine", "torch", "--device", "cpu", "--precision", "fp32") as (address, process):
        page.goto(address)
        open_tab(page, "Text to music")
        walk = SongWalk(page, address, process, home)
        walk.describe_a_song(recording)
        draft, song = walk.hear_a_draft_and_finish_it()
        walk.cover_it_and_repaint_a_line(song)
        walk.export_it(walk.switch_a_lora_and_back())
        walk.retake_without_the_reference(draft)
        walk.open_a_file(recording)
        walk.listen_while_two_takes_are_decoded()
