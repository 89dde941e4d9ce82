"""This module shows set-up's messages and progress in the terminal, and writes the messages to a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BAR_WIDTH = 24
LINE_WIDTH = 78


class SetupError(Exception):
    """Set-up cannot go on. The message tells the user the cause and what to do."""


class SetupConsole:
    """The console prints set-up's messages and progress bar, and appends the messages to a log file."""

    def __init__(self, log: Path) -> None:
        self.log = log
        self._is_terminal = sys.stderr.isatty()
        self._writing = threading.Lock()

    def say(self, text: str) -> None:
        """Show a message, and log it."""
        self._show(text, "\n")
        self.log_line(text)

    def log_line(self, text: str) -> None:
        """Log a message without showing it."""
        with suppress(OSError), self.log.open("a", encoding="utf-8", errors="replace") as log:  # the disk may be full
            print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=log)

    @contextmanager
    def show_progress(self, arrived_gb: Callable[[], float], expected_gb: float) -> Iterator[None]:
        """Show a progress bar of the gigabytes unpacked, for the duration of the block."""
        done = threading.Event()
        start = time.monotonic()

        def count() -> None:
            while not done.wait(2 if self._is_terminal else 15):
                so_far = arrived_gb()
                bar = "#" * int(BAR_WIDTH * min(so_far / expected_gb, 0.99))
                clock = "{}:{:02}".format(*divmod(round(time.monotonic() - start), 60))
                line = f"[{bar:.<{BAR_WIDTH}}] {so_far:.2f} of about {expected_gb:g} GB unpacked, {clock}"
                self._show(line, "" if self._is_terminal else "\n")

        counter = threading.Thread(target=count, daemon=True)
        counter.start()
        try:
            yield
        finally:
            done.set()
            counter.join()
            self._show("", "")

    def _show(self, text: str, end: str) -> None:
        wipe = f"\r{' ' * LINE_WIDTH}\r" if self._is_terminal else ""  # Windows' older console knows no escape codes
        with self._writing:
            print(wipe + text, end=end, file=sys.stderr, flush=True)
