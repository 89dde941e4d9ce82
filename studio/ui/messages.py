"""Options get their labels here, and messages are reworded for the web UI and shown as toasts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from html import escape

import gradio as gr

from studio.catalog.cards import all_cards
from studio.core.errors import StudioError
from studio.library.narration_records import NarrationOptions

ACRONYMS = {"erg": "ERG", "oss": "OSS", "lora": "LoRA", "gpt": "GPT", "sovits": "SoVITS"}
LABELS = {  # those that do not follow from the option's name
    "tags": "Style",
    "target_tags": "New style",
    "target_lyrics": "New lyrics",
    "lora_weight": "LoRA strength",
    "variance": "How different",
    "start": "Start (s)",
    "end": "End (s)",
    "before": "Before (s)",
    "after": "After (s)",
    "ref_audio": "Recording",
    "ref_text": "Transcript",
    "aux_refs": "Extra references",
    "instruct": "Description",
    "bed": "Music bed",
    "rewrite": "Spell out",
    "proof": "Proof-listen",
}
# A quoted word, or a snake_case one that is no part of a path or a file's name.
OPTION = re.compile(r"(?:\b[Tt]he options? )?(['`])(\w+)\1|(?<![\w./\\-])([a-z]+(?:_[a-z]+)+)(?![\w/\\-]|\.\w)")
PLAN_FLAG = re.compile(r"\b(use|try|with) --(engine|device|precision) (\w+)")


def option_label(option: str) -> str:
    words = " ".join(ACRONYMS.get(word, word) for word in option.split("_"))
    return LABELS.get(option, words[:1].upper() + words[1:])


def reword_for_page(message: str) -> str:
    """Return a message with each option called by its control's label, and no flag that chooses a plan."""

    def labelled(found: re.Match[str]) -> str:
        name = found[2] or found[3]
        return f"“{option_label(name)}”" if name in option_names() else found[0]

    message = PLAN_FLAG.sub(r"\1 the \2 \3 (see “Choose how a model runs” on the Models tab)", message)
    return OPTION.sub(labelled, message)


@cache
def option_names() -> frozenset[str]:
    declared = [card.options(task) for card in all_cards().values() for task in card.tasks]
    return frozenset(NarrationOptions.model_fields).union(*(options.model_fields for options in declared))


def show_info(text: str) -> None:
    gr.Info(escape(text))


def show_warning(text: str) -> None:
    gr.Warning(escape(reword_for_page(text)))


@contextmanager
def show_errors() -> Iterator[None]:
    """As a block or a decorator: the studio's refusal becomes the page's."""
    try:
        yield
    except StudioError as error:
        raise gr.Error(escape(reword_for_page(error.ui_message)), print_exception=False) from None
