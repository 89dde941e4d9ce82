"""Sound of any length, made a block at a time so that memory stays flat."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from studio.audio.levels import GATE_S, LIMITER_S, limited
from studio.audio.pauses import Span
from studio.audio.true_peaks import REACH
from studio.core.events import Audio

BLOCK_S = 10
DUCKED_DB, DUCKING_S, MIN_RISE_S = -12.0, 0.4, 1.5  # music stays down through a shorter pause
LOOP_FADE_S, BED_FADE_S = 1.0, 2.0
SILENT_LUFS, RELATIVE_GATE_LU = -70.0, 10.0  # ITU-R BS.1770


def mixed(sounds: Iterable[tuple[float, Audio]], seconds: float, rate: int, channels: int) -> Iterator[Audio]:
    """Each sound from its start, in seconds. They come in that order, and may overlap."""
    waiting = ((round(start_s * rate), audio.samples) for start_s, audio in sounds)
    upcoming, sounding, length = next(waiting, None), [], round(seconds * rate)
    for first in range(0, length, BLOCK_S * rate):
        last = min(first + BLOCK_S * rate, length)
        while upcoming and upcoming[0] < last:
            sounding.append(upcoming)
            upcoming = next(waiting, None)
        block = np.zeros((channels, last - first), np.float32)
        for start, samples in sounding:
            part, at = samples[:, max(first - start, 0) : last - start], max(start - first, 0)
            block[:, at : at + part.shape[1]] += part
        sounding = [(start, samples) for start, samples in sounding if start + samples.shape[1] > last]
        yield Audio(block, rate)


def over_a_bed(blocks: Iterable[Audio], music: Audio, during: Span, speech: Sequence[Span]) -> Iterator[Audio]:
    """With the music looped underneath, and turned down from just before any speech until just after it."""
    loop, (times, gains), first = _looped(music), _ducking(speech), 0
    for block in blocks:
        positions = first + np.arange(block.samples.shape[1])
        now_s, first = positions / block.rate, first + len(positions)
        edges = (np.minimum(now_s - during.start_s, during.end_s - now_s) / BED_FADE_S).clip(0, 1)
        bed = loop[:, (positions - round(during.start_s * block.rate)) % loop.shape[1]]
        yield Audio(block.samples + bed * (edges * np.interp(now_s, times, gains)).astype(np.float32), block.rate)


class Limiter:
    """Limits sound that comes in pieces as `limited` would the whole. It holds back the last few milliseconds."""

    def __init__(self, ceiling: float) -> None:
        self._ceiling = ceiling
        self._tail: Audio | None = None  # what is held back, after enough of what came before to shape its gain
        self._held = 0

    def add(self, audio: Audio, last: bool = False) -> Audio:
        reach = 2 * round(LIMITER_S * audio.rate) + REACH
        whole = np.concatenate([self._tail.samples, audio.samples], axis=1) if self._tail else audio.samples
        start = whole.shape[1] - audio.samples.shape[1] - self._held
        end = whole.shape[1] if last else max(whole.shape[1] - reach, start)
        self._tail, self._held = Audio(whole[:, max(end - reach, 0) :], audio.rate), whole.shape[1] - end
        return Audio(limited(Audio(whole, audio.rate), self._ceiling).samples[:, start:end], audio.rate)


def limited_blocks(blocks: Iterable[Audio], ceiling: float) -> Iterator[Audio]:
    """Keep the true peak under the ceiling, with no step in the gain between two blocks."""
    limiter = Limiter(ceiling)
    for block, after in pairwise(chain(blocks, [None])):
        assert block
        yield limiter.add(block, last=after is None)


def in_blocks(pieces: Iterable[Audio]) -> Iterator[Audio]:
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


def outline_of_blocks(blocks: Iterable[Audio], frames: int, bars: int) -> list[int]:
    """Return what `levels.outline` would for the whole sound, which has that many frames."""
    energies, first = np.zeros(bars), 0
    for block in blocks:
        places = (first + np.arange(block.samples.shape[1], dtype=np.int64)) * bars // frames
        energies += np.bincount(places, np.square(block.samples).sum(0), bars)
        first += len(places)
    return np.rint(100 * np.sqrt(energies / max(energies.max(), 1e-12))).astype(int).tolist()


class Meter:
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
        return gated(np.concatenate(self._levels))


def gated(levels: np.ndarray) -> float:
    """Return the integrated loudness of sound whose 400 ms windows have these levels."""
    if not (levels := levels[levels > SILENT_LUFS]).size:
        return SILENT_LUFS
    return _mean_db(levels[levels > _mean_db(levels) - RELATIVE_GATE_LU])


def _mean_db(levels: np.ndarray) -> float:
    return 10 * math.log10(np.mean(10 ** (levels / 10), dtype=np.float64))


def _looped(music: Audio) -> np.ndarray:
    """With its end faded over its start."""
    fade = min(round(LOOP_FADE_S * music.rate), music.samples.shape[1] // 4)
    angles = (np.arange(fade, dtype=np.float32) + 0.5) / fade * np.pi / 2
    loop = music.samples[:, :-fade].copy()
    loop[:, :fade] = loop[:, :fade] * np.sin(angles) + music.samples[:, -fade:] * np.cos(angles)
    return loop


def _ducking(speech: Sequence[Span]) -> tuple[np.ndarray, np.ndarray]:
    stretches: list[list[float]] = []
    for span in speech:
        if stretches and span.start_s - stretches[-1][1] < MIN_RISE_S:
            stretches[-1][1] = max(stretches[-1][1], span.end_s)
        else:
            stretches.append([span.start_s, span.end_s])
    times, low = [[start - DUCKING_S, start, end, end + DUCKING_S] for start, end in stretches], 10 ** (DUCKED_DB / 20)
    return np.ravel(times), np.tile([1, low, low, 1], len(stretches))
