"""The words by which books name their own parts, from `structure.toml`."""

import tomllib
from pathlib import Path

import regex

_TABLE = tomllib.loads(Path(__file__).with_name("structure.toml").read_text(encoding="utf-8"))


def _compile_title(name: str) -> regex.Pattern[str]:
    alternatives = _TABLE[name].replace("\n", "")
    return regex.compile(rf"(?i)[\[(*]?(?:{alternatives})[.:\])*]{{0,2}}")


PART, CHAPTER, SECTION = 1, 2, 3  # the levels of their headings
DIVISION_WORDS: dict[str, list[str]] = _TABLE["divisions"]  # by language, then by level
DIVISION_LEVELS = {
    word: level
    for by_level in DIVISION_WORDS.values()
    for level, words in enumerate(by_level, PART)
    for word in words.split()
}
ACT_WORDS: set[str] = set(_TABLE["acts"].split())
NAMED_CHAPTERS: list[str] = _TABLE["named"].split()
MATTER_TYPES: dict[str, str] = _TABLE["matter_types"]
CONTENTS_TITLE = _compile_title("contents")
INDEX_TITLE = _compile_title("index")
NOTES_TITLE = _compile_title("notes")
IMPRINT_TITLE = _compile_title("imprint")
