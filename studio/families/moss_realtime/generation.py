"""The frame loop, for one request or a batch of independent ones."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from studio.core.errors import StudioError
from studio.engines.context import DecoderContext
from studio.families.moss_realtime import prompt, sampling, whole_frame
from studio.families.moss_realtime.language_model import LanguageModel
from studio.families.moss_realtime.options import SpeakOptions

OVERFLOWED = "The model's numbers overflowed at this precision; try again with --precision fp32."


class Utterance:
    """One line in the making. Text may be added as it goes, but once none is left the model takes it to be over."""

    def __init__(self, options: SpeakOptions, generator: torch.Generator, text: deque[int]) -> None:
        self.text, self.ended = text, False
        self.frames = torch.empty(0, prompt.CODEBOOKS, dtype=torch.long)
        self._options, self._generator = options, generator

    @property
    def over(self) -> bool:
        return self.ended or len(self.frames) == self._options.max_frames

    def lead_in(self) -> Tensor:
        return prompt.lead_in([self.text.popleft() for _ in range(min(prompt.DELAY, len(self.text)))])

    def next_row(self) -> Tensor:
        return prompt.rows([self.text.popleft() if self.text else prompt.TEXT_PAD], self.frames[-1:])

    def choose(self, logits: Tensor, codebook: int) -> Tensor:
        logits = sampling.playable(logits, codebook)
        return sampling.chosen(logits, self.frames[:, codebook], self._options, self._generator)

    def drawn_ahead(self) -> whole_frame.Draws:
        return whole_frame.drawn_ahead(self.frames, self._options, self._generator)

    def take(self, frame: Tensor) -> None:
        self.ended = bool(frame[0] == prompt.END)
        if not self.ended:
            self.frames = torch.cat([self.frames, frame[None]])


def generate(
    model: LanguageModel, context: DecoderContext, openings: Sequence[Tensor], utterances: Sequence[Utterance]
) -> Iterator[Tensor]:
    """Give each utterance a frame, and yield the rows [B, T, 17] that led to it, until all are over.

    `openings` are the rows between what the context holds and each one's text.
    """
    prompts = [torch.cat([rows, one.lead_in()]) for rows, one in zip(openings, utterances, strict=True)]
    while prompts:
        rows = pad_sequence(prompts, batch_first=True, padding_side="left")
        valid = torch.arange(rows.shape[1], 0, -1) <= torch.tensor([[len(own)] for own in prompts])
        frames = _frames(model, model.read(context, rows, valid)[:, -1], utterances)
        for utterance, frame in zip(utterances, frames, strict=True):
            utterance.take(frame)
        yield rows
        going = [row for row, utterance in enumerate(utterances) if not utterance.over]
        if 0 < len(going) < len(utterances):
            context.keep(going)
        utterances = [utterances[row] for row in going]
        prompts = [utterance.next_row() for utterance in utterances]


def _frames(model: LanguageModel, hidden: Tensor, utterances: Sequence[Utterance]) -> Tensor:
    if model.whole_frame is None:
        return model.frame(hidden, partial(_choose, utterances))
    draws = zip(*(utterance.drawn_ahead() for utterance in utterances), strict=True)
    frames, finite = model.whole_frame(hidden, *map(torch.stack, draws))
    if not finite:
        raise StudioError(OVERFLOWED)
    return frames.cpu()


def _choose(utterances: Sequence[Utterance], logits: Tensor, codebook: int) -> Tensor:
    if not logits.isfinite().all():
        raise StudioError(OVERFLOWED)
    return torch.stack([utterance.choose(own, codebook) for utterance, own in zip(utterances, logits, strict=True)])
