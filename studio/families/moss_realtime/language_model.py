"""The language model's backbone takes one step a frame, and its local transformer one for each of the frame's codes."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path

import torch
from torch import Tensor, nn

from studio.engines.base import DecoderSpec, Engine, MlxPort, NumbaPort, Numerics, Stage
from studio.engines.context import DecoderContext
from studio.families.moss_realtime import whole_frame
from studio.families.moss_realtime.prompt import CODEBOOKS, PAD
from studio.nn import checkpoint, qwen3
from studio.nn.attention import Attend
from studio.nn.checkpoint import map_safetensors
from studio.nn.model_files import read_config, translate_read_errors
from studio.nn.qwen3 import Qwen3, Qwen3Config

Choose = Callable[[Tensor, int], Tensor]  # logits [B, ids] and their codebook, to codes [B]
BACKBONE_PORTS = {"mlx": "studio.nn.mlx_qwen3:Qwen3", "numba": "studio.nn.numba_qwen3:Qwen3"}
LOCAL_PORTS = {
    "mlx": "studio.families.moss_realtime.mlx_ports:LocalTransformer",
    "numba": "studio.families.moss_realtime.numba_ports:LocalTransformer",
}


class LocalTransformer(nn.Module):
    """The small transformer that predicts a frame's codes one by one.

    Each call gives the logits of the codebook that the position names.
    """

    def __init__(self, config: Qwen3Config, weights: Path) -> None:
        super().__init__()
        self.model = checkpoint.load_module(partial(Qwen3, config), weights, "local_transformer.model.")
        heads = _map_tables(weights, "local_transformer.local_lm_heads", CODEBOOKS, config.width)
        self.heads = nn.Parameter(torch.stack(heads).float(), requires_grad=False)

    def forward(self, x: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        # The head is looked up as rows of one table, which an engine can keep in int8.
        ids = int(self.heads.shape[1])
        rows = positions[0, :1] * ids + torch.arange(ids, device=positions.device)
        return self.model(x, positions, attend) @ self.heads.flatten(0, 1).index_select(0, rows).T


class LanguageModel:
    """MOSS's backbone and local transformer, which read prompt rows and predict the next frame of audio codes."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        weights = folder / "model.safetensors"
        config = folder / "config.json"
        backbone = _read_sizes(config, "language_config")
        local = _read_sizes(config, "local_config")
        sources = [weights, config, *(Path(code) for code in (__file__, qwen3.__file__, checkpoint.__file__))]

        def spec(name: str, sizes: Qwen3Config, module: Callable[[], nn.Module], ports: dict[str, str]) -> DecoderSpec:
            shape = sizes.width, sizes.layers, sizes.key_heads, sizes.head_dim
            return DecoderSpec(
                name,
                module,
                sources,
                *shape,
                Numerics.QUANTISED,
                mlx_port=MlxPort(ports["mlx"], sizes),
                numba_port=NumbaPort(ports["numba"], sizes),
                may_overflow_fp16=True,
            )

        stack = partial(checkpoint.load_module, partial(Qwen3, backbone), weights, "language_model.")
        self.backbone = engine.decoder(spec("backbone", backbone, stack, BACKBONE_PORTS))
        self._local = engine.decoder(
            spec("local_transformer", local, partial(LocalTransformer, local, weights), LOCAL_PORTS)
        )
        self._text_table, *self._audio_tables = _map_tables(weights, "embed_tokens", 1 + CODEBOOKS, backbone.width)
        self._local_tables = _map_tables(weights, "local_transformer.model.embed_tokens", CODEBOOKS - 1, local.width)
        self._engine = engine

    def read(self, context: DecoderContext, rows: Tensor, valid: Tensor | None = None) -> Tensor:
        """Feed rows [B, T, 17] to the backbone, and return their hidden states. Audio padding counts as zero."""
        x = self._text_table[rows[..., 0]].float()
        for table, codes in zip(self._audio_tables, rows[..., 1:].unbind(-1), strict=True):
            x += table[codes].masked_fill((codes == PAD)[..., None], 0)
        return context(x, valid)

    def frame(self, hidden: Tensor, choose: Choose) -> Tensor:
        """Return the codes [B, 16] that follow hidden states [B, width]."""
        context = self._local.open(len(hidden), CODEBOOKS)
        codes = list[Tensor]()
        for codebook in range(CODEBOOKS):
            x = self._local_tables[codebook - 1][codes[-1]].float() if codes else hidden
            codes.append(choose(context(x[:, None])[:, 0].float().cpu(), codebook))
        return torch.stack(codes, 1)

    @cached_property
    def whole_frame(self) -> Stage | None:
        """Return `whole_frame.sample_frame` as a captured graph, or None if the engine has no graphs."""
        if (unrolled := self._local.open_unrolled) is None:
            return None
        tables = cache(lambda device: [table.to(device) for table in self._local_tables])
        step = partial(whole_frame.sample_frame, unrolled, tables)
        captured = self._engine.capture(step)
        return None if captured is step else captured


def _read_sizes(config: Path, part: str) -> Qwen3Config:
    with translate_read_errors(config):
        try:
            return Qwen3Config.read(read_config(config)[part])
        except KeyError as error:
            raise ValueError(f"it has no {error}") from None


def _map_tables(weights: Path, name: str, count: int, width: int) -> list[Tensor]:
    """Return embedding tables that stay in the mapped file, where only the rows that are looked up are read."""
    with translate_read_errors(weights):
        tensors = map_safetensors(weights)
        tables = [checkpoint.find_tensor(tensors, f"{name}.{index}.weight") for index in range(count)]
        if any(table.shape[1:] != (width,) for table in tables):
            raise ValueError(f"{name} is not {width} wide, as its config implies")
    return tables
