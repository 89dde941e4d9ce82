"""These tests check the sound that the web UI is given while a song is being decoded."""

import numpy as np
import pytest

from studio.audio.levels import loudness
from studio.core.events import Audio, PreviewEvent
from studio.jobs.preview import SongPreview
from tests.support.helpers import tone

RATE = 8000


def preview_of(song, start_s=0):
    preview = SongPreview(-14)
    for second, samples in enumerate(np.split(song.samples, round(song.seconds), 1)):
        preview.add(PreviewEvent(Audio(samples, RATE), start_s + second, song.seconds - second - 1))
    return preview


def samples_of(*chunks):
    return np.frombuffer(b"".join(chunk.pcm for chunk in chunks), "<i2").reshape(-1, 2).T / 32767


def test_a_quiet_song_is_read_back_unchanged_in_bounded_chunks_and_a_later_span_is_left_out():
    preview = preview_of(song := tone(12, RATE, level=0.05), start_s=20)
    preview.add(PreviewEvent(tone(1, RATE), 50, 0))
    first = preview.read(0)
    second = preview.read(first.next_piece)
    assert (first.start_s, first.total_s, first.next_piece, second.next_piece) == (20, 12, 10, 12)
    np.testing.assert_allclose(samples_of(first, second), song.samples, atol=1 / 32767)
    assert preview.read(12).pcm == b""


def test_a_loud_song_is_turned_down_to_the_level_of_a_take():
    heard = samples_of(preview_of(tone(4, RATE, level=1.5)).read(0))
    assert loudness(Audio(heard, RATE)) == pytest.approx(-14, abs=0.5)


def test_invalid_samples_are_silent():
    assert not samples_of(preview_of(Audio(np.full((2, RATE), np.nan, np.float32), RATE)).read(0)).any()
