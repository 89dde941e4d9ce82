"""Mono sound as the bytes of one file, a piece at a time."""

import io
import math
from collections.abc import Iterator
from fractions import Fraction

import av
import av.filter
import numpy as np

from studio.audio.encoding import codec_options
from studio.core.events import Audio

FORMATS = {  # container, codec, media type
    "mp3": ("mp3", "libmp3lame", "audio/mpeg"),
    "opus": ("ogg", "libopus", "audio/ogg"),
    "aac": ("adts", "aac", "audio/aac"),
    "flac": ("flac", "flac", "audio/flac"),
    "wav": ("wav", "pcm_s16le", "audio/wav"),
    "pcm": ("s16le", "pcm_s16le", "audio/pcm"),
}
# Without `bitexact`, a WAV's header would be longer than the 44 bytes that clients skip.
AT_ONCE = {"flush_packets": "1", "fflags": "+bitexact"}
BITS_PER_S = 96_000
# At this rate, LAME's noise shaping puts bursts of 3 dB over a loud "s". Its level 7 has none.
MP3_OPTIONS = {"compression_level": "7"}
MP3_GAIN = 1 / 0.95  # LAME turns its input down by this much
WIDEST_TEMPO = 2  # for one pass of the filter


class Sink:
    """With no `seek`, a muxer writes a header that needs no mending later."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, content: bytes) -> None:
        self._written += content

    def taken(self) -> bytes:
        written, self._written = self._written, bytearray()
        return bytes(written)


class LiveEncoder:
    def __init__(self, form: str, rate: int, tempo: float = 1, genre: str = "", whole: bool = False) -> None:
        """A `whole` file is held back until it is finished, so that its header can state its length."""
        container, codec, self.media_type = FORMATS[form]
        options = AT_ONCE | ({"page_duration": "20000"} if container == "ogg" else {})
        self._sink, self._tempo, self._position = io.BytesIO() if whole else Sink(), tempo, 0
        self._container = av.open(self._sink, "w", format=container, container_options=options)
        if genre and form != "wav":
            self._container.metadata["genre"] = genre
        options = MP3_OPTIONS if form == "mp3" else codec_options(codec)
        self._gain = MP3_GAIN if form == "mp3" else 1.0
        stream = self._container.add_stream(codec, rate=rate, layout="mono", options=options)
        assert isinstance(stream, av.AudioStream)
        self._stream, stream.bit_rate = stream, BITS_PER_S
        self._graph: av.filter.Graph | None = None

    def add(self, audio: Audio) -> bytes:
        """What the codec is ready to let go of, which may be nothing."""
        if audio.samples.size:
            samples = np.ascontiguousarray(audio.samples * self._gain, np.float32)
            frame = av.AudioFrame.from_ndarray(samples, "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = audio.rate, self._position, Fraction(1, audio.rate)
            self._position += frame.samples
            self._graph = self._graph or self._filters(audio.rate)
            self._graph.push(frame)
        return self._written()

    def finish(self) -> bytes:
        if self._graph:
            self._graph.push(None)
        last = self._written()
        self._container.mux(self._stream.encode(None))
        self._container.close()
        return last + (self._sink.taken() if isinstance(self._sink, Sink) else self._sink.getvalue())

    def _filters(self, rate: int) -> av.filter.Graph:
        graph, passes = av.filter.Graph(), math.ceil(abs(math.log(self._tempo, WIDEST_TEMPO)))
        graph.link_nodes(
            graph.add_abuffer(sample_rate=rate, format="flt", layout="mono", time_base=Fraction(1, rate)),
            *(graph.add("atempo", f"{self._tempo ** (1 / passes):f}") for _ in range(passes)),
            graph.add("aresample", str(self._stream.rate)),
            graph.add("abuffersink"),
        ).configure()
        return graph

    def _written(self) -> bytes:
        for frame in pulled_frames(self._graph) if self._graph else ():
            self._container.mux(self._stream.encode(frame))
        return self._sink.taken() if isinstance(self._sink, Sink) else b""


def pulled_frames(graph: av.filter.Graph) -> Iterator[av.AudioFrame]:
    """All that the filters have ready."""
    while True:
        try:
            frame = graph.pull()
        except (av.BlockingIOError, av.EOFError):
            return
        assert isinstance(frame, av.AudioFrame)
        yield frame
