"""Reading Roman numerals, which may number a chapter or a ruler, or be only letters."""

from itertools import pairwise
from typing import Any, Protocol

import regex

from studio.text.spelling.patterns import Match, follows, precedes
from studio.text.spelling.rules import Rule
from studio.text.vocabulary import word_list

VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
SMALL_ROMAN = r"(?=[IVXL])(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3})"
ROMAN = r"(?=[IVXLCDM])M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})(?<=[IVXLCDM])\b"
NOT_AN_ACRONYM = r"(?=(?:II|IX|X[IV]|(?!XXX\b|LIV\b)[IVXL]{3}|[IVXLCDM]{4,})\b)"
LINK = r"(?:, |[-–]| (?:and|or|to|und|bis|y|a|et|à|e) )"  # between two numerals of one list
ARTICLE = r"\b(?i:the|an?|this|that|every|de[mnrs]|die|das|eine?|el|la|le|il|una?)"
MAX_REGNAL_NUMBER = 39


class NumeralWords(Protocol):
    """What a language must supply for its Roman numerals to be read."""

    words: dict[str, Any]

    def cardinal(self, value: int) -> str: ...

    def year(self, value: int) -> str: ...

    def regnal_number(self, value: int, found: Match) -> str: ...

    def could_be_a_ruler(self, found: Match) -> bool: ...


def roman_value(numeral: str) -> int:
    values = [VALUES[letter] for letter in numeral.upper()]
    return sum(-value if value < following else value for value, following in pairwise([*values, 0]))


class RomanNumerals:
    """The rules for Roman numerals. The word before one decides whether it is a number, and of which kind."""

    def __init__(self, speller: NumeralWords) -> None:
        self._speller = speller

    def rules(self) -> list[Rule]:
        after_a_word = r"\b(?=[IVXLCivx]+\b)(?<=\b(?P<word>\p{L}+)(?P<dot>\.?) )"
        return [
            (rf"^({SMALL_ROMAN})\.(?= (?P<title>\p{{Lu}}(?!\.)\w*))", self._heading),
            (
                rf"{after_a_word}(?P<first>{ROMAN}|{SMALL_ROMAN.lower()}\b)(?:{LINK}(?!I [a-z]|I')(?:{ROMAN}))*",
                self._after_label,
            ),
            (rf"{after_a_word}(?P<numeral>{SMALL_ROMAN})\b(?P<stop>\.(?=,| \p{{Ll}}))?", self._after_name),
            (rf"^(?=\w\w){SMALL_ROMAN}(?=\.?$)", lambda found: self._alone(found).capitalize()),
            (rf"\b{NOT_AN_ACRONYM}{ROMAN}", self._alone),
        ]

    def _heading(self, found: Match) -> str:
        """Put the number of a heading such as "IV. The Quay" into figures. In "V. Woolf", the letter is an initial."""
        is_title = found["title"] in word_list("sentence_openers") or found["title"].isupper()
        return f"{roman_value(found[1])}." if is_title or found[1] not in "VXL" or len(found[1]) > 1 else found[0]

    def _after_label(self, found: Match) -> str:
        """Read the numerals after a word such as "Chapter" or "Vol."."""
        if not _is_label(found["word"].lower(), bool(found["dot"])) or _is_not_a_number(found):
            return found[0]
        # An abbreviation is written out only before figures.
        spell = str if found["dot"] else self._speller.cardinal
        numerals = regex.sub("[-–]", f" {self._speller.words['to']} ", found[0])
        return regex.sub(r"^\w+|\b[IVXLCDM]+\b", lambda numeral: spell(roman_value(numeral[0])), numerals)

    def _after_name(self, found: Match) -> str:
        """Read the numeral after a name: as a ruler's number, or as a plain one after "Apollo" or "Rocky"."""
        name, numeral = found["word"], found["numeral"]
        if found["dot"] or not name[0].isupper() or not numeral or name.title() in word_list("sentence_openers"):
            return found[0]
        earlier = follows(found, r"\b(\p{L}+) \w+ ")
        is_titled = earlier and earlier[1].title() in word_list("sovereigns")
        is_known = name.title() in word_list("monarchs") or is_titled
        value = roman_value(numeral)
        if len(numeral) == 1:
            is_ruler = is_known and numeral != "L" and not _is_initial_or_pronoun(found, bool(is_titled))
            return self._speller.regnal_number(value, found) if is_ruler else found[0]
        is_an_heir = earlier and earlier[1] in word_list("monarchs")  # John Smith III
        is_a_thing = follows(found, rf"{ARTICLE} \w+ ") or not self._speller.could_be_a_ruler(found)
        if value <= MAX_REGNAL_NUMBER and (is_known or is_an_heir or not is_a_thing):
            return self._speller.regnal_number(value, found)
        is_other = numeral == "XL" or (numeral == "IV" and precedes(found, r" (?:drip|fluid|line|bag|therapy|access)"))
        return found[0] if is_other else self._speller.cardinal(value) + (found["stop"] or "")

    def _alone(self, found: Match) -> str:
        value = roman_value(found[0])
        return self._speller.year(value) if value > 1100 else self._speller.cardinal(value)


def _is_label(word: str, is_abbreviated: bool) -> bool:
    if is_abbreviated:
        return word in word_list("numbered_short")
    return word in word_list("numbered") or word.removesuffix("s") in word_list("numbered")


def _is_not_a_number(found: Match) -> bool:
    """Return whether what follows a label is a letter, as in "Appendix C", or a word, as in "the part I like"."""
    word, numeral = found["word"], found["first"]
    if not regex.search("[IVX]", numeral.upper()):
        return not numeral or word.lower() not in ("chapter", "psalm", "sonnet", "kapitel", "chapitre", "capítulo")
    if found[0] in ("i", "v", "x", "vi", "xi", "li"):
        return not (word.istitle() and precedes(found, r"$|\p{P}(?!\w)"))
    if found[0] == "I":
        if word == "No" and not follows(found, r"\w,? No\. "):  # an answer, as in "No. I, too, was late."
            return True
        is_a_noun = follows(found, rf"{ARTICLE} \w+ ") or word.lower() not in word_list("numbered") | word_list(
            "numbered_short"
        )
        is_in_a_clause = is_a_noun and precedes(found, r" \w")
        return bool(word.islower() or is_in_a_clause or precedes(found, r"'(?!s)| (?:am|have|think|know)\b"))
    return (found[0] == "X" and word.lower() in word_list("lettered")) or (len(found[0]) == 1 and word == "letter")


def _is_initial_or_pronoun(found: Match, is_titled: bool) -> bool:
    """Tell the letter of "John V. Smith" or "I told John I was late" from that of "Charles I was king"."""
    if precedes(found, r"\. \p{Lu}"):
        return True
    if found[0] != "I" or not precedes(found, r"'(?!s)| (?!(?:of|is|has|in|and|de|von|und|war|et|y|fue|era)\b)[a-z]"):
        return False
    is_subject = is_titled or follows(found, r"(?:^|\b(?i:of|by|under|when|after|until) )\w+ ")
    return not (is_subject and precedes(found, r" (?:was|had|became|\w+ed)\b"))
