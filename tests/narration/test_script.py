"""Which of a manuscript's words reach the script."""

import pytest

from studio.documents.manuscript import TextBlock
from studio.narration.script import build_script
from studio.speech.options import SpeechOptions


@pytest.mark.parametrize(
    ("paragraphs", "spoken"),
    [
        (["<think>Is it open?", "Yes.</think>The shop opens."], "The shop opens."),
        (["It began. <think> She waited.", "It ended."], "It began. She waited. It ended."),
        (["<think>Hm.</think>It began.", "<think>She waited.", "It ended."], "It began. She waited. It ended."),
    ],
)
def test_only_reasoning_that_is_closed_is_left_out(paragraphs, spoken):
    blocks = {str(number): TextBlock(text) for number, text in enumerate(paragraphs)}
    script = build_script(blocks, {"": SpeechOptions.example({})}, "")
    assert " ".join(line.passage.spoken for line in script.lines) == spoken
