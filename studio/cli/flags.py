"""A task's options as command-line flags, derived from their one declaration."""

from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from studio.catalog.cards import cards_for
from studio.core.errors import InputError
from studio.core.files import read_text
from studio.core.options import Options, Role

Command = Callable[..., None]
METAVARS = {"source": "TAKE|FILE", "lora": "NAME|FILE", "voice": "NAME", "intro": "TAKE|FILE", "bed": "TAKE|FILE"}
FROM_FILE = ("lyrics", "target_lyrics", "text", "ref_text")  # these also get --NAME-file


def option_flags(task: str) -> list[Parameter]:
    """Every option of every model that does the task. Values stay text: the options check them, as for any recipe."""
    cards = cards_for(task)
    declaring: dict[str, dict[str, type[Options]]] = {}  # for each option, the models that have it
    for card in cards:
        options = card.options(task)
        names = [name for name in options.model_fields if name not in options.names_of(Role.RECIPE_ONLY)]
        for name in sorted(names, key=lambda name: (name != "source", name in Options.model_fields)):
            declaring.setdefault(name, {})[card.id] = options
    flags = []
    for name, models in declaring.items():
        flags.append(_flag(name, models, len(models) == len(cards)))
        if name in FROM_FILE:
            option = typer.Option(
                metavar="FILE", help=f"Read the {name.replace('_', ' ')} from a file.", readable=False
            )
            flags.append(_parameter(f"{name}_file", Annotated[Path | None, option]))
    return flags


def flags_of(options: type[Options], names: Iterable[str]) -> list[Parameter]:
    return [_flag(name, {"": options}, is_of_every_model=True) for name in names]


def with_flags(flags: list[Parameter]) -> Callable[[Command], Command]:
    """Declares flags for a command that gathers them in `**flags`."""

    def declared(command: Command) -> Command:
        own = [one for one in signature(command).parameters.values() if one.kind is not Parameter.VAR_KEYWORD]
        parameters = sorted([*flags, *own], key=lambda parameter: parameter.kind)
        command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return declared


def given_options(flags: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in flags.items() if value is not None}
    for name in FROM_FILE:
        if file := given.pop(f"{name}_file", None):
            if name in given:
                flag = f"--{name.replace('_', '-')}"
                raise InputError(f"Both {flag} and {flag}-file were given; use one of them.")
            given[name] = read_text(file)
            if not given[name].strip():
                raise InputError(f"{file} is empty; put the words in it, or leave the flag out.")
    return given


def _flag(name: str, models: Mapping[str, type[Options]], is_of_every_model: bool) -> Parameter:
    """Where models differ, or only some have the option, the help has a paragraph for each, under their ids."""
    metavars = {_metavar(options, name) for options in models.values()}
    alike: dict[str, list[str]] = {}
    for model, options in models.items():
        alike.setdefault(_help(options, name, with_range=len(metavars) > 1), []).append(model)
    is_uniform = is_of_every_model and len(alike) == 1
    text = "\n\n".join(words if is_uniform else f"{', '.join(ids)}: {words}" for words, ids in alike.items())
    options = next(iter(models.values()))
    if options.model_fields[name].annotation is bool:
        return _parameter(name, Annotated[bool | None, typer.Option(help=text)])
    option = typer.Option(metavar=metavars.pop() if len(metavars) == 1 else "VALUE", help=text)
    if _is_repeated(options, name):
        return _parameter(name, Annotated[list[str] | None, option])
    return _parameter(name, Annotated[str | None, option])


def _metavar(options: type[Options], name: str) -> str:
    return _range(options, name) or ("FILE" if name in options.names_of(Role.ANY_FILE) else METAVARS.get(name, "TEXT"))


def _range(options: type[Options], name: str) -> str:
    field = options.model_fields[name]
    if get_origin(field.annotation) is Literal:
        return "|".join(get_args(field.annotation))
    if ends := options.bounds(name):
        return f"{ends[0]}..{ends[1]}"
    return next((f"{limit.ge} or more" for limit in field.metadata if hasattr(limit, "ge")), "")


def _help(options: type[Options], name: str, with_range: bool) -> str:
    field = options.model_fields[name]
    facts = [_range(options, name)] if with_range else []
    if field.annotation is bool:
        facts.append(f"default: {'on' if field.default else 'off'}")
    elif not (field.is_required() or field.default in (None, "", ())):
        facts.append(f"default: {field.default}")
    text = f"{field.description} May be repeated." if _is_repeated(options, name) else str(field.description)
    return f"{text} [{'; '.join(filter(None, facts))}]" if any(facts) else text


def _is_repeated(options: type[Options], name: str) -> bool:
    return name in options.names_of(Role.ANY_FILE) and get_origin(options.model_fields[name].annotation) is tuple


def _parameter(name: str, annotation: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
