"""Kokoro's phonemes for Japanese: each word's pronunciation in kana, written in IPA with no pitch accent."""

import re

import pyopenjtalk

from studio.families.kokoro.phonemes.from_espeak import Rules, apply_rules
from studio.families.kokoro.phonemes.unspaced import UnspacedPhonemiser

ROWS = {
    "": "アイウエオ", "k": "カキクケコ", "ɡ": "ガギグゲゴ", "s": "サシスセソ", "ʣ": "ザジズゼゾ", "t": "タチツテト",
    "d": "ダヂヅデド", "n": "ナニヌネノ", "h": "ハヒフヘホ", "b": "バビブベボ", "p": "パピプペポ", "m": "マミムメモ",
    "ɾ": "ラリルレロ",
}  # fmt: skip
KANA = {kana: consonant + vowel for consonant, row in ROWS.items() for kana, vowel in zip(row, "aiɯeo", strict=True)}
KANA |= {kana: f"{KANA[kana][0]}ʲi" for kana in "キギビピミリ"}
KANA |= {
    "シ": "ɕi", "ジ": "ʥi", "チ": "ʨi", "ヂ": "ʥi", "ニ": "ɲi", "ヒ": "çi", "ス": "sɨ", "ズ": "zɨ", "ツ": "ʦɨ",
    "ヅ": "zɨ", "フ": "ɸɯ", "ヤ": "ja", "ユ": "jɯ", "ヨ": "jo", "ワ": "βa", "ヰ": "i", "ヱ": "e", "ヲ": "o",
    "ヴ": "vɯ", "ン": "ɴ", "ッ": "ʔ", "ー": "ː",
}  # fmt: skip
# A small kana replaces the vowel before it.
SMALL_KANA = {"ァ": "a", "ィ": "i", "ゥ": "ɯ", "ェ": "e", "ォ": "o", "ャ": "a", "ュ": "ɨ", "ョ": "o"}
GLIDES = {"イ": "j", "ウ": "β", "ク": "kᵝ", "グ": "ɡᵝ"}  # what is left of these before a small kana
MORA = re.compile(f"([{''.join(KANA)}])([{''.join(SMALL_KANA)}]?)")
NASALS: Rules = [("ɴ(?=[mpb])", "m"), ("ɴ(?=[kɡ])", "ŋ"), ("ɴ(?=[ɲʨʥ])", "ɲ"), ("ɴ(?=[ntdɾz])", "n")]


class JapanesePhonemiser(UnspacedPhonemiser):
    """Cuts Japanese into words and reads them with Open JTalk."""

    def read(self, run: str) -> list[str]:
        words = (MORA.findall(word["pron"].replace("’", "")) for word in pyopenjtalk.run_frontend(run))
        phonemes = " ".join(apply_rules(NASALS, "".join(_to_ipa(*mora) for mora in word)) for word in words)
        return re.sub(" ?ʔ ?", "ʔ", phonemes).replace(" ː", "ː").split()


def _to_ipa(kana: str, small: str) -> str:
    if not small or kana in "ンッー":
        return KANA[kana] + SMALL_KANA.get(small, "")
    consonant = GLIDES.get(kana, KANA[kana][:-1])
    is_palatalised = small in "ィャュョ" and consonant in ("t", "d", "ʦ", "ɸ", "v")
    return consonant + "ʲ" * is_palatalised + SMALL_KANA[small]
