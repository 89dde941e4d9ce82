"""A quick test of whether any language's rules could change a sentence. Most sentences of a book fail it."""

import re

import regex

from studio.text.sentences import ends_in_abbreviation

# These are searched for one by one, since their alternation is slower than all of them. ASCII is quickest in `re`.
CLUES = (
    regex.compile(r"[\p{N}\p{S}%‰&@#/§]"),
    regex.compile(
        r"\p{Lu}(?:\p{Lu}|\p{Ll}+[-–]\p{Lu}|\w+ [IVXLC](?:er|e)?\b"
        r"|(?<=\b[MDPS])(?:me|lle|rs?|s|rof|t|s?c?h)\b|(?<=^[IVX])\.)"
    ),
    re.compile(r"\.(?:(?<=\w\.)(?!\.|\W*$)|(?<!\S\.)\w)"),
    re.compile(r" (?:--?[a-z]|vs\b|[ivx]{2,}\b|Ve\b)"),
    re.compile(r"aaa|eee|iii|ooo|uuu|www|sss|yyy|hh|mmm|Hm|hm|Pst|pst|rr\b"),  # drawls and murmurs
)


def needs_spelling(text: str) -> bool:
    """Return whether the text has something for the rules. If not, a stream need not wait to know its language."""
    return any(clue.search(text) for clue in CLUES) or ends_in_abbreviation(text.rstrip(".,;:!?\"')"))
