"""This module reads narrations of format 1. They are converted in memory, and their files are never rewritten."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import regex

from studio.catalog.cards import all_cards, cards_for
from studio.core.tasks import SPEAK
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
    rereading_key,
)
from studio.library.passages import PassageStore
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary, find_by_original_name, is_voice_id, with_voice

MAX_PASSAGES_SAMPLED = 200
SENTENCE_END = regex.compile(r"(?<=\p{STerm}[\p{Pf}\p{Pe}\"']*\s+)(?=\S)")


def read_narration(path: Path, result: NarrationResult | None, keys: list[str], library: Path) -> Narration:
    """Read a request, converting its fixes and voices. `keys` are the keys of its cached passages.

    Format 1 stored voices by name, and stored a fix as the whole new text of its block.
    """
    record = json.loads(path.read_bytes())
    fixed_texts = dict(record["fixes"])
    rereading_counts = dict(record["redos"])
    passages = result.passages if result else ()
    narration = Narration.model_validate(record | {"fixes": (), "redos": {}})
    narration = with_original_read_as(narration, {*fixed_texts, *(passage.block for passage in passages)})
    blocks = blocks_by_key(narration.cast_manuscript())

    fixes = []
    for key, text in fixed_texts.items():
        if key not in blocks:
            fixes.append(_orphaned_fix(key, text))
        elif text != blocks[key].text:
            fixes.append(_convert_fix(key, blocks[key].text, text))
    words = {rereading_key(passage.speaker, passage.spoken): passage.written for passage in passages}
    rereadings = {key: Rereading(words=words.get(key, ""), count=count) for key, count in rereading_counts.items()}
    narration = narration.model_copy(update={"fixes": tuple(fixes), "redos": rereadings})

    speakers = {speaker_key(block.speaker) for block in blocks.values()}
    voices = _VoiceNames(VoiceLibrary(library), datetime.fromtimestamp(path.stat().st_mtime, UTC))
    narration = _with_voice_ids(narration, speakers, voices)
    cast = {} if narration.direction.model else _infer_cast(narration, speakers, _voices_used(keys, library, voices))
    return narration.model_copy(update={"cast": cast, "voice_names": voices.names})


def read_result(path: Path) -> NarrationResult:
    """Read a result, and clean its comment tag, where format 1 put every setting, even paths and transcripts."""
    result = NarrationResult.model_validate_json(path.read_bytes())
    tags = result.tags | {"comment": ""}
    loudness = result.loudness
    is_private = True
    with suppress(ValueError, LookupError, TypeError):
        recipe = json.loads(result.tags["comment"])
        options = NarrationOptions.model_validate(recipe["options"])
        tags["comment"] = exported_comment(recipe["model"], options, options.speech)
        loudness = options.loudness
        is_clean = json.loads(tags["comment"])["options"]["speech"] == options.speech
        is_private = bool(options.speakers or options.intro or options.bed or not is_clean)
    return result.model_copy(update={"tags": tags, "loudness": loudness, "has_private_tag": is_private})


def with_original_read_as(narration: Narration, blocks: set[str]) -> Narration:
    """Choose the `read_as` that yields most of these block keys, since older formats had other rules for scripts."""
    options = narration.direction
    if options.read_as != "auto" or blocks <= blocks_by_key(narration.cast_manuscript()).keys():
        return narration
    readings = [
        narration.model_copy(update={"direction": options.model_copy(update={"read_as": read_as})})
        for read_as in ("auto", "script", *(() if options.speakers else ("prose",)))
    ]
    return max(readings, key=lambda one: len(blocks & blocks_by_key(one.cast_manuscript()).keys()))


def _convert_fix(key: str, old: str, new: str) -> Fix:
    """Turn a block's old and new text into a fix, leaving out the unchanged sentences at both ends."""
    old_sentences, new_sentences = SENTENCE_END.split(old), SENTENCE_END.split(new)
    while len(old_sentences) > 1 and new_sentences and old_sentences[0] == new_sentences[0]:
        del old_sentences[0], new_sentences[0]
    start = len(old) - len("".join(old_sentences))
    while len(old_sentences) > 1 and new_sentences and old_sentences[-1] == new_sentences[-1]:
        del old_sentences[-1], new_sentences[-1]
    before, after = "".join(old_sentences), "".join(new_sentences)
    trailing_space = before[len(before.rstrip()) :]
    if after.endswith(trailing_space):
        before, after = before.removesuffix(trailing_space), after.removesuffix(trailing_space)
    return Fix.create(key, start, before, after)


def _orphaned_fix(key: str, text: str) -> Fix:
    """Return a fix whose block is no longer in the text. The words that it replaced are unknown."""
    return Fix.create(key, 0, "", text).model_copy(update={"applies": False})


@dataclass
class _VoiceNames:
    """Maps each voice name in a format 1 record to the voice that had that name when the record was written."""

    library: VoiceLibrary
    at: datetime
    names: dict[str, str] = field(default_factory=dict)  # the names that have been looked up, keyed by id

    def find(self, name: str) -> Voice | None:
        return find_by_original_name(self.library.list_saved(), name, self.at)

    def id_of(self, name: str) -> str:
        """Return the id that stands for a name. A voice's or a model's id stands for itself."""
        if voice := self.find(name):
            voice_id = voice.id
        elif is_voice_id(name) or name.lower() in all_cards():
            return name.lower()
        else:
            voice_id = digest(name)  # the voice was deleted, and a later one with its name is someone else
        self.names[voice_id] = name
        return voice_id


def _with_voice_ids(narration: Narration, speakers: set[str], voices: _VoiceNames) -> Narration:
    options = narration.direction
    narrator = options.speech.get("voice")
    speech = with_voice({"options": options.speech}, narrator and voices.id_of(narrator))["options"]
    given = {name: voices.id_of(voice) for name, voice in options.speakers.items()}
    namesakes = {key: voices.id_of(key) for key in speakers if key and voices.find(key)}
    options = options.model_copy(update={"speech": speech, "speakers": given})
    return narration.model_copy(update={"direction": options, "namesakes": namesakes})


def _voices_used(keys: list[str], library: Path, voices: _VoiceNames) -> list[CastMember]:
    """List the models and voices that spoke its passages, the most frequent first."""
    store = PassageStore(library / "passages")
    counts = Counter[tuple[str, str | None]]()
    for key in keys[:MAX_PASSAGES_SAMPLED]:
        with suppress(OSError, RuntimeError, ValueError, LookupError):
            recipe = store.recipe(f"{key}-0")
            counts[recipe["model"], recipe["options"].get("voice")] += 1
    return [CastMember(model=model, voice=name and voices.id_of(name)) for (model, name), _ in counts.most_common()]


def _infer_cast(narration: Narration, speakers: set[str], used: list[CastMember]) -> dict[str, CastMember]:
    """Infer each speaker's model and voice from the passages, since format 1 did not record the defaults."""
    options = narration.direction
    cast = {}
    given = narration.namesakes | {speaker_key(name): voice for name, voice in options.speakers.items()}
    others = [member for member in used if member.voice not in given.values()]
    for key in speakers:
        voice = given.get(key) or options.speech.get("voice")
        if voice in all_cards():
            continue
        option_names = {"voice"} if key in given else {*options.speech, *(["voice"] if voice else [])}
        models = [card.id for card in cards_for(SPEAK.name) if card.accepts(SPEAK.name, option_names)]
        if member := next((one for one in (used if voice else others) if one.model in models), None):
            cast[key] = CastMember(model=member.model, voice=voice or member.voice)
        elif len(models) == 1:
            cast[key] = CastMember(model=models[0], voice=voice)
    return cast
