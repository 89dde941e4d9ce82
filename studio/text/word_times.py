"""Finding the words of a text in its phonemes, and carrying their times back to the text as it was written."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

import numpy as np
import regex

from studio.core.events import WordTime
from studio.text.passages import CJK, estimate_speech_s
from studio.text.pauses import PAUSE

OPENING = r"[\p{Ps}\p{Pi}¿¡]"
SAYABLE = r"[\p{L}\p{N}\p{S}%&#@]"
# A word keeps the marks around it, even across a space. Scripts without spaces go by character.
WORD = regex.compile(
    rf"(?:{OPENING}\s?)*(?:[{CJK}]|[^\s{CJK}]*?[{SAYABLE}--[{CJK}]][^\s{CJK}]*)"
    rf"(?:[\p{{P}}--{OPENING}]|\s(?:[\p{{P}}--{OPENING}--{SAYABLE}])+(?!\S))*",
    regex.V1,
)
UNSPACED_GAP = regex.compile(rf"(?<=[{CJK}]\p{{P}}*) (?={OPENING}*[{CJK}])")
MIN_WORD_S = 0.2  # what a symbol such as % counts for, when written words share some spoken ones


def split_words(text: str) -> list[str]:
    """Return the words of a text, each with its punctuation."""
    return [" ".join(word.split()) for word in WORD.findall(text)]


def join_words_of_text(words: Iterable[str]) -> str:
    """Join words as `split_words` gives them, with no spaces in a script that has none."""
    return UNSPACED_GAP.sub("", " ".join(words))


def locate_words(words: Sequence[str], sentence: str) -> list[tuple[int, int]]:
    """Return the start and end of each word's phonemes in those of a sentence.

    `words` has the phonemes of each word when it is said alone. In a sentence they are stressed differently and may
    run together, so the two are aligned character by character.
    """
    alone = " ".join(words)
    blocks = SequenceMatcher(None, alone, sentence, autojunk=False).get_matching_blocks()
    anchors = [(-1, -1), *((a + step, b + step) for a, b, size in blocks for step in range(size))]
    anchors.append((len(alone), len(sentence)))
    places = np.interp(np.arange(len(alone) + 1), *np.transpose(anchors)).round().astype(int).clip(0, len(sentence))
    spans = []
    first = end = 0
    for word in words:
        start = max(int(places[first]), end)
        end = min(max(int(places[first + len(word) - 1]) + 1, start), len(sentence)) if word else start
        while start < end and not sentence[start].isalpha():
            start += 1
        while end > start and not sentence[end - 1].isalpha():
            end -= 1
        spans.append((start, end))
        first += len(word) + 1
    return spans


def as_written(written: str, spoken: Sequence[WordTime]) -> tuple[WordTime, ...]:
    """Return the words of a text as it was written, given the times of the words that were spoken for it.

    "$5" thus lasts as long as "five dollars". A written word that was not spoken has no length.
    """
    if not spoken:
        return ()
    words = split_words(PAUSE.sub(" ", written))
    matcher = SequenceMatcher(None, list(map(_key, words)), [_key(time.word) for time in spoken], autojunk=False)
    timed: list[WordTime] = []
    for change, first, last, first_spoken, last_spoken in matcher.get_opcodes():
        said = spoken[first_spoken:last_spoken]
        if change == "delete":
            at_s = timed[-1].end_s if timed else spoken[0].start_s
            timed += [WordTime(word, at_s, at_s) for word in words[first:last] if _key(word)]
        elif change != "insert":
            timed += _share_times(words[first:last], said)
    return tuple(timed)


def _share_times(words: Sequence[str], said: Sequence[WordTime]) -> list[WordTime]:
    """Divide some spoken words among the written ones, by how long each would take to say."""
    if len(words) == len(said):
        return [WordTime(word, time.start_s, time.end_s) for word, time in zip(words, said, strict=True)]
    edges = np.array([0, *accumulate(max(estimate_speech_s(word), MIN_WORD_S) for word in words)])
    edges_s = np.interp(edges, [0, edges[-1]], [said[0].start_s, said[-1].end_s]).round(3).tolist()
    return [WordTime(word, *span) for word, span in zip(words, pairwise(edges_s), strict=True)]


def _key(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
