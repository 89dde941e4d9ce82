"""Splits a request into lines: the pieces of text that the model is given, each with its length."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from studio.core.errors import InputError
from studio.core.formatting import format_duration, shorten
from studio.families.omnivoice.languages import find_language_id
from studio.families.omnivoice.length import FRAME_SAMPLES, FRAMES_PER_S, SAMPLE_RATE, SpeakingRate, seconds_to_frames
from studio.families.omnivoice.options import SpeakOptions
from studio.families.omnivoice.text_rules import add_end_mark, split_into_chunks

MAX_LINE_S = 120  # time and memory grow with the square of a line's length
UNCUT_S = 10  # a shorter clause stays whole, however low the threshold
BREATH_S = 0.1  # where a passage had to be cut


@dataclass(frozen=True)
class TimedLine:
    """A piece of text to generate in one go, with its length in frames and the silence around it."""

    text: str
    frames: int
    language: str | None
    before: int = 0  # samples of silence
    after: int = 0


def plan_raw_lines(options: SpeakOptions, tempo: SpeakingRate | None) -> list[TimedLine]:
    """Plan the lines as the original does. With no recording to take a `tempo` from, later lines take the first's."""
    text = options.text
    own = tempo or SpeakingRate()
    frames = seconds_to_frames(options.duration) if options.duration else own.frames(text, options.speed)
    if frames <= seconds_to_frames(options.audio_chunk_threshold):
        return _check_lengths([TimedLine(text, frames, options.language)])
    speed = own.frames(text) / frames if options.duration else options.speed
    first, *rest = _split_text(text, own, speed, frames, options)
    opening = TimedLine(first, own.frames(first, speed), options.language)
    later = tempo or SpeakingRate.from_recording(first, opening.frames)
    return _check_lengths(
        [opening, *(TimedLine(piece, later.frames(piece, speed), options.language) for piece in rest)]
    )


def plan_lines(options: SpeakOptions, tempo: SpeakingRate | None) -> list[TimedLine]:
    """Plan the lines of the request's passages, all at one speaking rate, with the silences around them."""
    tempo = tempo or SpeakingRate()
    passages = options.reading().passages
    lines = []
    speed = options.speed
    if options.duration:
        speed = sum(tempo.frames(passage.spoken) for passage in passages) / seconds_to_frames(options.duration)
    for passage in passages:
        text = add_end_mark(passage.spoken)
        language = options.language or find_language_id(passage.language)
        frames = tempo.frames(text, speed)
        fits = frames <= seconds_to_frames(options.audio_chunk_threshold)
        pieces = [text] if fits else _split_text(text, tempo, speed, frames, options)
        lines += [
            TimedLine(piece, tempo.frames(piece, speed), language, after=_to_samples(BREATH_S)) for piece in pieces
        ]
        lines[-1] = replace(lines[-1], after=_to_samples(passage.pause_s / speed))
    pad = _to_samples(options.pad_duration)
    lines[0] = replace(lines[0], before=pad)
    lines[-1] = replace(lines[-1], after=pad if options.duration else max(lines[-1].after, pad))
    return _check_lengths(_fit_to_duration(lines, _to_samples(options.duration)) if options.duration else lines)


def _split_text(text: str, tempo: SpeakingRate, speed: float, frames: int, options: SpeakOptions) -> list[str]:
    most = int(options.audio_chunk_duration * FRAMES_PER_S / (frames / len(text)))
    threshold = seconds_to_frames(options.audio_chunk_threshold)
    return split_into_chunks(
        text, most, lambda piece: tempo.frames(piece, speed) > max(threshold, seconds_to_frames(UNCUT_S))
    )


def _fit_to_duration(lines: list[TimedLine], total: int) -> list[TimedLine]:
    """Resize the lines to last `total` samples in all, of which at most half are silence."""
    silence = sum(line.before + line.after for line in lines)
    share = min(1, total / 2 / max(silence, 1))
    lines = [replace(line, before=int(line.before * share), after=int(line.after * share)) for line in lines]
    speech = total - sum(line.before + line.after for line in lines)
    frames = _apportion(speech // FRAME_SAMPLES, [line.frames for line in lines])
    lines = [replace(line, frames=count) for line, count in zip(lines, frames, strict=True)]
    spare = max(speech - FRAME_SAMPLES * sum(frames), 0)
    return [*lines[:-1], replace(lines[-1], after=lines[-1].after + spare)]


def _apportion(total: int, claims: list[int]) -> list[int]:
    """Divide `total` into whole shares in proportion to `claims`, with at least one each."""
    free = max(total - len(claims), 0)
    whole = sum(claims)
    edges = [free * claimed // whole for claimed in accumulate(claims, initial=0)]
    return [1 + end - start for start, end in pairwise(edges)]


def _check_lengths(lines: list[TimedLine]) -> list[TimedLine]:
    longest = max(lines, key=lambda line: line.frames)
    if (seconds := math.ceil(longest.frames / FRAMES_PER_S)) > MAX_LINE_S:
        raise InputError(
            f"{shorten(longest.text, 30)!r} would be drawn out over {format_duration(seconds)}, and OmniVoice speaks "
            f"at most {format_duration(MAX_LINE_S)} at once; check the duration and the recording's transcript."
        )
    return lines


def _to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)
