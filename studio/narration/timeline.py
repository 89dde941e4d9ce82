"""This module decides when each passage is heard: one after another in a book, and at its cue's time in subtitles."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from studio.audio.pauses import Span
from studio.documents.manuscript import CueTiming
from studio.narration.music import NarrationMusic
from studio.narration.script import NarrationScript, ScriptChapter, ScriptLine

MAX_UNNOTICED_S = 0.02  # a shorter overlap or overrun gets no warning
MAX_LEAD_S = 1.0  # of the pause before a chapter, that counts as part of it
ACX_HEAD_S, ACX_TAIL_S = 0.75, 2.5  # the silence around each chapter, well inside the ranges that ACX allows


@dataclass(frozen=True)
class PassagePlacement:
    """The time span of one passage in the finished audio, and how much the passage is sped up to fit it."""

    span: Span
    tempo: float = 1.0


@dataclass(frozen=True)
class ChapterLayout:
    """The placements of one chapter's lines, with times that are counted from the chapter's start."""

    lines: range  # indices in the script
    placements: tuple[PassagePlacement, ...]
    seconds: float
    audible: Span  # outside it there is no sound, not even music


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


def lay_out_subtitles(
    script: NarrationScript, placements: Sequence[PassagePlacement], music: NarrationMusic
) -> ChapterLayout:
    """Return subtitles whose lines have been placed as one chapter, which lasts at least until the last cue ends."""
    speech_end_s = max(placement.span.end_s for placement in placements)
    cue_ends_s = [line.timing.end_s for line in script.lines if line.timing]
    seconds = max([speech_end_s + max(script.ending_s, music.tail_s), *cue_ends_s])
    return ChapterLayout(range(len(script.lines)), tuple(placements), seconds, Span(0, seconds))


def lay_out_chapters(
    script: NarrationScript, lengths_s: Sequence[float], music: NarrationMusic, *, for_acx: bool
) -> list[ChapterLayout]:
    """Place each chapter's lines. The pause between two chapters is shared between them, unless ACX's rules apply."""
    head_s, tail_s = (ACX_HEAD_S, ACX_TAIL_S) if for_acx else (0, 0)
    layouts = []
    for chapter in script.chapters:
        start, stop = chapter.lines.start, chapter.lines.stop
        lead_s, ending_s = (music.lead_s, music.tail_s) if for_acx else _share_pauses(script, chapter, music)
        if start == 0:
            lead_s += music.speech_start_s - (music.lead_s if for_acx else 0)
        lines = [replace(script.lines[start], gap_s=0), *script.lines[start + 1 : stop]]
        placements = place_in_sequence(lines, lengths_s[start:stop], head_s + lead_s)
        audible = Span(head_s, placements[-1].span.end_s + ending_s)
        layouts.append(ChapterLayout(chapter.lines, tuple(placements), audible.end_s + tail_s, audible))
    return layouts


def _share_pauses(script: NarrationScript, chapter: ScriptChapter, music: NarrationMusic) -> tuple[float, float]:
    """Return the seconds of a chapter before its first words and after its last."""
    lead_s = script.lines[chapter.lines.start].gap_s
    if chapter.lines.start:
        lead_s = min(lead_s / 2, MAX_LEAD_S)
    if chapter.lines.stop == len(script.lines):
        return lead_s, max(script.ending_s, music.tail_s)
    next_gap_s = script.lines[chapter.lines.stop].gap_s
    return lead_s, next_gap_s - min(next_gap_s / 2, MAX_LEAD_S)


def _overrun_warnings(cue: CueTiming, next_cue: CueTiming | None, last: PassagePlacement) -> Iterator[str]:
    past_end_s = last.span.end_s - cue.end_s
    into_next_s = last.span.end_s - next_cue.start_s if next_cue else 0
    faults = [f"runs {past_end_s:.2f} s past its end"] if past_end_s > MAX_UNNOTICED_S else []
    if next_cue and into_next_s > MAX_UNNOTICED_S:
        faults.append(f"is still speaking {into_next_s:.2f} s into cue {next_cue.number}")
    if faults:
        pace = f" at {last.tempo:.2f} times its speed" if last.tempo > 1 else ""
        yield f"Cue {cue.number} {' and '.join(faults)}{pace}; shorten its words or give it more time."
