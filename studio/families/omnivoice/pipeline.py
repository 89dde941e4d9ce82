"""OmniVoice's pipeline fills each line's grid of codes by unmasking, and decodes the codes to audio."""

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
from studio.families.omnivoice import postprocessing, reference, silence
from studio.families.omnivoice.codec import Codec
from studio.families.omnivoice.length import FRAMES_PER_S, SAMPLE_RATE
from studio.families.omnivoice.lines import TimedLine, plan_lines, plan_raw_lines
from studio.families.omnivoice.options import SpeakOptions
from studio.families.omnivoice.predictor import CodePredictor, batch_by_size
from studio.families.omnivoice.prompt import PromptBuilder
from studio.families.omnivoice.reference import EncodedReference
from studio.families.omnivoice.text_rules import add_end_mark
from studio.families.omnivoice.unmasking import INVALID_NUMBERS, CodeGrid, unmask, unmask_each
from studio.families.omnivoice.voice_design import format_instruct
from studio.speech.conversation import Conversation, PassageByPassage, TurnChunk
from studio.speech.encodings import Encoding, load_or_encode

POSITIONS_PER_FRAME = 3  # with and without the prompt, and about as much again for the prompt
SPEAKING = Progress("speak", "Speaking")
OWN_VOICE_S = 4  # of its own speech are enough to clone from
# The code that a cached voice encoding depends on.
PREPARATION_SOURCES = [Path(str(module.__file__)) for module in (reference, silence)]


@dataclass(frozen=True, eq=False)
class GeneratedLine:
    """A line with the codes that were generated for it and their audio, before post-processing."""

    line: TimedLine
    codes: torch.Tensor
    samples: np.ndarray  # as the codec gives them


class OmniVoice:
    """The loaded OmniVoice model, which speaks in a cloned, designed or random voice."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.prompter = PromptBuilder(folder / "tokenizer.json")
        self.predictor = CodePredictor(folder, engine)
        self.codec = Codec(folder, engine)

    def run(self, options: SpeakOptions, source: ReferenceClips | None = None, raw: bool = False) -> Iterator[Event]:
        voice = None
        rms = None
        if options.ref_audio:
            yield Progress("load", "Listening to the voice")
            voice, rms = self.encode_reference(options, source or ReferenceClips(), options.ref_audio, raw)
            yield from map(WarningEvent, voice.warnings())
        if raw:
            lines = plan_raw_lines(options, voice.tempo if voice else None)
            yield from _postprocess_whole(self.speak(lines, voice, options), rms, options)
        else:
            lines = plan_lines(options, voice.likely_tempo if voice else None)
            yield from _postprocess_each(self.speak(lines, voice, options), rms, options)

    def recite(self, options: SpeakOptions, clips: ReferenceClips) -> Iterator[Event]:
        """Yield each passage's audio as one piece, for `speech.recitation`.

        The lines of all the passages share batches, each with its own random generator.
        """
        voice = self.encode_reference(options, clips, options.ref_audio, raw=False)[0] if options.ref_audio else None
        lines: list[tuple[TimedLine, SpeakOptions, bool]] = []
        for own in map(options.with_passages, options.reading().passages):
            *first, last = plan_lines(own, voice.likely_tempo if voice else None)
            lines += [*((line, own, False) for line in first), (last, own, True)]
        pieces = []
        for batch in batch_by_size(
            [POSITIONS_PER_FRAME * line.frames for line, *_ in lines], self.predictor.positions_per_call
        ):
            grids = [self.make_grid(line, voice, own) for line, own, _ in lines[batch]]
            generators = [torch.Generator().manual_seed(options.seed or 0) for _ in grids]
            for _ in unmask_each(self.predictor, grids, generators):
                yield SPEAKING
            for (line, own, ends_its_passage), grid in zip(lines[batch], grids, strict=True):
                samples = yield from self._decode(grid, SPEAKING)
                pieces.append(postprocessing.postprocess_line(samples, line, own))
                if ends_its_passage:
                    yield Audio(np.concatenate(pieces)[None], SAMPLE_RATE)
                    pieces = []

    def converse(self, options: SpeakOptions, clips: ReferenceClips | None) -> Conversation:
        return (
            PassageByPassage(self.run, options, clips) if options.ref_audio else SelfCloningConversation(self, options)
        )

    def encode_reference(
        self, options: SpeakOptions, clips: ReferenceClips, name: str, raw: bool
    ) -> tuple[EncodedReference, float]:
        """Return the encoded recording and its RMS level."""
        options.check_reference(clips[name].seconds)
        trim = options.preprocess
        text = options.ref_text or ""
        steps = {"trim": trim, "shorten": trim and options.ref_text is None, "end_in_a_pause": trim and not raw}

        def encode() -> Encoding:
            samples, rms = reference.prepare_recording(clips[name], **steps)
            return {"codes": self.codec.encode(samples), "rms": torch.tensor(rms)}

        encoding = load_or_encode(clips, [name], encode, [*self.codec.encoder_sources, *PREPARATION_SOURCES], steps)
        return EncodedReference(encoding["codes"], add_end_mark(text) if trim else text), float(encoding["rms"])

    def make_grid(self, line: TimedLine, voice: EncodedReference | None, options: SpeakOptions) -> CodeGrid:
        """Return the line's fully masked grid of codes, with its prompt."""
        instruct = format_instruct(options.instruct or "", options.text)
        transcript, codes = (voice.text, voice.codes) if voice else ("", None)
        ids = self.prompter.ids(line.text, transcript, line.language, instruct, options.denoise and bool(voice))
        return CodeGrid(self.predictor, self.predictor.prefix(ids, codes), line.frames, options)

    def speak(
        self, lines: list[TimedLine], voice: EncodedReference | None, options: SpeakOptions
    ) -> Iterator[Progress | GeneratedLine]:
        """Generate the lines in order. With no voice, the first line that is not silent is the voice of the others."""
        generator = torch.Generator().manual_seed(options.seed or 0)
        for batch in self._batches(lines):
            grids = [self.make_grid(line, voice, options) for line in lines[batch]]
            for share in unmask(self.predictor, grids, generator):
                progress = _progress(lines, batch, share)
                yield progress
            for line, grid in zip(lines[batch], grids, strict=True):
                samples = yield from self._decode(grid, progress)
                if voice is None and not postprocessing.is_silent(samples):
                    voice = EncodedReference(grid.codes, line.text)
                yield GeneratedLine(line, grid.codes, samples)

    def _batches(self, lines: list[TimedLine]) -> Iterator[slice]:
        """Yield the first line alone, to be heard soon, then the others in batches if the device gains by it."""
        yield slice(0, 1)
        for batch in batch_by_size(
            [POSITIONS_PER_FRAME * line.frames for line in lines[1:]], self.predictor.positions_per_call
        ):
            yield slice(batch.start + 1, batch.stop + 1)

    def _decode(self, grid: CodeGrid, progress: Progress) -> Generator[Progress, None, np.ndarray]:
        pieces = []
        yield progress
        for piece in self.codec.decode(grid.codes.cpu()):
            pieces.append(piece)
            yield progress
        samples = np.concatenate(pieces)
        if not np.isfinite(samples).all():
            raise StudioError(INVALID_NUMBERS)
        return samples


class SelfCloningConversation:
    """A streaming conversation with no recording to clone. Its first few seconds become the voice of the rest."""

    def __init__(self, model: OmniVoice, options: SpeakOptions) -> None:
        self._model = model
        self._options = options
        self._voice: EncodedReference | None = None

    def say(self, chunk: TurnChunk) -> Iterator[Event]:
        assert chunk.passage
        options = self._options.with_passages(chunk.passage)
        events = self._model.speak(plan_lines(options, None), self._voice, options)
        return _postprocess_each(map(self._collect_voice, events), None, options)

    def _collect_voice(self, event: Progress | GeneratedLine) -> Progress | GeneratedLine:
        if isinstance(event, GeneratedLine) and not postprocessing.is_silent(event.samples):
            if (voice := self._voice) is None:
                self._voice = EncodedReference(event.codes, event.line.text)
            elif voice.codes.shape[1] < OWN_VOICE_S * FRAMES_PER_S:
                self._voice = EncodedReference(
                    torch.cat([voice.codes, event.codes], 1), f"{voice.text} {event.line.text}"
                )
        return event


def _progress(lines: Sequence[TimedLine], batch: slice, share: float) -> Progress:
    before, these, total = (sum(line.frames for line in part) for part in (lines[: batch.start], lines[batch], lines))
    detail = f"passage {batch.start + 1} of {len(lines)}" if len(lines) > 1 else ""
    return Progress("speak", "Speaking", (before + share * these) / total, detail)


def _postprocess_whole(
    events: Iterator[Progress | GeneratedLine], rms: float | None, options: SpeakOptions
) -> Iterator[Event]:
    """Pass progress on, and yield all the lines as one piece of audio, as the original does."""
    chunks = []
    for event in events:
        if isinstance(event, GeneratedLine):
            chunks.append(event.samples)
        else:
            yield event
    yield Audio(postprocessing.postprocess_raw(postprocessing.join_chunks(chunks), rms, options)[None], SAMPLE_RATE)


def _postprocess_each(
    events: Iterator[Progress | GeneratedLine], rms: float | None, options: SpeakOptions
) -> Iterator[Event]:
    """Yield each line's audio as it comes. One gain, set by the first line that is not silent, keeps the level even."""
    gain = None
    for event in events:
        if isinstance(event, Progress):
            yield event
            continue
        if postprocessing.is_silent(event.samples):
            yield WarningEvent(f"OmniVoice gave silence for {shorten(event.line.text, 40)!r}; try another seed.")
        elif gain is None:
            gain = postprocessing.gain(event.samples, rms)
        yield Audio(
            postprocessing.postprocess_line(event.samples, event.line, options)[None] * (gain or 1), SAMPLE_RATE
        )
    if gain is None:
        raise StudioError(postprocessing.ONLY_SILENCE)


load = OmniVoice
