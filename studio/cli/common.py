"""Flags and set-up that several commands have in common."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

import typer

from studio.app.services import Services
from studio.cli.terminal import say
from studio.core.errors import InputError, StudioError
from studio.core.paths import Paths
from studio.core.plan import ENGINES, PRECISIONS
from studio.hardware.planner import PlanPreference

Engine = Annotated[str, typer.Option(metavar="|".join(ENGINES), help="What you name is used or refused.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda[:N]|gpu|npu", help="gpu is Intel graphics, or Apple's.")]
Precision = Annotated[str, typer.Option(metavar="|".join(PRECISIONS), help="Lower is smaller and faster.")]
ModelId = Annotated[str | None, typer.Option(metavar="ID", help="One from `tonewright models`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line, and nothing else.")]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Ray cluster: HOST:PORT or auto.")
]
NoRecipe = Annotated[
    bool, typer.Option("--no-recipe", help="Leave the settings, and a take's words, out of the saved file's tags.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Allow a download of 1 GB or more.")]


@contextmanager
def open_services(engine: str = "auto", device: str = "auto", precision: str = "auto") -> Iterator[Services]:
    with closing(Services(Paths.from_environment(), PlanPreference(engine, device, precision))) as opened:
        yield opened


class Failures:
    """Of a command with several things to do, where those after one that fails still get their turn."""

    def __init__(self) -> None:
        self._errors: list[StudioError] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except StudioError as error:
            say(str(error))
            self._errors.append(error)

    def exit_if_any(self) -> None:
        if self._errors:
            raise typer.Exit(2 if all(isinstance(error, InputError) for error in self._errors) else 1)
