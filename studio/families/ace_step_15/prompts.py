"""This module writes the two prompts that condition the DiT, and turns them into tokens."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from tokenizers import Tokenizer

from studio.core.errors import DamagedFileError
from studio.families.ace_step_15.options import SongOptions

END = "<|endoftext|>"
MAX_TEXT_TOKENS = 256
MAX_LYRIC_TOKENS = 2048
INSTRUMENTAL = "[Instrumental]"
# The instruction tells the model what its source channels hold: silence, an outline, or a song with a gap.
FROM_SILENCE = "Fill the audio semantic mask"
FROM_OUTLINE = "Generate audio semantic tokens"
FROM_GAP = "Repaint the mask area"


@dataclass(frozen=True)
class Song:
    """What the model is told about a song."""

    caption: str
    lyrics: str
    language: str
    seconds: float
    bpm: int | None
    key: str | None
    time_signature: int | None

    @classmethod
    def from_options(cls, options: SongOptions, raw: bool) -> Self:
        caption, lyrics = options.sung()
        if not (raw or lyrics):
            lyrics = INSTRUMENTAL
        return cls(
            caption, lyrics, options.language, options.stated_s(), options.bpm, options.key, options.time_signature
        )

    def text_prompt(self, instruction: str) -> str:
        metadata = {
            "bpm": self.bpm,
            "timesignature": self.time_signature,
            "keyscale": self.key,
            "duration": f"{int(self.seconds)} seconds",
        }
        lines = "".join(f"- {name}: {value or 'N/A'}\n" for name, value in metadata.items())
        return (
            f"# Instruction\n{instruction} based on the given conditions:\n\n"
            f"# Caption\n{self.caption}\n\n# Metas\n{lines}{END}\n"
        )

    def lyric_prompt(self) -> str:
        return f"# Languages\n{self.language}\n\n# Lyric\n{self.lyrics}{END}"


class TokenSpan(NamedTuple):
    """A token's row in the lyric prompt, and the characters of the lyrics that it stands for."""

    row: int
    start: int
    end: int


def read_tokenizer(path: Path) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_buffer(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DamagedFileError.at(path, error) from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


class PromptTokenizer:
    """Tokenizes prompts for the text encoder. Each gets one more end token, which survives truncation."""

    def __init__(self, path: Path) -> None:
        self._tokenizer = read_tokenizer(path)
        self._end_id = self._tokenizer.token_to_id(END)

    def text_ids(self, song: Song, instruction: str) -> list[int]:
        return self._ids(song.text_prompt(instruction), MAX_TEXT_TOKENS)

    def lyric_ids(self, song: Song) -> list[int]:
        return self._ids(song.lyric_prompt(), MAX_LYRIC_TOKENS)

    def lyric_spans(self, song: Song) -> list[TokenSpan]:
        """Return the tokens of the lyric prompt that hold the lyrics themselves, as far as the model reads them."""
        prompt = song.lyric_prompt()
        first = len(prompt) - len(END) - len(song.lyrics)
        offsets = self._tokenizer.encode(prompt, add_special_tokens=False).offsets[: MAX_LYRIC_TOKENS - 1]
        spans = (TokenSpan(row, start - first, end - first) for row, (start, end) in enumerate(offsets))
        return [span for span in spans if span.end > 0 and span.start < len(song.lyrics)]

    def fit_length(self, ids: list[int], length: int) -> list[int]:
        """Cut or pad a cover's second prompt to the length of its first, as the original does."""
        return [*ids, *[self._end_id] * (length - len(ids))][:length]

    def lyrics_overflow(self, song: Song) -> bool:
        return self._surplus(song.lyric_prompt(), MAX_LYRIC_TOKENS) > 0

    def fit_caption(self, song: Song) -> Song:
        """Shorten a long caption, which would otherwise push the tempo, key and length out of the prompt."""
        while song.caption and (surplus := self._surplus(song.text_prompt(FROM_SILENCE), MAX_TEXT_TOKENS)) > 0:
            offsets = self._tokenizer.encode(song.caption, add_special_tokens=False).offsets
            first_dropped, _ = offsets[max(len(offsets) - surplus, 0)]
            song = replace(song, caption=song.caption[: min(first_dropped, len(song.caption) - 1)].rstrip())
        return song

    def _surplus(self, text: str, limit: int) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False)) + 1 - limit

    def _ids(self, text: str, limit: int) -> list[int]:
        return [*self._tokenizer.encode(text, add_special_tokens=False).ids[: limit - 1], self._end_id]
