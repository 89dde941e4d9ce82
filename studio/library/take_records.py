"""What is known of each take, as it lies beside the take's audio."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from studio.audio.encoding import read_lossless
from studio.audio.levels import outline
from studio.core.errors import InputError, NewerFormatError
from studio.core.log import logger
from studio.core.recipe import Recipe
from studio.library.recipe_files import options_of, tagged_recipe
from studio.library.take import Take

FORMAT = 1  # of the records and their index; a change needs a migration and a test of it
OUTLINE_BARS = 96
ID_TIME, ID = "%Y%m%d-%H%M%S", re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}")
IMPORTED = Recipe("import")
RECOVERED = "This take's record was lost, so only its sound and its settings are known."
DAMAGE = (ValueError, LookupError, TypeError)
TAKE = TypeAdapter(Take)


def record_of(take: Take) -> dict[str, Any]:
    return {"format": FORMAT, **asdict(take), "path": take.path.name}


def take_from(record: Mapping[str, Any], folder: Path) -> Take:
    """Raises one of `DAMAGE` for anything but a record."""
    take = TAKE.validate_python({**record, "path": folder / Path(record["path"]).name})
    if not (isinstance(take.recipe["task"], str) and isinstance(take.recipe["options"], dict)):
        raise TypeError("The recipe has another shape.")
    return take


def recorded(file: Path) -> Take | None:
    """None if the record is missing or damaged."""
    try:
        record = json.loads(file.read_bytes())
        if record["format"] > FORMAT:
            raise NewerFormatError.of("take", file)
        return take_from(record, file.parent)
    except FileNotFoundError:
        return None
    except (OSError, *DAMAGE) as error:
        logger.warning("Passing over {}: {!r}", file, error)
        return None


def recovered(path: Path) -> Take | None:
    """From audio that has lost its record. Its name has the time, and its tag the recipe."""
    if not ID.fullmatch(path.stem):
        return None
    try:
        audio, recipe = read_lossless(path), tagged_recipe(path) or IMPORTED
        created = datetime.strptime(path.stem.rpartition("-")[0], ID_TIME).replace(tzinfo=UTC)
    except (OSError, RuntimeError, ValueError, InputError) as error:
        logger.warning("Passing over {}: {!r}", path, error)
        return None
    return Take(
        id=path.stem,
        path=path,
        title=options.title() if (options := options_of(recipe)) else path.name,
        created=created.isoformat(timespec="microseconds"),
        recipe=recipe.as_dict(),
        raw=False,
        seconds=audio.seconds,
        engine="",
        device="",
        precision="",
        warnings=[RECOVERED],
        timings={},
        outline=outline(audio, OUTLINE_BARS),
    )
