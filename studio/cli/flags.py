"""Command-line flags, derived from the options that each model declares for a task."""

from collections.abc import Callable, Container, Iterable, Mapping
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from studio.catalog.cards import cards_for
from studio.cli.terminal import print_warnings
from studio.core.errors import InputError
from studio.core.options import Options, Role
from studio.core.text_files import read_text_file

Command = Callable[..., None]
METAVARS = {
    Role.ANY_FILE: "FILE",
    Role.SOURCE | Role.REFERENCE: "TAKE|FILE",
    Role.LORA: "NAME|FILE",
    Role.VOICE: "NAME",
}
FILE_FLAG_SUFFIX = "_file"  # a long text's option NAME also gets the flag --NAME-file


def task_flags(task: str, without: Container[str] = ()) -> list[Parameter]:
    """Return a flag for every option of every model that does the task, except those named in `without`.

    Values stay strings, so that the options validate them as they do for any recipe.
    """
    cards = cards_for(task)
    models_by_option: dict[str, dict[str, type[Options]]] = {}
    for card in cards:
        options = card.options(task)
        for name in _names_in_help_order(options):
            if name not in without:
                models_by_option.setdefault(name, {})[card.id] = options
    flags = []
    for name, models in models_by_option.items():
        flags.append(_option_flag(name, models, is_on_every_model=len(models) == len(cards)))
        if any(options.role_of(name) & Role.LONG_TEXT for options in models.values()):
            flags.append(_file_flag(name))
    return flags


def option_flags(options: type[Options], names: Iterable[str]) -> list[Parameter]:
    """Return the flags for some of the options of one class."""
    return [_option_flag(name, {"": options}, is_on_every_model=True) for name in names]


def with_flags(flags: list[Parameter]) -> Callable[[Command], Command]:
    """Return a decorator that shows Typer these flags on a command, which receives them in `**flags`."""

    def add_flags(command: Command) -> Command:
        declared = signature(command).parameters.values()
        named = [parameter for parameter in declared if parameter.kind is not Parameter.VAR_KEYWORD]
        parameters = sorted([*flags, *named], key=lambda parameter: parameter.kind)
        command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return add_flags


def options_from_flags(flags: Mapping[str, Any], encoding: str | None = None) -> dict[str, Any]:
    """Return the options that the user gave, with the file of each --NAME-file flag read."""
    given = {name: value for name, value in flags.items() if value is not None}
    for file_flag, file in text_files(flags).items():
        del given[file_flag]
        name = file_flag.removesuffix(FILE_FLAG_SUFFIX)
        if name in given:
            flag = f"--{name.replace('_', '-')}"
            raise InputError(f"Both {flag} and {flag}-file were given; use one of them.")
        given[name] = read_words(file, encoding)
    return given


def text_files(flags: Mapping[str, Any]) -> dict[str, Path]:
    """Return the --NAME-file flags that the user gave. No other derived flag has a `Path` as its value."""
    return {name: value for name, value in flags.items() if isinstance(value, Path)}


def read_text(file: Path, encoding: str | None = None) -> str:
    """Read a text file, and print a warning if its encoding had to be guessed."""
    content = read_text_file(file, encoding=encoding)
    print_warnings(content.warnings)
    return content.text


def read_words(file: Path, encoding: str | None = None) -> str:
    """Read a text that the user gave as a file, and refuse an empty one."""
    text = read_text(file, encoding)
    if not text.strip():
        raise InputError(f"{file} is empty; put the words in it, or leave the flag out.")
    return text


def _names_in_help_order(options: type[Options]) -> list[str]:
    """Return the options that get a flag, with the source first and those that every model shares last."""
    names = [name for name in options.model_fields if not options.role_of(name) & Role.RECIPE_ONLY]
    return sorted(names, key=lambda name: (name != options.name_of(Role.SOURCE), name in Options.model_fields))


def _option_flag(name: str, models: Mapping[str, type[Options]], is_on_every_model: bool) -> Parameter:
    """Return an option's flag. Where its models differ, or only some have it, the help has a paragraph for each."""
    metavars = {_metavar(options, name) for options in models.values()}
    models_by_help: dict[str, list[str]] = {}
    for model, options in models.items():
        models_by_help.setdefault(_help(options, name, with_range=len(metavars) > 1), []).append(model)
    if is_on_every_model and len(models_by_help) == 1:
        (help_text,) = models_by_help
    else:
        help_text = "\n\n".join(f"{', '.join(ids)}: {text}" for text, ids in models_by_help.items())

    first = next(iter(models.values()))
    if first.model_fields[name].annotation is bool:
        return _parameter(name, Annotated[bool | None, typer.Option(help=help_text)])
    option = typer.Option(metavar=metavars.pop() if len(metavars) == 1 else "VALUE", help=help_text)
    if _is_repeatable(first, name):
        return _parameter(name, Annotated[list[str] | None, option])
    return _parameter(name, Annotated[str | None, option])


def _file_flag(name: str) -> Parameter:
    option = typer.Option(metavar="FILE", help=f"Read the {name.replace('_', ' ')} from a file.", readable=False)
    return _parameter(name + FILE_FLAG_SUFFIX, Annotated[Path | None, option])


def _metavar(options: type[Options], name: str) -> str:
    by_role = (metavar for roles, metavar in METAVARS.items() if options.role_of(name) & roles)
    return _allowed_values(options, name) or next(by_role, "TEXT")


def _allowed_values(options: type[Options], name: str) -> str:
    """Describe an option's choices or range, or return "" if it has neither."""
    field = options.model_fields[name]
    if get_origin(field.annotation) is Literal:
        return "|".join(map(str, get_args(field.annotation)))
    if bounds := options.bounds(name):
        return f"{bounds[0]}..{bounds[1]}"
    return next((f"{limit.ge} or more" for limit in field.metadata if hasattr(limit, "ge")), "")


def _help(options: type[Options], name: str, with_range: bool) -> str:
    field = options.model_fields[name]
    notes = []
    if with_range and (allowed := _allowed_values(options, name)):
        notes.append(allowed)
    if field.annotation is bool:
        notes.append(f"default: {'on' if field.default else 'off'}")
    elif not (field.is_required() or field.default in (None, "", ())):
        notes.append(f"default: {field.default}")
    text = field.description or ""
    if _is_repeatable(options, name):
        text += " May be repeated."
    return f"{text} [{'; '.join(notes)}]" if notes else text


def _is_repeatable(options: type[Options], name: str) -> bool:
    return name in options.names_of(Role.ANY_FILE) and get_origin(options.model_fields[name].annotation) is tuple


def _parameter(name: str, annotation: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
