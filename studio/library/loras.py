"""The LoRAs on this computer: those in the library's folder, and those fetched into the models root."""

import os
from pathlib import Path

from studio.core.errors import InputError
from studio.core.files import keep_copy, safe_name
from studio.core.places import Places
from studio.manager.cards import all_cards
from studio.manager.hub_loras import PEFT_FILE, USUAL_FILE

SUFFIX = ".safetensors"


class LoraLibrary:
    def __init__(self, places: Places) -> None:
        self._folder, self._models = places.loras, places.models

    def names(self) -> list[str]:
        """As recipes name them. Trainers give every LoRA the same file name, so such a one goes by its folder's."""
        own = [
            (
                file.parent
                if file.name in (USUAL_FILE, PEFT_FILE) and file.parent != self._folder
                else file.with_suffix("")
            )
            for file in self._folder.rglob(f"*{SUFFIX}")
        ]
        models = {card.path(self._models, file).parent for card in all_cards().values() for file in card.every_file}
        fetched = {file.parent for file in self._models.glob(f"*/*/*{SUFFIX}")} - models
        names = [path.relative_to(self._folder) for path in own] + [path.relative_to(self._models) for path in fetched]
        return sorted({name.as_posix() for name in names}, key=str.casefold)

    def add(self, file: Path, name: str) -> str:
        """Copy a file in, under a name of its own unless the same file is already there."""
        target = self._folder / f"{safe_name(name.removesuffix(SUFFIX)) or 'LoRA'}{SUFFIX}"
        if target.stem.casefold() == "none":
            target = target.with_stem("none (LoRA)")
        return keep_copy(file, target).stem


def lora_file(place: Path) -> Path | None:
    """The weights that a path means: itself, itself with the suffix, or the ones inside it."""
    for file in (place, Path(f"{place}{SUFFIX}"), place / USUAL_FILE):
        if os.path.isfile(file):
            return file
    inside = sorted(place.glob(f"*{SUFFIX}")) if os.path.isdir(place) else []
    if len(inside) > 1:
        raise InputError(f"{place} holds several LoRAs; name the file that you want.")
    return inside[0] if inside else None
