"""Generates frames of codes for one request or a batch of independent ones, and decodes them as they come."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from studio.core.errors import StudioError
from studio.core.events import Audio, WarningEvent
from studio.engines.context import DecoderContext
from studio.families.moss_realtime import prompt, sampling, whole_frame
from studio.families.moss_realtime.codec import Codec
from studio.families.moss_realtime.language_model import LanguageModel
from studio.families.moss_realtime.options import FRAMES_PER_S, SpeakOptions

USUAL_CHUNK_FRAMES = 6  # frames
MAX_CHUNK_FRAMES = 25  # when they were made ahead; the job can be stopped between two

OVERFLOWED = "The model's numbers overflowed at this precision; try again with --precision fp32."


class Utterance:
    """One line being generated: its unread text and its frames so far.

    Text may be added as it goes, but once none is left the model takes the line to be over.
    """

    def __init__(self, options: SpeakOptions, generator: torch.Generator, text: deque[int]) -> None:
        self.text = text
        self.ended = False
        self.frames = torch.empty(0, prompt.CODEBOOKS, dtype=torch.long)
        self._options = options
        self._generator = generator

    @property
    def over(self) -> bool:
        return self.ended or len(self.frames) == self._options.max_frames

    def lead_in(self) -> Tensor:
        return prompt.lead_in([self.text.popleft() for _ in range(min(prompt.TEXT_LEAD_TOKENS, len(self.text)))])

    def next_row(self) -> Tensor:
        return prompt.rows([self.text.popleft() if self.text else prompt.TEXT_PAD], self.frames[-1:])

    def choose(self, logits: Tensor, codebook: int) -> Tensor:
        logits = sampling.mask_special_ids(logits, codebook)
        return sampling.sample_code(logits, self.frames[:, codebook], self._options, self._generator)

    def draw_noise(self) -> whole_frame.Draws:
        return whole_frame.draw_noise(self.frames, self._options, self._generator)

    def add_frame(self, frame: Tensor) -> None:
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
        frames = _sample_frames(model, model.read(context, rows, valid)[:, -1], utterances)
        for utterance, frame in zip(utterances, frames, strict=True):
            utterance.add_frame(frame)
        yield rows
        going = [row for row, utterance in enumerate(utterances) if not utterance.over]
        if 0 < len(going) < len(utterances):
            context.keep(going)
        utterances = [utterances[row] for row in going]
        prompts = [utterance.next_row() for utterance in utterances]


def _sample_frames(model: LanguageModel, hidden: Tensor, utterances: Sequence[Utterance]) -> Tensor:
    if model.whole_frame is None:
        return model.frame(hidden, partial(_sample_codes, utterances))
    draws = zip(*(utterance.draw_noise() for utterance in utterances), strict=True)
    frames, finite = model.whole_frame(hidden, *map(torch.stack, draws))
    if not finite:
        raise StudioError(OVERFLOWED)
    return frames.cpu()


def _sample_codes(utterances: Sequence[Utterance], logits: Tensor, codebook: int) -> Tensor:
    if not logits.isfinite().all():
        raise StudioError(OVERFLOWED)
    return torch.stack([utterance.choose(own, codebook) for utterance, own in zip(utterances, logits, strict=True)])


class UtteranceDecoder:
    """Decodes an utterance's frames to audio as they appear: one at first, then more at a time, which costs less."""

    def __init__(self, codec: Codec, utterance: Utterance, pause_s: float = 0) -> None:
        """The pause of `pause_s` comes before the speech."""
        self._play = codec.open_decoder()
        self._utterance = utterance
        self._pause = codec.silence(pause_s)
        self._played = 0
        self._piece = 1

    def decode_ready(self, now: bool = False) -> Iterator[Audio]:
        """Yield the next chunk if it is complete, or with `now` all the audio that there is."""
        now = now or self._utterance.over
        while len(waiting := self._utterance.frames[self._played :]) >= (1 if now else self._piece):
            if self._pause.seconds and not self._played:
                yield self._pause
            frames = waiting[:MAX_CHUNK_FRAMES]
            self._played = self._played + len(frames)
            self._piece = min(self._piece + 1, USUAL_CHUNK_FRAMES)
            yield self._play(frames)

    def warnings(self) -> Iterator[WarningEvent]:
        """Yield a warning if the speech stopped early. Call it once the utterance is over and its text complete."""
        if not self._utterance.ended:
            yield WarningEvent(
                f"The speech was cut off at its limit of {self._played / FRAMES_PER_S:g} s; "
                "raise max_frames, or give less text at a time."
            )
        elif self._utterance.text or not self._played:
            yield WarningEvent("The model stopped before the end of the text; try another seed.")
