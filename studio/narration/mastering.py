"""The finished sound: passages at one level in their places, with any music, at the loudness that was asked for."""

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
from studio.narration.timeline import Placement

MUSIC_RATE = 44_100
BED_LU = -8.0  # against the speech, before it is ducked
AFTER_INTRO_S, BED_LEAD_S, BED_TAIL_S = 0.5, 3.0, 3.0
CLOSE_ENOUGH_LU, MAX_PASSES = 0.3, 3
HISS_LUFS = -60.0  # a passage as quiet as this is not raised


@dataclass(frozen=True)
class Music:
    intro: Audio | None = None
    bed: Audio | None = None

    @property
    def intro_s(self) -> float:
        return self.intro.seconds if self.intro else 0

    @property
    def lead_s(self) -> float:
        """Until the first words."""
        return self.intro_s + (BED_LEAD_S if self.bed else AFTER_INTRO_S if self.intro else 0)


@dataclass
class Master:
    store: PassageStore
    sounds: Sequence[tuple[Placement, str]]  # with each passage's name, in the order of their starts
    music: Music
    seconds: float
    preset: Loudness

    def __post_init__(self) -> None:
        has_music = bool(self.music.intro or self.music.bed)
        self._channels = 2 if has_music else 1
        self._rate = MUSIC_RATE if has_music else max(self.store.rate(name) for _, name in self.sounds)
        self._ceiling = 10 ** (LOUDNESS_TARGETS[self.preset][1] / 20)

    def write(self, path: Path, tags: Mapping[str, str], report: ProgressCallback) -> tuple[float, list[int]]:
        """Return the loudness and the outline. Pauses and music move the loudness, so it may take another pass."""
        level = target = LOUDNESS_TARGETS[self.preset][0]
        for _ in range(MAX_PASSES):
            meter = LoudnessMeter()
            write_blocks(path, self._watched(meter.measure(self._blocks(level)), report), tags)
            if abs(shortfall := target - meter.lufs()) <= CLOSE_ENOUGH_LU or meter.lufs() <= SILENT_LUFS:
                break
            level += shortfall
        return round(meter.lufs(), 2), waveform_bars_of_blocks(
            read_blocks(path), round(self.seconds * self._rate), OUTLINE_BARS
        )

    def _blocks(self, level: float) -> Iterator[Audio]:
        blocks = mix(self._levelled(level), self.seconds, self._rate, self._channels)
        if self.music.bed:
            speech = [place.span for place, _ in self.sounds]
            during = Span(self.music.intro_s, self.seconds)
            blocks = add_background_music(blocks, self._at(self.music.bed, level + BED_LU), during, speech)
        return limit_blocks(blocks, self._ceiling)

    def _levelled(self, level: float) -> Iterator[tuple[float, Audio]]:
        if self.music.intro:
            yield 0, self._at(fade_edges(self.music.intro), level)
        for place, name in self.sounds:
            yield place.span.start_s, self._at(speed_up(fade_edges(self.store.audio(name)), place.tempo), level)

    def _at(self, audio: Audio, level: float) -> Audio:
        audio = resample(audio, self._rate)
        level -= 10 * math.log10(self._channels / len(audio.samples))  # mono meters higher in a stereo mix
        return match_level(audio, level, loudness, self._ceiling) if loudness(audio) > HISS_LUFS else audio

    def _watched(self, blocks: Iterator[Audio], report: ProgressCallback) -> Iterator[Audio]:
        done_s = 0.0
        for block in blocks:
            report(Progress("mix", "Mixing", done_s / self.seconds))
            done_s += block.seconds
            yield block
