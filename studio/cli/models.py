"""The `models` commands, which list, download, import and remove models, and choose how they run."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from studio.catalog.cards import Card, all_cards, card_named
from studio.cli.common import AsJson, Device, Engine, Precision, Yes, open_services
from studio.cli.terminal import print_status, print_warnings, run_with_progress
from studio.core.errors import StudioError
from studio.core.formatting import format_size, join_words
from studio.diagnostics.model_status import ModelOverview, describe_model
from studio.hardware.machine import this_machine
from studio.hardware.planner import PlanPreference
from studio.jobs.estimates import TimeEstimator
from studio.jobs.models import ModelService
from studio.jobs.preparation import ModelPreparer

app = typer.Typer(help="List, download, import and remove models, and choose the default for speech.")
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="The model's id, from `tonewright models`.")]


@app.callback(invoke_without_command=True)
def list_by_default(
    context: typer.Context,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        list_models(engine, device, precision, as_json)


@app.command("list")
def list_models(
    engine: Engine = "auto", device: Device = "auto", precision: Precision = "auto", as_json: AsJson = False
) -> None:
    """List each model's size, licence and files, and how it would run here, followed by the LoRAs."""
    with open_services(engine, device, precision) as services:
        models = [describe_model(card, services.models, services.renderer.estimator) for card in all_cards().values()]
        if as_json:
            print(*(json.dumps(asdict(model)) for model in models), sep="\n")
            return
        print(f"This computer: {this_machine()}", *map(_format_overview, models), sep="\n")
        loras = services.loras.names() or ["none yet"]
        print(f"\nLoRAs (add files to {services.paths.loras}):", *loras, sep="\n  ")


@app.command()
def download(model: ModelArgument, yes: Yes = False, as_json: AsJson = False) -> None:
    """Fetch a model's missing files, resuming any that were begun, and then convert and check it for this computer."""
    card = card_named(model)
    with open_services() as services:
        if not yes:
            services.models.require_consent([card])
        run_with_progress(partial(services.models.download, card))
        _prepare(card, services.preparer)
        _report_files(card, services.models, services.renderer.estimator, as_json)


@app.command()
def accept(model: ModelArgument, as_json: AsJson = False) -> None:
    """Use the downloaded files that were set aside because their checksums differ from the expected ones."""
    card = card_named(model)
    with open_services() as services:
        accepted = services.models.store.accept(card)
        print_status(f"Accepted {join_words(map(card.label, accepted))}.")
        _report_files(card, services.models, services.renderer.estimator, as_json)


@app.command("import")
def import_folder(
    model: ModelArgument,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", readable=False)],
    as_json: AsJson = False,
) -> None:
    """Import a model's files from a folder that you already have. The folder is left as it is."""
    card = card_named(model)
    with open_services() as services:
        before = {voice.id for voice in services.voice_catalog.built_in() if voice.downloaded}
        run_with_progress(partial(services.models.import_folder, card, folder))
        if new := [
            voice.id for voice in services.voice_catalog.built_in() if voice.downloaded and voice.id not in before
        ]:
            print_status(f"These voices are now ready: {join_words(new)}.")
        _report_files(card, services.models, services.renderer.estimator, as_json)


@app.command()
def remove(model: ModelArgument, as_json: AsJson = False) -> None:
    """Delete a model's files and what was compiled from them. Takes are kept."""
    card = card_named(model)
    with open_services() as services:
        freed = services.models.remove(card)
    print_status(f"Removed {card.name}, freeing {format_size(freed)}.")
    if as_json:
        print(json.dumps({"freed": freed}))


@app.command()
def default(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="The new default. Without one, show it.")
    ] = None,
    voice: Annotated[str | None, typer.Option(metavar="NAME", help="The default voice, saved or built in.")] = None,
    as_json: AsJson = False,
) -> None:
    """Choose the model and voice of speech that names none, and of OpenAI's names in the API."""
    with open_services() as services:
        defaults = services.resolver.defaults
        if model or voice:
            defaults.choose(model, voice)
        card = defaults.card()
        voice_id = defaults.voice()
        entry = services.voice_catalog.find(voice_id) if voice_id else None
        voice_name = entry.name if entry else voice_id
    if as_json:
        print(json.dumps({"model": card.id, "voice": voice_name}))
    else:
        in_voice = f" in the voice {voice_name!r}" if voice_name else ""
        print(f"Speech uses {card.name}{in_voice} by default.")


@app.command()
def prefer(
    model: ModelArgument,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    """Remember how a model should run. With no flag, the choice is automatic again."""
    card = card_named(model)
    with open_services() as services:
        services.models.planner.save_preference(card, PlanPreference(engine, device, precision))
        if as_json:
            print(json.dumps(asdict(describe_model(card, services.models, services.renderer.estimator))))
        else:
            print(f"{card.name} runs on {services.models.plan(card)}.")


def _prepare(card: Card, preparer: ModelPreparer) -> None:
    """Convert and check a model. Its download has succeeded whatever happens here, and its first take tries again."""
    try:
        if resolved := preparer.find_recipe(card):
            run_with_progress(partial(preparer.start, resolved))
    except StudioError as error:
        print_warnings([f"{card.name} could not be prepared. {error}"])


def _report_files(card: Card, models: ModelService, estimator: TimeEstimator, as_json: bool) -> None:
    """Say whether a model now has all its files."""
    if wrong_sized := models.store.odd_sized(card):
        names = join_words(wrong_sized)
        print_warnings([f"the size of {names} is not the published one; if a copy was cut short, remove it."])
    if missing := card.missing(models.store.root):
        names = join_words(map(card.label, missing))
        print_status(
            f"{card.name} still lacks {names}; import another folder, or run: tonewright models download {card.id}"
        )
    else:
        print_status(f"{card.name} is ready in {card.folder(models.store.root)}.")
    if as_json:
        print(json.dumps(asdict(describe_model(card, models, estimator))))


def _format_overview(model: ModelOverview) -> str:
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
