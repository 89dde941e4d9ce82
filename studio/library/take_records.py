"""What is known of each take, as it lies beside the take's audio."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from studio.audio.encoding import read_lossless
from studio.audio.levels import waveform_bars
from studio.core.errors import InputError, NewerFormatError
from studio.core.formatting import shorten
from studio.core.log import logger
from studio.core.recipe import Recipe
from studio.library.recipe_files import parse_options, read_tag
from studio.library.sharing import without_references
from studio.library.take import Take
from studio.library.voice import Voice
from studio.library.voices import first_named_among, is_voice_id, with_voice

FORMAT = 1  # of the records; a change needs a migration and a test of it
OUTLINE_BARS = 96
ID_TIME, ID = "%Y%m%d-%H%M%S", re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}")
IMPORTED = Recipe("import")
RECOVERED = "This take's record was lost, so only its sound and its settings are known."
DAMAGE = (ValueError, LookupError, TypeError)
TAKE = TypeAdapter(Take)


def take_to_record(take: Take) -> dict[str, Any]:
    return {"format": FORMAT, **asdict(take), "path": take.path.name}


def take_from(record: Mapping[str, Any], folder: Path) -> Take:
    """Raises one of `DAMAGE` for anything but a record."""
    take = TAKE.validate_python({**record, "path": folder / Path(record["path"]).name})
    if not (isinstance(take.recipe["task"], str) and isinstance(take.recipe["options"], dict)):
        raise TypeError("The recipe has another shape.")
    return take


def with_ids_for_names(take: Take, saved_voices: Callable[[], list[Voice]]) -> Take:
    """The first release stored a voice's name. Put the id of the voice that had that name when the take was made."""
    name = take.recipe["options"].get("voice")
    if not is_made_here(take):
        return take
    if not isinstance(name, str) or not name or is_voice_id(name):
        return replace(take, recipe=with_voice(take.recipe, None))
    voice = first_named_among(saved_voices(), name, datetime.fromisoformat(take.created))
    # If that voice is gone, this id is nobody's, so a later voice of the same name is not taken for it.
    voice_id = voice.id if voice else hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]
    return replace(take, recipe=with_voice(take.recipe, voice_id), voice_name=name)


def is_made_here(take: Take) -> bool:
    return bool(take.engine) or RECOVERED in take.warnings


def trusted_recipe(take: Take) -> Recipe:
    """Return the take's recipe. For audio that was brought in, that came from a tag which anybody may have written."""
    return Recipe.from_mapping(take.recipe if is_made_here(take) else without_references(take.recipe))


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
        audio, (recipe, _) = read_lossless(path), read_tag(path) or (IMPORTED, "")
        created = datetime.strptime(path.stem.rpartition("-")[0], ID_TIME).replace(tzinfo=UTC)
    except (OSError, RuntimeError, ValueError, InputError) as error:
        logger.warning("Passing over {}: {!r}", path, error)
        return None
    options, text = (
        parse_options(recipe),
        recipe.options.get("text"),
    )  # a long session's text is over the option's limit
    return Take(
        id=path.stem,
        path=path,
        title=options.title() if options else shorten(str(text or path.name), 60),
        created=created.isoformat(timespec="microseconds"),
        recipe=recipe.as_dict(),
        raw=False,
        seconds=audio.seconds,
        engine="",
        device="",
        precision="",
        warnings=[RECOVERED],
        timings={},
        outline=waveform_bars(audio, OUTLINE_BARS),
    )
