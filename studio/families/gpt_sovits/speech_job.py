"""Speaks a request's lines in one voice. Their tokens are sampled in batches, and their audio is made in order."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from studio.core.events import Audio, Event, Progress, WarningEvent
from studio.core.formatting import shorten
from studio.families.gpt_sovits.options import SpeakOptions
from studio.families.gpt_sovits.sampling import GptSampler, SamplingSettings, SentenceRow
from studio.families.gpt_sovits.streaming import StreamedSentence
from studio.families.gpt_sovits.synthesis import Synthesiser
from studio.families.gpt_sovits.text_features import BertFeatures, PhonemeLine
from studio.families.gpt_sovits.voice import EncodedVoice

MAX_BATCH_ROWS = 8
MAX_BATCH_PHONEMES = 1600  # padding included
STEPS_PER_REPORT = 10


@dataclass
class SpeechJob:
    """One request to GPT-SoVITS in progress: it turns phonemised lines into audio in one voice."""

    gpt: GptSampler
    synthesiser: Synthesiser
    features: BertFeatures
    voice: EncodedVoice
    options: SpeakOptions
    lines: Sequence[PhonemeLine]

    def __post_init__(self) -> None:
        self._sampling = SamplingSettings.from_options(self.options)
        self._seed = self.options.make_repeatable().seed or 0
        self._said = 0
        self._phonemes_said = 0
        self._phonemes = sum(len(line.phonemes) for line in self.lines)

    def events(self) -> Iterator[Event]:
        """Yield progress, warnings and each line's audio, in order."""
        for batch in batch_lines(self.lines, len(self.voice.phonemes)):
            waiting = deque[tuple[PhonemeLine, SentenceRow]]()
            for line in batch:
                yield self._progress()
                waiting.append((line, self._make_row(line)))
            steps = self.gpt.steps([row for _, row in waiting if not row.done], self.voice.prompt, self._sampling)
            while waiting:
                line, row = waiting.popleft()
                while not row.done:
                    next(steps)
                    if len(row.tokens) % STEPS_PER_REPORT == 1:
                        yield self._progress()
                yield from self._synthesise_line(line, row)

    def streamed_events(self) -> Iterator[Event]:
        """Yield the same, but with each line's audio in pieces that begin while its tokens are still being sampled."""
        rate = self.synthesiser.rate
        for line in self.lines:
            yield self._progress()
            row = self._make_row(line)
            sentence = StreamedSentence(self.synthesiser, line.phonemes, self.voice.timbre, self.options, self._seed)
            steps = self.gpt.steps([row], self.voice.prompt, self._sampling)
            while not row.done:
                next(steps)
                yield from (Audio(piece.numpy(), rate) for piece in sentence.add(row.tokens, row.done))
                if len(row.tokens) % STEPS_PER_REPORT == 1:
                    yield self._progress()
            yield from _warnings(line, row)
            if pause := int(line.pause_s * rate):
                yield Audio(torch.zeros(1, pause).numpy(), rate)
            self._note_said(line)

    def _make_row(self, line: PhonemeLine) -> SentenceRow:
        """Return the line's row for a batch. Every line starts from the same seed, so its place changes nothing."""
        phonemes = torch.cat([self.voice.phonemes, line.phonemes])
        features = torch.cat([self.voice.features, self.features.encode(line)])
        return SentenceRow(phonemes, features, torch.Generator().manual_seed(self._seed), done=not line.runs)

    def _synthesise_line(self, line: PhonemeLine, row: SentenceRow) -> Iterator[Event]:
        yield from _warnings(line, row)
        pieces = [torch.zeros(1, 0)]
        if row.tokens:
            timbre = self.voice.timbre
            prior = self.synthesiser.prior(torch.tensor(row.tokens), line.phonemes, timbre, self.options.speed)
            latent = self.synthesiser.latent(prior, timbre, self.options.noise_scale, row.generator)
            for piece, share in self.synthesiser.vocode(latent, timbre):
                pieces.append(piece[0])
                yield self._progress(share * len(line.phonemes))
        rate = self.synthesiser.rate
        yield Audio(F.pad(torch.cat(pieces, 1), (0, int(line.pause_s * rate))).numpy(), rate)
        self._note_said(line)

    def _note_said(self, line: PhonemeLine) -> None:
        self._said += 1
        self._phonemes_said += len(line.phonemes)

    def _progress(self, more_phonemes: float = 0) -> Progress:
        fraction = (self._phonemes_said + more_phonemes) / self._phonemes
        return Progress("speak", "Speaking", fraction, f"sentence {self._said + 1} of {len(self.lines)}")


def _warnings(line: PhonemeLine, row: SentenceRow) -> Iterator[WarningEvent]:
    if row.cut_off:
        yield WarningEvent(
            f"{shorten(line.text, 40)!r} reached the limit of {len(row.tokens)} tokens and may be cut off; "
            "try another seed, a shorter sentence or a higher max_tokens."
        )


def batch_lines(lines: Sequence[PhonemeLine], reference_phonemes: int) -> Iterator[list[PhonemeLine]]:
    """Group neighbouring lines while the KV cache stays small. The first goes alone, so that audio starts early."""
    yield [lines[0]]
    batch: list[PhonemeLine] = []
    for line in lines[1:]:
        longest = reference_phonemes + max(len(one.phonemes) for one in (*batch, line))
        if batch and (len(batch) == MAX_BATCH_ROWS or (len(batch) + 1) * longest > MAX_BATCH_PHONEMES):
            yield batch
            batch = []
        batch.append(line)
    if batch:
        yield batch
