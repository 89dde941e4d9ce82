"""Pause marks and a language model's reasoning, in any text that is spoken."""

import pytest

from studio.core.errors import InputError
from studio.speech.options import SpeechOptions
from studio.text.passages import SENTENCE_S, PassageRules
from studio.text.reading import PassageSplitter, prepare_speech

PAUSED = (
    '[pause 2s] One. [pause 100ms] Two, [Pause: 1,5 s][pause] three.\n\n<break time="0s"/>Four. Five. [pause 1 min]'
)


@pytest.mark.parametrize("rewrite", [True, False])
def test_marks_replace_the_usual_pauses_and_are_not_spoken(rewrite):
    reading = prepare_speech(PAUSED, "en", PassageRules(joins_sentences=True), rewrite)
    said = [(passage.spoken.rstrip(".,"), passage.pause_s) for passage in reading.passages]
    assert said == [("One", 0.1), ("Two", 2.5), ("three", 0), ("Four. Five", 60)]
    assert (reading.opening_pause_s, reading.warnings) == (2, ())
    assert "".join(passage.written for passage in reading.passages) == PAUSED


def test_marks_are_found_wherever_the_deltas_are_cut():
    text = f"<think>Wait [pause 9s] and see.</think>{PAUSED} [not one] <b"

    def passages(*deltas):
        splitter = PassageSplitter("en", PassageRules())
        found = [passage for delta in deltas for passage in splitter.feed(delta)] + splitter.flush()
        return [passage for passage in found if passage.spoken or passage.has_marked_pause]

    assert all(passages(text[:cut], text[cut:]) == passages(text) for cut in range(len(text)))
    assert passages(*text) == passages(text)


def test_a_marked_pause_keeps_its_length_at_any_speed():
    options = SpeechOptions(text="One. [pause 3s] Two.", speed=2)
    assert [passage.pause_s / options.speed for passage in options.reading().passages] == [3, SENTENCE_S / 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Wait [pause 2h] now.", r"\[pause 2h\]"), ("Wait [pause 400s] " * 2, "add up"), ("[pause]", "nothing to say")],
)
def test_pauses_that_cannot_be_made_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        SpeechOptions.parse({"text": text})


def test_reasoning_is_left_out_with_a_warning_but_a_mention_of_its_tag_hides_nothing():
    def read(text, rewrite=True):
        reading = prepare_speech(text, "en", PassageRules(), rewrite)
        return " ".join(passage.spoken for passage in reading.passages), " ".join(reading.warnings)

    words, warnings = read(f"<thinking>{'It may be shut. ' * 100}</thinking>\n\nIt is open.")
    assert (words, "reasoning" in warnings) == ("It is open.", True)
    words, warnings = read("Yes. <think>But is it?")
    assert (words, "never closed" in warnings) == ("Yes.", True)
    assert read("Models write a <think> tag. Then they answer.")[0].endswith("Then they answer.")
    assert "Hm" in read("<think>Hm.</think> Yes.", rewrite=False)[0]
