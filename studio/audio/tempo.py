"""Speaking faster at the same pitch."""

from fractions import Fraction

import av
import av.filter
import numpy as np

from studio.audio.live_encoding import pulled_frames
from studio.core.events import Audio

RUN_OUT_S = 0.2  # of silence, so that the filter's last window holds no speech


def speed_up(audio: Audio, tempo: float) -> Audio:
    """Mono sound, `tempo` times as fast, for a tempo from 1 to 2."""
    if tempo == 1:
        return audio
    graph, tick = av.filter.Graph(), Fraction(1, audio.rate)
    source = graph.add_abuffer(sample_rate=audio.rate, format="flt", layout="mono", time_base=tick)
    graph.link_nodes(source, graph.add("atempo", f"{tempo:f}"), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(
        np.pad(audio.samples, ((0, 0), (0, round(RUN_OUT_S * audio.rate)))), "flt", "mono"
    )
    frame.sample_rate, frame.pts, frame.time_base = audio.rate, 0, tick
    graph.push(frame)
    graph.push(None)
    # It strays from the exact length by part of a window, so the run-out stays: it is silent, and cuts off nothing.
    return Audio(np.concatenate([frame.to_ndarray() for frame in pulled_frames(graph)], axis=1), audio.rate)
