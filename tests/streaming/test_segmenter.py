"""Tests that the words a stream's model is given do not depend on where the deltas are cut."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.catalog.cards import cards_for
from studio.streaming.segmenter import TurnPause, TurnSegmenter

CASES = [
    (
        ["This is *", "*very imp", "ortant*", "*: set max", "_retry_count to three."],
        "This is very important: set max retry count to three.",
    ),
    (["A ticket costs $", "7", ".", "25", " today"], "A ticket costs seven dollars and twenty-five cents today"),
    (["Done!", " 🎉🎉", "", "...", " Anything else?"], "Done! Anything else?"),
]
LONGER = (
    "Well, Dr. Lee paid $1,200.50 on 3/4/2025.\n\n- *One*: see `a_b`\n- Two, at 9:30 a.m.\n\n# Next\nIs it 5 km?! " * 3
)
MODELS = {card.id: card.options("speak") for card in cards_for("speak")}


def segment_deltas(model, deltas, **options):
    voice = {"voice": "any"} if MODELS[model].CAN_CLONE else {}
    segmenter = TurnSegmenter(MODELS[model].parse({"text": "Hello.", **voice, **options}))
    return [
        segment.chunk
        for segment in (*(segment for delta in deltas for segment in segmenter.feed(delta)), *segmenter.flush())
    ]


def words(said):
    return [chunk.passage.spoken for chunk in said if chunk.passage]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("deltas", "expected"), CASES)
def test_deltas_are_spoken_as_the_whole_text_is(model, deltas, expected):
    assert " ".join(words(segment_deltas(model, deltas))) == expected


@given(st.sampled_from(list(MODELS)), st.sampled_from([LONGER, *("".join(d) for d, _ in CASES)]), st.data())
def test_any_cuts_give_the_same_chunks(model, text, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=60)))
    said, whole = (
        segment_deltas(model, [text[a:b] for a, b in pairwise([0, *cuts, len(text)])]),
        segment_deltas(model, [text]),
    )
    assert [vars(chunk) for chunk in said] == [vars(chunk) for chunk in whole]


def test_the_first_clause_goes_alone_before_its_sentence_ends():
    segmenter = TurnSegmenter(MODELS["piper"].parse({"text": "Hello."}))
    assert words(segment.chunk for segment in segmenter.feed("When the tide went out, we walked")) == [
        "When the tide went out,"
    ]


def test_a_model_that_takes_deltas_gets_one_turn():
    said = segment_deltas("moss-realtime", ["It is 5 km. 很好。", "谢谢。"])
    assert "".join(chunk.text for chunk in said) == "It is five kilometers. 很好。谢谢。"
    assert [chunk.opens for chunk in said] == [chunk.closes for chunk in reversed(said)] == [True, False, False, False]
    assert [chunk.text for chunk in segment_deltas("moss-realtime", ["It i", "s 5"], rewrite=False)] == [
        "It i",
        "s 5",
        "",
    ]


@pytest.mark.parametrize("rewrite", [True, False])
@pytest.mark.parametrize("model", MODELS)
def test_a_pause_mark_closes_the_utterance_and_is_not_given_to_the_model(model, rewrite):
    voice = {"voice": "any"} if MODELS[model].CAN_CLONE else {}
    segmenter = TurnSegmenter(MODELS[model].parse({"text": "Hello.", "rewrite": rewrite, **voice}))
    segments = [*(segment for delta in "Wait. [pause 2s] Go." for segment in segmenter.feed(delta)), *segmenter.flush()]
    at = segments.index(TurnPause(2))
    before, after = ("".join(one.chunk.text for one in part).strip() for part in (segments[:at], segments[at + 1 :]))
    assert (before, after) == ("Wait.", "Go.")
    assert segments[at - 1].chunk.closes
    assert segments[at + 1].chunk.opens
