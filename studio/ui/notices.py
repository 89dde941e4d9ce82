"""Messages that pop up. Gradio shows them as HTML, so they are escaped here."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

import gradio as gr

from studio.core.errors import StudioError
from studio.ui.wording import for_page


def inform(text: str) -> None:
    gr.Info(escape(text))


def warn(text: str) -> None:
    gr.Warning(escape(for_page(text)))


@contextmanager
def refusals() -> Iterator[None]:
    """As a block or a decorator: the studio's refusal becomes the page's."""
    try:
        yield
    except StudioError as error:
        raise gr.Error(escape(for_page(error.ui_message)), print_exception=False) from None
