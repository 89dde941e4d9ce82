"""This package spells out numbers, signs and abbreviations. A language's rules load when a text first needs them."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from studio.text.vocabulary import load_table

if TYPE_CHECKING:
    from studio.text.spelling.speller import Speller


def has_rules(language: str) -> bool:
    return language in load_table("signs")


def spell_out(text: str, language: str) -> str:
    """Return the text with numbers and signs in words. In a language without rules, it is returned unchanged."""
    return _speller(language).spell_out(text) if has_rules(language) else text


@cache
def _speller(language: str) -> "Speller":
    module, name = load_table("signs")[language]["speller"].split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)(language)
