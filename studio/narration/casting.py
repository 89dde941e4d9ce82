"""Who speaks in which voice: a recipe for each speaker of a manuscript."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from studio.catalog.cards import cards_for
from studio.core.errors import InputError
from studio.core.formatting import join_words, shorten
from studio.core.recipe import Recipe
from studio.documents.manuscript import NARRATOR
from studio.documents.speakers import speaker_key
from studio.library.narration_records import Narration, NarrationOptions
from studio.library.voices import VoiceLibrary

STAND_IN = "The ferry leaves at dawn."  # an order needs a text; each passage then takes its place
OF_ONE_VOICE = ("voice", "ref_audio", "ref_text", "ref_language", "aux_refs", "instruct")
NOT_FOR_NARRATION = ("text", "text_file", "duration", "user_text", "user_audio")
MAX_NAMED = 8


def parse_speakers(entries: Iterable[str]) -> dict[str, str]:
    """From entries like `Ann=Gran`."""
    speakers: dict[str, str] = {}
    for entry in filter(str.strip, entries):
        name, _, voice = (part.strip() for part in entry.partition("="))
        if not (name and voice):
            raise InputError(f"Cannot tell a speaker and a voice from {shorten(entry, 60)!r}; write it as NAME=VOICE.")
        if speakers.setdefault(name, voice) != voice:
            raise InputError(f"The speaker {shorten(name, 60)!r} was given two voices; keep one.")
    return speakers


def with_voice_ids(direction: NarrationOptions, voices: VoiceLibrary) -> NarrationOptions:
    """Refer to the narrator's and the speakers' voices by id. An unknown name is left for the order to refuse."""
    models = {card.id for card in cards_for("speak")}

    def id_of(name: str) -> str:
        try:
            return voices.require(name).id
        except InputError:
            return name.lower() if name.lower() in models else name

    speech = dict(direction.speech)
    if isinstance(narrator := speech.get("voice"), str) and narrator:
        speech["voice"] = id_of(narrator)
    given = {name: id_of(voice) for name, voice in direction.speakers.items()}
    return direction.model_copy(update={"speech": speech, "speakers": given})


def namesakes_of(speakers: list[str], earlier: Mapping[str, str], voices: VoiceLibrary) -> dict[str, str]:
    """Find each speaker's saved voice of the same name. One who had such a voice keeps it when it is renamed."""
    saved = {speaker_key(voice.name): voice.id for voice in voices.saved()}
    saved |= {key: voice for key, voice in earlier.items() if voices.get(voice)}
    return {key: saved[key] for key in map(speaker_key, speakers) if key != NARRATOR and key in saved}


def recipes_for(speakers: list[str], narration: Narration, folder: Path | None) -> dict[str, Recipe]:
    """A speaker gets the voice that they were given, or else a saved one of their own name, or else the narrator's."""
    direction = narration.direction
    _require_present(direction.speakers, speakers)
    given = {speaker_key(name): voice for name, voice in direction.speakers.items()}
    cards = {card.id: card for card in cards_for("speak")}
    can_clone = direction.model not in cards or cards[direction.model].accepts("speak", ["voice"])
    everyone: dict[str, Any] = {**direction.speech, "text": STAND_IN, "seed": direction.seed}
    shared = {name: value for name, value in everyone.items() if name not in OF_ONE_VOICE}

    def recipe(key: str) -> Recipe:
        voice = given.get(key) or (narration.namesakes.get(key) if can_clone else None)
        if voice in cards:
            own = {name: value for name, value in shared.items() if cards[voice].accepts("speak", [name])}
            return Recipe("speak", voice, own, folder)
        options = everyone if voice is None else shared | {"voice": voice}
        if settled := narration.cast.get(key):
            return Recipe("speak", settled.model, options | ({"voice": settled.voice} if settled.voice else {}), folder)
        return Recipe("speak", direction.model, options, folder)

    return {speaker: recipe(speaker_key(speaker)) for speaker in speakers}


def require_voices(recipes: Mapping[str, Recipe], narration: Narration, voices: VoiceLibrary) -> None:
    """Refuse a narration whose voice has been deleted, and say whose it was."""
    for speaker, recipe in recipes.items():
        if (voice := recipe.options.get("voice")) in narration.voice_names and not voices.get(voice):
            whose = f"{shorten(speaker, 40)}'s" if speaker else "The narrator's"
            raise InputError(
                f"{whose} voice, {narration.voice_names[voice]!r}, has been deleted; narrate the text again with "
                "another voice, which keeps its fixes."
            )


def _require_present(given: Iterable[str], speakers: list[str]) -> None:
    present = {speaker_key(speaker) for speaker in speakers} | {NARRATOR}
    if absent := [name for name in given if speaker_key(name) not in present]:
        found = (
            f"its speakers are {named(speakers)}" if any(speakers) else "begin their lines with the name and a colon"
        )
        raise InputError(f"Nobody called {shorten(absent[0], 60)!r} speaks in this text; {found}.")


def named(speakers: Iterable[str]) -> str:
    names = [shorten(speaker, 40) for speaker in speakers if speaker]
    return join_words([*names[:MAX_NAMED], f"{len(names) - MAX_NAMED} more"] if len(names) > MAX_NAMED + 1 else names)
