import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from studio.core.errors import InputError, NewerFormatError, StudioError
from studio.core.events import Segment, WordTime
from studio.library.transcript import Transcript, format_transcript
from studio.library.transcripts import TranscriptLibrary


def segment(text, start_s):
    words = [WordTime(word, start_s + index, start_s + index + 0.5) for index, word in enumerate(text.split())]
    return Segment(text, start_s, words[-1].end_s, tuple(words), "en", (1, 2))


HEARD = (segment("The fairy leaves.", 1), segment("Um.", 5), segment("Tea <b> & cake.", 3600))
TRANSCRIPT = Transcript(
    "20260101-120000-0123abcd", "memo", "2026-01-01T12:00:00", {}, "memo.wav", "en", 3700, HEARD, "torch", "cpu", "fp32"
)


@pytest.fixture
def library(tmp_path):
    (library := TranscriptLibrary(tmp_path)).save(TRANSCRIPT)
    return library


def test_corrections_outlast_a_restart_and_a_rename_and_reach_every_format(library, tmp_path):
    assert library.all() == [TRANSCRIPT]
    library.correct(TRANSCRIPT.id, 0, " The ferry\nleaves. ")
    library.correct(TRANSCRIPT.id, 1, "")
    library.rename(TRANSCRIPT.id, "Harbour")
    (stored,) = TranscriptLibrary(tmp_path).all()
    assert (stored.title, stored.heard) == ("Harbour", HEARD)
    assert stored.words[1] == WordTime("ferry", 2, 2.5)
    assert format_transcript(stored, ".txt") == "The ferry leaves.\nTea <b> & cake.\n"
    assert format_transcript(stored, ".srt").startswith(
        "1\n00:00:01,000 --> 00:00:03,500\nThe ferry leaves.\n\n2\n01:00"
    )
    assert "Tea &lt;b&gt; &amp; cake." in format_transcript(stored, ".vtt")
    exported = json.loads(stored.export(tmp_path / "out.JSON").read_bytes())
    assert exported["segments"][0] == {"text": "The ferry leaves.", "start": 1, "end": 3.5}
    assert library.correct(TRANSCRIPT.id, 0, HEARD[0].text).corrections == {1: ""}


def test_corrections_made_at_once_are_all_kept(library, tmp_path):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda index: TranscriptLibrary(tmp_path).correct(TRANSCRIPT.id, index, "Mine."), range(3)))
    assert library.require(TRANSCRIPT.id).text == "Mine. Mine. Mine."


@pytest.mark.parametrize(("content", "error"), [('{"format": 99}', NewerFormatError), ('{"format": 1', StudioError)])
def test_a_record_that_cannot_be_read_is_left_as_it_is(library, content, error):
    (record := library.folder_of(TRANSCRIPT.id) / "transcript.json").write_text(content)
    with pytest.raises(error):
        library.correct(TRANSCRIPT.id, 0, "Other words.")
    assert (library.all(), record.read_text()) == ([], content)


def test_bad_requests_change_nothing(library, tmp_path):
    (source := tmp_path / "sound.txt").write_text("a recording with an odd name")
    for request in (
        lambda: library.correct(TRANSCRIPT.id, -1, "Words"),
        lambda: library.correct(TRANSCRIPT.id, 0, "long " * 1000),
        lambda: library.rename(TRANSCRIPT.id, " "),
        lambda: library.remove(".."),
        lambda: TRANSCRIPT.export(tmp_path / "out.wav"),
        lambda: replace(TRANSCRIPT, source=str(source)).export(source),
    ):
        with pytest.raises(InputError):
            request()
    assert library.all() == [TRANSCRIPT]
    library.remove(TRANSCRIPT.id)
    assert library.get(TRANSCRIPT.id) is None
