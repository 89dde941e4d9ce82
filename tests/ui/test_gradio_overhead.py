"""A new Gradio could silently undo what `gradio_overhead.py` does."""

import re

import gradio as gr
import pytest
from fastapi import FastAPI
from playwright.sync_api import expect

from studio.ui.gradio_overhead import GRADIO_SCRIPTS, SCRIPT_EDITS, edited_script_routes, skip_event_statistics
from tests.support.browser import field, press
from tests.support.helpers import wait_until
from tests.support.service_fixtures import served_app


@pytest.mark.parametrize("name", SCRIPT_EDITS)
def test_each_edit_finds_exactly_one_place_in_its_script(name):
    (file,) = GRADIO_SCRIPTS.glob(name)
    script = file.read_text(encoding="utf-8")
    assert [len(re.findall(pattern, script)) for pattern in SCRIPT_EDITS[name]] == [1] * len(SCRIPT_EDITS[name])


def test_the_queue_has_the_settings_that_are_changed():
    assert vars(gr.Blocks(analytics_enabled=False)._queue).keys() >= {
        "sleep_when_free",
        "progress_update_sleep_when_free",
    }


def test_an_event_that_is_queued_as_the_stream_ends_gets_its_result(page):
    skip_event_statistics()
    with gr.Blocks(analytics_enabled=False) as blocks:
        box = gr.Textbox(label="Pressed")
        for name in ("First", "Second"):
            gr.Button(name).click(lambda name=name: name, None, box)
    (app := FastAPI()).include_router(edited_script_routes())
    held = []
    page.route("**/queue/data*", lambda route: held.append((route, route.fetch())), times=1)
    with served_app(gr.mount_gradio_app(app, blocks, "/", theme=gr.themes.Base(font="serif"))) as address:
        page.goto(f"http://{address}")
        press(page, "First")
        wait_until(lambda: page.wait_for_timeout(20) or held)
        with page.expect_request_finished(lambda request: "queue/join" in request.url):
            press(page, "Second")
        page.wait_for_timeout(200)  # for the client to read the event's id
        route, ended_stream = held[0]
        route.fulfill(response=ended_stream)
        expect(field(page, "Pressed")).to_have_value("Second", timeout=20_000)
