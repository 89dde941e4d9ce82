"""The files that hold what the page's forms contain, one for each form."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from studio.core.errors import StudioError
from studio.core.files import write_atomically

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
