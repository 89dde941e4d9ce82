"""Cutting, from an ordinary recording, the few seconds that a model clones a voice from best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from studio.audio.levels import (
    PEAK_CEILING,
    apply_gain,
    fade_edges,
    normalize_loudness,
    peak,
    power_db,
    round_to_24_bits,
)
from studio.audio.pauses import FRAME_S, Span, find_phrases, frame_levels
from studio.core.errors import InputError
from studio.core.events import Audio

MIN_SPEECH_S = 1.0
MIN_EXCERPT_S, IDEAL_EXCERPT_S, MAX_EXCERPT_S = (
    3.0,
    7.0,
    10.0,
)  # GPT-SoVITS takes 3 to 10 s, and OmniVoice advises the same
LEAD_S, TAIL_S = 0.15, 0.3  # of the pauses on either side, which are kept
KEPT_SILENCE_S = 0.6  # at the ends of a recording that fits as it is
CLOSING_SILENCE_S = 0.08  # added after an excerpt that ends on sound: models would carry that sound into their own
SENTENCE_PAUSE_S = 0.5  # a pause this long counts as a sentence's end
MID_WORD_DB = -18.0  # a recording that ends louder than this, against its speech, was stopped in a word
SNAP_S = 0.3
MAX_MIXING_LOSS_DB = 2.0  # beyond this, one channel is dead or the two cancel
ROUNDING_NOISE = 1e-6
EXCERPT_LUFS = -21.01  # any other level would change what a stored recipe makes from its recording


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A levelled mono clip cut from a recording, which serves as a voice's reference audio."""

    audio: Audio
    span: Span  # of the recording
    whole: bool  # it has all of the recording's speech, so a transcript of that fits it
    warnings: tuple[str, ...]


def to_mono(audio: Audio) -> Audio:
    """Return mono audio with no DC offset, near full scale."""
    return round_to_24_bits(_normalize_peak(mix_channels(audio)))


def mix_channels(audio: Audio) -> Audio:
    """Return the mean of the channels with no DC offset, or the loudest channel if the mean would lose sound."""
    samples = audio.samples - audio.samples.mean(1, keepdims=True)
    mixed = Audio(samples.mean(0)[None], audio.rate)
    loudest = max((Audio(channel[None], audio.rate) for channel in samples), key=power_db)
    return mixed if power_db(mixed) >= power_db(loudest) - MAX_MIXING_LOSS_DB else loudest


class ExcerptCutter:
    """Cuts reference excerpts of up to 10 s from a mono recording, at pauses where it can."""

    def __init__(self, recording: Audio, name: str) -> None:
        """Find the recording's phrases, or raise InputError if it has too little speech. Messages call it `name`."""
        self._recording = recording
        self._name = name
        self._levels = frame_levels(recording)
        self._phrases = find_phrases(self._levels)
        self._stops_mid_word = self._levels[-4:].max() > MID_WORD_DB
        if not peak(recording) or self._speech_s(Span(0, recording.seconds)) < MIN_SPEECH_S:
            raise InputError(
                f"{name} has under {MIN_SPEECH_S:g} s of speech; a voice needs that, and 5 to 10 s is best."
            )

    def cut_best(self) -> Excerpt:
        """Return the whole recording if it fits, and otherwise its best run of phrases."""
        speech = self._padded_span(0, len(self._phrases) - 1)
        length_s = self._recording.seconds
        ends = Span(
            speech.start_s if speech.start_s > KEPT_SILENCE_S else 0,
            speech.end_s if length_s - speech.end_s > KEPT_SILENCE_S else length_s,
        )
        if ends.seconds <= MAX_EXCERPT_S - CLOSING_SILENCE_S and not self._stops_mid_word:
            return self._cut(ends)
        if scored := list(self._score_candidates()):
            return self._cut(max(scored, key=lambda pair: round(pair[0], 1))[1])
        return self._cut(self._span_to_quietest_frame(max(self._phrases, key=lambda phrase: phrase.seconds)))

    def cut_span(self, start_s: float | None, end_s: float | None = None, snap_s: float = SNAP_S) -> Excerpt:
        """Return the span that the user chose, with each end moved to a pause within `snap_s`.

        If an end is None, the excerpt is as long as fits.
        """
        length_s = self._recording.seconds
        max_s = MAX_EXCERPT_S - CLOSING_SILENCE_S
        if not (0 <= (start_s or 0) < length_s and (end_s is None or (start_s or 0) < end_s)):
            raise InputError(f"Choose a start from 0 to {length_s:.1f} s, and an end after it.")
        starts = [self._padded_span(index, index).start_s for index in range(len(self._phrases))]
        ends = [self._padded_span(index, index).end_s for index in range(len(self._phrases))]
        end_s = end_s and _snap(min(end_s, length_s), ends, snap_s)
        if start_s is None:
            earliest_s = max((end_s or 0) - max_s, 0)
            start_s = next((start for start in starts if 0 <= start - earliest_s < IDEAL_EXCERPT_S), earliest_s)
        start_s = _snap(start_s, starts, snap_s)
        latest_s = min(start_s + max_s, length_s)
        fitting = [end for end in ends if start_s + MIN_SPEECH_S < end <= latest_s]
        span = Span(start_s, max(fitting, default=latest_s) if end_s is None or end_s > latest_s else end_s)
        if self._speech_s(span) < MIN_SPEECH_S:
            raise InputError(f"That part of {self._name} has under {MIN_SPEECH_S:g} s of speech; choose a longer one.")
        excerpt = self._cut(span)
        if end_s is None or end_s == span.end_s:
            return excerpt
        warning = f"An excerpt lasts up to {MAX_EXCERPT_S:g} s, so this one ends at {span.end_s:.1f} s."
        return replace(excerpt, warnings=(warning, *excerpt.warnings))

    def _score_candidates(self) -> Iterator[tuple[float, Span]]:
        """Yield each run of phrases that fits, scored for whole sentences, little silence and a good length."""
        complete = len(self._phrases) - self._stops_mid_word
        for first in range(complete):
            for last in range(first, complete):
                if (span := self._padded_span(first, last)).seconds > MAX_EXCERPT_S - CLOSING_SILENCE_S:
                    break
                if (speech_s := sum(phrase.seconds for phrase in self._phrases[first : last + 1])) >= MIN_SPEECH_S:
                    stops = sum(min(self._pause_before(index) / SENTENCE_PAUSE_S, 1) for index in (first, last + 1))
                    yield stops + 2 * speech_s / span.seconds + 4 * min(speech_s / (0.8 * IDEAL_EXCERPT_S), 1), span

    def _span_to_quietest_frame(self, phrase: Span) -> Span:
        """Return a span for speech that has no pause. It ends at the quietest moment near the maximum length."""
        start_s = max(phrase.start_s - LEAD_S, 0)
        end_s = min(start_s + MAX_EXCERPT_S - CLOSING_SILENCE_S, self._recording.seconds)
        first, last = (int(seconds / FRAME_S) for seconds in (start_s + 0.7 * (end_s - start_s), end_s))
        return Span(start_s, float(first + self._levels[first:last].argmin()) * FRAME_S)

    def _pause_before(self, index: int) -> float:
        if index in (0, len(self._phrases)):
            return SENTENCE_PAUSE_S * 2
        return self._phrases[index].start_s - self._phrases[index - 1].end_s

    def _padded_span(self, first: int, last: int) -> Span:
        """Return the span of the phrases from `first` to `last`, with a little of the pause on each side."""
        start_s = self._phrases[first].start_s - min(LEAD_S, self._pause_before(first) / 2)
        end_s = self._phrases[last].end_s + min(TAIL_S, self._pause_before(last + 1) * 2 / 3)
        return Span(max(start_s, 0), min(end_s, self._recording.seconds))

    def _speech_s(self, span: Span) -> float:
        return sum(max(min(one.end_s, span.end_s) - max(one.start_s, span.start_s), 0) for one in self._phrases)

    def _cut(self, span: Span) -> Excerpt:
        rate = self._recording.rate
        samples = self._recording.samples[:, round(span.start_s * rate) : round(span.end_s * rate)]
        clip = normalize_loudness(_normalize_peak(fade_edges(Audio(samples, rate))), EXCERPT_LUFS)

        ends_on_sound = any(one.start_s < span.end_s < one.end_s + CLOSING_SILENCE_S for one in self._phrases)
        closing_silence = round(CLOSING_SILENCE_S * rate) if ends_on_sound else 0
        padding = max(closing_silence, round(MIN_EXCERPT_S * rate) + 1 - clip.samples.size)
        audio = round_to_24_bits(Audio(np.pad(clip.samples, ((0, 0), (0, padding))), rate))

        warnings = []
        if any(one.start_s < edge < one.end_s for one in self._phrases for edge in (span.start_s, span.end_s)):
            warnings.append("The excerpt is not cut at a pause, so check that it holds whole words.")
        if span.seconds < MIN_EXCERPT_S:
            warnings.append(f"The excerpt lasts only {span.seconds:.1f} s; 5 to 10 s of speech clones better.")
        has_all_speech = span.start_s <= self._phrases[0].start_s and self._phrases[-1].end_s <= span.end_s + FRAME_S
        return Excerpt(audio, span, has_all_speech and not self._stops_mid_word, tuple(warnings))


def _normalize_peak(audio: Audio) -> Audio:
    """Scale the peak to the ceiling. Audio that is only rounding noise becomes silence."""
    highest = peak(audio)
    return apply_gain(audio, PEAK_CEILING / highest if highest > ROUNDING_NOISE else 0)


def _snap(seconds: float, targets: list[float], max_distance_s: float) -> float:
    nearest = min(targets, key=lambda target: abs(target - seconds), default=seconds)
    return nearest if abs(nearest - seconds) <= max_distance_s else seconds
