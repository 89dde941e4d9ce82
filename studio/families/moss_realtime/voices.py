"""Encodes recordings, and keeps the backbone's KV cache of each recent voice's prompt."""

from collections.abc import Generator
from functools import partial

from torch import Tensor

from studio.core.clips import ReferenceClips
from studio.core.events import Audio, Progress
from studio.engines.context import DecoderContext
from studio.families.moss_realtime.codec import Codec
from studio.families.moss_realtime.language_model import LanguageModel
from studio.families.moss_realtime.options import check_recording
from studio.speech.encodings import load_or_encode

MAX_CACHED_PREFIXES = 3
ROWS_PER_PASS = 256  # between which the job can be stopped
USUAL_ROWS = 512


class VoiceCache:
    """Encodes reference recordings, and caches their codes on disk and their prompts' KV caches in memory."""

    def __init__(self, model: LanguageModel, codec: Codec) -> None:
        self._model = model
        self._codec = codec
        self._prefixes: dict[bytes, DecoderContext] = {}  # the latest last

    def encode_audio(self, audio: Audio) -> Generator[Progress, None, Tensor]:
        """Return the recording's codes, yielding progress on the way."""
        check_recording(audio.seconds)
        latent = yield from self._codec.latent(audio)
        return self._codec.quantiser.codes(latent)

    def load_codes(self, clips: ReferenceClips, name: str) -> Tensor:
        """Return a voice's codes, from the disk if it has been encoded before."""
        encode = partial(self._encode_now, clips[name])
        return load_or_encode(clips, [name], encode, self._codec.sources)["codes"]

    def open_context(self, prefix: Tensor, batch: int = 1) -> Generator[Progress, None, DecoderContext]:
        """Return a new context in which every row of a batch has read `prefix`."""
        key = prefix.numpy().tobytes()
        if (context := self._prefixes.pop(key, None)) is None:
            context = self._model.backbone.open(1, len(prefix) + USUAL_ROWS)
            for rows in prefix.split(ROWS_PER_PASS):
                yield Progress("speak", "Taking on the voice")
                self._model.read(context, rows[None])
        self._prefixes = dict([*self._prefixes.items(), (key, context)][-MAX_CACHED_PREFIXES:])
        return context.fork([0] * batch)

    def _encode_now(self, audio: Audio) -> dict[str, Tensor]:
        hearing = self.encode_audio(audio)
        try:
            while True:
                next(hearing)
        except StopIteration as end:
            return {"codes": end.value}
