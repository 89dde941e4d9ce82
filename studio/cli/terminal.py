"""What commands write to stderr: status lines, warnings, errors and a job's progress. Results go to stdout."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import typer
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from studio.core.errors import InputError, StudioError
from studio.core.events import Progress, ProgressCallback
from studio.jobs.queue import Job

T = TypeVar("T")
ANNOUNCED_PHASES = ("download", "convert")  # these are slow, so each gets a line of its own
LOG_INTERVAL_S = 15.0


def print_status(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_status(f"Warning: {warning}")


def exit_code(*errors: StudioError) -> int:
    """Return 2 if the user's input caused all the errors, and 1 otherwise."""
    return 2 if all(isinstance(error, InputError) for error in errors) else 1


class FailureCollector:
    """Lets a command with several items carry on after one fails, and exit with the right code at the end."""

    def __init__(self) -> None:
        self._errors: list[StudioError] = []

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Print and remember a `StudioError` from the block, instead of raising it."""
        try:
            yield
        except StudioError as error:
            print_status(str(error))
            self._errors.append(error)

    def exit_if_any(self) -> None:
        if self._errors:
            raise typer.Exit(exit_code(*self._errors))


def run_with_progress(start: Callable[[ProgressCallback], Job[T]]) -> T:
    """Start a job and return its result. A terminal shows a progress bar, and a log gets an occasional line."""
    console = Console(stderr=True)
    announced: set[str] = set()
    last_line_at = time.monotonic()

    def on_progress(progress: Progress) -> None:
        nonlocal last_line_at
        if progress.phase in ANNOUNCED_PHASES and progress.label not in announced:
            announced.add(progress.label)
            print_status(f"{progress.label}…")
        elif not console.is_terminal and progress.detail and time.monotonic() - last_line_at > LOG_INTERVAL_S:
            print_status(f"  {progress.phase}: {progress.detail}")
        else:
            return
        last_line_at = time.monotonic()

    job = start(on_progress)
    if not console.is_terminal:
        return job.result()
    with Live(console=console, transient=True, get_renderable=lambda: _progress_line(job)):
        return job.result()


def _progress_line(job: Job) -> Table:
    progress = job.progress
    bar = ProgressBar(total=1, completed=progress.fraction or 0, width=24, pulse=progress.fraction is None)
    label = "" if progress.phase in ANNOUNCED_PHASES else progress.label
    line = Table.grid(padding=(0, 1))
    line.add_row(bar, Text(" · ".join(filter(None, [label, job.progress_text()]))))
    return line
