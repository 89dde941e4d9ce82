"""Speaking lines in one voice: they become tokens in batches, and sound one at a time, in order."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from studio.core.events import Audio, Event, Progress, WarningEvent
from studio.core.formatting import shorten
from studio.families.gpt_sovits.options import SpeakOptions
from studio.families.gpt_sovits.sampling import Gpt, Row, Sampling
from studio.families.gpt_sovits.script import Features, Line
from studio.families.gpt_sovits.synthesis import Synthesiser
from studio.families.gpt_sovits.voice import Voice

MAX_ROWS = 8
MAX_BATCH_PHONEMES = 1600  # padding included
STEPS_PER_REPORT = 10


@dataclass
class Performance:
    gpt: Gpt
    synthesiser: Synthesiser
    features: Features
    voice: Voice
    options: SpeakOptions
    lines: Sequence[Line]

    def __post_init__(self) -> None:
        self._sampling = Sampling.of(self.options)
        self._seed = self.options.make_repeatable().seed or 0
        self._said, self._phonemes_said, self._phonemes = 0, 0, sum(len(line.phonemes) for line in self.lines)

    def events(self) -> Iterator[Event]:
        for batch in batches(self.lines, len(self.voice.phonemes)):
            waiting = deque[tuple[Line, Row]]()
            for line in batch:
                yield self._progress()
                waiting.append((line, self._row(line)))
            steps = self.gpt.steps([row for _, row in waiting if not row.done], self.voice.prompt, self._sampling)
            while waiting:
                line, row = waiting.popleft()
                while not row.done:
                    next(steps)
                    if len(row.tokens) % STEPS_PER_REPORT == 1:
                        yield self._progress()
                yield from self._spoken(line, row)

    def _row(self, line: Line) -> Row:
        """Every line starts from the same seed, so it sounds the same wherever it stands."""
        phonemes = torch.cat([self.voice.phonemes, line.phonemes])
        features = torch.cat([self.voice.features, self.features.of(line)])
        return Row(phonemes, features, torch.Generator().manual_seed(self._seed), done=not line.runs)

    def _spoken(self, line: Line, row: Row) -> Iterator[Event]:
        if row.cut_off:
            yield WarningEvent(
                f"{shorten(line.text, 40)!r} reached the limit of {len(row.tokens)} tokens and may be cut off; "
                "try another seed, a shorter sentence or a higher max_tokens."
            )
        pieces = [torch.zeros(1, 0)]
        if row.tokens:
            timbre = self.voice.timbre
            prior = self.synthesiser.prior(torch.tensor(row.tokens), line.phonemes, timbre, self.options.speed)
            latent = self.synthesiser.latent(prior, timbre, self.options.noise_scale, row.generator)
            for piece, share in self.synthesiser.waves(latent, timbre):
                pieces.append(piece[0])
                yield self._progress(share * len(line.phonemes))
        rate = self.synthesiser.rate
        yield Audio(F.pad(torch.cat(pieces, 1), (0, int(line.pause_s * rate))).numpy(), rate)
        self._said, self._phonemes_said = self._said + 1, self._phonemes_said + len(line.phonemes)

    def _progress(self, more_phonemes: float = 0) -> Progress:
        fraction = (self._phonemes_said + more_phonemes) / self._phonemes
        return Progress("speak", "Speaking", fraction, f"sentence {self._said + 1} of {len(self.lines)}")


def batches(lines: Sequence[Line], reference_phonemes: int) -> Iterator[list[Line]]:
    """Neighbours, as many as keep the cache small. The first line goes alone, so that sound starts early."""
    yield [lines[0]]
    batch: list[Line] = []
    for line in lines[1:]:
        longest = reference_phonemes + max(len(one.phonemes) for one in (*batch, line))
        if batch and (len(batch) == MAX_ROWS or (len(batch) + 1) * longest > MAX_BATCH_PHONEMES):
            yield batch
            batch = []
        batch.append(line)
    if batch:
        yield batch
