"""Writing captions as SRT or WebVTT, and timed lyrics as LRC."""

import html
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from studio.core.errors import InputError
from studio.core.events import WordTime
from studio.core.formatting import join_words
from studio.text.passages import CLAUSE_S, PARAGRAPH_S, estimate_speech_s
from studio.text.sentences import TextPiece
from studio.text.word_times import join_words_of_text

SUFFIXES = (".srt", ".vtt")
LYRICS_SUFFIXES = (".lrc", *SUFFIXES)
MIN_LRC_GAP_S = 1.0  # a longer pause after a line clears it from the screen
SENTENCE_END = re.compile(r"[.!?…。！？।؟]\W*$")
MAX_LINE_CHARS = 42
MAX_CAPTION_CHARS = 80  # two lines


@dataclass(frozen=True)
class Caption:
    """A piece of text, as its writer spelled it, with the times between which it is spoken."""

    text: str
    start_s: float
    end_s: float
    speaker: str = ""
    words: tuple[WordTime, ...] = ()  # the text's words, if their times are known


def check_caption_suffix(path: Path, suffixes: Sequence[str] = SUFFIXES) -> str:
    """Return the path's suffix in lower case, or raise InputError if it is not that of a caption format."""
    if (suffix := path.suffix.lower()) not in suffixes:
        raise InputError(
            f"Cannot tell a format for captions from {path.name!r}; end it in {join_words(suffixes, 'or')}."
        )
    return suffix


def format_captions(captions: Iterable[Caption], suffix: str) -> str:
    """Return the content of an .lrc, .srt or .vtt file. In the last two, long captions are split and wrapped."""
    if suffix == ".lrc":
        return "".join(_format_lrc_lines(list(captions)))
    short_captions = [part for caption in captions for part in _split_long_caption(caption)]
    if suffix == ".vtt":
        return "\n".join(["WEBVTT\n", *map(_format_vtt_cue, short_captions)])
    return "\n".join(_format_srt_cue(number, caption) for number, caption in enumerate(short_captions, 1))


def split_into_words(captions: Iterable[Caption]) -> Iterator[Caption]:
    """Yield a caption for each timed word. A word that takes no time joins the next one, or else the one before."""
    for caption in captions:
        parts: list[Caption] = []
        unspoken: list[str] = []
        for word in caption.words:
            if word.end_s > word.start_s:
                parts.append(Caption(" ".join([*unspoken, word.word]), word.start_s, word.end_s, caption.speaker))
                unspoken = []
            else:
                unspoken.append(word.word)
        if parts:
            parts[-1] = replace(parts[-1], text=" ".join([parts[-1].text, *unspoken]))
        yield from parts or [caption]


def group_into_sentences(words: Sequence[WordTime]) -> list[Caption]:
    """Return a caption for each sentence, or for each stretch between long pauses."""
    groups: list[list[WordTime]] = []
    for word in words:
        last = groups[-1][-1] if groups else None
        gap_s = word.start_s - last.end_s if last else 0
        # The full stop of "Dr." has no pause after it.
        if not last or gap_s >= PARAGRAPH_S or (gap_s >= CLAUSE_S and SENTENCE_END.search(last.word)):
            groups.append([])
        groups[-1].append(word)
    return [
        Caption(join_words_of_text(word.word for word in group), group[0].start_s, group[-1].end_s, words=tuple(group))
        for group in groups
    ]


def _format_lrc_lines(captions: Sequence[Caption]) -> Iterator[str]:
    """Yield a line for each caption. LRC has no end times, so an empty line marks a pause."""
    for index, caption in enumerate(captions):
        yield f"{_format_lrc_time(caption.start_s)}{' '.join(caption.text.split())}\n"
        if index + 1 == len(captions) or captions[index + 1].start_s - caption.end_s >= MIN_LRC_GAP_S:
            yield f"{_format_lrc_time(caption.end_s)}\n"


def _format_lrc_time(time_s: float) -> str:
    seconds, hundredths = divmod(max(round(100 * time_s), 0), 100)
    return f"[{seconds // 60:02}:{seconds % 60:02}.{hundredths:02}]"


def _format_srt_cue(number: int, caption: Caption) -> str:
    text = _wrap(caption.text).replace("-->", "→")  # SRT has no escapes, and an arrow would begin a cue
    return f"{number}\n{_format_time(caption.start_s, ',')} --> {_format_time(caption.end_s, ',')}\n{text}\n"


def _format_vtt_cue(caption: Caption) -> str:
    text = html.escape(_wrap(caption.text), quote=False)
    if speaker := html.escape(" ".join(caption.speaker.split()), quote=False):
        text = f"<v {speaker}>{text}"
    return f"{_format_time(caption.start_s, '.')} --> {_format_time(caption.end_s, '.')}\n{text}\n"


def _format_time(time_s: float, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(max(round(1000 * time_s), 0), 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{milliseconds:03}"


def _wrap(text: str) -> str:
    return textwrap.fill(text, MAX_LINE_CHARS, break_long_words=False, break_on_hyphens=False)


def _split_long_caption(caption: Caption) -> Iterator[Caption]:
    """Yield a caption in parts that fit, cut at clauses."""
    text = " ".join(caption.text.split())
    if len(text) <= MAX_CAPTION_CHARS or not (halves := TextPiece(text, 0).cut_near(len(text) // 2)):
        yield replace(caption, text=text)
        return
    first, second = halves[0].text, halves[1].text
    cut = _count_words_in(first, caption.words)
    before, after = caption.words[:cut], caption.words[cut:]
    if before and after and caption.start_s < before[-1].end_s and after[0].start_s < caption.end_s:
        end_s, start_s = before[-1].end_s, after[0].start_s
    else:  # the time is shared by how long each part takes to say
        share = estimate_speech_s(first) / max(estimate_speech_s(text), 0.01)
        end_s = start_s = caption.start_s + share * (caption.end_s - caption.start_s)
    yield from _split_long_caption(replace(caption, text=first, end_s=end_s, words=before))
    yield from _split_long_caption(replace(caption, text=second, start_s=start_s, words=after))


def _count_words_in(opening: str, words: Sequence[WordTime]) -> int:
    """Return how many of a text's words make up its opening. Letters are counted, since not all scripts have spaces."""
    letters = sum(map(str.isalnum, opening))
    return sum(end <= letters for end in accumulate(sum(map(str.isalnum, word.word)) for word in words))
