"""This module reads and writes the JSON record beside each take's audio, and recovers a take that has lost it."""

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
from studio.catalog.voices import parse_built_in
from studio.core.errors import InputError, NewerFormatError
from studio.core.formatting import shorten
from studio.core.log import logger
from studio.core.recipe import Recipe
from studio.library.recipe_files import parse_options, read_tag
from studio.library.sharing import without_references
from studio.library.take import Take
from studio.library.voice import Voice
from studio.library.voices import find_by_original_name, is_voice_id, with_voice

FORMAT = 1  # the version of the records' format; a change needs a migration and a test of it
OUTLINE_BARS = 96
ID_TIME_FORMAT = "%Y%m%d-%H%M%S"
TAKE_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}")
IMPORTED = Recipe("import")  # the recipe of a user's own audio that has no tag
RECOVERED = "This take's record was lost, so only its sound and its settings are known."
RECORD_ERRORS = (ValueError, LookupError, TypeError)  # what parsing a damaged record raises
TAKE_ADAPTER = TypeAdapter(Take)


def take_to_record(take: Take) -> dict[str, Any]:
    record = {"format": FORMAT, **asdict(take), "path": take.path.name}
    del record["input_files"]
    return record


def take_from_record(record: Mapping[str, Any], folder: Path) -> Take:
    """Return the take that a record describes, or raise one of `RECORD_ERRORS` if the record is damaged."""
    take = TAKE_ADAPTER.validate_python({**record, "path": folder / Path(record["path"]).name})
    task, model, options = take.recipe["task"], take.recipe.get("model"), take.recipe["options"]
    if not (isinstance(task, str) and isinstance(model, str | None) and isinstance(options, dict)):
        raise TypeError("The recipe has another shape.")
    return take


def migrate_voice_name(take: Take, saved_voices: Callable[[], list[Voice]]) -> Take:
    """Replace a voice's name, which the first release stored, by the id of the voice that had that name then."""
    name = take.recipe["options"].get("voice")
    if not is_made_here(take):
        return take
    if not isinstance(name, str) or not name or is_voice_id(name) or parse_built_in(name, take.recipe.get("model")):
        return replace(take, recipe=with_voice(take.recipe, None))
    voice = find_by_original_name(saved_voices(), name, datetime.fromisoformat(take.created))
    # If that voice is gone, make up an id, so that a later voice with the same name is not mistaken for it.
    voice_id = voice.id if voice else hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]
    return replace(take, recipe=with_voice(take.recipe, voice_id), voice_name=name)


def is_made_here(take: Take) -> bool:
    """Tell whether the studio generated this take, as opposed to importing it."""
    return bool(take.engine) or RECOVERED in take.warnings


def trusted_recipe(take: Take) -> Recipe:
    """Return the take's recipe. An imported take's came from an untrusted tag, so it loses any files and voices."""
    return Recipe.from_mapping(take.recipe if is_made_here(take) else without_references(take.recipe))


def read_take_record(file: Path) -> Take | None:
    """Read a take's record. Return None if it is missing or damaged, and raise if it has a newer format."""
    try:
        record = json.loads(file.read_bytes())
        if record["format"] > FORMAT:
            raise NewerFormatError.of("take", file)
        return take_from_record(record, file.parent)
    except FileNotFoundError:
        return None
    except (OSError, *RECORD_ERRORS) as error:
        logger.warning("Skipping {}: {!r}", file, error)
        return None


def recover_take(path: Path) -> Take | None:
    """Rebuild a take from an audio file that has lost its record. The name gives the time, and the tag the recipe."""
    if not TAKE_ID.fullmatch(path.stem):
        return None
    try:
        audio = read_lossless(path)
        recipe, _ = read_tag(path) or (IMPORTED, "")
        created = datetime.strptime(path.stem.rpartition("-")[0], ID_TIME_FORMAT).replace(tzinfo=UTC)
    except (OSError, RuntimeError, ValueError, InputError) as error:
        logger.warning("Skipping {}: {!r}", path, error)
        return None
    options = parse_options(recipe)  # this fails for a long realtime session, whose text is over the option's limit
    title = options.title() if options else shorten(str(recipe.options.get("text") or path.name), 60)
    return Take(
        id=path.stem,
        path=path,
        title=title,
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
