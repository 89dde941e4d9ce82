"""Preparing takes' words, and the words that people look for, for SQLite's full-text search."""

import unicodedata

import regex

from studio.library.take import Take

SEARCHED_OPTIONS = ("tags", "lyrics", "target_tags", "target_lyrics", "text", "instruct", "lora", "seed", "retake_seed")
MAX_WORDS = 32  # of one search; SQLite limits the depth of an expression
ACCENTS = regex.compile(r"[\u0300-\u036f\u064b-\u0652\u05b0-\u05bc]")
STROKED_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# These scripts put no spaces between words, or join particles to them, so each character is indexed as a word.
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")


def searchable_text(take: Take) -> str:
    options = take.recipe["options"]
    draft = "draft" if options.get("draft") else None
    texts = [take.title, take.recipe["task"], take.recipe.get("model"), draft, *map(options.get, SEARCHED_OPTIONS)]
    return _spaced(fold("\n".join(str(text) for text in texts if text is not None)))


def search_words(search: str) -> list[str]:
    """Split a search into words, each of which a take must have."""
    return [_spaced(word) for word in WORD.findall(fold(search))][:MAX_WORDS]


def prefix_query(word: str) -> str:
    """Write one of `search_words` in FTS5's syntax. It has no quotation mark to escape."""
    return f'"{word}" *'


def has_word(text: str, word: str) -> bool:
    """Tell whether one of `search_words` would find a text that is not in the index."""
    return f" {word}" in " " + " ".join(WORD.findall(_spaced(fold(text))))


def fold(text: str) -> str:
    """Remove the differences of case, width and accents."""
    bare = ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(STROKED_LETTERS).encode(errors="replace").decode()


def _spaced(text: str) -> str:
    return " ".join(UNSPACED.sub(r" \g<0> ", text).split())
