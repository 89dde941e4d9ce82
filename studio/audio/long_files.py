"""Audio files that last hours, such as audiobooks. They are written and read a block at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import soundfile

from studio.audio.blocks import BLOCK_S
from studio.audio.encoder import AudioFormat, clean_tag, encode_blocks
from studio.audio.lossy import BlockSource, CodecAllowance, encode_to_level
from studio.audio.pictures import Picture
from studio.audio.tags import ogg_comments
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.files import atomic_path
from studio.core.formatting import join_words

MILLISECOND = Fraction(1, 1000)
MAX_CHAPTER_TITLE_BYTES = 255  # MP4 would cut a longer title in the middle of a character
MP4_AUDIOBOOK = "2"  # the kind of media that players shelve as a book

FLAC_24_BITS = AudioFormat("flac", "flac", sample_format="s32")
FORMATS = {
    # PyAV lets no picture into FFmpeg's "ipod" container, which is MP4 with these brands.
    ".m4b": AudioFormat("mp4", "aac", 64_000, 128_000, container_options={"brand": "M4B "}),
    # Audiobook retailers ask for these settings.
    ".mp3": AudioFormat("mp3", "libmp3lame", 192_000, 192_000, rate=44_100, container_options={"id3v2_version": "3"}),
    ".flac": AudioFormat("flac", "flac", sample_format="s16"),
    ".wav": AudioFormat("wav", "pcm_s16le", container_options={"rf64": "auto"}),
    ".m4a": AudioFormat("mp4", "aac", 64_000, 128_000, container_options={"brand": "M4A "}),
    ".opus": AudioFormat("ogg", "libopus", 48_000, 96_000, rate=48_000),
}
LOSSY_ALLOWANCES = {
    "aac": CodecAllowance(loss_db=0.4, overshoot_db=1.3),
    "libmp3lame": CodecAllowance(loss_db=0.4, overshoot_db=0.4),
    "libopus": CodecAllowance(loss_db=0.1, overshoot_db=1.3),
}


@dataclass(frozen=True)
class ChapterMarker:
    """The title of a chapter, and where it lies in an audio file."""

    title: str
    start_s: float
    end_s: float
    number: int = 0  # its position in the whole book, from 1; 0 if that was not recorded


def format_of(path: Path) -> AudioFormat:
    """Return the format that the path's suffix names, or raise InputError."""
    if not (audio_format := FORMATS.get(path.suffix.lower())):
        raise InputError(f"Cannot tell an audio format from {path.name!r}; end it in {join_words(FORMATS, 'or')}.")
    return audio_format


def write_blocks(
    path: Path,
    blocks: Iterable[Audio],
    tags: Mapping[str, str],
    chapters: Sequence[ChapterMarker] = (),
    cover: Picture | None = None,
) -> None:
    """Write the blocks at the level that they have. WAV and FLAC get 16 bits and no chapters, and WAV no cover."""
    with atomic_path(path) as scratch:
        _write_file(scratch, format_of(path), tags, blocks, chapters=chapters, cover=cover)


def export_blocks(
    path: Path,
    blocks: BlockSource,
    tags: Mapping[str, str],
    chapters: Sequence[ChapterMarker],
    ceiling_db: float,
    *,
    cover: Picture | None = None,
) -> None:
    """Write mastered audio in any format. A lossy file keeps its loudness, and has no true peak over the ceiling."""
    audio_format = format_of(path)
    if not (allowance := LOSSY_ALLOWANCES.get(audio_format.codec)):
        write_blocks(path, blocks(), tags, chapters, cover)
        return
    with atomic_path(path) as scratch, scratch.open("w+b", buffering=0) as file:
        write = partial(_write_file, scratch, audio_format, tags, chapters=chapters, cover=cover)
        encode_to_level(file, blocks, write, ceiling_db, allowance)


def write_flac(path: Path, blocks: Iterable[Audio], title: str, comment: str, genre: str = "") -> None:
    """Write a take that is too long for memory, in 24 bits."""
    with atomic_path(path) as scratch:
        _write_file(scratch, FLAC_24_BITS, {"title": title, "comment": comment, "genre": genre}, blocks)


def read_blocks(path: Path, start: int = 0, frames: int = -1) -> Iterator[Audio]:
    """Yield the audio of a WAV or FLAC file in blocks: all of it, or that many frames from the frame `start`."""
    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        sound.seek(start)
        for samples in sound.blocks(BLOCK_S * sound.samplerate, frames=frames, dtype="float32", always_2d=True):
            yield Audio(samples.T, sound.samplerate)


def read_span(path: Path, start_s: float, end_s: float) -> Iterator[Audio]:
    """Yield the audio of a WAV or FLAC file between two times, in blocks."""
    with path.open("rb") as file:
        info = soundfile.info(file)
    start, end = (min(round(time_s * info.samplerate), info.frames) for time_s in (start_s, end_s))
    yield from read_blocks(path, start, end - start)


def _write_file(
    path: Path,
    audio_format: AudioFormat,
    tags: Mapping[str, str],
    blocks: Iterable[Audio],
    *,
    chapters: Sequence[ChapterMarker] = (),
    cover: Picture | None = None,
) -> None:
    ffmpeg_chapters = [_to_ffmpeg_chapter(number, chapter) for number, chapter in enumerate(chapters)]
    if audio_format.container == "ogg":
        tags = ogg_comments(tags, cover) | _ogg_chapter_comments(chapters)
        ffmpeg_chapters = []
    elif audio_format.container == "mp4":
        tags = {**tags, "media_type": MP4_AUDIOBOOK}
    picture = None if audio_format.container in ("ogg", "wav") else cover
    # FFmpeg opens the file itself, since PyAV prints a traceback whenever a Python file fails to write.
    encode_blocks(f"file:{path}", audio_format, tags, blocks, ffmpeg_chapters, picture)


def _ogg_chapter_comments(chapters: Sequence[ChapterMarker]) -> dict[str, str]:
    """Return the chapters as Vorbis comments. FFmpeg's own are a second late wherever their seconds round up."""
    comments = {}
    for number, chapter in enumerate(chapters):
        minutes, milliseconds = divmod(round(chapter.start_s / MILLISECOND), 60_000)
        comments[f"CHAPTER{number:03}"] = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        comments[f"CHAPTER{number:03}NAME"] = chapter.title
    return comments


def _to_ffmpeg_chapter(number: int, chapter: ChapterMarker) -> "av.container.Chapter":
    title = clean_tag(chapter.title).encode()[:MAX_CHAPTER_TITLE_BYTES].decode(errors="ignore")
    return {
        "id": number,
        "start": round(chapter.start_s / MILLISECOND),
        "end": round(chapter.end_s / MILLISECOND),
        "time_base": MILLISECOND,
        "metadata": {"title": title},
    }
