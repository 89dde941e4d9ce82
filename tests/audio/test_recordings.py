from fractions import Fraction

import av
import numpy as np
import pytest

from studio.audio.decoding import read_audio
from studio.audio.levels import peak
from studio.audio.recordings import open_recording
from studio.core.errors import InputError
from tests.support.helpers import is_one_sentence, tone

RATE = 16_000
GOOD = ["browser_recording.webm", "cover_art.mp3", "phase_inverted.wav", "surround_5_1.wav", "telephone_8k.wav"]
GOOD += ["streamed_zero_length.wav", "streamed_unknown_length.wav", "video.mp4", "one_minute_reading.wav"]
BAD = ["empty.wav", "header_only.wav", "not_audio.mp3", "truncated.m4a", "video_without_sound.mp4"]


@pytest.mark.parametrize("name", GOOD)
def test_a_file_is_read_whole_in_short_mono_blocks(samples, name):
    recording, warnings = open_recording(samples / name), []
    blocks = list(recording.blocks(RATE, warnings.append))
    seconds = read_audio(samples / name).audio.seconds
    assert sum(block.seconds for block in blocks) == pytest.approx(seconds, abs=0.01)
    assert recording.seconds == pytest.approx(seconds, abs=0.2)
    assert all(block.samples.shape[0] == 1 and block.seconds <= 10 for block in blocks)
    assert peak(blocks[0]) > 0.1
    assert not warnings


@pytest.mark.parametrize("name", BAD)
def test_what_has_no_sound_is_refused_by_the_name_that_the_user_knows(samples, name):
    with pytest.raises(InputError, match=r"^My memo ") as refusal:
        open_recording(samples / f"bad_{name}", "My memo")
    assert is_one_sentence(refusal.value)


def test_a_file_that_is_cut_short_is_read_with_a_warning(samples):
    warnings = []
    assert list(open_recording(samples / "bad_truncated.wav").blocks(RATE, warnings.append))
    assert "is cut short" in warnings[0]


def test_a_gap_in_a_sound_track_keeps_what_follows_at_its_time(tmp_path):
    with av.open(tmp_path / "gap.mkv", "w") as container:
        stream = container.add_stream("pcm_f32le", RATE, layout="mono")
        for start_s in (0, 25):
            frame = av.AudioFrame.from_ndarray(tone(1, RATE, 1).samples, "flt", "mono")
            frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), start_s * RATE
            container.mux(stream.encode(frame))
    sound = np.concatenate([block.samples[0] for block in open_recording(tmp_path / "gap.mkv").blocks(RATE)])
    assert np.flatnonzero(np.abs(sound).reshape(-1, RATE).max(1) > 0.1).tolist() == [0, 25]
