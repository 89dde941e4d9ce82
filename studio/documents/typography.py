"""Reading what a book's typesetting means: hyphens at line ends, superscripts, initials and scene breaks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import zip_longest

import regex

from studio.documents.paragraphs import Paragraph, ends_sentence
from studio.documents.verse import LineLengths, mark_verse
from studio.text.spelling.dictionary import dictionary_words

# A reader puts these around raised text. They are control codes, which no text keeps.
SUPERSCRIPT_START, SUPERSCRIPT_END = "\x01", "\x02"
PICTURED_LETTER = "\x03"  # follows a capital that is a picture
SUPERSCRIPT = regex.compile(rf"{SUPERSCRIPT_START}([^{SUPERSCRIPT_START}{SUPERSCRIPT_END}]{{0,40}}){SUPERSCRIPT_END}")
SUPERSCRIPT_FIGURES = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
NOTE_MARK = regex.compile(r"[\[(]?(?:\d{1,4}(?:[,–-] ?\d{1,4}){0,5}|[*†‡§¶‖]{1,3}|(?<=[\[(])\w{1,4})[\])]?")
BASE_OF_POWER = regex.compile(
    r"(?r)(?:(?<!\d)(?!1[5-9]\d\d$|20\d\d$)\d+|(?<![\p{L}'’])(?!\L<words>$)\p{L}{1,2}|[\d\p{L}][-+ ]+\w\)"
    r"|\b(?:sin|cos|tan))$",
    words=[
        "a",
        "I",
        "am",
        "an",
        "as",
        "at",
        "be",
        "by",
        "do",
        "go",
        "he",
        "if",
        "in",
        "is",
        "it",
        "me",
        "my",
        "no",
        "of",
        "on",
        "or",
        "so",
        "to",
        "up",
        "us",
        "we",
    ],
)
SYMBOL_OF_ELEMENT = regex.compile(r"\p{Lu}\p{Ll}?(?![\w'’]| \p{Ll}{2,}(?<=[AI] \w+|\p{Ll} \w+))")
PRINTED_MARK = regex.compile(  # page numbers, notes' letters, and the labels of notes
    r"\[(?:Pg|Page|p\.) ?[\divxlc]{1,6}\]|(?<=[\w.,;:!?)][\p{Pf}\"'_]{0,2})\[[A-Z*†]\](?!\w)"
    r"|(?<=\[)(?:Footnote(?: \w{1,4})?|Sidenote): ?|［＃[^］]{1,100}］"
)
INITIAL = regex.compile(rf"^(\W{{0,2}})(\p{{Lu}}){PICTURED_LETTER}(\s*)(\W{{0,2}}?)(\p{{L}}+)")
LONE_INITIAL = regex.compile(rf"[\p{{Pi}}\"']?\p{{Lu}}({PICTURED_LETTER})?")
ORNAMENT = regex.compile(r"[\s*⁂∗＊#~§•·◆◇♦❦❧☙✦✻※○●＊—–_=-]{1,200}")
BROKEN_WORD = regex.compile(r"(?<=\p{L})[-‐][^\S\n]*\n[^\S\n]*(\p{Ll}+)")
LAST_WORD = regex.compile(r"(?r)[\p{L}-]+$")
FIRST_HALVES = {"self", "well", "half", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"}
ENGLISH_CLUES = ("the", "and")
ENDINGS = {"ing", "ed", "er", "ers", "es", "est", "ly", "ness", "less", "able", "ment", "al", "en", "ish", "ist"}
CONJUNCTIONS = {"and", "or", "und", "oder", "bis", "en", "of"}  # as in "pre- and post-war"


def read_superscripts(text: str) -> str:
    """Write a raised exponent in superscript figures and an ending such as "th" in line, and drop a note's mark."""
    if SUPERSCRIPT_START not in text and SUPERSCRIPT_END not in text:
        return text
    text = SUPERSCRIPT.sub(_read_superscript, text.replace(SUPERSCRIPT_END + SUPERSCRIPT_START, ""))
    return text.replace(SUPERSCRIPT_START, "").replace(SUPERSCRIPT_END, "")


def _read_superscript(found: regex.Match[str]) -> str:
    raised = found[1].strip()
    space = " " if found[1][-1:].isspace() else ""
    before = found.string[max(found.start() - 12, 0) : found.start()]
    after = found.string[found.end() : found.end() + 20]
    if raised.isdecimal() and regex.match(r"[/⁄]\d", after):  # a fraction's numerator
        return f" {raised}" if before[-1:].isdigit() else raised
    is_power = BASE_OF_POWER.search(before)
    if regex.fullmatch(r"[-+−–]?\d{1,4}", raised) and (is_power or not raised.isdecimal()):
        return raised.translate(SUPERSCRIPT_FIGURES) + space
    if is_power and regex.fullmatch(r"[nxik](?:[-+−]\d)?", raised):
        return f"^{raised}{space}"
    if raised.isdecimal() and before[-1:] == " " and SYMBOL_OF_ELEMENT.match(after):  # an isotope
        return f"{raised} "
    is_note = NOTE_MARK.fullmatch(raised) or (len(raised) == 1 and raised.isalpha() and ends_sentence(before))
    return space if is_note else found[1]


def apply_typography(paragraphs: Sequence[Paragraph]) -> list[Paragraph]:
    """Return the paragraphs with whole words, without printed marks and ornaments, and with their verse marked."""
    words = WordJoiner(paragraphs)
    lengths = LineLengths.measure(paragraphs)
    kept = []
    anchors: list[str] = []
    follows_break = False
    for paragraph in _with_initials(paragraphs):
        if PICTURED_LETTER in paragraph.text:
            paragraph.text = words.join_initial(paragraph.text)
        if "[" in paragraph.text or "［" in paragraph.text:
            paragraph.text = PRINTED_MARK.sub("", paragraph.text)
        anchors += paragraph.anchors
        is_ornament = bool(ORNAMENT.fullmatch(paragraph.text))
        follows_break |= paragraph.follows_scene_break or (is_ornament and bool(paragraph.text.strip()))
        if is_ornament or not paragraph.text.strip():
            continue
        if "\n" in paragraph.text:
            mark_verse(paragraph, lengths)
            paragraph.text = words.join(paragraph.text)
        paragraph.anchors, paragraph.follows_scene_break = tuple(anchors), follows_break
        kept.append(paragraph)
        anchors, follows_break = [], False
    return kept


def _with_initials(paragraphs: Sequence[Paragraph]) -> Iterator[Paragraph]:
    """Yield the paragraphs, with a large initial that stands alone moved to the text that it begins."""
    for paragraph, below in zip_longest(paragraphs, paragraphs[1:]):
        initial = below and not paragraph.level and not below.level and LONE_INITIAL.fullmatch(paragraph.text)
        # In a glossary, "A" heads the words that begin with it.
        if initial and (initial[1] or (below.text[:1].islower() and below.text[0] != paragraph.text.lower())):
            below.text = f"{paragraph.text.rstrip(PICTURED_LETTER)}{PICTURED_LETTER} {below.text}"
            paragraph.text = ""
        yield paragraph


class WordJoiner:
    """Joins the words that line ends have broken. The book and a dictionary show which hyphens are a word's own."""

    def __init__(self, paragraphs: Sequence[Paragraph]) -> None:
        self._paragraphs = paragraphs

    def join(self, text: str) -> str:
        return BROKEN_WORD.sub(self._join_halves, text) if "-" in text or "‐" in text else text

    def join_initial(self, text: str) -> str:
        return INITIAL.sub(self._join_initial, text).replace(PICTURED_LETTER, "")

    def _join_initial(self, found: regex.Match[str]) -> str:
        quote, letter, space, own_quote, rest = found.groups()
        if rest[0] == letter and (space or own_quote or self._words[(letter + rest).lower()] == 0):
            return (quote or own_quote) + rest  # the text has the letter too
        is_a_word = bool(space) and letter in "AIO" and self._are_two_words(letter.lower(), rest.lower())
        return f"{quote}{letter}{' ' if is_a_word else ''}{own_quote}{rest}"

    def _are_two_words(self, letter: str, rest: str) -> bool:
        if letter + rest in self._words:
            return False
        if len(rest) > 2 and self._words[rest] > 1:
            return True
        return self._is_english_word(rest) and not self._is_english_word(letter + rest)

    def _join_halves(self, found: regex.Match[str]) -> str:
        start = LAST_WORD.search(found.string[max(found.start() - 40, 0) : found.start()])
        first, second = start[0].lower() if start else "", found[1]
        if first + second in self._words:
            return second
        if second in CONJUNCTIONS:
            return f"- {second}"
        hyphenated = f"{first}-{second}"
        if hyphenated in self._words or self._is_english_word(hyphenated) or first in FIRST_HALVES or "-" in first:
            return f"-{second}"
        if self._is_english_word(first + second):
            return second
        are_words = min(len(first), len(second)) > 3 and first in self._words and second in self._words
        is_compound = self._is_english_word(first) and self._is_english_word(second) and second not in ENDINGS
        return f"-{second}" if are_words or is_compound else second

    def _is_english_word(self, word: str) -> bool:
        return not self._words.keys().isdisjoint(ENGLISH_CLUES) and word in dictionary_words()

    @cached_property
    def _words(self) -> Counter[str]:
        text = BROKEN_WORD.sub("\0", " ".join(paragraph.text for paragraph in self._paragraphs)).lower()
        return Counter(word.strip(".,;:!?()\"'“”‘’_") for word in text.split())
