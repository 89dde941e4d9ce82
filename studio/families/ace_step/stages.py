"""ACE-Step's networks, described for an engine. Sizes come from the checkpoint's own configs."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from studio.engines.base import DeviceHints, Engine, MlxPort, Numerics, Spec
from studio.families.ace_step import context, dcae, dit, vocoder
from studio.families.ace_step.lora_layout import adaptable_widths
from studio.families.ace_step.schedule import MELS_PER_FRAME
from studio.families.ace_step.tag_encoder import TagEncoder
from studio.nn import checkpoint
from studio.nn.model_files import read_config
from studio.nn.single_entry_cache import SingleEntryCache

EXAMPLE_LENGTH = 5  # of each varying axis when tracing; under 3 frames the DCAE's attention takes another branch
# Working memory at the published sizes, counted on fake tensors.
DCAE_BYTES_A_FRAME = 1_700_000
LYRIC_BYTES_A_PAIR, LYRIC_WEIGHT_BYTES = 360, 400_000_000


@dataclass
class Part:
    """One of the published folders."""

    folder: Path
    weights_name: str = "diffusion_pytorch_model.safetensors"

    @property
    def weights(self) -> Path:
        return self.folder / self.weights_name

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_config(self.folder / "config.json")

    def spec(
        self,
        name: str,
        network: Callable[[dict[str, Any]], nn.Module],
        shapes: Sequence[Sequence[int]],
        *,
        prefix: str = "",
        takes_ids: bool = False,
        example_length: int = EXAMPLE_LENGTH,
        **traits: Any,
    ) -> Spec:
        def example() -> tuple[torch.Tensor, ...]:
            first, *rest = (torch.ones([example_length if n < 0 else n for n in shape]) for shape in shapes)
            return (first.long() if takes_ids else first, *rest)

        def module() -> nn.Module:
            return checkpoint.load_module(lambda: network(self.config), self.weights, prefix)

        code = [Path(inspect.getfile(network)), Path(checkpoint.__file__)]
        return Spec(name, module, example, shapes, [self.weights, self.folder / "config.json", *code], **traits)


class Stages:
    def __init__(self, folder: Path, engine: Engine) -> None:
        self.umt5 = Part(folder / "umt5-base", "model.safetensors")
        self.transformer = Part(folder / "ace_step_transformer")
        self.dcae, self.vocoder = Part(folder / "music_dcae_f8c8"), Part(folder / "music_vocoder")
        self.column = (self.transformer.config["in_channels"], self.transformer.config["patch_size"][0])
        self.lora_widths = adaptable_widths(self.transformer.config)

        # The next take mostly has the same words, and their encoders would have to be loaded again.
        self.latest_tags, self.latest_lyrics = SingleEntryCache[torch.Tensor](), SingleEntryCache[torch.Tensor]()

        self.capture = engine.capture
        self.dit = engine.stage(self._dit())  # the largest first, while memory is emptiest
        self.memory = engine.stage(self._memory())
        self.timesteps = engine.stage(self.transformer.spec("timesteps", dit.Timesteps, [(-1,)], once_per_job=True))
        tags = (-1, -1, self.umt5.config["d_model"])
        self.tag_encoder = engine.stage(self.umt5.spec("tag_encoder", TagEncoder, [tags, (-1,)], once_per_job=True))
        self.tag_rows = engine.stage(self.transformer.spec("tag_rows", context.TagRows, [tags]))
        self.lyric_rows = engine.stage(self._lyric_rows())
        self.encoder_local, self.encoder_global = map(engine.stage, self._dcae_encoder())
        self.decoder_global, self.decoder_local = map(engine.stage, self._dcae_decoder())
        self.vocoder_backbone, self.vocoder_head = map(engine.stage, self._vocoder())

    @cached_property
    def mel_tables(self) -> list[torch.Tensor]:
        """The window and the filters. The stored ones are rounded, so they must be used."""
        names = ("spectrogram.window", "mel_scale.fb")
        return [checkpoint.read_tensor(self.vocoder.weights, f"mel_transform.{name}") for name in names]

    def _dit(self) -> Spec:
        config = self.transformer.config
        width, head = config["inner_dim"], (-1, config["num_attention_heads"], -1, config["attention_head_dim"])
        shapes = [(-1, *self.column, -1), (1, width), (1, 6, width), (-1,), *[head] * 2 * config["num_layers"]]
        lora_targets = self._lora_targets("to_q", ".attn.to_k", ".attn.to_v", "to_out.0")
        mlx_port = MlxPort("studio.families.ace_step.mlx_ports:Dit", config)
        device_hints = DeviceHints(needs_float32_sums=True)
        return self.transformer.spec(
            "dit",
            dit.Dit,
            shapes,
            numerics=Numerics.QUANTISED,
            lora_targets=lora_targets,
            mlx_port=mlx_port,
            device_hints=device_hints,
            evictable=True,
        )

    def _memory(self) -> Spec:
        shapes = [(-1, -1, self.transformer.config["inner_dim"])]
        lora_targets = self._lora_targets("cross_attn.to_k", "cross_attn.to_v")
        mlx_port = MlxPort("studio.families.ace_step.mlx_ports:Memory", self.transformer.config)
        return self.transformer.spec(
            "memory",
            dit.Memory,
            shapes,
            numerics=Numerics.QUANTISED,
            lora_targets=lora_targets,
            once_per_job=True,
            mlx_port=mlx_port,
        )

    def _lyric_rows(self) -> Spec:
        lora_targets = self._lora_targets("linear_q", "linear_k", "linear_v")
        spec = partial(self.transformer.spec, takes_ids=True, lora_targets=lora_targets, once_per_job=True)
        return spec("lyric_rows", context.LyricRows, [(-1, -1), (-1,)], working_bytes=_lyric_bytes)

    def _dcae_encoder(self) -> tuple[Spec, Spec]:
        half = partial(self.dcae.spec, prefix="encoder.", numerics=Numerics.HALF, once_per_job=True)
        image = (1, self.dcae.config["in_channels"], self.vocoder.config["input_channels"], -1)
        features = (1, self.dcae.config["encoder_block_out_channels"][-1], self.column[1], -1)
        local = half("encoder_local", dcae.EncoderLocal, [image], example_length=EXAMPLE_LENGTH * MELS_PER_FRAME)
        return local, half("encoder_global", dcae.EncoderGlobal, [features], working_bytes=_dcae_bytes)

    def _dcae_decoder(self) -> tuple[Spec, Spec]:
        half = partial(self.dcae.spec, prefix="decoder.", numerics=Numerics.HALF, once_per_job=True)
        latents = (1, *self.column, -1)
        features = (1, self.dcae.config["decoder_block_out_channels"][-1], self.column[1], -1)
        whole = half("decoder_global", dcae.DecoderGlobal, [latents], working_bytes=_dcae_bytes)
        return whole, half("decoder_local", dcae.DecoderLocal, [features])

    def _vocoder(self) -> tuple[Spec, Spec]:
        half, config = partial(self.vocoder.spec, numerics=Numerics.HALF), self.vocoder.config
        return (
            half("vocoder_backbone", vocoder.Backbone, [(1, config["input_channels"], -1)], prefix="backbone."),
            half("vocoder_head", vocoder.Head, [(1, config["num_mels"], -1)], prefix="head.", gives_waveform=True),
        )

    def _lora_targets(self, *endings: str) -> list[str]:
        return [path for path in self.lora_widths if path.endswith(endings)]


def _dcae_bytes(x: torch.Tensor) -> int:
    return DCAE_BYTES_A_FRAME * x.shape[-1]


def _lyric_bytes(ids: torch.Tensor, _damping: torch.Tensor) -> int:
    return LYRIC_WEIGHT_BYTES + LYRIC_BYTES_A_PAIR * ids.numel() * ids.shape[1]
