"""The FFmpeg encoder that takes, long files and streams are all written with."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from typing import Any

import av
import numpy as np

from studio.audio.pictures import Picture
from studio.core.events import Audio
from studio.core.formatting import replace_surrogates

# FFmpeg's AAC encoder sometimes makes bursts far over the sound's own peaks where it substitutes or shapes noise.
AAC_OPTIONS = {"aac_pns": "0", "aac_tns": "0"}


@dataclass(frozen=True)
class AudioFormat:
    """A container and a codec, by their FFmpeg names, with the settings to encode them with."""

    container: str
    codec: str
    mono_bits_per_s: int = 0  # 0 for a lossless codec
    stereo_bits_per_s: int = 0
    rate: int | None = None  # None keeps the rate of the audio
    sample_format: str | None = None  # None leaves it to the codec
    container_options: Mapping[str, str] = field(default_factory=dict)
    codec_options: Mapping[str, str] = field(default_factory=dict)


class Encoder:
    """Encodes audio frames into one file, which is complete once `finish` has been called."""

    def __init__(
        self,
        target: Any,
        audio_format: AudioFormat,
        rate: int,
        channels: int,
        tags: Mapping[str, str],
        chapters: Sequence["av.container.Chapter"] = (),
    ) -> None:
        """Open `target`, which is an FFmpeg URL or an object with a `write` method."""
        container_options = dict(audio_format.container_options)
        self._container = av.open(target, "w", format=audio_format.container, container_options=container_options)
        self._container.metadata.update({name: clean_tag(text) for name, text in tags.items() if text})
        self._container.set_chapters(list(chapters))

        codec_options = {**(AAC_OPTIONS if audio_format.codec == "aac" else {}), **audio_format.codec_options}
        stream = self._container.add_stream(
            audio_format.codec, audio_format.rate or rate, codec_options, layout=_layout_name(channels)
        )
        assert isinstance(stream, av.AudioStream)
        if language := tags.get("language"):  # MP4 has it on the track, not among the file's tags
            stream.metadata["language"] = language
        if bits_per_s := audio_format.mono_bits_per_s if channels == 1 else audio_format.stereo_bits_per_s:
            stream.bit_rate = bits_per_s
        if audio_format.sample_format:
            stream.format = audio_format.sample_format
        self._stream = stream

    def attach_picture(self, picture: Picture) -> None:
        """Give the file a cover picture, before any audio is written. FFmpeg takes it as a stream of one packet."""
        stream = self._container.add_mux_stream("mjpeg", width=picture.width, height=picture.height)
        stream.disposition = av.stream.Disposition.attached_pic
        stream.metadata["comment"] = "Cover (front)"  # which ID3 and FLAC store as the picture's type
        packet = av.Packet(picture.jpeg)
        packet.stream = stream
        packet.pts = packet.dts = 0
        self._container.mux(packet)

    def write(self, frame: av.AudioFrame) -> None:
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        """Write what the codec still holds, and close the file."""
        self._container.mux(self._stream.encode(None))
        self.close()

    def close(self) -> None:
        self._container.close()


def encode_blocks(
    target: Any,
    audio_format: AudioFormat,
    tags: Mapping[str, str],
    blocks: Iterable[Audio],
    chapters: Sequence["av.container.Chapter"] = (),
    picture: Picture | None = None,
) -> None:
    """Encode the blocks, of which there must be at least one, as a whole file."""
    blocks = iter(blocks)
    first = next(blocks)
    with closing(Encoder(target, audio_format, first.rate, len(first.samples), tags, chapters)) as encoder:
        if picture:
            encoder.attach_picture(picture)
        position = 0
        for block in chain([first], blocks):
            encoder.write(to_frame(block, position))
            position += block.samples.shape[1]
        encoder.finish()


def to_frame(audio: Audio, position: int) -> av.AudioFrame:
    """Return the audio as an FFmpeg frame that starts `position` samples into its stream."""
    samples = np.ascontiguousarray(audio.samples, np.float32)
    frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout=_layout_name(len(samples)))
    frame.sample_rate = audio.rate
    frame.time_base = Fraction(1, audio.rate)
    frame.pts = position
    return frame


def clean_tag(text: str) -> str:
    """Remove what a tag cannot hold: NUL, which would end it, and lone surrogates."""
    return replace_surrogates(text.replace("\0", ""))


def _layout_name(channels: int) -> str:
    return "mono" if channels == 1 else "stereo"
