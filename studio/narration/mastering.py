"""This module mixes a narration's passages and music into one audio file, at the requested loudness.

Each chapter is mixed and levelled on its own. Its samples then depend on nothing outside it, so a version copies the
chapters that did not change from an earlier one.
"""

import math
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from soundfile import LibsndfileError

from studio.audio.blocks import BLOCK_S, SILENT_LUFS, LoudnessMeter, WaveformMeter, limit_blocks
from studio.audio.levels import db_to_amplitude, fade_edges, loudness, match_level
from studio.audio.long_files import read_blocks, write_blocks
from studio.audio.measurements import ACX_RATE, RmsMeter
from studio.audio.mixing import add_background_music, mix
from studio.audio.pauses import Span
from studio.audio.resampling import resample
from studio.audio.tempo import speed_up
from studio.core.events import Audio, Progress, ProgressCallback
from studio.engines.cache import library_versions
from studio.library.narration_records import LOUDNESS_TARGETS, MixedChapter, NarrationOptions, digest
from studio.library.narrations import StoredChapter
from studio.library.passages import PassageStore
from studio.library.take_records import OUTLINE_BARS
from studio.narration.music import NarrationMusic
from studio.narration.timeline import ChapterLayout, PassagePlacement

MUSIC_RATE = 44_100
BED_LU = -8.0  # the background music's level relative to the speech, before it is ducked
MAX_LOUDNESS_ERROR_LU = 0.3
MAX_PASSES = 4
NOISE_FLOOR_LUFS = -60.0  # a passage as quiet as this is not amplified
FULL_SCALE = 2**15  # of the library's 16-bit files


class _DamagedChapterError(Exception):
    """A chapter in an earlier version's file no longer has the samples that were written."""


@dataclass(frozen=True)
class _ChapterPlan:
    """All that decides the samples of one chapter."""

    layout: ChapterLayout
    clips: list[tuple[PassagePlacement, str]]  # with their names in the store, in the order of their starts
    intro: Audio | None
    frames: int
    key: str


class NarrationMixer:
    """Levels a narration's passages, mixes them with its music, and writes the result to a lossless file.

    It works a block at a time, so a whole chapter is never in memory.
    """

    def __init__(
        self,
        store: PassageStore,
        layouts: Sequence[ChapterLayout],
        names: Sequence[str | None],
        music: NarrationMusic,
        options: NarrationOptions,
    ) -> None:
        """`names` has each line's name in the store, or None for one that could not be spoken."""
        self._store = store
        self._music = music
        self._target = LOUDNESS_TARGETS[options.loudness]
        self._ceiling = db_to_amplitude(self._target.max_peak_db)
        has_music = bool(music.intro or music.bed)
        self._channels = 2 if has_music else 1
        if self._target.is_acx:
            self._rate = ACX_RATE
        else:
            self._rate = MUSIC_RATE if has_music else max(store.rate(name) for name in names if name)
        self._plans = [self._plan(layout, names, options) for layout in layouts]

    @property
    def keys(self) -> list[str]:
        """Each chapter's digest of all that decides its sound."""
        return [plan.key for plan in self._plans]

    def chapter_spans(self) -> list[Span]:
        """Return where each chapter lies in the file. Each starts on a whole frame."""
        spans = []
        start = 0
        for plan in self._plans:
            spans.append(Span(start / self._rate, (start + plan.frames) / self._rate))
            start += plan.frames
        return spans

    def write(
        self, path: Path, tags: Mapping[str, str], stored: Mapping[str, StoredChapter], on_progress: ProgressCallback
    ) -> tuple[tuple[MixedChapter, ...], list[int]]:
        """Write the file, and return its chapters and its waveform outline. Those that are `stored` are copied."""
        try:
            return self._write(path, tags, stored, on_progress)
        except (_DamagedChapterError, LibsndfileError):
            return self._write(path, tags, {}, on_progress)

    def _write(
        self, path: Path, tags: Mapping[str, str], stored: Mapping[str, StoredChapter], on_progress: ProgressCallback
    ) -> tuple[tuple[MixedChapter, ...], list[int]]:
        frames = sum(plan.frames for plan in self._plans)
        mixes: list[MixedChapter] = []

        def report(position: int = 0) -> None:
            on_progress(Progress("mix", "Mixing", min((sum(one.frames for one in mixes) + position) / frames, 1)))

        def blocks() -> Iterator[Audio]:
            for plan in self._plans:
                with tempfile.TemporaryFile(dir=path.parent) as spool:
                    earlier = stored.get(plan.key)
                    mixes.append(earlier.mix if earlier else self._mix_to_level(plan, spool, report))
                    for block in _read_stored(earlier) if earlier else self._read_spool(spool):
                        report()
                        yield block

        waveform = WaveformMeter(frames, OUTLINE_BARS)
        write_blocks(path, waveform.measure(blocks()), tags)
        return tuple(mixes), waveform.levels()

    def _plan(self, layout: ChapterLayout, names: Sequence[str | None], options: NarrationOptions) -> _ChapterPlan:
        placed = zip(layout.placements, names[layout.lines.start : layout.lines.stop], strict=True)
        clips = sorted(((placement, name) for placement, name in placed if name), key=lambda one: one[0].span.start_s)
        intro = self._music.intro if layout.lines.start == 0 else None
        frames = max(round(layout.seconds * self._rate), 1)
        key = digest(
            [(placement.span.start_s, placement.tempo, name) for placement, name in clips],
            (frames, self._rate, self._channels, options.loudness),
            (options.intro if intro else None, options.bed, layout.audible.start_s, layout.audible.end_s),
            library_versions(),
        )
        return _ChapterPlan(layout, clips, intro, frames, key)

    def _mix_to_level(self, plan: _ChapterPlan, spool: IO[bytes], report: Callable[[int], None]) -> MixedChapter:
        """Mix a chapter into the spool as 16-bit samples.

        Pauses and music shift the overall level, so the mix is measured and made again until it is on target.
        """
        level = self._target.lufs
        for _ in range(MAX_PASSES):
            loudness_meter, rms_meter = LoudnessMeter(), RmsMeter()
            checksum = 0
            spool.seek(0)
            for block in rms_meter.measure(loudness_meter.measure(self._mix_blocks(plan, level))):
                report(spool.tell() // (2 * self._channels))
                spool.write(content := _to_pcm(block))
                checksum = zlib.crc32(content, checksum)
            lufs = loudness_meter.lufs()
            shortfall = self._target.shortfall_db(lufs, rms_meter.rms_db())
            if abs(shortfall) <= MAX_LOUDNESS_ERROR_LU or lufs <= SILENT_LUFS:
                break
            level += shortfall
        return MixedChapter(key=plan.key, frames=plan.frames, lufs=round(lufs, 2), checksum=checksum)

    def _read_spool(self, spool: IO[bytes]) -> Iterator[Audio]:
        spool.seek(0)
        while content := spool.read(BLOCK_S * self._rate * 2 * self._channels):
            samples = np.frombuffer(content, np.int16).reshape(-1, self._channels).T
            yield Audio(samples / np.float32(FULL_SCALE), self._rate)

    def _mix_blocks(self, plan: _ChapterPlan, level: float) -> Iterator[Audio]:
        blocks = mix(self._timed_clips(plan, level), plan.frames / self._rate, self._rate, self._channels)
        if self._music.bed and plan.clips:
            audible = plan.layout.audible
            during = Span(audible.start_s + (plan.intro.seconds if plan.intro else 0), audible.end_s)
            bed = self._set_level(self._music.bed, level + BED_LU)
            blocks = add_background_music(blocks, bed, during, [placement.span for placement, _ in plan.clips])
        return limit_blocks(blocks, self._ceiling)

    def _timed_clips(self, plan: _ChapterPlan, level: float) -> Iterator[tuple[float, Audio]]:
        """Yield the intro and each passage at the given level, with its start time."""
        if plan.intro:
            yield plan.layout.audible.start_s, self._set_level(fade_edges(plan.intro), level)
        for placement, name in plan.clips:
            audio = speed_up(fade_edges(self._store.audio(name)), placement.tempo)
            yield placement.span.start_s, self._set_level(audio, level)

    def _set_level(self, audio: Audio, level: float) -> Audio:
        """Return the audio at the mix's sample rate, with the given loudness in LUFS."""
        audio = resample(audio, self._rate)
        level -= 10 * math.log10(self._channels / len(audio.samples))  # mono measures louder in a stereo mix
        return match_level(audio, level, loudness, self._ceiling) if loudness(audio) > NOISE_FLOOR_LUFS else audio


def _read_stored(chapter: StoredChapter) -> Iterator[Audio]:
    checksum = 0
    for block in read_blocks(chapter.path, chapter.start, chapter.mix.frames):
        checksum = zlib.crc32(_to_pcm(block), checksum)
        yield block
    if checksum != chapter.mix.checksum:
        raise _DamagedChapterError


def _to_pcm(block: Audio) -> bytes:
    return np.rint(block.samples.T * FULL_SCALE).astype(np.int16).tobytes()


def overall_lufs(mixes: Sequence[MixedChapter]) -> float:
    """Return the loudness of the chapters together, each weighted by its length. Silent ones do not count."""
    heard = [one for one in mixes if one.lufs > SILENT_LUFS] or mixes
    power = np.average([10 ** (one.lufs / 10) for one in heard], weights=[one.frames for one in heard])
    return round(10 * math.log10(power), 2)
