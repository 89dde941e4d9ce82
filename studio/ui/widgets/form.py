"""Options as controls, derived from their one declaration. One form can serve several tasks."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, get_args, get_origin

import gradio as gr
from gradio.components import Component

from studio.core.options import Options
from studio.ui.events import Values
from studio.ui.messages import option_label, reword_for_page


class Form:
    def __init__(self, *declared: type[Options]) -> None:
        self.controls: dict[str, Any] = {}
        self._fields = {name: field for options in declared for name, field in options.model_fields.items()}

    def add(self, name: str, **overrides: Any) -> Any:
        """Place the control for an option here. Numbers are boxes: most are left alone, and few suit a slider."""
        field = self._fields[name]
        settings: dict[str, Any] = {"label": option_label(name), "info": reword_for_page(field.description or "")}
        settings |= {"value": self.default(name)} | overrides
        if control := settings.pop("control", None):
            self.controls[name] = control(**settings)
        elif field.annotation is bool:
            self.controls[name] = gr.Checkbox(**settings)
        elif get_origin(field.annotation) is Literal:
            self.controls[name] = gr.Dropdown(get_args(field.annotation), filterable=False, **settings)
        elif field.annotation in (int, float):
            self.controls[name] = gr.Number(step=1 if field.annotation is int else 0.1, **settings)
        else:
            self.controls[name] = gr.Textbox(**settings)
        return self.controls[name]

    def add_the_rest(self, but: Collection[str] = ()) -> None:
        """Every option that has no control yet."""
        with gr.Row(elem_classes="options"):
            for name in [name for name in self._fields if name not in (*self.controls, *but)]:
                self.add(name, min_width=220)

    def options(self, values: Mapping[Any, Any], names: Collection[str] | None = None) -> dict[str, Any]:
        """What the controls hold. An emptied box means the option's default, unless the option is plain text."""
        held = {name: values[control] for name, control in self.controls.items() if names is None or name in names}
        return {name: value for name, value in held.items() if value not in (None, "") or self._is_text(name)}

    def showing(self, options: Mapping[str, Any], only: Collection[str] | None = None) -> Values:
        """Updates that make the controls hold these options, and defaults for the rest."""
        controls = {name: control for name, control in self.controls.items() if only is None or name in only}
        return {control: _shown(control, options.get(name, self.default(name))) for name, control in controls.items()}

    def default(self, name: str) -> Any:
        return "" if self._fields[name].is_required() else self._fields[name].default

    def _is_text(self, name: str) -> bool:
        return self._fields[name].annotation is str


def _shown(control: Component, value: Any) -> Any:
    if isinstance(control, gr.Textbox):
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        value = ", ".join(map(str, value)) if isinstance(value, tuple | list) else "" if value is None else str(value)
    return gr.skip() if value is None and not isinstance(control, gr.Number) else gr.update(value=value)
