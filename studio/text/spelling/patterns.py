"""The pieces from which every language's spelling rules are built."""

from collections.abc import Iterable

import regex

Match = regex.Match[str]

LETTER = r"[\p{Latin}\p{Cyrillic}]"
START, END = rf"(?<!{LETTER}|\d|\d[.,:/])", rf"(?!{LETTER}|\d|[.,:/]\d)"  # of a number that stands by itself
YEAR = r"(?:1[1-9]|20)\d\d"
DAY = r"(?:[12]\d|3[01]|0?[1-9])"
MONTH = r"(?:1[0-2]|0?[1-9])"
HOUR = r"(?:[01]?\d|2[0-4])"
MINUTE = r"[0-5]\d"
SPACED_THOUSANDS = rf"{START}(?<![\d+)] |\+)[1-9]\d{{0,2}}(?: \d{{3}})++(?![ :/]?\d|-\d++(?! \d{{3}}))"
TELEPHONE_CUE = (
    r"\b(?i:t[eé]l|tfno|tlf|\w*phone|tel[eé]fon\w*|móvil|celular|fax|handy|rufnummer|call(?: us| me)?|dial"
    r"|ll[aá]m\w+ al|appele\w+)\.?(?: (?:number|is|at|on|es|ist|lautet|est|le)){0,2}:? "
)
SWAP_SEPARATORS = str.maketrans(".,", ",.")  # for a number typed with the separators of another country


def any_of(choices: Iterable[str]) -> str:
    """Return a pattern that matches any of the strings, trying the longest first."""
    longest_first = sorted(choices, key=len, reverse=True)
    return f"(?:{'|'.join(map(regex.escape, longest_first)) or '(*FAIL)'})"


def text_before(found: Match) -> str:
    return found.string[: found.start()]


def text_after(found: Match) -> str:
    return found.string[found.end() :]


def follows(found: Match, pattern: str) -> Match | None:
    """Match a pattern that ends where the earlier match begins."""
    return regex.match(f"(?r)(?:{pattern})", text_before(found))


def precedes(found: Match, pattern: str) -> Match | None:
    """Match a pattern that begins where the earlier match ends."""
    return regex.match(pattern, text_after(found))
