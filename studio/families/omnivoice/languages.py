"""Finds the model's language ids, which its card lists: ISO 639-1 where there is such a code, or else ISO 639-3."""

import re
import tomllib
from difflib import get_close_matches
from functools import cache

from studio.core.formatting import shorten
from studio.core.paths import BUNDLED

UNSTATED = ("", "none", "auto")
# Where the makers' name is not the standard's.
NAMES = {
    "brx": "Bodo", "dgo": "Dogri", "dv": "Dhivehi", "el": "Greek", "kam": "Kamba", "knn": "Konkani", "luo": "Luo",
    "ms": "Malay", "npi": "Nepali", "oc": "Occitan", "os": "Iron Ossetic", "sw": "Swahili", "yue": "Cantonese",
}  # fmt: skip
# The model knows these languages by the id of their main variety.
VARIETIES = {"ar": "arb", "ku": "kmr", "mg": "plt", "ne": "npi", "or": "ory"}
ALIASES = VARIETIES | {"cmn": "zh", "tl": "fil", "mandarin": "zh", "farsi": "fa", "oriya": "ory", "punjabi": "pa"}
LOCALE = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{2,8})+")


@cache
def language_ids() -> frozenset[str]:
    card = tomllib.loads((BUNDLED / "models" / "omnivoice.toml").read_text(encoding="utf-8"))
    return frozenset(card["languages"])


@cache
def language_names() -> dict[str, str]:
    """Return each id's English name, sorted by name."""
    names = {code: NAMES.get(code) or _standard_spellings(code)[0] for code in language_ids()}
    return dict(sorted(names.items(), key=lambda item: item[1].casefold()))


def find_language_id(language: str) -> str | None:
    """Return the id for an id, a name, another ISO code or a locale such as en-US, if the model has that language."""
    if language in language_ids():
        return language
    spelling = language.strip().casefold()
    locale = LOCALE.fullmatch(spelling)
    return _spellings().get(spelling) or (_spellings().get(locale[1]) if locale else None)


def parse_language(language: str) -> str | None:
    """Return the id of the language that the user named, or None if they left it open."""
    if language.strip().casefold() in UNSTATED:
        return None
    if found := find_language_id(language):
        return found
    near = get_close_matches(language.casefold(), [spelling for spelling in _spellings() if len(spelling) > 3], n=1)
    name = language_names()[_spellings()[near[0]]] if near else None
    hint = f"did you mean '{name}'?" if name else "give an ISO 639 code or an English name, such as 'fr' or 'French'."
    raise ValueError(f"OmniVoice has no language {shorten(language, 40)!r}; {hint}")


def standard_code(language_id: str) -> str:
    """Return the code that text libraries know the language by."""
    return next((code for code, variety in VARIETIES.items() if variety == language_id), language_id)


@cache
def _spellings() -> dict[str, str]:
    """Map every name of a language, in lower case, to its id. Where two languages share one, the later entry wins."""
    ids = ALIASES | {code: code for code in language_ids()}
    standard = {spelling.casefold(): ids[code] for code in sorted(ids) for spelling in _standard_spellings(code)}
    return standard | ids | {name.casefold(): code for code, name in language_names().items()}


def _standard_spellings(code: str) -> list[str]:
    """Return the language's English name, then its three-letter codes."""
    from pycountry import languages  # slow, and not needed for an id

    entry = languages.get(alpha_2=code) or languages.get(alpha_3=code)
    return [getattr(entry, field) for field in ("name", "alpha_3", "bibliographic") if hasattr(entry, field)]
