"""Decoding a user's audio file. Its format is told from its content, not its name."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from studio.audio.completeness import PacketLog, check_completeness
from studio.audio.levels import amplitude_to_db, apply_gain, peak
from studio.core.errors import InputError
from studio.core.events import Audio

MIN_AUDIO_S, MAX_AUDIO_S = 0.3, 20 * 60
MAX_CODEC_PADDING_S = 1.0
MIN_RATE, MAX_RATE = 4000, 192_000
DULL_BELOW_RATE = 16_000
SILENT_PEAK, QUIET_PEAK = 10 ** (-80 / 20), 10 ** (-36 / 20)
MAX_CLIPPED_SHARE = 0.005
# Containers that hold their own sound. Playlists, which would open other files, are left out.
CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dv,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,ogg,rm,tta,voc,w64,wav,wtv,wv"
)


@dataclass(frozen=True)
class DecodedAudio:
    """The samples of a user's audio file, with warnings about its quality."""

    audio: Audio  # mono or stereo, at the file's rate
    warnings: tuple[str, ...]


def read_audio(path: Path, name: str = "", *, min_s: float = MIN_AUDIO_S, fix_level: bool = True) -> DecodedAudio:
    """Decode a file, or raise InputError if it is unreadable, silent, too short or too long.

    Messages call the file `name`. With `fix_level`, audio that is very quiet or over full scale is rescaled.
    """
    name = name or path.name
    with open_container(path, name) as (container, file):
        stream = require_sound_track(container, name)
        stated_s = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
        if not 0 < stated_s <= MAX_AUDIO_S:
            _require_short_packets(path, name)
        channels = stream.codec_context.channels if stream.codec_context else 0
        log = PacketLog()
        audio = _decode(container, log, name)
        warnings = check_completeness(container, file, log, audio.seconds, audio.rate, name)
    if audio.seconds < min_s:
        raise InputError(f"{name} lasts only {audio.seconds:.2f} s; choose one of at least {min_s:g} s.")
    if peak(audio) < SILENT_PEAK:
        raise InputError(f"{name} is silent; choose a file with sound.")
    if channels > 2:
        warnings.append(f"{name} has {channels} channels, which were mixed down.")
    if audio.rate < DULL_BELOW_RATE:
        warnings.append(f"{name} was recorded at only {audio.rate} Hz, so it will sound dull.")
    audio, level_warnings = _fix_level(audio, name) if fix_level else (audio, [])
    return DecodedAudio(audio, (*warnings, *level_warnings))


def read_comment(path: Path, name: str = "") -> str:
    """Return the file's comment tag, or an empty string if it has none."""
    return read_tags(path, name).get("comment", "")


def read_tags(path: Path, name: str = "") -> dict[str, str]:
    """Return the tags of the file and of its sound, by their names in lower case. The file's own come first."""
    with open_container(path, name or path.name) as (container, _):
        tagged = [container.metadata, *(stream.metadata for stream in container.streams.audio)]
        return {key.lower(): value for tags in reversed(tagged) for key, value in tags.items()}


@contextmanager
def open_container(path: Path, name: str) -> Iterator[tuple[InputContainer, IO[bytes]]]:
    """Open a file with FFmpeg, and turn any failure inside the block into an InputError."""
    try:
        with path.open("rb") as file:
            if not (start := file.read(12)):
                raise InputError(f"{name} is empty; choose another file.")
            file.seek(0)
            options = {"format_whitelist": CONTAINERS}
            with av.open(file, "r", container_options=options, metadata_errors="replace") as container:
                yield container, file
    except av.FFmpegError:
        known = start[4:8] == b"ftyp" or start[:4] in (b"RIFF", b"fLaC", b"OggS", b"FORM", b"\x1aE\xdf\xa3")
        fault = "is damaged or incomplete; get it again" if known else "is not audio; choose a file such as WAV or MP3"
        raise InputError(f"{name} {fault}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name} ({error.strerror}); check the path.") from None


def require_sound_track(container: InputContainer, name: str) -> av.AudioStream:
    if not container.streams.audio:
        raise InputError(f"{name} has no sound track; choose a file with sound.")
    return container.streams.audio[0]


def _require_short_packets(path: Path, name: str) -> None:
    """Refuse a long file by adding up its packets' durations, without decoding. A header's length may be a guess."""
    with open_container(path, name) as (container, _):
        seconds = -MAX_CODEC_PADDING_S
        for packet in container.demux(container.streams.audio[0]):
            seconds += float((packet.duration or 0) * (packet.time_base or 0))
            _require_short(seconds, name)


def _require_short(seconds: float, name: str) -> None:
    if seconds > MAX_AUDIO_S:
        raise InputError(f"{name} is over the limit of {MAX_AUDIO_S // 60} minutes; cut out the part to work on.")


def _decode(container: InputContainer, log: PacketLog, name: str) -> Audio:
    blocks: list[np.ndarray] = []
    rate = count = 0
    previous_format = None
    for frame in decode_frames(container, log):
        if not rate:
            rate = frame.sample_rate
            layout = "mono" if frame.layout.nb_channels == 1 else "stereo"
            if not MIN_RATE <= rate <= MAX_RATE:
                raise InputError(f"{name} is at {rate} Hz; resample it to between {MIN_RATE} and {MAX_RATE} Hz.")
        frame_format = (frame.sample_rate, frame.layout.name, frame.format.name)
        if frame_format != previous_format:  # files that were joined may change it midway
            previous_format = frame_format
            converter = av.AudioResampler("fltp", layout, rate)
        for converted in converter.resample(frame):
            blocks.append(converted.to_ndarray())
            count += converted.samples
            _require_short(count / rate, name)
    if not blocks:
        raise InputError(f"{name} holds no sound; choose another file.")
    return Audio(np.nan_to_num(np.concatenate(blocks, axis=1), copy=False, posinf=0, neginf=0), rate)


def decode_frames(container: InputContainer, log: PacketLog) -> Iterator[av.AudioFrame]:
    """Yield the decoded frames. A damaged packet is skipped, as a player would skip it, and recorded in the log."""
    for packet in container.demux(container.streams.audio[0]):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            log.record(packet, decoded=False)
        else:
            log.record(packet, decoded=True)
            log.decoded_s += sum(frame.samples / frame.sample_rate for frame in frames)
            yield from frames


def _fix_level(audio: Audio, name: str) -> tuple[Audio, list[str]]:
    """Return the audio at a usable level, with a warning if it was rescaled or is clipped."""
    highest = peak(audio)
    if highest < QUIET_PEAK:
        gain = 2 ** math.floor(math.log2(0.7 / highest))  # a power of two adds no rounding error
        warning = f"{name} is very quiet, so it was raised by {amplitude_to_db(gain):.0f} dB."
        return apply_gain(audio, gain), [warning]
    if highest > 1:
        warning = f"{name} peaks over full scale, so it was lowered by {amplitude_to_db(highest / 0.99):.1f} dB."
        return apply_gain(audio, 0.99 / highest), [warning]
    if np.mean(np.abs(audio.samples) >= 0.999) > MAX_CLIPPED_SHARE:
        return audio, [f"{name} is clipped, and the distortion may carry over."]
    return audio, []
