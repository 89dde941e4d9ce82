"""This module finds the files that a recipe names: its source, its LoRA and any others.

`recipe_folder` is the folder that a relative path is first looked for in. It is None for a recipe that is not trusted,
such as one from the API, which can then reach nothing outside the library and the models root.
"""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from studio.audio.decoding import DecodedAudio, read_audio
from studio.audio.recordings import Recording, open_recording
from studio.catalog.cards import Bundle, card_for, transcriber_card
from studio.catalog.hub_loras import HUB_NAME, lora_on_the_hub
from studio.catalog.tasks import option_names, option_value
from studio.core.errors import InputError
from studio.core.formatting import join_words, shorten
from studio.core.options import Options, Role
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.library.loras import lora_file
from studio.library.recipe_files import TaggedRecipe, parse_options, read_tagged_recipe
from studio.library.sharing import NOT_EXPORTED
from studio.library.take import Take
from studio.library.take_records import is_made_here, trusted_recipe
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary, is_voice_id
from studio.speech.options import SpeechOptions


@dataclass(frozen=True)
class SourceAudio:
    """The audio file that a task starts from, with its take if it is in the library."""

    path: Path
    take: Take | None
    takes: TakeLibrary

    @property
    def name(self) -> str:
        """The name by which a stored recipe refers to this source."""
        return self.take.id if self.take else str(self.path)

    def original_recipe(self) -> Recipe | None:
        """Return the recipe that made this audio, if its take or its tag records it."""
        tag = None if self.take else read_tagged_recipe(self.path)
        take = self.takes.find_by_tag(tag) if tag else self.take
        return trusted_recipe(take) if take else tag

    def original_options(self) -> Options | None:
        recipe = self.original_recipe()
        return parse_options(recipe) if recipe else None

    def open(self, name: str = "") -> Recording:
        """Check that it has sound, without decoding it. Messages call it `name`, or by its title or its file's name."""
        return open_recording(self.path, name or (self.take.title if self.take else ""))

    def decode(self) -> DecodedAudio:
        stat = self.path.stat()
        return _decode_cached(self.path, stat.st_size, stat.st_mtime_ns)


@dataclass(frozen=True)
class FoundLora:
    """Where a recipe's LoRA is, or will be once it has been downloaded."""

    file: Path
    name: str  # for the stored recipe; short where possible, so that it works on another computer
    to_fetch: Bundle | None = None


def restore_recipe(recipe: Recipe, paths: Paths, takes: TakeLibrary) -> Recipe:
    """Replace a file's tag by the whole recipe of its take, if that is in this library. Other recipes are unchanged."""
    if not isinstance(recipe, TaggedRecipe):
        return recipe
    if (take := takes.find_by_tag(recipe)) and is_made_here(take):
        restored = replace(trusted_recipe(take), folder=paths.loras)  # a folder lets it reach its absolute paths
    else:
        restored = _check_foreign_tag(recipe, paths)
    if lora := option_value(Role.LORA, restored.as_dict()):
        find_inherited_lora(lora, restored.folder, paths)
    return restored


def _check_foreign_tag(tag: TaggedRecipe, paths: Paths) -> Recipe:
    """Accept a tag that anybody may have written, if it runs as it is and needs no download."""
    for name in option_names(Role.VOICE | Role.SOURCE | Role.REFERENCE, tag.as_dict()):
        if tag.options.get(name) == NOT_EXPORTED:
            raise InputError(
                f"The take that this file came from is not in this library, and the file does not carry its {name}; "
                f"open the file on the page, and choose a {name} there."
            )
    card = card_for(tag.task, tag.model)
    options = card.options(tag.task).parse(tag.options)
    needed_cards = [card.with_parts(options.parts())]
    if isinstance(options, SpeechOptions) and options.proof:
        needed_cards.append(transcriber_card())
    for needed in needed_cards:
        if not needed.missing(paths.models):
            continue
        if not needed.with_parts(None).missing(paths.models):
            raise InputError(
                f"This file's settings need an optional part of {needed.name} that is not on this computer, and a "
                "file's tag never starts a download; make a take of your own with those settings first."
            )
        raise InputError(
            f"This file's settings need {needed.name}, which is not on this computer, and a file's tag never "
            f"starts a download; fetch it first with: tonewright models download {needed.id}.",
            f"This file's settings need {needed.name}; download it first on the Models tab.",
        )
    return Recipe(tag.task, card.id, tag.options, folder=None)


def find_source(
    value: str, recipe_folder: Path | None, paths: Paths, takes: TakeLibrary, noun: str = "source"
) -> SourceAudio:
    """Find a source, or a reference, by a take's id or by a file's path. Messages call it `noun`."""
    if value.isascii() and (take := takes.get(value)):
        if not take.path.is_file():
            raise InputError(f"That take's audio is no longer at {take.path}; put it back, or choose another {noun}.")
        return SourceAudio(take.path, take, takes)
    if path := next(filter(os.path.isfile, _candidate_paths(value, recipe_folder, paths.models)), None):
        return SourceAudio(path, takes.find_by_path(path), takes)
    where = _list_folders(recipe_folder, paths.models)
    raise InputError(
        f"The {noun} {shorten(value, 200)!r} is neither a take's id nor a file in {where}; check its name.",
        f"That {noun} is not in the library; choose a take or open a file.",
    )


def find_reference(value: str, recipe_folder: Path | None, paths: Paths, takes: TakeLibrary) -> SourceAudio:
    """Find the recording whose sound a song should have."""
    try:
        return find_source(value, recipe_folder, paths, takes, noun="reference")
    except InputError as error:
        for_ui = "The reference is not in the library; choose another under More options, or none."
        raise InputError(str(error), for_ui) from None


def find_inherited_reference(value: str, recipe_folder: Path | None, paths: Paths, takes: TakeLibrary) -> SourceAudio:
    """Find a reference that a take or a file's tag names, and that the user may not know of."""
    try:
        return find_reference(value, recipe_folder, paths, takes)
    except InputError as error:
        missing = f"That take was made with the reference {shorten(value, 200)!r}, which is not here"
        raise InputError(f"{missing}; give another as 'reference', or none.", error.ui_message) from None


def find_local_lora(value: str, recipe_folder: Path | None, paths: Paths) -> FoundLora | None:
    """Find a LoRA on this computer by its name or path."""
    for path in _candidate_paths(value, recipe_folder, paths.models, paths.loras):
        if file := lora_file(path):
            root = next((root for root in (paths.loras, paths.models) if path.is_relative_to(root)), None)
            return FoundLora(file, path.relative_to(root).as_posix() if root else str(path))
    return None


def find_lora(value: str, recipe_folder: Path | None, paths: Paths) -> FoundLora:
    """Find a LoRA by its name or path, or else on the hub if the recipe is trusted."""
    if local := find_local_lora(value, recipe_folder, paths):
        return local
    if recipe_folder and HUB_NAME.fullmatch(value):
        bundle = lora_on_the_hub(value)
        return FoundLora(bundle.folder(paths.models) / bundle.files[0].path, value, bundle)
    where = _list_folders(recipe_folder, paths.models, paths.loras)
    lora = f"The LoRA {shorten(value, 200)!r}"
    raise InputError(
        f"{lora} is not in {where}; check its name, or use none.",
        f"{lora} is not here, and may have been renamed or removed; choose another, or none.",
    )


def find_inherited_lora(value: str, recipe_folder: Path | None, paths: Paths) -> FoundLora:
    """Find a LoRA that a take or a file's tag names. The user did not ask for it, so it is never downloaded."""
    try:
        return find_lora(value, recipe_folder if Path(value).is_absolute() else None, paths)
    except InputError:
        missing = f"That audio was made with the LoRA {shorten(value, 200)!r}, which is not on this computer"
        raise InputError(
            f"{missing}; add it on the page, or give the audio as --source and choose with --lora (none for no LoRA).",
            f"{missing}; add it under Add a LoRA, or choose another.",
        ) from None


def find_file(value: str, recipe_folder: Path | None, paths: Paths) -> str:
    """Find a file by its path. A saved voice's id stands for its excerpt."""
    if is_voice_id(value):
        return str(VoiceLibrary(paths.library).require(value).path)
    roots = [paths.models] if recipe_folder else [paths.models, paths.library]
    if path := next(filter(os.path.isfile, _candidate_paths(value, recipe_folder, *roots)), None):
        return str(path)
    where = "" if Path(value).is_absolute() and recipe_folder else f" in {_list_folders(recipe_folder, *roots)}"
    raise InputError(f"There is no file {shorten(value, 200)!r}{where}; check its name.")


def _candidate_paths(value: str, recipe_folder: Path | None, *roots: Path) -> list[Path]:
    """Return the paths that a name could mean, in order. With no recipe folder, they stay inside the roots."""
    if recipe_folder:
        return [folder.absolute() / os.path.expanduser(value) for folder in (recipe_folder, *roots)]
    joined = {root: Path(os.path.normpath(root / value)) for root in roots}
    return [path for root, path in joined.items() if root in path.parents]


def _list_folders(*folders: Path | None) -> str:
    return join_words([folder.absolute() for folder in folders if folder], "or")


@lru_cache(maxsize=2)  # the web UI resolves the same source and reference at every keystroke
def _decode_cached(path: Path, _size: int, _modified: int) -> DecodedAudio:
    return read_audio(path)
