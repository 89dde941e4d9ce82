"""Encoding a take that fits in memory as the bytes of a file, and reading a stored take back."""

import io
from functools import partial
from pathlib import Path

import soundfile

from studio.audio.blocks import split_into_blocks
from studio.audio.encoder import AudioFormat, clean_tag, encode_blocks
from studio.audio.levels import CEILING_DB
from studio.audio.lossy import CodecAllowance, encode_to_level
from studio.audio.resampling import resample
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.formatting import join_words

OPUS = AudioFormat("ogg", "libopus", 128_000, 256_000)
LOSSY_FORMATS = {
    ".mp3": AudioFormat("mp3", "libmp3lame", 128_000, 256_000),
    ".m4a": AudioFormat("ipod", "aac", 128_000, 256_000),
    ".opus": OPUS,
    ".ogg": OPUS,
}
SUFFIXES = (".wav", ".flac", *LOSSY_FORMATS)
WAV_TAG_IDS = {"title": b"INAM", "comment": b"ICMT", "genre": b"IGNR"}


def check_suffix(path: Path) -> str:
    """Return the path's suffix in lower case, or raise InputError if a take cannot be saved in that format."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"Cannot tell an audio format from {path.name!r}; end it in {join_words(SUFFIXES, 'or')}.")
    return suffix


def encode(audio: Audio, suffix: str, title: str, comment: str, *, genre: str = "", floats: bool = False) -> bytes:
    """Return a whole tagged file. Lossless formats have 24 bits, but a WAV has 32-bit floats if `floats` is set.

    The file is made in memory, because the codecs' own writes cannot tell a full disk from any other failure.
    """
    tags = {"title": title, "comment": comment, "genre": genre}
    tags = {name: cleaned for name, text in tags.items() if (cleaned := clean_tag(text))}
    if suffix == ".wav":
        return _encode_wav(audio, tags, floats)
    if suffix == ".flac":
        return _encode_flac(audio, tags)
    return _encode_lossy(audio, tags, LOSSY_FORMATS[suffix])


def read_lossless(path: Path) -> Audio:
    """Read a WAV or FLAC file that the studio wrote. Users' files go through `decoding.read_audio`."""
    with path.open("rb") as file:
        samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    return Audio(samples.T, rate)


def _encode_wav(audio: Audio, tags: dict[str, str], floats: bool) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, audio.samples.T, audio.rate, "FLOAT" if floats else "PCM_24", format="WAV")
    # libsndfile silently drops a long tag from a WAV, so the tags are appended here.
    info = b"".join(_riff_chunk(WAV_TAG_IDS[name], f"{text}\0".encode()) for name, text in tags.items())
    return _riff_chunk(b"RIFF", file.getvalue()[8:] + _riff_chunk(b"LIST", b"INFO" + info))


def _riff_chunk(name: bytes, content: bytes) -> bytes:
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


def _encode_flac(audio: Audio, tags: dict[str, str]) -> bytes:
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", audio.rate, len(audio.samples), "PCM_24", format="FLAC") as flac:
        for name, text in tags.items():
            setattr(flac, name, text)
        flac.write(audio.samples.T)
    return file.getvalue()


def _encode_lossy(audio: Audio, tags: dict[str, str], audio_format: AudioFormat) -> bytes:
    if audio.rate != 44_100 or audio_format is OPUS:  # all three codecs take 48 kHz, and Opus does not take 44.1
        audio = resample(audio, 48_000)
    file = io.BytesIO()
    write = partial(encode_blocks, file, audio_format, tags)
    encode_to_level(file, partial(split_into_blocks, [audio]), write, CEILING_DB, CodecAllowance())
    return file.getvalue()
