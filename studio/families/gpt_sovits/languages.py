"""Maps the language names that a user may give to the text front end's modes."""

from studio.core.formatting import join_words, shorten
from studio.families.gpt_sovits.phonemes import LANGUAGES, unreadable_words

NAMES = {
    "en": ("english", "eng"),
    "zh": ("mandarin", "chinese", "cmn", "zho", "中文", "普通话"),
    "ja": ("japanese", "jpn", "日本語"),
    "ko": ("korean", "kor", "한국어"),
    "yue": ("cantonese", "zh_yue", "zh_hk", "粤语", "粵語"),
}
CODES = {name: code for code, names in NAMES.items() for name in (code, *names)}
SUPPORTED_LANGUAGES = join_words((names[0].title() for names in NAMES.values()), "or")
DETECTED = "auto"


def parse_mode(language: str) -> str:
    name = language.strip().lower().replace("-", "_") or DETECTED
    if name in LANGUAGES:
        return name
    if mode := CODES.get(name) or CODES.get(name.partition("_")[0]):
        return mode
    raise ValueError(
        f"GPT-SoVITS cannot speak {shorten(language, 40)!r}; choose {SUPPORTED_LANGUAGES}, or another model."
    )


def language_code(mode: str) -> str | None:
    """Return the mode's ISO 639 code, or None if the language is to be detected."""
    return None if mode.startswith(DETECTED) else mode.removeprefix("all_")


def choose_mode(text: str, mode: str, detected: str) -> str:
    """Return the mode for a passage.

    The studio's detection saw its neighbours too, so it is trusted wherever it loses no word.
    """
    return detected if mode == DETECTED and detected in NAMES and not unreadable_words(text, detected) else mode
