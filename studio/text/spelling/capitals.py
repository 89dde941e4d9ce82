"""Normalising words in capitals: shouted words are read as words, and acronyms letter by letter."""

import regex

from studio.text.spelling.dictionary import is_said_as_a_word
from studio.text.vocabulary import word_list

WORD = r"\p{Lu}++(?:'\p{Lu}{1,2}|s)?+"
RUN = regex.compile(rf"(?=\p{{Lu}})(?<![\p{{L}}\d]|\p{{L}}'){WORD}(?![\p{{L}}\d])(?:[,:!]?[ -]{WORD}(?![\p{{L}}\d]))*+")
VOWEL = regex.compile("[AEIOUYÀ-ÆÈ-ÏÒ-ÖØ-ÝĄĘАЕЁИОУЫЭЮЯ]")
ONSET = "(?:[BCFGPS]L|[BCDFGPTW]R|[CPSTW]H|S[CKMNPTW]|TW|KN|QU|[B-DF-HJ-NP-TV-Z])"
CODA = "(?:[LNRS][DKT]|[LMRS]P|[CFPX]T|[CST]H|CK|NG|MB|[LR][BFLMN]|FF|W[LN]|GN|[BDF-HK-NPR-TV-XZ])"
SYLLABLE = regex.compile(rf"{ONSET}?[AEIOUY]{{1,2}}{CODA}?E?S?")
# These three are acronyms, except where they stand as the pronouns do.
STRESSED_PRONOUN = regex.compile(
    r"(?<=\b(?!(?i:in|of|and|or|from|the|to|for|with|call|ask|contact|corporate) )[\w']+ )IT\b(?![ /-]\w|, \p{Lu}{2})"
    r"|(?<=\b(?:of|to|for|with|like|help|tell|join|not) )US\b(?![ -]?[\w$])"
    r"|(?<!\b[Tt]he )WHO(?=[?!]| (?:is|are|was|were|am|did|do|does|cares)\b)"
)


def normalize_capitals(text: str, is_english: bool = False) -> str:
    """Put shouted words in lower case. In English, "BBC" also becomes "B B C"."""

    def normalize_run(run: regex.Match[str]) -> str:
        if len(run[0]) == 1:
            return run[0]
        words = regex.findall(WORD, run[0])
        has_common_word = any(word.lower() in word_list("short_words") for word in words)
        is_list = run[0].count(",") == len(words) - 1 and not has_common_word
        shouted = (
            sum(len(word) > 1 for word in words) > 1
            and any(_is_word(word, is_english) for word in words)
            and not is_list
        )
        shouted = shouted or bool(STRESSED_PRONOUN.match(text, run.start()))
        spoken = regex.sub(WORD, lambda word: _spoken_form(word[0], shouted, is_english), run[0])
        return spoken if regex.search(r"\w", text[: run.start()]) else spoken[0].upper() + spoken[1:]

    return RUN.sub(normalize_run, text)


def _is_word(word: str, is_english: bool) -> bool:
    """Return whether letters in capitals are a shouted word, and not an acronym."""
    if "'" in word.removesuffix("'S") or word.lower().removesuffix("'s") in word_list("short_words"):
        return True
    word = word.removesuffix("'S")
    if word in word_list("spelled") or word in word_list("pronounced") or not VOWEL.search(word):
        return False
    if len(word) > 4 or (len(word) == 4 and SYLLABLE.fullmatch(word)):
        return True
    return is_english and len(word) > 2 and word != "WHO" and word.isascii() and is_said_as_a_word(word)


def _spoken_form(word: str, shouted: bool, is_english: bool) -> str:
    stem = word.removesuffix("s")
    if len(stem) == 1 or word.startswith("I'"):
        return word.lower() if shouted and word == "A" else word.capitalize()
    if stem in word_list("pronounced"):
        return word.capitalize()
    if word == "OK":
        return "okay" if is_english else word
    if stem == word and (
        _is_word(word, is_english) or (shouted and VOWEL.search(word) and word not in word_list("spelled"))
    ):
        return word.lower()
    if not is_english:
        return word
    ending = "'s" if stem != word or word.endswith("'S") else ""
    return " ".join(stem.removesuffix("'S")) + ending
