"""This module keeps a typed text when a preset, a take or a file puts another in its box."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import gradio as gr

from studio.ui.events import NO_PROGRESS, Updates, Values
from studio.ui.rendering import render, static_html

MAX_KEPT_TEXTS = 20


class ReplacedTexts:
    """Lists, under a text box, the typed texts that were replaced in it, so that the user can bring one back."""

    def __init__(self, box: gr.Textbox, heading: str) -> None:
        self._box = box
        self._heading = heading
        # "filled" is the digest of the text that the studio last filled in, which is not worth keeping unless edited.
        self.state = gr.JSON({"texts": [], "filled": _digest(box.value)}, visible=False)
        self.view = static_html(script="replaced.js", elem_classes="replaced-texts")
        self.inputs: set[Any] = {box, self.state}
        self.outputs = [box, self.state, self.view]
        self.view.select(self._on_button, self.inputs, self.outputs, **NO_PROGRESS)

    def is_typed(self, values: Values) -> bool:
        """Tell whether the box holds a text that the user wrote or edited."""
        text = values[self._box] or ""
        return bool(text.strip()) and _digest(text) != values[self.state]["filled"]

    def keep_typed(self, values: Values, updates: Updates, *, as_typed: bool = False) -> Updates:
        """Return `updates`, with more that put the typed text in the list if they replace it.

        With `as_typed`, the new text is the user's own too, and is kept in its turn.
        """
        update = updates.get(self._box)
        text = update.get("value") if isinstance(update, Mapping) else update
        if text is None or text.strip() == (values[self._box] or "").strip():
            return updates
        return updates | self._show_list(self._typed_and_listed(values), "" if as_typed else _digest(text))

    def offer(self, values: Values, text: str) -> Updates:
        """Add a text to the list, and leave the box as it is."""
        state = values[self.state]
        return self._show_list([text, *state["texts"]], state["filled"])

    def restore(self, values: Values) -> Updates:
        return self._show_list(**values[self.state])

    def _on_button(self, values: Values, event: gr.EventData) -> Updates:
        state = values[self.state]
        chosen = state["texts"][int(event.index)]
        if event.action == "discard":
            return self._show_list([text for text in state["texts"] if text != chosen], state["filled"])
        others = [text for text in self._typed_and_listed(values) if text != chosen]
        return {self._box: chosen} | self._show_list(others, "")

    def _typed_and_listed(self, values: Values) -> list[str]:
        typed = [values[self._box]] if self.is_typed(values) else []
        return [*typed, *values[self.state]["texts"]]

    def _show_list(self, texts: list[str], filled: str) -> Updates:
        kept = list(dict.fromkeys(texts))[:MAX_KEPT_TEXTS]
        return {
            self.state: gr.update(value={"texts": kept, "filled": filled}),
            self.view: render("replaced", heading=self._heading, texts=kept),
        }


def _digest(text: str | None) -> str:
    return sha256((text or "").strip().encode(errors="replace")).hexdigest()
