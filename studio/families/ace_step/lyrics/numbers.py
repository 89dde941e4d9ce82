"""Spells out the numbers in lyrics."""

import re
from collections.abc import Callable
from contextlib import suppress

from num2words import num2words

WHOLE = r"(?<![0-9])[0-9]+"  # tried from each of its digits, a long number would take quadratic time
CURRENCIES = {"£": "GBP", "$": "USD", "€": "EUR"}
BEFORE_CENTS = {"de": " und ", "es": " con ", "fr": " et ", "it": " e ", "pt": " e "}
ORDINAL_ENDINGS = {
    "ar": "ون|ين|ث|ر|ى",
    "de": r"st|nd|rd|th|[ºª]|\.(?!\S)",
    "en": "st|nd|rd|th",
    "es": "er|[ºªoa]",
    "fr": "ème|er|re|[ºªe]",
    "hu": r"\.|[aeoö]dik|ik",
    "it": "[º°ªoaie]",
    "ko": "번째|[번차째]",
    "nl": "ste|de|e",
    "pl": "st|nd|rd|th|[ºª]",
    "pt": "[ºªoa]",
    "ru": "-(?:[йяе]|ое|ье|го)",
    "tr": r"\.|i?nci|uncu|üncü",
}
# What num2words raises for a language, currency or size that it lacks.
UNSPELLABLE = (NotImplementedError, OverflowError, ValueError, LookupError, TypeError, ArithmeticError, RecursionError)


def spell_numbers(text: str, language: str) -> str:
    """Spell out amounts, decimals, ordinals and integers. A number that cannot be spelled keeps its digits."""
    text = _remove_grouping(text, "," if language in ("en", "ru") else ".")
    if language == "cs":  # the model learnt Czech numbers as digits
        return text
    for sign, currency in CURRENCIES.items():
        pattern = rf"{re.escape(sign)}([0-9.,]*[0-9])|(?<![0-9.,])([0-9.,]*[0-9]){re.escape(sign)}"
        text = _spell_matches(text, pattern, lambda amount, code=currency: _spell_money(amount, code, language))
    if language != "tr":  # where a point marks an ordinal
        text = _spell_matches(
            text, rf"({WHOLE}[.,][0-9]+)", lambda digits: num2words(_parse_decimal(digits), lang=language)
        )
    ordinal = rf"({WHOLE})(?:{ORDINAL_ENDINGS[language]})"
    text = _spell_matches(text, ordinal, lambda digits: num2words(int(digits), ordinal=True, lang=language))
    return _spell_matches(text, r"([0-9]+)", lambda digits: num2words(int(digits), lang=language))


def _remove_grouping(text: str, separator: str) -> str:
    grouped = rf"\b\d{{1,3}}(?:{re.escape(separator)}\d{{3}})+\b"
    return re.sub(grouped, lambda number: number[0].replace(separator, ""), text)


def _spell_matches(text: str, pattern: str, spell: Callable[..., str]) -> str:
    def replacement(found: re.Match[str]) -> str:
        with suppress(*UNSPELLABLE):
            return spell(next(filter(None, found.groups())))
        return found[0]

    return re.sub(pattern, replacement, text)


def _parse_decimal(digits: str) -> float:
    return float(digits.replace(",", "."))


def _spell_money(digits: str, currency: str, language: str) -> str:
    amount = _parse_decimal(digits)
    words = num2words(amount, to="currency", currency=currency, lang=language)
    return words.rsplit(BEFORE_CENTS.get(language, ", "), 1)[0] if amount.is_integer() else words
