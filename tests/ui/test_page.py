"""These tests run the two music tabs, the Library tab and the Models tab in Chromium."""

import re

import httpx
import pytest
import soundfile
from playwright.sync_api import expect

from studio.audio.decoding import read_audio
from studio.library.recipe_files import read_recipe
from tests.support.browser import MARKUP, choose, drop, field, look, open_tab, press, read_forms, studio_open
from tests.support.checkpoint import write_lora
from tests.support.helpers import tone


def test_make_a_take_stop_another_and_find_the_first_after_a_reload(stocked_home, page):
    with studio_open("--engine", "torch", "--device", "cpu", "--precision", "fp32") as (address, _):
        page.goto(address)
        open_tab(page, "Text to music")
        expect(page.get_by_label("Short draft")).to_be_checked()
        expect(page.locator("#music-preview")).to_contain_text(re.compile(r"0:20 of music in about \d"))
        choose(page, "Start from", "Desert rock")
        expect(field(page, "Lyrics")).to_have_value(re.compile("Dust on the dashboard"))
        field(page, "Style").fill(MARKUP)
        page.get_by_role("button", name="Make music").click()
        take = page.locator("#music-feed .take")
        expect(take).to_contain_text(MARKUP)
        take.locator("audio").evaluate("audio => audio.loop = true")
        take.get_by_role("button", name="Play").click()
        page.wait_for_function("document.querySelector('audio').currentTime > 0")

        page.get_by_label("Set length").check()
        page.get_by_label("number input for Seconds").fill("240")
        page.get_by_role("button", name="More options").click()
        field(page, "Steps").fill("200")
        page.get_by_role("button", name="More options").click()
        expect(page.locator("#music-preview")).to_contain_text("4:00 of music")
        page.get_by_role("button", name="Make music").click()
        job = page.locator("#music-feed .job")
        expect(job).to_contain_text(re.compile(r"step \d+ of 200 · about .* left"))
        look(page, "music")
        assert not take.locator("audio").evaluate("audio => audio.paused")
        page.get_by_role("button", name="Stop", exact=True).click()
        expect(job).to_contain_text("Stopped")
        assert httpx.get(f"{address}health").json()["models"]["ace-step"] == "ready"
        log = (stocked_home / "logs" / "tonewright.log").read_text("utf-8")
        asked, ended = (int(re.search(rf"{event} at step (\d+) of 200", log)[1]) for event in ("asked", "ended"))
        assert ended <= asked + 1

        read_forms(page)
        page.reload()
        open_tab(page, "Library")
        kept = page.locator("#library-feed .take")
        expect(kept).to_have_count(1)
        expect(kept).to_contain_text("Dust on the dashboard")
        look(page, "library")
        with page.expect_download() as download:
            kept.get_by_role("link", name="Download as WAV").click()
        assert download.value.suggested_filename.startswith("Dust on the dashboard")
        assert soundfile.info(download.value.path()).duration == pytest.approx(20, abs=0.1)
        kept.get_by_role("button", name="Reuse settings").click()
        expect(field(page, "Style")).to_have_value(MARKUP)
        expect(field(page, "Lyrics")).to_have_value(re.compile(r"\[solo\]"))
        expect(page.locator("#music-preview")).to_contain_text("The seed is fixed")
        assert page.title() == "Tonewright"

        open_tab(page, "Library")
        page.get_by_role("searchbox").fill("no such words")
        expect(kept).to_have_count(0)
        page.get_by_role("searchbox").fill("dashboard")
        page.once("dialog", lambda dialog: dialog.accept())
        kept.get_by_role("button", name="Delete").click()
        expect(kept).to_have_count(0)
        assert not list((stocked_home / "library" / "takes").iterdir())


def test_rework_a_take_and_export_it(stocked_home, page, tmp_path):
    with studio_open("--engine", "torch", "--device", "cpu", "--precision", "fp32") as (address, _):
        page.goto(address)
        open_tab(page, "Text to music")
        press(page, "Make music")
        page.locator("#music-feed .take").get_by_role("button", name="Rework").click(timeout=120_000)
        expect(page.locator("#rework-source")).to_contain_text("Source: I left the porch light burning")
        expect(field(page, "Style")).to_have_value(re.compile("^folk"))
        expect(field(page, "Lyrics")).to_have_value(re.compile("porch light"))
        expect(page.get_by_text("Give the whole song's lyrics")).to_be_visible()

        expect(field(page, "End (s)")).to_have_value("")
        box = page.locator("#rework-source .wave").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 20, steps=4)
        page.mouse.up()
        expect(field(page, "Start (s)")).to_have_value("5")
        expect(field(page, "End (s)")).to_have_value("10")
        field(page, "End (s)").fill("5.5")
        expect(page.locator("#rework-source .player")).to_have_attribute("data-end", "5.5")
        page.locator("#rework-source").get_by_role("button", name="Loop the span").click()
        page.locator("#rework-source audio").evaluate(
            "audio => audio.onseeked = () => audio.laps = (audio.laps ?? 0) + 1"
        )
        page.wait_for_function("document.querySelector('#rework-source audio').laps >= 3")
        assert 4.9 < page.locator("#rework-source audio").evaluate("audio => audio.currentTime") < 6.5
        field(page, "End (s)").fill("10")

        press(page, "Repaint")
        takes = page.locator("#rework-feed .take")
        expect(takes).to_contain_text(re.compile(r"Repaint of 0:05.0 to 0:10.0, from\s+I left the porch"))
        takes.get_by_label("Position").fill("7")
        takes.get_by_role("button", name="Before").click()
        assert takes.locator("audio").evaluate_all("sides => sides.map(a => [a.className, a.currentTime])") == [
            ["", 7],
            ["heard", 7],
        ]
        look(page, "repaint")

        takes.get_by_role("button", name="Rework").click()
        expect(page.locator("#rework-source audio")).to_have_attribute(
            "src", takes.locator("audio").first.get_attribute("src")
        )
        choose(page, "LoRA", "example/lora")
        page.get_by_label("Extend", exact=True).check()
        field(page, "After (s)").fill("4")
        expect(page.locator("#rework-preview")).to_contain_text("0:24 of music")
        press(page, "Extend")
        expect(takes).to_have_count(2)
        expect(takes.first).to_contain_text("LoRA example/lora")
        takes.first.get_by_label("Position").fill("22")
        for side in ("Before", "After"):
            takes.first.get_by_role("button", name=side).click()
        assert takes.first.locator("audio.heard").evaluate("audio => audio.currentTime") == 22
        look(page, "extend")
        with page.expect_download() as download:
            takes.first.get_by_role("link", name="Download as MP3").click()
        download.value.save_as(song := tmp_path / download.value.suggested_filename)
        assert read_audio(song).audio.seconds == pytest.approx(215 * 4096 / 44_100 + 4, abs=0.03)
        assert read_recipe(song).options["lora"] == "example/lora"

        field(page, "After (s)").fill("1")  # the form outlasts a reload, and the file must replace it
        choose(page, "LoRA", "none")
        read_forms(page)
        page.reload()
        open_tab(page, "Text to music")
        expect(page.locator("#music-preview")).to_contain_text("of music")
        drop(page, song)
        expect(field(page, "After (s)")).to_have_value("4")
        expect(field(page, "LoRA")).to_have_value("example/lora")
        expect(page.locator("#rework-source")).to_contain_text("Source: I left the porch")
        soundfile.write(demo := tmp_path / "-голос (n°2) 100%.wav", tone(3, 16_000, 1).samples.T, 16_000)
        drop(page, demo)
        expect(page.locator("#rework-source")).to_contain_text(demo.name)
        page.get_by_label("Audio2audio", exact=True).check()
        expect(page.get_by_text("Right (1) stays closest to the source")).to_be_visible()
        expect(field(page, "LoRA")).to_have_value("none")
        field(page, "Lyrics").fill("My own words")
        press(page, "Audio2audio")
        expect(takes).to_have_count(3)
        expect(takes.first).not_to_contain_text(re.compile("porch light|example/lora"))
        page.get_by_label("Edit", exact=True).check()
        field(page, "New style").fill("jazz")
        expect(field(page, "New lyrics")).to_have_value("My own words")
        look(page, "edit")
        press(page, "Edit")
        expect(takes).to_have_count(4)
        takes.last.get_by_role("button", name="Reuse settings").click()
        expect(field(page, "End (s)")).to_have_value("10")
        page.get_by_label("Retake", exact=True).check()
        press(page, "Retake")
        expect(takes.first).to_contain_text("Retake, from")


def test_presets_and_loras_of_ones_own(stocked_home, page, tmp_path):
    write_lora(mine := tmp_path / "mine.safetensors", {"transformer_blocks.2.attn.to_v": 16})  # no copy of another
    write_lora(foreign := tmp_path / "foreign.safetensors", {"layers.0.self_attn.q_proj": 16})
    (settings := tmp_path / "output_input_params.json").write_text(
        '{"prompt": "polka", "infer_step": 9, "audio_duration": 33}'
    )
    with studio_open() as (address, _):
        page.goto(address)
        open_tab(page, "Text to music")
        expect(page.locator("#music-preview")).to_contain_text("of music")
        drop(page, foreign)
        expect(page.get_by_text("foreign.safetensors was made for a model of another size")).to_be_visible()
        drop(page, settings)
        expect(field(page, "Style")).to_have_value("polka")
        expect(page.locator("#music-preview")).to_contain_text("0:33 of music")
        drop(page, mine)
        expect(field(page, "LoRA")).to_have_value("mine")
        page.get_by_role("button", name="Your presets").click()
        field(page, "Preset name").fill("Barn dance")
        page.get_by_label("Fit the lyrics").check()
        page.get_by_role("button", name="Save these settings").click()
        expect(field(page, "Start from")).to_have_value("★ Barn dance")

        choose(page, "Start from", "Desert rock")
        expect(field(page, "LoRA")).to_have_value("none")
        read_forms(page)
        page.reload()
        expect(page.locator("#music-preview")).to_contain_text("0:20 of music")
        choose(page, "Start from", "Barn dance")
        expect(field(page, "Style")).to_have_value("polka")
        expect(field(page, "LoRA")).to_have_value("mine")
        expect(page.locator("#music-preview")).to_contain_text("1:00 of music")


def test_the_first_page_needs_no_model_and_no_torch(home, models, page):
    with studio_open() as (address, process):
        page.goto(address)
        open_tab(page, "Text to music")
        expect(page.locator("#music-ace-step-1-5-feed")).to_contain_text("Download 6.3 GB")
        look(page, "first")
        page.get_by_role("button", name="Make music").click()
        expect(page.get_by_text("is not on this computer yet")).to_be_visible()
        page.get_by_test_id("toast-close").click()

        open_tab(page, "Models")
        card = page.locator("#models-feed .model").first
        expect(card).to_contain_text(re.compile("Not downloaded.*Apache-2.0.*Runs on.*Why", re.DOTALL))
        look(page, "models")
        page.get_by_role("button", name="Import a folder").click()
        page.get_by_label("Folder on this computer").fill(f'"{models}"')
        page.get_by_role("button", name="Import", exact=True).click()
        expect(card.locator(".badge")).to_have_text("Ready")
        (home / "compiled" / "ace-step").mkdir(parents=True)
        (home / "compiled" / "ace-step" / "model.bin").write_bytes(bytes(3_000_000))
        expect(page.locator(".cache .badge")).to_have_text("3 MB")
        page.get_by_role("button", name="Clear the cache").click()
        expect(page.locator(".cache .badge")).to_have_text("Empty")

        page.get_by_role("button", name="Choose how a model runs").click()
        choose(page, "Engine, device and precision", "OpenVINO · CPU · int4")
        page.get_by_role("button", name="Remember").click()
        expect(card).to_contain_text("You asked for openvino, cpu and int4")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.locator(".doctor summary").click()
        expect(page.locator(".doctor pre")).to_contain_text("* OpenVINO · CPU · int4")
        look(page, "report")
        page.get_by_role("button", name="Copy the report").click()
        expect(page.get_by_text("Copied.")).to_be_visible()
        assert "Versions:" in page.evaluate("navigator.clipboard.readText()")
        if hasattr(process, "memory_maps"):
            assert not [mapped.path for mapped in process.memory_maps() if "libtorch" in mapped.path]
