"""What the phonemisers of Mandarin and Japanese share: punctuation, and words in Latin letters."""

import unicodedata

import regex

from studio.families.kokoro.phonemes.from_espeak import EnglishPhonemiser
from studio.text.passages import CJK

RUN = regex.compile(rf"(?P<native>[{CJK}々\d]+)|(?P<latin>\p{{Latin}}+(?:[ '-]\p{{Latin}}+)*)|(?P<mark>\S)")
MARKS = {mark: f"{mark} " for mark in ",.!?:;)”"} | {"(": " (", "“": " “", "、": ", ", "。": ". ", "・": " ", "—": "—"}
MARKS |= dict.fromkeys("「『《【", " “") | dict.fromkeys("」』》】", "” ")


class UnspacedPhonemiser:
    """Phonemises a language that is written without spaces. A subclass reads the runs of its own script."""

    def __init__(self) -> None:
        self._english = EnglishPhonemiser(is_british=False)

    def read(self, run: str) -> list[str]:
        """Return the phonemes of each word in a run of characters."""
        raise NotImplementedError

    def sentences(self, text: str) -> list[str]:
        phonemes = ""
        for run in RUN.finditer(unicodedata.normalize("NFKC", text)):
            if run["mark"]:
                phonemes = phonemes.rstrip() + MARKS.get(run["mark"], " ")
            else:
                words = self.read(run["native"]) if run["native"] else self._english.sentences(run["latin"])
                phonemes += f"{' '.join(words)} "
        return [" ".join(phonemes.split())]

    def word(self, word: str) -> str:
        return self.sentences(word)[0].strip("".join(MARKS.values()))
