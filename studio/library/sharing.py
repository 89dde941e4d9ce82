"""What of a recipe may leave this computer in a file's tag, and what may be believed of a tag that arrives."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any, Literal, get_origin

from studio.catalog.cards import card_for
from studio.catalog.hub_loras import PEFT_FILE, USUAL_FILE
from studio.core.errors import InputError
from studio.core.options import Options
from studio.families.ace_step.song_options import SongOptions

NOT_EXPORTED = "(not exported)"  # in place of a voice or a source, so that none is silently put in its place
# Any other free text is private unless it is added here.
PUBLIC_TEXT = ("tags", "lyrics", "target_tags", "target_lyrics", "text", "language", "ref_language", "instruct")


def exported_recipe(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recipe's settings and the words that can be heard, and nothing else."""
    exported = without_references(recipe)
    options = exported["options"]
    if options.get("draft") or options.get("target_lyrics") is not None:
        lyrics = options.pop("lyrics", "")
        with suppress(InputError):
            song = _declared(recipe).parse(options | {"lyrics": lyrics})
            assert isinstance(song, SongOptions)
            options["lyrics"] = song.sung()[1]
    return exported


def without_references(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recipe without its files, takes, voices, transcripts and earlier turns."""
    given, choices = recipe["options"], _choice_options(recipe)
    options = {name: value for name, value in given.items() if name in (*PUBLIC_TEXT, *choices) or _has_no_text(value)}
    if given.get("voice") or given.get("ref_audio"):
        options["voice"] = NOT_EXPORTED
    if given.get("source") and recipe["task"] != "retake":  # a retake takes only settings from its source
        options["source"] = NOT_EXPORTED
    if isinstance(lora := given.get("lora"), str):
        options["lora"] = _lora_name(lora)
    return {"task": recipe["task"], "model": recipe.get("model"), "options": options}


def _declared(recipe: Mapping[str, Any]) -> type[Options]:
    return card_for(recipe["task"], recipe.get("model")).options(recipe["task"])


def _choice_options(recipe: Mapping[str, Any]) -> list[str]:
    """List the options whose text is one of a fixed few."""
    with suppress(InputError):
        fields = _declared(recipe).model_fields
        return [name for name, field in fields.items() if get_origin(field.annotation) is Literal]
    return []


def _has_no_text(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_has_no_text, value))
    return not value or isinstance(value, int | float)


def _lora_name(lora: str) -> str:
    """Keep a name in the LoRA folder or on the hub. Of a path, keep only what the LoRA would be called if added."""
    path = PureWindowsPath(lora)  # which understands both kinds of slash
    if not (path.anchor or ".." in path.parts or lora.startswith("~")):
        return lora
    name = path.parent.name if path.name in (USUAL_FILE, PEFT_FILE) else path.name
    return name.removesuffix(".safetensors").strip(".") or NOT_EXPORTED
