"""Audio as the bytes of a file, and back."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soundfile
from av.container import OutputContainer

from studio.audio.blocks import split_into_blocks
from studio.audio.levels import CEILING_DB
from studio.audio.lossy import Allowance, encode_to_level
from studio.audio.resampling import resample
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.formatting import join_words, replace_surrogates

LOSSY = {  # container, codec
    ".mp3": ("mp3", "libmp3lame"),
    ".m4a": ("ipod", "aac"),
    ".opus": ("ogg", "libopus"),
    ".ogg": ("ogg", "libopus"),
}
SUFFIXES = (".wav", ".flac", *LOSSY)
BITS_PER_S_PER_CHANNEL = 128_000


def check_suffix(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"Cannot tell an audio format from {path.name!r}; end it in {join_words(SUFFIXES, 'or')}.")
    return suffix


def codec_options(codec: str) -> dict[str, str]:
    """FFmpeg's AAC now and then makes a burst, far over the sound's own peaks, where it substitutes or shapes noise."""
    return {"aac_pns": "0", "aac_tns": "0"} if codec == "aac" else {}


def as_tag(text: str) -> str:
    """A tag ends at a zero."""
    return replace_surrogates(text.replace("\0", ""))


def encode(audio: Audio, suffix: str, title: str, comment: str, *, genre: str = "", floats: bool = False) -> bytes:
    """A whole file, made in memory: the codecs' own writes cannot tell a full disk from any other failure."""
    file, title, comment = io.BytesIO(), as_tag(title), as_tag(comment)
    if suffix == ".wav":
        soundfile.write(file, audio.samples.T, audio.rate, "FLOAT" if floats else "PCM_24", format="WAV")
        # libsndfile drops a long tag from a WAV without a word, so these are added by hand.
        named = {b"INAM": title, b"ICMT": comment, b"IGNR": genre}
        tags = b"".join(_chunk(name, f"{text}\0".encode()) for name, text in named.items() if text)
        return _chunk(b"RIFF", file.getvalue()[8:] + _chunk(b"LIST", b"INFO" + tags))
    if suffix == ".flac":
        with soundfile.SoundFile(file, "w", audio.rate, len(audio.samples), "PCM_24", format="FLAC") as sound:
            for name, text in {"title": title, "comment": comment, "genre": genre}.items():
                if text:
                    setattr(sound, name, text)
            sound.write(audio.samples.T)
        return file.getvalue()
    # All three codecs take 48 kHz; Opus takes nothing else that we make.
    audio = audio if audio.rate == 44_100 and LOSSY[suffix][1] != "libopus" else resample(audio, 48_000)
    write = partial(_lossy, file, suffix, {"title": title, "comment": comment, "genre": genre})
    encode_to_level(file, partial(split_into_blocks, [audio]), write, CEILING_DB, Allowance())
    return file.getvalue()


def read_lossless(path: Path) -> Audio:
    with path.open("rb") as file:
        samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    return Audio(samples.T, rate)


def mux_blocks(container: OutputContainer, stream: av.AudioStream, blocks: Iterable[Audio]) -> None:
    position = 0
    for block in blocks:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block.samples), format="fltp", layout=layout_of(block))
        frame.sample_rate, frame.pts, frame.time_base = block.rate, position, Fraction(1, block.rate)
        position += frame.samples
        container.mux(stream.encode(frame))
    container.mux(stream.encode(None))


def layout_of(audio: Audio) -> str:
    return "mono" if len(audio.samples) == 1 else "stereo"


def _lossy(file: BinaryIO, suffix: str, tags: dict[str, str], blocks: Iterator[Audio]) -> None:
    first, (container_name, codec) = next(blocks), LOSSY[suffix]
    with av.open(file, "w", format=container_name) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate=first.rate, layout=layout_of(first), options=codec_options(codec))
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = BITS_PER_S_PER_CHANNEL * len(first.samples)
        mux_blocks(container, stream, chain([first], blocks))


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)
