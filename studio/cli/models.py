"""`tonewright models`: list, download, import and remove."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from studio.app.services import Services
from studio.catalog.cards import Card, all_cards, card_named
from studio.cli.common import AsJson, Device, Engine, Precision, Yes, open_services
from studio.cli.terminal import follow, say
from studio.core.formatting import format_size, join_words
from studio.diagnostics.model_status import ModelOverview, describe_model
from studio.hardware.machine import this_machine
from studio.hardware.planner import PlanPreference

app = typer.Typer(help="List, download, import and remove models, and choose the default for speech.")
Model = Annotated[str, typer.Argument(metavar="MODEL", help="Its id, such as ace-step or piper.")]


@app.callback(invoke_without_command=True)
def listing_by_default(
    context: typer.Context,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        listing(engine, device, precision, as_json)


@app.command("list")
def listing(
    engine: Engine = "auto", device: Device = "auto", precision: Precision = "auto", as_json: AsJson = False
) -> None:
    """Each model's size, licence and files, and how it would run here; then the LoRAs."""
    with open_services(engine, device, precision) as services:
        models = [describe_model(card, services.models, services.renderer.estimator) for card in all_cards().values()]
        if as_json:
            print(*(json.dumps(asdict(model)) for model in models), sep="\n")
            return
        print(f"This computer: {this_machine()}", *map(_described, models), sep="\n")
        print(f"\nLoRAs (add files to {services.paths.loras}):", *services.loras.names() or ["none yet"], sep="\n  ")


@app.command()
def download(model: Model, yes: Yes = False, as_json: AsJson = False) -> None:
    """Fetch a model's missing files, resuming any that were begun."""
    card = card_named(model)
    with open_services() as services:
        if not yes:
            services.models.store.require_consent(card)
        follow(partial(services.models.download, card))
        _tell_state(services, card, as_json)


@app.command()
def accept(model: Model, as_json: AsJson = False) -> None:
    """Use the downloaded files that were set aside because their checksums differ from the expected ones."""
    card = card_named(model)
    with open_services() as services:
        say(f"Accepted {join_words(map(card.label, services.models.store.accept(card)))}.")
        _tell_state(services, card, as_json)


@app.command("import")
def import_folder(
    model: Model, folder: Annotated[Path, typer.Argument(metavar="FOLDER", readable=False)], as_json: AsJson = False
) -> None:
    """Take a model's files from a folder that you already have. It is left as it is."""
    card = card_named(model)
    with open_services() as services:
        follow(partial(services.models.import_folder, card, folder))
        _tell_state(services, card, as_json)


@app.command()
def remove(model: Model, as_json: AsJson = False) -> None:
    """Delete a model's files and what was compiled from them. Takes are kept."""
    card = card_named(model)
    with open_services() as services:
        freed = services.models.remove(card)
    say(f"Removed {card.name}, freeing {format_size(freed)}.")
    if as_json:
        print(json.dumps({"freed": freed}))


@app.command()
def default(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="Without one, show the default.")] = None,
    voice: Annotated[str | None, typer.Option(metavar="NAME", help="One from the voice library.")] = None,
    as_json: AsJson = False,
) -> None:
    """Choose the model and voice of speech that names none, and of OpenAI's names in the API."""
    with open_services() as services:
        if model or voice:
            services.resolver.defaults.choose(model or services.resolver.defaults.card().id, voice)
        card, voice_id = services.resolver.defaults.card(), services.resolver.defaults.voice()
        voice = services.voices.require(voice_id).name if voice_id else None
    told = f"Speech uses {card.name}{f' in the voice {voice!r}' if voice else ''} by default."
    print(json.dumps({"model": card.id, "voice": voice}) if as_json else told)


@app.command()
def prefer(
    model: Model,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    """Remember how a model should run. With no flag, the choice is automatic again."""
    card = card_named(model)
    with open_services() as services:
        services.models.planner.save_preference(card, PlanPreference(engine, device, precision))
        print(
            json.dumps(asdict(describe_model(card, services.models, services.renderer.estimator)))
            if as_json
            else f"{card.name} runs on {services.models.plan(card)}."
        )


def _tell_state(services: Services, card: Card, as_json: bool) -> None:
    if odd := services.models.store.odd_sized(card):
        say(f"Warning: the size of {join_words(odd)} is not the published one; if a copy was cut short, remove it.")
    if missing := card.missing(services.paths.models):
        names = join_words(map(card.label, missing))
        say(f"{card.name} still lacks {names}; import another folder, or run: tonewright models download {card.id}")
    else:
        say(f"{card.name} is ready in {card.folder(services.paths.models)}.")
    if as_json:
        print(json.dumps(asdict(describe_model(card, services.models, services.renderer.estimator))))


def _described(model: ModelOverview) -> str:
    rows = {
        "Files": f"{format_size(model.size)}, {'missing from' if model.missing else 'ready in'} {model.folder}",
        "Needs": "\n           ".join(model.missing),
        "Aside": f"{join_words(model.set_aside)} (wrong checksum; see models accept)" if model.set_aside else "",
        "Licence": model.licence,
        "Runs on": f"{model.plan}, in about {model.memory_gb:g} GB of memory" if model.plan else "",
        "Why": model.reason,
        "Speed": model.speed,
    }
    lines = (f"  {name:<8} {text}" for name, text in rows.items() if text)
    return "\n".join(["", f"{model.id}: {model.summary}", *lines])
