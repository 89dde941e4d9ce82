"""This module manages the user's own fine-tuned weights, which are stored under the models root."""

import filecmp
from pathlib import Path

from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.files import copy_without_overwriting, safe_file_name
from studio.core.formatting import join_words
from studio.core.options import Options, Role
from studio.core.paths import Paths
from studio.engines.cache import fingerprint

UPLOADS_FOLDER = "fine-tunes"  # under the models root


def fine_tune_fingerprint(options: Options) -> str:
    """Return a fingerprint of the fine-tunes that the options name, or an empty string if they name none."""
    files = [Path(file) for name in options.names_of(Role.FINE_TUNE) if (file := getattr(options, name))]
    return fingerprint(files) if files else ""


class FineTunes:
    """Lists the fine-tuned weight files that one model could use, and adds the user's uploads to them."""

    def __init__(self, paths: Paths, card: Card) -> None:
        self._root = paths.models
        self._card = card
        self._declared = card.options(card.tasks[0])
        self._suffixes = self._declared.fine_tune_suffixes()

    @property
    def options(self) -> list[str]:
        """The names of the model's options that take a fine-tune."""
        return list(self._suffixes)

    def names(self, option: str) -> list[str]:
        """Return the files that an option could name, relative to the models root."""
        published = {self._card.path(self._root, file) for file in self._card.every_file}
        files = set(self._root.rglob(f"*{self._suffixes[option]}")) - published
        return sorted(file.relative_to(self._root).as_posix() for file in files)

    def add(self, file: Path, name: str) -> tuple[str, str]:
        """Check a file and keep a copy, unless there is one already. Return the option and the value that select it."""
        suffix = Path(name).suffix.lower()
        option = next((option for option, expected in self._suffixes.items() if expected == suffix), None)
        if not option:
            raise InputError(f"{name} is no fine-tune; choose a {join_words(self._suffixes.values(), 'or')} file.")
        self._declared.example({option: str(file)}).check_files(self._card.folder(self._root))
        filecmp.clear_cache()  # it would take another file of the same path, size and time for the earlier one
        for known in self.names(option):
            if filecmp.cmp(file, self._root / known, shallow=False):
                return option, known
        stem = safe_file_name(Path(name).stem) or "Fine-tune"
        copy = copy_without_overwriting(file, self._root / UPLOADS_FOLDER / f"{stem}{suffix}")
        return option, copy.relative_to(self._root).as_posix()
