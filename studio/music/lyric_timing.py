"""Estimates how long lyrics take to sing.

The rates bracket the example songs published with ACE-Step: counted over the whole song, most run at 1 to 3 syllables a
second, and the fastest rap at 3.9.
"""

import math

import regex

MIN_S = 15
INSTRUMENTAL_S = 60
LEAD_S = 8  # bars before the first word and after the last, or for each wordless section
EASY_SYLLABLES_PER_S = 2.0
MAX_SYLLABLES_PER_S = 4.5

TAG = regex.compile(r"\[[^\[\]\n]*\]")
WORDLESS_SECTION = regex.compile(r"\[[^\[\]\n]*(?:inst|solo|break)[^\[\]\n]*\]", regex.IGNORECASE)
SYLLABLE = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\d]"
    r"|[[\p{Arabic}\p{Hebrew}]&&\p{L}]{1,2}"  # short vowels are not written
    r"|[[\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Tamil}\p{Telugu}]&&\p{L}](?!\p{ccc=Virama})"
    r"|[\p{Thai}&&\p{L}]{1,3}"
    r"|[аеёиоуыэюяєії]|ъ(?![еёюя])"  # Russian's hard sign, unlike Bulgarian's, is no vowel
    r"|[αεηιουωάέήίόύώϊϋΐΰ]+"
    r"|(?!(?<=[aeiou][^\Waeiou])e\b)[aeiouyà-æè-ïò-öø-ýăąėęěəĩįıőơũūůűųưạ-ỹ]+",  # less the silent e of "home"
    regex.V1,
)


def sung_lines(lyrics: str) -> list[str]:
    return [words for line in lyrics.split("\n") if (words := TAG.sub("", line).strip())]


def count_syllables(lyrics: str) -> int:
    return len(SYLLABLE.findall(TAG.sub("", lyrics).lower()))


def comfortable_duration_s(lyrics: str, max_s: float) -> float:
    """Return a comfortable length for these lyrics, as a multiple of five seconds."""
    if not (count := count_syllables(lyrics)):
        return INSTRUMENTAL_S
    seconds = count / EASY_SYLLABLES_PER_S + LEAD_S * (1 + len(WORDLESS_SECTION.findall(lyrics)))
    return min(max(5 * math.ceil(seconds / 5), MIN_S), max_s)


def can_fit(lyrics: str, seconds: float) -> bool:
    return count_syllables(lyrics) <= seconds * MAX_SYLLABLES_PER_S


def opening_lines(lyrics: str, seconds: float) -> str:
    """Return as many whole lines from the start as fit comfortably in `seconds`, and at least one."""
    lines = lyrics.split("\n")
    kept = 0
    count = 0
    for number, line in enumerate(lines, 1):
        if line_count := count_syllables(line):
            count += line_count
            if kept and count > seconds * EASY_SYLLABLES_PER_S:
                return "\n".join(lines[:kept])
            kept = number
    return lyrics
