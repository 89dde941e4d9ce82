"""This module finds when each word is spoken, from where the decoder's alignment heads attend."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from studio.audio.pauses import Span
from studio.core.events import WordTime
from studio.families.whisper.config import FRAME_S
from studio.families.whisper.vocabulary import TokenWord

MEDIAN_FRAMES = 7
LEAD_FRAMES = 5  # the heads turn to a token about this long before its sound begins
MAX_SNAP_S = 0.2  # the first word of a phrase starts with it, if it is found this near
MIN_OVERLAP_SHARE = 0.5  # a word reaches into a second phrase only if it has this much of its share of the first


def time_tokens(queries: np.ndarray, keys: Tensor) -> np.ndarray:
    """Return the second at which each token starts, and then the end of the sound.

    `queries` [tokens, heads, D] are those of the steps that chose the tokens, and `keys` are [heads, frames, D].
    """
    weights = (torch.from_numpy(queries).transpose(0, 1) @ keys.mT / keys.shape[2] ** 0.5).softmax(2)
    centred = weights - weights.mean(1, keepdim=True)
    scores = (centred / centred.square().mean(1, keepdim=True).sqrt().clamp(min=1e-12)).mean(0).numpy()
    padded = np.pad(scores, ((0, 0), (MEDIAN_FRAMES // 2,) * 2), "edge")
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(padded, MEDIAN_FRAMES, axis=1), axis=2)
    frames = keys.shape[1]
    return np.array([0, *(min(start + LEAD_FRAMES, frames) for start in warp(-smooth)[1:]), frames]) * FRAME_S


def warp(costs: np.ndarray) -> list[int]:
    """Return the column at which the cheapest path through `costs` enters each row, by dynamic time warping.

    The path goes from corner to corner, by steps to the right, down, or both.
    """
    sums = np.cumsum(costs, axis=1, dtype=np.float64)
    totals = sums[0]
    rows = []
    for row_costs, row_sums in zip(costs[1:], sums[1:], strict=True):
        from_the_left = np.concatenate([[np.inf], totals[:-1]])
        # What it costs to enter at a column, less the row's costs before it, so that one minimum serves all exits.
        entries = np.minimum(from_the_left, totals) - (row_sums - row_costs)
        rows.append((entries, from_the_left <= totals))
        totals = row_sums + np.minimum.accumulate(entries)
    starts = []
    column = costs.shape[1] - 1
    for entries, is_diagonal in reversed(rows):
        starts.append(int(entries[: column + 1].argmin()))
        column = starts[-1] - int(is_diagonal[starts[-1]])
    return [0, *reversed(starts)]


def time_words(words: Sequence[TokenWord], token_starts_s: np.ndarray, phrases: Sequence[Span]) -> list[WordTime]:
    """Return the words' times. The path gives every pause to some token, so each word is trimmed to `phrases`."""
    timed = []
    earliest_s = 0.0
    for word in words:
        span = _trim(Span(float(token_starts_s[word.first]), float(token_starts_s[word.spoken_end])), phrases)
        onsets_s = (phrase.start_s for phrase in phrases if earliest_s <= phrase.start_s <= span.start_s)
        onset_s = max(onsets_s, default=-np.inf)
        start_s = onset_s if span.start_s - onset_s <= MAX_SNAP_S else max(span.start_s, earliest_s)
        earliest_s = max(span.end_s, start_s)
        timed.append(WordTime(word.text.strip(), round(start_s, 3), round(earliest_s, 3)))
    return timed


def _trim(span: Span, phrases: Sequence[Span]) -> Span:
    overlaps = [Span(max(span.start_s, phrase.start_s), min(span.end_s, phrase.end_s)) for phrase in phrases]
    longest_s = max((overlap.seconds for overlap in overlaps), default=0)
    if longest_s <= 0:
        return span
    kept = [overlap for overlap in overlaps if overlap.seconds >= MIN_OVERLAP_SHARE * longest_s]
    return Span(kept[0].start_s, kept[-1].end_s)
