"""Loudness and true peaks as FFmpeg's meter reads them from the delivered file."""

import numpy as np
import pytest
import soundfile

from studio.audio.blocks import limit_blocks, split_into_blocks
from studio.audio.encoding import SUFFIXES, encode, read_lossless
from studio.audio.levels import apply_gain, db_to_amplitude, limit_peaks, loudness, master
from studio.audio.live_encoding import LiveEncoder
from studio.audio.live_levels import LiveLoudnessNormalizer
from studio.audio.long_files import export_blocks
from studio.core.events import Audio
from studio.streaming.stream import STREAM_CEILING
from tests.library.faults.writers import FIRST_LIBRARY
from tests.support.api import joined
from tests.support.helpers import tone
from tests.support.meter import metered


@pytest.fixture(scope="module")
def speech():
    said = [read_lossless(path) for path in sorted(FIRST_LIBRARY.glob("library/passages/*/*.flac"))]
    once = joined(said)
    return Audio(np.tile(once.samples, 20)[:, : 11 * once.rate], once.rate)


@pytest.fixture(scope="module")
def drums():
    """Bursts of noise over a chord, whose peaks fall between the samples and which every codec overshoots."""
    chord = tone(3, level=0.1)
    decay = np.exp(-(np.arange(chord.samples.shape[1]) % 11_025) / 400)
    return Audio(
        (chord.samples + decay * np.random.default_rng(0).uniform(-0.8, 0.8, (2, len(decay)))).astype(np.float32),
        chord.rate,
    )


def cut(audio, positions):
    return [Audio(samples, audio.rate) for samples in np.split(audio.samples, positions, axis=1)]


@pytest.mark.parametrize("suffix", [suffix for suffix in SUFFIXES if suffix != ".ogg"])
@pytest.mark.parametrize(("sound", "target"), [("speech", -16), ("drums", -14)])
@pytest.mark.slow
def test_a_take_meters_at_its_target_and_under_its_ceiling_in_every_format(request, tmp_path, sound, target, suffix):
    audio = request.getfixturevalue(sound)
    take = master(cut(audio, [3 * audio.rate])[0], target)
    (path := tmp_path / f"a{suffix}").write_bytes(encode(take, suffix, "", ""))
    lufs, true_peak = metered(path)
    assert lufs == pytest.approx(target, abs=0.5)
    assert true_peak <= -1


@pytest.mark.parametrize("suffix", [".mp3", ".m4a", ".opus"])
def test_a_loud_master_is_turned_down_for_a_lossy_codec(drums, tmp_path, suffix):
    original = Audio((4 * drums.samples).clip(-1, 1), drums.rate)
    (path := tmp_path / f"a{suffix}").write_bytes(encode(original, suffix, "", ""))
    assert -4 < metered(path)[1] <= -1


@pytest.mark.parametrize("suffix", [".mp3", ".m4b"])
def test_a_long_file_keeps_its_loudness_and_its_ceiling(speech, tmp_path, suffix):
    podcast = master(speech, -16, db_to_amplitude(-2.5))
    export_blocks(path := tmp_path / f"a{suffix}", lambda: split_into_blocks([podcast]), {}, (), -2.5)
    lufs, true_peak = metered(path)
    assert lufs == pytest.approx(-16, abs=0.5)
    assert true_peak <= -2.5


@pytest.mark.parametrize("suffix", [".mp3", ".m4a", ".opus"])
def test_silence_and_scraps_can_be_encoded(suffix):
    for samples in (np.zeros((1, 30_000), np.float32), np.full((2, 10), 0.5, np.float32)):
        assert encode(Audio(samples, 22_050), suffix, "", "")


def test_the_limiter_gives_the_same_however_the_sound_is_cut(drums):
    loud = apply_gain(drums, 3)
    pieces = cut(loud, [0, 1, 50, 11_030, 11_031, 60_000])
    assert np.allclose(joined(limit_blocks(pieces, 0.5)).samples, limit_peaks(loud, 0.5).samples, atol=1e-5)


@pytest.mark.parametrize("level", [-30, -21, -14])
def test_speech_in_small_pieces_is_levelled_with_no_wait(speech, tmp_path, level):
    pieces = cut(
        apply_gain(speech, db_to_amplitude(level - loudness(speech))), range(1764, speech.samples.shape[1], 10_584)
    )
    normalizer = LiveLoudnessNormalizer(-16, STREAM_CEILING)
    levelled = [*map(normalizer.add, pieces), normalizer.flush()]
    assert levelled[0].seconds > pieces[0].seconds - 0.01
    whole = joined(levelled)
    assert whole.seconds == speech.seconds
    soundfile.write(tmp_path / "a.wav", whole.samples.T, whole.rate, "FLOAT")
    lufs, true_peak = metered(tmp_path / "a.wav")
    assert lufs == pytest.approx(-16, abs=1)
    assert true_peak <= -2.5


@pytest.mark.parametrize("form", ["mp3", "aac", "opus"])
def test_a_streams_codec_keeps_a_loud_hiss_under_the_ceiling(tmp_path, form):
    """An "s" at the limiter's ceiling is what the codecs overshoot most."""
    hiss = np.diff(np.random.default_rng(0).standard_normal((1, 88_204)), 4) * (np.arange(88_200) % 7000 < 2500)
    encoder = LiveEncoder(form, 24_000)
    content = encoder.add(limit_peaks(Audio(hiss.astype(np.float32) / 30, 22_050), STREAM_CEILING)) + encoder.finish()
    (path := tmp_path / f"a.{form}").write_bytes(content)
    assert metered(path)[1] <= -1
