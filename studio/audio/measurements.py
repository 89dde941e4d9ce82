"""Measuring a finished file as a listener's player decodes it, and comparing that with ACX's requirements."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from studio.audio.blocks import split_into_blocks
from studio.audio.levels import db_to_amplitude
from studio.audio.lossy import decode_frames, measure_blocks
from studio.core.events import Audio

QUIET_DB = -60.0  # ACX's highest noise floor
FLOOR_DB = -120.0  # stands for silence, since JSON has no infinity

ACX_RATE = 44_100
ACX_MIN_KBITS_PER_S = 192
ACX_RMS_DB = (-23, -18)
ACX_MAX_PEAK_DB = -3
ACX_HEAD_S = (0.5, 1)
ACX_TAIL_S = (1, 5)
ACX_MAX_MINUTES = 120


@dataclass(frozen=True)
class FileMeasurements:
    """The figures of one encoded file that audiobook retailers check."""

    codec: str
    rate: int
    kbits_per_s: int  # 0 if the file does not state it
    seconds: float
    lufs: float
    rms_db: float
    true_peak_db: float
    head_s: float  # the quiet before the first sound
    tail_s: float  # and after the last

    def acx_faults(self) -> list[str]:
        """Return a phrase for each of ACX's requirements that the file misses."""
        is_right_mp3 = self.codec == "mp3" and self.rate == ACX_RATE and self.kbits_per_s >= ACX_MIN_KBITS_PER_S
        requirements = {
            f"MP3 at {ACX_MIN_KBITS_PER_S} kbit/s and {ACX_RATE / 1000:g} kHz": is_right_mp3,
            f"an RMS from {ACX_RMS_DB[0]} to {ACX_RMS_DB[1]} dB": _is_within(self.rms_db, ACX_RMS_DB),
            f"peaks under {ACX_MAX_PEAK_DB} dB": self.true_peak_db < ACX_MAX_PEAK_DB,
            f"{ACX_HEAD_S[0]} to {ACX_HEAD_S[1]} s of quiet at the head": _is_within(self.head_s, ACX_HEAD_S),
            f"{ACX_TAIL_S[0]} to {ACX_TAIL_S[1]} s of quiet at the tail": _is_within(self.tail_s, ACX_TAIL_S),
            f"at most {ACX_MAX_MINUTES} minutes in a file": self.seconds <= 60 * ACX_MAX_MINUTES,
        }
        return [requirement for requirement, is_met in requirements.items() if not is_met]

    def __str__(self) -> str:
        bit_rate = f"{self.kbits_per_s} kbit/s at " if self.kbits_per_s else ""
        return (
            f"RMS {self.rms_db:.1f} dB, true peak {self.true_peak_db:.1f} dB, {self.head_s:.2f} s of quiet at the head "
            f"and {self.tail_s:.2f} s at the tail, {bit_rate}{self.rate / 1000:g} kHz"
        )


class RmsMeter:
    """Measures the unweighted RMS level of the blocks that pass through it, and the quiet at both of their ends."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._energy = 0.0  # the mean square times the seconds
        self._first_sound_s = math.inf
        self._last_sound_s = 0.0

    def measure(self, blocks: Iterable[Audio]) -> Iterator[Audio]:
        """Yield the blocks unchanged, and record their level on the way."""
        for block in blocks:
            self._energy += float(np.square(block.samples).sum(dtype=np.float64)) / len(block.samples) / block.rate
            sounding = np.flatnonzero(np.abs(block.samples).max(0) > db_to_amplitude(QUIET_DB))
            if sounding.size:
                self._first_sound_s = min(self._first_sound_s, self.seconds + int(sounding[0]) / block.rate)
                self._last_sound_s = self.seconds + int(sounding[-1] + 1) / block.rate
            self.seconds += block.seconds
            yield block

    def rms_db(self) -> float:
        return 10 * math.log10(self._energy / self.seconds) if self._energy else FLOOR_DB

    def head_s(self) -> float:
        return min(self._first_sound_s, self.seconds)

    def tail_s(self) -> float:
        return self.seconds - self._last_sound_s


def measure_file(path: Path, on_block: Callable[[], None] = lambda: None) -> FileMeasurements:
    """Decode a file that the studio wrote, a block at a time, and return its figures. `on_block` may stop it."""
    meter = RmsMeter()
    with path.open("rb") as file, av.open(file, "r") as container:
        stream = container.streams.audio[0]

        def blocks() -> Iterator[Audio]:
            for block in split_into_blocks(decode_frames(container)):
                on_block()
                yield block

        lufs, true_peak_db = measure_blocks(meter.measure(blocks()))
        return FileMeasurements(
            codec=stream.codec.canonical_name,
            rate=stream.rate,
            kbits_per_s=round((stream.bit_rate or 0) / 1000),
            seconds=round(meter.seconds, 3),
            lufs=round(lufs, 2),
            rms_db=round(meter.rms_db(), 2),
            true_peak_db=round(max(true_peak_db, FLOOR_DB), 2),
            head_s=round(meter.head_s(), 3),
            tail_s=round(meter.tail_s(), 3),
        )


def _is_within(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] <= value <= bounds[1]
