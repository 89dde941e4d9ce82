"""This module turns prompts into the DiT's velocity, computing once whatever stays the same over the steps."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.engines.base import Stage
from studio.families.ace_step_15.config import ALIGNMENT_HEADS
from studio.families.ace_step_15.stages import Stages
from studio.nn.single_entry_cache import SingleEntryCache

MAX_GRAPH_FRAMES = 1500  # a minute; a longer song has enough arithmetic to hide its kernel launches


class Conditioner:
    """Runs the encoders of the DiT's context and times, and keeps their latest results.

    The next take mostly has the same words and steps, and their encoders would have to be loaded again. No LoRA
    changes these networks, so the results outlive a switch.
    """

    def __init__(self, stages: Stages) -> None:
        self._stages = stages
        self._text_rows = SingleEntryCache[Tensor]()
        self._lyric_rows = SingleEntryCache[Tensor]()
        self._silent_timbre = SingleEntryCache[Tensor]()
        self._times = SingleEntryCache[tuple[Tensor, Tensor]]()

    def text_rows(self, ids: Sequence[int]) -> Tensor:
        stages = self._stages
        return self._text_rows.get(
            tuple(ids), lambda: stages.text_projector(stages.text_encoder(stages.embed(ids))).float().cpu()
        )

    def lyric_rows(self, ids: Sequence[int]) -> Tensor:
        stages = self._stages
        return self._lyric_rows.get(tuple(ids), lambda: stages.lyric_encoder(stages.embed(ids)).float().cpu())

    def timbre_row(self, reference: Tensor | None) -> Tensor:
        """Return the row for a reference's latents. With no reference, the model hears silence."""
        if reference is not None:
            return self._stages.timbre_encoder(reference).float().cpu()
        frames = self._stages.transformer.config["timbre_fix_frame"]
        return self._silent_timbre.get(frames, lambda: self.timbre_row(self._stages.silence(frames)))

    def times(self, levels: Sequence[float]) -> tuple[Tensor, Tensor]:
        """Return the DiT's time inputs, with a row for each noise level."""
        return self._times.get(tuple(levels), lambda: self._stages.timesteps(torch.tensor(levels)))


class Denoiser:
    """The DiT with one context [1, rows, width] and one set of source channels [1, frames, channels]."""

    def __init__(self, stages: Stages, context: Tensor, source: Tensor, times: tuple[Tensor, Tensor]) -> None:
        self._fixed_channels = torch.cat([source, torch.ones_like(source)], 2)  # the mask is all ones in every task
        self._padding = -source.shape[1] % stages.patch
        self._heads = stages.transformer.config["num_attention_heads"]
        self._memory = stages.memory(context)
        self._queries = torch.empty(0)
        self._times = times
        step = partial(_predict, stages.dit, self._memory)
        # The graph reads the keys and values in place, and ends with the job.
        self._step = stages.engine.capture(step) if source.shape[1] <= MAX_GRAPH_FRAMES else step

    def __call__(self, x: Tensor, step: int) -> Tensor:
        frames = F.pad(torch.cat([self._fixed_channels, x], 2), (0, 0, 0, self._padding))
        velocity, self._queries = self._step(frames, *(rows[step : step + 1] for rows in self._times))
        return velocity[:, : x.shape[1]].float().cpu()

    def attention_to(self, rows: slice) -> Iterator[Tensor]:
        """Yield the attention [rows, patches] of each alignment head to these rows of context, at the last step."""
        heads = [(layer, head) for layer, own in ALIGNMENT_HEADS.items() for head in own]
        for (layer, head), queries in zip(heads, self._queries, strict=True):
            layer_keys = self._memory[2 * layer][0]
            keys = layer_keys[head * len(layer_keys) // self._heads]
            yield (keys.float() @ queries.float().T * keys.shape[1] ** -0.5).softmax(0)[rows].cpu()


def _predict(dit: Stage, memory: Sequence[Tensor], *inputs: Tensor) -> tuple[Tensor, Tensor]:
    return dit(*inputs, *memory)
