"""Text to speech: the generator fills a line's codes, then the codec turns them into sound."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from studio.core.clips import ReferenceClips
from studio.core.errors import StudioError
from studio.core.events import Audio, Event, Progress, WarningEvent
from studio.core.formatting import shorten
from studio.engines.base import Engine
from studio.families.omnivoice import finishing, reference, silence
from studio.families.omnivoice.codec import Codec
from studio.families.omnivoice.design import worded
from studio.families.omnivoice.length import FRAMES_PER_S, RATE
from studio.families.omnivoice.options import SpeakOptions
from studio.families.omnivoice.predictor import Predictor, batches
from studio.families.omnivoice.prompt import Prompter
from studio.families.omnivoice.reference import Reference
from studio.families.omnivoice.script import Line, raw_lines, studio_lines
from studio.families.omnivoice.unmasking import INVALID, Grid, unmask, unmask_each
from studio.families.omnivoice.writing import closed
from studio.speech.conversation import Conversation, PassageByPassage, TurnChunk
from studio.speech.encodings import Encoding, load_or_encode

POSITIONS_A_FRAME = 3  # with and without the prompt, and about as much again for the prompt
SPEAKING = Progress("speak", "Speaking")
BORROWED_S = 4  # of its own speech are enough to clone from
PREPARATION = [Path(str(module.__file__)) for module in (reference, silence)]  # code that a voice's codes depend on


@dataclass(frozen=True, eq=False)
class Spoken:
    line: Line
    codes: torch.Tensor
    samples: np.ndarray  # as the codec gives them


class OmniVoice:
    def __init__(self, folder: Path, engine: Engine) -> None:
        self.prompter = Prompter(folder / "tokenizer.json")
        self.predictor, self.codec = Predictor(folder, engine), Codec(folder, engine)

    def run(self, options: SpeakOptions, source: ReferenceClips | None = None, raw: bool = False) -> Iterator[Event]:
        voice, rms = None, None
        if options.ref_audio:
            yield Progress("load", "Listening to the voice")
            voice, rms = self.listen(options, source or ReferenceClips(), options.ref_audio, raw)
            yield from map(WarningEvent, voice.warnings())
        if raw:
            lines = raw_lines(options, voice.tempo if voice else None)
            yield from _as_one(self.speak(lines, voice, options), rms, options)
        else:
            lines = studio_lines(options, voice.likely_tempo if voice else None)
            yield from _line_by_line(self.speak(lines, voice, options), rms, options)

    def recite(self, options: SpeakOptions, clips: ReferenceClips) -> Iterator[Event]:
        """As `speech.recitation` asks. The lines of all the passages share passes, each with draws of its own."""
        voice = self.listen(options, clips, options.ref_audio, raw=False)[0] if options.ref_audio else None
        lines: list[tuple[Line, SpeakOptions, bool]] = []
        for own in map(options.with_passages, options.reading().passages):
            *first, last = studio_lines(own, voice.likely_tempo if voice else None)
            lines += [*((line, own, False) for line in first), (last, own, True)]
        pieces = []
        for batch in batches([POSITIONS_A_FRAME * line.frames for line, *_ in lines], self.predictor.positions_a_call):
            grids = [self.grid(line, voice, own) for line, own, _ in lines[batch]]
            generators = [torch.Generator().manual_seed(options.seed or 0) for _ in grids]
            for _ in unmask_each(self.predictor, grids, generators):
                yield SPEAKING
            for (line, own, ends_its_passage), grid in zip(lines[batch], grids, strict=True):
                pieces.append(finishing.finished_line((yield from self._decoded(grid, SPEAKING)), line, own))
                if ends_its_passage:
                    yield Audio(np.concatenate(pieces)[None], RATE)
                    pieces = []

    def converse(self, options: SpeakOptions, clips: ReferenceClips | None) -> Conversation:
        return PassageByPassage(self, options, clips) if options.ref_audio else InItsOwnVoice(self, options)

    def listen(self, options: SpeakOptions, clips: ReferenceClips, name: str, raw: bool) -> tuple[Reference, float]:
        """A recording as a reference, and its RMS."""
        options.check_reference(clips[name].seconds)
        trim, text = options.preprocess, options.ref_text or ""
        steps = {"trim": trim, "shorten": trim and options.ref_text is None, "end_in_a_pause": trim and not raw}

        def encode() -> Encoding:
            samples, rms = reference.prepared(clips[name], **steps)
            return {"codes": self.codec.encode(samples), "rms": torch.tensor(rms)}

        encoding = load_or_encode(clips, [name], encode, [*self.codec.encoder_sources, *PREPARATION], steps)
        return Reference(encoding["codes"], closed(text) if trim else text), float(encoding["rms"])

    def grid(self, line: Line, voice: Reference | None, options: SpeakOptions) -> Grid:
        instruct = worded(options.instruct or "", options.text)
        transcript, codes = (voice.text, voice.codes) if voice else ("", None)
        ids = self.prompter.ids(line.text, transcript, line.language, instruct, options.denoise and bool(voice))
        return Grid(self.predictor, self.predictor.prefix(ids, codes), line.frames, options)

    def speak(self, lines: list[Line], voice: Reference | None, options: SpeakOptions) -> Iterator[Progress | Spoken]:
        """With no voice, the first line that has sound is the voice of the others."""
        generator = torch.Generator().manual_seed(options.seed or 0)
        for batch in self._batches(lines):
            grids = [self.grid(line, voice, options) for line in lines[batch]]
            for share in unmask(self.predictor, grids, generator):
                yield (progress := _progress(lines, batch, share))
            for line, grid in zip(lines[batch], grids, strict=True):
                samples = yield from self._decoded(grid, progress)
                if voice is None and not finishing.is_silent(samples):
                    voice = Reference(grid.codes, line.text)
                yield Spoken(line, grid.codes, samples)

    def _batches(self, lines: list[Line]) -> Iterator[slice]:
        """The first line goes alone, to be heard soon. The others share passes if the device gains by it."""
        yield slice(0, 1)
        for batch in batches([POSITIONS_A_FRAME * line.frames for line in lines[1:]], self.predictor.positions_a_call):
            yield slice(batch.start + 1, batch.stop + 1)

    def _decoded(self, grid: Grid, progress: Progress) -> Generator[Progress, None, np.ndarray]:
        pieces = []
        yield progress
        for piece in self.codec.decode(grid.codes.cpu()):
            pieces.append(piece)
            yield progress
        if not np.isfinite(samples := np.concatenate(pieces)).all():
            raise StudioError(INVALID)
        return samples


class InItsOwnVoice:
    """A stream with no recording to clone. Its first few seconds become the voice of the rest."""

    def __init__(self, model: OmniVoice, options: SpeakOptions) -> None:
        self._model, self._options = model, options
        self._voice: Reference | None = None

    def say(self, cue: TurnChunk) -> Iterator[Event]:
        assert cue.passage
        options = self._options.with_passages(cue.passage)
        events = self._model.speak(studio_lines(options, None), self._voice, options)
        return _line_by_line(map(self._borrowing, events), None, options)

    def _borrowing(self, event: Progress | Spoken) -> Progress | Spoken:
        if isinstance(event, Spoken) and not finishing.is_silent(event.samples):
            if (voice := self._voice) is None:
                self._voice = Reference(event.codes, event.line.text)
            elif voice.codes.shape[1] < BORROWED_S * FRAMES_PER_S:
                self._voice = Reference(torch.cat([voice.codes, event.codes], 1), f"{voice.text} {event.line.text}")
        return event


def _progress(lines: Sequence[Line], batch: slice, share: float) -> Progress:
    before, these, total = (sum(line.frames for line in part) for part in (lines[: batch.start], lines[batch], lines))
    detail = f"passage {batch.start + 1} of {len(lines)}" if len(lines) > 1 else ""
    return Progress("speak", "Speaking", (before + share * these) / total, detail)


def _as_one(events: Iterator[Progress | Spoken], rms: float | None, options: SpeakOptions) -> Iterator[Event]:
    chunks = []
    for event in events:
        if isinstance(event, Spoken):
            chunks.append(event.samples)
        else:
            yield event
    yield Audio(finishing.finished_raw(finishing.joined(chunks), rms, options)[None], RATE)


def _line_by_line(events: Iterator[Progress | Spoken], rms: float | None, options: SpeakOptions) -> Iterator[Event]:
    """One gain, set by the first line that has sound, keeps the level even."""
    gain = None
    for event in events:
        if isinstance(event, Progress):
            yield event
            continue
        if finishing.is_silent(event.samples):
            yield WarningEvent(f"OmniVoice gave silence for {shorten(event.line.text, 40)!r}; try another seed.")
        elif gain is None:
            gain = finishing.gain(event.samples, rms)
        yield Audio(finishing.finished_line(event.samples, event.line, options)[None] * (gain or 1), RATE)
    if gain is None:
        raise StudioError(finishing.ONLY_SILENCE)


load = OmniVoice
