"""Turns a sentence's semantic tokens into audio while they are still being sampled.

The prior's encoder reads a whole sentence, so here it is given the tokens so far, as in the makers' streaming modes.
The result is close to that of a whole sentence, but not the same. A frame of the latent never changes once the vocoder
has read it, so the pieces join exactly, with no cross-fade.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from studio.families.gpt_sovits.options import SpeakOptions
from studio.families.gpt_sovits.synthesis import FRAMES_PER_TOKEN, Synthesiser

LOOKAHEAD_TOKENS = 4  # the latest ones are only context, until more have come
# The vocoder reads windows of only two lengths, in frames, since compiling its kernels for a new one takes long.
# Short ones start the sound early, and long ones waste less on their margins.
SHORT_WINDOW, LONG_WINDOW = 64, 128
SHORT_WINDOWS = 2


class StreamedSentence:
    """The latent of one sentence so far, and how much of it has become sound."""

    def __init__(
        self, synthesiser: Synthesiser, phonemes: Tensor, timbre: Tensor, options: SpeakOptions, seed: int
    ) -> None:
        self._synthesiser = synthesiser
        self._phonemes = phonemes
        self._timbre = timbre
        self._options = options
        self._generator = torch.Generator().manual_seed(seed)
        self._margin = math.ceil(synthesiser.reach)
        self._noise = torch.empty(1, synthesiser.latent_channels, 0)
        self._latent = self._noise
        self._played = 0
        self._windows = 0

    def add(self, tokens: Sequence[int], is_complete: bool) -> Iterator[Tensor]:
        """Take all the tokens so far, and yield whatever more sound they allow, in pieces of [1, samples]."""
        if is_complete and tokens:
            self._extend_latent(tokens)
            while self._played < self._latent.shape[2]:
                yield self._play_window(is_complete=True)
        elif (len(tokens) - LOOKAHEAD_TOKENS) * FRAMES_PER_TOKEN / self._options.speed >= self._next_window().stop:
            self._extend_latent(tokens, self._next_window().stop)
            yield self._play_window(is_complete=False)

    def _next_window(self) -> range:
        start = max(self._played - self._margin, 0)
        length = SHORT_WINDOW if self._windows < SHORT_WINDOWS else LONG_WINDOW
        return range(start, start + max(length, 4 * self._margin))  # a fine-tune's vocoder may reach further

    def _extend_latent(self, tokens: Sequence[int], end: int | None = None) -> None:
        prior = self._synthesiser.prior(torch.tensor(tokens), self._phonemes, self._timbre, self._options.speed)
        _, channels, frames = prior[0].shape
        more_noise = torch.randn(1, channels, frames - self._noise.shape[2], generator=self._generator)
        self._noise = torch.cat([self._noise, more_noise], 2)
        latent = self._synthesiser.flow(prior, self._timbre, self._noise * self._options.noise_scale)
        self._latent = torch.cat([self._latent, latent[..., self._latent.shape[2] : end]], 2)

    def _play_window(self, is_complete: bool) -> Tensor:
        start, stop = (window := self._next_window()).start, window.stop
        frames = self._latent.shape[2]
        is_last = is_complete and stop >= frames
        if is_last:  # it reaches back, so that its length is a usual one
            start, stop = max(frames - (SHORT_WINDOW if frames - start <= SHORT_WINDOW else len(window)), 0), frames
        samples = self._synthesiser.vocode_window(self._latent[..., start:stop], self._timbre)
        end = stop if is_last else stop - self._margin
        piece = samples.reshape(stop - start, -1)[self._played - start : end - start]
        self._played = end
        self._windows += 1
        return piece.reshape(1, -1)
