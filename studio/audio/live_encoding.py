"""Encoding a mono stream while it is being made, for the HTTP and WebSocket APIs."""

import io
from collections.abc import Iterable

import av

from studio.audio.encoder import AudioFormat, Encoder
from studio.audio.tempo import TempoFilter
from studio.core.events import Audio

BITS_PER_S = 96_000
# Without `bitexact`, a WAV's header would be longer than the 44 bytes that clients skip.
UNBUFFERED = {"flush_packets": "1", "fflags": "+bitexact"}
# At this bit rate, LAME's noise shaping adds bursts of 3 dB to a loud "s". Its level 7 does no shaping.
MP3_OPTIONS = {"compression_level": "7"}
MP3_GAIN = 1 / 0.95  # LAME turns its input down by this much

FORMATS = {
    "mp3": AudioFormat("mp3", "libmp3lame", BITS_PER_S, container_options=UNBUFFERED, codec_options=MP3_OPTIONS),
    "opus": AudioFormat("ogg", "libopus", BITS_PER_S, container_options=UNBUFFERED | {"page_duration": "20000"}),
    "aac": AudioFormat("adts", "aac", BITS_PER_S, container_options=UNBUFFERED),
    "flac": AudioFormat("flac", "flac", container_options=UNBUFFERED),
    "wav": AudioFormat("wav", "pcm_s16le", container_options=UNBUFFERED),
    "pcm": AudioFormat("s16le", "pcm_s16le", container_options=UNBUFFERED),
}
MEDIA_TYPES = {
    "mp3": "audio/mpeg",
    "opus": "audio/ogg",
    "aac": "audio/aac",
    "flac": "audio/flac",
    "wav": "audio/wav",
    "pcm": "audio/pcm",
}


class UnseekableBuffer:
    """Collects a muxer's output. It has no `seek`, so the muxer writes a header that it need not update later."""

    def __init__(self) -> None:
        self._content = bytearray()

    def write(self, content: bytes) -> None:
        self._content += content

    def drain(self) -> bytes:
        """Return the bytes that were written since the last call."""
        content = bytes(self._content)
        self._content.clear()
        return content


class LiveEncoder:
    """Turns pieces of mono audio into the consecutive bytes of one file, at a chosen sample rate and tempo."""

    def __init__(self, format_name: str, rate: int, tempo: float = 1, genre: str = "", whole: bool = False) -> None:
        """With `whole`, all bytes are held back until `finish`, so that the header can state the length."""
        self.media_type = MEDIA_TYPES[format_name]
        self._rate = rate
        self._tempo = tempo
        self._gain = MP3_GAIN if format_name == "mp3" else 1.0
        self._buffer = io.BytesIO() if whole else UnseekableBuffer()
        tags = {} if format_name == "wav" else {"genre": genre}  # a tag would lengthen a WAV's header
        self._encoder = Encoder(self._buffer, FORMATS[format_name], rate, channels=1, tags=tags)
        self._filter: TempoFilter | None = None  # the first piece gives its input rate

    def add(self, audio: Audio) -> bytes:
        """Encode a piece, and return the bytes that are ready. There may be none yet."""
        if audio.samples.size:
            self._filter = self._filter or TempoFilter(self._tempo, audio.rate, self._rate)
            self._write(self._filter.add(Audio(audio.samples * self._gain, audio.rate)))
        return self._buffer.drain() if isinstance(self._buffer, UnseekableBuffer) else b""

    def finish(self) -> bytes:
        """End the file, and return all the bytes that have not been returned yet."""
        if self._filter:
            self._write(self._filter.flush())
        self._encoder.finish()
        return self._buffer.drain() if isinstance(self._buffer, UnseekableBuffer) else self._buffer.getvalue()

    def _write(self, frames: Iterable[av.AudioFrame]) -> None:
        for frame in frames:
            self._encoder.write(frame)
