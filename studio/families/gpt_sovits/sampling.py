"""Samples semantic tokens for several sentences at once. Each gets the tokens that it would get alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from studio.core.errors import StudioError
from studio.engines.context import Decoder, DecoderContext
from studio.families.gpt_sovits.checkpoint_info import CODE_COUNT
from studio.families.gpt_sovits.gpt import GptEmbeddings
from studio.families.gpt_sovits.options import SpeakOptions

END_TOKEN = CODE_COUNT
MIN_TOKENS = 11
MIN_DIVISOR = 1e-5  # in place of a divisor of 0


@dataclass(frozen=True)
class SamplingSettings:
    """The settings that turn the GPT's logits into probabilities, and the most tokens that a sentence may get."""

    top_k: int
    top_p: float
    temperature: float
    repetition_penalty: float
    max_tokens: int

    @classmethod
    def from_options(cls, options: SpeakOptions) -> Self:
        return cls(options.top_k, options.top_p, options.temperature, options.repetition_penalty, options.max_tokens)

    def penalise_repeats(self, logits: Tensor, seen: Tensor) -> Tensor:
        penalty = max(self.repetition_penalty, MIN_DIVISOR)
        return torch.where(seen, torch.where(logits < 0, logits * penalty, logits / penalty), logits)

    def probabilities(self, logits: Tensor) -> Tensor:
        """Return each token's probability.

        Unlike in most samplers, top_p comes before the temperature, and drops the token that crosses it.
        """
        if self.top_p < 1:
            ranked, order = logits.sort(descending=True)
            beyond = ranked.softmax(1).cumsum(1) > self.top_p
            beyond[:, 0] = False
            logits = logits.masked_fill(beyond.scatter(1, order, beyond), -torch.inf)
        logits = logits / max(self.temperature, MIN_DIVISOR)
        return logits.masked_fill(logits < logits.topk(self.top_k).values[:, -1:], -torch.inf).softmax(1)


@dataclass(eq=False)
class SentenceRow:
    """One sentence in a batch of the GPT: its inputs, and the tokens sampled for it so far."""

    phonemes: Tensor  # [T]: the reference's, then its own
    features: Tensor  # [T, 1024]
    generator: torch.Generator  # its own, so that its neighbours change none of its draws
    tokens: list[int] = field(default_factory=list)
    done: bool = False
    cut_off: bool = False

    def add_token(self, token: int, max_tokens: int) -> None:
        self.cut_off = token != END_TOKEN and len(self.tokens) == max_tokens
        self.done = token == END_TOKEN or self.cut_off
        if not self.done:
            self.tokens.append(token)


@dataclass(frozen=True)
class GptSampler:
    """Runs the GPT token by token on a KV cache, to sample the semantic tokens of a batch of sentences."""

    embeddings: GptEmbeddings
    decoder: Decoder

    def steps(self, rows: Sequence[SentenceRow], prompt: Tensor, sampling: SamplingSettings) -> Iterator[Tensor]:
        """Fill the rows' tokens. After each step, yield the logits that it drew from."""
        context = self.decoder.open(
            len(rows), max(len(row.phonemes) for row in rows) + len(prompt) + sampling.max_tokens
        )
        logits = self._prefill(context, rows, prompt)
        seen = torch.zeros(len(rows), END_TOKEN + 1, dtype=torch.bool)
        seen[:, prompt] = True
        for step in range(sampling.max_tokens + 1):
            logits = logits.float().cpu()[:, : END_TOKEN if step < MIN_TOKENS else None]
            tokens = _sample_tokens(sampling.penalise_repeats(logits, seen[:, : logits.shape[1]]), rows, sampling)
            for row, token in zip(rows, tokens.flatten().tolist(), strict=True):
                row.add_token(token, sampling.max_tokens)
            yield logits
            staying = [index for index, row in enumerate(rows) if not row.done]
            if not staying:
                return
            if len(staying) < len(rows):
                context.keep(staying)
                rows = [rows[index] for index in staying]
                tokens = tokens[staying]
                seen = seen[staying]
            seen.scatter_(1, tokens, True)
            logits = context(self.embeddings.embed_tokens(tokens, len(prompt) + step))

    def _prefill(self, context: DecoderContext, rows: Sequence[SentenceRow], prompt: Tensor) -> Tensor:
        """Feed the text and the prompt, padded on the left so that every row's prompt lies in the same columns."""
        spoken = self.embeddings.embed_tokens(prompt)
        inputs = [torch.cat([self.embeddings.embed_text(row.phonemes, row.features), spoken]) for row in rows]
        x = pad_sequence(inputs, batch_first=True, padding_side="left")
        columns = torch.arange(x.shape[1])
        valid = columns >= torch.tensor([[x.shape[1] - len(own)] for own in inputs])
        is_text = columns < x.shape[1] - len(prompt)
        return context(x, valid, sees=is_text | (columns <= columns[:, None]))


def _sample_tokens(logits: Tensor, rows: Sequence[SentenceRow], sampling: SamplingSettings) -> Tensor:
    """Return one token for each row, [B, 1]. A sentence also ends when the end is merely the likeliest token."""
    if not logits.isfinite().all():
        raise StudioError("GPT-SoVITS gave invalid numbers (NaN); try --precision fp32, or other GPT weights.")
    race = torch.stack([torch.empty(logits.shape[1]).exponential_(generator=row.generator) for row in rows])
    tokens = (sampling.probabilities(logits) / race).argmax(1)
    return tokens.masked_fill(logits.argmax(1) == END_TOKEN, END_TOKEN)[:, None]
