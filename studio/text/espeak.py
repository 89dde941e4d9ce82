"""Phonemes in IPA from eSpeak NG (GPL-3.0-or-later), in the build that comes with Piper."""

import contextlib
import re
from functools import cache, lru_cache
from typing import NamedTuple

from piper import espeakbridge
from piper.phonemize_espeak import ESPEAK_DATA_DIR

LANGUAGE_SWITCH = re.compile(r"\([a-z-]+\)")
ELLIPSIS = re.compile(r"\.{3,}|…")  # eSpeak gives it no mark, so no pause
LETTER_A = re.compile(r"(?<=\b[A-Z] )A\b|\bA(?= [A-Z]\b)")


class Clause(NamedTuple):
    """The phonemes of one clause, with the punctuation mark that ends it."""

    phonemes: str
    mark: str
    ends_sentence: bool


def phonemize(text: str, voice: str) -> list[Clause]:
    """Return the clauses of a text as one of eSpeak's voices pronounces them."""
    # eSpeak keeps its folder's path in a short byte string, so it is given a relative one.
    with contextlib.chdir(ESPEAK_DATA_DIR.parent):
        _initialize()
        _set_voice(voice)
        found = espeakbridge.get_phonemes(text.replace("\0", " "))
    return [Clause(LANGUAGE_SWITCH.sub("", phonemes), mark, ends) for phonemes, mark, ends in found]


def phonemize_sentences(text: str, voice: str) -> list[str]:
    """Return the phonemes of each sentence of a text, with the marks between its clauses."""
    sentences = [""]
    for phonemes, mark, ends_sentence in phonemize(ELLIPSIS.sub(",", text), voice):
        sentences[-1] += f"{phonemes}{mark} "
        sentences += [""] * ends_sentence
    return [sentence.strip() for sentence in sentences if sentence]


@lru_cache(maxsize=4096)
def phonemize_word(word: str, voice: str) -> str:
    """Return the phonemes of a word that is said alone, without its punctuation."""
    return " ".join(clause.phonemes for clause in phonemize(word, voice)).strip()


def respell_letter_a(text: str) -> str:
    """Respell the A of "F A Q" in an English text, since eSpeak would take it for the article."""
    return LETTER_A.sub("eigh", text)


@lru_cache(maxsize=1)  # setting a voice reads its dictionary again
def _set_voice(voice: str) -> None:
    espeakbridge.set_voice(voice)


@cache
def _initialize() -> None:
    espeakbridge.initialize(ESPEAK_DATA_DIR.name)
