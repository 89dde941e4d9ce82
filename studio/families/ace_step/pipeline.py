"""ACE-Step's pipeline encodes the source if there is one, samples the latents, and decodes them to audio."""

from collections.abc import Generator, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import torch
from torch import Tensor

from studio.audio.levels import limit_peaks
from studio.audio.resampling import resample
from studio.core.errors import InputError
from studio.core.events import Audio, Event, Progress, WarningEvent
from studio.engines.base import Engine
from studio.engines.cache import fingerprint
from studio.families.ace_step import codec, tasks
from studio.families.ace_step.conditioning import EditDenoiser, GuidedDenoiser, Prompt
from studio.families.ace_step.options import (
    Audio2AudioOptions,
    EditOptions,
    ExtendOptions,
    MusicOptions,
    RepaintOptions,
    SourceOptions,
)
from studio.families.ace_step.schedule import FRAME_S, SAMPLE_RATE, frame_count
from studio.families.ace_step.song_options import SongOptions
from studio.families.ace_step.stages import AceStepStages
from studio.families.ace_step.tokens import MAX_TAG_IDS, LyricTokenizer, TagTokenizer
from studio.music.lora import read_lora
from studio.music.splicing import NewPart, add_margins, splice_into_source

MAX_LYRIC_IDS = 4096  # several times what four minutes can hold; memory grows with the square
LABELS = {"encode": "Listening to the source", "decode": "Rendering the sound"}


class AceStep:
    """The loaded ACE-Step model, which runs every music task and yields its progress and audio."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.tags = TagTokenizer(folder / "umt5-base" / "tokenizer.json")
        self.lyrics = LyricTokenizer(folder / "lyric_tokenizer" / "vocab.json")
        self.stages = AceStepStages(folder, engine)
        self._engine = engine
        self._lora_in_use: str | None = None

    def run(self, options: SongOptions, source: Audio | None = None, raw: bool = False) -> Iterator[Event]:
        if raw or not (source and isinstance(options, SourceOptions)):
            latents = yield from self.compose(options, source, raw)
            (audio,) = yield from self._decode(latents, [None])
        elif options.passes():
            latents = yield from self.compose(options, source, raw)
            layout = options.frame_layout()
            spans = [add_margins(span, layout.frames) for span in layout.changes()]
            pieces = yield from self._decode(latents, spans)
            starts_s = [(span.start - layout.before) * FRAME_S for span in spans]
            audio = splice_into_source(source, list(map(NewPart, pieces, starts_s)), options)
        else:  # a repaint with no variance
            audio = source
        if options.sample_rate and options.sample_rate != audio.rate:
            audio = resample(audio, options.sample_rate)
            audio = audio if raw else limit_peaks(audio, 0.99)  # peaks that lay between the samples now land on them
        yield audio

    def compose(
        self, options: SongOptions, source: Audio | None = None, raw: bool = True
    ) -> Generator[Event, None, Tensor]:
        """Sample the song's latents and return them, yielding progress on the way."""
        latents = torch.empty(0)
        passes = options.passes()
        if source and isinstance(options, SourceOptions):
            layout = options.frame_layout(raw)
            samples = torch.tensor(resample(source, SAMPLE_RATE).samples)
            latents = yield from _report_progress("encode", codec.encode(self.stages, samples, layout.source_frames))
            passes *= len(layout.windows())
        if not passes:
            return latents
        yield Progress("prepare", "Reading the tags and lyrics")
        if self.tags.overflows(options.sung()[0]):
            yield WarningEvent(
                f"The model reads only the first {MAX_TAG_IDS} tokens of the tags; the rest had no effect."
            )
        self.use_lora(options.lora, options.lora_weight)
        steps = self._start_sampler(options, latents, raw)
        for call, done in enumerate(accumulate(passes[:-1], initial=0), 1):
            yield Progress("compose", "Composing", done / max(sum(passes), 1), f"step {call} of {len(passes)}")
            latents = next(steps)
        return latents

    def use_lora(self, path: str | None, weight: float) -> None:
        """Switch the engine to this LoRA, or to none, unless it is already in use."""
        wanted = fingerprint([Path(path)], path, weight) if path else None
        if wanted != self._lora_in_use:
            self.stages.latest_tags.clear()  # nothing encoded outlives a change of weights
            self.stages.latest_lyrics.clear()
            self._engine.set_lora(read_lora(Path(path), weight, self.stages.lora_target) if path else {})
            self._lora_in_use = wanted

    def _start_sampler(self, options: SongOptions, source: Tensor, raw: bool) -> Iterator[Tensor]:
        stages = self.stages
        prompt = self._tokenize_prompt(*options.sung(), options.language)
        match options:
            case MusicOptions():
                shape = (1, *stages.column, frame_count(options.expected_s()))
                return tasks.music(GuidedDenoiser(stages, prompt, options), shape, options)
            case RepaintOptions():
                return tasks.repaint(
                    GuidedDenoiser(stages, prompt, options), source, options.frame_layout(raw), options
                )
            case ExtendOptions():
                return tasks.extend(GuidedDenoiser(stages, prompt, options), source, options.frame_layout(raw), options)
            case Audio2AudioOptions():
                return tasks.audio2audio(
                    GuidedDenoiser(stages, prompt, options), source, options.frame_layout(raw), options
                )
        assert isinstance(options, EditOptions)
        prompts = (self._tokenize_prompt(options.tags, options.lyrics, options.language), prompt)
        old, new = (EditDenoiser(stages, each, options.noise_levels(), options.guidance_scale) for each in prompts)
        return tasks.edit(old, new, source, options.frame_layout(raw), options)

    def _tokenize_prompt(self, tags: str, lyrics: str, language: str) -> Prompt:
        if len(lyric_ids := self.lyrics.ids(lyrics, language)) > MAX_LYRIC_IDS:
            raise InputError(f"The lyrics are over the limit of {MAX_LYRIC_IDS:,} tokens; shorten them.")
        return Prompt(self.tags.ids(tags), lyric_ids)

    def _decode(self, latents: Tensor, spans: Sequence[range | None]) -> Generator[Event, None, list[Audio]]:
        pieces = []
        features = yield from _report_progress("decode", codec.decode_global(self.stages, latents))
        for index, span in enumerate(spans):
            samples = yield from _report_progress(
                "decode", codec.decode(self.stages, features, span), index, len(spans)
            )
            pieces.append(Audio(samples.numpy(), SAMPLE_RATE))
        return pieces


def _report_progress(
    phase: str, work: codec.ChunkedWork, index: int = 0, count: int = 1
) -> Generator[Event, None, Tensor]:
    """Run the work and yield its progress, as number `index` of `count` equal parts of the phase."""
    done = 0.0
    try:
        while True:
            yield Progress(phase, LABELS[phase], (index + done) / count)
            done = next(work)
    except StopIteration as end:
        return end.value


load = AceStep
