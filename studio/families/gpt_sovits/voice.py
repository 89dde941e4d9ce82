"""What the networks keep of a reference. Its encoders are loaded only for a voice that is new, and then let go."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor

from studio.core.clips import ReferenceClips
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.engines.base import Engine, Spec
from studio.families.gpt_sovits import signals, stages
from studio.families.gpt_sovits.outlines import SovitsOutline
from studio.families.gpt_sovits.script import Features, Line
from studio.speech.encodings import Encoding, load_or_encode

MIN_CLIP_S = 0.1
MAX_CLIP_S = 30  # the speaker encoder's memory grows with the clip


@dataclass(frozen=True)
class Voice:
    timbre: Tensor  # [1, channels, 1]; the original calls it ge
    prompt: Tensor  # the reference as semantic tokens; like the next two, empty without a transcript
    phonemes: Tensor
    features: Tensor


@dataclass(frozen=True)
class Listener:
    folder: Path
    engine: Engine
    sovits: SovitsOutline
    clips: ReferenceClips

    def timbre(self, names: Sequence[str]) -> Tensor:
        """The mean over the clips."""
        style, speaker = stages.style_encoder(self.sovits), stages.speaker_encoder(self.folder)

        def encode() -> Encoding:
            inputs = [[signals.spectrogram(self._wave(name), self.sovits.data) for name in names]]
            if self.sovits.is_pro:
                inputs.append(self._speakers(speaker, names))
            stage = self.engine.stage(style)
            return {"timbre": torch.stack([stage(*one) for one in zip(*inputs, strict=True)]).mean(0).cpu()}

        sources = _sources(style, speaker) if self.sovits.is_pro else _sources(style)
        return load_or_encode(self.clips, names, encode, sources)["timbre"]

    def prompt(self, name: str) -> Tensor:
        hubert, quantiser = stages.hubert(self.folder), stages.quantiser(self.sovits)

        def encode() -> Encoding:
            hidden = self.engine.stage(hubert)(signals.prompt_wave(self.clips[name]))
            return {"prompt": self.engine.stage(quantiser)(hidden).cpu()}

        return load_or_encode(self.clips, [name], encode, _sources(hubert, quantiser))["prompt"]

    def features(self, transcript: Line, features: Features) -> Tensor:
        if not transcript.has_mandarin:
            return features.of(transcript)
        encoding = load_or_encode(
            self.clips, [], lambda: {"features": features.of(transcript)}, features.sources, transcript.runs
        )
        return encoding["features"]

    def _speakers(self, spec: Spec, names: Sequence[str]) -> list[Tensor]:
        """The dearest part, so it is also kept by itself: other SoVITS weights, or another blend, reuse it."""
        stage, rate = cache(lambda: self.engine.stage(spec)), self.sovits.data.sampling_rate

        def encode(name: str) -> Encoding:
            return {"speaker": stage()(signals.filter_bank(self._wave(name), rate))}

        return [
            load_or_encode(self.clips, [name], partial(encode, name), _sources(spec), rate)["speaker"] for name in names
        ]

    def _wave(self, name: str) -> Tensor:
        if (clip := self.clips[name]).seconds < MIN_CLIP_S:
            raise InputError(f"{Path(name).name} is too short to hold a voice; give a few seconds of speech.")
        opening = Audio(clip.samples[:, : MAX_CLIP_S * clip.rate], clip.rate)
        return signals.timbre_wave(opening, self.sovits.data.sampling_rate)


def _sources(*specs: Spec) -> list[Path]:
    return [*(source for spec in specs for source in spec.sources), Path(signals.__file__), Path(__file__)]
