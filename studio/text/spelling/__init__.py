"""Numbers, signs and abbreviations in words. A language's rules are loaded when a text first needs them."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from studio.text.vocabulary import load_table

if TYPE_CHECKING:
    from studio.text.spelling.speller import Speller


def has_rules(language: str) -> bool:
    return language in load_table("signs")


def spelled_out(text: str, language: str) -> str:
    """In a language that has no rules here the text stays as typed, for the model to read."""
    return _speller(language).spelled(text) if has_rules(language) else text


@cache
def _speller(language: str) -> "Speller":
    module, name = load_table("signs")[language]["speller"].split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)(language)
