"""Encoding a take that fits in memory as the bytes of a file, and reading a stored take back."""

import io
from dataclasses import replace
from functools import partial
from pathlib import Path

import soundfile

from studio.audio.blocks import split_into_blocks
from studio.audio.encoder import AudioFormat, clean_tag, encode_blocks
from studio.audio.levels import CEILING_DB
from studio.audio.lossy import CodecAllowance, encode_to_level
from studio.audio.pictures import Picture
from studio.audio.resampling import resample
from studio.audio.tags import id3_tag, ogg_comments, retag_flac
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.formatting import join_words

OPUS = AudioFormat("ogg", "libopus", 128_000, 256_000)
LOSSY_FORMATS = {
    ".mp3": AudioFormat("mp3", "libmp3lame", 128_000, 256_000),
    # PyAV lets no picture into FFmpeg's "ipod" container, which is MP4 with this brand.
    ".m4a": AudioFormat("mp4", "aac", 128_000, 256_000, container_options={"brand": "M4A "}),
    ".opus": OPUS,
    ".ogg": OPUS,
}
UNTAGGED_MP3 = replace(LOSSY_FORMATS[".mp3"], container_options={"id3v2_version": "0"})
SUFFIXES = (".wav", ".flac", *LOSSY_FORMATS)
WAV_TAG_IDS = {"title": b"INAM", "artist": b"IART", "comment": b"ICMT", "genre": b"IGNR"}


def check_suffix(path: Path) -> str:
    """Return the path's suffix in lower case, or raise InputError if a take cannot be saved in that format."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"Cannot tell an audio format from {path.name!r}; end it in {join_words(SUFFIXES, 'or')}.")
    return suffix


def encode(
    audio: Audio,
    suffix: str,
    title: str,
    comment: str,
    *,
    genre: str = "",
    artist: str = "",
    lyrics: str = "",
    picture: Picture | None = None,
    floats: bool = False,
) -> bytes:
    """Return a whole tagged file. Lossless formats have 24 bits, but a WAV has 32-bit floats if `floats` is set.

    The file is made in memory, because the codecs' own writes cannot tell a full disk from any other failure.
    """
    tags = {"title": title, "artist": artist, "comment": comment, "genre": genre, "lyrics": lyrics}
    tags = {name: cleaned for name, text in tags.items() if (cleaned := clean_tag(text))}
    match suffix:
        case ".wav":
            return _encode_wav(audio, tags, picture, floats)
        case ".flac":
            return retag_flac(_encode_flac(audio), tags, picture)
        case ".mp3":
            return id3_tag(tags, picture) + _encode_lossy(audio, UNTAGGED_MP3, {})
        case ".m4a":
            return _encode_lossy(audio, LOSSY_FORMATS[suffix], tags, picture)
        case _:
            return _encode_lossy(audio, LOSSY_FORMATS[suffix], ogg_comments(tags, picture))


def read_lossless(path: Path) -> Audio:
    """Read a WAV or FLAC file that the studio wrote. Users' files go through `decoding.read_audio`."""
    with path.open("rb") as file:
        samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    return Audio(samples.T, rate)


def _encode_wav(audio: Audio, tags: dict[str, str], picture: Picture | None, floats: bool) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, audio.samples.T, audio.rate, "FLOAT" if floats else "PCM_24", format="WAV")
    # libsndfile silently drops a long tag from a WAV, so the tags are appended here.
    info = [_riff_chunk(chunk, f"{tags[name]}\0".encode()) for name, chunk in WAV_TAG_IDS.items() if name in tags]
    chunks = _riff_chunk(b"LIST", b"INFO" + b"".join(info))
    if picture or tags.keys() & {
        "artist",
        "lyrics",
    }:  # INFO has no picture or lyrics, and no stated encoding for a name
        chunks += _riff_chunk(b"id3 ", id3_tag(tags, picture))
    return _riff_chunk(b"RIFF", file.getvalue()[8:] + chunks)


def _riff_chunk(name: bytes, content: bytes) -> bytes:
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


def _encode_flac(audio: Audio) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, audio.samples.T, audio.rate, "PCM_24", format="FLAC")
    return file.getvalue()


def _encode_lossy(
    audio: Audio, audio_format: AudioFormat, tags: dict[str, str], picture: Picture | None = None
) -> bytes:
    if audio.rate != 44_100 or audio_format is OPUS:  # all three codecs take 48 kHz, and Opus does not take 44.1
        audio = resample(audio, 48_000)
    file = io.BytesIO()
    write = partial(encode_blocks, file, audio_format, tags, picture=picture)
    encode_to_level(file, partial(split_into_blocks, [audio]), write, CEILING_DB, CodecAllowance())
    return file.getvalue()
