"""The backbone as unmasking sees it: prompts and grids of codes in, logits for the grids out."""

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

GPU_POSITIONS = 3000  # in one call: about where attention across a packed row costs as much as its matrices
GRAPH_POSITIONS = 2048  # a longer call has enough arithmetic to hide its launches
MIN_BUCKET, BUCKETS_AN_OCTAVE = 64, 8


@dataclass(frozen=True, eq=False)
class Row:
    """One sequence, which ends with the frames to predict."""

    embeddings: Tensor  # [positions, width]
    frames: int


class Predictor:
    def __init__(self, folder: Path, engine: Engine) -> None:
        config, self._weights = read_config(folder / stages.CONFIG), folder / stages.WEIGHTS
        self.codebooks, self.mask = config["num_audio_codebook"], config["audio_mask_id"]
        self._backbone = engine.stage(stages.backbone(folder))
        self._captured = engine.capture(self._backbone)
        self._table = read_tensor(self._weights, "audio_embeddings.weight")
        self._offsets = read_tensor(self._weights, "codebook_layer_offsets").long()

        # Frames that are all masked and have no prompt are alike, so one frame's logits serve any number of them.
        (self.blank_logits,) = self._call([Row(self.embedded(torch.full((self.codebooks, 1), self.mask)), 1)])
        self.device = self.blank_logits.device
        self._table, self._offsets = self._table.to(self.device), self._offsets.to(self.device)
        # A GPU waits on launches, so sequences share a call. A CPU would only pay for the wider attention.
        self.positions_a_call = 0 if self.device.type == "cpu" else GPU_POSITIONS

    def embedded(self, codes: Tensor) -> Tensor:
        """[codebooks, frames] to [frames, width]."""
        return F.embedding_bag(codes.T.to(self._table.device) + self._offsets, self._table, mode="sum")

    def prefix(self, ids: list[int], codes: Tensor | None) -> Tensor:
        """The embeddings of a prompt's text, then of its reference."""
        text = read_tensor(self._weights, "llm.embed_tokens.weight", ids).to(self.device)
        return text if codes is None else torch.cat([text, self.embedded(codes)])

    def logits(self, rows: Sequence[Row]) -> Iterator[Tensor]:
        """Each row's [codebooks, frames, vocabulary]."""
        for call in batches([len(row.embeddings) for row in rows], self.positions_a_call):
            yield from self._call(rows[call])

    def _call(self, rows: Sequence[Row]) -> tuple[Tensor, ...]:
        lengths, frames = [len(row.embeddings) for row in rows], [row.frames for row in rows]
        positions = torch.cat([torch.arange(length) for length in lengths])
        numbers = torch.repeat_interleave(torch.tensor(lengths))
        (wanted,) = torch.where(positions >= (torch.tensor(lengths) - torch.tensor(frames))[numbers])
        logits = self._pass(torch.cat([row.embeddings for row in rows]), positions, numbers, wanted)
        return logits.float().unflatten(1, (self.codebooks, -1)).transpose(0, 1).split(frames, 1)

    def _pass(self, x: Tensor, positions: Tensor, numbers: Tensor, wanted: Tensor) -> Tensor:
        """For a graph, padded to one of a few lengths. The padding is a sequence of its own, which no other sees."""
        if self._captured is self._backbone or len(x) > GRAPH_POSITIONS:
            return self._backbone(x, positions, numbers, wanted)
        length = bucket_length(len(x), MIN_BUCKET, BUCKETS_AN_OCTAVE)
        padding = (0, length - len(x))
        padded = F.pad(x, (0, 0, *padding)), F.pad(positions, padding), F.pad(numbers, padding, value=-1)
        return self._captured(*padded, F.pad(wanted, (0, length - len(wanted))))[: len(wanted)]


def batches(sizes: Sequence[int], most: int) -> Iterator[slice]:
    """Runs of items whose sizes add up to at most `most`. A larger item goes alone."""
    start = 0
    for end in range(1, len(sizes) + 1):
        if end == len(sizes) or sum(sizes[start : end + 1]) > most:
            yield slice(start, end)
            start = end
