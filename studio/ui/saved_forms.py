"""This module saves the controls' values as they change, and restores them when the page loads.

The values are stored in the data folder and not in the browser, whose storage belongs to a port that the next start
may not get, and that other programs use too.
"""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import gradio as gr
from fastapi import APIRouter, Body
from pydantic import StringConstraints

from studio.core.errors import StudioError
from studio.core.files import write_atomically
from studio.core.formatting import replace_surrogates
from studio.core.log import logger
from studio.ui.events import NO_PROGRESS, Updates, Values
from studio.ui.messages import show_warning
from studio.ui.rendering import read_asset

FORMAT = 1
MAX_WINDOWS = 8
MAX_INTEGER_DIGITS = 18  # a longer integer may not fit in 64 bits
NOT_RESTORED = "Some of what the page held could not be restored; the studio's logs folder has the details."
WindowId = Annotated[str, StringConstraints(max_length=64)]


class FormStore:
    """Stores each form's values in a JSON file, with a separate copy for each browser window.

    A window that has no copy gets the one that was saved last.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()

    def load(self, form: str, window: str) -> dict[str, Any]:
        with self._lock:
            copies = self._read(form)
            if window in copies or not copies:
                return copies.get(window, {})
            *older, (last_window, values) = copies.items()
            # What the window is about to show becomes its own, whatever another window saves later.
            with suppress(StudioError):  # a full disk must not hide what is stored
                self._write(form, [*older, (window, values), (last_window, values)])
            return values

    def has_values(self, form: str) -> bool:
        """Tell whether any window has changed a form from its defaults."""
        with self._lock:
            return any(self._read(form).values())

    def save(self, form: str, window: str, values: dict[str, Any]) -> None:
        with self._lock:
            others = [(name, copy) for name, copy in self._read(form).items() if name != window]
            self._write(form, [*others, (window, values)])

    def _write(self, form: str, copies: list[tuple[str, dict[str, Any]]]) -> None:
        record = {"format": FORMAT, "windows": dict(copies[-MAX_WINDOWS:])}
        write_atomically(self._folder / f"{form}.json", json.dumps(record).encode())

    def _read(self, form: str) -> dict[str, dict[str, Any]]:
        """Return every window's copy, oldest first. A missing or damaged file has none."""
        try:
            windows = json.loads((self._folder / f"{form}.json").read_bytes())["windows"]
            return {window: dict(values) for window, values in windows.items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {}


@dataclass(frozen=True)
class SavedForm:
    """A group of controls that are saved and restored together.

    `controls` gives each the key under which it is stored. A `gr.State` cannot be one, since its value is in the
    server's memory; use a hidden text box. `restore` is given every control's saved value, or its default, at each
    load of the page. It returns updates for `controls` or `outputs`, to redraw what depends on them and to replace
    what no longer exists. `to_store` turns the values, by key, into what is written.
    """

    name: str
    controls: Mapping[str, Any]
    restore: Callable[[Values], Updates] = lambda values: {}
    outputs: Sequence[Any] = ()
    to_store: Callable[[dict[str, Any]], dict[str, Any]] = dict


class FormSaver:
    """Restores every `SavedForm` when the page loads, and serves the route to which `forms.js` posts their changes."""

    def __init__(self, folder: Path) -> None:
        self._store = FormStore(folder)
        self._forms: dict[str, SavedForm] = {}

    def connect(self, page: gr.Blocks, forms: Sequence[SavedForm]) -> None:
        """Restore the forms at each load, and save them from then on."""
        self._forms = {form.name: form for form in forms}
        controls = [control for form in forms for control in form.controls.values()]
        for control in controls:
            control.elem_id = control.elem_id or f"control-{control._id}"
        layout = [[form.name, key, control.elem_id] for form in forms for key, control in form.controls.items()]
        saver = gr.HTML(js_on_load=read_asset("forms.js"), layout=layout, elem_id="form-saver")
        for form in forms:  # Gradio searches the page for each of an event's triggers whenever one of them fires
            gr.on([control.change for control in form.controls.values()], None, js="() => window.formsChanged?.()")
        saver.input(None, controls, js="(...values) => saveForms(values)")

        dependents = [output for form in forms for output in form.outputs]
        outputs = list(dict.fromkeys([*controls, *dependents]))
        window_id = gr.Textbox(visible=False)
        restored = page.load(self._restore_all, window_id, outputs, js="() => WINDOW_ID", **NO_PROGRESS)
        restored.success(None, controls, js="(...values) => startSavingForms(values)")
        restored.then(None, js="() => showForms()")

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/page")

        @router.post("/forms/{window}", status_code=204)
        def save(window: WindowId, forms: Annotated[dict[str, dict[str, Any]], Body()]) -> None:
            for name in forms.keys() & self._forms.keys():
                self._save(self._forms[name], window, forms[name])

        return router

    def _save(self, form: SavedForm, window: str, posted: dict[str, Any]) -> None:
        defaults = {key: control.value for key, control in form.controls.items()}
        values = form.to_store(_make_sendable({key: posted.get(key, default) for key, default in defaults.items()}))
        # Defaults are left out, so that a control which was never touched follows a later default.
        self._store.save(form.name, window, {key: value for key, value in values.items() if value != defaults[key]})

    def _restore_all(self, window: str) -> Any:
        updates: Updates = {}
        for form in self._forms.values():
            changed = self._load_changed(form, window)
            updates |= {control: gr.update(value=value) for control, value in changed.items()}
            for control, update in _derive_updates(form, changed).items():
                if isinstance(update, dict):
                    update = updates.get(control, {}) | update
                updates[control] = update
        return updates or gr.skip()

    def _load_changed(self, form: SavedForm, window: str) -> Values:
        """Return the stored values that differ from their controls' defaults and are still valid."""
        stored = self._store.load(form.name, window)
        return {
            control: stored[key]
            for key, control in form.controls.items()
            if key in stored and stored[key] != control.value and _accepts(control, stored[key])
        }


def _derive_updates(form: SavedForm, changed: Values) -> Updates:
    """Run a form's own `restore`. A failure becomes a warning, so that the other forms are still restored."""
    defaults = {control: control.value for control in form.controls.values()}
    try:
        return form.restore(defaults | changed)
    except StudioError as error:
        show_warning(error.ui_message)
    except Exception as error:  # noqa: BLE001 - a damaged value can raise anything
        logger.opt(exception=error).error("The form {} could not be restored", form.name)
        show_warning(NOT_RESTORED)
    return {}


def _make_sendable(values: dict[str, Any]) -> dict[str, Any]:
    """Replace lone surrogates and huge integers. Gradio cannot send them back, and the page would wait for ever."""

    def parse_int(digits: str) -> float:
        return int(digits) if len(digits) <= MAX_INTEGER_DIGITS else float(digits)

    text = replace_surrogates(json.dumps(values, ensure_ascii=False))
    return dict(json.loads(text, parse_int=parse_int))


def _accepts(control: Any, value: Any) -> bool:
    """Tell whether a stored value is still one that the control offers."""
    if value is None and isinstance(control, gr.Number | gr.Slider):
        return False  # an empty box stands for the default, but Gradio would draw it as 0
    with suppress(gr.Error, TypeError, ValueError):
        control.preprocess(value)
        return True
    return False
