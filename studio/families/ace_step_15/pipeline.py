"""This module runs a job from end to end: it encodes any recordings, composes latents, and decodes them."""

import hashlib
import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from studio.audio.decoding import read_audio
from studio.audio.resampling import resample
from studio.audio.splicing import linear_ramps
from studio.core.events import Audio, Event, LyricTimesEvent, PreviewEvent, Progress, WarningEvent
from studio.engines.base import Engine
from studio.engines.cache import fingerprint
from studio.families.ace_step_15 import alignment, codec, prompts, sampling
from studio.families.ace_step_15.conditioning import Conditioner, Denoiser
from studio.families.ace_step_15.frame_layout import MIN_FRAMES, FrameLayout, lay_out, lay_out_raw
from studio.families.ace_step_15.options import (
    CODES_PER_S,
    CoverOptions,
    ExtendOptions,
    MusicOptions,
    RetakeOptions,
    SongOptions,
    SourceOptions,
)
from studio.families.ace_step_15.planner import REPOSITORY_NAME, Planner
from studio.families.ace_step_15.prompts import PromptTokenizer, Song
from studio.families.ace_step_15.stages import Stages
from studio.music.lora import read_lora
from studio.music.splicing import NewPart, add_margins, splice_into_source
from studio.nn.single_entry_cache import SingleEntryCache

# Each random draw has a generator of its own, whose seed is the take's plus one of these.
SOURCE_SEED_OFFSET = 1
REFERENCE_SEED_OFFSET = 2
PLANNER_SEED_OFFSET = 3
PLANNING_LABEL = "Planning the song"
DECODING_LABEL = "Rendering the sound"


@dataclass(frozen=True)
class Guide:
    """The source channels that the DiT follows, with the instruction that says what they are."""

    instruction: str
    channels: Tensor  # [1, frames, channels]
    inpainting: sampling.Inpainting | None = None


class AceStep15:
    """ACE-Step 1.5, loaded on one engine. Each call of `run` makes one take of any of its tasks."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.stages = Stages(folder, engine)
        self.tokenizer = PromptTokenizer(self.stages.text.folder / "tokenizer.json")
        self.conditioner = Conditioner(self.stages)
        self._folder = folder
        self._lora_in_use: str | None = None
        self._source_posterior = SingleEntryCache[Tensor]()  # people repaint one song many times

    @cached_property
    def planner(self) -> Planner:
        """The planner, which is a download of its own and is loaded when a job first asks for it."""
        return Planner(self._folder.with_name(REPOSITORY_NAME), self.stages.engine)

    def run(self, options: SongOptions, source: Audio | None = None, raw: bool = False) -> Iterator[Event]:
        """Yield progress and audio. A new song comes in pieces as it is decoded, and a reworked one whole."""
        if isinstance(options, MusicOptions) and options.planner:
            options = yield from self.plan(options, raw)
        latents = yield from self.compose(options, source, raw)
        if raw:
            yield from self._stream(latents, latents.shape[1])
        elif source and isinstance(options, SourceOptions):
            yield from self._fit_to_source(latents, options, source)
        else:
            yield from self._stream(latents, self._count_frames(options.expected_s()))

    def plan(self, options: MusicOptions, raw: bool) -> Generator[Event, None, MusicOptions]:
        """Yield progress, and return the options with the planner's metadata and codes filled in."""
        assert options.seed is not None, "the options were not made repeatable"
        planner = self.planner
        generator = torch.Generator().manual_seed(options.seed + PLANNER_SEED_OFFSET)
        song = self.tokenizer.fit_caption(Song.from_options(options, raw))
        seconds = None if options.leaves_length_to_planner() else int(song.seconds)
        given = {"bpm": song.bpm, "duration": seconds, "keyscale": song.key, "timesignature": song.time_signature}
        yield Progress("plan", PLANNING_LABEL, 0)
        metadata = planner.choose_metadata(song.caption, song.lyrics, given, generator)
        duration = song.seconds if seconds else float(metadata["duration"])
        count = int(duration * CODES_PER_S)
        codes = []
        for code in islice(planner.write_codes(song.caption, song.lyrics, metadata, generator), count):
            codes.append(code)
            detail = f"{metadata['bpm']} BPM, {metadata['keyscale']}, {duration:g} s"
            yield Progress("plan", PLANNING_LABEL, len(codes) / count, detail)
        planned = {"bpm": metadata["bpm"], "key": metadata["keyscale"], "time_signature": metadata["timesignature"]}
        return options.model_copy(update=planned | {"duration": duration, "codes": tuple(codes), "planner": False})

    def compose(
        self, options: SongOptions, source: Audio | None = None, raw: bool = True
    ) -> Generator[Event, None, Tensor]:
        """Yield progress, and return the finished latents [1, frames, channels]."""
        assert options.seed is not None, "the options were not made repeatable"
        self.use_lora(options.lora, options.lora_weight)
        song = yield from self._describe_song(options, raw)
        reference = None
        if options.reference:
            reference = yield from self.encode_reference(read_audio(Path(options.reference)).audio, options.seed)
        if isinstance(options, MusicOptions):
            guide = self._guide_new_song(options)
        else:
            assert isinstance(options, SourceOptions)
            assert source
            guide = yield from self._guide_rework(options, source, options.seed, raw)

        yield Progress("prepare", "Reading the tags and lyrics", 0)
        lyric_rows = self.conditioner.lyric_rows(self.tokenizer.lyric_ids(song))
        yield Progress("prepare", "Reading the tags and lyrics", 0.5)
        shared_rows = torch.cat([lyric_rows, self.conditioner.timbre_row(reference)], 1)
        levels = sampling.noise_levels(options.steps, options.shift)
        denoisers = self._build_denoisers(options, song, guide, shared_rows, self.conditioner.times(levels[:-1]))
        variations = options.variations() if isinstance(options, RetakeOptions) else ()
        latents = sampling.draw_noise(guide.channels.shape, options.seed, variations)
        steps = sampling.sample(lambda x, step: denoisers[step](x, step), latents, levels, guide.inpainting)
        for step in range(options.steps):
            yield Progress("compose", "Composing", step / options.steps, f"step {step + 1} of {options.steps}")
            latents = next(steps)
        if options.words():
            yield self._time_lyrics(denoisers[-1], song, options, source, raw)
        return latents

    def use_lora(self, path: str | None, weight: float) -> None:
        """Apply a LoRA file, or none, unless it is the one in use."""
        wanted = fingerprint([Path(path)], path, weight) if path else None
        if wanted != self._lora_in_use:
            self.stages.engine.set_lora(read_lora(Path(path), weight, self.stages.lora_target) if path else {})
            self._lora_in_use = wanted

    def encode_reference(self, reference: Audio, seed: int) -> Generator[Event, None, Tensor]:
        """Yield progress, and return the latents of 30 s of excerpts from a reference."""
        excerpts = codec.reference_excerpts(self._resample(reference), self.stages.rate, seed)
        posterior = yield from self._encode(excerpts, None, "Listening to the reference")
        return codec.sample_posterior(posterior, seed + REFERENCE_SEED_OFFSET)

    def _describe_song(self, options: SongOptions, raw: bool) -> Generator[Event, None, Song]:
        """Yield a warning for any text that the model has no room for, and return what it is told."""
        song = Song.from_options(options, raw)
        fitted = self.tokenizer.fit_caption(song)
        if fitted != song:
            yield WarningEvent("The tags are longer than the model reads, so their end had no effect.")
        if self.tokenizer.lyrics_overflow(song):
            yield WarningEvent(
                f"The model reads only the first {prompts.MAX_LYRIC_TOKENS:,} tokens of the lyrics; the rest go unsung."
            )
        return song if raw else fitted

    def _guide_new_song(self, options: MusicOptions) -> Guide:
        if codes := options.used_codes():
            return Guide(prompts.FROM_OUTLINE, self._pad(codec.detokenize(self.stages, torch.tensor(codes))))
        return self._guide_silence(self._count_frames(options.expected_s()))

    def _guide_silence(self, frames: int) -> Guide:
        return Guide(prompts.FROM_SILENCE, self.stages.silence(max(frames, MIN_FRAMES)))

    def _guide_rework(
        self, options: SourceOptions, source: Audio, seed: int, raw: bool
    ) -> Generator[Event, None, Guide]:
        stages = self.stages
        layout = self._lay_out(options, source, raw)
        if isinstance(options, CoverOptions) and not options.covering_steps():
            return Guide(prompts.FROM_OUTLINE, self._guide_silence(layout.frames).channels)  # no step reads them
        posterior = yield from self._encode_source(source, layout)
        latents = self._pad(codec.sample_posterior(posterior, seed + SOURCE_SEED_OFFSET))
        if isinstance(options, CoverOptions):
            outline = codec.detokenize(stages, codec.tokenize(stages, latents))
            return Guide(prompts.FROM_OUTLINE, outline[:, : latents.shape[1]])
        inpainting = sampling.Inpainting(latents, layout.spans)
        gapped = torch.lerp(latents, stages.silence(latents.shape[1]), inpainting.weights())
        return Guide(prompts.FROM_GAP, gapped, inpainting)

    def _build_denoisers(
        self, options: SongOptions, song: Song, guide: Guide, shared_rows: Tensor, times: tuple[Tensor, Tensor]
    ) -> list[Denoiser]:
        """Return the denoiser of each step. A weak cover lets go of its source part of the way through."""

        def build_denoiser(text_ids: list[int], channels: Tensor) -> Denoiser:
            context = torch.cat([shared_rows, self.conditioner.text_rows(text_ids)], 1)
            return Denoiser(self.stages, context, channels, times)

        guided_steps = options.covering_steps() if isinstance(options, CoverOptions) else options.steps
        text_ids = self.tokenizer.text_ids(song, guide.instruction)
        denoisers = [build_denoiser(text_ids, guide.channels)] * guided_steps if guided_steps else []
        if free_steps := options.steps - guided_steps:
            free = self._guide_silence(guide.channels.shape[1])
            free_ids = self.tokenizer.fit_length(self.tokenizer.text_ids(song, free.instruction), len(text_ids))
            denoisers += [build_denoiser(free_ids, free.channels)] * free_steps
        return denoisers

    def _time_lyrics(
        self, denoiser: Denoiser, song: Song, options: SongOptions, source: Audio | None, raw: bool
    ) -> LyricTimesEvent:
        """Align the lyrics with the song, by the attention of the last step."""
        stages = self.stages
        patch_s = stages.patch * stages.hop / stages.rate
        seconds = options.expected_s()
        trimmed_s = 0.0  # an extension at the start is made in whole frames, and then cut to what was asked for
        if source and isinstance(options, ExtendOptions) and not raw:
            trimmed_s = self._lay_out(options, source, raw).before / stages.rate - options.before
        tokens = self.tokenizer.lyric_spans(song)
        patches = math.ceil((trimmed_s + seconds) / patch_s)  # those after it are silence, to make up a short song
        attentions = denoiser.attention_to(slice(tokens[0].row, tokens[-1].row + 1))
        scores = alignment.score_tokens(attention[:, :patches] for attention in attentions)
        times_s = (alignment.warp(np.nan_to_num(scores)) + np.array([0, 1])) * patch_s - trimmed_s
        return LyricTimesEvent(tuple(alignment.time_lines(song.lyrics, tokens, times_s.clip(0, seconds))))

    def _encode_source(self, source: Audio, layout: FrameLayout) -> Generator[Event, None, Tensor]:
        """Return the posterior of all of a layout's frames. It is zero for new frames at the ends, which go unread."""
        kept = layout.kept_frames()
        if not kept:
            return torch.zeros(1, 2 * self.stages.channels, layout.frames)
        digest = hashlib.sha256(np.ascontiguousarray(source.samples).data).digest()
        key = (digest, source.samples.shape, source.rate, layout.before, layout.after, kept)
        posterior = self._source_posterior.find(key)
        if posterior is None:
            samples = F.pad(self._resample(source), (layout.before, layout.after))
            posterior = yield from self._encode(samples, kept, "Listening to the source")
            self._source_posterior.put(key, posterior)
        return F.pad(posterior, (kept.start, layout.frames - kept.stop))

    def _encode(self, samples: Tensor, wanted: range | None, label: str) -> Generator[Event, None, Tensor]:
        chunks = []
        yield Progress("encode", label, 0)
        for chunk, done in codec.encode(self.stages, samples, wanted):
            chunks.append(chunk)
            yield Progress("encode", label, done)
        return torch.cat(chunks, 2)

    def _stream(self, latents: Tensor, frames: int) -> Iterator[Event]:
        """Yield the sound of the first frames as it is decoded."""
        done = 0
        yield Progress("decode", DECODING_LABEL, 0)
        for piece in self._decode(latents, range(frames)):
            done += piece.audio.samples.shape[1]
            yield piece.audio
            yield piece
            yield Progress("decode", DECODING_LABEL, done / (frames * self.stages.hop))

    def _decode(self, latents: Tensor, span: range, offset_s: float = 0) -> Iterator[PreviewEvent]:
        """Yield the sound of a span of frames in pieces. `offset_s` is the time of frame 0 in the finished take."""
        rate = self.stages.rate
        position = span.start * self.stages.hop
        for samples in codec.decode(self.stages, latents, span):
            start_s = offset_s + position / rate
            position += samples.shape[1]
            remaining_s = (span.stop * self.stages.hop - position) / rate
            yield PreviewEvent(Audio(samples.contiguous().numpy(), rate), start_s, remaining_s)

    def _fit_to_source(self, latents: Tensor, options: SourceOptions, source: Audio) -> Iterator[Event]:
        """Decode only what has changed, and yield the whole song with that in place."""
        rate = self.stages.rate
        hop = self.stages.hop
        layout = self._lay_out(options, source, raw=False)
        spans = [add_margins(span, layout.frames) for span in layout.spans or [range(layout.frames)]]
        added_s = options.before if isinstance(options, ExtendOptions) else 0
        parts = []
        done = 0
        yield Progress("decode", DECODING_LABEL, 0)
        for span in spans:
            pieces = []
            for piece in self._decode(latents, span, added_s - layout.before / rate):
                pieces.append(piece.audio.samples)
                done += piece.audio.samples.shape[1]
                yield piece
                yield Progress("decode", DECODING_LABEL, done / (sum(map(len, spans)) * hop))
            parts.append(NewPart(Audio(np.concatenate(pieces, 1), rate), (span.start * hop - layout.before) / rate))
        # The latents beside a span are the source's own, so the two sounds are in phase where they cross.
        yield splice_into_source(source, parts, options, linear_ramps)

    def _lay_out(self, options: SourceOptions, source: Audio, raw: bool) -> FrameLayout:
        samples = round(source.seconds * self.stages.rate)
        return (lay_out_raw if raw else lay_out)(options, samples, self.stages.rate, self.stages.hop)

    def _resample(self, audio: Audio) -> Tensor:
        """Return audio at the model's rate, with exactly the number of samples that a layout counts on."""
        samples = torch.tensor(resample(audio, self.stages.rate).samples)
        return F.pad(samples, (0, round(audio.seconds * self.stages.rate) - samples.shape[1]))

    def _count_frames(self, seconds: float) -> int:
        return int(seconds * self.stages.rate) // self.stages.hop

    def _pad(self, latents: Tensor) -> Tensor:
        return torch.cat([latents, self.stages.silence(max(MIN_FRAMES - latents.shape[1], 0))], 1)


load = AceStep15
