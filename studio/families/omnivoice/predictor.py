"""Runs the backbone for unmasking: prompts and grids of codes go in, and logits for the grids come out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.engines.base import Engine, bucket_length
from studio.families.omnivoice import stages
from studio.nn.checkpoint import read_tensor
from studio.nn.model_files import read_config

MAX_GPU_POSITIONS = 3000  # in one call: about where attention across a packed row costs as much as its matrices
MAX_GRAPH_POSITIONS = 2048  # a longer call has enough arithmetic to hide its launches
MIN_BUCKET = 64
BUCKETS_PER_OCTAVE = 8


@dataclass(frozen=True, eq=False)
class InputSequence:
    """One sequence of embeddings for the backbone, which ends with the frames to predict."""

    embeddings: Tensor  # [positions, width]
    frames: int


class CodePredictor:
    """Embeds prompts and codes, and packs sequences into calls of the backbone to get the codes' logits."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        config = read_config(folder / stages.CONFIG)
        self._weights = folder / stages.WEIGHTS
        self.codebooks = config["num_audio_codebook"]
        self.mask = config["audio_mask_id"]
        self._backbone = engine.stage(stages.backbone(folder))
        self._captured = engine.capture(self._backbone)
        self._table = read_tensor(self._weights, "audio_embeddings.weight")
        self._offsets = read_tensor(self._weights, "codebook_layer_offsets").long()

        # Frames that are all masked and have no prompt are alike, so one frame's logits serve any number of them.
        (self.blank_logits,) = self._call(
            [InputSequence(self.embed_codes(torch.full((self.codebooks, 1), self.mask)), 1)]
        )
        self.device = self.blank_logits.device
        self._table = self._table.to(self.device)
        self._offsets = self._offsets.to(self.device)
        # A GPU waits on launches, so sequences share a call. A CPU would only pay for the wider attention.
        self.positions_per_call = 0 if self.device.type == "cpu" else MAX_GPU_POSITIONS

    def embed_codes(self, codes: Tensor) -> Tensor:
        """Embed codes [codebooks, frames] as [frames, width]."""
        return F.embedding_bag(codes.T.to(self._table.device) + self._offsets, self._table, mode="sum")

    def prefix(self, ids: list[int], codes: Tensor | None) -> Tensor:
        """Return the embeddings of a prompt's text, then of its reference."""
        text = read_tensor(self._weights, "llm.embed_tokens.weight", ids).to(self.device)
        return text if codes is None else torch.cat([text, self.embed_codes(codes)])

    def logits(self, rows: Sequence[InputSequence]) -> Iterator[Tensor]:
        """Yield each sequence's logits, [codebooks, frames, vocabulary]."""
        for call in batch_by_size([len(row.embeddings) for row in rows], self.positions_per_call):
            yield from self._call(rows[call])

    def _call(self, rows: Sequence[InputSequence]) -> tuple[Tensor, ...]:
        lengths = [len(row.embeddings) for row in rows]
        frames = [row.frames for row in rows]
        positions = torch.cat([torch.arange(length) for length in lengths])
        numbers = torch.repeat_interleave(torch.tensor(lengths))
        (wanted,) = torch.where(positions >= (torch.tensor(lengths) - torch.tensor(frames))[numbers])
        logits = self._run_backbone(torch.cat([row.embeddings for row in rows]), positions, numbers, wanted)
        return logits.float().unflatten(1, (self.codebooks, -1)).transpose(0, 1).split(frames, 1)

    def _run_backbone(self, x: Tensor, positions: Tensor, numbers: Tensor, wanted: Tensor) -> Tensor:
        """Run the backbone, padded to one of a few lengths for a CUDA graph.

        The padding is a sequence of its own, which no other sees.
        """
        if self._captured is self._backbone or len(x) > MAX_GRAPH_POSITIONS:
            return self._backbone(x, positions, numbers, wanted)
        length = bucket_length(len(x), MIN_BUCKET, BUCKETS_PER_OCTAVE)
        padding = (0, length - len(x))
        padded = F.pad(x, (0, 0, *padding)), F.pad(positions, padding), F.pad(numbers, padding, value=-1)
        return self._captured(*padded, F.pad(wanted, (0, length - len(wanted))))[: len(wanted)]


def batch_by_size(sizes: Sequence[int], max_total: int) -> Iterator[slice]:
    """Yield runs of items whose sizes add up to at most `max_total`. A larger item goes alone."""
    start = 0
    for end in range(1, len(sizes) + 1):
        if end == len(sizes) or sum(sizes[start : end + 1]) > max_total:
            yield slice(start, end)
            start = end
