"""This module describes ACE-Step 1.5's networks for an engine. Their sizes come from the checkpoint's own configs."""

import math
import pickle
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from studio.core.errors import DamagedFileError
from studio.engines.base import DeviceHints, Engine, MlxPort, Numerics, Spec, Stage
from studio.families.ace_step_15 import config as stack_config
from studio.families.ace_step_15 import dit, encoders, vae
from studio.families.ace_step_15.lora_layout import TRANSFORMER_FOLDER, lora_target
from studio.music.checkpoint_folder import CheckpointFolder
from studio.nn import attention, checkpoint, qwen3
from studio.nn.model_files import translate_read_errors

TEXT_FOLDER = "Qwen3-Embedding-0.6B"
EXAMPLE_LENGTH = 6  # of each varying axis when tracing; the DiT needs an even one
MLX_PORTS = "studio.families.ace_step_15.mlx_ports"
MEMORY_LAYERS = ("cross_attn.k_proj", "cross_attn.v_proj")


class Stages:
    """The model's networks on one engine, with the facts about the checkpoint that the pipeline needs.

    The networks that read a recording or codes are built when a job first needs them.
    """

    def __init__(self, folder: Path, engine: Engine) -> None:
        part = partial(CheckpointFolder, example_length=EXAMPLE_LENGTH, shared_code=(stack_config, qwen3, attention))
        self.transformer = part(folder / TRANSFORMER_FOLDER, weights_name="model.safetensors")
        self.text = part(folder / TEXT_FOLDER, weights_name="model.safetensors")
        self.vae = part(folder / "vae")
        config = self.transformer.config
        self.rate: int = self.vae.config["sampling_rate"]
        self.hop: int = math.prod(self.vae.config["downsampling_ratios"])  # samples in a latent frame
        self.channels: int = config["audio_acoustic_hidden_dim"]
        self.patch: int = config["patch_size"]  # frames for each of the DiT's tokens
        self.group: int = config["pool_window_size"]  # frames for each code
        self.lora_target = lora_target(config)
        self.engine = engine

        self.dit = engine.stage(self._dit_spec())  # the largest comes first, while memory is emptiest
        self.memory = engine.stage(self._memory_spec())
        self.timesteps = self._once_per_job("timesteps", dit.Timesteps, "decoder.", (-1,), Numerics.EXACT)
        embeddings = (1, -1, config["text_hidden_dim"])
        self.text_encoder = engine.stage(
            self.text.spec(
                "text_encoder", encoders.TextEncoder, [embeddings], numerics=Numerics.HALF, once_per_job=True
            )
        )
        self.text_projector = self._once_per_job(
            "text_projector", encoders.TextProjector, "encoder.", embeddings, Numerics.EXACT
        )
        self.lyric_encoder = self._once_per_job(
            "lyric_encoder", encoders.LyricEncoder, "encoder.lyric_encoder.", embeddings
        )
        self.timbre_encoder = self._once_per_job(
            "timbre_encoder", encoders.TimbreEncoder, "encoder.timbre_encoder.", (1, -1, self.channels)
        )
        self.coarse_decoder, self.fine_decoder = map(engine.stage, self._decoder_specs())

    @cached_property
    def vae_encoder(self) -> Stage:
        shapes = [(1, self.vae.config["audio_channels"], -1)]
        spec = self.vae.spec(
            "vae_encoder",
            vae.Encoder,
            shapes,
            prefix="encoder.",
            example_length=2 * self.hop,
            numerics=Numerics.HALF,
            once_per_job=True,
        )
        return self.engine.stage(spec)

    @cached_property
    def tokenizer(self) -> Stage:
        """The audio tokenizer. Its output is rounded to codes, so a small error could become a large one."""
        groups = (-1, self.group, self.channels)
        return self._once_per_job("tokenizer", encoders.AudioTokenizer, "tokenizer.", groups, Numerics.EXACT)

    @cached_property
    def detokenizer(self) -> Stage:
        values = (-1, len(self.transformer.config["fsq_input_levels"]))
        return self._once_per_job("detokenizer", encoders.AudioDetokenizer, "", values)

    def silence(self, frames: int) -> Tensor:
        """Return the first frames [1, frames, channels] of the latents of silence, which are not zeros."""
        return self._silence[:, torch.arange(frames) % self._silence.shape[1]]

    def embed(self, ids: Sequence[int]) -> Tensor:
        """Return the text encoder's embeddings [1, T, width] of these tokens. The rest of its table is never read."""
        return checkpoint.read_tensor(self.text.weights, "embed_tokens.weight", list(ids))[None]

    @cached_property
    def _silence(self) -> Tensor:
        path = self.transformer.folder / "silence_latent.pt"
        with translate_read_errors(path):
            try:
                latents = torch.load(path, map_location="cpu", weights_only=True)
            except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
                raise DamagedFileError.at(path, "it does not hold a plain tensor") from error
        if not (isinstance(latents, Tensor) and latents.ndim == 3 and latents.shape[:2] == (1, self.channels)):
            raise DamagedFileError.at(path, "it does not hold this model's latents")
        return latents.float().transpose(1, 2)

    def _once_per_job(
        self,
        name: str,
        network: Callable[[dict[str, Any]], nn.Module],
        prefix: str,
        shape: Sequence[int],
        numerics: Numerics = Numerics.HALF,  # the encoders overflow fp16
    ) -> Stage:
        spec = self.transformer.spec(name, network, [shape], prefix=prefix, numerics=numerics, once_per_job=True)
        return self.engine.stage(spec)

    def _dit_spec(self) -> Spec:
        config = self.transformer.config
        width = config["hidden_size"]
        keys = (1, config["num_key_value_heads"], -1, config["head_dim"])
        shapes = [
            (1, -1, config["in_channels"]),
            (1, 1, width),
            (1, 6, width),
            *[keys] * 2 * config["num_hidden_layers"],
        ]
        return self.transformer.spec(
            "dit",
            dit.Dit,
            shapes,
            prefix="decoder.",
            numerics=Numerics.QUANTISED,
            lora_targets=[path for path in self.lora_target.shapes if not path.endswith(MEMORY_LAYERS)],
            mlx_port=MlxPort(f"{MLX_PORTS}:Dit", config),
            device_hints=DeviceHints(tolerates_bf16=True),
        )

    def _memory_spec(self) -> Spec:
        config = self.transformer.config
        return self.transformer.spec(
            "memory",
            dit.Memory,
            [(1, -1, config["hidden_size"])],
            prefix="decoder.",
            numerics=Numerics.QUANTISED,
            lora_targets=[path for path in self.lora_target.shapes if path.endswith(MEMORY_LAYERS)],
            once_per_job=True,
            mlx_port=MlxPort(f"{MLX_PORTS}:Memory", config),
        )

    def _decoder_specs(self) -> tuple[Spec, Spec]:
        latents = (1, self.channels, -1)
        features = (1, vae.feature_width(self.vae.config), -1)
        return (
            self.vae.spec("coarse_decoder", vae.CoarseDecoder, [latents], prefix="decoder.", numerics=Numerics.HALF),
            self.vae.spec(
                "fine_decoder",
                vae.FineDecoder,
                [features],
                prefix="decoder.",
                numerics=Numerics.HALF,
                gives_waveform=True,
            ),
        )
