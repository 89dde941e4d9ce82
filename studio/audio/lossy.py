"""Keeping loudness and true peaks right in lossy files.

A lossy codec changes the loudness and raises the peaks by amounts that cannot be predicted. So the file is decoded,
measured, and encoded again if it is off.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from studio.audio.blocks import SILENT_LUFS, LoudnessMeter, limit_blocks, split_into_blocks
from studio.audio.levels import TRUE_PEAK_RADIUS, amplitude_to_db, apply_gain, db_to_amplitude, peak, true_peak_levels
from studio.core.events import Audio

MARGIN_DB = 0.3  # extra headroom, since the next try overshoots in other places
METER_TOLERANCE_DB = 0.1  # by which another meter may read a peak higher
LOUDNESS_TOLERANCE_LU = 0.25
MAX_GAIN_DB = 2.0  # to make up for what the codec and the limiter take
MAX_LIMITING_DB = 1.0  # of the source's own peaks
MAX_TRIES_AT_FULL_LOUDNESS = 4

BlockSource = Callable[[], Iterable[Audio]]  # each call gives the whole sound again


@dataclass(frozen=True)
class CodecAllowance:
    """How much loudness a codec is expected to lose, and how far its peaks are expected to overshoot.

    The first try makes up for both, so a good guess saves encoding a second time.
    """

    loss_db: float = 0.1
    overshoot_db: float = 0.8


def encode_to_level(
    file: BinaryIO,
    source: BlockSource,
    write: Callable[[Iterator[Audio]], None],
    ceiling_db: float,
    allowance: CodecAllowance,
) -> None:
    """Have `write` encode into `file` until it reads as loud as the source, with no true peak over the ceiling.

    A source that peaks far over the ceiling is turned down as a whole, so that a loud master is not crushed further.
    """
    lufs, peak_db = measure_blocks(source())
    lowered_db = max(peak_db - ceiling_db - MAX_LIMITING_DB, 0)
    gain_db = allowance.loss_db - lowered_db
    limit_db = ceiling_db - allowance.overshoot_db
    for tries in count(1):
        file.seek(0)
        file.truncate()
        gain = db_to_amplitude(gain_db)
        write(limit_blocks((apply_gain(block, gain) for block in source()), db_to_amplitude(limit_db)))
        file.seek(0)
        with av.open(file, "r") as container:
            read_lufs, read_peak_db = measure_blocks(split_into_blocks(decode_frames(container)))
        excess_db = read_peak_db + METER_TOLERANCE_DB - ceiling_db
        gain_left_db = MAX_GAIN_DB - lowered_db - gain_db
        shortfall_lu = min(lufs - lowered_db - read_lufs, gain_left_db) if lufs > SILENT_LUFS else 0
        giving_up = tries >= MAX_TRIES_AT_FULL_LOUDNESS
        if excess_db <= 0 and (giving_up or abs(shortfall_lu) <= LOUDNESS_TOLERANCE_LU):
            return
        if excess_db > 0:
            limit_db -= excess_db + MARGIN_DB
        gain_db += -excess_db - MARGIN_DB if giving_up else shortfall_lu


def measure_blocks(blocks: Iterable[Audio]) -> tuple[float, float]:
    """Return the loudness in LUFS and the true peak in decibels."""
    meter = LoudnessMeter()
    highest = 0.0
    tail: np.ndarray | None = None
    for block in meter.measure(blocks):
        # A cut rings like a click, so the ends of each block are measured with their neighbours.
        if tail is None:
            tail = np.zeros((len(block.samples), 2 * TRUE_PEAK_RADIUS), np.float32)
        joined = np.concatenate([tail, block.samples], axis=1)
        highest = max(highest, peak(block))
        levels = true_peak_levels(Audio(joined, block.rate), highest)
        highest = max(highest, float(levels[TRUE_PEAK_RADIUS:-TRUE_PEAK_RADIUS].max()))
        tail = joined[:, -2 * TRUE_PEAK_RADIUS :]
    return meter.lufs(), amplitude_to_db(highest)


def decode_frames(container: InputContainer) -> Iterator[Audio]:
    """Yield a file's sound as floats, in the pieces that its codec gives."""
    to_floats = av.AudioResampler("fltp")
    for frame in container.decode(audio=0):
        for converted in to_floats.resample(frame):
            yield Audio(converted.to_ndarray(), converted.sample_rate)
