"""This test makes an audiobook of chosen chapters in Chromium, with a fake runner in place of a model."""

import zipfile

from playwright.sync_api import expect

from tests.support.browser import MARKUP, choose, drop, field, look, open_tab, press, read_forms
from tests.support.helpers import wait_until
from tests.support.meter import assert_fit_for_acx
from tests.support.narration import cover_colour, picture, tags_of, write_epub
from tests.support.service_fixtures import served


def test_two_ticked_chapters_become_an_m4b_with_a_cover_and_two_mp3s_for_acx(runner, bare_services, page, tmp_path):
    pages = {f"{name}.xhtml": f"<h2>{name}</h2><p>The tide was at {name}.</p>" for name in ("Ebb", "Flood", "Slack")}
    book = write_epub(tmp_path / "tides.epub", pages, {name: name.removesuffix(".xhtml") for name in pages})
    (cover := tmp_path / "cover.png").write_bytes(picture("green"))
    card = page.locator(".card.narration")

    def download(label):
        card.get_by_role("button", name=f"Make {label}", exact=True).click()
        with page.expect_download() as started:
            card.get_by_role("link", name=f"Download as {label}", exact=True).click()
        started.value.save_as(path := tmp_path / started.value.suggested_filename)
        return path

    with served(bare_services) as address:
        page.goto(f"http://{address}")
        open_tab(page, "Narration")
        drop(page, book)
        field(page, "Read chapter 1").uncheck()
        field(page, "Title of chapter 3").fill(MARKUP)
        field(page, "Read by").fill("Gran")
        page.locator("#narration-book [type=file]").set_input_files(book)
        expect(page.locator("#narration-book")).to_contain_text("tides.epub is not a picture")
        page.locator("#narration-book [type=file]").set_input_files(cover)
        expect(page.get_by_alt_text("The cover")).to_have_js_property("naturalWidth", 30)
        page.get_by_role("button", name="Loudness and music").click()
        choose(page, "Loudness", "ACX")
        read_forms(page)
        forms = bare_services.paths.forms
        wait_until(lambda: page.wait_for_timeout(50) or any("acx" in one.read_text() for one in forms.glob("narr*")))

        page.reload()
        expect(field(page, "Title of chapter 3")).to_have_value(MARKUP)
        expect(field(page, "Read chapter 1")).not_to_be_checked()
        expect(page.locator("#narration-preview")).to_contain_text("4 passages in 2 chapters")
        press(page, "Narrate")
        m4b, chapters = download("M4B"), download("MP3 chapters")
        expect(card.locator(".measured tr").filter(has_text=".mp3")).to_contain_text(["Yes", "Yes"])
        look(page, "audiobook")
        assert page.title() == "Tonewright"

    assert (m4b.name, cover_colour(m4b), tags_of(m4b)["composer"]) == ("Tides & Times.m4b", "g", "Gran")
    with zipfile.ZipFile(chapters) as archive:
        archive.extractall(tmp_path / "chapters")
    files = sorted((tmp_path / "chapters").iterdir())
    assert [(file.name[:3], tags_of(file)["title"]) for file in files] == [("02 ", "Flood"), ("03 ", MARKUP)]
    for file in files:
        assert_fit_for_acx(file)
