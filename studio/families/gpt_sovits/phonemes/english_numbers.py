"""Spells out English numbers as they were worded in the model's training text."""

import re
from collections.abc import Callable

from num2words import num2words

MAX_NUMBER_DIGITS = 15  # digits; a longer one is read digit by digit
AMOUNT = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "¥": ("yen", "yen", "sen", "sen"),
}
UNITS = {
    "km/h": "kilometer{} per hour",
    "km": "kilometer{}",
    "cm": "centimeter{}",
    "mm": "millimeter{}",
    "kg": "kilogram{}",
    "ml": "milliliter{}",
    "min": "minute{}",
    "tbsp": "tablespoon{}",
    "tsp": "teaspoon{}",
    "°C": "degree{} celsius",
    "°F": "degree{} fahrenheit",
    "°": "degree{}",
    "m": "meter{}",
    "L": "liter{}",
    "h": "hour{}",
    "s": "second{}",
}


def spell_numbers(text: str) -> str:
    for pattern, words in RULES:
        text = re.sub(pattern, words, text)
    return text


def _spell_quantity(number: str) -> str:
    whole, *fractions = number.replace(",", "").split(".")
    is_code = len(whole) > MAX_NUMBER_DIGITS or whole.startswith("0")
    words = _spell_digits(whole) if is_code or not whole else num2words(int(whole)).replace(" and ", " ")
    return " point ".join([words, *map(_spell_digits, fractions)])


def _spell_digits(digits: str) -> str:
    return " ".join(num2words(int(digit)) for digit in digits)


def _spell_ordinal(digits: str) -> str:
    return num2words(int(digits.replace(",", "")), to="ordinal")


def _spell_pair(whole: int, rest: int, round_word: str) -> str:
    """Spell two numbers as years and times are said: nineteen hundred, nineteen oh five, nineteen fifty."""
    return f"{num2words(whole)} {'oh ' * (0 < rest < 10)}{num2words(rest) if rest else round_word}"


def _spell_number(number: str) -> str:
    if re.fullmatch(r"(?![12]000|200)[12](\d{3}|,[1-9]00)", number):
        return _spell_pair(*divmod(int(number.replace(",", "")), 100), "hundred")
    return _spell_quantity(number)


def _plural(words: str) -> str:
    return re.sub("y$", "ie", words) + "s"


def _spell_money(sign: str, amount: str, magnitude: str | None = None) -> str:
    one, many, one_cent, many_cents = CURRENCIES[sign]
    whole, _, fraction = amount.partition(".")
    if magnitude or len(fraction) > 2:
        return f" {_spell_quantity(amount)}{magnitude or ''} {many}"
    cents = int(fraction.ljust(2, "0"))
    parts = [f"{_spell_quantity(whole)} {one if whole == '1' else many}"] if whole != "0" or not cents else []
    parts += [f"{num2words(cents)} {one_cent if cents == 1 else many_cents}"] if cents else []
    return " " + " and ".join(parts)


def _spell_fraction(found: re.Match[str]) -> str:
    part = "half" if found[2] == "2" else _spell_ordinal(found[2])
    return f"{_spell_quantity(found[1])} {part if found[1] == '1' else part.replace('half', 'halve') + 's'}"


RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?<=\d) - (?=\d)", " minus "),
    (r"(?<![\w.])[-−](?=[$£€]?\d)", "negative "),
    (r"(?<=\d)[–~](?=\d)", " to "),
    (rf"([$£€¥])({AMOUNT})( (?:thousand|[mb]illion|trillion)\b)?", lambda found: _spell_money(*found.groups())),
    (rf"(?<!\d)({AMOUNT})([$£€¥])", lambda found: _spell_money(found[2], found[1])),
    (r"\b([01]?\d|2[0-4]):([0-5]\d)\b", lambda found: _spell_pair(int(found[1]), int(found[2]), "o'clock")),
    (r"\b((?:1\d|20)\d0|(?<=the )[2-9]0|(?<=')[2-9]0)'?s\b", lambda found: _plural(_spell_number(found[1]))),
    (
        rf"(?<![\w.])({AMOUNT})({'|'.join(UNITS)})(?![A-Za-z])",
        lambda found: f"{_spell_quantity(found[1])} {UNITS[found[2]].format('s' * (found[1] != '1'))}",
    ),
    (r"(?<![\d/])([1-9]\d?)/([2-9]|[1-9]\d)(?![\d/])(?<!24/7)", _spell_fraction),
    (r"(?<!\d)(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:st|nd|rd|th)\b", lambda found: f" {_spell_ordinal(found[1])}"),
    (rf"{AMOUNT}(?:\.\d+)*|(?<=\s)\.\d+", lambda found: f" {_spell_number(found[0])} "),
]
