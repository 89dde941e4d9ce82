"""Proof-listening, which checks from the sound and its transcript that a passage was spoken as it was written."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np
import regex

from studio.audio.levels import peak
from studio.audio.pauses import FRAME_S, find_phrases, frame_levels
from studio.core.events import Audio
from studio.core.formatting import join_words, shorten
from studio.text.passages import Passage, PassageRules, estimate_speech_s
from studio.text.reading import prepare_speech

SILENT_PEAK = 10 ** (-50 / 20)
MIN_SPEECH_S = 0.1

# A passage is flagged past any of these thresholds. benchmarks/proofing.py has the set that they were chosen on.
MIN_LENGTH_RATIO = 0.55  # of the length that the words suggest; the range is wide, since voices differ
MAX_LENGTH_RATIO = 1.7
LENGTH_SLACK_S = 0.6
MAX_GAP_S = 0.9
STEADY_S, STEADY_DB, LOUD_DB = 0.4, 4.0, -20.0  # speech never stays so level and loud for so long
MAX_END_LEVEL_DB = -14.0  # of the last frames, relative to the speech
MAX_MISSING_S = 0.45  # words are measured by how long they take to say
MAX_EXTRA_S = 0.5
MAX_MISSING_AT_AN_END_S = 0.3
MAX_MISHEARD_SHARE, MAX_MISHEARD_S = 0.3, 0.6

# A passage that is longer than expected is transcribed in parts.
SPLIT_LENGTH_RATIO = 1.03
MIN_SPLIT_GAP_S = 0.15
MIN_PART_S = 0.7

# In other languages Whisper-base misspells too much for more than the amount of speech to be compared.
WELL_TRANSCRIBED = ("en", "de", "es", "fr", "it", "nl", "pl", "pt", "ru", "zh")
OTHER_LANGUAGE_LEEWAY = 0.35


@dataclass(frozen=True)
class ProofResult:
    """The faults that proof-listening found in one passage. It passed if there are none."""

    faults: tuple[str, ...] = ()
    doubt: float = 0.0  # the sum of the faults' scores, for choosing among attempts
    heard: str | None = None  # the transcript

    def __str__(self) -> str:
        heard = f", and Whisper heard {shorten(self.heard, 80)!r}" if self.heard else ""
        return f"it is flagged as {join_words(self.faults)}{heard}."


SILENT_RESULT = ProofResult(("silent",), 1000.0)
FaultScore = tuple[str, float]  # a fault, and its score as a multiple of its threshold


def split_for_transcription(audio: Audio, passage: Passage, speed: float) -> list[Audio]:
    """Split a passage that runs long at its pauses, because Whisper writes a repeated phrase down only once."""
    edges_s = [0.0]
    if audio.seconds > SPLIT_LENGTH_RATIO * passage.seconds / speed:
        for before, after in pairwise(find_phrases(frame_levels(audio))):
            middle_s = (before.end_s + after.start_s) / 2
            is_wide = after.start_s - before.end_s >= MIN_SPLIT_GAP_S
            if is_wide and min(middle_s - edges_s[-1], audio.seconds - middle_s) >= MIN_PART_S:
                edges_s.append(middle_s)
    cuts = [round(seconds * audio.rate) for seconds in edges_s[1:]]
    return [Audio(samples, audio.rate) for samples in np.split(audio.samples, cuts, axis=1)]


def proof_passage(audio: Audio, passage: Passage, speed: float, heard: str | None) -> ProofResult:
    """Look for faults in audio that has no silence at its ends. With no transcript, only the sound is checked."""
    if audio.seconds < MIN_SPEECH_S or peak(audio) < SILENT_PEAK:
        return SILENT_RESULT
    findings = list(_check_sound(audio, passage.seconds / speed, speed))
    if heard is not None:
        # A name that was respelled is still written by Whisper in the usual way.
        readings = [list(_check_words(text, heard, passage.language)) for text in (passage.spoken, passage.written)]
        findings += min(readings, key=lambda found: max(score for _, score in found))
    faults = [(fault, score) for fault, score in findings if score > 1]
    return ProofResult(tuple(dict(faults)), round(sum(score for _, score in faults), 3), heard)


def _check_sound(audio: Audio, expected_s: float, speed: float) -> Iterator[FaultScore]:
    levels = frame_levels(audio)
    yield "too short", (MIN_LENGTH_RATIO * expected_s - LENGTH_SLACK_S / 2) / audio.seconds
    yield "too long", audio.seconds / (MAX_LENGTH_RATIO * expected_s + LENGTH_SLACK_S)
    gaps_s = [after.start_s - before.end_s for before, after in pairwise(find_phrases(levels))]
    yield "partly silent", max(gaps_s, default=0) * min(speed, 1) / MAX_GAP_S
    if len(levels) >= (width := round(STEADY_S / min(speed, 1) / FRAME_S)):
        windows = np.lib.stride_tricks.sliding_window_view(levels, width)
        spreads = np.ptp(windows[windows.min(axis=1) > LOUD_DB], axis=1)
        yield "noisy", min(STEADY_DB / max(float(spreads.min(initial=np.inf)), 0.1), 3)
    yield "cut short", 1 + float(levels[-2:].max() - MAX_END_LEVEL_DB) / 20


def _check_words(text: str, heard: str, language: str) -> Iterator[FaultScore]:
    wanted, got = _comparable_letters(text, language), _comparable_letters(heard, language)
    missing_s = _missing_s(wanted, got)
    leeway_s = 0 if language in WELL_TRANSCRIBED else OTHER_LANGUAGE_LEEWAY * estimate_speech_s(wanted)
    yield "missing words", missing_s / (MAX_MISSING_S + leeway_s)
    yield "repeated or extra words", -missing_s / (MAX_EXTRA_S + leeway_s)
    if language in WELL_TRANSCRIBED:
        runs = SequenceMatcher(None, wanted, got, autojunk=False).get_matching_blocks()
        if sure := [run for run in runs if run.size > 1]:
            first, last = sure[0], sure[-1]
            yield "missing words", _missing_s(wanted[: first.a], got[: first.b]) / MAX_MISSING_AT_AN_END_S
            yield "cut short", _missing_s(wanted[last.a :], got[last.b :]) / MAX_MISSING_AT_AN_END_S
        same = sum(run.size for run in runs)
        shorter = min(wanted, got, key=len)
        misheard_s = estimate_speech_s(shorter) * (1 - same / max(len(shorter), 1))
        yield "other words", misheard_s / max(MAX_MISHEARD_SHARE * estimate_speech_s(wanted), MAX_MISHEARD_S)


def _missing_s(wanted: str, got: str) -> float:
    return estimate_speech_s(wanted) - estimate_speech_s(got)


def _comparable_letters(text: str, language: str) -> str:
    """Return the text without accents, spaces or punctuation. Numbers are spelled out, since Whisper writes digits."""
    words = " ".join(passage.spoken for passage in prepare_speech(text, language, PassageRules()).passages)
    if language == "zh":  # by sound: Whisper picks among homophones, and between both sets of characters
        from pypinyin import lazy_pinyin

        words = "".join(lazy_pinyin(words))
    plain = regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFKD", words.casefold()))
    return regex.sub(r"[^\p{L}\p{M}\p{N}]", "", unicodedata.normalize("NFC", plain))
