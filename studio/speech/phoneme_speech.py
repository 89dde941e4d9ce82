"""The loop that speaks a text with a model that takes phonemes and tells how long each lasts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from studio.core.errors import InputError
from studio.core.events import Audio, Event, Progress, WordTime, WordTimesEvent
from studio.speech.built_in import BuiltInVoiceOptions
from studio.text.languages import language_name
from studio.text.passages import Passage
from studio.text.word_times import as_written, locate_words, split_words

PAUSE_S = 0.2  # between the sentences that a phonemiser finds in one passage, or in a raw text
MAX_PHONEMES = 400  # about 20 s; the models learnt from shorter clips, and slur far beyond that


class Phonemiser(Protocol):
    """Turns text into the phonemes that one voice was trained on."""

    def sentences(self, text: str) -> list[str]:
        """Return the phonemes of each sentence, with its punctuation."""

    def word(self, word: str) -> str:
        """Return the phonemes of a word said alone. They only serve to find the word in its sentence."""


@dataclass(frozen=True, eq=False)
class SpokenPhonemes:
    """The sound of a string of phonemes, with the time at which each of its characters starts."""

    audio: Audio
    starts_s: np.ndarray  # with one more time, at which the last character ends


Say = Callable[[str], SpokenPhonemes]  # it runs a model on one sentence's phonemes


def speak_phonemes(options: BuiltInVoiceOptions, raw: bool, phonemiser: Phonemiser, say: Say) -> Iterator[Event]:
    """Yield the times of each passage's words, and then its audio. A raw text is one passage, and is not timed."""
    whole_text = Passage(options.text, options.text, options.text_language(), 0, PAUSE_S)
    passages = [whole_text] if raw else options.reading().passages
    sentences = [_split_into_sentences(phonemiser, passage) for passage in passages]
    if not (total := sum(len(sentence) for own in sentences for sentence in own)):
        language = language_name(options.text_language())
        raise InputError(f"The voice found nothing it can say in this text; write it in {language} words.")
    done = 0
    for number, (passage, own) in enumerate(zip(passages, sentences, strict=True), 1):
        pieces = []
        for sentence in own:
            yield Progress("speak", "Speaking", done / total, f"sentence {number} of {len(passages)}")
            pieces.append(say(sentence))
            done += len(sentence)
        if pieces:
            spoken = _join(pieces, PAUSE_S / options.speed, passage.pause_s / options.speed)
            if not raw:
                yield WordTimesEvent(_time_words(passage, " ".join(own), spoken.starts_s, phonemiser))
            yield spoken.audio


def split_long_sentence(sentence: str) -> Iterator[str]:
    """Yield an overlong sentence in pieces, cut after a clause if there is one, or else after a word."""
    while len(sentence) > MAX_PHONEMES:
        head = sentence[:MAX_PHONEMES]
        cut = max(head.rfind(mark, MAX_PHONEMES // 4) for mark in ",;:") + 1 or head.rfind(" ") + 1 or MAX_PHONEMES
        yield sentence[:cut].strip()
        sentence = sentence[cut:]
    yield sentence.strip()


def _split_into_sentences(phonemiser: Phonemiser, passage: Passage) -> list[str]:
    pieces = (piece for sentence in phonemiser.sentences(passage.spoken) for piece in split_long_sentence(sentence))
    return [piece for piece in pieces if any(map(str.isalpha, piece))]


def _join(pieces: Sequence[SpokenPhonemes], gap_s: float, pause_s: float) -> SpokenPhonemes:
    """Join sentences as if a space stood between their phonemes, and add the pause that follows the last."""
    rate = pieces[0].audio.rate
    samples = []
    starts_s = []
    before_s = 0.0
    for piece in pieces:
        silence = round(rate * (pause_s if piece is pieces[-1] else gap_s))
        samples.append(np.pad(piece.audio.samples, ((0, 0), (0, silence))))
        starts_s.append(piece.starts_s + before_s)
        before_s += samples[-1].shape[1] / rate
    return SpokenPhonemes(Audio(np.concatenate(samples, axis=1), rate), np.concatenate(starts_s))


def _time_words(passage: Passage, phonemes: str, starts_s: np.ndarray, phonemiser: Phonemiser) -> tuple[WordTime, ...]:
    words = split_words(passage.spoken)
    spans = locate_words([phonemiser.word(word) for word in words], phonemes)
    times_s = starts_s.round(3).tolist()
    spoken = [WordTime(word, times_s[start], times_s[end]) for word, (start, end) in zip(words, spans, strict=True)]
    return as_written(passage.written, spoken)
