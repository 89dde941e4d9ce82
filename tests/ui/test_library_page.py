"""These tests rename, find and delete takes, LoRAs and voices in Chromium. No model runs."""

import socket
import threading
from contextlib import closing

import pytest
import uvicorn
from PIL import Image
from playwright.sync_api import expect

from studio.app.services import Services
from studio.audio.encoding import encode
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.server.app import create_app
from tests.support.browser import MARKUP, choose, drop, field, look, open_tab, press
from tests.support.checkpoint import write_lora
from tests.support.helpers import tone, wait_until
from tests.support.probe import probe_tags
from tests.support.takes import add_voice, make_take, rename_voice


@pytest.fixture(scope="module")
def services(tmp_path_factory, models):
    with closing(
        Services(Paths(tmp_path_factory.mktemp("home"), models), PlanPreference("torch", "cpu", "fp32"))
    ) as opened:
        yield opened


@pytest.fixture(scope="module")
def address(services):
    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as listener:
        patch.setenv("GRADIO_TEMP_DIR", "")  # the page sets it for the whole process
        server = uvicorn.Server(uvicorn.Config(create_app(services), log_level="warning", timeout_graceful_shutdown=1))
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        wait_until(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


def answer_dialog(page, button, reply):
    """Press a button, answer its dialog with a text, True or False, and return the question."""
    asked = []

    def on_dialog(dialog):
        asked.append(dialog.message)
        dialog.accept(reply if isinstance(reply, str) else None) if reply else dialog.dismiss()

    page.once("dialog", on_dialog)
    button.click()
    while not asked:
        page.wait_for_timeout(20)
    return asked[0]


def test_takes_are_told_apart_renamed_found_and_deleted_and_keep_their_voice(services, address, page, tmp_path):
    song = make_take(services, "music", tags="rock", lyrics="Midnight at the café", lora="example/lora")
    for _ in range(2):
        make_take(services, "retake", source=song.id)
    add_voice(services, "Gran"), add_voice(services, "Bob", 4)
    speech = make_take(services, "speak", "omnivoice", text="The kettle is on.", voice="Gran")
    rename_voice(services, "Gran", "Nana"), rename_voice(services, "Bob", "Gran")
    services.resolver.defaults.choose("omnivoice", "Nana")
    page.goto(address)
    open_tab(page, "Library")
    cards, search = page.locator("#library-feed .take"), page.get_by_role("searchbox")
    titles = cards.locator("h3")
    versions = [f"Midnight at the café{end}" for end in (" (retake 2)", " (retake)", "")]
    expect(titles).to_have_text(["The kettle is on.", *versions])
    expect(cards.first).to_contain_text("OmniVoice · Nana")
    for words, found in (
        ("rock midnight cafe", versions),
        ("nana", ["The kettle is on."]),
        ("lora retake", versions[:2]),
    ):
        search.fill(words)
        expect(titles).to_have_text(found)

    search.fill("")
    expect(cards).to_have_count(4)
    answer_dialog(page, cards.last.get_by_role("button", name="Rename"), MARKUP)
    expect(titles.last).to_have_text(MARKUP)
    cards.last.locator("summary").click()
    look(page, "library-renamed")
    question = answer_dialog(page, cards.last.get_by_role("button", name="Delete"), True)
    assert f"“{MARKUP}” for good? 2 takes were made from it: “{versions[1]}” and “{versions[0]}”" in question
    expect(cards).to_have_count(3)

    cards.first.get_by_role("button", name="Reuse settings").click()
    expect(page.locator("#voice-panel h3")).to_have_text("Nana")
    page.locator("#voices-feed .voice", has_text="Bob speaking").get_by_role("button", name="Use or edit").click()
    expect(page.locator("#voice-panel h3")).to_have_text("Gran")
    open_tab(page, "Library")
    drop(page, speech.export(tmp_path / "kettle.mp3"))
    expect(page.locator("#voice-panel h3")).to_have_text("Nana")
    nana = page.locator("#voices-feed .voice", has_text="Nana")
    assert "It is the default voice" in answer_dialog(page, nana.get_by_role("button", name="Delete"), True)
    expect(page.locator("#voices-feed")).to_contain_text("Removed Nana, which was the default voice")
    expect(page.locator("#cloning-feed .take")).to_contain_text("OmniVoice · Gran (deleted)")

    for name, level in (("demo.wav", 0.3), ("other.wav", 0.2), ("copy.wav", 0.3)):
        (tmp_path / name).write_bytes(encode(tone(1, level=level), ".wav", "", ""))
        open_tab(page, "Library")
        drop(page, tmp_path / name)
        expect(page.locator("#rework-source h3")).to_have_text(f"Source: {name.replace('copy', 'demo')}")
    assert len(services.takes.list_newest(9, tasks=["import"])) == 2


def test_queued_cards_differ_and_a_lora_is_renamed_and_removed_once_it_is_free(services, address, page):
    write_lora(services.paths.loras / "rap.safetensors")
    make_take(services, "music", lyrics="One more time", lora="rap")
    services.queue.add(Job("other", "", lambda job: wait_until(lambda: job.stopping, 600)))
    for seed in (7, 8):
        services.renderer.submit(
            services.resolver.resolve(
                Recipe("music", None, {"tags": "funk", "lora": "rap", "seed": seed, "duration": 5})
            )
        )
    try:
        page.goto(address)
        open_tab(page, "Text to music")
        jobs = page.locator("#music-feed .job")
        expect(jobs).to_contain_text([f"Song of 5 s · seed {seed} · LoRA rap · funk" for seed in (7, 8)])
        expect(jobs).to_contain_text(["number 1 in the queue", "number 2 in the queue"])
        choose(page, "LoRA", "rap")
        page.get_by_role("button", name="Rename or remove").filter(visible=True).click()
        field(page, "New name of the LoRA").fill("Old school")
        press(page, "Rename the LoRA")
        expect(page.get_by_text("A take is being made with rap")).to_be_visible()
        look(page, "queue-and-loras")
    finally:
        services.queue.stop()
    press(page, "Rename the LoRA")
    expect(field(page, "LoRA")).to_have_value("Old school")
    take, remove = page.locator("#music-feed .take").first, page.get_by_role("button", name="Remove the LoRA")
    expect(take).to_contain_text("LoRA Old school ·")
    answer_dialog(page, remove, False)
    page.wait_for_timeout(300)
    assert "Old school" in services.loras.names()
    assert "Delete the LoRA Old school for good?" in answer_dialog(page, remove, True)
    expect(take).to_contain_text("LoRA Old school (removed)")
    expect(field(page, "LoRA")).to_have_value("none")
    assert not list(services.paths.loras.iterdir())


def test_a_song_is_exported_with_its_tags_and_the_artist_is_remembered(services, address, page, tmp_path):
    song = make_take(services, "music", audio=tone(2), lyrics="[verse]\nRain on the roof\nWind at the door")
    services.takes.rename(song.id, MARKUP)
    Image.new("RGB", (60, 40), "teal").save(tmp_path / "art.png")
    (tmp_path / "notes.png").write_text("These are notes.")
    dialog = page.get_by_role("dialog")

    def open_dialog():
        open_tab(page, "Library")
        page.locator("#library-feed .take").first.get_by_role("button", name="Export").click()

    page.goto(address)
    open_dialog()
    with page.expect_response("**/page/artist"):
        dialog.get_by_label("Artist").fill('Zoë "Z" <b>')
    page.reload()
    open_dialog()
    expect(dialog.get_by_label("Artist")).to_have_value('Zoë "Z" <b>')
    expect(dialog.get_by_label("Title")).to_have_value(MARKUP)
    page.keyboard.press("Escape")
    expect(page.locator("#export")).to_have_count(0)

    open_dialog()
    dialog.get_by_label("Title").fill("Rain 雨")
    dialog.get_by_label("Artist").fill("Zoë")
    dialog.get_by_label("Fade-out").fill("9")
    press(page, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("at most 2 s")
    dialog.get_by_label("Fade-out").fill("1.5")
    dialog.get_by_label("Cover picture").set_input_files(tmp_path / "notes.png")
    press(page, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("notes.png is not a picture")
    drop(page, tmp_path / "art.png")
    expect(dialog.locator("img")).to_be_visible()
    dialog.get_by_label("Include the settings").uncheck()
    look(page, "export")
    with page.expect_download() as download:
        press(page, "Save")
    assert download.value.suggested_filename == "Zoë - Rain 雨.mp3"
    download.value.save_as(tmp_path / "saved.mp3")
    tags, picture = probe_tags(tmp_path / "saved.mp3")
    assert tags.items() >= {"title": "Rain 雨", "artist": "Zoë", "lyrics": "Rain on the roof\nWind at the door"}.items()
    assert ("comment" in tags, picture.size) == (False, (60, 40))
    expect(page.locator("#export")).to_have_count(0)
