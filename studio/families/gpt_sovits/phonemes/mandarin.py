"""Phonemises Mandarin, as an initial and a final with its tone for each character."""

import re

from studio.families.gpt_sovits.phonemes.chinese_text import converter, normalize_chinese
from studio.families.gpt_sovits.phonemes.symbols import MARKS, UNKNOWN, collapse_marks
from studio.families.gpt_sovits.phonemes.tones import pinyin, segment_words, spoken_tones

CLAUSE = re.compile(f"[^{MARKS}]+[{MARKS}]?|.")
RARE = re.compile(f"[^\u4e00-\u9fa5{MARKS}]")
HUMS = str.maketrans("嗯呣", "恩母")  # the model has no syllable without a vowel
SYLLABLE = re.compile("([zcs]h|[b-df-hj-np-tw-z]?)([aeiouv][a-z]*)")
FINALS = {("y", "e"): "E", ("y", "an"): "En"}
FINALS |= {(initial, "i"): "i0" for initial in "zcs"} | {(initial, "i"): "ir" for initial in ("zh", "ch", "sh", "r")}


def normalize(text: str) -> str:
    text = normalize_chinese(text)
    pairs = zip(text, converter("t2s").convert(text), strict=True)
    simplified = "".join(written if RARE.match(simple) else simple for written, simple in pairs)
    return collapse_marks(RARE.sub("", simplified.translate(HUMS)))


def pronounce(text: str) -> list[str]:
    symbols = []
    for word in (word for clause in CLAUSE.findall(text) for word in segment_words(clause)):
        for syllable, tone in zip(pinyin(word.text), spoken_tones(word), strict=True):
            symbols += [syllable.sound] if syllable.sound in MARKS else initial_and_final(syllable.sound, tone)
    return symbols


def initial_and_final(sound: str, tone: int) -> list[str]:
    """Split a syllable of pinyin as it is written, so that y and w count as initials."""
    if not (found := SYLLABLE.fullmatch(sound)):
        return [UNKNOWN, UNKNOWN]
    initial, final = found.groups()
    if initial in ("j", "q", "x", "y"):
        final = re.sub("^u", "v", final)
    return [initial or final[0].upper() * 2, f"{FINALS.get((initial, final), final)}{tone}"]
