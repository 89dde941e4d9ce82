"""This module strips a recipe of whatever is private, so that it can go into an exported file's tag.

The same rule is applied to the tag of a file that comes from elsewhere, since anybody may have written that.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any, Literal, get_origin

from studio.catalog.cards import card_for
from studio.catalog.hub_loras import PEFT_FILE, USUAL_FILE
from studio.catalog.tasks import option_names, option_value
from studio.catalog.voices import parse_built_in
from studio.core.errors import InputError
from studio.core.options import Options, Role
from studio.core.tasks import SourceUse

NOT_EXPORTED = "(not exported)"  # stands in for a voice or a recording, so that no default silently replaces it
SECTION_MARK = re.compile(r"\[[^\[\]\n]*\]")  # such as [verse], which is for the model and is not sung


def exported_recipe(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recipe's settings and the words that can be heard in the take, and nothing else."""
    exported = without_references(recipe)
    options = exported["options"]
    # A draft sings only part of its lyrics, and an edit sings new ones.
    if option_value(Role.DRAFT, exported) or option_value(Role.NEW_LYRICS, exported) is not None:
        lyrics = {name: options.pop(name) for name in option_names(Role.LYRICS, recipe) if name in options}
        with suppress(InputError):
            song = _options_class(recipe).parse(options | lyrics)
            options |= dict.fromkeys(song.names_of(Role.LYRICS), song.sung_lyrics())
    return exported


def sung_words(recipe: Mapping[str, Any]) -> str:
    """Return the lyrics that can be heard in the take as a player shows them, with a blank line between sections."""
    try:
        lyrics = _options_class(recipe).parse(recipe["options"]).sung_lyrics()
    except InputError:  # without its model, nothing says which lines were sung
        return ""
    lines = [" ".join(SECTION_MARK.sub("", line).split()) for line in lyrics.splitlines()]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def without_references(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recipe without its files, takes, voices, transcripts and earlier turns.

    Numbers, switches and fixed choices stay. Free text stays only if its role marks it as public.
    """
    given = recipe["options"]
    public = {*option_names(Role.ANY_PUBLIC, recipe), *_choice_option_names(recipe)}
    options = {name: value for name, value in given.items() if name in public or _has_no_text(value)}
    if given.get("voice") or given.get("ref_audio"):
        built_in = parse_built_in(given.get("voice"), recipe.get("model"))
        options["voice"] = built_in.name if built_in and not built_in.is_own else NOT_EXPORTED
    for name in option_names(Role.SOURCE, recipe):
        if given.get(name) and not _takes_only_settings_from_source(recipe):
            options[name] = NOT_EXPORTED
    for name in option_names(Role.REFERENCE, recipe):
        if given.get(name):
            options[name] = NOT_EXPORTED
    for name in option_names(Role.LORA, recipe):
        if isinstance(given.get(name), str):
            options[name] = _public_lora_name(given[name])
    return {"task": recipe["task"], "model": recipe.get("model"), "options": options}


def _options_class(recipe: Mapping[str, Any]) -> type[Options]:
    """Return the class of a recipe's options, or raise `InputError` if its model or task is unknown."""
    return card_for(recipe["task"], recipe.get("model")).options(recipe["task"])


def _choice_option_names(recipe: Mapping[str, Any]) -> list[str]:
    """List the options whose text is one of a few fixed values."""
    with suppress(InputError):
        fields = _options_class(recipe).model_fields
        return [name for name, field in fields.items() if get_origin(field.annotation) is Literal]
    return []


def _takes_only_settings_from_source(recipe: Mapping[str, Any]) -> bool:
    with suppress(InputError):
        return _options_class(recipe).TASK.source is SourceUse.SETTINGS
    return False


def _has_no_text(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_has_no_text, value))
    return not value or isinstance(value, int | float)


def _public_lora_name(lora: str) -> str:
    """Keep a name in the LoRA folder or on the hub. Reduce a path to what the LoRA would be called if it were added."""
    path = PureWindowsPath(lora)  # which understands both kinds of slash
    if not (path.anchor or ".." in path.parts or lora.startswith("~")):
        return lora
    name = path.parent.name if path.name in (USUAL_FILE, PEFT_FILE) else path.name
    return name.removesuffix(".safetensors").strip(".") or NOT_EXPORTED
