"""Turns tags and lyrics into token ids."""

import re
from collections.abc import Iterator
from pathlib import Path

from tokenizers import Tokenizer

from studio.families.ace_step.lyrics.languages import detect_languages
from studio.families.ace_step.lyrics.spelling import normalise
from studio.music.lyric_timing import TAG
from studio.nn.model_files import translate_read_errors

MAX_TAG_IDS = 256
SONG_START = 261
LINE_END = 2
LEADING_TAGS = re.compile(r"((?:\[[^\]]*\]\s*)*)(.*)", re.DOTALL)


class TagTokenizer:
    """Turns style tags into UMT5's token ids, up to the number that the model reads."""

    def __init__(self, path: Path) -> None:
        self._tokenizer = _read_tokenizer(path)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TAG_IDS)

    def ids(self, tags: str) -> list[int]:
        return self._tokenizer.encode(tags).ids

    def overflows(self, tags: str) -> bool:
        return bool(self._tokenizer.encode(tags).overflowing)


class LyricTokenizer:
    """Turns lyrics into token ids line by line, each line spelled and marked for its own language."""

    def __init__(self, path: Path) -> None:
        self._tokenizer = _read_tokenizer(path)

    def ids(self, lyrics: str, language: str = "auto") -> list[int]:
        if not lyrics:
            return []
        ids = [SONG_START]
        for line, line_language in lines_with_languages(lyrics, language):
            ids += [*(self.line_ids(line, line_language) if line else ()), LINE_END]
        return ids

    def line_ids(self, line: str, language: str) -> list[int]:
        marker = "zh-cn" if language == "zh" else language
        return self._tokenizer.encode(f"[{marker}]{normalise(line, language)}".replace(" ", "[SPACE]")).ids


def lines_with_languages(lyrics: str, language: str) -> Iterator[tuple[str, str]]:
    """Yield each line with its language.

    Structure tags are English, so words in another language move from a tag's line to their own.
    """
    lines = [line.strip() for line in lyrics.split("\n")]
    languages = (
        detect_languages([TAG.sub("", line) for line in lines]) if language == "auto" else [language] * len(lines)
    )
    for line, line_language in zip(lines, languages, strict=True):
        tags, words = LEADING_TAGS.findall(line)[0]
        if not tags:
            yield line, line_language
        elif not words or line_language == "en":
            yield line, "en"
        else:
            yield tags.strip(), "en"
            yield words, line_language


def _read_tokenizer(path: Path) -> Tokenizer:
    with translate_read_errors(path):
        return Tokenizer.from_buffer(path.read_bytes())
