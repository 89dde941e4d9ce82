"""Finding what a recipe names: its source, its LoRA and its other files."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from studio.audio.decoding import DecodedAudio, read_audio
from studio.catalog.cards import Bundle, card_for, card_named
from studio.catalog.hub_loras import HUB_NAME, lora_on_the_hub
from studio.core.errors import InputError
from studio.core.formatting import join_words, shorten
from studio.core.options import Options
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
    path: Path
    take: Take | None
    library: TakeLibrary

    @property
    def name(self) -> str:
        """As a recipe keeps it."""
        return self.take.id if self.take else str(self.path)

    def made_with(self) -> Options | None:
        tag = None if self.take else read_tagged_recipe(self.path)
        take = self.library.find_by_tag(tag) if tag else self.take
        recipe = trusted_recipe(take) if take else tag
        return parse_options(recipe) if recipe else None

    def sound(self) -> DecodedAudio:
        stat = self.path.stat()
        return _read(self.path, stat.st_size, stat.st_mtime_ns)


@dataclass(frozen=True)
class FoundLora:
    file: Path
    name: str  # as a recipe keeps it: a short name where there is one, so that it works on another computer
    to_fetch: Bundle | None = None


def restore_recipe(recipe: Recipe, paths: Paths, library: TakeLibrary) -> Recipe:
    """Replace a file's tag by the whole recipe of its take, if that is in this library. Other recipes are unchanged."""
    if not isinstance(recipe, TaggedRecipe):
        return recipe
    if (take := library.find_by_tag(recipe)) and is_made_here(take):
        restored = replace(trusted_recipe(take), folder=paths.loras)  # a folder lets it reach its absolute paths
    else:
        restored = _foreign_recipe(recipe, paths)
    if lora := restored.options.get("lora"):
        find_inherited_lora(lora, restored.folder, paths)
    return restored


def _foreign_recipe(tag: TaggedRecipe, paths: Paths) -> Recipe:
    """Accept a tag that anybody may have written, if it runs as it is and needs no download."""
    for name in ("voice", "source"):
        if tag.options.get(name) == NOT_EXPORTED:
            raise InputError(
                f"The take that this file came from is not in this library, and the file does not carry its {name}; "
                f"open the file on the page, and choose a {name} there."
            )
    card = card_for(tag.task, tag.model)
    options = card.options(tag.task).parse(tag.options)
    listens = isinstance(options, SpeechOptions) and options.proof
    for needed in (card.with_parts(options.parts()), *[card_named("whisper")] * listens):
        if needed.missing(paths.models):
            raise InputError(
                f"This file's settings need {needed.name}, which is not on this computer, and a file's tag never "
                f"starts a download; fetch it first with: tonewright models download {needed.id}.",
                f"This file's settings need {needed.name}; download it first on the Models tab.",
            )
    return Recipe(tag.task, card.id, tag.options, folder=None)


def find_source(value: str, beside: Path | None, paths: Paths, library: TakeLibrary) -> SourceAudio:
    if value.isascii() and (take := library.get(value)):
        if not take.path.is_file():
            raise InputError(f"That take's audio is no longer at {take.path}; put it back, or choose another source.")
        return SourceAudio(take.path, take, library)
    if path := next(filter(os.path.isfile, _candidates(value, beside, paths.models)), None):
        return SourceAudio(path, library.find_by_path(path), library)
    where = join_words([folder.absolute() for folder in (beside, paths.models) if folder], "or")
    raise InputError(
        f"The source {shorten(value, 200)!r} is neither a take's id nor a file in {where}; check its name.",
        "That source is not in the library; choose a take or open a file.",
    )


def find_lora(value: str, beside: Path | None, paths: Paths) -> FoundLora:
    for place in _candidates(value, beside, paths.models, paths.loras):
        if file := lora_file(place):
            root = next((root for root in (paths.loras, paths.models) if place.is_relative_to(root)), None)
            return FoundLora(file, place.relative_to(root).as_posix() if root else str(place))
    if beside and HUB_NAME.fullmatch(value):
        bundle = lora_on_the_hub(value)
        return FoundLora(bundle.folder(paths.models) / bundle.files[0].path, value, bundle)
    where = join_words([folder.absolute() for folder in (beside, paths.models, paths.loras) if folder], "or")
    lora = f"The LoRA {shorten(value, 200)!r}"
    raise InputError(
        f"{lora} is not in {where}; check its name, or use none.",
        f"{lora} is not here, and may have been renamed or removed; choose another, or none.",
    )


def find_inherited_lora(value: str, beside: Path | None, paths: Paths) -> FoundLora:
    """Find a LoRA that a take or a file's tag names. The user did not ask for it, so it is never downloaded."""
    try:
        return find_lora(value, beside if Path(value).is_absolute() else None, paths)
    except InputError:
        missing = f"That audio was made with the LoRA {shorten(value, 200)!r}, which is not on this computer"
        raise InputError(
            f"{missing}; add it on the page, or give the audio as --source and choose with --lora (none for no LoRA).",
            f"{missing}; add it under Add a LoRA, or choose another.",
        ) from None


def find_file(value: str, beside: Path | None, paths: Paths) -> str:
    """Find a file by its path. A saved voice's id stands for its excerpt."""
    if is_voice_id(value):
        return str(VoiceLibrary(paths.library).require(value).path)
    roots = [paths.models] if beside else [paths.models, paths.library]
    if path := next(filter(os.path.isfile, _candidates(value, beside, *roots)), None):
        return str(path)
    where = (
        ""
        if Path(value).is_absolute() and beside
        else f" in {join_words([f.absolute() for f in (beside, *roots) if f], 'or')}"
    )
    raise InputError(f"There is no file {shorten(value, 200)!r}{where}; check its name.")


def _candidates(value: str, beside: Path | None, *roots: Path) -> list[Path]:
    if beside:
        return [folder.absolute() / os.path.expanduser(value) for folder in (beside, *roots)]
    return [path for root in roots if root in (path := Path(os.path.normpath(root / value))).parents]


@lru_cache(maxsize=1)  # the page prices the same source again at every keystroke, and several takes share it
def _read(path: Path, _size: int, _modified: int) -> DecodedAudio:
    return read_audio(path)
