"""Saving the controls' values as they change, and restoring them when the page loads.

The values are stored in the studio's home and not in the browser, whose storage belongs to a port that the next start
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
from studio.ui.events import Values
from studio.ui.messages import show_warning
from studio.ui.rendering import ASSETS

FORMAT = 1
WINDOWS_KEPT = 8


class FormStore:
    """Each browser window has its own copy of a form. A window without one gets the copy that was saved last."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()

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

    def save(self, form: str, window: str, values: dict[str, Any]) -> None:
        with self._lock:
            others = [(name, copy) for name, copy in self._read(form).items() if name != window]
            self._write(form, [*others, (window, values)])

    def _write(self, form: str, copies: list[tuple[str, dict[str, Any]]]) -> None:
        record = {"format": FORMAT, "windows": dict(copies[-WINDOWS_KEPT:])}
        write_atomically(self._folder / f"{form}.json", json.dumps(record).encode())

    def _read(self, form: str) -> dict[str, dict[str, Any]]:
        """Return every window's copy, oldest first. A missing or damaged file has none."""
        try:
            windows = json.loads((self._folder / f"{form}.json").read_bytes())["windows"]
            return {window: dict(values) for window, values in windows.items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {}


MAX_INTEGER = 18  # in digits; a longer one may not fit in 64 bits
NOT_RESTORED = "Some of what the page held could not be restored; the studio's logs folder has the details."
WindowId = Annotated[str, StringConstraints(max_length=64)]


@dataclass(frozen=True)
class SavedForm:
    """Controls that are saved and restored together.

    `controls` has a lasting name for each. A `gr.State` cannot be one, since its value is in the server's memory; use a
    hidden text box. `restore` is given every control's saved value, or its default, at each load of the page. It
    returns updates for `controls` or `outputs`, to redraw what depends on them and to replace what no longer exists.
    `to_store` turns the values, by name, into what is written.
    """

    name: str
    controls: Mapping[str, Any]
    restore: Callable[[Values], Values] = lambda values: {}
    outputs: Sequence[Any] = ()
    to_store: Callable[[dict[str, Any]], dict[str, Any]] = dict


class SavedForms:
    def __init__(self, folder: Path) -> None:
        self._store = FormStore(folder)
        self._forms: dict[str, SavedForm] = {}

    def connect(self, page: gr.Blocks, forms: Sequence[SavedForm]) -> None:
        """Restore the forms at each load, and save them from then on."""
        self._forms = {form.name: form for form in forms}
        controls = [control for form in forms for control in form.controls.values()]
        for control in controls:
            control.elem_id = control.elem_id or f"control-{control._id}"
        layout = [[form.name, name, control.elem_id] for form in forms for name, control in form.controls.items()]
        script = (ASSETS / "forms.js").read_text(encoding="utf-8")
        saver = gr.HTML(js_on_load=script, layout=layout, elem_id="form-saver")
        gr.on([control.change for control in controls], None, js="() => window.formsChanged?.()")
        saver.input(None, controls, js="(...values) => saveForms(values)")
        outputs = list(dict.fromkeys([*controls, *(output for form in forms for output in form.outputs)]))
        # Gradio redraws, at every later event, each control on which an event has ever shown its progress.
        restored = page.load(
            self._restore, gr.Textbox(visible=False), outputs, js="() => WINDOW_ID", show_progress_on=saver
        )
        restored.success(None, controls, js="(...values) => startSavingForms(values)")
        restored.then(None, js="() => showForms()")

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/page")

        @router.post("/forms/{window}", status_code=204)
        def save(window: WindowId, forms: Annotated[dict[str, dict[str, Any]], Body()]) -> None:
            for name in forms.keys() & self._forms.keys():
                defaults = {key: control.value for key, control in self._forms[name].controls.items()}
                given = _sendable({key: forms[name].get(key, default) for key, default in defaults.items()})
                values = self._forms[name].to_store(given)
                # Defaults are left out, so that a control which was never touched follows a later default.
                self._store.save(name, window, {key: one for key, one in values.items() if one != defaults[key]})

        return router

    def _restore(self, window: str) -> Any:
        updates: Values = {}
        for form in self._forms.values():
            stored = self._store.load(form.name, window)
            changed = {
                control: stored[name]
                for name, control in form.controls.items()
                if name in stored and stored[name] != control.value and _accepts(control, stored[name])
            }
            updates |= {control: gr.update(value=value) for control, value in changed.items()}
            try:
                derived = form.restore({control: control.value for control in form.controls.values()} | changed)
            except StudioError as error:
                show_warning(error.ui_message)
                continue
            except Exception as error:  # noqa: BLE001 - the other forms are still restored
                logger.opt(exception=error).error("The form {} could not be restored", form.name)
                show_warning(NOT_RESTORED)
                continue
            for control, update in derived.items():
                updates[control] = updates.get(control, {}) | update if isinstance(update, dict) else update
        return updates or gr.skip()


def _sendable(values: dict[str, Any]) -> dict[str, Any]:
    """Replace what Gradio cannot send back, and would leave the page waiting for: half a character, a huge integer."""
    text = replace_surrogates(json.dumps(values, ensure_ascii=False))
    return dict(json.loads(text, parse_int=lambda digits: (int if len(digits) <= MAX_INTEGER else float)(digits)))


def _accepts(control: Any, value: Any) -> bool:
    """Tell whether a stored value is still one that the control offers."""
    if value is None and isinstance(control, gr.Number | gr.Slider):
        return False  # an empty box stands for the default, but Gradio would draw it as 0
    with suppress(gr.Error, TypeError, ValueError):
        control.preprocess(value)
        return True
    return False
