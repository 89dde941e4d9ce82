"""The flags and the set-up that several commands share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

import typer

from studio.app.services import Services
from studio.core.paths import Paths
from studio.core.plan import ENGINES, PRECISIONS
from studio.hardware.planner import PlanPreference

Engine = Annotated[
    str, typer.Option(metavar="|".join(ENGINES), help="The engine to run on. A named one is never swapped.")
]
Device = Annotated[
    str, typer.Option(metavar="auto|cpu|cuda[:N]|gpu|npu", help="The device to run on. gpu is Intel or Apple graphics.")
]
Precision = Annotated[
    str, typer.Option(metavar="|".join(PRECISIONS), help="The weights' precision. Lower is smaller and faster.")
]
ModelId = Annotated[str | None, typer.Option(metavar="ID", help="The model to use, from `tonewright models`.")]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoding of text files, such as cp1252. It is detected unless given."),
]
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
    """Open the user's data folder for the length of one command."""
    with closing(Services(Paths.from_environment(), PlanPreference(engine, device, precision))) as services:
        yield services


def pass_json_flag_down(context: typer.Context, as_json: bool) -> None:
    """Let --json be given before a subcommand as well as after it."""
    if as_json and context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}
