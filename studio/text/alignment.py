"""Finding, in a long text, the words that a listener heard in part of its reading."""

from difflib import SequenceMatcher

import regex

# A word with the marks that cling to it. Scripts without spaces go by character.
WORD = regex.compile(
    r"[\p{Ps}\p{Pi}¿¡]*([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[[\w'’]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+)[^\w\s]*",
    regex.V1,
)
SLACK = 4  # words that a listener may have split, joined or missed
MIN_AGREEMENT = 0.5


def find_transcribed_part(text: str, heard: str) -> str | None:
    """The stretch of `text` that `heard` is a rough copy of, or none if there is no such stretch."""
    found = list(WORD.finditer(text))
    words, theirs = [word[1].casefold() for word in found], [word.casefold() for word in WORD.findall(heard)]
    anchor = SequenceMatcher(None, words, theirs, autojunk=False).find_longest_match()
    offset = max(anchor.a - anchor.b - SLACK, 0)
    near = words[offset : anchor.a - anchor.b + len(theirs) + SLACK]
    *blocks, _ = SequenceMatcher(None, near, theirs, autojunk=False).get_matching_blocks()
    if not blocks or sum(block.size for block in blocks) < MIN_AGREEMENT * len(theirs):
        return None
    # Words that were misheard at either end still stand for as many of the text's.
    first = max(offset + blocks[0].a - blocks[0].b, 0)
    last = min(offset + blocks[-1].a + len(theirs) - blocks[-1].b, len(found)) - 1
    return text[found[first].start() : found[last].end()]
