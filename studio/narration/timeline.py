"""This module decides when each passage is heard: one after another in a book, and at its cue's time in subtitles."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from studio.audio.long_files import ChapterMarker
from studio.audio.pauses import Span
from studio.documents.manuscript import CueTiming
from studio.narration.script import ScriptLine

MAX_UNNOTICED_S = 0.02  # a shorter overlap or overrun gets no warning
MIN_OPENING_CHARS = 200  # less text before the first chapter, such as a title, is part of that chapter


@dataclass(frozen=True)
class PassagePlacement:
    """The time span of one passage in the finished audio, and how much the passage is sped up to fit it."""

    span: Span
    tempo: float = 1.0


def place_in_sequence(
    lines: Sequence[ScriptLine], lengths_s: Sequence[float], start_s: float, tempo: float = 1
) -> list[PassagePlacement]:
    """Place the lines one after another from `start_s`, each after its own gap of silence."""
    placements = []
    for line, length_s in zip(lines, lengths_s, strict=True):
        span = Span(start_s + line.gap_s, start_s + line.gap_s + length_s / tempo)
        placements.append(PassagePlacement(span, tempo))
        start_s = span.end_s
    return placements


def place_on_cues(
    lines: Sequence[ScriptLine], lengths_s: Sequence[float], max_speedup: float, voices: Mapping[str, Hashable]
) -> tuple[list[PassagePlacement], list[str]]:
    """Place subtitle lines at their cues' times, and return warnings about the cues that do not fit.

    Every cue is spoken in full. It starts on time, unless its voice is still speaking. `voices` has equal values for
    speakers who share a voice.
    """
    groups = groupby(range(len(lines)), key=lambda index: lines[index].timing)
    cues = [(cue, list(indices)) for cue, indices in groups if cue]
    next_cues = [*(cue for cue, _ in cues[1:]), None]
    placements: list[PassagePlacement] = []
    warnings: list[str] = []
    last_to_end: CueTiming | None = None
    busy_until_s: dict[Hashable, float] = {}
    for (cue, indices), next_cue in zip(cues, next_cues, strict=True):
        cue_lines = [lines[index] for index in indices]
        cue_voices = {voices[line.speaker] for line in cue_lines}
        start_s = max(cue.start_s, *(busy_until_s.get(voice, 0) for voice in cue_voices))
        if (late_s := start_s - cue.start_s) > MAX_UNNOTICED_S:
            warnings.append(
                f"Cue {cue.number} starts {late_s:.2f} s late, so that its voice can finish the one before."
            )
        elif last_to_end and cue.start_s < last_to_end.end_s - MAX_UNNOTICED_S:
            overlap_s = min(last_to_end.end_s, cue.end_s) - cue.start_s
            warnings.append(
                f"Cues {last_to_end.number} and {cue.number} overlap by {overlap_s:.2f} s; each starts on time."
            )
        if not last_to_end or cue.end_s > last_to_end.end_s:
            last_to_end = cue

        cue_lengths_s = [lengths_s[index] for index in indices]
        end_s = min(cue.end_s, next_cue.start_s) if next_cue and next_cue.start_s > cue.start_s else cue.end_s
        available_s = end_s - start_s - sum(line.gap_s for line in cue_lines)
        needed_tempo = sum(cue_lengths_s) / max(available_s, 1e-3)
        placements += place_in_sequence(cue_lines, cue_lengths_s, start_s, min(max(needed_tempo, 1), max_speedup))
        for line, placement in zip(cue_lines, placements[-len(cue_lines) :], strict=True):
            busy_until_s[voices[line.speaker]] = placement.span.end_s
        warnings += _overrun_warnings(cue, next_cue, placements[-1])
    return placements, warnings


def find_chapters(
    lines: Sequence[ScriptLine], placements: Sequence[PassagePlacement], seconds: float, title: str
) -> tuple[ChapterMarker, ...]:
    """Return chapter markers that cover the whole audio. Each but the first starts within the pause before it."""
    first_lines = [index for index, line in enumerate(lines) if line.chapter]
    if not first_lines:
        return ()
    titles = [lines[index].chapter for index in first_lines]
    starts_s = [placements[index].span.start_s - min(lines[index].gap_s / 2, 1) for index in first_lines]
    if sum(len(line.passage.written) for line in lines[: first_lines[0]]) >= MIN_OPENING_CHARS:
        titles.insert(0, title or "Opening")
        starts_s.insert(0, 0)
    starts_s[0] = 0
    return tuple(
        ChapterMarker(name, round(start_s, 3), round(end_s, 3))
        for name, (start_s, end_s) in zip(titles, pairwise([*starts_s, seconds]), strict=True)
    )


def _overrun_warnings(cue: CueTiming, next_cue: CueTiming | None, last: PassagePlacement) -> Iterator[str]:
    past_end_s = last.span.end_s - cue.end_s
    into_next_s = last.span.end_s - next_cue.start_s if next_cue else 0
    faults = [f"runs {past_end_s:.2f} s past its end"] if past_end_s > MAX_UNNOTICED_S else []
    if next_cue and into_next_s > MAX_UNNOTICED_S:
        faults.append(f"is still speaking {into_next_s:.2f} s into cue {next_cue.number}")
    if faults:
        pace = f" at {last.tempo:.2f} times its speed" if last.tempo > 1 else ""
        yield f"Cue {cue.number} {' and '.join(faults)}{pace}; shorten its words or give it more time."
