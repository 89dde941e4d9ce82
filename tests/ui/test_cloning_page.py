"""These tests run the Voice cloning tab in Chromium."""

import re
import shutil
from contextlib import contextmanager

import av
import pytest
from playwright.sync_api import expect

from studio.library.voices import VoiceLibrary
from tests.support.browser import MARKUP, choose, drop, field, look, open_tab, press, studio_open
from tests.support.packs import Pack

pytestmark = pytest.mark.pack
ON_TORCH = ("--engine", "torch", "--device", "cpu", "--precision", "fp32")
NAME = "Gran <b>${1+1}"
CORRECTED = "The harbour was quiet that morning."


def drag(page, start, end):
    expect(page.locator("#voice-panel .player")).to_have_attribute("data-start", re.compile(r"\d"))
    box = page.locator("#voice-panel .wave").bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 20, steps=4)
    page.mouse.up()


def upload(page, button, file):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files(file)


@contextmanager
def suspend_workers(studio):
    for worker in (workers := studio.children()):
        worker.suspend()
    try:
        yield
    finally:
        for worker in workers:
            worker.resume()


@pytest.fixture
def root(real_models, pack_root, monkeypatch):
    pack_root(Pack("omnivoice"))
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(root := pack_root(Pack("gpt-sovits"))))
    yield root
    shutil.rmtree(root / "fine-tunes", ignore_errors=True)


@pytest.mark.usefixtures("child_workers")
def test_a_memo_becomes_a_voice_that_both_models_speak(home, root, samples, page):
    preview, panel = page.locator("#cloning-preview"), page.locator("#voice-panel")
    with studio_open(*ON_TORCH) as (address, studio):
        page.goto(address)
        open_tab(page, "Voice cloning")
        expect(preview).to_contain_text(re.compile("twelve dollars and fifty cents.*No voice yet.*CC-BY-NC", re.DOTALL))
        for model in page.get_by_role("checkbox", name="MOSS").all():
            model.uncheck()
        look(page, "cloning-empty")
        drop(page, samples / "bad_not_audio.mp3")
        expect(page.get_by_text("bad_not_audio.mp3 is not audio")).to_be_visible()
        upload(page, "Upload a recording", samples / "one_minute_reading.wav")
        expect(field(page, "Transcript")).to_have_value(re.compile("^The harbou?r was quiet.*pier"))
        drag(page, 0.135, 0.2)  # short enough to be widened by a sentence
        expect(field(page, "Transcript")).to_have_value(re.compile("^Nobody came"))
        expect(panel).not_to_contain_text("not cut at a pause")
        press(page, "Play the excerpt")
        page.wait_for_function("document.querySelector('#voice-panel audio').currentTime > 8")
        panel.get_by_role("button", name="Pause").click()
        field(page, "Transcript").fill("Noh-buddy KAYM.")
        field(page, "Start (s)").fill("5.6")
        press(page, "Move the excerpt")
        expect(field(page, "Transcript")).to_have_value(re.compile(r"lantern.* Noh-buddy KAYM\.$"))
        drag(page, 0.135, 0.24)
        expect(field(page, "Transcript")).to_have_value(re.compile(r"^Noh-buddy KAYM\. \w"))
        field(page, "Transcript").fill(CORRECTED)
        field(page, "Name").fill(NAME)
        field(page, "Owner").fill(MARKUP)
        page.get_by_label("The speaker agreed").check()
        press(page, "Save the voice")
        expect(page.locator("#voices-feed .voice")).to_contain_text([NAME])
        expect(preview).to_contain_text(f"In the voice of {NAME}")

        with suspend_workers(studio):
            upload(page, "Upload a recording", samples / "phone_memo.m4a")
            expect(panel).to_contain_text("phone_memo.m4a")
            press(page, "Save the voice")
            expect(page.get_by_text("The transcript is still on its way")).to_be_visible()
            press(page, "Use or edit")
            expect(panel).to_contain_text(NAME)

        field(page, "Line").fill("Good morning.")
        field(page, "Seed").fill("1")
        page.get_by_role("button", name="Each model's options").click()
        page.get_by_role("button", name="OmniVoice options").click()
        field(page, "Steps").fill("2")
        page.get_by_role("button", name="GPT-SoVITS options").click()
        field(page, "Max tokens").fill("20")
        choose(page, "GPT weights", "demo-e15.ckpt")
        upload(page, "Upload a fine-tuned .ckpt or .pth", root / "example" / "my-voice" / "demo_e8_s96.pth")
        expect(field(page, "SoVITS weights")).to_have_value("example/my-voice/demo_e8_s96.pth")  # it is here already
        look(page, "cloning-options")
        assert min(box.bounding_box()["width"] for box in page.locator(".options .block:visible").all()) > 150
        page.get_by_role("button", name="Each model's options").click()
        press(page, "Speak")
        takes = page.locator("#cloning-feed .take")
        expect(takes).to_contain_text([f"OmniVoice · {NAME}", f"GPT-SoVITS · {NAME}"])
        expect(field(page, "Transcript")).to_have_value(CORRECTED)  # though Whisper has since heard the other memo
        look(page, "cloning")
        with page.expect_download() as download:
            takes.first.get_by_role("link", name="Download as MP3").click()
        with av.open(str(download.value.path())) as exported:
            assert exported.metadata["genre"] == "Synthetic speech"

        page.get_by_role("checkbox", name="GPT-SoVITS").uncheck()
        page.get_by_label("Proof-listen").filter(visible=True).check()
        press(page, "Speak")
        expect(takes.first).to_contain_text("Listen to 'Good morning.'")  # the pack's weights make only noise
        page.get_by_label("Proof-listen").filter(visible=True).uncheck()

        page.get_by_role("button", name="Or design one").click()
        choose(page, "Age", "elderly")
        field(page, "Line").fill("Nobody has heard these 2 voices before.")
        press(page, "Design a voice")
        expect(takes.first).to_contain_text("OmniVoice · elderly")
        takes.first.get_by_role("button", name="Use as a voice").click()
        expect(panel).to_contain_text("Not saved")
        expect(field(page, "Transcript")).to_have_value("Nobody has heard these two voices before.")
        press(page, "Record")
        page.get_by_role("button", name=re.compile(r"Stop recording \((?![012] )")).click()
        expect(page.get_by_text(re.compile("^My recording")).first).to_be_visible()

    with studio_open(*ON_TORCH) as (address, _):
        page.goto(address)
        open_tab(page, "Voice cloning")
        expect(page.locator("#voices-feed .voice")).to_contain_text([f"{MARKUP}: {CORRECTED}"])
        page.locator("#cloning-feed .take").last.get_by_role("button", name="Reuse settings").click()
        expect(field(page, "Transcript")).to_have_value(CORRECTED)
        expect(field(page, "Line")).to_have_value("Good morning.")
        assert page.title() == "Tonewright"
    (voice,) = VoiceLibrary(home / "library").list_saved()
    assert (voice.name, voice.transcript, bool(voice.consent), voice.start_s > 8) == (NAME, CORRECTED, True, True)
