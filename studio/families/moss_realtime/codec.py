"""Converts between samples and codes. The codec is causal, so chunks run on its KV caches give the same result."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from studio.audio.resampling import resample
from studio.core.events import Audio, Progress
from studio.engines.base import DecoderSpec, Engine, MlxPort, NumbaPort, Numerics
from studio.families.moss_realtime import codec_networks, shards
from studio.families.moss_realtime.codec_networks import CodecTransformer, ResidualQuantiser, input_width
from studio.nn.model_files import read_config

ENCODING_CHUNK_STEPS = 250  # steps, between which the job can be stopped
ENCODING_LAYERS = 12  # in memory at once; all 32 of the largest transformer take 2.5 GB


class Codec:
    """The MOSS audio tokenizer, which encodes recordings and decodes frames of codes as a stream."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._engine = engine
        self._config = read_config(folder / "config.json")
        self._shards = shards.ShardedCheckpoint(folder)
        code = (__file__, codec_networks.__file__, shards.__file__)
        self.sources = [*self._shards.files, folder / "config.json", *map(Path, code)]
        self.rate = self._config["sampling_rate"]
        self._frame = self._config["downsample_rate"]
        self.quantiser = self._shards.module(
            partial(ResidualQuantiser, self._config["quantizer_kwargs"]), "quantizer."
        ).float()
        self._decoders = [(engine.decoder(spec), split) for spec, split in self._decoder_specs()]

    def open_decoder(self) -> Callable[[Tensor], Audio]:
        """Return a function that decodes one stream's next frames [T, 16] to audio."""
        contexts = [(decoder.open(1, 2 * (decoder.window or 0)), split) for decoder, split in self._decoders]

        def play(frames: Tensor) -> Audio:
            x = self.quantiser.latent(frames)[None]
            for context, split in contexts:
                x = context(x).float().unflatten(2, (-1, split)).transpose(2, 3).flatten(1, 2)
            return Audio(x.reshape(1, -1).cpu().numpy(), self.rate)

        return play

    def silence(self, seconds: float) -> Audio:
        return Audio(np.zeros((1, round(seconds * self.rate)), np.float32), self.rate)

    def latent(self, audio: Audio) -> Generator[Progress, None, Tensor]:
        """Encode the audio's whole frames.

        The encoder is as large as the decoder, so each part is loaded only while it runs.
        """
        samples = resample(Audio(audio.samples.mean(0, keepdims=True), audio.rate), self.rate).samples
        x = torch.tensor(samples[:, : samples.shape[1] // self._frame * self._frame, None], dtype=torch.float32)
        for spec, group in self._encoder_specs():
            context = self._engine.decoder(spec).open(1, x.shape[1] // group)
            outputs = []
            for piece in x.unflatten(1, (-1, group)).transpose(2, 3).flatten(2).split(ENCODING_CHUNK_STEPS, 1):
                yield Progress("speak", "Listening to the recording")
                outputs.append(context(piece).cpu())
            x = torch.cat(outputs, 1)
            del context
        return x[0]

    def _encoder_specs(self) -> Iterator[tuple[DecoderSpec, int]]:
        """Yield each encoder stage, with the number of steps that are grouped before it.

        They run in float32, since a near miss gives another code.
        """
        parts = self._config["encoder_kwargs"]
        rate = self.rate
        for index in range(1, len(parts), 2):
            group = parts[index - 1]["patch_size"]
            rate /= group
            layers = range(parts[index]["num_layers"])
            for start in layers[::ENCODING_LAYERS]:
                own = layers[start : start + ENCODING_LAYERS]
                yield self._spec("encoder", index, own, rate, Numerics.EXACT), 1 if start else group

    def _decoder_specs(self) -> Iterator[tuple[DecoderSpec, int]]:
        """Yield each decoder stage, with the number of steps that one of its outputs splits into.

        The first holds most of the weights.
        """
        parts = self._config["decoder_kwargs"]
        rate = self.rate / self._frame
        for index in range(0, len(parts), 2):
            split = parts[index + 1]["patch_size"]
            layers = range(parts[index]["num_layers"])
            yield self._spec("decoder", index, layers, rate, Numerics.HALF if index else Numerics.QUANTISED), split
            rate *= split

    def _spec(self, side: str, index: int, layers: range, rate: float, numerics: Numerics) -> DecoderSpec:
        config = self._config[f"{side}_kwargs"][index]
        decodes = side == "decoder"
        return DecoderSpec(
            f"codec_{side}_{index // 2 + 1}" + (f"_from_layer_{layers.start}" if layers.start else ""),
            partial(self._shards.module, partial(CodecTransformer, config, layers), f"{side}.{index}."),
            self.sources,
            width=input_width(config, layers),
            layers=len(layers),
            key_heads=config["num_heads"],
            head_dim=config["d_model"] // config["num_heads"],
            numerics=numerics,
            window=round(rate * self._config["causal_transformer_context_duration"]),
            mlx_port=MlxPort(f"{__package__}.mlx_ports:CodecTransformer", config) if decodes else None,
            numba_port=NumbaPort(f"{__package__}.numba_ports:CodecTransformer", config) if decodes else None,
            gives_waveform=decodes and index == len(self._config["decoder_kwargs"]) - 2,
            may_overflow_fp16=True,
        )
