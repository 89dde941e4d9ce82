"""This walk-through, in Chromium, finds a voice, narrates with it, and transcribes and corrects the result."""

import json
import re

from playwright.sync_api import expect

from studio.library.narrations import NarrationLibrary
from studio.library.transcripts import TranscriptLibrary
from tests.support.browser import (
    MARKUP,
    choose_voice,
    chosen_voice,
    drop,
    field,
    look,
    open_tab,
    press,
    read_forms,
    studio_open,
    voice_button,
)
from tests.support.helpers import wait_until

SCRIPT = "Ann: Is this the ferry to the island?\nBen: The next one leaves at dawn.\nAnn: Then we will wait."
# The released version saved these, from its dropdowns.
EARLIER_FORM = {"text": SCRIPT, "proof": False, "narrator": "a" * 32, "speakers": json.dumps({"Ben": "piper"})}


def test_a_british_man_is_found_heard_cast_and_transcribed(home, kokoro_models, converted, page, tmp_path, monkeypatch):
    (home / "forms").mkdir(parents=True)
    (home / "forms" / "narration.json").write_text(json.dumps({"format": 1, "windows": {"1-2": EARLIER_FORM}}))
    (home / "compiled").symlink_to(converted)
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(kokoro_models))
    with studio_open() as (address, _):
        page.goto(address)
        cast_and_narrate(page)
        narrations = NarrationLibrary(home / "library")
        assert narrations.get(*narrations.version_ids()).direction.speakers == {"Ben": "bm_george", "Ann": "bf_emma"}

        page.locator(".card.narration").get_by_role("button", name="Transcribe").click()
        transcripts = TranscriptLibrary(home / "library")
        play_and_correct(page, transcripts)
        with page.expect_download() as download:
            page.locator(".transcript").get_by_label("Download as SRT").click()
        assert "leaves at noon" in download.value.path().read_text()

        press(page, "Transcribe again")
        expect(page.locator("#transcripts-feed .card", has_text="2 corrected")).to_have_count(2)
        expect(page.locator(".transcript .words")).to_contain_text(["island", "leaves at noon", MARKUP])
        (notes := tmp_path / "notes.mp3").write_text("Only text")
        drop(page, notes)
        expect(page.get_by_text("notes.mp3 is not audio")).to_be_visible()
        press(page, "Send to Narration")
        expect(page.get_by_role("button", name=re.compile(r"Close .*\.srt"))).to_be_visible()
        expect(page.locator("#narration-preview")).to_contain_text("leaves at noon")
    assert (page.title(), list((home / "uploads-in-progress").glob("*/*"))) == ("Tonewright", [])


def cast_and_narrate(page):
    open_tab(page, "Narration")
    expect(chosen_voice(page, "Narrator")).to_have_text("A deleted voice")
    expect(chosen_voice(page, "Voice of Ben")).to_have_text("Piper")
    voice_button(page, "Narrator").click()
    press(page, "The default")
    expect(chosen_voice(page, "Narrator")).to_have_text("The default")

    voice_button(page, "Voice of Ben").click()
    field(page, "Find a voice").fill("British man")
    expect(page.locator("#voice-picker li", has_text="woman")).to_have_count(0)
    george = page.locator("#voice-picker li", has_text="bm_george")
    expect(george).to_contain_text(re.compile("United Kingdom.*on this computer.*Licence: Apache", re.DOTALL))
    look(page, "voice-picker")
    press(page, "Hear bm_george")
    expect(page.locator("#voice-picker [role=status]")).to_have_text("Playing bm_george.")
    press(page, "Use bm_george")
    expect(chosen_voice(page, "Voice of Ben")).to_have_text("bm_george")
    choose_voice(page, "Voice of Ann", "bf_emma")
    press(page, "Narrate")
    expect(page.locator(".card.narration")).to_contain_text("3 of 3 passages")
    look(page, "narration-cast")


def play_and_correct(page, transcripts):
    lines = page.locator(".transcript .words")
    expect(lines).to_contain_text(["ferry to the island", "leaves at dawn", "we will wait"])
    lines.get_by_text("leaves").click()
    expect(lines.locator("[aria-current]")).to_have_text("leaves")
    page.locator(".transcript .play").click()
    expect(page.locator(".transcript li[aria-current]")).to_contain_text("we will wait")

    lines.get_by_text("dawn").dblclick()
    page.keyboard.type("noon.")
    wait_until(lambda: page.wait_for_timeout(50) or "at noon." in transcripts.all()[0].text)
    transcript = transcripts.all()[0]
    transcripts.correct(transcript.id, 1, transcript.segments[1].text.replace("next", "last"))  # in another window
    page.keyboard.type(" Sorry.")
    look(page, "transcript-correcting")
    page.keyboard.press("Enter")
    expect(lines.nth(1)).to_have_text(re.compile(r"^The last one,? leaves at noon\. Sorry\.$"))  # a comma may be heard

    # What is typed while the studio does not answer is sent after a reload.
    page.route("**/corrections", lambda route: route.abort())
    page.locator(".transcript .correct").last.click()
    field(page, "The corrected words").fill(MARKUP)
    expect(page.get_by_text("Your correction is not saved yet")).to_be_visible()
    read_forms(page)
    page.reload()
    page.unroute("**/corrections")
    expect(lines).to_contain_text(["island", "leaves at noon", MARKUP])
    look(page, "transcript")
