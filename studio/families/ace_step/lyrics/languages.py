"""Detects each lyric line's language: by its script, then by its words, with the whole song as the prior."""

from collections.abc import Sequence

import regex

from studio.text.languages import language_scores

LATIN = ("en", "cs", "de", "es", "fr", "hu", "it", "nl", "pl", "pt", "tr")
KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
HAN = regex.compile(r"\p{Han}")
SCRIPTS = {
    "ja": KANA,
    "ko": regex.compile(r"\p{Hangul}"),
    "zh": HAN,
    "ru": regex.compile(r"\p{Cyrillic}"),
    "ar": regex.compile(r"\p{Arabic}"),
    "hi": regex.compile(r"\p{Devanagari}"),
}
# The lead in log-likelihood that overrules the expected language. "Oh oh oh" leads by 3, a real line by 15 or more.
CLEAR_LEAD = 8.0
# The tokenizer lacks these scripts, and each is romanised only in a line of its own language.
ROMANISED = regex.compile(r"(?P<ko>\p{Hangul}+)|(?P<ja>[\p{Hiragana}\p{Katakana}]+)|(?P<zh>\p{Han}+)")
READ_BY = {"ko": ("ko",), "ja": ("ja",), "zh": ("zh", "ja")}


def detect_languages(lines: Sequence[str]) -> list[str]:
    """Return the language code of each line."""
    scripts = [_script_of(line) for line in lines]
    latin_words = " ".join(line for line, script in zip(lines, scripts, strict=True) if script is None)
    latin = _likeliest_language(latin_words, LATIN, "en")
    # A line with no letters, such as a count-in, is in the language of the song around it.
    by_script = [script or latin for line, script in zip(lines, scripts, strict=True) if _has_letters(line)]
    song = max(by_script, key=by_script.count, default="en")

    def language(line: str, script: str | None) -> str:
        if script == "zh" and "ja" in scripts:  # a Japanese line may be all kanji
            return _likeliest_language(line, ("ja", "zh"), "ja" if scripts.count("ja") > scripts.count("zh") else "zh")
        return script or (_likeliest_language(line, LATIN, latin) if _has_letters(line) else song)

    return [language(line, script) for line, script in zip(lines, scripts, strict=True)]


def unreadable_words(lines: Sequence[str], language: str) -> list[str]:
    """Return the words that would be left out, because their line is read in another language than theirs."""
    return [
        word[0]
        for line in lines
        for word in ROMANISED.finditer(line)
        if (_script_of(line) if language == "auto" else language) not in READ_BY[str(word.lastgroup)]
    ]


def _script_of(line: str) -> str | None:
    return next((name for name, script in SCRIPTS.items() if script.search(line)), None)


def _has_letters(text: str) -> bool:
    return any(character.isalpha() for character in text)


def _likeliest_language(text: str, candidates: Sequence[str], expected: str) -> str:
    if not _has_letters(text):  # and the detector need not be loaded
        return expected
    words = {word.lower(): word for word in text.split()}  # "la la la la" says no more than "la"
    scores = language_scores(" ".join(words.values()))
    best = max(candidates, key=scores.__getitem__)
    return best if scores[best] - scores[expected] > CLEAR_LEAD else expected
