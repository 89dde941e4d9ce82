"""Finding the part of a long text that matches the transcript of an excerpt."""

from difflib import SequenceMatcher

import regex

# A word with the marks that cling to it. Scripts without spaces go by character.
WORD = regex.compile(
    r"[\p{Ps}\p{Pi}¿¡]*([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[[\w'’]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+)[^\w\s]*",
    regex.V1,
)
SLACK_WORDS = 4  # words that the transcriber may have split, joined or missed
MIN_AGREEMENT = 0.5  # of the words
MIN_LETTER_AGREEMENT = 0.7  # unrelated sentences share about two fifths of their letters, in order


def find_transcribed_part(text: str, transcript: str) -> str | None:
    """Return the stretch of `text` that `transcript` roughly matches, or None if there is none."""
    matches = list(WORD.finditer(text))
    words = [match[1].casefold() for match in matches]
    heard = [word.casefold() for word in WORD.findall(transcript)]
    anchor = SequenceMatcher(None, words, heard, autojunk=False).find_longest_match()
    offset = max(anchor.a - anchor.b - SLACK_WORDS, 0)
    nearby = words[offset : anchor.a - anchor.b + len(heard) + SLACK_WORDS]
    *blocks, _ = SequenceMatcher(None, nearby, heard, autojunk=False).get_matching_blocks()
    if not blocks:
        return None
    # Words that were misheard at either end still stand for as many of the text's.
    first = max(offset + blocks[0].a - blocks[0].b, 0)
    last = min(offset + blocks[-1].a + len(heard) - blocks[-1].b, len(matches)) - 1
    has_same_words = sum(block.size for block in blocks) >= MIN_AGREEMENT * len(heard)
    if not (has_same_words or _sounds_alike("".join(words[first : last + 1]), "".join(heard))):
        return None
    return text[matches[first].start() : matches[last].end()]


def _sounds_alike(written: str, heard: str) -> bool:
    """Tell whether most of the letters agree, as they do when "ferry leaves" is heard as "fairy leaf"."""
    blocks = SequenceMatcher(None, written, heard, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) >= MIN_LETTER_AGREEMENT * len(heard)
