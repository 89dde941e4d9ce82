"""This module finds when each line of the lyrics is sung, from the DiT's attention to the lyrics' tokens."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from studio.core.events import LyricLine
from studio.families.ace_step_15.prompts import TokenSpan
from studio.music.lyric_timing import sung_lines

MEDIAN_MULTIPLE = 2  # attention under this many times the median of its row or column is background


def score_tokens(attentions: Iterable[Tensor]) -> np.ndarray:
    """Combine some heads' attention [tokens, steps] into one score of how well each token and step go together."""
    total = torch.zeros(())
    for attention in attentions:
        mutual = attention.softmax(0) * attention.softmax(1)
        for axis in (1, 0):
            mutual = (mutual - MEDIAN_MULTIPLE * mutual.median(axis, keepdim=True).values).relu()
        total = total + mutual.double().square()
    return (total - total.mean()).numpy()


def warp(scores: np.ndarray) -> np.ndarray:
    """Return the first and last step [tokens, 2] of each token on the best monotonic path through the scores.

    This is dynamic time warping, with a whole row of it computed at a time.
    """
    tokens, steps = scores.shape
    entries = np.empty((tokens, steps), np.int32)  # where the best path to each cell entered its row
    is_diagonal = np.zeros((tokens, steps), bool)  # whether a path that enters at a cell comes from the step before
    above = np.full(steps, -np.inf)
    above[0] = 0
    for token, row in enumerate(scores):
        if token:
            is_diagonal[token, 1:] = above[:-1] >= above[1:]
            above = np.where(is_diagonal[token], np.roll(above, 1), above)
        sums = row.cumsum()
        gains = above - (sums - row)
        best = np.maximum.accumulate(gains)
        entries[token] = np.maximum.accumulate(np.where(gains >= best, np.arange(steps), 0))
        above = best + sums
    spans = np.empty((tokens, 2), int)
    last = steps - 1
    for token in reversed(range(tokens)):
        first = int(entries[token, last])
        spans[token] = first, last
        last = first - int(is_diagonal[token, first])
    return spans


def time_lines(lyrics: str, tokens: Sequence[TokenSpan], times_s: np.ndarray) -> list[LyricLine]:
    """Return each sung line that has tokens, given when each token starts and ends [tokens, 2].

    Section tags are left out, but they were aligned too, so they take up the time in which nobody sings.
    """
    token_starts = np.array([token.start for token in tokens])
    token_ends = np.array([token.end for token in tokens])
    lines: list[LyricLine] = []
    line_start = 0
    for line in lyrics.split("\n"):
        own = times_s[(token_starts < line_start + len(line)) & (token_ends > line_start)]
        line_start += len(line) + 1
        if len(own) and (words := sung_lines(line)):
            start_s = max(float(own[0, 0]), lines[-1].end_s if lines else 0)
            lines.append(LyricLine(words[0], round(start_s, 3), round(max(float(own[-1, 1]), start_s), 3)))
    return lines
