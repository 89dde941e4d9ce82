"""When each passage sounds: one after another in a book, and at its cue's time in subtitles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from studio.audio.long_files import ChapterMarker
from studio.audio.pauses import Span
from studio.documents.manuscript import CueTiming
from studio.narration.script import ScriptLine

UNNOTICED_S = 0.02
MIN_OPENING = 200  # characters; less before the first chapter, such as a title, belongs to it


@dataclass(frozen=True)
class Placement:
    span: Span
    tempo: float = 1.0


def in_sequence(
    lines: Sequence[ScriptLine], lengths_s: Sequence[float], start_s: float, tempo: float = 1
) -> list[Placement]:
    places = []
    for line, seconds in zip(lines, lengths_s, strict=True):
        places.append(Placement(Span(start_s + line.gap_s, start_s + line.gap_s + seconds / tempo), tempo))
        start_s = places[-1].span.end_s
    return places


def on_cue(
    lines: Sequence[ScriptLine], lengths_s: Sequence[float], max_speedup: float
) -> tuple[list[Placement], list[str]]:
    """Every cue starts on time and is said in full, even if it runs into the next. Also returns what did not fit."""
    cues = [(timing, list(own)) for timing, own in groupby(range(len(lines)), lambda n: lines[n].timing) if timing]
    places, reports = list[Placement](), list[str]()
    latest: CueTiming | None = None  # of the cues so far, the one that ends last
    for (cue, own), following in zip(cues, [*(timing for timing, _ in cues[1:]), None], strict=True):
        if latest and cue.start_s < latest.end_s - UNNOTICED_S:
            shared_s = min(latest.end_s, cue.end_s) - cue.start_s
            reports.append(f"Cues {latest.number} and {cue.number} overlap by {shared_s:.2f} s; each starts on time.")
        latest = cue if not latest or cue.end_s > latest.end_s else latest
        until_s = min(cue.end_s, following.start_s) if following and following.start_s > cue.start_s else cue.end_s
        room_s = until_s - cue.start_s - sum(lines[n].gap_s for n in own)
        tempo = min(max(sum(lengths_s[n] for n in own) / max(room_s, 1e-3), 1), max_speedup)
        places += in_sequence([lines[n] for n in own], [lengths_s[n] for n in own], cue.start_s, tempo)
        reports += _overrun(cue, following, places[-1])
    return places, reports


def chapters_of(
    lines: Sequence[ScriptLine], places: Sequence[Placement], seconds: float, title: str
) -> tuple[ChapterMarker, ...]:
    """They cover the whole sound, and each but the first starts halfway through the pause before it."""
    opening = [number for number, line in enumerate(lines) if line.chapter]
    if not opening:
        return ()
    starts = [(lines[n].chapter, places[n].span.start_s - min(lines[n].gap_s / 2, 1)) for n in opening]
    if sum(len(line.passage.written) for line in lines[: opening[0]]) >= MIN_OPENING:
        starts.insert(0, (title or "Opening", 0))
    starts[0] = (starts[0][0], 0)
    return tuple(
        ChapterMarker(name, round(start, 3), round(end, 3))
        for (name, start), (_, end) in pairwise([*starts, ("", seconds)])
    )


def _overrun(cue: CueTiming, following: CueTiming | None, last: Placement) -> Iterator[str]:
    over_s = last.span.end_s - cue.end_s
    into_next_s = last.span.end_s - following.start_s if following else 0
    faults = [f"runs {over_s:.2f} s past its end"] if over_s > UNNOTICED_S else []
    if following and into_next_s > UNNOTICED_S:
        faults.append(f"is still speaking {into_next_s:.2f} s into cue {following.number}")
    if faults:
        pace = f" at {last.tempo:.2f} times its speed" if last.tempo > 1 else ""
        yield f"Cue {cue.number} {' and '.join(faults)}{pace}; shorten its words or give it more time."
