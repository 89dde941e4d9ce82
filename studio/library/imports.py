"""Bringing someone's own audio into the library, where it can be a source and a parent like any take."""

from pathlib import Path
from typing import Any

from studio.audio.decoding import read_audio
from studio.library.recipe_files import tagged_recipe
from studio.library.sharing import without_references
from studio.library.take import Take
from studio.library.take_records import IMPORTED
from studio.library.takes import TakeLibrary


def import_audio(library: TakeLibrary, file: Path, name: str) -> Take:
    """Add the file's sound as a take, unless a take has that very sound already."""
    sound = read_audio(file, name)
    if existing := library.with_sound(sound.audio):
        return existing
    tag = tagged_recipe(file, name)
    origin = tag and library.origin(tag)
    recipe = without_references(origin.recipe) if origin else (tag or IMPORTED).as_dict()
    facts: dict[str, Any] = {
        "engine": "",
        "device": "",
        "precision": "",
        "timings": {},
        "warnings": list(sound.warnings),
    }
    take = library.draft(sound.audio, title=name, recipe=recipe, **facts)
    library.add(take, sound.audio)
    return take
