"""Describes ACE-Step's networks to an engine. Their sizes come from the checkpoint's own configs."""

from functools import cached_property, partial
from pathlib import Path

import torch

from studio.engines.base import DeviceHints, Engine, MlxPort, Numerics, Spec
from studio.families.ace_step import context, dcae, dit, vocoder
from studio.families.ace_step.context import TagEncoder
from studio.families.ace_step.lora_layout import lora_target
from studio.families.ace_step.schedule import MELS_PER_FRAME
from studio.music.checkpoint_folder import CheckpointFolder
from studio.nn import checkpoint
from studio.nn.single_entry_cache import SingleEntryCache

EXAMPLE_LENGTH = 5  # of each varying axis when tracing; under 3 frames the DCAE's attention takes another branch
# Working memory at the published sizes, counted on fake tensors.
DCAE_BYTES_PER_FRAME = 1_700_000
LYRIC_BYTES_PER_PAIR = 360
LYRIC_WEIGHT_BYTES = 400_000_000


class AceStepStages:
    """All of ACE-Step's networks, as stages that one engine runs."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.umt5 = CheckpointFolder(folder / "umt5-base", EXAMPLE_LENGTH, "model.safetensors")
        self.transformer = CheckpointFolder(folder / "ace_step_transformer", EXAMPLE_LENGTH)
        self.dcae = CheckpointFolder(folder / "music_dcae_f8c8", EXAMPLE_LENGTH)
        self.vocoder = CheckpointFolder(folder / "music_vocoder", EXAMPLE_LENGTH)
        self.column = (self.transformer.config["in_channels"], self.transformer.config["patch_size"][0])
        self.lora_target = lora_target(self.transformer.config)

        # The next take mostly has the same words, and their encoders would have to be loaded again.
        self.latest_tags = SingleEntryCache[torch.Tensor]()
        self.latest_lyrics = SingleEntryCache[torch.Tensor]()

        self.capture = engine.capture
        self.dit = engine.stage(self._dit_spec())  # the largest first, while memory is emptiest
        self.memory = engine.stage(self._memory_spec())
        self.timesteps = engine.stage(
            self.transformer.spec("timesteps", dit.TimestepEmbedding, [(-1,)], once_per_job=True)
        )
        tags = (-1, -1, self.umt5.config["d_model"])
        self.tag_encoder = engine.stage(self.umt5.spec("tag_encoder", TagEncoder, [tags, (-1,)], once_per_job=True))
        self.tag_rows = engine.stage(self.transformer.spec("tag_rows", context.TagContext, [tags]))
        self.lyric_rows = engine.stage(self._lyric_spec())
        self.encoder_local, self.encoder_global = map(engine.stage, self._encoder_specs())
        self.decoder_global, self.decoder_local = map(engine.stage, self._decoder_specs())
        self.vocoder_backbone, self.vocoder_head = map(engine.stage, self._vocoder_specs())

    @cached_property
    def mel_tables(self) -> list[torch.Tensor]:
        """Return the STFT window and the mel filters. The checkpoint's are rounded, so they cannot be recomputed."""
        names = ("spectrogram.window", "mel_scale.fb")
        return [checkpoint.read_tensor(self.vocoder.weights, f"mel_transform.{name}") for name in names]

    def _dit_spec(self) -> Spec:
        config = self.transformer.config
        width = config["inner_dim"]
        head = (-1, config["num_attention_heads"], -1, config["attention_head_dim"])
        shapes = [(-1, *self.column, -1), (1, width), (1, 6, width), (-1,), *[head] * 2 * config["num_layers"]]
        lora_targets = self._lora_targets("to_q", ".attn.to_k", ".attn.to_v", "to_out.0")
        mlx_port = MlxPort("studio.families.ace_step.mlx_ports:Dit", config)
        device_hints = DeviceHints(needs_float32_sums=True, tolerates_bf16=True)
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

    def _memory_spec(self) -> Spec:
        shapes = [(-1, -1, self.transformer.config["inner_dim"])]
        lora_targets = self._lora_targets("cross_attn.to_k", "cross_attn.to_v")
        mlx_port = MlxPort("studio.families.ace_step.mlx_ports:CrossAttentionMemory", self.transformer.config)
        return self.transformer.spec(
            "memory",
            dit.CrossAttentionMemory,
            shapes,
            numerics=Numerics.QUANTISED,
            lora_targets=lora_targets,
            once_per_job=True,
            mlx_port=mlx_port,
        )

    def _lyric_spec(self) -> Spec:
        lora_targets = self._lora_targets("linear_q", "linear_k", "linear_v")
        spec = partial(self.transformer.spec, takes_ids=True, lora_targets=lora_targets, once_per_job=True)
        return spec("lyric_rows", context.LyricContext, [(-1, -1), (-1,)], working_bytes=_lyric_bytes)

    def _encoder_specs(self) -> tuple[Spec, Spec]:
        half = partial(self.dcae.spec, prefix="encoder.", numerics=Numerics.HALF, once_per_job=True)
        image = (1, self.dcae.config["in_channels"], self.vocoder.config["input_channels"], -1)
        features = (1, self.dcae.config["encoder_block_out_channels"][-1], self.column[1], -1)
        local = half("encoder_local", dcae.EncoderLocal, [image], example_length=EXAMPLE_LENGTH * MELS_PER_FRAME)
        return local, half("encoder_global", dcae.EncoderGlobal, [features], working_bytes=_dcae_bytes)

    def _decoder_specs(self) -> tuple[Spec, Spec]:
        half = partial(self.dcae.spec, prefix="decoder.", numerics=Numerics.HALF, once_per_job=True)
        latents = (1, *self.column, -1)
        features = (1, self.dcae.config["decoder_block_out_channels"][-1], self.column[1], -1)
        whole = half("decoder_global", dcae.DecoderGlobal, [latents], working_bytes=_dcae_bytes)
        return whole, half("decoder_local", dcae.DecoderLocal, [features])

    def _vocoder_specs(self) -> tuple[Spec, Spec]:
        half = partial(self.vocoder.spec, numerics=Numerics.HALF)
        config = self.vocoder.config
        return (
            half("vocoder_backbone", vocoder.VocoderBackbone, [(1, config["input_channels"], -1)], prefix="backbone."),
            half(
                "vocoder_head", vocoder.VocoderHead, [(1, config["num_mels"], -1)], prefix="head.", gives_waveform=True
            ),
        )

    def _lora_targets(self, *endings: str) -> list[str]:
        return [path for path in self.lora_target.shapes if path.endswith(endings)]


def _dcae_bytes(x: torch.Tensor) -> int:
    return DCAE_BYTES_PER_FRAME * x.shape[-1]


def _lyric_bytes(ids: torch.Tensor, _damping: torch.Tensor) -> int:
    return LYRIC_WEIGHT_BYTES + LYRIC_BYTES_PER_PAIR * ids.numel() * ids.shape[1]
