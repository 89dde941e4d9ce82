"""People's own fine-tuned weights, which live under the models root."""

import filecmp
from pathlib import Path

from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.files import copy_without_overwriting, safe_file_name
from studio.core.formatting import join_words
from studio.core.options import Options
from studio.core.paths import Paths
from studio.engines.cache import fingerprint

SUFFIXES = {"gpt_weights": ".ckpt", "sovits_weights": ".pth"}  # by the option that names such a file
UPLOADED = "fine-tunes"


def fine_tune_fingerprint(options: Options) -> str:
    """A fingerprint of the fine-tunes that the options name, if any."""
    files = [Path(file) for name in SUFFIXES if (file := getattr(options, name, None))]
    return fingerprint(files) if files else ""


class FineTunes:
    def __init__(self, paths: Paths, card: Card) -> None:
        self._root, self._card = paths.models, card
        self.options = [name for name in SUFFIXES if card.accepts("speak", [name])]

    def names(self, option: str) -> list[str]:
        published = {self._card.path(self._root, file) for file in self._card.every_file}
        files = set(self._root.rglob(f"*{SUFFIXES[option]}")) - published
        return sorted(file.relative_to(self._root).as_posix() for file in files)

    def add(self, file: Path, name: str) -> tuple[str, str]:
        """Keep a copy of a file that proves usable, unless it is here already. Returns its option, and its value."""
        suffix = Path(name).suffix.lower()
        if not (option := next((option for option in self.options if SUFFIXES[option] == suffix), None)):
            raise InputError(f"{name} is no fine-tune; choose a {join_words(SUFFIXES.values(), 'or')} file.")
        options = self._card.options("speak").parse({"text": "Words", "voice": "any", option: str(file)})
        options.check_files(self._card.folder(self._root))
        filecmp.clear_cache()  # it would take another file of the same path, size and time for the earlier one
        for known in self.names(option):
            if filecmp.cmp(file, self._root / known, shallow=False):
                return option, known
        kept = copy_without_overwriting(
            file, self._root / UPLOADED / f"{safe_file_name(Path(name).stem) or 'Fine-tune'}{suffix}"
        )
        return option, kept.relative_to(self._root).as_posix()
