"""This module defines a transcript, and writes one as text, captions or JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from studio.core.errors import InputError
from studio.core.events import Segment, WordTime
from studio.core.files import require_writable, write_atomically
from studio.core.formatting import join_words
from studio.documents.captions import Caption, format_captions
from studio.text.word_times import as_written

TRANSCRIPT_SUFFIXES = (".txt", ".srt", ".vtt", ".json")
FILE_SUFFIX = re.compile(r"(?<=.)\.\d?[A-Za-z][A-Za-z\d]{1,3}$")
UNSPACED_LANGUAGES = ("ja", "yue", "zh")


@dataclass(frozen=True)
class Transcript:
    """What a recording says and when, as a model heard it and as the user has corrected it."""

    id: str
    title: str
    created: str  # ISO 8601, in UTC
    recipe: dict[str, Any]
    source: str  # a take's id, or a file's path
    language: str  # the ISO 639 code of most of the speech; empty if there is none and none was named
    seconds: float
    heard: tuple[Segment, ...]  # before any correction
    engine: str
    device: str
    precision: str
    warnings: list[str] = field(default_factory=list)
    timings: dict[str, float] = field(default_factory=dict)
    complete: bool = True  # it is false if its job ended before the recording did
    corrections: dict[int, str] = field(default_factory=dict)  # the user's text for a segment, by its index
    overruled: dict[int, list[str]] = field(default_factory=dict)  # corrections that clashed with another window's
    revision: int = 0  # it counts the changes, so that a page can tell that it is out of date
    sound_id: str = ""  # the hash of the user's file, if the library has a copy of its sound
    outline: list[int] = field(default_factory=list)  # that sound's levels, for drawing its waveform

    @property
    def stem(self) -> str:
        """The title without the suffix of a recording's file, for naming an export."""
        return FILE_SUFFIX.sub("", self.title)

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        """The segments with their corrections. One that was emptied keeps its place."""
        return tuple(
            _corrected(segment, self.corrections[index]) if index in self.corrections else segment
            for index, segment in enumerate(self.heard)
        )

    @property
    def text(self) -> str:
        return join_segments(self.segments)

    @property
    def words(self) -> tuple[WordTime, ...]:
        return tuple(word for segment in self.segments for word in segment.words)

    def as_dict(self) -> dict[str, Any]:
        """Return the transcript as the command line and the jobs API give it."""
        spoken = [segment for segment in self.segments if segment.text]
        return {
            "id": self.id,
            "text": self.text,
            "language": self.language,
            "seconds": self.seconds,
            "segments": [{"text": one.text, "start": one.start_s, "end": one.end_s} for one in spoken],
            "words": [word.as_dict() for word in self.words],
            "engine": self.engine,
            "device": self.device,
            "precision": self.precision,
            "warnings": self.warnings,
            "timings": self.timings,
        }

    def export(self, path: str | Path) -> Path:
        """Write the transcript in the format that the suffix names: .txt, .srt, .vtt or .json."""
        path = Path(path)
        content = format_transcript(self, check_transcript_suffix(path))
        require_writable(path, [Path(self.source)])
        write_atomically(path, content.encode())
        return path


def join_segments(segments: Iterable[Segment]) -> str:
    """Return the segments as one text, with spaces between them if their language has spaces."""
    spoken = (segment for segment in segments if segment.text)
    return "".join(one.text + ("" if one.language in UNSPACED_LANGUAGES else " ") for one in spoken).rstrip()


def main_language(segments: Iterable[Segment]) -> str:
    """Return the language that is spoken for longest, or an empty string if nothing is."""
    seconds = defaultdict[str, float](float)
    for segment in segments:
        seconds[segment.language] += segment.end_s - segment.start_s
    return max(seconds, key=seconds.__getitem__, default="")


def check_transcript_suffix(path: Path) -> str:
    """Return the path's suffix in lower case, or raise InputError if it is not that of a transcript's format."""
    if (suffix := path.suffix.lower()) not in TRANSCRIPT_SUFFIXES:
        formats = join_words(TRANSCRIPT_SUFFIXES, "or")
        raise InputError(f"Cannot tell a format for a transcript from {path.name!r}; end it in {formats}.")
    return suffix


def format_transcript(transcript: Transcript, suffix: str) -> str:
    """Return the content of a file with one of `TRANSCRIPT_SUFFIXES`. Plain text has a segment on each line."""
    spoken = [segment for segment in transcript.segments if segment.text]
    if suffix == ".txt":
        return "".join(f"{segment.text}\n" for segment in spoken)
    if suffix == ".json":
        return json.dumps(transcript.as_dict(), ensure_ascii=False) + "\n"
    return format_captions((Caption(one.text, one.start_s, one.end_s, words=one.words) for one in spoken), suffix)


def _corrected(segment: Segment, text: str) -> Segment:
    return replace(segment, text=text, words=as_written(text, segment.words), tokens=())
