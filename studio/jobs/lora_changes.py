"""Renaming and removing a LoRA, together with the takes and presets that name it.

The steps are ordered so that, wherever a kill falls, no take or preset names a LoRA other than its own.
"""

from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from studio.core.errors import InputError
from studio.jobs.inputs import find_lora
from studio.jobs.workshop import Workshop
from studio.library.loras import REMOVED, usable_name


def rename_lora(shop: Workshop, name: str, new_name: str) -> str:
    """Return the new name as it was kept."""
    if usable_name(new_name).casefold() == name.casefold():
        # Where names ignore case, the copy would be the original, and deleting that would leave nothing.
        name = _move(shop, name, f"{name[:80]} {uuid4().hex[:8]}")
    return _move(shop, name, new_name)


def remove_lora(shop: Workshop, name: str) -> None:
    file = _unused_file(shop, name)
    if not shop.loras.is_fetched(file):  # a hub name goes on meaning the same LoRA
        _replace_references(shop, file, name + REMOVED)
    shop.loras.delete(file)


def _move(shop: Workshop, name: str, new_name: str) -> str:
    file = _unused_file(shop, name)
    new_name = shop.loras.copy(name, new_name)
    _replace_references(shop, file, new_name)
    shop.loras.delete(file)
    return new_name


def _unused_file(shop: Workshop, name: str) -> Path:
    shop.loras.require_removable(file := shop.loras.file(name))
    names = [job.recipe["options"].get("lora") for job in shop.takes.jobs() if job.active and job.recipe]
    if any(_means(shop, used, file) for used in names if used):
        raise InputError(f"A take is being made with {name}; wait for it, or stop it.")
    return file


def _replace_references(shop: Workshop, file: Path, new_name: str) -> None:
    for holder in (shop.library, shop.presets):
        for name in holder.lora_names():
            if _means(shop, name, file):
                holder.replace_lora(name, new_name)


def _means(shop: Workshop, name: str, file: Path) -> bool:
    """One LoRA has several spellings, such as with and without its suffix."""
    with suppress(InputError):
        return find_lora(name, None, shop.places).file == file
    return False
