"""Whether a passage was spoken as it was written, from its sound and from what a listener heard."""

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

SILENT_PEAK, MIN_S = 10 ** (-50 / 20), 0.1
# Each of these is the measure at which doubt begins. benchmarks/proofing.py has the set that they were chosen on.
FASTEST, SLOWEST, SLACK_S = 0.55, 1.7, 0.6  # of the length that the words suggest; wide, since voices differ
MAX_GAP_S = 0.9
STEADY_S, STEADY_DB, LOUD_DB = 0.4, 4.0, -20.0  # speech is never level for so long
ABRUPT_DB = -14.0  # at the very end, under the speech
RUNS_LONG, PARTING_GAP_S, MIN_PART_S = 1.03, 0.15, 0.7
MISSING_S, EXTRA_S = 0.45, 0.5  # of words
MISSING_AT_AN_END_S = 0.3
MISHEARD_SHARE, MISHEARD_S = 0.3, 0.6
# In other languages Whisper-base misspells too much for more than the amount of speech to be compared.
WELL_HEARD = ("en", "de", "es", "fr", "it", "nl", "pl", "pt", "ru", "zh")
ROUGH_SHARE = 0.35


@dataclass(frozen=True)
class ProofResult:
    faults: tuple[str, ...] = ()
    doubt: float = 0.0  # for choosing among attempts
    heard: str | None = None

    def __str__(self) -> str:
        heard = f", and Whisper heard {shorten(self.heard, 80)!r}" if self.heard else ""
        return f"it is flagged as {join_words(self.faults)}{heard}."


SILENT_RESULT = ProofResult(("silent",), 1000.0)
Finding = tuple[str, float]  # a fault, and its measure as a multiple of its threshold


def split_for_transcription(audio: Audio, passage: Passage, speed: float) -> list[Audio]:
    """Whisper writes down only once what it hears twice in a row, so a passage that runs long is heard by phrases."""
    edges_s = [0.0]
    if audio.seconds > RUNS_LONG * passage.seconds / speed:
        for before, after in pairwise(find_phrases(frame_levels(audio))):
            middle_s = (before.end_s + after.start_s) / 2
            is_wide = after.start_s - before.end_s >= PARTING_GAP_S
            if is_wide and min(middle_s - edges_s[-1], audio.seconds - middle_s) >= MIN_PART_S:
                edges_s.append(middle_s)
    cuts = [round(seconds * audio.rate) for seconds in edges_s[1:]]
    return [Audio(samples, audio.rate) for samples in np.split(audio.samples, cuts, axis=1)]


def proof_passage(audio: Audio, passage: Passage, speed: float, heard: str | None) -> ProofResult:
    """`audio` has no silence at its ends. With nothing `heard`, only the sound is checked."""
    if audio.seconds < MIN_S or peak(audio) < SILENT_PEAK:
        return SILENT_RESULT
    findings = list(_in_the_sound(audio, passage.seconds / speed, speed))
    if heard is not None:
        # A name that was respelled is still written by Whisper in the usual way.
        readings = [list(_in_the_words(text, heard, passage.language)) for text in (passage.spoken, passage.written)]
        findings += min(readings, key=lambda found: max(measure for _, measure in found))
    faults = [(fault, measure) for fault, measure in findings if measure > 1]
    return ProofResult(tuple(dict(faults)), round(sum(measure for _, measure in faults), 3), heard)


def _in_the_sound(audio: Audio, expected_s: float, speed: float) -> Iterator[Finding]:
    levels = frame_levels(audio)
    yield "too short", (FASTEST * expected_s - SLACK_S / 2) / audio.seconds
    yield "too long", audio.seconds / (SLOWEST * expected_s + SLACK_S)
    gaps_s = [after.start_s - before.end_s for before, after in pairwise(find_phrases(levels))]
    yield "partly silent", max(gaps_s, default=0) * min(speed, 1) / MAX_GAP_S
    if len(levels) >= (width := round(STEADY_S / min(speed, 1) / FRAME_S)):
        windows = np.lib.stride_tricks.sliding_window_view(levels, width)
        spreads = np.ptp(windows[windows.min(axis=1) > LOUD_DB], axis=1)
        yield "noisy", min(STEADY_DB / max(float(spreads.min(initial=np.inf)), 0.1), 3)
    yield "cut short", 1 + float(levels[-2:].max() - ABRUPT_DB) / 20


def _in_the_words(text: str, heard: str, language: str) -> Iterator[Finding]:
    wanted, got = _letters(text, language), _letters(heard, language)
    lacking_s = _lacking_s(wanted, got)
    leeway_s = 0 if language in WELL_HEARD else ROUGH_SHARE * estimate_speech_s(wanted)
    yield "missing words", lacking_s / (MISSING_S + leeway_s)
    yield "repeated or extra words", -lacking_s / (EXTRA_S + leeway_s)
    if language in WELL_HEARD:
        runs = SequenceMatcher(None, wanted, got, autojunk=False).get_matching_blocks()
        if sure := [run for run in runs if run.size > 1]:
            first, last = sure[0], sure[-1]
            yield "missing words", _lacking_s(wanted[: first.a], got[: first.b]) / MISSING_AT_AN_END_S
            yield "cut short", _lacking_s(wanted[last.a :], got[last.b :]) / MISSING_AT_AN_END_S
        same = sum(run.size for run in runs)
        shorter = min(wanted, got, key=len)
        misheard_s = estimate_speech_s(shorter) * (1 - same / max(len(shorter), 1))
        yield "other words", misheard_s / max(MISHEARD_SHARE * estimate_speech_s(wanted), MISHEARD_S)


def _lacking_s(wanted: str, got: str) -> float:
    return estimate_speech_s(wanted) - estimate_speech_s(got)


def _letters(text: str, language: str) -> str:
    """With figures spelled out, since Whisper writes digits, and with no accents, spaces or marks."""
    words = " ".join(passage.spoken for passage in prepare_speech(text, language, PassageRules()).passages)
    if language == "zh":  # by sound: Whisper picks among homophones, and between both sets of characters
        from pypinyin import lazy_pinyin

        words = "".join(lazy_pinyin(words))
    plain = regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFKD", words.casefold()))
    return regex.sub(r"[^\p{L}\p{M}\p{N}]", "", unicodedata.normalize("NFC", plain))
