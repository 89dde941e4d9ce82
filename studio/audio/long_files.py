"""Files that last hours, written and read a block at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
import soundfile

from studio.audio.encoding import as_tag, codec_options
from studio.audio.mixing import BLOCK_S
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.files import replacing
from studio.core.wording import listed

MILLISECOND = Fraction(1, 1000)
LONGEST_CHAPTER_BYTES = 255  # of a title; MP4 would cut a longer one in the middle of a character


@dataclass(frozen=True)
class Format:
    container: str
    codec: str
    bits_per_s: int = 0  # of mono; stereo gets `stereo_share` times as many
    stereo_share: int = 1
    rate: int | None = None  # the sound's own, unless given
    options: dict[str, str] = field(default_factory=dict)


AAC = Format("ipod", "aac", 64_000, stereo_share=2)
FORMATS = {
    ".m4b": AAC,
    ".mp3": Format("mp3", "libmp3lame", 192_000, rate=44_100, options={"id3v2_version": "3"}),  # as retailers ask
    ".flac": Format("flac", "flac"),
    ".wav": Format("wav", "pcm_s16le", options={"rf64": "auto"}),
    ".m4a": AAC,
}


@dataclass(frozen=True)
class Chapter:
    title: str
    start_s: float
    end_s: float


def format_of(path: Path) -> Format:
    if not (form := FORMATS.get(path.suffix.lower())):
        raise InputError(f"Cannot tell an audio format from {path.name!r}; end it in {listed(FORMATS, 'or')}.")
    return form


def write_blocks(
    path: Path, blocks: Iterable[Audio], tags: Mapping[str, str], chapters: Sequence[Chapter] = ()
) -> None:
    """In 16 bits where the format is lossless. WAV and FLAC have no place for chapters."""
    form, blocks = format_of(path), iter(blocks)
    first, position = next(blocks), 0
    layout = "mono" if len(first.samples) == 1 else "stereo"
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        av.open(file, "w", format=form.container, container_options=form.options) as container,
    ):
        container.metadata.update({name: as_tag(text) for name, text in tags.items() if text})
        container.set_chapters([_marker(number, chapter) for number, chapter in enumerate(chapters)])
        stream = container.add_stream(form.codec, form.rate or first.rate, codec_options(form.codec), layout=layout)
        assert isinstance(stream, av.AudioStream)
        if form.bits_per_s:
            stream.bit_rate = form.bits_per_s * (1 if layout == "mono" else form.stereo_share)
        else:
            stream.format = "s16"
        for block in chain([first], blocks):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block.samples), format="fltp", layout=layout)
            frame.sample_rate, frame.pts, frame.time_base = block.rate, position, Fraction(1, block.rate)
            position += frame.samples
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def read_blocks(path: Path) -> Iterator[Audio]:
    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        for samples in sound.blocks(BLOCK_S * sound.samplerate, dtype="float32", always_2d=True):
            yield Audio(samples.T, sound.samplerate)


def _marker(number: int, chapter: Chapter) -> "av.container.Chapter":
    start, end = round(chapter.start_s / MILLISECOND), round(chapter.end_s / MILLISECOND)
    title = as_tag(chapter.title).encode()[:LONGEST_CHAPTER_BYTES].decode(errors="ignore")
    return {"id": number, "start": start, "end": end, "time_base": MILLISECOND, "metadata": {"title": title}}
