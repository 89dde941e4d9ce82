"""Whisper's vocabulary, which turns text into tokens, and tokens into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import regex
from tokenizers import Tokenizer

from studio.families.whisper.config import WhisperConfig
from studio.nn.model_files import translate_read_errors

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
STARTS_WORD = regex.compile(rf"\s|(?=\p{{L}}){UNSPACED}|[「『（《]")
SPOKEN = regex.compile(r"[\p{L}\p{N}]")


@dataclass
class TokenWord:
    """A word with the marks that cling to it, and its place among a text's tokens."""

    text: str  # with the space before it
    first: int
    spoken_end: int  # the index after its last token that is spoken, as a closing mark is not
    end: int


class Vocabulary:
    """Whisper's tokenizer, with the tokens that name languages."""

    def __init__(self, folder: Path, config: WhisperConfig) -> None:
        self.languages = {name.strip("<|>"): token for name, token in config.lang_to_id.items()}
        with translate_read_errors(file := folder / "tokenizer.json"):
            self._tokenizer = Tokenizer.from_buffer(file.read_bytes())
        self._end_of_text = config.eos_token_id

    def encode(self, text: str) -> list[int]:
        """Return a text's tokens. A special token that it spells out is left out."""
        tokens = self._tokenizer.encode(f" {' '.join(text.split())}", add_special_tokens=False).ids
        return [token for token in tokens if token < self._end_of_text]

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens))

    def split_words(self, tokens: Sequence[int]) -> list[TokenWord]:
        """Group tokens into words. In a script without spaces, each token that is whole characters is a word."""
        words: list[TokenWord] = []
        first = 0
        for end in range(1, len(tokens) + 1):
            piece = self.decode(tokens[first:end])
            if piece.endswith("\ufffd") and end < len(tokens):  # the next token completes this character
                continue
            piece = piece.replace("\ufffd", "")
            if not words or (STARTS_WORD.match(piece) and SPOKEN.search(words[-1].text)):
                words.append(TokenWord("", first, end, end))
            words[-1].text += piece
            words[-1].end = end
            if SPOKEN.search(piece):
                words[-1].spoken_end = end
            first = end
        if len(words) > 1 and not SPOKEN.search(words[-1].text):
            marks = words.pop()
            words[-1].text += marks.text
            words[-1].end = marks.end
        return [word for word in words if SPOKEN.search(word.text)]
