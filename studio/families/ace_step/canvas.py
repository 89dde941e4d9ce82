"""Where a task's work lies, in latent frames, and the windows through which a long song is worked on."""

import math
from dataclasses import dataclass
from itertools import pairwise

from studio.families.ace_step.schedule import FRAME, FRAME_S, SAMPLE_RATE, WINDOW, frame_count

MIN_CONTEXT = 323  # frames (30 s) on each side that a window keeps for the song around its new part
OVERLAP = 64  # frames past a cut that a window hears when the whole song changes

CROSSFADE_S = 0.05


@dataclass(frozen=True)
class Window:
    heard: range  # what the model is given
    changed: tuple[range, ...]  # what is kept of its answer


@dataclass(frozen=True)
class Canvas:
    source_frames: int
    before: int = 0
    after: int = 0
    span: range | None = None  # of a repaint

    @classmethod
    def whole(cls, source_s: float) -> "Canvas":
        return cls(math.ceil(_samples(source_s) / FRAME))

    @classmethod
    def repainted(cls, source_s: float, start_s: float, end_s: float) -> "Canvas":
        frames = cls.whole(source_s).source_frames
        return cls(frames, span=range(frame_count(start_s), frames if end_s >= source_s else frame_count(end_s)))

    @classmethod
    def extended(cls, source_s: float, before_s: float, after_s: float) -> "Canvas":
        """The original's arithmetic: the source is padded with silence to a whole frame, and additions round down."""
        frames = cls.whole(source_s).source_frames
        return cls(frames, frame_count(before_s), max(frame_count(source_s + after_s) - frames, 0))

    @classmethod
    def extended_exactly(cls, source_s: float, before_s: float, after_s: float) -> "Canvas":
        """Additions round up, to be trimmed, and a last part-frame is new too, so that no silence marks the join."""
        frames = _samples(source_s) // FRAME if after_s else cls.whole(source_s).source_frames
        return cls(frames, math.ceil(before_s / FRAME_S), cls.whole(source_s + after_s).source_frames - frames)

    @property
    def frames(self) -> int:
        return self.before + self.source_frames + self.after

    @property
    def is_partial(self) -> bool:
        return self.span is not None or self.frames > self.source_frames

    def changes(self) -> list[range]:
        if self.span is not None:
            return [self.span]
        ends = [range(self.before), range(self.frames - self.after, self.frames)]
        return [end for end in ends if end] if self.is_partial else [range(self.frames)]

    def changed(self) -> int:
        return sum(map(len, self.changes()))

    def windows(self) -> list[Window]:
        """In the order to run them. An extension grows outwards, so no window hears frames that are not made yet."""
        if self.frames <= WINDOW + 1:  # 240 s of source round up to one frame more
            return [Window(range(self.frames), tuple(self.changes()))]
        context = MIN_CONTEXT if self.is_partial else OVERLAP
        known, windows = range(self.before, self.frames - self.after), []
        for change in self.changes():
            count = math.ceil(len(change) / (WINDOW - 2 * context))
            cuts = [change.start + len(change) * n // count for n in range(count + 1)]
            pieces = [range(a, b) for a, b in pairwise(cuts)]
            for piece in pieces[::-1] if change.stop == self.before else pieces:
                known = range(min(known.start, piece.start), max(known.stop, piece.stop))
                size = WINDOW if self.is_partial else len(piece) + 2 * context
                windows.append(Window(_around(piece, size, known), (piece,)))
        return windows


def _around(piece: range, size: int, within: range) -> range:
    start = max(min(piece.start - (size - len(piece)) // 2, within.stop - size), within.start)
    return range(start, min(start + size, within.stop))


def _samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)
