"""Builds the rows that the backbone reads. Each has a text id, and then an audio id for each codebook."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor

from studio.core.errors import DamagedFileError

CODEBOOKS = 16
PAD, BEGIN, END = 1024, 1025, 1026  # audio ids; those below are the codec's
AUDIO_PAD, TEXT_PAD = 151654, 151655  # text ids
TEXT_LEAD_TOKENS = 12  # tokens by which the text runs ahead of its sound

# The model was trained on these very characters.
SYSTEM = (
    "<|im_start|>system\nYou are a highly expressive text-to-speech (TTS) engine developed by Mosi Intelligence. \n"
    "You possess natural language understanding, emotional modeling, and multi-style speech generation capabilities, "
    "allowing you to generate the corresponding speech based on the text given in the assistant.<|im_end|>\n"
)
VOICE = "<|im_start|>context\nThe assistant section should be synthesized using the following voice timbre:"
USER = "<|im_start|>user\n"
ASSISTANT = "<|im_start|>assistant\n"
CLOSE = "<|im_end|>\n"


def rows(ids: Sequence[int], frames: Tensor | None = None) -> Tensor:
    frames = torch.full((len(ids), CODEBOOKS), PAD) if frames is None else frames
    return torch.cat([torch.tensor(ids, dtype=torch.long)[:, None], frames], 1)


def lead_in(ids: Sequence[int]) -> Tensor:
    """Return the rows of the text that is read before the first frame."""
    lead = rows(ids)
    lead[-1, 1] = BEGIN
    return lead


class PromptBuilder:
    """Tokenizes text, and lays out the system prompt, the voice and the turns in MOSS's chat format."""

    def __init__(self, path: Path) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # the library raises nothing narrower
            raise DamagedFileError.at(path, error) from error
        self._plain = Tokenizer(self._tokenizer.model)  # without the added tokens, of which not all are marked special
        self._plain.normalizer = self._tokenizer.normalizer
        self._plain.pre_tokenizer = self._tokenizer.pre_tokenizer

    def ids(self, text: str, controls: bool = False) -> list[int]:
        """Tokenize the text. Unless `controls` is set, a typed `<|im_end|>` is only its characters."""
        return (self._tokenizer if controls else self._plain).encode(text, add_special_tokens=False).ids

    def split_stable(self, text: str) -> tuple[str, str]:
        """Split the text into the part whose ids no later text can change, and the last word with its leading space."""
        text = unicodedata.normalize("NFC", text)
        spans = [span for _, span in self._plain.pre_tokenizer.pre_tokenize_str(text)]
        # A later accent may join the letter before this one.
        held = 2 if text and unicodedata.combining(text[-1]) else 1
        end = max((end for start, end in spans[:-held] if text[start:end].strip()), default=0)
        return text[:end], text[end:]

    def prefix(self, voice: Tensor | None) -> Tensor:
        """Return the rows that come before the first turn."""
        if voice is None:
            return self._template_rows(SYSTEM)
        return torch.cat(
            [self._template_rows(SYSTEM + VOICE), rows([AUDIO_PAD] * len(voice), voice), self._template_rows(CLOSE)]
        )

    def answer(self, first: bool) -> Tensor:
        """Return the rows that open a turn which no user's turn precedes."""
        return self._template_rows(ASSISTANT if first else CLOSE + ASSISTANT)

    def user_turn(self, text: str, frames: Tensor) -> Tensor:
        """Return the rows of what the user said, with the text ahead of the audio, up to the opening of the answer."""
        header = self.ids(CLOSE + USER, controls=True)
        ids = self.ids(text)
        start = len(header) + min(len(ids), TEXT_LEAD_TOKENS)
        end = start + len(frames)
        turn = rows(header + ids + [TEXT_PAD] * (end + 1 - len(header) - len(ids)))
        turn[start - 1, 1] = BEGIN
        turn[start:end, 1:] = frames
        turn[end, 1] = END
        return torch.cat([turn, self.answer(first=False)])

    def _template_rows(self, text: str) -> Tensor:
        return rows(self.ids(text, controls=True))
