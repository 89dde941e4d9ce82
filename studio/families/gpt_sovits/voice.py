"""Encodes a reference recording. The encoders are loaded only for a new voice, and then released."""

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
from studio.families.gpt_sovits import audio_features, stages
from studio.families.gpt_sovits.checkpoint_info import SovitsInfo
from studio.families.gpt_sovits.text_features import BertFeatures, PhonemeLine
from studio.speech.encodings import Encoding, load_or_encode

MIN_CLIP_S = 0.1
MAX_CLIP_S = 30  # the speaker encoder's memory grows with the clip


@dataclass(frozen=True)
class EncodedVoice:
    """A reference recording and its transcript, in the form that the GPT and SoVITS take."""

    timbre: Tensor  # [1, channels, 1]; the original calls it ge
    prompt: Tensor  # the reference as semantic tokens; like the next two, empty without a transcript
    phonemes: Tensor
    features: Tensor


@dataclass(frozen=True)
class ReferenceEncoder:
    """Computes a reference's timbre, semantic tokens and text features, and caches each on disk."""

    folder: Path
    engine: Engine
    sovits: SovitsInfo
    clips: ReferenceClips

    def timbre(self, names: Sequence[str]) -> Tensor:
        """Return the mean timbre of the named clips."""
        style = stages.style_encoder(self.sovits)
        speaker = stages.speaker_encoder(self.folder)

        def encode() -> Encoding:
            inputs = [[audio_features.spectrogram(self._wave(name), self.sovits.data) for name in names]]
            if self.sovits.is_pro:
                inputs.append(self._speaker_embeddings(speaker, names))
            stage = self.engine.stage(style)
            return {"timbre": torch.stack([stage(*one) for one in zip(*inputs, strict=True)]).mean(0).cpu()}

        sources = _sources(style, speaker) if self.sovits.is_pro else _sources(style)
        return load_or_encode(self.clips, names, encode, sources)["timbre"]

    def prompt(self, name: str) -> Tensor:
        """Return the clip's semantic tokens."""
        hubert = stages.hubert(self.folder)
        quantiser = stages.quantiser(self.sovits)

        def encode() -> Encoding:
            hidden = self.engine.stage(hubert)(audio_features.prompt_wave(self.clips[name]))
            return {"prompt": self.engine.stage(quantiser)(hidden).cpu()}

        return load_or_encode(self.clips, [name], encode, _sources(hubert, quantiser))["prompt"]

    def features(self, transcript: PhonemeLine, features: BertFeatures) -> Tensor:
        if not transcript.has_mandarin:
            return features.encode(transcript)
        encoding = load_or_encode(
            self.clips, [], lambda: {"features": features.encode(transcript)}, features.sources, transcript.runs
        )
        return encoding["features"]

    def _speaker_embeddings(self, spec: Spec, names: Sequence[str]) -> list[Tensor]:
        """Return each clip's speaker embedding.

        It is the slowest part, so it is cached by itself for other SoVITS weights and other blends to reuse.
        """
        stage = cache(lambda: self.engine.stage(spec))
        rate = self.sovits.data.sampling_rate

        def encode(name: str) -> Encoding:
            return {"speaker": stage()(audio_features.filter_bank(self._wave(name), rate))}

        return [
            load_or_encode(self.clips, [name], partial(encode, name), _sources(spec), rate)["speaker"] for name in names
        ]

    def _wave(self, name: str) -> Tensor:
        clip = self.clips[name]
        if clip.seconds < MIN_CLIP_S:
            raise InputError(f"{Path(name).name} is too short to hold a voice; give a few seconds of speech.")
        opening = Audio(clip.samples[:, : MAX_CLIP_S * clip.rate], clip.rate)
        return audio_features.timbre_wave(opening, self.sovits.data.sampling_rate)


def _sources(*specs: Spec) -> list[Path]:
    return [*(source for spec in specs for source in spec.sources), Path(audio_features.__file__), Path(__file__)]
