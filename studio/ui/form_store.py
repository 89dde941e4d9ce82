"""The files that hold what the page's forms contain, one for each form."""

import json
import threading
from pathlib import Path
from typing import Any

from studio.core.files import write_whole

FORMAT = 1
WINDOWS_KEPT = 8


class FormStore:
    """Each browser window has its own copy of a form. A window without one gets the copy that was saved last."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()

    def load(self, form: str, window: str) -> dict[str, Any]:
        copies = self._read(form)
        return copies.get(window, next(reversed(copies.values()), {}))

    def save(self, form: str, window: str, values: dict[str, Any]) -> None:
        with self._lock:
            others = [(name, copy) for name, copy in self._read(form).items() if name != window]
            record = {"format": FORMAT, "windows": dict([*others, (window, values)][-WINDOWS_KEPT:])}
            write_whole(self._folder / f"{form}.json", json.dumps(record).encode())

    def _read(self, form: str) -> dict[str, dict[str, Any]]:
        """Return every window's copy, oldest first. A missing or damaged file has none."""
        try:
            windows = json.loads((self._folder / f"{form}.json").read_bytes())["windows"]
            return {window: dict(values) for window, values in windows.items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {}
