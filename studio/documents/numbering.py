"""Reading the number of a heading, as in "Chapter 3", "FIRST ACT", "IV. The Quay" or "第三章"."""

import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

import regex

from studio.documents.vocabulary import CHAPTER, DIVISION_LEVELS, DIVISION_WORDS, NAMED_CHAPTERS, PART, SECTION
from studio.text.spelling.roman import roman_value

MAX_HEADING_CHARS = 160
MAX_SPELLED_NUMBER = 100
ROMAN = r"(?=[CLXVI])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[CLXVI])"
ROMAN_DIGITS = set("IVXLC")
HAN_DIGITS = dict(zip("〇零一二两三四五六七八九", [0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9], strict=True))
HAN_POWERS = {"十": 10, "百": 100, "千": 1000}
HAN_LEVELS = (
    dict.fromkeys("部卷巻篇編编", PART) | dict.fromkeys("章回話话幕장화", CHAPTER) | dict.fromkeys("节節場场", SECTION)
)
HAN_NUMBER = rf"[\d{''.join([*HAN_DIGITS, *HAN_POWERS])}]{{1,7}}"

WORD = r"(?!(?i:the)\b)(?P<word>[\p{L}\p{M}]{2,20})"
FIGURE = rf"(?P<number>\d{{1,4}}|{ROMAN})(?![\w'’]|[.,:]\d)"
SPELLED = r"(?P<number>\p{L}{2,30}(?:[- ]\p{L}{2,12}){0,2}?)"
MARKED_TITLE = r"(?:[.:]?|\s*(?:[.:)–—]|--|- )[\s.:–—-]*(?P<title>\S.*))"
# Without a mark, a title has a capital and no full stop: "Chapter 3 was hard" is a sentence.
TITLE = rf"(?:{MARKED_TITLE}|\s+(?P<title>[\p{{Lu}}\p{{Lo}}\p{{Pi}}\"'].*(?<![,;]|\p{{Ll}}\.)))"
FIGURE_FORMS = [
    regex.compile(
        rf"(?:(?:제|第)\s?)(?P<number>{HAN_NUMBER})\s?(?P<word>[{''.join(HAN_LEVELS)}])(?P<title>[\s：:].*|[^。，]*)"
    ),
    regex.compile(
        rf"(?P<number>\d{{1,3}}|{ROMAN})(?:\.|st|nd|rd|th|er|e|º)? (?P<word>(?i:\L<words>)){MARKED_TITLE}",
        words=list(DIVISION_LEVELS),
    ),
    regex.compile(rf"{FIGURE}{TITLE}"),
    regex.compile(rf"(?:(?i:the) )?{WORD}(?:\.? |\.?(?=\d)){FIGURE}{TITLE}"),
    regex.compile(rf"(?P<number>{HAN_NUMBER})(?:[、\s](?P<title>[^。]*))?"),
]
SPELLED_FORMS = [
    regex.compile(rf"{WORD} (?:(?i:the) )?{SPELLED}{MARKED_TITLE}"),
    regex.compile(rf"{WORD} (?:(?i:the) )?{SPELLED}{TITLE}"),
    regex.compile(rf"(?:(?i:the) )?{SPELLED} {WORD}{MARKED_TITLE}"),
]
NAMED_CHAPTER = regex.compile(
    r"(?:\p{Lu}\p{L}+['’][sS] )?(?i:\L<names>|appendix(?: [A-Z])?)"
    r"(?:\.|\s*[.:–—-]\s+\p{Lu}.*[^.]| (?:TO|[Tt]o) .*[^.])?",
    names=NAMED_CHAPTERS,
)
LONE_WORD = regex.compile(r"[A-Za-z]{3,8}(?:[- ][A-Za-z]{3,7})?\.?")
INFLECTION = regex.compile(r"(?<=\w\w)(?:e[rsnm]?|[aoiyыоиаяьей]){1,3}$")
FIRST_NUMERAL = regex.compile(
    rf"(?P<before>^[\W_]*+(?:[\p{{L}}\p{{M}}]++\.?\s++){{0,2}}?)(?P<numeral>{ROMAN})(?![^\W_]|['’])"
    r"(?P<stop>\.(?! (?i:\L<words>)\W*$))?",  # in "II. Kapitel", the full stop makes an ordinal
    words=list(DIVISION_LEVELS),
)


@dataclass(frozen=True)
class Numbering:
    """The number that a heading begins with, the word for what it counts, and the title that follows."""

    word: str  # in lower case; empty if the number stands alone
    number: int
    numeral: str  # the number as it is written
    title: str

    @property
    def level(self) -> int:
        """The level of heading that its word stands for, or 0 if the word does not say."""
        return DIVISION_LEVELS.get(self.word) or HAN_LEVELS.get(self.word, 0)

    @property
    def is_roman(self) -> bool:
        return set(self.numeral) <= ROMAN_DIGITS


def parse_numbering(line: str) -> Numbering | None:
    """Return the numbering of a line that has the form of a numbered heading. Its spaces must be single ones."""
    if not 0 < len(line) <= MAX_HEADING_CHARS or line[0].islower():
        return None
    return _parse(line)


def stated_level(line: str) -> int:
    """Return the level that a heading's own words give it, as "Part Two" does, or else 0."""
    numbering = parse_numbering(line)
    return numbering.level if numbering else 0


def names_a_chapter(line: str) -> bool:
    """Return whether a line is a heading by its words alone, as "Chapter 3" and "Prologue" are."""
    if len(line) > MAX_HEADING_CHARS or line[:1].islower():
        return False
    return bool(stated_level(line) or NAMED_CHAPTER.fullmatch(line))


def roman_to_digits(heading: str) -> str:
    """Write the Roman numeral that numbers a heading in digits, which are spoken as a number in any language."""
    if not (found := FIRST_NUMERAL.match(heading)):
        return heading
    title = heading[found.end() :]
    comma = "," if found["stop"] and any(map(str.isalnum, title)) else ""
    return f"{found['before']}{_figure_value(found['numeral'])}{comma}{title}"


@lru_cache(maxsize=4096)  # each step asks about the same lines
def _parse(line: str) -> Numbering | None:
    return _parse_figures(line) or _parse_spelled(line)


def _parse_figures(line: str) -> Numbering | None:
    for form in FIGURE_FORMS:
        if found := form.fullmatch(line):
            word = (found.groupdict().get("word") or "").lower()
            return Numbering(word, _figure_value(found["number"]), found["number"], (found["title"] or "").strip())
    return None


def _parse_spelled(line: str) -> Numbering | None:
    """Parse a number in words. It may be in another language than English only beside a word such as "Kapitel"."""
    for form in SPELLED_FORMS:
        if not (found := form.fullmatch(line)):
            continue
        word, title = found["word"].lower(), found["title"] or ""
        is_a_phrase = found["word"].islower() and (title[:1].islower() or word not in DIVISION_LEVELS)
        if not is_a_phrase and (number := _number_in_words(found["number"], word)) and not _number_in_words(word, ""):
            return Numbering(word, number, found["number"], title)
    if LONE_WORD.fullmatch(line) and (number := _spell_numbers("en", "cardinal").get(_letters_of(line))):
        return Numbering("", number, line, "")
    return None


def _figure_value(figure: str) -> int:
    if figure.isdecimal():
        return int(figure)
    if figure[0] in ROMAN_DIGITS:
        return roman_value(figure)
    total, digits = 0, 0
    for character in figure:
        if character in HAN_POWERS:
            total, digits = total + (digits or 1) * HAN_POWERS[character], 0
        else:
            digits = 10 * digits + (int(character) if character.isdecimal() else HAN_DIGITS[character])
    return total + digits


@cache
def _foreign_numbers(word: str) -> dict[str, int]:
    """Return the stems of the numbers in words, in the other languages that have this word for a division."""
    languages = [code for code, words in DIVISION_WORDS.items() if word in " ".join(words).split()]
    return {
        INFLECTION.sub("", letters): number
        for language in languages
        if language not in ("en", "other")
        for letters, number in (_spell_numbers(language, "ordinal") | _spell_numbers(language, "cardinal")).items()
    }


@cache
def _spell_numbers(language: str, kind: str) -> dict[str, int]:
    from num2words import num2words

    numbers = range(1, MAX_SPELLED_NUMBER + 1)
    return {_letters_of(num2words(number, lang=language, to=kind)): number for number in numbers}


def _number_in_words(words: str, beside: str) -> int | None:
    """Return the number that the words spell, whichever ending makes it agree with its noun, as in "primera"."""
    letters = _letters_of(words)
    stem = INFLECTION.sub("", letters)
    if beside in DIVISION_LEVELS and (number := _foreign_numbers(beside).get(stem)):
        return number
    english = _spell_numbers("en", "cardinal").get(letters) or _spell_numbers("en", "ordinal").get(letters)
    return english or (2 if stem == "second" else None)  # as in "Seconde partie"


def _letters_of(words: str) -> str:
    """Return the letters of some words, without their case or accents."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFD", words.lower())))
