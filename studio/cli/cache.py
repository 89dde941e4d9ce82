"""The `cache` commands, which list and clear the compiled models."""

import json
from typing import Annotated

import typer

from studio.catalog.cards import card_named
from studio.cli.common import AsJson, open_services
from studio.cli.terminal import print_status
from studio.core.formatting import format_size
from studio.engines.environment import CACHE_LIMIT_VARIABLE

app = typer.Typer(help="List and clear the cache of compiled models.")


@app.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_cache(as_json)


@app.command("list")
def list_cache(as_json: AsJson = False) -> None:
    """Show how much the cache holds for each model."""
    with open_services() as services:
        cache = services.models.cache
        sizes = cache.sizes()
    for model, size in sizes.items():
        print(json.dumps({"model": model, "size": size}) if as_json else f"{model:<14} {format_size(size):>8}")
    if not as_json:
        print(f"{'in all':<14} {format_size(sum(sizes.values())):>8}  {cache.root}")
        print(f"{'limit':<14} {format_size(cache.limit):>8}  set {CACHE_LIMIT_VARIABLE} to change it")


@app.command()
def clear(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="The model to clear. Without one, all are cleared.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Empty the cache. A model is converted again when it is next used."""
    with open_services() as services:
        freed = services.models.clear_cache(card_named(model) if model else None)
    print_status(f"Cleared {format_size(freed)}.")
    if as_json:
        print(json.dumps({"freed": freed}))
