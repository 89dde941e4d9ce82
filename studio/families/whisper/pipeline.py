"""Speech to text, with transformers' own Whisper."""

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


class Transcriber(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = WhisperConfig.from_dict(read_config(folder / "config.json"))
        generation = GenerationConfig.from_dict(read_config(folder / "generation_config.json"))
        with translate_read_errors(weights := folder / "model.safetensors"):
            self.model = WhisperForConditionalGeneration.from_pretrained(
                None, config=config, generation_config=generation, state_dict=map_safetensors(weights)
            )

    def forward(self, features: Tensor, most_tokens: Tensor, language: Tensor) -> Tensor:
        """`language` is its token's id. With any other number it is detected, which costs a second pass."""
        named = {number: token for token, number in self.model.generation_config.lang_to_id.items()}.get(int(language))
        return self.model.generate(features, task="transcribe", language=named, max_new_tokens=int(most_tokens))


class Whisper:
    def __init__(self, folder: Path, engine: Engine) -> None:
        self._features = WhisperFeatureExtractor.from_dict(read_config(folder / "preprocessor_config.json"))
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # Its loop cannot be traced, so its card names only torch, which needs no example.
        self._transcribe = engine.stage(Spec("transcriber", lambda: Transcriber(folder), tuple, (), ()))

    def run(self, options: TranscribeOptions, source: Audio, raw: bool = False) -> Iterator[Event]:
        """`source` is mono, and lasts up to 30 s."""
        yield Progress("listen", "Listening to the recording")
        rate = self._features.sampling_rate
        features = self._features(resample(source, rate).samples[0], sampling_rate=rate, return_tensors="pt")
        most_tokens = torch.tensor(min(round(source.seconds * MAX_TOKENS_PER_S), MAX_TOKENS))
        language = torch.tensor(self._tokenizer.token_to_id(f"<|{options.language}|>") or -1)
        ids = self._transcribe(features.input_features, most_tokens, language)
        yield TranscriptEvent(self._tokenizer.decode(ids[0].tolist()).strip())


load = Whisper
