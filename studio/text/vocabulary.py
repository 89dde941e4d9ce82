"""Loading the TOML files beside this one: word lists, units, and each language's words for signs."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def load_table(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))


@cache
def word_list(name: str) -> frozenset[str]:
    """Return one of the lists in word_lists.toml."""
    return frozenset(load_table("word_lists")[name].split())
