"""Audio files as people really have them."""

import av
import numpy as np
import pytest
import soundfile

from studio.audio import decoding
from studio.audio.decoding import read_audio
from studio.audio.encoder import to_frame
from studio.audio.encoding import encode
from studio.audio.levels import peak
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.recipe import Recipe
from tests.support.helpers import is_one_sentence, tone
from tests.support.recordings import ACCEPTED, REFUSED


@pytest.mark.pack
def test_every_sample_is_listed(samples):
    assert {file.name for file in samples.iterdir()} == {*ACCEPTED, *REFUSED, "transcript.txt"}


@pytest.mark.pack
@pytest.mark.parametrize("name", ACCEPTED)
def test_a_sample_is_accepted_as_a_source(services, samples, name):
    seconds, warning = ACCEPTED[name]
    take = services.renderer.submit(
        services.resolver.resolve(
            Recipe("repaint", None, {"source": name, "lyrics": "", "start": 1, "end": 2, "steps": 1}, samples)
        )
    ).result()
    assert take.seconds == pytest.approx(seconds, abs=0.1)
    assert 0.3 < np.abs(soundfile.read(take.path)[0]).max() <= 1
    assert [name in text and warning in text for text in take.warnings] == [True] * bool(warning)


@pytest.mark.pack
@pytest.mark.parametrize("name", REFUSED)
def test_a_sample_is_refused_before_any_job(services, samples, name):
    with pytest.raises(InputError, match=REFUSED[name]) as refusal:
        services.resolver.resolve(Recipe("audio2audio", None, {"source": name}, samples))
    assert name in str(refusal.value)
    assert is_one_sentence(refusal.value)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a", ".opus"])
def test_a_file_is_read_by_its_content_at_its_own_pitch(tmp_path, suffix):
    (file := tmp_path / "song.txt").write_bytes(encode(tone(2, 22_050, 1), suffix, "Song", "A comment"))
    sound = read_audio(file)
    spectrum = np.abs(np.fft.rfft(sound.audio.samples[0, : sound.audio.rate]))[:1000]
    assert (sound.audio.seconds, spectrum.argmax(), sound.warnings) == (pytest.approx(2, abs=0.05), 220, ())


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3"])
def test_a_file_that_was_cut_short_says_so(tmp_path, suffix):
    whole = encode(tone(6), suffix, "Song", "A comment")
    (file := tmp_path / f"song{suffix}").write_bytes(whole[: len(whole) // 2])
    assert "of 6.0 s" in read_audio(file).warnings[0]


def encode_noisy_tone(path, codec, **options):
    """Twenty seconds that turn noisy, so that a length guessed from the first bit rate is far out."""
    samples = tone(20, 24_000, 1).samples
    samples[:, 120_000:] += np.random.default_rng(0).uniform(-0.05, 0.05, 360_000).astype(np.float32)
    with av.open(path, "w", container_options=options) as container:
        stream = container.add_stream(codec, 24_000, {"abr": "1"} if codec == "mp3" else {}, layout="mono")
        stream.bit_rate = 48_000
        container.mux(stream.encode(to_frame(Audio(samples, 24_000), 0)))
        container.mux(stream.encode(None))
    return path.read_bytes()


def warnings_about(path, content):
    path.write_bytes(content)
    return " ".join(read_audio(path, fix_level=False).warnings)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.wav", "pcm_s16le", {}),
        ("a.w64", "pcm_s16le", {}),
        ("a.caf", "pcm_s16le", {}),
        ("a.aiff", "pcm_s16be", {}),
        ("a.flac", "flac", {}),
        ("a.mp3", "mp3", {}),
        ("a.m4a", "aac", {"movflags": "+faststart"}),
        ("a.opus", "libopus", {}),
        ("a.webm", "libopus", {}),
    ],
)
def test_one_missing_percent_is_reported_and_a_whole_file_is_not(tmp_path, name, codec, options):
    whole = encode_noisy_tone(path := tmp_path / name, codec, **options)
    middle, share = len(whole) // 2, len(whole) // 100
    assert warnings_about(path, whole) == ""
    assert "is cut short" in warnings_about(path, whole[:-share])
    if not codec.startswith("pcm"):
        assert "is damaged" in warnings_about(path, whole[:middle] + bytes(share) + whole[middle + share :])


@pytest.mark.parametrize(("name", "codec", "options"), [("a.mp3", "mp3", {"write_xing": "0"}), ("a.aac", "aac", {})])
def test_a_file_that_states_no_length_is_not_called_short_but_its_damage_is_reported(tmp_path, name, codec, options):
    whole = encode_noisy_tone(path := tmp_path / name, codec, **options)
    middle = len(whole) // 2
    assert warnings_about(path, whole) == warnings_about(path, whole + b"TAG" + bytes(125)) == ""
    assert "is damaged" in warnings_about(path, whole[:middle] + bytes(2000) + whole[middle + 2000 :])


def test_a_source_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_AUDIO_S", 60)
    soundfile.write(tmp_path / "long.wav", tone(61, 8000, 1).samples.T, 8000)
    with pytest.raises(InputError, match="over the limit"):
        read_audio(tmp_path / "long.wav")


def test_invalid_samples_are_silenced(tmp_path):
    samples = tone(1).samples
    samples[0, 5], samples[1, 9] = np.nan, np.inf
    soundfile.write(tmp_path / "float.wav", samples.T, 44_100, "FLOAT")
    assert peak(read_audio(tmp_path / "float.wav").audio) == pytest.approx(0.3, abs=0.01)


def test_a_playlist_opens_no_other_file(tmp_path):
    soundfile.write(tmp_path / "other.wav", tone(1).samples.T, 44_100)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="not audio"):
        read_audio(tmp_path / "list.wav")


@pytest.mark.parametrize(
    ("container", "codec"), [("eac3", "eac3"), ("rm", "ac3"), ("tta", "tta"), ("voc", "pcm_s16le"), ("wtv", "mp2")]
)
def test_a_rarer_container_is_read(tmp_path, container, codec):
    with av.open(tmp_path / "sound", "w", format=container) as file:
        stream = file.add_stream(codec, rate=48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(2, 48_000, 1).samples, format="fltp", layout="mono")
        frame.sample_rate, frame.pts = 48_000, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    assert read_audio(tmp_path / "sound").audio.seconds == pytest.approx(2, abs=0.1)
