"""Options get their labels here, and the studio's messages are reworded for the web UI and shown as toasts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from html import escape

import gradio as gr

from studio.catalog.tasks import all_option_classes
from studio.core.errors import StudioError
from studio.core.options import Options
from studio.library.narration_records import NarrationOptions

ACRONYMS = {"erg": "ERG", "oss": "OSS", "lora": "LoRA", "gpt": "GPT", "sovits": "SoVITS"}
# This matches a quoted word, or a snake_case one that is no part of a path or a file's name.
OPTION_MENTION = re.compile(r"(?:\b[Tt]he options? )?(['`])(\w+)\1|(?<![\w./\\-])([a-z]+(?:_[a-z]+)+)(?![\w/\\-]|\.\w)")
PLAN_FLAG = re.compile(r"\b(use|try|with) --(engine|device|precision) (\w+)")


@cache
def option_labels() -> dict[str, str]:
    """Return the label of every option of every model, by name. Where models differ, the default one decides."""
    labels: dict[str, str] = {}
    option_classes: list[type[Options]] = [*all_option_classes(), NarrationOptions]
    for options in option_classes:
        for name in options.model_fields:
            labels.setdefault(name, options.display(name).label or label_from_name(name))
    return labels


def option_label(name: str) -> str:
    """Return the label for an option's name, which may come from a model that has since been removed."""
    return option_labels().get(name) or label_from_name(name)


def label_from_name(name: str) -> str:
    """Turn a name such as "gpt_weights" into a label such as "GPT weights"."""
    words = " ".join(ACRONYMS.get(word, word) for word in name.split("_"))
    return words[:1].upper() + words[1:]


def reword_for_page(message: str) -> str:
    """Return a message that calls each option by its label, and names no command-line flag that chooses a plan."""

    def replace_name(mention: re.Match[str]) -> str:
        label = option_labels().get(mention[2] or mention[3])
        return f"“{label}”" if label else mention[0]

    message = PLAN_FLAG.sub(r"\1 the \2 \3 (see “Choose how a model runs” on the Models tab)", message)
    return OPTION_MENTION.sub(replace_name, message)


# Gradio shows a toast's text as HTML, so these functions escape it.


def show_info(text: str) -> None:
    gr.Info(escape(text))


def show_warning(text: str) -> None:
    gr.Warning(escape(reword_for_page(text)))


@contextmanager
def show_errors() -> Iterator[None]:
    """Turn a `StudioError` into an error toast. It works as a `with` block or as a decorator."""
    try:
        yield
    except StudioError as error:
        raise gr.Error(escape(reword_for_page(error.ui_message)), print_exception=False) from None
