"""This module mixes a narration's passages and music into one audio file, at the requested loudness."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from studio.audio.blocks import SILENT_LUFS, LoudnessMeter, limit_blocks, waveform_bars_of_blocks
from studio.audio.levels import fade_edges, loudness, match_level
from studio.audio.long_files import read_blocks, write_blocks
from studio.audio.mixing import add_background_music, mix
from studio.audio.pauses import Span
from studio.audio.resampling import resample
from studio.audio.tempo import speed_up
from studio.core.events import Audio, Progress, ProgressCallback
from studio.library.narration_records import LOUDNESS_TARGETS, Loudness
from studio.library.passages import PassageStore
from studio.library.take_records import OUTLINE_BARS
from studio.narration.timeline import PassagePlacement

MUSIC_RATE = 44_100
BED_LU = -8.0  # the background music's level relative to the speech, before it is ducked
AFTER_INTRO_S = 0.5  # silence between the intro and the first words
BED_LEAD_S = 3.0  # background music before the first words
BED_TAIL_S = 3.0  # and after the last
MAX_LOUDNESS_ERROR_LU = 0.3
MAX_PASSES = 3
NOISE_FLOOR_LUFS = -60.0  # a passage as quiet as this is not amplified


@dataclass(frozen=True)
class NarrationMusic:
    """A narration's optional music: an intro that plays first, and a bed that plays under the speech."""

    intro: Audio | None = None
    bed: Audio | None = None

    @property
    def intro_s(self) -> float:
        return self.intro.seconds if self.intro else 0

    @property
    def speech_start_s(self) -> float:
        """The time at which the first words begin."""
        if self.bed:
            return self.intro_s + BED_LEAD_S
        return self.intro_s + AFTER_INTRO_S if self.intro else 0


class NarrationMixer:
    """Levels a narration's passages, mixes them with its music, and writes the result to a lossless file.

    It works a block at a time, so a whole book is never in memory.
    """

    def __init__(
        self,
        store: PassageStore,
        clips: Sequence[tuple[PassagePlacement, str]],
        music: NarrationMusic,
        seconds: float,
        preset: Loudness,
    ) -> None:
        """`clips` has each passage's placement and its name in the store, in the order of their start times."""
        self._store = store
        self._clips = clips
        self._music = music
        self._seconds = seconds
        self._target_lufs, max_peak_db = LOUDNESS_TARGETS[preset]
        self._ceiling = 10 ** (max_peak_db / 20)
        has_music = bool(music.intro or music.bed)
        self._channels = 2 if has_music else 1
        self._rate = MUSIC_RATE if has_music else max(store.rate(name) for _, name in clips)

    def write(self, path: Path, tags: Mapping[str, str], on_progress: ProgressCallback) -> tuple[float, list[int]]:
        """Write the mix, and return its loudness and waveform outline.

        Pauses and music shift the overall loudness, so the mix is measured and written again until it is on target.
        """
        level = self._target_lufs
        for _ in range(MAX_PASSES):
            meter = LoudnessMeter()
            write_blocks(path, self._report_progress(meter.measure(self._mix_blocks(level)), on_progress), tags)
            shortfall = self._target_lufs - meter.lufs()
            if abs(shortfall) <= MAX_LOUDNESS_ERROR_LU or meter.lufs() <= SILENT_LUFS:
                break
            level += shortfall
        outline = waveform_bars_of_blocks(read_blocks(path), round(self._seconds * self._rate), OUTLINE_BARS)
        return round(meter.lufs(), 2), outline

    def _mix_blocks(self, level: float) -> Iterator[Audio]:
        blocks = mix(self._timed_clips(level), self._seconds, self._rate, self._channels)
        if self._music.bed:
            bed = self._set_level(self._music.bed, level + BED_LU)
            speech = [placement.span for placement, _ in self._clips]
            blocks = add_background_music(blocks, bed, Span(self._music.intro_s, self._seconds), speech)
        return limit_blocks(blocks, self._ceiling)

    def _timed_clips(self, level: float) -> Iterator[tuple[float, Audio]]:
        """Yield the intro and each passage at the given level, with its start time."""
        if self._music.intro:
            yield 0, self._set_level(fade_edges(self._music.intro), level)
        for placement, name in self._clips:
            audio = speed_up(fade_edges(self._store.audio(name)), placement.tempo)
            yield placement.span.start_s, self._set_level(audio, level)

    def _set_level(self, audio: Audio, level: float) -> Audio:
        """Return the audio at the mix's sample rate, with the given loudness in LUFS."""
        audio = resample(audio, self._rate)
        level -= 10 * math.log10(self._channels / len(audio.samples))  # mono measures louder in a stereo mix
        return match_level(audio, level, loudness, self._ceiling) if loudness(audio) > NOISE_FLOOR_LUFS else audio

    def _report_progress(self, blocks: Iterator[Audio], on_progress: ProgressCallback) -> Iterator[Audio]:
        done_s = 0.0
        for block in blocks:
            on_progress(Progress("mix", "Mixing", done_s / self._seconds))
            done_s += block.seconds
            yield block
