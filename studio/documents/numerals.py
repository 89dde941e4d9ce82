"""Telling the headings that are numbered in Roman numerals from those that only begin with such letters."""

from collections import Counter
from collections.abc import Sequence

import regex

from studio.documents.numbering import Numbering, parse_numbering
from studio.documents.paragraphs import Paragraph

LETTERED = regex.compile(r"(?:(?P<word>\w+) )?(?P<letter>\p{Lu})(?:[.:]|$| \p{Lu})")
PRONOUN = regex.compile(r"(?:\w+ )?I [^–—-]")


def find_numerals(paragraphs: Sequence[Paragraph]) -> set[int]:
    """Return the indices of the headings whose numeral is a number, unlike "Henry VIII" or "Appendix C"."""
    lines = {index: paragraph.first_line for index, paragraph in enumerate(paragraphs) if paragraph.level}
    letters = {
        ((found["word"] or "").lower(), found["letter"]) for found in map(LETTERED.match, lines.values()) if found
    }
    numberings = {index: one for index, line in lines.items() if (one := parse_numbering(line)) and one.is_roman}
    numbers = {(numbering.word, numbering.number) for numbering in numberings.values()}
    uses_of_word = Counter(word for word, _ in numbers)

    def is_number(numbering: Numbering, line: str) -> bool:
        word, numeral = numbering.word, numbering.numeral
        if len(numeral) == 1 and (word, chr(ord(numeral) - 1)) in letters:
            return False
        if numbering.level:
            return True
        if numbering.title and (numeral in ("L", "C") or PRONOUN.match(line)):  # it may be an initial, or "I"
            return any((word, numbering.number + step) in numbers for step in (-1, 1))
        return not word or uses_of_word[word] > 1

    return {index for index, numbering in numberings.items() if is_number(numbering, lines[index])}
