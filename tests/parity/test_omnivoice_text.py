"""The rules for text, against what the original computed."""

import pytest

from studio.catalog.cards import card_named
from studio.families.omnivoice.languages import language_ids
from studio.families.omnivoice.length import SpeakingRate, text_weight
from studio.families.omnivoice.lines import plan_raw_lines
from studio.families.omnivoice.prompt import PromptBuilder
from studio.families.omnivoice.text_rules import add_end_mark, split_into_chunks
from studio.families.omnivoice.unmasking import schedule
from studio.families.omnivoice.voice_design import format_instruct
from tests.families.omnivoice.conftest import folder  # noqa: F401
from tests.families.omnivoice.helpers import speak_options, text_cases

pytestmark = pytest.mark.pack
REFUSALS = {
    "conflict": "has one",
    "accent_with_dialect": "accent and a Chinese dialect",
    "unsupported": "cannot design",
}


@pytest.fixture(scope="module")
def prompter(folder):
    return PromptBuilder(folder / "tokenizer.json")


def request_of(case):
    """The options, and the tempo of the recording that `ref_frames` stands for."""
    given = dict(case["input"])
    frames = given.pop("ref_frames", None)
    return speak_options(**given), frames and SpeakingRate.from_recording(given["ref_text"], frames)


@pytest.mark.parametrize("case", text_cases("prompt"))
def test_prompt(prompter, case):
    options, tempo = request_of(case)
    (line,), instruct = plan_raw_lines(options, tempo), format_instruct(options.instruct or "", options.text)
    ids = prompter.ids(line.text, options.ref_text or "", line.language, instruct, options.denoise and bool(tempo))
    assert (ids, line.frames) == (case["expected"]["ids"], case["expected"]["frames"])


@pytest.mark.parametrize("case", text_cases("duration"))
def test_length(case):
    given, expected = case["input"], case["expected"]
    tempo = SpeakingRate.from_recording(given.get("ref_text", ""), given.get("ref_frames", 0))
    assert round(10 * text_weight(given["text"])) == expected["weight_x10"]
    assert tempo.frames(given["text"], given.get("speed", 1)) == expected["frames"]


@pytest.mark.parametrize("case", text_cases("language"))
def test_language(case):
    assert speak_options(**case["input"]).language == case["expected"]["id"]


@pytest.mark.parametrize("case", text_cases("language_ids"))
def test_the_card_lists_every_language(case):
    assert sorted(card_named("omnivoice").languages) == sorted(language_ids()) == sorted(case["expected"]["ids"])


@pytest.mark.parametrize("case", text_cases("instruct"))
def test_instruct(case):
    if "error" in case["expected"]:
        with pytest.raises(ValueError, match=REFUSALS[case["expected"]["error"]]):
            format_instruct(**case["input"])
    else:
        assert format_instruct(**case["input"]) == case["expected"]["instruct"]


@pytest.mark.parametrize("case", text_cases("ref_text"))
def test_a_transcript_is_closed(case):
    assert add_end_mark(case["input"]["ref_text"]) == case["expected"]["ref_text"]


@pytest.mark.parametrize("case", text_cases("split"))
def test_split(case):
    assert split_into_chunks(case["input"]["text"], case["input"]["max_chars"]) == case["expected"]["chunks"]


@pytest.mark.parametrize("case", text_cases("plan"))
def test_plan(case):
    lines = plan_raw_lines(*request_of(case))
    assert [(line.text, line.frames) for line in lines] == [
        (c["text"], c["frames"]) for c in case["expected"]["chunks"]
    ]


@pytest.mark.parametrize("case", text_cases("schedule"))
def test_schedule(case):
    given = case["input"]
    assert schedule(8 * given["frames"], given["steps"], given["t_shift"]) == case["expected"]["counts"]
