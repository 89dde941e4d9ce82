"""Changing the speed of speech without changing its pitch."""

import math
from collections.abc import Iterator
from fractions import Fraction

import av
import av.filter
import numpy as np

from studio.audio.encoder import to_frame
from studio.core.events import Audio

MAX_TEMPO_PER_PASS = 2  # FFmpeg's atempo filter skips samples beyond this
PADDING_S = 0.2  # of silence at the end, so that the filter's last window holds no speech


class TempoFilter:
    """Changes the tempo and the sample rate of mono audio that arrives in pieces."""

    def __init__(self, tempo: float, input_rate: int, output_rate: int) -> None:
        passes = math.ceil(abs(math.log(tempo, MAX_TEMPO_PER_PASS)))
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add_abuffer(sample_rate=input_rate, format="fltp", layout="mono", time_base=Fraction(1, input_rate)),
            *(graph.add("atempo", f"{tempo ** (1 / passes):f}") for _ in range(passes)),
            graph.add("aresample", str(output_rate)),
            graph.add("abuffersink"),
        ).configure()
        self._graph = graph
        self._position = 0

    def add(self, audio: Audio) -> list[av.AudioFrame]:
        """Add audio, and return the frames that are ready."""
        self._graph.push(to_frame(audio, self._position))
        self._position += audio.samples.shape[1]
        return list(self._pull_frames())

    def flush(self) -> list[av.AudioFrame]:
        """End the input, and return the remaining frames."""
        self._graph.push(None)
        return list(self._pull_frames())

    def _pull_frames(self) -> Iterator[av.AudioFrame]:
        while True:
            try:
                frame = self._graph.pull()
            except (av.BlockingIOError, av.EOFError):
                return
            assert isinstance(frame, av.AudioFrame)
            yield frame


def speed_up(audio: Audio, tempo: float) -> Audio:
    """Return mono audio played `tempo` times as fast, followed by a little silence."""
    if tempo == 1:
        return audio
    padded = np.pad(audio.samples, ((0, 0), (0, round(PADDING_S * audio.rate))))
    tempo_filter = TempoFilter(tempo, audio.rate, audio.rate)
    frames = tempo_filter.add(Audio(padded, audio.rate)) + tempo_filter.flush()
    # The filter's output is not of an exact length, so trimming the padding could cut off speech.
    return Audio(np.concatenate([frame.to_ndarray() for frame in frames], axis=1), audio.rate)
