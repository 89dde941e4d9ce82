"""The record of what a stream has just said, from which the times of its words are found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from studio.core.events import Audio, WordTime
from studio.text.languages import DEFAULT_LANGUAGE
from studio.text.word_times import as_written


@dataclass(eq=False)
class Utterance:
    """Collects the text and audio of something that a model says in one go."""

    start_s: float  # within its turn
    written: str = ""
    spoken: str = ""
    language: str = DEFAULT_LANGUAGE
    pieces: list[Audio] = field(default_factory=list)

    def audio(self) -> Audio:
        return Audio(np.concatenate([piece.samples for piece in self.pieces], axis=1), self.pieces[0].rate)

    def place_words(self, spoken_words: Sequence[WordTime]) -> tuple[WordTime, ...]:
        """Return the written words on the turn's clock, given the spoken ones on this utterance's."""
        return tuple(word.shifted(self.start_s) for word in as_written(self.written, spoken_words))
