"""This test checks in Chromium that a tab loads its model when it is opened, and offers a draft with both times."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from studio.audio.excerpts import ExcerptCutter
from studio.library.voices import VoiceLibrary
from tests.support.browser import field, look, open_tab, press, read_forms, studio_open
from tests.support.helpers import tone
from tests.support.packs import Pack

pytestmark = pytest.mark.pack


def test_the_open_tab_loads_its_model_and_offers_a_draft(home, pack_root, page, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(pack_root(Pack("omnivoice"))))
    monkeypatch.delenv("TONEWRIGHT_PREPARE")
    voices, sound = VoiceLibrary(home / "library"), tone(4, channels=1)
    draft = voices.create_draft(sound, ExcerptCutter(sound, "a.wav").cut_span(0, 4), "a.wav", [])
    voices.save(draft, "Tone", "These are the words that are said in it.", "", True)
    with studio_open("--engine", "torch", "--device", "cpu", "--precision", "fp32") as (address, _):
        page.goto(address)
        page.wait_for_selector("body.restored")
        page.wait_for_timeout(1500)
        assert {"loading", "ready"}.isdisjoint(httpx.get(f"{address}health").json()["models"].values())
        open_tab(page, "Voice cloning")
        for other in page.get_by_role("checkbox", name=re.compile("MOSS|GPT-SoVITS")).all():
            other.uncheck()
        expect(page.locator("#cloning-feed")).to_contain_text("OmniVoice is loaded and ready.")

        press(page, "Use or edit")
        draft, standard = (page.get_by_role("radio", name=name) for name in ("Draft", "Standard"))
        expect(standard).to_be_checked()
        expect(draft).to_have_accessible_name(re.compile(r"Draft · about \d"))
        expect(standard).to_have_accessible_name(re.compile(r"Standard · about \d"))
        draft.check()
        look(page, "quality")
        press(page, "Speak")
        expect(page.locator("#cloning-feed .take")).to_have_count(1)
        read_forms(page)
        page.reload()
        expect(draft).to_be_checked()
        page.get_by_role("button", name="Each model's options").click()
        page.get_by_role("button", name="OmniVoice options").click()
        expect(field(page, "Steps")).to_have_value("16")
        field(page, "Steps").fill("20")
        expect(draft).not_to_be_checked()
        expect(standard).not_to_be_checked()
