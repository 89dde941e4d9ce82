"""Recordings as codes, and voices as the backbone's cache of all that comes before the first turn."""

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

KEPT_PREFIXES = 3
ROWS_A_PASS = 256  # between which Stop is heard
USUAL_ROWS = 512


class Voices:
    def __init__(self, model: LanguageModel, codec: Codec) -> None:
        self._model, self._codec = model, codec
        self._prefixes: dict[bytes, DecoderContext] = {}  # the latest last

    def heard(self, audio: Audio) -> Generator[Progress, None, Tensor]:
        check_recording(audio.seconds)
        return self._codec.quantiser.codes((yield from self._codec.latent(audio)))

    def enrolled(self, clips: ReferenceClips, name: str) -> Tensor:
        """A voice's codes, which are kept on disk."""
        encode = partial(self._encoding, clips[name])
        return load_or_encode(clips, [name], encode, self._codec.sources)["codes"]

    def after(self, prefix: Tensor, batch: int = 1) -> Generator[Progress, None, DecoderContext]:
        """A context of one's own in which each of a batch has read these rows."""
        key = prefix.numpy().tobytes()
        if (context := self._prefixes.pop(key, None)) is None:
            context = self._model.backbone.open(1, len(prefix) + USUAL_ROWS)
            for rows in prefix.split(ROWS_A_PASS):
                yield Progress("speak", "Taking on the voice")
                self._model.read(context, rows[None])
        self._prefixes = dict([*self._prefixes.items(), (key, context)][-KEPT_PREFIXES:])
        return context.fork([0] * batch)

    def _encoding(self, audio: Audio) -> dict[str, Tensor]:
        hearing = self.heard(audio)
        try:
            while True:
                next(hearing)
        except StopIteration as end:
            return {"codes": end.value}
