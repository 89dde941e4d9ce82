"""Captions as SRT or WebVTT, in the writer's own spelling."""

import html
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pysubs2.formats.subrip import SubripFormat

from studio.core.errors import InputError
from studio.text.passages import estimate_speech_s
from studio.text.sentences import TextPiece

SUFFIXES = (".srt", ".vtt")
LINE, LONGEST = 42, 80  # characters; a caption has two lines


@dataclass(frozen=True)
class Caption:
    text: str
    start_s: float
    end_s: float
    speaker: str = ""


def check_caption_suffix(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"Cannot tell a format for captions from {path.name!r}; end it in .srt or .vtt.")
    return suffix


def format_captions(captions: Iterable[Caption], suffix: str) -> str:
    """The words are not passed through pysubs2, which would take braces and backslashes for its own tags."""
    is_vtt = suffix == ".vtt"
    entries = ["WEBVTT\n"] * is_vtt
    for number, caption in enumerate((part for whole in captions for part in _readable(whole)), 1):
        times = " --> ".join(SubripFormat.ms_to_timestamp(round(1000 * at)) for at in (caption.start_s, caption.end_s))
        text = textwrap.fill(caption.text, LINE, break_long_words=False, break_on_hyphens=False)
        if is_vtt:
            speaker = html.escape(" ".join(caption.speaker.split()), quote=False)
            voice = f"<v {speaker}>" if speaker else ""
            entries.append(f"{times.replace(',', '.')}\n{voice}{html.escape(text, quote=False)}\n")
        else:  # SRT has no escapes, and an arrow would begin a cue
            entries.append(f"{number}\n{times}\n{text.replace('-->', '→')}\n")
    return "\n".join(entries)


def _readable(caption: Caption) -> Iterator[Caption]:
    """A long one is cut at clauses, and its time is shared by how long each part takes to say."""
    text = " ".join(caption.text.split())
    if len(text) <= LONGEST or not (halves := TextPiece(text, 0).cut_near(len(text) // 2)):
        yield Caption(text, caption.start_s, caption.end_s, caption.speaker)
        return
    share = estimate_speech_s(halves[0].text) / max(estimate_speech_s(text), 0.01)
    middle_s = caption.start_s + share * (caption.end_s - caption.start_s)
    yield from _readable(Caption(halves[0].text, caption.start_s, middle_s, caption.speaker))
    yield from _readable(Caption(halves[1].text, middle_s, caption.end_s, caption.speaker))
