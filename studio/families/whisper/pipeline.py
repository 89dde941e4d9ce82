"""Whisper's pipeline turns speech into text, with the model from transformers."""

from collections.abc import Iterator
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import GenerationConfig, WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration

from studio.audio.resampling import resample
from studio.core.events import Audio, Event, Progress, TranscriptEvent
from studio.engines.base import Engine, Spec
from studio.families.whisper.options import TranscribeOptions
from studio.nn.checkpoint import map_safetensors
from studio.nn.model_files import read_config, translate_read_errors

MAX_TOKENS_PER_S = 20  # beyond any speaker, in any script; it ends the loops that Whisper falls into on noise
MAX_TOKENS = 440


class WhisperNetwork(nn.Module):
    """Wraps transformers' Whisper and its decoding loop as one stage, from mel features to token ids."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = WhisperConfig.from_dict(read_config(folder / "config.json"))
        generation = GenerationConfig.from_dict(read_config(folder / "generation_config.json"))
        with translate_read_errors(weights := folder / "model.safetensors"):
            self.model = WhisperForConditionalGeneration.from_pretrained(
                None, config=config, generation_config=generation, state_dict=map_safetensors(weights)
            )

    def forward(self, features: Tensor, max_tokens: Tensor, language: Tensor) -> Tensor:
        """Return the transcript's ids.

        `language` is a language token's id; with any other number the language is detected, which costs a second pass.
        """
        tokens_by_id = {number: token for token, number in self.model.generation_config.lang_to_id.items()}
        named = tokens_by_id.get(int(language))
        return self.model.generate(features, task="transcribe", language=named, max_new_tokens=int(max_tokens))


class Whisper:
    """The loaded Whisper model, which transcribes one short recording at a time."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._features = WhisperFeatureExtractor.from_dict(read_config(folder / "preprocessor_config.json"))
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # Its loop cannot be traced, so its card names only torch, which needs no example.
        self._transcribe = engine.stage(Spec("transcriber", lambda: WhisperNetwork(folder), tuple, (), ()))

    def run(self, options: TranscribeOptions, source: Audio, raw: bool = False) -> Iterator[Event]:
        """Transcribe `source`, which is mono and lasts up to 30 s."""
        yield Progress("listen", "Listening to the recording")
        rate = self._features.sampling_rate
        features = self._features(resample(source, rate).samples[0], sampling_rate=rate, return_tensors="pt")
        max_tokens = torch.tensor(min(round(source.seconds * MAX_TOKENS_PER_S), MAX_TOKENS))
        language = torch.tensor(self._tokenizer.token_to_id(f"<|{options.language}|>") or -1)
        ids = self._transcribe(features.input_features, max_tokens, language)
        yield TranscriptEvent(self._tokenizer.decode(ids[0].tolist()).strip())


load = Whisper
