"""Kokoro's phonemes for Mandarin: each syllable's pinyin in IPA, with an arrow for its tone after the vowel."""

import re

import cn2an
from pypinyin import Style, lazy_pinyin
from pypinyin.contrib.tone_convert import to_finals, to_initials

from studio.families.kokoro.phonemes.unspaced import UnspacedPhonemiser
from studio.text.chinese_words import chinese_tokenizer

# The initials that IPA writes in another way than pinyin does.
INITIALS = {
    "b": "p", "p": "pʰ", "d": "t", "t": "tʰ", "g": "k", "k": "kʰ", "h": "x", "j": "ʨ", "q": "ʨʰ", "x": "ɕ",
    "zh": "ꭧ", "ch": "ꭧʰ", "sh": "ʂ", "r": "ɻ", "z": "ʦ", "c": "ʦʰ",
}  # fmt: skip
FINALS = {
    "ao": "au", "e": "ɤ", "en": "ən", "eng": "əŋ", "er": "ɚ", "o": "wo", "ong": "ʊŋ",
    "ia": "ja", "ian": "jɛn", "iang": "jaŋ", "iao": "jau", "ie": "je", "iong": "jʊŋ", "iou": "jou",
    "ua": "wa", "uai": "wai", "uan": "wan", "uang": "waŋ", "uei": "wei", "uen": "wən", "ueng": "wəŋ", "uo": "wo",
    "ang": "aŋ", "ing": "iŋ", "v": "y", "van": "ɥɛn", "ve": "ɥe", "vn": "yn",
}  # fmt: skip
WHOLE_SYLLABLES = {"o": "ɔ", "yo": "jɔ", "n": "n", "ng": "ŋ", "m": "m", "hm": "hm", "hng": "hŋ"}
BUZZING_INITIALS = ("z", "c", "s", "zh", "ch", "sh", "r")  # the "i" after these is another vowel
TONES = {"1": "→", "2": "↗", "3": "↓", "4": "↘", "5": ""}


class MandarinPhonemiser(UnspacedPhonemiser):
    """Cuts Mandarin into words with jieba, and reads each with pypinyin."""

    def read(self, run: str) -> list[str]:
        words = chinese_tokenizer().lcut(cn2an.transform(run, "an2cn"))
        pinyin = (lazy_pinyin(word, Style.TONE3, errors="ignore", neutral_tone_with_five=True) for word in words)
        return ["".join(map(_to_ipa, syllables)) for syllables in pinyin]


def _to_ipa(pinyin: str) -> str:
    letters, tone = pinyin[:-1], TONES[pinyin[-1]]
    if letters in WHOLE_SYLLABLES:
        return WHOLE_SYLLABLES[letters] + tone
    initial, final = to_initials(letters), to_finals(letters)
    rhyme = "ɨ" if final == "i" and initial in BUZZING_INITIALS else FINALS.get(final, final)
    return INITIALS.get(initial, initial) + re.sub("[nŋ]?$", rf"{tone}\g<0>", rhyme, count=1)
