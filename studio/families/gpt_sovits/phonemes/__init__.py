"""Turns text into the phoneme ids that GPT-SoVITS was trained on.

Each language is a module with `normalize` (text to text) and `pronounce` (that text to symbols). Their dictionaries are
large, so a module is imported when its language is first met.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module

from studio.families.gpt_sovits.phonemes.mixing import (
    LANGUAGES,
    normalize_characters,
    split_by_language,
    unreadable_words,
)
from studio.families.gpt_sovits.phonemes.splitting import add_end_mark, split_sentences
from studio.families.gpt_sovits.phonemes.symbols import MARKS, symbol_ids

__all__ = [
    "LANGUAGES",
    "LanguageRun",
    "add_end_mark",
    "has_mandarin",
    "phonemize",
    "split_sentences",
    "unreadable_words",
]

MODULES = {"en": "english", "zh": "mandarin", "ja": "japanese", "ko": "korean", "yue": "cantonese"}
MIN_PHONEMES = 6  # the model tends to skip a shorter sentence, unless a pause leads into it
MAX_BERT_CHARACTERS = 510


@dataclass(frozen=True)
class LanguageRun:
    """A stretch of a sentence in one language, with its phoneme ids."""

    language: str
    text: str  # normalised; for Mandarin, BERT's input
    ids: list[int]
    word2ph: list[int] | None  # for Mandarin, how many ids each character of `text` has


def phonemize(sentence: str, language: str) -> list[LanguageRun]:
    """Return the sentence's phonemes, in one run for each change of language."""
    runs = _phonemize_runs(sentence, language)
    return runs if sum(len(run.ids) for run in runs) >= MIN_PHONEMES else _phonemize_runs(f".{sentence}", language)


def has_mandarin(text: str, language: str) -> bool:
    """Return whether the text needs BERT, either whole or cut into sentences."""
    pieces = [add_end_mark(text, language), *split_sentences(text, language)]
    return any(spoken_in == "zh" for piece in pieces for spoken_in, _ in split_by_language(piece, language))


def phonemize_language(text: str, language: str) -> Iterator[LanguageRun]:
    """Phonemise text in one language. It gives one run, unless there is nothing to say or more than BERT takes."""
    module = import_module(f"{__name__}.{MODULES[language]}")
    text = module.normalize(normalize_characters(text))
    if language == "zh":
        for part in re.findall(f".{{1,{MAX_BERT_CHARACTERS}}}", text):
            yield LanguageRun(
                language, part, symbol_ids(module.pronounce(part)), [1 if sign in MARKS else 2 for sign in part]
            )
    elif ids := symbol_ids(module.pronounce(text)):
        yield LanguageRun(language, text, ids, None)


def _phonemize_runs(sentence: str, language: str) -> list[LanguageRun]:
    return [
        run for spoken_in, text in split_by_language(sentence, language) for run in phonemize_language(text, spoken_in)
    ]
