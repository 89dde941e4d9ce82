"""Renaming and removing a LoRA, together with the takes and presets that name it.

The steps are ordered so that, wherever a kill falls, no take or preset names a LoRA other than its own.
"""

from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from studio.app.services import Services
from studio.core.errors import InputError
from studio.jobs.inputs import find_lora
from studio.library.loras import REMOVED, usable_name


def rename_lora(services: Services, name: str, new_name: str) -> str:
    """Return the new name as it was kept."""
    if usable_name(new_name).casefold() == name.casefold():
        # Where names ignore case, the copy would be the original, and deleting that would leave nothing.
        name = _move(services, name, f"{name[:80]} {uuid4().hex[:8]}")
    return _move(services, name, new_name)


def remove_lora(services: Services, name: str) -> None:
    file = _unused_file(services, name)
    if not services.loras.is_fetched(file):  # a hub name goes on meaning the same LoRA
        _replace_references(services, file, name + REMOVED)
    services.loras.delete(file)


def _move(services: Services, name: str, new_name: str) -> str:
    file = _unused_file(services, name)
    new_name = services.loras.copy(name, new_name)
    _replace_references(services, file, new_name)
    services.loras.delete(file)
    return new_name


def _unused_file(services: Services, name: str) -> Path:
    services.loras.require_removable(file := services.loras.file(name))
    names = [job.recipe["options"].get("lora") for job in services.queue.jobs() if job.active and job.recipe]
    if any(_means(services, used, file) for used in names if used):
        raise InputError(f"A take is being made with {name}; wait for it, or stop it.")
    return file


def _replace_references(services: Services, file: Path, new_name: str) -> None:
    for holder in (services.takes, services.presets):
        for name in holder.lora_names():
            if _means(services, name, file):
                holder.replace_lora(name, new_name)


def _means(services: Services, name: str, file: Path) -> bool:
    """One LoRA has several spellings, such as with and without its suffix."""
    with suppress(InputError):
        return find_lora(name, None, services.paths).file == file
    return False
