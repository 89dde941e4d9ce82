"""The LoRAs on this computer, which are in the library's LoRA folder or were downloaded into the models root."""

import filecmp
import os
import shutil
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from studio.catalog.cards import Card, all_cards
from studio.catalog.hub_loras import PEFT_FILE, PEFT_SETTINGS, USUAL_FILE
from studio.core.errors import InputError, explain_write_errors
from studio.core.files import atomic_path, copy_without_overwriting, safe_file_name
from studio.core.formatting import shorten
from studio.core.paths import Paths
from studio.music.lora_values import require_finite_lora

SUFFIX = ".safetensors"
# Takes and presets add this to the name of a LoRA that was removed. No LoRA can be given such a name.
REMOVED = " (removed)"


class LoraLibrary:
    """Lists, copies and deletes LoRA files. A LoRA belongs to each model whose layout its tensors fit."""

    def __init__(self, paths: Paths) -> None:
        self._folder = paths.loras
        self._models = paths.models

    def names(self, card: Card | None = None) -> list[str]:
        """List the LoRAs by the names that recipes use. With a card, leave out those that belong to other models.

        Trainers give every LoRA the same file name, so such a one goes by the name of its folder.
        """
        paths = self._paths_by_name()
        names = [name for name, path in paths.items() if not (card and self._is_for_another_model(path, card))]
        return sorted(names, key=str.casefold)

    def require_usable(self, file: Path, name: str, card: Card | None = None) -> None:
        """Refuse a file that is no LoRA for the given model or, with no card, for any model. Call it `name`."""
        closest = card or min(_cards_with_loras(), key=lambda other: other.lora_misfit(file, self._models))
        try:
            closest.check_lora(file, self._models)
            require_finite_lora(file)
        except InputError as refusal:
            raise InputError(str(refusal).replace(str(file), name)) from None

    def file(self, name: str) -> Path:
        path = self._paths_by_name().get(name)
        file = lora_file(path) if path else None
        if not file:
            raise InputError(f"There is no LoRA {shorten(name, 120)!r}; choose one from the list.")
        return file

    def is_fetched(self, file: Path) -> bool:
        """Tell whether a LoRA was downloaded from the hub, rather than added to the library."""
        return not file.is_relative_to(self._folder)

    def add(self, file: Path, name: str) -> str:
        """Copy a file in, unless it is there already under any name, and return its name."""
        filecmp.clear_cache()  # it would take another file of the same path, size and time for the earlier one
        for known in self.names():
            with suppress(InputError):
                kept = self.file(known)
                if not _peft_settings(kept) and filecmp.cmp(file, kept, shallow=False):
                    return known
        return copy_without_overwriting(file, self._folder / f"{usable_name(name) or 'LoRA'}{SUFFIX}").stem

    def copy(self, name: str, new_name: str) -> str:
        """Copy a LoRA under a second name, as the first step of renaming it, and return that name as it was stored."""
        file = self.file(name)
        new_name = usable_name(new_name)
        if not new_name:
            raise InputError("A LoRA needs a name; type one with a letter or digit in it.")
        for other in self.names():
            # An equal file under that name is what an interrupted renaming leaves.
            same_name = other != name and other.casefold() == new_name.casefold()
            if same_name and not (other == new_name and filecmp.cmp(file, self.file(other), shallow=False)):
                raise InputError(f"There is already a LoRA named {other!r}; choose another name, or remove that one.")
        if settings := _peft_settings(file):
            copies = {settings: self._folder / new_name / PEFT_SETTINGS, file: self._folder / new_name / PEFT_FILE}
        else:
            copies = {file: self._folder / f"{new_name}{SUFFIX}"}
        for original, target in copies.items():
            with atomic_path(target) as scratch:
                shutil.copyfile(original, scratch)
        return new_name

    def require_removable(self, file: Path) -> None:
        """Refuse to delete another program's model, which a shared models root lists like a downloaded LoRA."""
        with suppress(SafetensorError, OSError), safe_open(file, "numpy") as weights:
            if self.is_fetched(file) and not any("lora" in key for key in weights.keys()):  # noqa: SIM118
                raise InputError(f"{file} is no LoRA, so the studio leaves it alone; delete it yourself if need be.")

    def delete(self, file: Path) -> None:
        """Delete the weights and their settings. Whatever else is in their folder stays."""
        with explain_write_errors(file.parent):
            for part in filter(None, [file, _peft_settings(file)]):
                part.unlink(missing_ok=True)
        if file.parent != self._folder:
            with suppress(OSError):
                file.parent.rmdir()

    def _is_for_another_model(self, path: Path, card: Card) -> bool:
        """Tell whether only other models can use a LoRA. One that fits none stays listed, so that it can be removed."""
        others = [other for other in _cards_with_loras() if other.id != card.id]
        return any(self._fits(path, other) for other in others) and not self._fits(path, card)

    def _fits(self, path: Path, card: Card) -> bool:
        with suppress(InputError):
            if file := lora_file(path):
                return not card.lora_misfit(file, self._models)
        return False

    def _paths_by_name(self) -> dict[str, Path]:
        own = [
            file.parent
            if file.name in (USUAL_FILE, PEFT_FILE) and file.parent != self._folder
            else file.with_suffix("")
            for file in self._folder.rglob(f"*{SUFFIX}")
        ]
        models = {card.path(self._models, file).parent for card in all_cards().values() for file in card.every_file}
        fetched = {file.parent for file in self._models.glob(f"*/*/*{SUFFIX}")} - models
        paths = {path.relative_to(self._folder).as_posix(): path for path in own}
        return paths | {path.relative_to(self._models).as_posix(): path for path in fetched}


def lora_file(path: Path) -> Path | None:
    """Return the weights file that a path means: the path itself, the path with the suffix, or the file inside it."""
    for file in (path, Path(f"{path}{SUFFIX}"), path / USUAL_FILE):
        if os.path.isfile(file):
            return file
    inside = sorted(path.glob(f"*{SUFFIX}")) if os.path.isdir(path) else []
    if len(inside) > 1:
        raise InputError(f"{path} holds several LoRAs; name the file that you want.")
    return inside[0] if inside else None


def _cards_with_loras() -> list[Card]:
    return sorted((card for card in all_cards().values() if card.takes_loras), key=lambda card: not card.default)


def _peft_settings(file: Path) -> Path | None:
    """Return the file beside the weights in which PEFT keeps a LoRA's scale, if there is one."""
    settings = file.with_name(PEFT_SETTINGS)
    return settings if file.name == PEFT_FILE and settings.is_file() else None


def usable_name(name: str) -> str:
    """Return a name that is safe as a file name, and is not one of those that recipes reserve."""
    name = safe_file_name(name.removesuffix(SUFFIX))
    return f"{name} (LoRA)" if name.casefold() == "none" or name.casefold().endswith(REMOVED) else name
