"""This module adds, downloads, renames and removes LoRAs."""

from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from studio.catalog.cards import Card
from studio.catalog.hub_loras import lora_on_the_hub
from studio.catalog.tasks import option_value
from studio.core.errors import InputError
from studio.core.options import Role
from studio.core.paths import Paths
from studio.jobs.inputs import find_lora
from studio.jobs.models import ModelService
from studio.jobs.queue import Job, JobQueue
from studio.library.loras import REMOVED, LoraLibrary, usable_name
from studio.library.presets import PresetLibrary
from studio.library.takes import TakeLibrary


class LoraService:
    """Manages the user's LoRAs, and updates the takes and presets that name one when it is renamed or removed.

    The steps are ordered so that, even if the process is killed, no take or preset names a LoRA other than its own.
    """

    def __init__(
        self, paths: Paths, models: ModelService, queue: JobQueue, takes: TakeLibrary, presets: PresetLibrary
    ) -> None:
        self._library = LoraLibrary(paths)
        self._paths = paths
        self._models = models
        self._queue = queue
        self._recipe_stores = (takes, presets)

    def names(self, card: Card | None = None) -> list[str]:
        """List the LoRAs by the names that recipes use. With a card, leave out those that belong to other models."""
        return self._library.names(card)

    def add(self, file: Path, name: str, card: Card | None = None) -> str:
        """Keep a copy of a LoRA that fits the given model, or any model, and return the name that recipes use."""
        self._library.require_usable(file, name, card)
        return self._library.add(file, name)

    def fetch(self, name: str, card: Card | None = None) -> Job[str]:
        """Queue the download of a LoRA by its name on the hub."""
        store = self._models.store

        def work(job: Job[str]) -> str:
            bundle = lora_on_the_hub(name)
            store.download(bundle, job.report_or_stop)
            try:
                weights = bundle.folder(self._paths.models) / bundle.files[0].path
                self._library.require_usable(weights, bundle.repository, card)
            except InputError:
                store.remove(bundle)
                raise
            return bundle.repository

        return self._models.transfers.add(Job("lora", name, work))

    def rename(self, name: str, new_name: str) -> str:
        """Rename a LoRA, and return the new name as it was stored."""
        if usable_name(new_name).casefold() == name.casefold():
            # Where names ignore case, the copy would be the original, and deleting that would leave nothing.
            name = self._move(name, f"{name[:80]} {uuid4().hex[:8]}")
        return self._move(name, new_name)

    def remove(self, name: str) -> None:
        file = self._unused_file(name)
        if not self._library.is_fetched(file):  # a hub name goes on meaning the same LoRA
            self._replace_references(file, name + REMOVED)
        self._library.delete(file)

    def _move(self, name: str, new_name: str) -> str:
        file = self._unused_file(name)
        new_name = self._library.copy(name, new_name)
        self._replace_references(file, new_name)
        self._library.delete(file)
        return new_name

    def _unused_file(self, name: str) -> Path:
        file = self._library.file(name)
        self._library.require_removable(file)
        names = [option_value(Role.LORA, job.recipe) for job in self._queue.jobs() if job.active and job.recipe]
        if any(self._refers_to(used, file) for used in names if used):
            raise InputError(f"A take is being made with {name}; wait for it, or stop it.")
        return file

    def _replace_references(self, file: Path, new_name: str) -> None:
        for store in self._recipe_stores:
            for name in store.lora_names():
                if self._refers_to(name, file):
                    store.replace_lora(name, new_name)

    def _refers_to(self, name: str, file: Path) -> bool:
        """Return whether a name means this file. A LoRA has several spellings, such as with and without its suffix."""
        with suppress(InputError):
            return find_lora(name, None, self._paths).file == file
        return False
