"""Reading narrations of format 1. They are converted in memory, and their files are never rewritten."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import regex

from studio.catalog.cards import all_cards, cards_for
from studio.documents.speakers import speaker_key
from studio.library.narration_records import (
    CastMember,
    Fix,
    Narration,
    NarrationOptions,
    NarrationResult,
    Rereading,
    blocks_by_key,
    digest,
    exported_comment,
)
from studio.library.passages import PassageStore
from studio.library.voices import VoiceLibrary, is_voice_id, with_voice

PASSAGES_SAMPLED = 200
SENTENCE_END = regex.compile(r"(?<=\p{STerm}[\p{Pf}\p{Pe}\"']*\s+)(?=\S)")


def read_narration(path: Path, result: NarrationResult | None, keys: list[str], library: Path) -> Narration:
    """Format 1 named voices, and kept the whole new text of each block that was fixed. `keys` are its passages'."""
    record = json.loads(path.read_bytes())
    texts, redos, passages = dict(record["fixes"]), dict(record["redos"]), result.passages if result else ()
    narration = Narration.model_validate(record | {"fixes": (), "redos": {}})
    narration = _read_as_then(narration, {*texts, *(one.block for one in passages)})
    blocks = blocks_by_key(narration.cast_manuscript())
    words = {digest(one.speaker, one.spoken): one.written for one in passages}
    converted = {
        "fixes": tuple(
            _as_fix(key, blocks[key].text, text) if key in blocks else _as_lapsed_fix(key, text)
            for key, text in texts.items()
            if key not in blocks or text != blocks[key].text
        ),
        "redos": {key: Rereading(words=words.get(key, ""), count=count) for key, count in redos.items()},
    }
    speakers = {speaker_key(block.speaker) for block in blocks.values()}
    voices = _VoiceNames(VoiceLibrary(library), datetime.fromtimestamp(path.stat().st_mtime, UTC))
    narration = _with_voice_ids(narration.model_copy(update=converted), speakers, voices)
    cast = {} if narration.direction.model else _cast(narration, speakers, _readers(keys, library, voices))
    return narration.model_copy(update={"cast": cast, "voice_names": voices.names})


def read_result(path: Path) -> NarrationResult:
    """Format 1 put the whole direction in the comment tag, with its paths and transcripts."""
    result = NarrationResult.model_validate_json(path.read_bytes())
    tags, loudness, is_private = result.tags | {"comment": ""}, result.loudness, True
    with suppress(ValueError, LookupError, TypeError):
        recipe = json.loads(result.tags["comment"])
        direction = NarrationOptions.model_validate(recipe["options"])
        tags["comment"], loudness = exported_comment(recipe["model"], direction, direction.speech), direction.loudness
        is_clean = json.loads(tags["comment"])["options"]["speech"] == direction.speech
        is_private = bool(direction.speakers or direction.intro or direction.bed or not is_clean)
    return result.model_copy(update={"tags": tags, "loudness": loudness, "has_private_tag": is_private})


def _read_as_then(narration: Narration, blocks: set[str]) -> Narration:
    """Scripts were told from prose by other rules then. Choose the reading that has most of the blocks it named."""
    direction = narration.direction
    if direction.read_as != "auto" or blocks <= blocks_by_key(narration.cast_manuscript()).keys():
        return narration
    readings = [
        narration.model_copy(update={"direction": direction.model_copy(update={"read_as": read_as})})
        for read_as in ("auto", "script", *(() if direction.speakers else ("prose",)))
    ]
    return max(readings, key=lambda one: len(blocks & blocks_by_key(one.cast_manuscript()).keys()))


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
    return Fix.create(key, start, before, after)


def _as_lapsed_fix(key: str, text: str) -> Fix:
    """Its block had already left the file, so the words that it replaced are not known."""
    return Fix.create(key, 0, "", text).model_copy(update={"applies": False})


@dataclass
class _VoiceNames:
    """Finds the voices that names meant when a record was written."""

    library: VoiceLibrary
    at: datetime
    names: dict[str, str] = field(default_factory=dict)  # of those that were asked for, by id

    def id_of(self, name: str) -> str:
        if voice := self.library.first_named(name, self.at):
            voice_id = voice.id
        elif is_voice_id(name) or name.lower() in all_cards():
            return name.lower()
        else:
            voice_id = digest(name)  # it was deleted, and a later voice of its name is someone else
        self.names[voice_id] = name
        return voice_id


def _with_voice_ids(narration: Narration, speakers: set[str], voices: _VoiceNames) -> Narration:
    direction, narrator = narration.direction, narration.direction.speech.get("voice")
    speech = with_voice({"options": direction.speech}, narrator and voices.id_of(narrator))["options"]
    given = {name: voices.id_of(voice) for name, voice in direction.speakers.items()}
    namesakes = {key: voices.id_of(key) for key in speakers if key and voices.library.first_named(key, voices.at)}
    direction = direction.model_copy(update={"speech": speech, "speakers": given})
    return narration.model_copy(update={"direction": direction, "namesakes": namesakes})


def _readers(keys: list[str], library: Path, voices: _VoiceNames) -> list[CastMember]:
    """List the models and voices that spoke its passages, the most frequent first."""
    store, counts = PassageStore(library / "passages"), Counter[tuple[str, str | None]]()
    for key in keys[:PASSAGES_SAMPLED]:
        with suppress(OSError, RuntimeError, ValueError, LookupError):
            recipe = store.recipe(f"{key}-0")
            counts[recipe["model"], recipe["options"].get("voice")] += 1
    return [CastMember(model=model, voice=name and voices.id_of(name)) for (model, name), _ in counts.most_common()]


def _cast(narration: Narration, speakers: set[str], readers: list[CastMember]) -> dict[str, CastMember]:
    """Format 1 did not record the model and voice that the defaults gave, so they are taken from the passages."""
    direction, cast = narration.direction, {}
    given = narration.namesakes | {speaker_key(name): voice for name, voice in direction.speakers.items()}
    others = [reader for reader in readers if reader.voice not in given.values()]
    for key in speakers:
        if (voice := given.get(key) or direction.speech.get("voice")) in all_cards():
            continue
        options = {"voice"} if key in given else {*direction.speech, *(["voice"] if voice else [])}
        able = [card.id for card in cards_for("speak") if card.accepts("speak", options)]
        if reader := next((one for one in (readers if voice else others) if one.model in able), None):
            cast[key] = CastMember(model=reader.model, voice=voice or reader.voice)
        elif len(able) == 1:
            cast[key] = CastMember(model=able[0], voice=voice)
    return cast
