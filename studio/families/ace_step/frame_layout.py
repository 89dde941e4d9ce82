"""Works out which latent frames a task changes, and cuts a long song into windows that the model can take."""

import math
from dataclasses import dataclass
from itertools import pairwise

from studio.families.ace_step.schedule import FRAME_S, FRAME_SAMPLES, SAMPLE_RATE, WINDOW_FRAMES, frame_count

MIN_CONTEXT_FRAMES = 323  # frames (30 s) on each side that a window keeps for the song around its new part
OVERLAP_FRAMES = 64  # frames past a cut that a window sees when the whole song changes


@dataclass(frozen=True)
class FrameWindow:
    """One run of the model over part of a song: the frames that it is given, and those that it may change."""

    visible: range  # what the model is given
    changed: tuple[range, ...]  # what is kept of its answer


@dataclass(frozen=True)
class FrameLayout:
    """The latent frames of a task's result: the source's, any added before or after, and the span to repaint."""

    source_frames: int
    before: int = 0
    after: int = 0
    span: range | None = None  # of a repaint

    @classmethod
    def whole(cls, source_s: float) -> "FrameLayout":
        """Return the layout of a task that changes the whole source."""
        return cls(math.ceil(_to_samples(source_s) / FRAME_SAMPLES))

    @classmethod
    def for_repaint(cls, source_s: float, start_s: float, end_s: float) -> "FrameLayout":
        frames = cls.whole(source_s).source_frames
        return cls(frames, span=range(frame_count(start_s), frames if end_s >= source_s else frame_count(end_s)))

    @classmethod
    def for_raw_extend(cls, source_s: float, before_s: float, after_s: float) -> "FrameLayout":
        """Lay out an extension as the original does: the source pads to a whole frame, and additions round down."""
        frames = cls.whole(source_s).source_frames
        return cls(frames, frame_count(before_s), max(frame_count(source_s + after_s) - frames, 0))

    @classmethod
    def for_extend(cls, source_s: float, before_s: float, after_s: float) -> "FrameLayout":
        """Lay out an extension that can be trimmed to its exact length.

        A partial last frame is generated again, so that no silence marks the join.
        """
        frames = _to_samples(source_s) // FRAME_SAMPLES if after_s else cls.whole(source_s).source_frames
        return cls(frames, math.ceil(before_s / FRAME_S), cls.whole(source_s + after_s).source_frames - frames)

    @property
    def frames(self) -> int:
        return self.before + self.source_frames + self.after

    @property
    def is_partial(self) -> bool:
        return self.span is not None or self.frames > self.source_frames

    def changes(self) -> list[range]:
        """Return the spans of frames that the task generates."""
        if self.span is not None:
            return [self.span]
        ends = [range(self.before), range(self.frames - self.after, self.frames)]
        return [end for end in ends if end] if self.is_partial else [range(self.frames)]

    def changed(self) -> int:
        return sum(map(len, self.changes()))

    def windows(self) -> list[FrameWindow]:
        """Return the windows in the order to run them.

        An extension grows outwards, so that no window sees frames that are not made yet.
        """
        if self.frames <= WINDOW_FRAMES + 1:  # 240 s of source round up to one frame more
            return [FrameWindow(range(self.frames), tuple(self.changes()))]
        context = MIN_CONTEXT_FRAMES if self.is_partial else OVERLAP_FRAMES
        known = range(self.before, self.frames - self.after)
        windows = []
        for change in self.changes():
            count = math.ceil(len(change) / (WINDOW_FRAMES - 2 * context))
            cuts = [change.start + len(change) * n // count for n in range(count + 1)]
            pieces = [range(a, b) for a, b in pairwise(cuts)]
            for piece in pieces[::-1] if change.stop == self.before else pieces:
                known = range(min(known.start, piece.start), max(known.stop, piece.stop))
                size = WINDOW_FRAMES if self.is_partial else len(piece) + 2 * context
                windows.append(FrameWindow(_centre_range(piece, size, known), (piece,)))
        return windows


def _centre_range(piece: range, size: int, within: range) -> range:
    start = max(min(piece.start - (size - len(piece)) // 2, within.stop - size), within.start)
    return range(start, min(start + size, within.stop))


def _to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)
