"""Bringing someone's own audio into the library, where it can be a source and a parent like any take."""

from pathlib import Path
from typing import Any

from studio.audio.decoding import read_sound
from studio.library.recipe_files import tagged_recipe
from studio.library.take import Take
from studio.library.take_records import IMPORTED
from studio.library.takes import TakeLibrary


def import_audio(library: TakeLibrary, file: Path, name: str) -> Take:
    sound = read_sound(file, name)
    recipe = tagged_recipe(file, name) or IMPORTED
    facts: dict[str, Any] = {
        "engine": "",
        "device": "",
        "precision": "",
        "timings": {},
        "warnings": list(sound.cautions),
    }
    take = library.draft(sound.audio, title=name, recipe=recipe.as_dict(), **facts)
    library.add(take, sound.audio)
    return take
