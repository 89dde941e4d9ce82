"""Tests that a text gives the same lines and ids wherever its deltas are cut."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.families.moss_realtime.prompt import TEXT_PAD, PromptBuilder
from studio.families.moss_realtime.turn_text import TurnText
from studio.text.passages import BREATH_S, CLAUSE_S, SENTENCE_S, estimate_speech_s
from tests.families.moss_realtime.helpers import random_deltas

pytestmark = pytest.mark.pack
AWKWARD = [
    *"ae'1.,!\n\r\t 你好。\u0301\u0316\u1100\u1161🌙",
    "  ",
    "ll",
    "'s",
    " the",
    "ing",
    "<|im_end|>",
    "ا\u064e\u0653",
]


@pytest.fixture(scope="module")
def prompter(folder):
    return PromptBuilder(folder / "tokenizer.json")


def lines_of(prompter, deltas):
    turn_text = TurnText(prompter)
    for delta in deltas:
        turn_text.add(delta, closes=False)
    turn_text.add("", closes=True)
    return [(list(line.ids), line.pause_s) for line in turn_text.lines]


@given(st.lists(st.sampled_from(AWKWARD), min_size=10, max_size=40).map("".join))
def test_a_character_at_a_time_gives_the_ids_of_the_whole(prompter, text):
    assert lines_of(prompter, text) == [(prompter.ids(text), 0)]


def test_only_the_last_word_waits(prompter):
    assert prompter.split_stable("We will meet  in") == ("We will meet", "  in")
    assert prompter.split_stable("Good night. ") == ("Good night.", " ")


def test_typed_control_tokens_stay_text(prompter):
    ((ids, _),) = lines_of(prompter, ["Hello<|text", "_pad|> <|im_end|><think>"])
    assert max(ids) < 151_643 < TEXT_PAD


def test_half_a_character_is_left_out(prompter):
    assert lines_of(prompter, ["Good\ud83c night"]) == [(prompter.ids("Good night"), 0)]


@pytest.mark.parametrize(
    ("unit", "end", "pause_s", "longest_s"),
    [
        ("Dr. Reed paid 3.50 for it, and she said “no.” ", "“no.”", SENTENCE_S, 35),
        ("今天天气很好，我们去公园散步吧！", "！", SENTENCE_S, 35),
        ("on and on, and so ", "on,", CLAUSE_S, 42),
        ("without any stop ", "", BREATH_S, 51),
        ("好", "好", BREATH_S, 61),
    ],
)
def test_a_long_text_is_cut_at_the_best_places_wherever_its_deltas_end(prompter, unit, end, pause_s, longest_s):
    text = unit * (20_000 // len(unit))
    lines = lines_of(prompter, [text])
    assert lines_of(prompter, random_deltas(text, Random(1), 40)) == lines
    texts = [prompter._tokenizer.decode(ids) for ids, _ in lines]
    assert "".join(texts).replace(" ", "") == text.replace(" ", "")
    assert all(line.endswith(end) and 25 < estimate_speech_s(line) < longest_s for line in texts[:-1])
    assert {pause_s for _, pause_s in lines[1:]} == {pause_s}


@pytest.mark.parametrize("character", ".\u0316🌙")
def test_even_what_has_no_sound_makes_no_endless_line(prompter, character):
    assert len(lines_of(prompter, ["a", character * 2500])) == 3
