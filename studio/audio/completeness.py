"""Detecting audio files that are truncated or damaged. FFmpeg silently skips what is missing."""

import os
import re
from dataclasses import dataclass
from typing import IO, Literal

import av
from av.container import InputContainer

LOSSLESS_SLACK_S = 0.01  # containers round their lengths
LOSSY_SLACK_S, LOSSY_SLACK_SAMPLES = 0.1, 3072  # codecs pad the sound, and not every file says by how much
MATROSKA = "matroska,webm"
DURATION_TAG = re.compile(r"(\d{1,4}):(\d\d):(\d\d\.\d+)")
FORMATS_WITHOUT_LENGTH = ("aac", "ac3", "amr")  # FFmpeg estimates these from the bit rate
MP3_LENGTH_MARKS = (b"Xing", b"Info", b"VBRI")  # in the frame before the sound; without one, it estimates too
MAX_MP3_FRAME_BYTES = 1441
MAX_OGG_PAGE_BYTES = 65_307
OGG_HEADER_BYTES = 27
TAG_MARKS = (b"ID3", b"TAG", b"APETAGEX")  # which joined files have between their frames
UNKNOWN_SIZE = 0x7FFF_0000  # a recorder that cannot go back to the header writes at least this
# FFmpeg shortens these formats' lengths to fit the file. Each states its data's size just before the data:
# how far before, in how many bytes, in which order, and how much of a header that size includes.
SIZE_FIELDS: dict[str, tuple[int, int, Literal["little", "big"], int]] = {
    "wav": (4, 4, "little", 0),
    "avi": (4, 4, "little", 0),  # of all that follows its first 8 bytes
    "w64": (8, 8, "little", 24),
    "caf": (12, 8, "big", 4),
}


@dataclass
class PacketLog:
    """Records where a file's packets begin and end, and whether any between them could not be decoded."""

    first_position: int | None = None  # in bytes
    last_time_s: float = 0.0
    decoded_s: float = 0.0
    has_gap: bool = False  # a packet between two good ones could not be decoded
    _any_good: bool = False
    _after_bad: bool = False

    def record(self, packet: av.Packet, decoded: bool) -> None:
        if self.first_position is None:
            self.first_position = packet.pos
        if not decoded:
            self._after_bad |= self._any_good and not bytes(packet).startswith(TAG_MARKS)
        elif packet.size:
            self.has_gap |= self._after_bad
            self._any_good = True
            self.last_time_s = float((packet.pts or 0) * (packet.time_base or 0))


def check_completeness(
    container: InputContainer, file: IO[bytes], log: PacketLog, seconds: float, rate: int, name: str
) -> list[str]:
    """Return a warning if the `seconds` that were decoded are not all of the file's sound."""
    stream = container.streams.audio[0]
    start = log.first_position or 0
    stated_s = max(
        _stated_length_s(container, file, start), seconds * _stated_size_ratio(container.format.name, file, start)
    )
    slack_s = max(LOSSY_SLACK_S, LOSSY_SLACK_SAMPLES / rate) if stream.codec.lossy else LOSSLESS_SLACK_S
    if (missing_s := stated_s - seconds) > slack_s:
        digits = 1 if missing_s >= 0.2 else 2
        share = f"{seconds:.{digits}f} of {stated_s:.{digits}f} s"
        if log.has_gap or log.last_time_s - _start_s(stream) > seconds:
            return [f"{name} is damaged, so parts of it are left out ({share} remain)."]
        return [f"{name} is cut short ({share}); that part is used."]
    if log.has_gap:
        return [f"{name} is damaged, so parts of it are left out."]
    if container.format.name == "ogg" and _ends_inside_a_page(file):
        return [f"{name} is cut short (at {seconds:.1f} s); that part is used."]
    return []


def _stated_length_s(container: InputContainer, file: IO[bytes], start: int) -> float:
    """Return the length of the sound that the file's header states, or 0 if it states none."""
    stream = container.streams.audio[0]
    format_name = container.format.name
    if format_name in FORMATS_WITHOUT_LENGTH or (format_name == "mp3" and not _states_mp3_length(file, start)):
        return 0
    if format_name == MATROSKA and (ends := DURATION_TAG.fullmatch(stream.metadata.get("DURATION", ""))):
        return 3600 * int(ends[1]) + 60 * int(ends[2]) + float(ends[3]) - _start_s(stream)
    if format_name in ("asf", MATROSKA):  # these state one length for all their streams
        alone = len(container.streams) == 1
        return (container.duration or 0) / av.time_base - _start_s(stream) if alone else 0
    return float((stream.duration or 0) * (stream.time_base or 0))


def _start_s(stream: av.AudioStream) -> float:
    return max(float((stream.start_time or 0) * (stream.time_base or 0)), 0)


def _states_mp3_length(file: IO[bytes], start: int) -> bool:
    """Return whether the frame before an MP3's audio states its length."""
    file.seek(before := max(start - MAX_MP3_FRAME_BYTES, 0))
    frame = file.read(start - before)
    return any(mark in frame for mark in MP3_LENGTH_MARKS)


def _stated_size_ratio(format_name: str, file: IO[bytes], start: int) -> float:
    """Return the size of the data that the header states, over the size that is there."""
    if format_name not in SIZE_FIELDS:
        return 1
    start = 8 if format_name == "avi" else start
    distance, width, order, header = SIZE_FIELDS[format_name]
    file.seek(max(start - distance, 0))
    stated = int.from_bytes(file.read(width), order)
    present = file.seek(0, os.SEEK_END) - start
    return (stated - header) / present if stated < UNKNOWN_SIZE and present > 0 else 1


def _ends_inside_a_page(file: IO[bytes]) -> bool:
    """Return whether an Ogg file's last page is incomplete. The file states no length, but each page has a size."""
    file.seek(max(file.seek(0, os.SEEK_END) - MAX_OGG_PAGE_BYTES, 0))
    tail = file.read()
    page = tail[max(tail.rfind(b"OggS"), 0) :]
    if len(page) < OGG_HEADER_BYTES:
        return True
    segments = page[OGG_HEADER_BYTES - 1]
    return len(page) < OGG_HEADER_BYTES + segments + sum(page[OGG_HEADER_BYTES : OGG_HEADER_BYTES + segments])
