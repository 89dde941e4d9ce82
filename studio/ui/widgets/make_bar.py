"""Starting takes of music, and the outlook before them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.core.errors import StudioError
from studio.core.recipe import Recipe
from studio.ui.events import Values, on_changes
from studio.ui.messages import show_errors
from studio.ui.rendering import render, static_html
from studio.ui.widgets.feed import then_show

MAX_TAKES = 4


class MakeBar:
    """How many takes, what they will cost, and the buttons that start and stop them."""

    def __init__(self, services: Services, tasks: Sequence[str], label: str) -> None:
        self._services, self._tasks = services, tasks
        self._outlook = static_html("", elem_id=f"{tasks[0]}-preview")
        with gr.Row(elem_classes="make"):
            counts = [(f"{count} take{'s' * (count > 1)}", count) for count in range(1, MAX_TAKES + 1)]
            self._count = gr.Dropdown(counts, label="Takes", container=False, filterable=False, min_width=110)
            self.button = gr.Button(label, variant="primary", scale=3, min_width=130)
            self._stop = gr.Button("Stop", min_width=70)

    def connect(self, recipe: Callable[[Values], Recipe], controls: Sequence[Any], also_on: Sequence[Any]) -> None:
        """`also_on` are the events, beyond a control's change, after which the outlook may differ."""
        inputs = {self._count, *controls}

        def outlook(values: Values) -> str:
            try:
                return self._outlook_of(recipe(values), values[self._count])
            except StudioError as error:
                return render("notice", text=error.ui_message, kind="warning")

        @show_errors()
        def start(values: Values) -> None:
            for resolved in [
                self._services.resolver.resolve(each) for each in _several(recipe(values), values[self._count])
            ]:
                self._services.renderer.submit(resolved)

        changes = [*also_on, *(control.change for control in inputs)]
        on_changes(changes, outlook, inputs, self._outlook)
        then_show(self.button.click(start, inputs), self._tasks[0])
        self._stop.click(lambda: self._services.queue.stop(*self._tasks))

    def _outlook_of(self, recipe: Recipe, takes: int) -> str:
        resolved = self._services.resolver.resolve(recipe)
        forecast = self._services.renderer.forecast(resolved)
        return render(
            "music_preview",
            resolved=resolved,
            takes=takes,
            seeds=_fixed_seeds(recipe),
            wait_s=takes * forecast.wait_s,
            measured=forecast.is_measured,
            warnings=forecast.warnings,
        )


def _fixed_seeds(recipe: Recipe) -> dict[str, int]:
    typed = {name: str(recipe.options.get(name)).strip() for name in ("seed", "retake_seed")}
    return {name: int(seed) for name, seed in typed.items() if seed.isdecimal() and len(seed) < 20}


def _several(recipe: Recipe, count: int) -> list[Recipe]:
    """Fixed seeds count up, so that the takes differ."""
    counted = ({name: seed + n for name, seed in _fixed_seeds(recipe).items()} for n in range(count))
    return [replace(recipe, options={**recipe.options, **seeds}) for seeds in counted]
