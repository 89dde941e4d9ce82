"""Whether a file holds all the sound that it should. FFmpeg passes over what is missing without a word."""

import re
from dataclasses import dataclass
from typing import IO, Literal

import av
from av.container import InputContainer

from studio.core.events import Audio

LOSSLESS_SLACK_S = 0.01  # containers round their lengths
LOSSY_SLACK_S, LOSSY_SLACK_SAMPLES = 0.1, 3072  # codecs pad the sound, and not every file says by how much
MATROSKA, DURATION_TAG = "matroska,webm", re.compile(r"(\d{1,4}):(\d\d):(\d\d\.\d+)")
GUESSED_LENGTHS = ("aac", "ac3", "amr")  # FFmpeg estimates these from the bit rate
MP3_LENGTH_MARKS = (b"Xing", b"Info", b"VBRI")  # in the frame before the sound; without one, it estimates too
MAX_MP3_FRAME, MAX_OGG_PAGE, OGG_HEADER = 1441, 65_307, 27  # bytes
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
    """What decoding found out about a file's packets."""

    first_position: int | None = None  # in bytes
    last_time_s: float = 0.0
    has_gap: bool = False  # a packet between two good ones could not be decoded
    _any_good: bool = False
    _after_bad: bool = False

    def note(self, packet: av.Packet, decoded: bool) -> None:
        if self.first_position is None:
            self.first_position = packet.pos
        if not decoded:
            self._after_bad |= self._any_good and not bytes(packet).startswith(TAG_MARKS)
        elif packet.size:
            self.has_gap, self._any_good = self.has_gap or self._after_bad, True
            self.last_time_s = float((packet.pts or 0) * (packet.time_base or 0))


def missing_sound(container: InputContainer, file: IO[bytes], log: PacketLog, audio: Audio, name: str) -> list[str]:
    """Return a warning if the decoded `audio` is not all of the file's sound."""
    stream, seconds = container.streams.audio[0], audio.seconds
    start = log.first_position or 0
    stated_s = max(_stated_s(container, file, start), seconds * _stated_share(container.format.name, file, start))
    slack_s = max(LOSSY_SLACK_S, LOSSY_SLACK_SAMPLES / audio.rate) if stream.codec.lossy else LOSSLESS_SLACK_S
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


def _stated_s(container: InputContainer, file: IO[bytes], start: int) -> float:
    """Return the length of the sound that the file's header states, or 0 if it states none."""
    stream, kind = container.streams.audio[0], container.format.name
    if kind in GUESSED_LENGTHS or (kind == "mp3" and not _states_mp3_length(file, start)):
        return 0
    if kind == MATROSKA and (ends := DURATION_TAG.fullmatch(stream.metadata.get("DURATION", ""))):
        return 3600 * int(ends[1]) + 60 * int(ends[2]) + float(ends[3]) - _start_s(stream)
    if kind in ("asf", MATROSKA):  # these state one length for all their streams
        alone = len(container.streams) == 1
        return (container.duration or 0) / av.time_base - _start_s(stream) if alone else 0
    return float((stream.duration or 0) * (stream.time_base or 0))


def _start_s(stream: av.AudioStream) -> float:
    return max(float((stream.start_time or 0) * (stream.time_base or 0)), 0)


def _states_mp3_length(file: IO[bytes], start: int) -> bool:
    file.seek(before := max(start - MAX_MP3_FRAME, 0))
    frame = file.read(start - before)
    return any(mark in frame for mark in MP3_LENGTH_MARKS)


def _stated_share(kind: str, file: IO[bytes], start: int) -> float:
    """Return the size of the data that the header states, over the size that is there."""
    if kind not in SIZE_FIELDS:
        return 1
    start = 8 if kind == "avi" else start
    distance, width, order, header = SIZE_FIELDS[kind]
    file.seek(max(start - distance, 0))
    stated, present = int.from_bytes(file.read(width), order), file.seek(0, 2) - start
    return (stated - header) / present if stated < UNKNOWN_SIZE and present > 0 else 1


def _ends_inside_a_page(file: IO[bytes]) -> bool:
    """An Ogg file states no length, but each of its pages states its size."""
    file.seek(max(file.seek(0, 2) - MAX_OGG_PAGE, 0))
    tail = file.read()
    page = tail[max(tail.rfind(b"OggS"), 0) :]
    if len(page) < OGG_HEADER:
        return True
    segments = page[OGG_HEADER - 1]
    return len(page) < OGG_HEADER + segments + sum(page[OGG_HEADER : OGG_HEADER + segments])
