"""This module packs utterances into the windows that Whisper hears, leaving out the silence between them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from studio.audio.pauses import Span, find_phrases, frame_levels, split_into_windows
from studio.core.events import WordTime
from studio.families.whisper.config import WINDOW_S
from studio.speech.voice_activity import Utterance

MIN_FILLED_S = 22.0  # after this much, a window may end early in order to end at a longer pause


@dataclass(frozen=True)
class Window:
    """Utterances that are heard end to end, with the means to turn a time in them into one in the recording."""

    utterances: tuple[Utterance, ...]

    @cached_property
    def edges_s(self) -> list[float]:
        """The times in the window at which the utterances start, and at which the last one ends."""
        return [0.0, *accumulate(utterance.audio.seconds for utterance in self.utterances)]

    @property
    def seconds(self) -> float:
        return self.edges_s[-1]

    def samples(self) -> np.ndarray:
        return np.concatenate([utterance.audio.samples[0] for utterance in self.utterances])

    def phrases(self) -> list[Span]:
        """Return the stretches of sound between pauses, by their times in the window."""
        return [
            Span(edge_s + phrase.start_s, edge_s + phrase.end_s)
            for utterance, edge_s in zip(self.utterances, self.edges_s, strict=False)
            for phrase in find_phrases(frame_levels(utterance.audio))
        ]

    def place(self, word: WordTime) -> WordTime:
        """Return a word as it is timed in the recording. It lies within one utterance."""
        index = min(bisect_right(self.edges_s, (word.start_s + word.end_s) / 2), len(self.utterances)) - 1
        start_s, end_s = self.edges_s[index : index + 2]
        inside = WordTime(word.word, max(word.start_s, start_s), min(word.end_s, end_s))
        return inside.shifted(self.utterances[index].start_s - start_s)

    def split(self) -> list["Window"]:
        """Return two shorter windows, cut between utterances if there are several, and otherwise at a quiet moment."""
        if len(self.utterances) > 1:
            cut = min(range(1, len(self.utterances)), key=lambda index: abs(self.edges_s[index] - self.seconds / 2))
            return [Window(self.utterances[:cut]), Window(self.utterances[cut:])]
        return cut_into_windows(self.utterances[0], 0.65 * self.seconds)


def cut_into_windows(utterance: Utterance, max_s: float) -> list[Window]:
    """Cut an utterance at quiet moments, into windows of at most `max_s`."""
    parts = list(split_into_windows(utterance.audio, max_s))
    starts_s = accumulate((part.seconds for part in parts), initial=utterance.start_s)
    return [Window((Utterance(start_s, part),)) for part, start_s in zip(parts, starts_s, strict=False)]


class WindowPacker:
    """Fills windows in order. Each ends at the longest pause near its end, which is likely to end a sentence."""

    def __init__(self) -> None:
        self._held: list[Utterance] = []

    def add(self, utterances: Iterable[Utterance]) -> Iterator[Window]:
        """Take more utterances, and yield the windows that are now full."""
        held = self._held
        for utterance in utterances:
            held.append(utterance)
            while (edges_s := Window(tuple(held)).edges_s)[-1] > WINDOW_S:
                cuts = [index for index in range(1, len(held)) if edges_s[index] >= MIN_FILLED_S] or [len(held) - 1]
                cut = max(cuts, key=lambda index: held[index].start_s - held[index - 1].end_s)
                yield Window(tuple(held[:cut]))
                del held[:cut]

    def finish(self) -> Iterator[Window]:
        if self._held:
            yield Window(tuple(self._held))
