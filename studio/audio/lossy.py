"""Lossy codecs change a sound's loudness and raise its peaks, by how much only decoding the file tells."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import BinaryIO

import av
import numpy as np

from studio.audio.blocks import SILENT_LUFS, LoudnessMeter, limit_blocks, split_into_blocks
from studio.audio.levels import TRUE_PEAK_RADIUS, amplitude_to_db, apply_gain, db_to_amplitude, peak, true_peak_levels
from studio.core.events import Audio

MARGIN_DB = 0.3  # since the next try overshoots in other places
METER_TOLERANCE_DB = 0.1  # by which another meter may read a peak higher
CLOSE_ENOUGH_LU = 0.25
MAX_GAIN_DB = 2.0  # to make up for what the codec and the limiter take
MAX_LIMITED_DB = 1.0  # of the source's own peaks
TRIES_AT_FULL_LOUDNESS = 4

Source = Callable[[], Iterable[Audio]]  # each call gives the whole sound again


@dataclass(frozen=True)
class Allowance:
    """What the first try allows for. One that suits the codec saves encoding a second time."""

    loss_db: float = 0.1  # of loudness
    overshoot_db: float = 0.8


def encode_to_level(
    file: BinaryIO, source: Source, write: Callable[[Iterator[Audio]], None], ceiling_db: float, allowance: Allowance
) -> None:
    """Have `write` encode into `file` until it reads as loud as the source, with no true peak over the ceiling.

    A source that peaks far over the ceiling is turned down as a whole, so that a loud master is not crushed further.
    """
    lufs, peak_db = measure_blocks(source())
    lowered_db = max(peak_db - ceiling_db - MAX_LIMITED_DB, 0)
    gain_db, limit_db = allowance.loss_db - lowered_db, ceiling_db - allowance.overshoot_db
    for tries in count(1):
        file.seek(0)
        file.truncate()
        gain = db_to_amplitude(gain_db)
        write(limit_blocks((apply_gain(block, gain) for block in source()), db_to_amplitude(limit_db)))
        file.seek(0)
        read_lufs, read_peak_db = measure_blocks(split_into_blocks(_decoded(file)))
        excess_db = read_peak_db + METER_TOLERANCE_DB - ceiling_db
        shortfall = min(lufs - lowered_db - read_lufs, MAX_GAIN_DB - lowered_db - gain_db) if lufs > SILENT_LUFS else 0
        giving_up = tries >= TRIES_AT_FULL_LOUDNESS
        if excess_db <= 0 and (giving_up or abs(shortfall) <= CLOSE_ENOUGH_LU):
            return
        limit_db -= excess_db + MARGIN_DB if excess_db > 0 else 0
        gain_db += -excess_db - MARGIN_DB if giving_up else shortfall


def measure_blocks(blocks: Iterable[Audio]) -> tuple[float, float]:
    """Return the loudness in LUFS and the true peak in decibels."""
    meter, highest, tail = LoudnessMeter(), 0.0, None
    for block in meter.passing(blocks):
        # A cut rings like a click, so the ends of each block are measured with their neighbours.
        before = np.zeros((len(block.samples), 2 * TRUE_PEAK_RADIUS), np.float32) if tail is None else tail
        whole = np.concatenate([before, block.samples], axis=1)
        levels, tail = (
            true_peak_levels(Audio(whole, block.rate), max(highest, peak(block))),
            whole[:, -2 * TRUE_PEAK_RADIUS :],
        )
        highest = max(highest, peak(block), float(levels[TRUE_PEAK_RADIUS:-TRUE_PEAK_RADIUS].max()))
    return meter.lufs(), amplitude_to_db(highest)


def _decoded(file: BinaryIO) -> Iterator[Audio]:
    with av.open(file, "r") as container:
        for frame in container.decode(audio=0):
            yield Audio(frame.to_ndarray(), frame.sample_rate)
