"""Language codes and names, and language detection. The studio's one detector, py3langid, is loaded here."""

from functools import cache, lru_cache
from typing import Any

import regex

from studio.core.formatting import shorten
from studio.text.vocabulary import word_list

DEFAULT_LANGUAGE = "en"
ALIASES = {"cantonese": "yue", "mandarin": "zh", "cmn": "zh", "jp": "ja", "zh-hk": "yue", "nb": "no"}

# Each script with its languages, the likeliest first. Han stands for all that is written in characters and kana.
SCRIPTS = {
    "Latin": "en af az ca cs cy da de es et eu fi fr ga ha hr hu id is it lt lv mt nl no pl pt ro sk sl so sq sv sw tl "
    "tr uz vi yo zu",
    "Han": "zh yue ja",
    "Hangul": "ko",
    "Cyrillic": "ru be bg kk ky mk mn sr tg tt uk",
    "Arabic": "ar fa ps ug ur",
    "Devanagari": "hi mr ne",
    "Armenian": "hy",
    "Bengali": "bn",
    "Ethiopic": "am",
    "Georgian": "ka",
    "Greek": "el",
    "Gujarati": "gu",
    "Gurmukhi": "pa",
    "Hebrew": "he",
    "Kannada": "kn",
    "Khmer": "km",
    "Lao": "lo",
    "Malayalam": "ml",
    "Myanmar": "my",
    "Oriya": "or",
    "Sinhala": "si",
    "Tamil": "ta",
    "Telugu": "te",
    "Thai": "th",
    "Tibetan": "bo",
}
WORDS = regex.compile(
    r"(?P<Han>[\p{Han}\p{Hiragana}\p{Katakana}])|"
    + "|".join(rf"(?P<{script}>\p{{{script}}}{{1,8}})" for script in SCRIPTS if script != "Han")
)
PLAIN_WORD = regex.compile(r"[\p{L}']+")
OTHER_THAN_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
LATIN = regex.compile(r"\p{Latin}")
KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
CANTONESE = regex.compile(r"[嘅咗唔喺哋佢冇啲嘢嚟睇噉咁乜嗰㗎喎]")
# Addresses, names and tags say little about the language around them.
NO_EVIDENCE = regex.compile(r"\S*(?:[/@_=\\\p{N}]|\w\.\w)\S*|(?<=[\p{L},] )\p{Lu}\p{Ll}+|\[[^\[\]]*\]")

# How far a language's log-likelihood must lead.
WEAK_LEAD = 9  # to count at all
STRONG_LEAD = 25  # to be certain
OVERTURNING_LEAD = 30  # to replace the language of the earlier text
WIDELY_WRITTEN = ("de", "es", "fr", "it", "nl", "pl", "pt", "uk")  # a weak lead is enough only for these


def language_code(name: str | None) -> str | None:
    """Return the ISO 639 code for a code, a tag such as pt-BR or an English name. "auto" or nothing gives None."""
    typed = (name or "").strip().lower().replace("_", "-")
    if typed in ("", "auto"):
        return None
    first = typed.split("-")[0]
    alias = ALIASES.get(typed) or ALIASES.get(first)
    if code := alias or (first if script_for(first) else _look_up_code(typed)):
        return code
    raise ValueError(f"There is no language {shorten(typed, 40)!r}; give a code such as en or a name such as German.")


def language_name(code: str) -> str:
    """Return the English name of a language, or the code itself if it has none."""
    from babel import Locale

    return Locale("en").languages.get(code, code)


@lru_cache(maxsize=64)
def _look_up_code(typed: str) -> str | None:
    from babel import Locale

    everyday = {name.lower(): code.split("_")[0] for code, name in Locale("en").languages.items()}
    first = everyday.get(typed, typed.split("-")[0])
    if script_for(first):
        return first
    import pycountry  # slow, and needed only for rare languages

    find = pycountry.languages.get
    found = find(alpha_2=first) or find(alpha_3=first) or find(bibliographic=first) or find(name=typed)
    return getattr(found, "alpha_2", found.alpha_3) if found else None


@lru_cache(maxsize=256)
def script_for(language: str) -> str | None:
    """Return the script that a language is written in, or None for a language that is not in `SCRIPTS`."""
    return next((script for script, languages in SCRIPTS.items() if language in languages.split()), None)


def script_of(text: str) -> str | None:
    """Return the script of most of the words. Names count less, and so does Latin, which every language borrows."""
    if not OTHER_THAN_LATIN.search(text):
        return "Latin" if LATIN.search(text) else None
    weights: dict[str, float] = {}
    for word in WORDS.finditer(text):
        script = str(word.lastgroup)
        weight = (0.8 if script == "Latin" else 1.0) * (0.4 if word[0][0].isupper() else 1.0)
        weights[script] = weights.get(script, 0) + weight
    return max(weights, key=weights.__getitem__, default=None)


def detect_language(text: str, earlier: str | None = None) -> tuple[str, bool]:
    """Return the likeliest language, and whether it is certain. Leaving the `earlier` language takes more evidence."""
    if not (script := script_of(text)):
        return (earlier, True) if earlier else (DEFAULT_LANGUAGE, False)
    likeliest, *others = SCRIPTS[script].split()
    earlier = earlier if earlier in (likeliest, *others) else None
    if script == "Han":
        return _detect_cjk_language(text, earlier)
    if not others or (script == "Latin" and is_plainly_english(text, earlier)):
        return likeliest, True
    evidence = " ".join(NO_EVIDENCE.sub(" ", text[:400]).lower().split())
    usual = earlier or likeliest
    if sum(map(str.isalpha, evidence)) < 7:
        return usual, bool(earlier)
    scores = language_scores(evidence)
    best, second, *_ = sorted((likeliest, *others), key=scores.__getitem__, reverse=True)
    lead = scores[best] - scores[usual]
    if earlier:
        return (best if lead > (2 * WEAK_LEAD if best == DEFAULT_LANGUAGE else OVERTURNING_LEAD) else earlier), True
    if lead > STRONG_LEAD or (lead > WEAK_LEAD and best in WIDELY_WRITTEN):
        return best, lead > STRONG_LEAD and scores[best] - scores[second] > WEAK_LEAD
    return usual, best == usual and scores[best] - scores[second] > WEAK_LEAD


def language_scores(text: str) -> dict[str, float]:
    """Return the detector's log-likelihood for each language that it knows."""
    return dict(reversed(_detector().rank(text)))  # if a language is listed twice, its best score counts


def _detect_cjk_language(text: str, earlier: str | None) -> tuple[str, bool]:
    is_long = len(text) > 12  # a Japanese heading may have no kana, but a sentence has some
    if len(KANA.findall(text)) > sum(map(str.isalpha, text)) / 20:
        return "ja", True
    if CANTONESE.search(text):
        return "yue", True
    if earlier:
        return ("zh" if earlier == "ja" and is_long and "，" in text else earlier), True
    return "zh", is_long


def is_plainly_english(text: str, earlier: str | None) -> bool:
    """Return whether common words show the text to be English. That saves loading the detector, which is slow."""
    words = PLAIN_WORD.findall(text.lower())
    share = sum(map(word_list("plainly_english").__contains__, words)) / len(words) if words else 0
    return share > {"en": 0, None: 0.1}.get(earlier, 0.25)


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)
