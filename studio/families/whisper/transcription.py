"""This module transcribes a recording window by window, and falls back where a result is doubtful."""

from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from studio.core.events import Audio, Event, Progress, Segment, SegmentsEvent
from studio.core.formatting import format_timestamp
from studio.families.whisper.config import WINDOW_S
from studio.families.whisper.decoding import EncodedWindow, Hypothesis, WindowDecoder
from studio.families.whisper.options import TranscribeOptions
from studio.families.whisper.segments import find_segments
from studio.families.whisper.windows import Window, WindowPacker
from studio.families.whisper.word_timing import time_tokens, time_words
from studio.speech.voice_activity import UtteranceFinder

# Whisper's makers judge a window by these three, and retry it at these temperatures.
MAX_COMPRESSION_RATIO = 2.4
MIN_AVG_LOGPROB = -1.0
MAX_NO_SPEECH_PROB = 0.6
TEMPERATURES = (0.2, 0.4, 0.6, 0.8, 1.0)

MAX_TOKEN_S = 2.5  # if one token takes longer than this, words were skipped
MIN_SPLIT_S = 6.0
RECENT_WINDOWS = 2  # their text prompts the next batch, so that names and terms keep their spelling
MAX_PROMPT_TEMPERATURE = 0.5
MAX_PROMPTED_TOKENS = 200  # a script that takes more for a window needs the room that a prompt would use
# A window has a language of its own only if it is this long and this sure. Others have that of the recording so far.
OWN_LANGUAGE_S, OWN_LANGUAGE_CHANCE = 5.0, 0.9


@dataclass(frozen=True)
class Attempt:
    """A hypothesis for a window, with the time at which each of its tokens starts."""

    hypothesis: Hypothesis
    token_starts_s: np.ndarray

    @property
    def is_silent(self) -> bool:
        return self.hypothesis.no_speech_prob > MAX_NO_SPEECH_PROB and self.is_unlikely

    @property
    def is_unlikely(self) -> bool:
        return self.hypothesis.avg_logprob < MIN_AVG_LOGPROB

    @property
    def loops(self) -> bool:
        return not self.hypothesis.has_ended or self.hypothesis.compression_ratio > MAX_COMPRESSION_RATIO

    @property
    def skips_speech(self) -> bool:
        return bool(np.diff(self.token_starts_s).max() > MAX_TOKEN_S)


class Transcription:
    """The transcription of one recording, which holds a batch of windows at a time."""

    def __init__(self, decoder: WindowDecoder, options: TranscribeOptions) -> None:
        self._decoder = decoder
        self._options = options
        self._frames = decoder.config.max_source_positions
        self._language_weights = defaultdict[str, float](float)
        self._progress = Progress("listen", "Listening to the recording", 0)
        self._recent = deque[Hypothesis](maxlen=RECENT_WINDOWS)

    def run(self, blocks: Iterable[Audio]) -> Iterator[Event]:
        """Transcribe mono 16 kHz audio that comes in blocks."""
        finder = UtteranceFinder(WINDOW_S, keep_all=not self._options.skip_silence)
        packer = WindowPacker()
        size = self._decoder.batch_size(self._frames)
        windows: list[Window] = []
        read_s = 0.0
        for block in blocks:
            read_s += block.seconds
            windows += packer.add(finder.add(block))
            if len(windows) >= size:
                yield from self._transcribe(windows[:size])
                del windows[:size]
                self._note_position(read_s)
            elif not windows:
                self._note_position(read_s)
            yield self._progress  # even in an hour of silence, so that Stop takes effect
        windows += [*packer.add(finder.finish()), *packer.finish()]
        for start in range(0, len(windows), size):
            yield from self._transcribe(windows[start : start + size])

    def _note_position(self, done_s: float) -> None:
        total_s = max(self._options.expected_s(), done_s)
        detail = f"{format_timestamp(done_s)} of {format_timestamp(total_s)}"
        self._progress = Progress("listen", self._progress.label, done_s / total_s, detail)

    def _transcribe(self, windows: Sequence[Window], languages: Sequence[str] = ()) -> Iterator[Event]:
        """Yield the windows' segments. A window in which Whisper loses its place is heard again in two halves."""
        encoded = []
        for window in windows:
            yield self._progress
            encoded.append(self._decoder.encode(window.samples(), self._frames))
        is_first_try = not languages
        languages = languages or self._choose_languages(windows, encoded)
        earlier = self._recent_text(languages) if is_first_try else ""  # a prompt can itself cause a loop
        attempts = yield from self._attempt(encoded, languages, self._options.temperature, earlier)
        for window, sound, attempt in zip(windows, encoded, attempts, strict=True):
            if attempt.is_silent:
                continue
            is_lost = attempt.loops or (attempt.skips_speech and self._options.skip_silence)
            if is_lost and window.seconds > MIN_SPLIT_S:
                halves = window.split()
                yield from self._transcribe(halves, [attempt.hypothesis.language] * len(halves))
                continue
            best = yield from self._retry_warmer(sound, attempt)
            if best.hypothesis.has_ended:  # what never ends at any temperature is a loop on noise
                yield SegmentsEvent(tuple(self._make_segments(window, best)))
            if len(best.hypothesis.tokens) > MAX_PROMPTED_TOKENS:
                self._recent.clear()
            elif not (best.loops or best.is_unlikely or best.hypothesis.temperature > MAX_PROMPT_TEMPERATURE):
                self._recent.append(best.hypothesis)

    def _recent_text(self, languages: Sequence[str]) -> str:
        """Return the latest text that Whisper was sure of, if it is in the language of every window."""
        return " ".join(hypothesis.text for hypothesis in self._recent if {hypothesis.language} == set(languages))

    def _choose_languages(self, windows: Sequence[Window], encoded: Sequence[EncodedWindow]) -> list[str]:
        if language := self._options.stated_language():
            return [self._options.card_language(language)] * len(windows)
        own: list[str | None] = []
        for window, sound in zip(windows, encoded, strict=True):
            chances = self._decoder.detect_language(sound)
            for code, chance in chances.items():
                self._language_weights[code] += chance * window.seconds
            likeliest = max(chances, key=chances.__getitem__)
            is_sure = window.seconds >= OWN_LANGUAGE_S and chances[likeliest] >= OWN_LANGUAGE_CHANCE
            own.append(likeliest if is_sure else None)
        usual = max(self._language_weights, key=self._language_weights.__getitem__)
        return [language or usual for language in own]

    def _attempt(
        self, encoded: Sequence[EncodedWindow], languages: Sequence[str], temperature: float, earlier: str = ""
    ) -> Generator[Progress, None, list[Attempt]]:
        options = self._options
        hypotheses = yield from self._decoder.decode(
            encoded,
            languages,
            self._progress,
            prompt=f"{earlier} {options.prompt}".strip(),
            beams=options.beams,
            temperature=temperature,
            seed=options.seed or 0,
        )
        return [
            Attempt(hypothesis, time_tokens(np.stack(hypothesis.queries), self._decoder.alignment_keys(sound)))
            for hypothesis, sound in zip(hypotheses, encoded, strict=True)
        ]

    def _retry_warmer(self, sound: EncodedWindow, first: Attempt) -> Generator[Progress, None, Attempt]:
        """Sample at rising temperatures until an attempt passes. If none does, return the likeliest."""
        attempts = [first]
        for temperature in (warmer for warmer in TEMPERATURES if warmer > first.hypothesis.temperature):
            if not (attempts[-1].loops or attempts[-1].is_unlikely):
                break
            attempts += yield from self._attempt([sound], [first.hypothesis.language], temperature)
        return max(attempts, key=lambda one: (one.hypothesis.has_ended, not one.loops, one.hypothesis.avg_logprob))

    def _make_segments(self, window: Window, attempt: Attempt) -> Iterator[Segment]:
        hypothesis = attempt.hypothesis
        words = self._decoder.vocabulary.split_words(hypothesis.tokens)
        timed = [window.place(word) for word in time_words(words, attempt.token_starts_s, window.phrases())]
        for part in find_segments(timed):
            yield Segment(
                text="".join(word.text for word in words[part]).strip(),
                start_s=timed[part][0].start_s,
                end_s=timed[part][-1].end_s,
                words=tuple(timed[part]),
                language=self._options.iso_language(hypothesis.language),
                tokens=tuple(hypothesis.tokens[words[part][0].first : words[part][-1].end]),
                avg_logprob=round(hypothesis.avg_logprob, 4),
                no_speech_prob=round(hypothesis.no_speech_prob, 4),
                compression_ratio=round(hypothesis.compression_ratio, 3),
                temperature=hypothesis.temperature,
            )
