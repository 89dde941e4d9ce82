"""Holds the text to speak as phonemes, and computes BERT's features for the Mandarin in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.engines.base import Engine, Stage
from studio.families.gpt_sovits import files, stages
from studio.families.gpt_sovits.encoders import BERT_WIDTH
from studio.families.gpt_sovits.phonemes import LanguageRun, phonemize
from studio.nn.model_files import read_config
from studio.text.passages import has_words

MAX_PHONEMES = 2000  # over two minutes of speech, where a sentence can last one


@dataclass(frozen=True)
class PhonemeLine:
    """A sentence or passage to speak, with its phonemes and the pause after it."""

    text: str
    runs: Sequence[LanguageRun]
    pause_s: float = 0

    @classmethod
    def read(cls, text: str, language: str, pause_s: float = 0) -> "PhonemeLine":
        """Phonemise the text.

        One without words gets no phonemes, since the model would babble over bare punctuation.
        """
        runs = phonemize(text, language) if has_words(text) else []
        if sum(len(run.ids) for run in runs) > MAX_PHONEMES:
            raise InputError(f"{shorten(text, 40)!r} is far too long to say in one breath; shorten or divide it.")
        return cls(text, runs if any(has_words(run.text) for run in runs) else [], pause_s)

    @cached_property
    def phonemes(self) -> Tensor:
        return torch.tensor([number for run in self.runs for number in run.ids], dtype=torch.long)

    @property
    def has_mandarin(self) -> bool:
        return any(run.word2ph for run in self.runs)


class BertFeatures:
    """Computes the BERT features of a line's phonemes.

    They are zeros for every language but Mandarin, so BERT loads only when Mandarin first appears.
    """

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._engine = engine
        self._spec = stages.bert(folder)
        self._tokenizer = (folder / files.BERT).with_name("tokenizer.json")
        self.sources = [*self._spec.sources, self._tokenizer, Path(__file__)]

    def encode(self, line: PhonemeLine) -> Tensor:
        """Return the line's features, [phonemes, 1024]."""
        return torch.cat([torch.zeros(0, BERT_WIDTH), *map(self._encode_run, line.runs)])

    def _encode_run(self, run: LanguageRun) -> Tensor:
        if not run.word2ph:
            return torch.zeros(len(run.ids), BERT_WIDTH)
        ids = [self._vocabulary.get(token, self._vocabulary["[UNK]"]) for token in ("[CLS]", *run.text, "[SEP]")]
        return self._bert(torch.tensor([ids]))[0, 1:-1].cpu().repeat_interleave(torch.tensor(run.word2ph), 0)

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return read_config(self._tokenizer)["model"]["vocab"]

    @cached_property
    def _bert(self) -> Stage:
        return self._engine.stage(self._spec)
