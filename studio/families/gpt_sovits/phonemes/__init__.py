"""Text as the phoneme ids that GPT-SoVITS was trained on.

Each language is a module with `normalize` (text to text) and `pronounce` (that text to symbols). Their dictionaries
are large, so a module is imported when its language is first met.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module

from studio.families.gpt_sovits.phonemes.mixing import LANGUAGES, by_language, plain, unread
from studio.families.gpt_sovits.phonemes.splitting import closed, sentences
from studio.families.gpt_sovits.phonemes.symbols import MARKS, ids_of

__all__ = ["LANGUAGES", "Run", "closed", "has_mandarin", "phonemize", "sentences", "unread"]

MODULES = {"en": "english", "zh": "mandarin", "ja": "japanese", "ko": "korean", "yue": "cantonese"}
MIN_PHONEMES = 6  # the model tends to skip a shorter sentence, unless a pause leads into it
BERT_CHARACTERS = 510


@dataclass(frozen=True)
class Run:
    """A stretch of a sentence in one language."""

    language: str
    text: str  # normalised; for Mandarin, BERT's input
    ids: list[int]
    word2ph: list[int] | None  # for Mandarin, how many ids each character of `text` has


def phonemize(sentence: str, language: str) -> list[Run]:
    runs = _runs(sentence, language)
    return runs if sum(len(run.ids) for run in runs) >= MIN_PHONEMES else _runs(f".{sentence}", language)


def has_mandarin(text: str, language: str) -> bool:
    """Whether the text needs BERT, either whole or cut into sentences."""
    pieces = [closed(text, language), *sentences(text, language)]
    return any(spoken_in == "zh" for piece in pieces for spoken_in, _ in by_language(piece, language))


def read(text: str, language: str) -> Iterator[Run]:
    """Text in one language: one run, unless there is nothing to say or more than BERT can take."""
    module = import_module(f"{__name__}.{MODULES[language]}")
    text = module.normalize(plain(text))
    if language == "zh":
        for part in re.findall(f".{{1,{BERT_CHARACTERS}}}", text):
            yield Run(language, part, ids_of(module.pronounce(part)), [1 if sign in MARKS else 2 for sign in part])
    elif ids := ids_of(module.pronounce(text)):
        yield Run(language, text, ids, None)


def _runs(sentence: str, language: str) -> list[Run]:
    return [run for spoken_in, text in by_language(sentence, language) for run in read(text, spoken_in)]
