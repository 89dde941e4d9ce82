"""A request as lines: the pieces of text that the model is given, each with its length."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from studio.core.errors import InputError
from studio.core.formatting import format_duration, shorten
from studio.families.omnivoice.languages import known_id
from studio.families.omnivoice.length import FRAME, FRAMES_PER_S, RATE, Tempo, frames_in
from studio.families.omnivoice.options import SpeakOptions
from studio.families.omnivoice.writing import chunks, closed

MAX_LINE_S = 120  # time and memory grow with the square of a line's length
UNCUT_S = 10  # a shorter clause stays whole, however low the threshold
BREATH_S = 0.1  # where a passage had to be cut


@dataclass(frozen=True)
class Line:
    text: str
    frames: int
    language: str | None
    before: int = 0  # samples of silence
    after: int = 0


def raw_lines(options: SpeakOptions, tempo: Tempo | None) -> list[Line]:
    """As the original plans them. With no recording to take a `tempo` from, later lines take the first one's."""
    text, own = options.text, tempo or Tempo()
    frames = frames_in(options.duration) if options.duration else own.frames(text, options.speed)
    if frames <= frames_in(options.audio_chunk_threshold):
        return _checked([Line(text, frames, options.language)])
    speed = own.frames(text) / frames if options.duration else options.speed
    first, *rest = _pieces(text, own, speed, frames, options)
    opening = Line(first, own.frames(first, speed), options.language)
    later = tempo or Tempo.of(first, opening.frames)
    return _checked([opening, *(Line(piece, later.frames(piece, speed), options.language) for piece in rest)])


def studio_lines(options: SpeakOptions, tempo: Tempo | None) -> list[Line]:
    """The reading's passages, all at one tempo, with the silences around them."""
    tempo, passages, lines = tempo or Tempo(), options.reading().passages, []
    speed = options.speed
    if options.duration:
        speed = sum(tempo.frames(passage.spoken) for passage in passages) / frames_in(options.duration)
    for passage in passages:
        text, language = closed(passage.spoken), options.language or known_id(passage.language)
        frames = tempo.frames(text, speed)
        fits = frames <= frames_in(options.audio_chunk_threshold)
        pieces = [text] if fits else _pieces(text, tempo, speed, frames, options)
        lines += [Line(piece, tempo.frames(piece, speed), language, after=_samples(BREATH_S)) for piece in pieces]
        lines[-1] = replace(lines[-1], after=_samples(passage.pause_s / speed))
    pad = _samples(options.pad_duration)
    lines[0] = replace(lines[0], before=pad)
    lines[-1] = replace(lines[-1], after=pad if options.duration else max(lines[-1].after, pad))
    return _checked(_fitted(lines, _samples(options.duration)) if options.duration else lines)


def _pieces(text: str, tempo: Tempo, speed: float, frames: int, options: SpeakOptions) -> list[str]:
    most = int(options.audio_chunk_duration * FRAMES_PER_S / (frames / len(text)))
    threshold = frames_in(options.audio_chunk_threshold)
    return chunks(text, most, lambda piece: tempo.frames(piece, speed) > max(threshold, frames_in(UNCUT_S)))


def _fitted(lines: list[Line], total: int) -> list[Line]:
    """Lasting `total` samples in all, of which at most half are silence."""
    silence = sum(line.before + line.after for line in lines)
    share = min(1, total / 2 / max(silence, 1))
    lines = [replace(line, before=int(line.before * share), after=int(line.after * share)) for line in lines]
    speech = total - sum(line.before + line.after for line in lines)
    frames = _shared(speech // FRAME, [line.frames for line in lines])
    lines = [replace(line, frames=count) for line, count in zip(lines, frames, strict=True)]
    spare = max(speech - FRAME * sum(frames), 0)
    return [*lines[:-1], replace(lines[-1], after=lines[-1].after + spare)]


def _shared(total: int, claims: list[int]) -> list[int]:
    """Whole shares that add up to `total`, in proportion, and at least one each."""
    free, whole = max(total - len(claims), 0), sum(claims)
    edges = [free * claimed // whole for claimed in accumulate(claims, initial=0)]
    return [1 + end - start for start, end in pairwise(edges)]


def _checked(lines: list[Line]) -> list[Line]:
    longest = max(lines, key=lambda line: line.frames)
    if (seconds := math.ceil(longest.frames / FRAMES_PER_S)) > MAX_LINE_S:
        raise InputError(
            f"{shorten(longest.text, 30)!r} would be drawn out over {format_duration(seconds)}, and OmniVoice speaks "
            f"at most {format_duration(MAX_LINE_S)} at once; check the duration and the recording's transcript."
        )
    return lines


def _samples(seconds: float) -> int:
    return round(seconds * RATE)
