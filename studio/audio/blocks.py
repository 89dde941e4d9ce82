"""Limiting and measuring audio of any length a block at a time, so that memory use stays flat."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np

from studio.audio.levels import GATE_S, LIMITER_S, TRUE_PEAK_RADIUS, limit_peaks
from studio.core.events import Audio

BLOCK_S = 10
SILENT_LUFS, RELATIVE_GATE_LU = -70.0, 10.0  # the two gates of ITU-R BS.1770


class StreamingLimiter:
    """Limits audio that arrives in pieces, with the same result as `limit_peaks` on the whole."""

    def __init__(self, ceiling: float) -> None:
        self._ceiling = ceiling
        self._tail: Audio | None = None  # what is held back, after enough of what came before to shape its gain
        self._held_frames = 0

    def add(self, audio: Audio, last: bool = False) -> Audio:
        """Return the limited audio. Its last few milliseconds wait for the next piece, unless this is the `last`."""
        context = 2 * round(LIMITER_S * audio.rate) + TRUE_PEAK_RADIUS
        joined = np.concatenate([self._tail.samples, audio.samples], axis=1) if self._tail else audio.samples
        length = joined.shape[1]
        start = length - audio.samples.shape[1] - self._held_frames
        end = length if last else max(length - context, start)
        self._tail = Audio(joined[:, max(end - context, 0) :], audio.rate)
        self._held_frames = length - end
        return Audio(limit_peaks(Audio(joined, audio.rate), self._ceiling).samples[:, start:end], audio.rate)


def limit_blocks(blocks: Iterable[Audio], ceiling: float) -> Iterator[Audio]:
    """Keep the true peak under the ceiling, with no step in the gain between two blocks."""
    limiter = StreamingLimiter(ceiling)
    for block, after in pairwise(chain(blocks, [None])):
        assert block
        yield limiter.add(block, last=after is None)


def split_into_blocks(pieces: Iterable[Audio]) -> Iterator[Audio]:
    """Cut or join pieces of any length into blocks of `BLOCK_S` seconds. The last may be shorter."""
    waiting: list[np.ndarray] = []
    count = 0
    for piece in pieces:
        size = BLOCK_S * piece.rate
        for start in range(0, piece.samples.shape[1], size):
            waiting.append(piece.samples[:, start : start + size])
            count += waiting[-1].shape[1]
            if count >= size:
                joined = np.concatenate(waiting, axis=1)
                waiting = [joined[:, size:]]
                count -= size
                yield Audio(joined[:, :size], piece.rate)
    if count:
        yield Audio(np.concatenate(waiting, axis=1), piece.rate)


def waveform_bars_of_blocks(blocks: Iterable[Audio], frames: int, bars: int) -> list[int]:
    """Return what `levels.waveform_bars` would for the whole audio, which has `frames` frames."""
    meter = WaveformMeter(frames, bars)
    for _ in meter.measure(blocks):
        pass
    return meter.levels()


class WaveformMeter:
    """Measures the level of each of `bars` equal spans of the blocks that pass through it, for drawing a waveform."""

    def __init__(self, frames: int, bars: int) -> None:
        self._first_frames = -(-np.arange(bars + 1, dtype=np.int64) * frames // bars)  # of each bar, rounded up
        self._energies = np.zeros(bars)

    def measure(self, blocks: Iterable[Audio]) -> Iterator[Audio]:
        """Yield the blocks unchanged, and record their energy on the way."""
        position = 0
        for block in blocks:
            edges = (self._first_frames - position).clip(0, block.samples.shape[1])
            for bar in np.flatnonzero(np.diff(edges)):
                self._energies[bar] += np.square(block.samples[:, edges[bar] : edges[bar + 1]]).sum(dtype=np.float64)
            position += block.samples.shape[1]
            yield block

    def levels(self) -> list[int]:
        """Return each bar's level, from 0 to 100."""
        return np.rint(100 * np.sqrt(self._energies / max(self._energies.max(), 1e-12))).astype(int).tolist()


class LoudnessMeter:
    """Measures the integrated loudness of the blocks that pass through it. Mono counts as one channel."""

    def __init__(self) -> None:
        self._levels: list[np.ndarray] = [np.zeros(0, np.float32)]

    def measure(self, blocks: Iterable[Audio]) -> Iterator[Audio]:
        """Yield the blocks unchanged, and record their loudness on the way."""
        import pyloudnorm

        for block in blocks:
            meter = pyloudnorm.Meter(block.rate)
            padding = max(math.ceil(GATE_S * block.rate) - block.samples.shape[1], 0)  # it refuses a shorter block
            meter.integrated_loudness(np.pad(block.samples, ((0, 0), (0, padding))).T)
            self._levels.append(np.array(meter.blockwise_loudness, np.float32))
            yield block

    def lufs(self) -> float:
        return gated_loudness(np.concatenate(self._levels))


def gated_loudness(levels: np.ndarray) -> float:
    """Return the integrated loudness of sound whose 400 ms windows have these levels."""
    if not (levels := levels[levels > SILENT_LUFS]).size:
        return SILENT_LUFS
    return _mean_db(levels[levels > _mean_db(levels) - RELATIVE_GATE_LU])


def _mean_db(levels: np.ndarray) -> float:
    return 10 * math.log10(np.mean(10 ** (levels / 10), dtype=np.float64))
