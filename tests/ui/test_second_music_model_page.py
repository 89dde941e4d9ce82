"""This test takes a song from its description to a file with ACE-Step 1.5, in Chromium."""

import re
import threading
from contextlib import closing

import av
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from studio.app.services import Services
from studio.audio.encoding import read_lossless
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.jobs.preview import SongPreview
from studio.ui.saved_forms import FormStore
from tests.families.ace_step_15.helpers import PACK
from tests.support.browser import MARKUP, choose, field, look, music_model, open_tab, press
from tests.support.helpers import tone, wait_until
from tests.support.service_fixtures import served

pytestmark = pytest.mark.pack
LINES = [f"This is the {word} line of a song" for word in ("first", "second", "third", "next", "fifth", "last")]
LORA = "example/ace-step-1.5-LoRA"


class DecodingGate:
    """Holds each job after its first seconds of sound, since the small model decodes too quickly to listen to."""

    HELD_AT_S = 10

    def __init__(self, monkeypatch):
        self._releases = threading.Semaphore(0)
        add = SongPreview.add

        def add_and_wait(preview, event):
            add(preview, event)
            if event.start_s <= self.HELD_AT_S < event.start_s + event.audio.seconds:
                self._releases.acquire(timeout=120)

        monkeypatch.setattr(SongPreview, "add", add_and_wait)

    def release(self):
        self._releases.release()


class SongWalk:
    """The steps of the walk, which share a page and a library."""

    def __init__(self, page, takes):
        self.page, self.takes = page, takes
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

    def describe_a_song(self, reference):
        """The page opens on the form that was stored for v1, whose song then goes along to 1.5."""
        page = self.page
        expect(music_model(page, "ACE-Step")).to_be_checked()
        for name in ("ACE-Step 1.5", "ACE-Step"):
            expect(music_model(page, name)).to_have_accessible_name(re.compile(r"· about \d"))
        music_model(page, "ACE-Step 1.5").check()
        expect(page.locator("#music-ace-step-1-5-preview")).to_contain_text(LINES[0])
        choose(page, "Start from", "Harbour waltz")
        expect(field(page, "Key")).to_have_value("G major")
        field(page, "Style").fill(MARKUP)
        page.get_by_role("button", name="More options").click()
        field(page, "Steps").fill("2")
        with page.expect_file_chooser() as chooser:
            press(page, "Open a reference")
        chooser.value.set_files(reference)
        expect(field(page, "Reference")).to_have_value(reference.name)

    def hear_a_draft_and_finish_it(self):
        card = self.make("Make music", self.songs)
        draft = self.newest()
        expect(card.locator(".lyric-lines li")).to_have_text(LINES[:4])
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
        expect(self.source.locator("[aria-current]")).to_have_text(line.text)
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

    def listen_while_two_takes_are_decoded(self, gate):
        page = self.page
        player = self.songs.locator(".preview-player")
        open_tab(page, "Text to music")
        choose(page, "Reference", "none")
        page.get_by_role("radio", name="Set length").check()
        page.get_by_label("number input for Seconds").filter(visible=True).fill("60")
        choose(page, "Takes", "2 takes")
        expect(page.locator("#music-ace-step-1-5-preview")).to_contain_text("2 × 1:00")
        page.evaluate("document.querySelectorAll('audio').forEach((audio) => audio.pause())")
        press(page, "Make music")
        expect(player.locator(".clock")).to_have_text(re.compile("0:(?!00)"))  # it started by itself
        look(page, "song-decoding")

        gate.release()
        playing = self.songs.locator(".player.playing audio")
        assert playing.evaluate("audio => audio.played.length ? audio.played.start(0) : audio.currentTime") >= 1
        expect(player.get_by_role("button", name="Play")).to_be_visible()  # the second take did not cut in

        page.reload()
        player.get_by_role("button", name="Play").click()
        expect(player.locator(".clock")).to_have_text(re.compile("0:(?!00)"))
        press(page, "Stop this take")
        expect(player).to_have_count(0)
        gate.release()
        expect(self.songs.locator(".job")).to_contain_text("Stopped")


def test_a_song_from_its_description_to_a_file(pack_root, page, tmp_path, monkeypatch):
    paths = Paths(tmp_path / "home", pack_root(PACK))
    FormStore(paths.forms).save("music", "earlier", {"lyrics": "\n".join(["Verse 1:", *LINES])})
    soundfile.write(recording := tmp_path / "my voice.wav", tone(3).samples.T, 44_100)
    with closing(Services(paths, PlanPreference("torch", "cpu", "fp32"))) as services, served(services) as address:
        page.goto(f"http://{address}")
        open_tab(page, "Text to music")
        walk = SongWalk(page, services.takes)
        walk.describe_a_song(recording)
        draft, song = walk.hear_a_draft_and_finish_it()
        walk.cover_it_and_repaint_a_line(song)
        walk.export_it(walk.switch_a_lora_and_back())
        walk.retake_without_the_reference(draft)
        walk.open_a_file(recording)
        walk.listen_while_two_takes_are_decoded(DecodingGate(monkeypatch))
