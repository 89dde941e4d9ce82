"""The search for one window's tokens, which keeps a few beams or samples a single one."""

from dataclasses import dataclass

import numpy as np

MAX_LAG = 6.0  # a beam whose log-probability is this far behind the best is dropped


@dataclass(frozen=True)
class Beam:
    """One possible beginning of a window's text."""

    tokens: tuple[int, ...] = ()
    queries: tuple[np.ndarray, ...] = ()  # [heads, D] from the step that chose each token
    sum_logprob: float = 0.0
    steps: tuple[int, ...] = ()  # where its tokens lie in the KV cache, which all the beams share


class BeamSearch:
    """Extends the likeliest beams a token at a time, until the best of them ends or reaches the limit."""

    def __init__(self, width: int, max_tokens: int, end_token: int, temperature: float, seed: int) -> None:
        self.beams = [Beam()]  # the best one first
        self._width = 1 if temperature else width
        self._max_tokens = max_tokens
        self._end_token = end_token
        self._temperature = temperature
        self._random = np.random.default_rng(seed)

    @property
    def has_ended(self) -> bool:
        return self.beams[0].tokens[-1:] == (self._end_token,)

    @property
    def is_done(self) -> bool:
        return self.has_ended or len(self.beams[0].tokens) > self._max_tokens

    def advance(self, logprobs: np.ndarray, queries: np.ndarray, first_step: int) -> None:
        """Extend the beams, given each one's log-probabilities and queries. New tokens go from `first_step` on."""
        scores = logprobs + np.array([[beam.sum_logprob] for beam in self.beams], np.float32)
        best, *others = (divmod(int(index), scores.shape[1]) for index in self._rank(scores.ravel()))
        chosen = [best, *(other for other in others if other[1] != self._end_token)][: self._width]
        self.beams = [
            Beam(
                tokens=(*self.beams[parent].tokens, token),
                queries=(*self.beams[parent].queries, queries[parent].copy()),
                sum_logprob=float(scores[parent, token]),
                steps=(*self.beams[parent].steps, step),
            )
            for step, (parent, token) in enumerate(chosen, first_step)
        ]

    def _rank(self, scores: np.ndarray) -> np.ndarray:
        """Return the indices of the candidates, best first. Sampling gives just one."""
        if self._temperature:
            return (scores / self._temperature + self._random.gumbel(size=len(scores))).argmax(keepdims=True)
        near = np.flatnonzero(~(scores < scores.max() - MAX_LAG))
        return near[np.argsort(-scores[near])[: 2 * self._width]]
