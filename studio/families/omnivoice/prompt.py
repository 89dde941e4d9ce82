"""Turns the text part of a prompt into token ids."""

import re
from pathlib import Path

from tokenizers import Tokenizer

from studio.core.errors import DamagedFileError
from studio.families.omnivoice.text_rules import clean_text
from studio.nn.model_files import translate_read_errors

SOUND_TAG = re.compile(
    r"(\[(?:laughter|sigh|confirmation-en|question-(?:en|ah|oh|ei|yi)|surprise-(?:ah|oh|wa|yo)|dissatisfaction-hnn)\])"
)
CONTROLS = ("denoise", "lang_start", "lang_end", "instruct_start", "instruct_end", "text_start", "text_end")
ABSENT = "None"  # the word that the model was trained with


class PromptBuilder:
    """Tokenizes a line's language, voice traits and text, each between its control tokens."""

    def __init__(self, path: Path) -> None:
        with translate_read_errors(path):
            published = Tokenizer.from_buffer(path.read_bytes())
        self._controls = {name: published.token_to_id(f"<|{name}|>") for name in CONTROLS}
        if None in self._controls.values():
            raise DamagedFileError.at(path, "it lacks OmniVoice's control tokens")
        # The same vocabulary without its added tokens, so that one typed in the text stays text.
        self._plain = Tokenizer(published.model)
        self._plain.normalizer = published.normalizer
        self._plain.pre_tokenizer = published.pre_tokenizer

    def ids(self, text: str, ref_text: str, language: str | None, instruct: str | None, denoise: bool) -> list[int]:
        return [
            *[self._controls["denoise"]] * denoise,
            *self._field("lang", language or ABSENT),
            *self._field("instruct", instruct or ABSENT),
            *self._field("text", clean_text(f"{ref_text.strip()} {text.strip()}".strip())),
        ]

    def _field(self, name: str, text: str) -> list[int]:
        """Return one field's ids. A sound tag is tokenized apart, so that it has the same ids beside any text."""
        ids = [token for piece in SOUND_TAG.split(text) for token in self._plain.encode(piece).ids]
        return [self._controls[f"{name}_start"], *ids, self._controls[f"{name}_end"]]
