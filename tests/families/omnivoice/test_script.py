"""From a text to lines and their lengths."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.core.errors import InputError
from studio.families.omnivoice.length import FRAME, FRAMES_PER_S, RATE, Tempo
from studio.families.omnivoice.script import raw_lines, studio_lines
from studio.families.omnivoice.writing import chunks, cleaned, closed
from tests.families.omnivoice.helpers import asking, reading
from tests.support.helpers import is_one_sentence

SENTENCE = "The keeper climbed the tower at six, as he did every evening of the year."


def letters(*texts):
    return "".join("".join(texts).split())


def test_a_line_break_is_a_space():
    assert cleaned("one\ntwo\r\nthree") == "one two three"


@pytest.mark.parametrize("whole", ["3.50", "1,000", "10:30", "e.g. this", "i.e. that", "v3.2.1"])
def test_no_chunk_ends_inside_a_number_or_abbreviation(whole):
    assert chunks(f"Take {whole} now. Then go.", 1) == [f"Take {whole} now.", "Then go."]


@pytest.mark.parametrize("clauses", [["नदी बह रही थी।", "बच्चे खेल रहे थे।"], ["صباح الخير،", "كيف حالك؟", "أنا بخير۔"]])
def test_other_scripts_stops_end_clauses_and_transcripts(clauses):
    assert chunks(" ".join(clauses), 1) == clauses
    assert [closed(clause) for clause in clauses] == clauses


@pytest.mark.parametrize("unit", ["and so on ", "วันนี้อากาศดี", "天亮了", "I [R EH1 D] it "])
def test_a_text_with_no_marks_is_still_cut(unit):
    texts, frames = zip(*((line.text, line.frames) for line in raw_lines(asking(unit * 150), None)), strict=True)
    assert max(frames) <= 16 * FRAMES_PER_S
    assert letters(*texts) == letters(unit * 150)
    assert all(text.count("[") == text.count("]") for text in texts)


@given(st.text('ab 1.,:"。天\n[]', max_size=80), st.integers(0, 30), st.integers(1, 40))
def test_chunks_lose_nothing(text, most, longest):
    assert letters(*chunks(text, most, lambda piece: len(piece) > longest)) == letters(text)


def test_speed_is_applied_once_to_every_passage(monkeypatch):
    reading(monkeypatch, *[SENTENCE] * 3)
    assert [line.frames for line in studio_lines(asking(speed=1.5), None)] == [Tempo().frames(SENTENCE, 1.5)] * 3


@pytest.mark.parametrize("duration", [0.9, 7.77, 12, 59.99])
@pytest.mark.parametrize("tempo", [None, Tempo(0.3)])
def test_a_duration_is_met_to_the_sample(monkeypatch, duration, tempo):
    reading(monkeypatch, "Hi", SENTENCE, SENTENCE * 2)
    lines = studio_lines(asking(duration=duration), tempo)
    assert sum(line.before + line.frames * FRAME + line.after for line in lines) == round(duration * RATE)
    assert 0 < lines[0].frames < lines[1].frames
    assert lines[-1].after > 0


@pytest.mark.parametrize(
    ("asked", "expected"), [(None, ["pl", "arb", None]), ("German", ["de", "de", "de"])], ids=["detected", "given"]
)
def test_a_detected_language_is_used_if_none_is_given_and_the_model_has_it(monkeypatch, asked, expected):
    reading(monkeypatch, *[SENTENCE] * 3, languages=["pl", "ar", "la"])
    assert [line.language for line in studio_lines(asking(language=asked), None)] == expected


def test_a_passage_that_a_slow_voice_draws_out_is_cut(monkeypatch):
    reading(monkeypatch, passage := " ".join([SENTENCE] * 4))
    lines = studio_lines(asking(), Tempo(0.2))
    assert max(line.frames for line in lines) <= 16 * FRAMES_PER_S
    assert " ".join(line.text for line in lines) == passage


def test_one_word_is_closed_short_and_followed_by_silence():
    (line,) = studio_lines(asking("Thanks"), Tempo.of("The morning train was late again.", 60))
    assert line.text == "Thanks."
    assert line.after >= RATE // 10
    assert line.before + line.frames * FRAME + line.after < 3 * RATE


def test_sounds_and_pronunciations_reach_the_model():
    (english,) = studio_lines(asking("Oh [laughter] I [R EH1 D] it."), None)
    (chinese,) = studio_lines(asking("这条路很CHANG2。"), None)
    assert (english.text, chinese.text) == ("Oh [laughter] I [R EH1 D] it.", "这条路很CHANG2。")


def test_an_endless_line_is_refused():
    with pytest.raises(InputError, match="transcript") as refusal:
        raw_lines(asking("天"), Tempo(0.0005))
    assert is_one_sentence(refusal.value)
