"""Cutting a voice's excerpt, and fitting a transcript to it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.audio.excerpts import ExcerptCutter, to_mono
from studio.audio.levels import loudness, peak
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.text.alignment import find_transcribed_part

RATE = 8000


def recording(*seconds, noise=0.0):
    """Silence and sound by turns, starting with silence."""
    gate = np.concatenate([np.full(round(length * RATE), index % 2) for index, length in enumerate(seconds)])
    hiss = noise * np.random.default_rng(0).standard_normal(gate.size)
    return Audio((0.3 * np.sin(np.arange(gate.size) * 0.3) * gate + hiss).astype(np.float32)[None], RATE)


def sounds_at(audio, seconds):
    return abs(audio.samples[0, max(round(seconds * RATE) - 40, 0) : round(seconds * RATE) + 40]).max() > 0.2


@given(st.lists(st.tuples(st.floats(0.2, 3), st.floats(1.1, 6)), min_size=1, max_size=12), st.sampled_from([0, 0.01]))
def test_an_excerpt_suits_every_model_and_is_cut_at_pauses(turns, noise):
    audio = recording(*(seconds for turn in turns for seconds in turn), 0.5, noise=noise)
    excerpt = ExcerptCutter(audio, "memo").cut_best()
    assert 3 <= excerpt.audio.seconds <= 10
    assert not sounds_at(audio, excerpt.span.start_s)
    assert not sounds_at(audio, excerpt.span.end_s)
    assert loudness(excerpt.audio) == pytest.approx(-21, abs=1)


def test_a_sentence_is_preferred_to_a_clause():
    excerpt = ExcerptCutter(recording(0.3, 6, 0.7, 2, 0.15, 6, 0.7), "memo").cut_best()
    assert excerpt.span.end_s == pytest.approx(6.6, abs=0.05) or excerpt.span.start_s == pytest.approx(6.85, abs=0.05)


def test_speech_with_no_pause_is_cut_with_a_warning_and_ends_in_silence():
    excerpt = ExcerptCutter(recording(0.1, 40), "memo").cut_best()
    assert (7 <= excerpt.audio.seconds <= 10, excerpt.whole) == (True, False)
    assert "not cut at a pause" in excerpt.warnings[0]
    assert not excerpt.audio.samples[0, -400:].any()


def test_a_slammed_door_neither_hides_the_speech_nor_sets_its_level():
    audio = recording(12, 5, 1)
    audio.samples[0] *= 0.01
    audio.samples[0, 8000:8400] = 0.9
    excerpt = ExcerptCutter(audio, "memo").cut_best()
    assert (excerpt.span.start_s, excerpt.span.end_s) == pytest.approx((11.85, 17.3), abs=0.05)
    assert loudness(excerpt.audio) == pytest.approx(-21, abs=1)


def test_a_chosen_span_snaps_to_pauses_and_is_held_to_ten_seconds():
    cutter = ExcerptCutter(recording(1, 4, 1, 4, 1, 4, 1), "memo")
    snapped, held = cutter.cut_span(6.1, 10.1).span, cutter.cut_span(1, 16).span
    assert (snapped.start_s, snapped.end_s, held.end_s) == pytest.approx((5.85, 10.3, 10.3), abs=0.05)


def test_a_chosen_span_says_when_it_is_shortened_and_may_give_only_its_end():
    cutter = ExcerptCutter(recording(1, 4, 1, 4, 1, 4, 1), "memo")
    assert cutter.cut_span(1, 16).warnings == ("An excerpt lasts up to 10 s, so this one ends at 10.3 s.",)
    last = cutter.cut_span(None, 15.1)
    assert (last.span.start_s, last.span.end_s) == pytest.approx((5.85, 15.3), abs=0.05)
    assert last.warnings == cutter.cut_span(11, 99).warnings == cutter.cut_span(6.7, 9.5, snap_s=1).warnings == ()


@pytest.mark.parametrize(
    "span", [(None, 0), (-1, 3), (4, 2), (99, None), (5.05, 5.9), (float("nan"), 3), (1, float("nan"))]
)
def test_a_span_without_speech_is_refused(span):
    with pytest.raises(InputError):
        ExcerptCutter(recording(1, 4, 1, 4, 1), "memo").cut_span(*span)


@pytest.mark.parametrize("audio", [recording(2, 0.5, 2), Audio(np.full((2, 3 * RATE), 0.4, np.float32), RATE)])
def test_too_little_speech_is_refused(audio):
    with pytest.raises(InputError, match="memo has under 1 s of speech"):
        ExcerptCutter(to_mono(audio), "memo")


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, -1), (1, 1), (0.02, 1)])
def test_the_live_channel_is_the_voice(gains):
    voice = recording(0.2, 2).samples
    live = to_mono(Audio(voice * np.float32(gains)[:, None], RATE))
    assert abs(np.corrcoef(live.samples[0], voice[0])[0, 1]) > 0.999
    assert peak(live) > 0.8


@pytest.mark.parametrize(
    ("text", "heard", "part"),
    [
        (
            "One fine day, the ferry left at dawn. It never came back.",
            "The fairy left at dawn",
            "the ferry left at dawn.",
        ),
        (
            "Yes. Gulls circled the pier. Yes. Gulls circled the pier.",
            "girls circled the peer.",
            "Gulls circled the pier.",
        ),
        ("天刚亮，码头上已经有人。风从海面吹过来。", "马头上已经有人", "码头上已经有人。"),
        ("The ferry leaves at dawn, so pack a coat.", "a fairy leaf at dawn.", "The ferry leaves at dawn,"),
        ("We stayed at home and read.", "a fairy leaf at dawn.", None),
        ("A text about something else.", "The ferry left at dawn.", None),
        ("Words.", "", None),
        ("...", "Words.", None),
    ],
)
def test_the_users_own_words_are_kept_for_the_part_that_was_heard(text, heard, part):
    assert find_transcribed_part(text, heard) == part
