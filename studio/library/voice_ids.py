"""Stored recipes refer to saved voices by id, so that renaming a voice changes nothing about them."""

import re
from collections.abc import Mapping
from typing import Any

from studio.library.voices import VOICE_ID, VoiceLibrary

EXCERPT_PATH = re.compile(rf"(?:^|[/\\])voices[/\\]({VOICE_ID.pattern})[/\\]excerpt-\w+\.flac$")


def with_voice_ids(recipe: Mapping[str, Any], voices: VoiceLibrary) -> dict[str, Any]:
    """Return the recipe with an id for its voice, and for each extra reference that is a saved voice's excerpt."""
    name = recipe["options"].get("voice")
    return with_voice(recipe, voices.named(name).id if name else None)


def with_voice(recipe: Mapping[str, Any], voice_id: str | None) -> dict[str, Any]:
    """Return the recipe with this voice, if one is given, and with ids for its extra references."""
    options = dict(recipe["options"]) | ({"voice": voice_id} if voice_id else {})
    if isinstance(paths := options.get("aux_refs"), list):
        options["aux_refs"] = [found[1] if (found := EXCERPT_PATH.search(str(path))) else path for path in paths]
    return {**recipe, "options": options}
