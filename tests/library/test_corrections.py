"""A transcript's corrections outlast a second window and a new transcription."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from studio.core.events import Segment, WordTime
from studio.library.corrections import carry_corrections
from studio.library.transcript import Transcript
from studio.library.transcripts import TranscriptLibrary

ID = "20260101-000000-0123abcd"
HEARD = "We sale at done with Shivon."


def transcript_of(*texts):
    """Each word lasts a second, and follows the one before it."""
    segments, clock = [], 0
    for text in texts:
        words = tuple(WordTime(word, clock + place, clock + place + 1) for place, word in enumerate(text.split()))
        segments.append(Segment(text, clock, clock := clock + len(words), words, "en"))
    return Transcript(ID, "memo.m4a", "2026-01-01T00:00:00+00:00", {}, "", "en", clock, tuple(segments), "", "", "")


@pytest.fixture
def library(tmp_path):
    (library := TranscriptLibrary(tmp_path)).save(transcript_of(HEARD, "Bring a coat."))
    return library


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        ("We sail at done with Shivon.", "We sale at dawn with Siobhan.", "We sail at dawn with Siobhan."),
        ("We sail at done with Shivon.", "We sail at dawn with Shivon.", "We sail at dawn with Shivon."),
        ("So we sale at done with Shivon.", "We sale at done.", "So we sale at done."),
    ],
)
def test_two_windows_that_change_different_words_both_have_their_way(library, first, second, merged):
    library.correct(ID, 0, first, HEARD)
    corrected = library.correct(ID, 0, second, HEARD)
    assert (corrected.segments[0].text, corrected.overruled) == (merged, {})


def test_a_correction_that_clashes_is_kept_beside_the_later_one(library, tmp_path):
    first, second = "We sail at dawn with Shivon.", "We sail at dusk with Shivon."
    library.correct(ID, 0, first, HEARD)
    for _ in range(2):  # a page sends it again if the answer was lost
        library.correct(ID, 0, second, HEARD)
    stored = TranscriptLibrary(tmp_path).require(ID)
    assert (stored.segments[0].text, stored.overruled) == (second, {0: [first]})
    assert library.correct(ID, 0, first, second).overruled == {}


def test_corrections_that_arrive_together_are_all_stored(library):
    with ThreadPoolExecutor() as pool:
        list(pool.map(library.correct, [ID, ID], [0, 1], ["One.", "Two."]))
    assert library.require(ID).text == "One. Two."


@pytest.mark.parametrize(
    "again",
    [
        ["Hello there.", "We sell at don with Chevonne.", "Bring a boat."],
        ["Hello there. We sell at don with Chevonne. Bring a boat."],
        ["Hello there. We sell", "at don with", "Chevonne. Bring a boat."],
    ],
)
def test_corrections_are_carried_into_a_transcript_that_is_cut_differently(again):
    earlier = replace(transcript_of("Hollow there.", HEARD, "Bring a coat."), corrections={1: "We sail at dawn."})
    carried = carry_corrections(earlier, transcript_of(*again))
    assert carried.text == "Hello there. We sail at dawn. Bring a boat."
    assert [word.start_s for word in carried.words] == sorted(word.start_s for word in carried.words)


def test_a_transcription_that_was_stopped_early_keeps_the_later_corrections():
    earlier = replace(transcript_of("One.", "Too.", "Tree."), corrections={2: "Three."})
    assert carry_corrections(earlier, transcript_of("One.")).text == "One. Three."
