"""Reading the number of a heading, as in "Chapter 3", "FIRST ACT", "IV. The Quay" or "第三章"."""

import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

import regex
from num2words import num2words

from studio.documents.vocabulary import CHAPTER, DIVISION_LEVELS, PART, SECTION

MAX_HEADING_CHARS = 160
NUMBER_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "pl", "ru")
MAX_SPELLED_NUMBER = 100
ROMAN = r"(?=[CLXVI])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[CLXVI])"
ROMAN_DIGITS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}
HAN_DIGITS = dict(zip("〇零一二两三四五六七八九", [0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9], strict=True))
HAN_POWERS = {"十": 10, "百": 100, "千": 1000}
HAN_LEVELS = (
    dict.fromkeys("部卷巻篇編编", PART) | dict.fromkeys("章回話话幕장화", CHAPTER) | dict.fromkeys("节節場场", SECTION)
)
HAN_NUMBER = rf"[\d{''.join([*HAN_DIGITS, *HAN_POWERS])}]{{1,7}}"

WORD = r"(?P<word>[\p{L}\p{M}]{2,20})"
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
INFLECTION = regex.compile(r"(?<=\w\w)(?:e[rsnm]?|[aoiyыоиаяьей]){1,3}$")
FIRST_NUMERAL = regex.compile(
    rf"^([\W_]*+(?:[\p{{L}}\p{{M}}]++\.?\s++){{0,2}}?)({ROMAN})(?![^\W_]|['’])(\.(?=[\s_]*$))?"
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
        return set(self.numeral) <= ROMAN_DIGITS.keys()


def parse_numbering(line: str) -> Numbering | None:
    """Return the numbering of a line that has the form of a numbered heading. Its spaces must be single ones."""
    if not 0 < len(line) <= MAX_HEADING_CHARS or line[0].islower():
        return None
    return _parse_figures(line) or _parse_spelled(line)


def roman_to_digits(heading: str) -> str:
    """Write the Roman numeral that numbers a heading in digits, which are spoken as a number in any language."""
    return FIRST_NUMERAL.sub(lambda found: f"{found[1]}{_figure_value(found[2])}", heading)


@lru_cache(maxsize=4096)
def _parse_figures(line: str) -> Numbering | None:
    for form in FIGURE_FORMS:
        if found := form.fullmatch(line):
            word = (found.groupdict().get("word") or "").lower()
            return Numbering(word, _figure_value(found["number"]), found["number"], (found["title"] or "").strip())
    return None


def _parse_spelled(line: str) -> Numbering | None:
    """Parse a number in words. It may be in another language than English only beside a word such as "Kapitel"."""
    words = regex.findall(r"\p{L}+", line[:50].lower())[:4]
    if not words:
        return None
    has_division = any(word in DIVISION_LEVELS for word in words)
    for form in SPELLED_FORMS if has_division or _english_numbers().keys() & words else ():
        if not (found := form.fullmatch(line)):
            continue
        word, key = found["word"].lower(), _spelling_key(found["number"])
        number = _english_numbers().get(key) or (word in DIVISION_LEVELS and _foreign_numbers().get(_stem(key)))
        is_a_phrase = found["word"].islower() and (found["title"] or "")[:1].islower()  # "The first part: what it is"
        if number and word not in _english_numbers() and not is_a_phrase:
            return Numbering(word, number, found["number"], found["title"] or "")
    if number := _english_numbers().get(_spelling_key(line.rstrip("."))):
        return Numbering("", number, line, "")
    return None


def _figure_value(figure: str) -> int:
    if figure.isdecimal():
        return int(figure)
    if figure[0] in ROMAN_DIGITS:
        values = [ROMAN_DIGITS[letter] for letter in figure]
        return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))
    total, digits = 0, 0
    for character in figure:
        if character in HAN_POWERS:
            total, digits = total + (digits or 1) * HAN_POWERS[character], 0
        else:
            digits = 10 * digits + (int(character) if character.isdecimal() else HAN_DIGITS[character])
    return total + digits


def _spell_numbers(language: str) -> dict[str, int]:
    numbers = range(1, MAX_SPELLED_NUMBER + 1)
    kinds = ("ordinal", "cardinal")
    return {_spelling_key(num2words(number, lang=language, to=kind)): number for kind in kinds for number in numbers}


@cache
def _english_numbers() -> dict[str, int]:
    return _spell_numbers("en")


@cache
def _foreign_numbers() -> dict[str, int]:
    return {
        _stem(key): number for language in NUMBER_LANGUAGES[1:] for key, number in _spell_numbers(language).items()
    } | {
        "second": 2,  # the French also count this way
    }


def _spelling_key(words: str) -> str:
    """Return the letters of a number in words, without their case or accents."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFD", words.lower())))


def _stem(key: str) -> str:
    """Drop the ending by which an ordinal agrees with its noun, as in "erstes" or "primera"."""
    return INFLECTION.sub("", key)
