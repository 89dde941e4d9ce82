"""Decides by script which language reads each part of a sentence."""

import unicodedata
from itertools import groupby

import regex

LANGUAGES = ("en", "zh", "ja", "ko", "yue", "all_zh", "all_ja", "all_ko", "all_yue", "auto", "auto_yue")
KANA = r"\p{Hiragana}\p{Katakana}ー"
UNIT = r"°[CF]|[ckm]?m[²³]?|kg|ml"
TOKEN = regex.compile(
    rf"""(?<en> \[[A-Z][A-Z\d ]*\] | \d+(?:st|nd|rd|th)\b | \p{{Latin}}+ )
      | (?<number> (?: [$¥£€₩] | (?<!\p{{Latin}})- )? \d+ (?:[.,:/~-]\d+)* (?: % | (?:{UNIT})(?!\p{{Latin}}) )? )
      | (?<ja> [{KANA}]+ ) | (?<ko> \p{{Hangul}}+ ) | (?<han> \p{{Han}}+ )
      | (?<mark> . )""",
    regex.VERBOSE | regex.DOTALL,
)
CLAUSE = regex.compile(r"(?<=[;?!、，。？！；：…\n]|[,.](?!\d))")
HAS_KANA = regex.compile(f"[{KANA}]")
PLAIN_FORMS = regex.compile(r"[\p{Decomposition_Type=Font}\p{Nl}\p{Latin}\p{Nd}％＄￥－＋＝／ｦ-ﾟ①-⑳⼀-⿕]+")
INVISIBLE = regex.compile(r"[\p{Cf}\p{Cs}\p{Variation_Selector}]")
COMMON_HAN = "\u4e00-\u9fa5〇々"
UNREADABLE = {
    language: regex.compile(rf"(?:[[\p{{L}}\p{{N}}]--[0-9{letters}]]\p{{M}}*)+", regex.V1)
    for language, letters in {
        "en": "A-Za-z²³¼½¾",
        "zh": f"A-Za-z²³{COMMON_HAN}",
        "yue": r"A-Za-z²³\p{Han}",
        "ja": f"A-Za-z{COMMON_HAN}\u3041-\u30ff",
        "ko": "A-Za-z가-힣ㄱ-ㅣ",
    }.items()
}
LATIN_LETTERS = str.maketrans(
    dict(zip("ßæÆœŒøØłŁđĐðþÞı", ["ss", "ae", "Ae", "oe", "Oe", *"oOlLdD", "th", "th", "Th", "i"], strict=True))
)


def split_by_language(text: str, mode: str) -> list[tuple[str, str]]:
    """Return (language, text) for each run. Punctuation and spaces stay with the run before them."""
    tokens = [token for clause in CLAUSE.split(normalize_characters(text)) for token in _label_tokens(clause, mode)]
    language = next((language for language, _ in tokens if language), _mode_language(mode) or "en")
    labelled = []
    for found, token in tokens:
        language = found or language
        labelled.append((language, token))
    return [(key, "".join(token for _, token in run)) for key, run in groupby(labelled, lambda pair: pair[0])]


def unreadable_words(text: str, language: str) -> list[str]:
    """Return the words that would be left out, because no language here can read their letters."""
    runs = split_by_language(text, language)
    return list(dict.fromkeys(word for spoken_in, run in runs for word in UNREADABLE[spoken_in].findall(run)))


def _mode_language(mode: str) -> str | None:
    return None if mode.startswith("auto") else mode.removeprefix("all_")


def normalize_characters(text: str) -> str:
    """Put letters and digits into their ordinary forms, and strip the accents from Latin letters."""
    text = INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    text = PLAIN_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = regex.sub(r"\p{Latin}[\p{Latin}\p{M}]*", lambda found: _strip_accents(found[0]), text)
    return regex.sub(r"[^\S\n]+", " ", regex.sub(r"[^\D0-9]", lambda digit: str(unicodedata.digit(digit[0], 0)), text))


def _strip_accents(word: str) -> str:
    return regex.sub(r"\p{M}", "", unicodedata.normalize("NFD", word)).translate(LATIN_LETTERS)


def _label_tokens(clause: str, mode: str) -> list[tuple[str | None, str]]:
    """Return the clause's tokens with their languages. None marks a token that follows the run before it."""
    scripts = {"en": "en", "ja": "ja", "ko": "ko", "han": _han_language(clause, mode)}
    found = list(TOKEN.finditer(clause))
    languages = [scripts.get(token.lastgroup or "") for token in found]
    before = None
    first = next(filter(None, languages), None)
    tokens = []
    for token, language, after in zip(found, languages, [*languages[1:], None], strict=False):
        if token.lastgroup == "number":
            attached = after if clause.endswith(" ", 0, token.start()) else None  # the 3 of "tea 3杯"
            language = _mode_language(mode) if mode.startswith("all_") else attached or before or first
        tokens.append((language, token[0]))
        before = language or before
    return tokens


def _han_language(clause: str, mode: str) -> str:
    named = _mode_language(mode)
    if named in ("zh", "yue", "ja"):
        return named
    if HAS_KANA.search(clause):
        return "ja"
    return {"ko": "ko", "all_ko": "ko", "auto_yue": "yue"}.get(mode, "zh")
