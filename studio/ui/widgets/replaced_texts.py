"""Keeping a typed text when a preset, a take or a file puts another in its box."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import gradio as gr

from studio.ui.events import NO_PROGRESS, Values
from studio.ui.rendering import render, static_html

MAX_KEPT = 20


class ReplacedTexts:
    """A list, under a text box, of the texts that were replaced in it. Each can be brought back."""

    def __init__(self, box: gr.Textbox, heading: str) -> None:
        self._box, self._heading = box, heading
        # A text that the studio filled in, and that nobody has edited since, is not worth keeping.
        self.state = gr.JSON({"texts": [], "filled": _digest(box.value)}, visible=False)
        self.view = static_html("", script="replaced.js")
        self.view.elem_classes = ["replaced-texts"]
        self.inputs: set[Any] = {box, self.state}
        self.outputs = [box, self.state, self.view]
        self.view.select(self._pressed, self.inputs, self.outputs, **NO_PROGRESS)

    def is_typed(self, values: Values) -> bool:
        text = values[self._box] or ""
        return bool(text.strip()) and _digest(text) != values[self.state]["filled"]

    def guard(self, values: Values, updates: Values) -> Values:
        """Return `updates`, with more that keep the typed text if they replace it."""
        update = updates.get(self._box)
        text = update.get("value") if isinstance(update, Mapping) else update
        if text is None or text.strip() == (values[self._box] or "").strip():
            return updates
        return updates | self._listing(self._with_typed(values), _digest(text))

    def offer(self, values: Values, text: str) -> Values:
        """Add a text to the list, and leave the box as it is."""
        return self._listing([text, *values[self.state]["texts"]], values[self.state]["filled"])

    def restore(self, values: Values) -> Values:
        return self._listing(**values[self.state])

    def _pressed(self, values: Values, event: gr.EventData) -> Values:
        chosen = values[self.state]["texts"][int(event.index)]
        if event.action == "discard":
            others = [text for text in values[self.state]["texts"] if text != chosen]
            return self._listing(others, values[self.state]["filled"])
        return {self._box: chosen} | self._listing([text for text in self._with_typed(values) if text != chosen], "")

    def _with_typed(self, values: Values) -> list[str]:
        return [*([values[self._box]] if self.is_typed(values) else []), *values[self.state]["texts"]]

    def _listing(self, texts: list[str], filled: str) -> Values:
        kept = list(dict.fromkeys(texts))[:MAX_KEPT]
        return {
            self.state: gr.update(value={"texts": kept, "filled": filled}),
            self.view: render("replaced", heading=self._heading, texts=kept),
        }


def _digest(text: str | None) -> str:
    return sha256((text or "").strip().encode(errors="replace")).hexdigest()
