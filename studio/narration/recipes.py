"""This module reads a recipe of the task `narrate`, and the text that it names."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from studio.core.options import Options, Role
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.documents.loading import parse_manuscript, read_cover, read_manuscript
from studio.documents.manuscript import Manuscript
from studio.jobs.inputs import find_file
from studio.library.narration_records import NarrationOptions, digest

NARRATE_TASK = "narrate"


class SourceOptions(Options):
    """The options of a recipe that say what to narrate. They are not stored, since the text itself is."""

    file: Annotated[str | None, Role.FILE] = Field(
        None, min_length=1, max_length=4096, description="A book, script or subtitles."
    )
    text: str | None = Field(None, description="The text itself, in place of a file.")
    encoding: str | None = Field(None, max_length=40, description="The file's text encoding, such as cp1252.")

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.file is None) == (self.text is None):
            raise ValueError("A narration needs either the option 'file' or the option 'text'; give one of them.")
        return self


@dataclass(frozen=True)
class NarrationSource:
    """A text that has been read for narration, with the file that it came from, if any."""

    manuscript: Manuscript
    file: Path | None = None

    @classmethod
    def read(cls, file: Path, encoding: str | None = None) -> Self:
        return cls(read_manuscript(file, encoding=encoding), file)

    @property
    def key(self) -> str:
        """A digest of the file's path, by which a later request from the same file is recognised."""
        return digest(os.path.realpath(self.file)) if self.file else ""

    def read_cover(self) -> bytes | None:
        return read_cover(self.file) if self.file else None


def parse_recipe(recipe: Recipe, paths: Paths) -> tuple[NarrationSource, NarrationOptions]:
    """Return a recipe's text and settings. Options of `speak` may stand beside the narration's own, as flags do."""
    own_names = {field.alias or name for name, field in NarrationOptions.model_fields.items()}
    source_names = SourceOptions.model_fields.keys() - own_names
    source = SourceOptions.parse({name: value for name, value in recipe.options.items() if name in source_names})
    own = {name: value for name, value in recipe.options.items() if name in own_names}
    options = NarrationOptions.parse(own | ({"model": recipe.model} if recipe.model else {}))
    speech = {name: value for name, value in recipe.options.items() if name not in source_names | own_names}
    options = options.model_copy(update={"speech": options.speech | speech})

    if source.file is None:
        return NarrationSource(parse_manuscript(source.text or "")), options
    return NarrationSource.read(_find_book(source.file, recipe.folder, paths), source.encoding), options


def options_schema() -> dict[str, Any]:
    """Return the JSON schema of a recipe's options. It leaves room for those of `speak`, which depend on the model."""
    properties = SourceOptions.model_json_schema()["properties"] | NarrationOptions.model_json_schema()["properties"]
    return {"type": "object", "properties": properties}


def _find_book(name: str, folder: Path | None, paths: Paths) -> Path:
    if folder and os.path.isdir(folder / name):  # as Apple Books keeps an EPUB
        return folder / name
    return Path(find_file(name, folder, paths))
