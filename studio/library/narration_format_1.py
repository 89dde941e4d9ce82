"""Reading narrations of format 1. They are converted in memory, and their files are never rewritten."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import regex

from studio.library.narration import Direction, Fix, Narration, Redo, Result, digest, exported_tag, keyed_blocks
from studio.library.voice_ids import with_voice
from studio.library.voices import VoiceLibrary, is_voice_id
from studio.manager.cards import all_cards
from studio.text.manuscripts.speakers import speaker_key

SENTENCE_END = regex.compile(r"(?<=\p{STerm}[\p{Pf}\p{Pe}\"']*\s+)(?=\S)")


def read_narration(path: Path, result: Result | None, voices: VoiceLibrary) -> Narration:
    """Format 1 named voices, and kept the whole new text of each block that was fixed."""
    record = json.loads(path.read_bytes())
    texts, redos, passages = dict(record["fixes"]), dict(record["redos"]), result.passages if result else ()
    narration = Narration.model_validate(record | {"fixes": (), "redos": {}})
    blocks = keyed_blocks(narration.cast_manuscript())
    # More texts were taken for scripts then. One that was keeps its speakers.
    if narration.direction.read_as == "auto" and (lost := {*texts, *(one.block for one in passages)} - blocks.keys()):
        script = narration.model_copy(
            update={"direction": narration.direction.model_copy(update={"read_as": "script"})}
        )
        if lost & (turns := keyed_blocks(script.cast_manuscript())).keys():
            narration, blocks = script, turns
    words = {digest(one.speaker, one.spoken): one.written for one in passages}
    converted = {
        "fixes": tuple(
            _as_fix(key, blocks[key].text, text) if key in blocks else _as_lapsed_fix(key, text)
            for key, text in texts.items()
            if key not in blocks or text != blocks[key].text
        ),
        "redos": {key: Redo(words=words.get(key, ""), count=count) for key, count in redos.items()},
    }
    speakers = {speaker_key(block.speaker) for block in blocks.values() if block.speaker}
    written_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return narration.model_copy(update=converted | _voices_by_id(narration.direction, speakers, voices, written_at))


def read_result(path: Path) -> Result:
    """Format 1 put the whole direction in the comment tag, with its paths and transcripts."""
    result = Result.model_validate_json(path.read_bytes())
    tags, loudness, is_private = result.tags | {"comment": ""}, result.loudness, True
    with suppress(ValueError, LookupError, TypeError):
        recipe = json.loads(result.tags["comment"])
        direction = Direction.model_validate(recipe["options"])
        tags["comment"], loudness = exported_tag(recipe["model"], direction, direction.speech), direction.loudness
        is_clean = json.loads(tags["comment"])["options"]["speech"] == direction.speech
        is_private = bool(direction.speakers or direction.intro or direction.bed or not is_clean)
    return result.model_copy(update={"tags": tags, "loudness": loudness, "has_private_tag": is_private})


def _as_fix(key: str, old: str, new: str) -> Fix:
    """Leave out the sentences at both ends that were not changed."""
    ours, theirs = SENTENCE_END.split(old), SENTENCE_END.split(new)
    while len(ours) > 1 and theirs and ours[0] == theirs[0]:
        ours, theirs = ours[1:], theirs[1:]
    start = len(old) - len("".join(ours))
    while len(ours) > 1 and theirs and ours[-1] == theirs[-1]:
        ours, theirs = ours[:-1], theirs[:-1]
    before, after = "".join(ours), "".join(theirs)
    if after.endswith(space := before[len(before.rstrip()) :]):
        before, after = before.removesuffix(space), after.removesuffix(space)
    return Fix.of(key, start, before, after)


def _as_lapsed_fix(key: str, text: str) -> Fix:
    """Its block had already left the file, so the words that it replaced are not known."""
    return Fix.of(key, 0, "", text).model_copy(update={"applies": False})


def _voices_by_id(direction: Direction, speakers: set[str], voices: VoiceLibrary, at: datetime) -> dict[str, Any]:
    names = {}

    def id_of(name: str) -> str:
        if voice := voices.first_named(name, at):
            voice_id = voice.id
        elif is_voice_id(name) or name.lower() in all_cards():
            return name
        else:
            voice_id = digest(name)  # it was deleted, and a later voice of its name is someone else
        names[voice_id] = name
        return voice_id

    narrator = direction.speech.get("voice")
    speech = with_voice({"options": direction.speech}, narrator and id_of(narrator))["options"]
    given = {name: id_of(voice) for name, voice in direction.speakers.items()}
    namesakes = {key: id_of(key) for key in speakers if voices.first_named(key, at)}
    direction = direction.model_copy(update={"speech": speech, "speakers": given})
    return {"direction": direction, "namesakes": namesakes, "voice_names": names}
