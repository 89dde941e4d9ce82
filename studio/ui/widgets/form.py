"""This module derives Gradio controls from the declarations of options."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, get_args, get_origin

import gradio as gr

from studio.core.options import Display, Options, Role
from studio.ui.events import Updates, Values
from studio.ui.messages import label_from_name, reword_for_page

SLIDER_STEPS = 20
# Choices that come from the library can change under an open page, so any value passes and the recipe is checked later.
LIBRARY_DROPDOWN: dict[str, Any] = {"control": gr.Dropdown, "allow_custom_value": True}


class OptionsForm:
    """Builds a control for each option of one or more tasks, and converts between options and the controls' values.

    Tasks that have an option of the same name share its control, which follows the last declaration.
    """

    def __init__(self, *option_classes: type[Options]) -> None:
        self.controls: dict[str, Any] = {}
        self._declarers = {name: options for options in option_classes for name in options.model_fields}
        self._fields = {name: options.model_fields[name] for name, options in self._declarers.items()}

    @property
    def names(self) -> list[str]:
        """The names of all the options, whether or not they have a control yet."""
        return list(self._fields)

    def names_of(self, roles: Role) -> list[str]:
        """Return the names of the options that have any of the roles."""
        return [name for name, options in self._declarers.items() if options.role_of(name) & roles]

    def name_of(self, role: Role) -> str | None:
        return next(iter(self.names_of(role)), None)

    def control_of(self, role: Role) -> Any:
        """Return the control of the option that has the role, or None if there is none."""
        return self.controls.get(self.name_of(role) or "")

    def display(self, name: str) -> Display:
        return self._declarers[name].display(name)

    def bounds(self, name: str) -> tuple[float, float] | None:
        return self._declarers[name].bounds(name)

    def is_required(self, name: str) -> bool:
        return self._fields[name].is_required()

    def default(self, name: str) -> Any:
        """Return an option's default, or what its control starts with if the option has none."""
        field = self._fields[name]
        if not field.is_required():
            return field.get_default(call_default_factory=True)
        if field.annotation in (int, float):
            bounds = self.bounds(name)
            return bounds[0] if bounds else 0
        if get_origin(field.annotation) is Literal:
            return get_args(field.annotation)[0]
        return False if field.annotation is bool else ""

    def add(self, name: str, **overrides: Any) -> Any:
        """Add an option's control at this point of the layout.

        The overrides go to the control's constructor, and `control` chooses another class than the option's type would.
        """
        display = self.display(name)
        settings = {
            "label": display.label or label_from_name(name),
            "info": reword_for_page(display.help or self._fields[name].description or ""),
            "value": self.default(name),
        }
        if "control" not in overrides:
            settings |= self._choose_control(name)
        settings |= overrides
        control_class = settings.pop("control")
        self.controls[name] = control_class(**settings)
        return self.controls[name]

    def add_role(self, role: Role, **overrides: Any) -> Any:
        """Add the control of the option that has the role. Return None if there is no such option."""
        name = self.name_of(role)
        return self.add(name, **overrides) if name else None

    def add_remaining(self, skip: Collection[str] = ()) -> None:
        """Add a control for every option that has none yet."""
        with gr.Row(elem_classes="options"):
            for name in self._fields:
                if name not in self.controls and name not in skip:
                    self.add(name, min_width=220)

    def read_options(self, values: Values, only: Collection[str] | None = None) -> dict[str, Any]:
        """Return the options that the controls hold. An empty box means the default, except for plain text."""
        options = {}
        for name, control in self._select(only).items():
            if values[control] not in (None, "") or self._fields[name].annotation is str:
                options[name] = values[control]
        return options

    def show_options(self, options: Mapping[str, Any], only: Collection[str] | None = None) -> Updates:
        """Return the updates that make the controls hold these options, and the defaults of any others."""
        controls = self._select(only)
        return {control: _update(control, options.get(name, self.default(name))) for name, control in controls.items()}

    def _select(self, only: Collection[str] | None) -> dict[str, Any]:
        return {name: control for name, control in self.controls.items() if only is None or name in only}

    def _choose_control(self, name: str) -> dict[str, Any]:
        """Return the class and settings of the control for an option's type. Few numbers suit a slider."""
        annotation = self._fields[name].annotation
        if annotation is bool:
            return {"control": gr.Checkbox}
        if get_origin(annotation) is Literal:
            return {"control": gr.Dropdown, "choices": get_args(annotation), "filterable": False}
        if annotation not in (int, float):
            return {"control": gr.Textbox}
        if self.display(name).slider and (bounds := self.bounds(name)):
            minimum, maximum = bounds
            step = 1 if annotation is int else (maximum - minimum) / SLIDER_STEPS
            return {"control": gr.Slider, "minimum": minimum, "maximum": maximum, "step": step}
        return {"control": gr.Number, "step": 1 if annotation is int else 0.1}


def _update(control: Any, value: Any) -> Any:
    if isinstance(control, gr.Textbox):
        return gr.update(value=_format_for_text_box(value))
    if value is None and not isinstance(control, gr.Number):
        return gr.skip()
    return gr.update(value=value)


def _format_for_text_box(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, tuple | list):
        return ", ".join(map(str, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
