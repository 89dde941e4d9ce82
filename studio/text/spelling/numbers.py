"""Spelling out a single number in one language."""

from functools import lru_cache

import regex
from babel import Locale
from babel.numbers import get_decimal_symbol
from num2words import num2words

from studio.text.vocabulary import load_table

MAX_DIGITS = 15  # more are read one by one
NOT_A_DIGIT = regex.compile(r"\D")
number_to_words = lru_cache(maxsize=4096)(num2words)  # which is slow, and a text repeats its numbers


class NumberSpeller:
    """Spells out single numbers in one language. Each method returns the words for the kind that it is named after.

    A `typed` argument is a number as that language writes it, which is what `self.pattern` matches.
    """

    SPACE = " "

    def __init__(self, language: str) -> None:
        self.language = language
        self.locale = Locale.parse(language)
        self.words = load_table("signs")[language]
        self._digits = [self.cardinal(digit) for digit in range(10)]
        self.point = get_decimal_symbol(self.locale)
        self.separator = "," if self.point == "." else "."
        if self.point == ".":
            self.pattern = r"(?:[1-9]\d{0,2}(?:,\d\d){0,3}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++)?+"
        else:
            self.pattern = r"(?:[1-9]\d{0,2}(?:[. ']\d{3}(?!\d))++|\d++)(?:,\d++)?+"

    def cardinal(self, value: int) -> str:
        return number_to_words(value, lang=self.language)

    def ordinal(self, value: int) -> str:
        return number_to_words(value, lang=self.language, to="ordinal") if value else self.cardinal(value)

    def year(self, value: int) -> str:
        return self.cardinal(value)

    def digits(self, typed: str) -> str:
        return self.SPACE.join(self._digits[int(digit)] for digit in typed if digit.isdecimal())

    def decimals(self, typed: str) -> str:
        """Spell the digits after the decimal point."""
        return self.digits(typed)

    def parts(self, typed: str) -> tuple[str, str]:
        """Return the digits before and after the decimal point."""
        whole, _, decimals = typed.partition(self.point)
        return NOT_A_DIGIT.sub("", whole), decimals

    def number(self, typed: str) -> str:
        whole, decimals = self.parts(typed)
        is_code = typed == whole and (whole[0] == "0" or (len(whole) > 9 and not whole.endswith("000")))
        words = self.digits(whole) if is_code or len(whole) > MAX_DIGITS else self.cardinal(int(whole))
        return self.SPACE.join([words, self.words["point"], self.decimals(decimals)]) if decimals else words

    def count(self, typed: str, noun: str) -> str:
        """Spell a number that stands before a noun, in the form that agrees with the noun."""
        words = self.number(typed)
        if self.point in typed:
            return words
        for pattern, replacement in self.words.get("agreement", {}).items():
            words = regex.sub(pattern, replacement, f"{words}|{noun}").partition("|")[0]
        return words

    def value(self, typed: str) -> float:
        """Return a value that is near enough to the number to choose between singular and plural."""
        whole, decimals = self.parts(typed)
        return float(f"{whole[-6:]}.5") if decimals else int(whole[-6:]) + 10**6 * (len(whole) > 6)

    def form(self, forms: str, typed: str) -> str:
        """Choose the form that goes with the number from "foot|feet", or "one|few|many" in Slavic languages."""
        choices = forms.split("|")
        index = {"one": 0, "many": 2}.get(self.locale.plural_form(self.value(typed)), 1)
        return choices[min(index, len(choices) - 1)]
