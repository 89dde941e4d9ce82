"""Sound of any length, made a block at a time so that memory stays flat."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np

from studio.audio.levels import GATE_S, LIMITER_S, TRUE_PEAK_RADIUS, limit_peaks
from studio.core.events import Audio

BLOCK_S = 10
SILENT_LUFS, RELATIVE_GATE_LU = -70.0, 10.0


class StreamingLimiter:
    """Limits sound that comes in pieces as `limited` would the whole. It holds back the last few milliseconds."""

    def __init__(self, ceiling: float) -> None:
        self._ceiling = ceiling
        self._tail: Audio | None = None  # what is held back, after enough of what came before to shape its gain
        self._held = 0

    def add(self, audio: Audio, last: bool = False) -> Audio:
        reach = 2 * round(LIMITER_S * audio.rate) + TRUE_PEAK_RADIUS
        whole = np.concatenate([self._tail.samples, audio.samples], axis=1) if self._tail else audio.samples
        start = whole.shape[1] - audio.samples.shape[1] - self._held
        end = whole.shape[1] if last else max(whole.shape[1] - reach, start)
        self._tail, self._held = Audio(whole[:, max(end - reach, 0) :], audio.rate), whole.shape[1] - end
        return Audio(limit_peaks(Audio(whole, audio.rate), self._ceiling).samples[:, start:end], audio.rate)


def limit_blocks(blocks: Iterable[Audio], ceiling: float) -> Iterator[Audio]:
    """Keep the true peak under the ceiling, with no step in the gain between two blocks."""
    limiter = StreamingLimiter(ceiling)
    for block, after in pairwise(chain(blocks, [None])):
        assert block
        yield limiter.add(block, last=after is None)


def split_into_blocks(pieces: Iterable[Audio]) -> Iterator[Audio]:
    """Cut or join pieces of any length into blocks of the usual one."""
    waiting: list[np.ndarray] = []
    count = 0
    for piece in pieces:
        size = BLOCK_S * piece.rate
        for start in range(0, piece.samples.shape[1], size):
            waiting.append(piece.samples[:, start : start + size])
            if (count := count + waiting[-1].shape[1]) >= size:
                joined = np.concatenate(waiting, axis=1)
                waiting, count = [joined[:, size:]], count - size
                yield Audio(joined[:, :size], piece.rate)
    if count:
        yield Audio(np.concatenate(waiting, axis=1), piece.rate)


def waveform_bars_of_blocks(blocks: Iterable[Audio], frames: int, bars: int) -> list[int]:
    """Return what `levels.outline` would for the whole sound, which has that many frames."""
    energies, first = np.zeros(bars), 0
    for block in blocks:
        places = (first + np.arange(block.samples.shape[1], dtype=np.int64)) * bars // frames
        energies += np.bincount(places, np.square(block.samples).sum(0), bars)
        first += len(places)
    return np.rint(100 * np.sqrt(energies / max(energies.max(), 1e-12))).astype(int).tolist()


class LoudnessMeter:
    """The integrated loudness of the blocks that pass through it, as a meter reads the file: mono counts once."""

    def __init__(self) -> None:
        self._levels: list[np.ndarray] = [np.zeros(0, np.float32)]

    def passing(self, blocks: Iterable[Audio]) -> Iterator[Audio]:
        import pyloudnorm

        for block in blocks:
            meter, least = pyloudnorm.Meter(block.rate), math.ceil(GATE_S * block.rate)
            meter.integrated_loudness(np.pad(block.samples, ((0, 0), (0, max(least - block.samples.shape[1], 0)))).T)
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
