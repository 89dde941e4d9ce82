"""Files that last hours, written and read a block at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path

import av
import soundfile

from studio.audio.blocks import BLOCK_S
from studio.audio.encoding import as_tag, codec_options, layout_of, mux_blocks
from studio.audio.lossy import Allowance, Source, encode_to_level
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.files import atomic_path
from studio.core.formatting import join_words

MILLISECOND = Fraction(1, 1000)
MAX_CHAPTER_BYTES = 255  # of a title; MP4 would cut a longer one in the middle of a character


@dataclass(frozen=True)
class Format:
    container: str
    codec: str
    bits_per_s: int = 0  # of mono; stereo gets `stereo_share` times as many
    stereo_share: int = 1
    rate: int | None = None  # the sound's own, unless given
    options: dict[str, str] = field(default_factory=dict)
    samples: str = "s16"  # of a lossless format
    allowance: Allowance | None = None  # of a lossy one


FLAC_24 = Format("flac", "flac", samples="s32")
AAC = Format("ipod", "aac", 64_000, stereo_share=2, allowance=Allowance(0.4, 1.3))
MP3 = Format("mp3", "libmp3lame", 192_000, rate=44_100, options={"id3v2_version": "3"}, allowance=Allowance(0.4, 0.4))
FORMATS = {
    ".m4b": AAC,
    ".mp3": MP3,  # as retailers ask
    ".flac": Format("flac", "flac"),
    ".wav": Format("wav", "pcm_s16le", options={"rf64": "auto"}),
    ".m4a": AAC,
}


@dataclass(frozen=True)
class ChapterMarker:
    title: str
    start_s: float
    end_s: float


def format_of(path: Path) -> Format:
    if not (form := FORMATS.get(path.suffix.lower())):
        raise InputError(f"Cannot tell an audio format from {path.name!r}; end it in {join_words(FORMATS, 'or')}.")
    return form


def write_blocks(
    path: Path, blocks: Iterable[Audio], tags: Mapping[str, str], chapters: Sequence[ChapterMarker] = ()
) -> None:
    """In 16 bits where the format is lossless. WAV and FLAC have no place for chapters."""
    with atomic_path(path) as scratch:
        _write(scratch, format_of(path), tags, chapters, iter(blocks))


def export_blocks(
    path: Path, blocks: Source, tags: Mapping[str, str], chapters: Sequence[ChapterMarker], ceiling_db: float
) -> None:
    """Write finished sound in any format. A lossy file gets its loudness, and no true peak over the ceiling."""
    form = format_of(path)
    if not form.allowance:
        write_blocks(path, blocks(), tags, chapters)
        return
    with atomic_path(path) as scratch, scratch.open("w+b", buffering=0) as file:
        encode_to_level(file, blocks, partial(_write, scratch, form, tags, chapters), ceiling_db, form.allowance)


def write_flac(path: Path, blocks: Iterable[Audio], title: str, comment: str, genre: str = "") -> None:
    """Write a take that is too long for memory, in 24 bits."""
    with atomic_path(path) as scratch:
        _write(scratch, FLAC_24, {"title": title, "comment": comment, "genre": genre}, (), iter(blocks))


def _write(
    path: Path, form: Format, tags: Mapping[str, str], chapters: Sequence[ChapterMarker], blocks: Iterator[Audio]
) -> None:
    first = next(blocks)
    # FFmpeg opens the file itself, since PyAV prints a traceback whenever a Python file fails to write.
    with av.open(f"file:{path}", "w", format=form.container, container_options=form.options) as container:
        container.metadata.update({name: as_tag(text) for name, text in tags.items() if text})
        container.set_chapters([_marker(number, chapter) for number, chapter in enumerate(chapters)])
        rate, options = form.rate or first.rate, codec_options(form.codec)
        stream = container.add_stream(form.codec, rate, options, layout=layout_of(first))
        assert isinstance(stream, av.AudioStream)
        if form.bits_per_s:
            stream.bit_rate = form.bits_per_s * (1 if len(first.samples) == 1 else form.stereo_share)
        else:
            stream.format = form.samples
        mux_blocks(container, stream, chain([first], blocks))


def read_blocks(path: Path) -> Iterator[Audio]:
    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        for samples in sound.blocks(BLOCK_S * sound.samplerate, dtype="float32", always_2d=True):
            yield Audio(samples.T, sound.samplerate)


def _marker(number: int, chapter: ChapterMarker) -> "av.container.Chapter":
    start, end = round(chapter.start_s / MILLISECOND), round(chapter.end_s / MILLISECOND)
    title = as_tag(chapter.title).encode()[:MAX_CHAPTER_BYTES].decode(errors="ignore")
    return {"id": number, "start": start, "end": end, "time_base": MILLISECOND, "metadata": {"title": title}}
