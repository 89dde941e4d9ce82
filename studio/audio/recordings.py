"""Reading a user's audio or video file of any length a block at a time, so that memory use stays flat."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from studio.audio.blocks import BLOCK_S, split_into_blocks
from studio.audio.completeness import PacketLog, check_completeness
from studio.audio.decoding import decode_frames, open_container, require_sound_track
from studio.audio.excerpts import mix_channels
from studio.core.errors import InputError
from studio.core.events import Audio

# A gap of this length in a sound track is filled with silence. A shorter one is rounding, and a longer one a new clock.
MIN_GAP_S, MAX_GAP_S = 0.2, 600


@dataclass(frozen=True)
class Recording:
    """A file that has sound, which is decoded only while it is read."""

    path: Path
    name: str  # what messages call it
    seconds: float  # as its header says, which may be a guess

    def blocks(self, rate: int, on_warning: Callable[[str], None] = lambda text: None) -> Iterator[Audio]:
        """Yield the sound as mono at this rate, on the file's own clock, and then warn if a part of it is damaged."""
        with open_container(self.path, self.name) as (container, file):
            log = PacketLog()
            for block in split_into_blocks(_read_stereo(container, log, rate)):
                yield mix_channels(Audio(np.nan_to_num(block.samples, posinf=0, neginf=0), rate))
            own_rate = container.streams.audio[0].rate or rate
            for warning in check_completeness(container, file, log, log.decoded_s, own_rate, self.name):
                on_warning(warning)


def open_recording(path: Path, name: str = "") -> Recording:
    """Return a file as a recording, or raise InputError if no sound can be decoded from it."""
    name = name or path.name
    with open_container(path, name) as (container, _):
        stream = require_sound_track(container, name)
        if not any(frame.samples for frame in decode_frames(container, PacketLog())):
            raise InputError(f"{name} holds no sound; choose another file.")
        seconds = float((stream.duration or 0) * (stream.time_base or 0)) or (container.duration or 0) / av.time_base
        if seconds <= 0:  # a browser's recorder writes no length
            times = (float((packet.pts or 0) * (packet.time_base or 0)) for packet in container.demux(stream))
            seconds = max(times, default=0)
    return Recording(path, name, seconds)


def _read_stereo(container: InputContainer, log: PacketLog, rate: int) -> Iterator[Audio]:
    """Yield the sound in pieces, with silence where the track has none, so that captions stay with their pictures."""
    position_s = (container.start_time or 0) / av.time_base
    converter = av.AudioResampler()
    previous_format = None
    for frame in decode_frames(container, log):
        frame_format = (frame.sample_rate, frame.layout.name, frame.format.name)
        gap_s = 0 if frame.time is None else frame.time - position_s
        has_gap = MIN_GAP_S < gap_s < MAX_GAP_S
        if has_gap or frame_format != previous_format:  # files that were joined may change it midway
            yield from _convert(converter, None, rate)
            converter = av.AudioResampler("fltp", "stereo", rate, frame_size=rate)
            previous_format = frame_format
        if has_gap:
            yield from _silence(round(gap_s * rate), rate)
            position_s += gap_s
        position_s += frame.samples / frame.sample_rate
        frame.pts = None
        yield from _convert(converter, frame, rate)
    yield from _convert(converter, None, rate)


def _convert(converter: av.AudioResampler, frame: av.AudioFrame | None, rate: int) -> Iterator[Audio]:
    """Yield what the converter makes of a frame, or for None what it still holds."""
    for converted in converter.resample(frame):
        yield Audio(converted.to_ndarray(), rate)


def _silence(count: int, rate: int) -> Iterator[Audio]:
    for start in range(0, count, BLOCK_S * rate):
        yield Audio(np.zeros((2, min(BLOCK_S * rate, count - start)), np.float32), rate)
