"""Undoing what editors and keyboards do to text, so that it reads like a clean copy."""

import unicodedata

import regex

# Terminal colours and control characters. Joiners (U+200C, U+200D) stay: they change spellings in some scripts.
INVISIBLE = regex.compile(r"\x1b\[[0-9;]*m|[\p{Cc}\p{Cf}--[\n\t\u200c\u200d]]", regex.V1)
# Unicode's own limit for a stream. No script comes near it, and normalising more takes quadratic time.
SURPLUS_MARKS = regex.compile(r"\p{M}{30}\K\p{M}+")
PLAIN_PUNCTUATION = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "„": '"'})


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", SURPLUS_MARKS.sub("", text))


def tidy(text: str) -> str:
    """Composed letters, plain quotes and spaces, Unix line ends, and at most one blank line in a row."""
    text = INVISIBLE.sub("", "\n".join(text.splitlines()))
    lines = composed(text).translate(PLAIN_PUNCTUATION).split("\n")
    return regex.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in lines)).strip()
