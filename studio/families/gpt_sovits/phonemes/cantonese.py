"""Phonemises Cantonese, as two symbols for each syllable of Jyutping."""

import re

from ToJyutping import get_jyutping_list

from studio.families.gpt_sovits.phonemes.chinese_text import converter, normalize_chinese
from studio.families.gpt_sovits.phonemes.symbols import MARKS, UNKNOWN

# Not Jyutping's own division: the first of these that fits is what the model learnt as the start of a syllable.
SYLLABLE = re.compile("(a[aiuptk]?|[kg]w|ng|ong|o[nuik]?|uk|ung|[a-z])([a-z]*)([1-6])")


def normalize(text: str) -> str:
    """Return the text in traditional characters, as the dictionary has them: a simplified one may stand for several."""
    is_simplified = converter("t2s").convert(text) == text
    text = normalize_chinese(text)
    return converter("s2t").convert(text) if is_simplified else text


def pronounce(text: str) -> list[str]:
    symbols = []
    for character, reading in get_jyutping_list(text):
        if not reading:
            symbols.append(character if character in MARKS else UNKNOWN)
        for start, rest, tone in SYLLABLE.findall(reading or ""):
            symbols += [f"Y{start}", f"Y{rest or start[-1]}{tone}"]
    return symbols
