"""A new Gradio could silently undo what `gradio_overhead.py` does."""

import re

import gradio as gr
import pytest

from studio.ui.gradio_overhead import GRADIO_SCRIPTS, SCRIPT_EDITS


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
