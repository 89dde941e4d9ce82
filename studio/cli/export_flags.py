"""The flags that give a saved song its title, artist, picture, lyrics and fade-out."""

from collections.abc import Container, Mapping
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from studio.audio.pictures import read_picture
from studio.core.errors import InputError
from studio.library.export_options import ExportOptions

FLAGS = {
    "title": Annotated[
        str | None, typer.Option(metavar="TEXT", help="The saved file's title, in place of the take's.")
    ],
    "artist": Annotated[str | None, typer.Option(metavar="TEXT", help="The saved file's artist.")],
    "picture": Annotated[
        Path | None, typer.Option(metavar="FILE", help="The saved file's cover picture.", readable=False)
    ],
    "lyrics_tag": Annotated[
        bool | None,
        typer.Option(help="Put the sung words in the saved file's lyrics tag. It is on, except with --no-recipe."),
    ],
    "fade_out": Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Fade the saved file out over its last seconds.")
    ],
}


def export_flags(without: Container[str] = ()) -> list[Parameter]:
    """Return the flags, except those whose names a command has another use for."""
    return [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in FLAGS.items()
        if name not in without
    ]


def export_options(flags: Mapping[str, Any], output: Path | None, *, recipe: bool) -> ExportOptions:
    """Return the checked options that these flags' values give, with the picture read."""
    given = {name: value for name, value in flags.items() if value is not None}
    if given and not output:
        name, value = next(iter(given.items()))
        flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
        raise InputError(f"{flag} applies only to a saved copy of the take; add -o FILE.")
    return ExportOptions(
        recipe=recipe,
        title=given.get("title", ""),
        artist=given.get("artist", ""),
        picture=read_picture(given["picture"]) if "picture" in given else None,
        lyrics=given.get("lyrics_tag"),
        fade_out_s=given.get("fade_out", 0),
    )
