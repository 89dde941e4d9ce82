"""This module works out where a source and its new parts lie among the latent frames."""

import math
from dataclasses import dataclass

from studio.families.ace_step_15.options import ExtendOptions, RepaintOptions, SourceOptions

MIN_FRAMES = 128  # the DiT is never given fewer; silence makes up the rest


@dataclass(frozen=True)
class FrameLayout:
    """A source with the silence that is put around it, and the spans of frames that a task makes anew."""

    before: int  # samples of silence
    after: int
    frames: int  # of the source with that silence
    spans: tuple[range, ...]  # empty for a cover, which keeps no frame

    def kept_frames(self) -> range:
        """Return the frames that have to be encoded, which leaves out a span at either end."""
        first = next((span.stop for span in self.spans if span.start == 0), 0)
        last = next((span.start for span in self.spans if span.stop >= self.frames), self.frames)
        return range(first, min(last, self.frames))


def lay_out(options: SourceOptions, samples: int, rate: int, hop: int) -> FrameLayout:
    """Lay out a source of this many samples so that whole frames cover all of it, and all of each new part."""

    def frames_covering(seconds: float) -> int:
        return math.ceil(round(seconds * rate) / hop)

    first = 0  # the source's first frame
    frames = math.ceil(samples / hop)
    spans = []
    if isinstance(options, RepaintOptions):
        start_s, end_s = options.span_s()
        spans.append(range(int(start_s * rate // hop), min(frames_covering(end_s), frames)))
    elif isinstance(options, ExtendOptions):
        first = math.ceil(options.before * rate / hop)
        frames = first + frames_covering(samples / rate + options.after)
        if options.before:
            spans.append(range(first))
        if options.after:
            spans.append(range(first + samples // hop, frames))
    return FrameLayout(first * hop, (frames - first) * hop - samples, frames, tuple(spans))


def lay_out_raw(options: SourceOptions, samples: int, rate: int, hop: int) -> FrameLayout:
    """Lay out a source with the original's arithmetic, which rounds every time down to a frame."""
    source_s = samples / rate
    before = after = 0
    spans_s = []
    if isinstance(options, RepaintOptions):
        start_s, end_s = options.span_s()
        spans_s.append((start_s, min(end_s, source_s)))
    elif isinstance(options, ExtendOptions):
        end_s = source_s + options.after
        before = int(options.before * rate)
        after = int((end_s - source_s) * rate)
        if options.before:
            spans_s.append((0, options.before))
        if options.after:
            spans_s.append((options.before + source_s, options.before + end_s))
    frames = (before + samples + after) // hop
    limit = max(frames, MIN_FRAMES)
    spans = []
    for start_s, end_s in spans_s:
        first = min(int(start_s * rate // hop), limit - 1)
        spans.append(range(first, max(min(int(end_s * rate // hop), limit), first + 1)))
    return FrameLayout(before, after, frames, tuple(spans))
