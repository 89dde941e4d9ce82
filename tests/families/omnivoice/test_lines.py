"""Tests of how a text is split into lines, and of their lengths."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.core.errors import InputError
from studio.families.omnivoice.length import FRAME_SAMPLES, FRAMES_PER_S, SAMPLE_RATE, SpeakingRate
from studio.families.omnivoice.lines import plan_lines, plan_raw_lines
from studio.families.omnivoice.text_rules import add_end_mark, clean_text, split_into_chunks
from tests.families.omnivoice.helpers import patch_passages, speak_options
from tests.support.helpers import is_one_sentence

SENTENCE = "The keeper climbed the tower at six, as he did every evening of the year."


def letters(*texts):
    return "".join("".join(texts).split())


def test_a_line_break_is_a_space():
    assert clean_text("one\ntwo\r\nthree") == "one two three"


@pytest.mark.parametrize("whole", ["3.50", "1,000", "10:30", "e.g. this", "i.e. that", "v3.2.1"])
def test_no_chunk_ends_inside_a_number_or_abbreviation(whole):
    assert split_into_chunks(f"Take {whole} now. Then go.", 1) == [f"Take {whole} now.", "Then go."]


@pytest.mark.parametrize("clauses", [["नदी बह रही थी।", "बच्चे खेल रहे थे।"], ["صباح الخير،", "كيف حالك؟", "أنا بخير۔"]])
def test_other_scripts_stops_end_clauses_and_transcripts(clauses):
    assert split_into_chunks(" ".join(clauses), 1) == clauses
    assert [add_end_mark(clause) for clause in clauses] == clauses


@pytest.mark.parametrize("unit", ["and so on ", "วันนี้อากาศดี", "天亮了", "I [R EH1 D] it "])
def test_a_text_with_no_marks_is_still_cut(unit):
    texts, frames = zip(
        *((line.text, line.frames) for line in plan_raw_lines(speak_options(unit * 150), None)), strict=True
    )
    assert max(frames) <= 16 * FRAMES_PER_S
    assert letters(*texts) == letters(unit * 150)
    assert all(text.count("[") == text.count("]") for text in texts)


@given(st.text('ab 1.,:"。天\n[]', max_size=80), st.integers(0, 30), st.integers(1, 40))
def test_chunks_lose_nothing(text, most, longest):
    assert letters(*split_into_chunks(text, most, lambda piece: len(piece) > longest)) == letters(text)


def test_speed_is_applied_once_to_every_passage(monkeypatch):
    patch_passages(monkeypatch, *[SENTENCE] * 3)
    assert [line.frames for line in plan_lines(speak_options(speed=1.5), None)] == [
        SpeakingRate().frames(SENTENCE, 1.5)
    ] * 3


@pytest.mark.parametrize("duration", [0.9, 7.77, 12, 59.99])
@pytest.mark.parametrize("tempo", [None, SpeakingRate(0.3)])
def test_a_duration_is_met_to_the_sample(monkeypatch, duration, tempo):
    patch_passages(monkeypatch, "Hi", SENTENCE, SENTENCE * 2)
    lines = plan_lines(speak_options(duration=duration), tempo)
    assert sum(line.before + line.frames * FRAME_SAMPLES + line.after for line in lines) == round(
        duration * SAMPLE_RATE
    )
    assert 0 < lines[0].frames < lines[1].frames
    assert lines[-1].after > 0


@pytest.mark.parametrize(
    ("asked", "expected"), [(None, ["pl", "arb", None]), ("German", ["de", "de", "de"])], ids=["detected", "given"]
)
def test_a_detected_language_is_used_if_none_is_given_and_the_model_has_it(monkeypatch, asked, expected):
    patch_passages(monkeypatch, *[SENTENCE] * 3, languages=["pl", "ar", "la"])
    assert [line.language for line in plan_lines(speak_options(language=asked), None)] == expected


def test_a_passage_that_a_slow_voice_draws_out_is_cut(monkeypatch):
    patch_passages(monkeypatch, passage := " ".join([SENTENCE] * 4))
    lines = plan_lines(speak_options(), SpeakingRate(0.2))
    assert max(line.frames for line in lines) <= 16 * FRAMES_PER_S
    assert " ".join(line.text for line in lines) == passage


def test_one_word_is_closed_short_and_followed_by_silence():
    (line,) = plan_lines(speak_options("Thanks"), SpeakingRate.from_recording("The morning train was late again.", 60))
    assert line.text == "Thanks."
    assert line.after >= SAMPLE_RATE // 10
    assert line.before + line.frames * FRAME_SAMPLES + line.after < 3 * SAMPLE_RATE


def test_sounds_and_pronunciations_reach_the_model():
    (english,) = plan_lines(speak_options("Oh [laughter] I [R EH1 D] it."), None)
    (chinese,) = plan_lines(speak_options("这条路很CHANG2。"), None)
    assert (english.text, chinese.text) == ("Oh [laughter] I [R EH1 D] it.", "这条路很CHANG2。")


def test_an_endless_line_is_refused():
    with pytest.raises(InputError, match="transcript") as refusal:
        plan_raw_lines(speak_options("天"), SpeakingRate(0.0005))
    assert is_one_sentence(refusal.value)
