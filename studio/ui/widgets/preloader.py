"""This module loads the model that a form describes while the user is still filling it in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gradio as gr

from studio.catalog.cards import Card
from studio.jobs.preparation import ModelPreparer
from studio.jobs.resolve import ResolvedRecipe
from studio.ui.events import NO_PROGRESS

# It waits, so that passing through a tab or a choice loads nothing.
IF_STILL_SHOWN_JS = """() => new Promise((succeed, fail) => {
  setTimeout(() => (document.getElementById("%s")?.offsetParent ? succeed() : fail()), 1000);
})"""


class Preloader:
    """Remembers the model of a form's latest preview, and has it prepared once that preview is in front of the user."""

    def __init__(self, preparer: ModelPreparer) -> None:
        self._preparer = preparer
        self._latest: tuple[Card, ResolvedRecipe | None] | None = None

    def note(self, card: Card, resolved: ResolvedRecipe | None) -> None:
        """Remember the form's model, and its recipe if the form is complete."""
        self._latest = card, resolved and replace(resolved, source=None)  # a source can be large, and is not needed

    def connect(self, preview: gr.HTML, shown_on: Sequence[Any]) -> None:
        if self._preparer.is_enabled:
            # The wait is a step of its own, or it would hold up the other listeners of these events.
            changed = gr.on([preview.change, *shown_on], None, js="() => {}")
            changed.then(None, js=IF_STILL_SHOWN_JS % preview.elem_id).success(self._prepare, **NO_PROGRESS)

    def _prepare(self) -> None:
        if self._latest:
            self._preparer.prepare(*self._latest)
