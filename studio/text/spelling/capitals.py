"""Normalising words in capitals: shouted words are read as words, and acronyms letter by letter."""

from itertools import pairwise

import regex

from studio.text.vocabulary import word_list

WORD = r"\p{Lu}++(?:'\p{Lu}{1,2}|s)?+"
RUN = regex.compile(rf"(?<![\p{{L}}\d']){WORD}(?![\p{{L}}\d])(?:[,:!]?[ -]{WORD}(?![\p{{L}}\d]))*+")
VOWEL = regex.compile("[AEIOUYÀ-ÆÈ-ÏÒ-ÖØ-ÝĄĘАЕЁИОУЫЭЮЯ]")
ONSET = "(?:[BCFGPS]L|[BCDFGPTW]R|[CPSTW]H|S[CKMNPTW]|TW|KN|QU|[B-DF-HJ-NP-TV-Z])"
CODA = "(?:[LNRS][DKT]|[LMRS]P|[CFPX]T|[CST]H|CK|NG|MB|[LR][BFLMN]|FF|W[LN]|GN|[BDF-HK-NPR-TV-XZ])"
SYLLABLE = regex.compile(rf"{ONSET}?[AEIOUY]{{1,2}}{CODA}?E?S?")


def roman_value(numeral: str) -> int:
    values = [{"I": 1, "V": 5, "X": 10, "L": 50}[letter] for letter in numeral]
    return sum(-value if value < following else value for value, following in pairwise([*values, 0]))


def normalize_capitals(text: str, spell_acronyms: bool = False) -> str:
    """Put shouted words in lower case. With `spell_acronyms`, which suits English, "BBC" also becomes "B B C"."""

    def normalize_run(run: regex.Match[str]) -> str:
        words = regex.findall(WORD, run[0])
        has_common_word = any(word.lower() in word_list("short_words") for word in words)
        is_list = run[0].count(",") == len(words) - 1 and not has_common_word
        shouted = sum(len(word) > 1 for word in words) > 1 and any(map(_is_word, words)) and not is_list
        spoken = regex.sub(WORD, lambda word: _spoken_form(word[0], shouted, spell_acronyms), run[0])
        return spoken if regex.search(r"\w", text[: run.start()]) else spoken[0].upper() + spoken[1:]

    return RUN.sub(normalize_run, text)


def _is_word(word: str) -> bool:
    """Return whether letters in capitals are a shouted word, and not an acronym."""
    if "'" in word.removesuffix("'S") or word.lower().removesuffix("'s") in word_list("short_words"):
        return True
    if word in word_list("spelled") or word in word_list("pronounced") or not VOWEL.search(word):
        return False
    return len(word) > 4 or (len(word) == 4 and bool(SYLLABLE.fullmatch(word)))


def _spoken_form(word: str, shouted: bool, spell_acronyms: bool) -> str:
    stem = word.removesuffix("s")
    if len(stem) == 1 or word.startswith("I'"):
        return word.lower() if shouted and word == "A" else word.capitalize()
    if stem in word_list("pronounced"):
        return word.capitalize()
    if word == "OK":
        return "okay" if spell_acronyms else word
    if stem == word and (_is_word(word) or (shouted and VOWEL.search(word) and word not in word_list("spelled"))):
        return word.lower()
    if not spell_acronyms:
        return word
    ending = "'s" if stem != word or word.endswith("'S") else ""
    return " ".join(stem.removesuffix("'S")) + ending
