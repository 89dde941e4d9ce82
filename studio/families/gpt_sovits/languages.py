"""The names by which a person may ask for one of the text front end's modes."""

from studio.core.formatting import join_words, shorten
from studio.families.gpt_sovits.phonemes import LANGUAGES, unread

NAMES = {
    "en": ("english", "eng"),
    "zh": ("mandarin", "chinese", "cmn", "zho", "中文", "普通话"),
    "ja": ("japanese", "jpn", "日本語"),
    "ko": ("korean", "kor", "한국어"),
    "yue": ("cantonese", "zh_yue", "zh_hk", "粤语", "粵語"),
}
CODES = {name: code for code, names in NAMES.items() for name in (code, *names)}
SPOKEN = join_words((names[0].title() for names in NAMES.values()), "or")
DETECTED = "auto"


def mode_named(language: str) -> str:
    name = language.strip().lower().replace("-", "_") or DETECTED
    if mode := name if name in LANGUAGES else CODES.get(name) or CODES.get(name.partition("_")[0]):
        return mode
    raise ValueError(f"GPT-SoVITS cannot speak {shorten(language, 40)!r}; choose {SPOKEN}, or another model.")


def code_of(mode: str) -> str | None:
    """The ISO 639 code, or none if the language is to be detected."""
    return None if mode.startswith(DETECTED) else mode.removeprefix("all_")


def mode_for(text: str, mode: str, detected: str) -> str:
    """The studio's detection saw the passage's neighbours too, so it is trusted wherever it loses no word."""
    return detected if mode == DETECTED and detected in NAMES and not unread(text, detected) else mode
