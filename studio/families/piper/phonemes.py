"""Phonemises text with eSpeak NG (GPL-3.0-or-later), in the build that the voice was trained with."""

import re
import unicodedata
from collections.abc import Iterator

from studio.text import espeak

ELLIPSIS = re.compile(r"\.{3,}|…")  # eSpeak gives it no mark, so no pause
MAX_PHONEMES = 400  # about 20 s; the voice learnt from clips of up to 10 s and slurs far beyond that


class Phonemiser:
    """Turns text into sentences of IPA phonemes, for one eSpeak NG voice."""

    def __init__(self, voice: str) -> None:
        self._voice = voice

    def sentences(self, text: str) -> list[str]:
        sentences = [""]
        for phonemes, mark, ends_sentence in espeak.phonemize(ELLIPSIS.sub(",", text), self._voice):
            sentences[-1] += f"{unicodedata.normalize('NFD', phonemes)}{mark} "
            sentences += [""] * ends_sentence
        return [piece for sentence in sentences for piece in split_long_sentence(sentence)]


def split_long_sentence(sentence: str) -> Iterator[str]:
    """Yield an overlong sentence in pieces, cut after a clause if there is one, or else after a word."""
    while len(sentence) > MAX_PHONEMES:
        head = sentence[:MAX_PHONEMES]
        cut = max(head.rfind(mark, MAX_PHONEMES // 4) for mark in ",;:") + 1 or head.rfind(" ") + 1 or MAX_PHONEMES
        yield sentence[:cut].strip()
        sentence = sentence[cut:]
    if any(phoneme.isalpha() for phoneme in sentence):
        yield sentence.strip()
