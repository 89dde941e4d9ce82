"""What the user sees on stderr while waiting: a live bar in a terminal, and only the notices that matter in a log."""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from studio.core.events import Progress, ProgressCallback
from studio.jobs.queue import Job

T = TypeVar("T")
ANNOUNCED = ("download", "convert")
LOG_LINE_EVERY_S = 15.0


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def follow(start: Callable[[ProgressCallback], Job[T]]) -> T:
    """Start a job, show its progress, and return its result."""
    console = Console(stderr=True)
    announced: set[str] = set()
    last_line = time.monotonic()

    def announce(progress: Progress) -> None:
        nonlocal last_line
        if progress.phase in ANNOUNCED and progress.label not in announced:
            announced.add(progress.label)
            say(f"{progress.label}…")
        elif not console.is_terminal and progress.detail and time.monotonic() - last_line > LOG_LINE_EVERY_S:
            say(f"  {progress.phase}: {progress.detail}")
        else:
            return
        last_line = time.monotonic()

    job = start(announce)
    if not console.is_terminal:
        return job.result()
    with Live(console=console, transient=True, get_renderable=lambda: _status_line(job)):
        return job.result()


def _status_line(job: Job) -> Table:
    progress, line = job.progress, Table.grid(padding=(0, 1))
    bar = ProgressBar(total=1, completed=progress.fraction or 0, width=24, pulse=progress.fraction is None)
    label = "" if progress.phase in ANNOUNCED else progress.label
    line.add_row(bar, Text(" · ".join(filter(None, [label, job.progress_text()]))))
    return line
