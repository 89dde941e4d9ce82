"""This module decides which voice each speaker of a manuscript gets, and builds a speech recipe for each."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from studio.catalog.cards import Card, cards_for
from studio.catalog.voices import ModelVoice
from studio.core.errors import InputError
from studio.core.formatting import join_words, shorten
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.documents.manuscript import NARRATOR
from studio.documents.speakers import speaker_key
from studio.jobs.speech.voice_choice import VoiceChooser
from studio.library.narration_records import Narration, NarrationOptions
from studio.library.voices import VoiceLibrary
from studio.speech.options import SpeechOptions

MAX_SPEAKERS_LISTED = 8


def excluded_option_names() -> set[str]:
    """Return the speech options that a narration does not offer: the text, and those that need it spoken in one go."""
    return _speech_option_names(Role.TEXT | Role.WHOLE_TEXT_ONLY)


def parse_speakers(entries: Iterable[str]) -> dict[str, str]:
    """Map speakers to voices, from entries such as `Ann=Gran`."""
    speakers: dict[str, str] = {}
    for entry in filter(str.strip, entries):
        name, _, voice = (part.strip() for part in entry.partition("="))
        if not (name and voice):
            raise InputError(f"Cannot tell a speaker and a voice from {shorten(entry, 60)!r}; write it as NAME=VOICE.")
        if speakers.setdefault(name, voice) != voice:
            raise InputError(f"The speaker {shorten(name, 60)!r} was given two voices; keep one.")
    return speakers


def replace_voice_names(options: NarrationOptions, voices: VoiceLibrary) -> NarrationOptions:
    """Replace the names of saved voices by their ids. An unknown name stays, and the resolver refuses it later."""
    models = {card.id for card in cards_for(SPEAK.name)}

    def id_of(name: str) -> str:
        try:
            return voices.require(name).id
        except InputError:
            return name.lower() if name.lower() in models else name

    speech = dict(options.speech)
    narrator = speech.get("voice")
    if narrator and isinstance(narrator, str):
        speech["voice"] = id_of(narrator)
    speakers = {speaker: id_of(voice) for speaker, voice in options.speakers.items()}
    return options.model_copy(update={"speech": speech, "speakers": speakers})


def find_namesakes(speakers: list[str], earlier: Mapping[str, str], voices: VoiceLibrary) -> dict[str, str]:
    """Map each speaker to the id of the saved voice that has the same name, if there is one.

    A speaker who had such a voice in an `earlier` version keeps it, even if the voice has been renamed.
    """
    voice_ids = {speaker_key(voice.name): voice.id for voice in voices.list_saved()}
    voice_ids |= {key: voice_id for key, voice_id in earlier.items() if voices.get(voice_id)}
    return {key: voice_ids[key] for key in map(speaker_key, speakers) if key != NARRATOR and key in voice_ids}


def build_recipes(narration: Narration, folder: Path | None, chooser: VoiceChooser) -> dict[str, Recipe]:
    """Return a speech recipe for each speaker, with a placeholder text that each passage will replace.

    A speaker gets the voice that the user gave them, or else a saved voice of their own name, or else the narrator's.
    """
    options = narration.direction
    speakers = narration.cast_manuscript().speakers()
    _require_speakers(options.speakers, speakers)
    chosen_voices = {speaker_key(speaker): voice for speaker, voice in options.speakers.items()}
    cards = {card.id: card for card in cards_for(SPEAK.name)}
    can_clone = options.model not in cards or cards[options.model].speech_options.CAN_CLONE
    narrator_options: dict[str, Any] = {**options.speech, **SpeechOptions.EXAMPLE, "seed": options.seed}
    voice_options = _speech_option_names(Role.DESCRIBES_VOICE)
    shared_options = {name: value for name, value in narrator_options.items() if name not in voice_options}

    def in_own_model(card: Card, voice: str | None) -> Recipe:
        accepted = {name: value for name, value in shared_options.items() if card.accepts(SPEAK.name, [name])}
        return Recipe(SPEAK.name, card.id, accepted | ({"voice": voice} if voice else {}), folder)

    def build_recipe(key: str) -> Recipe:
        voice = chosen_voices.get(key) or (narration.namesakes.get(key) if can_clone else None)
        member = narration.cast.get(key)
        if voice in cards:  # a model's id stands for that model's own voice
            return in_own_model(cards[voice], member.voice if member else None)
        if voice and isinstance(built_in := chooser.find(voice, member.model if member else None), ModelVoice):
            return in_own_model(built_in.card, built_in.voice.name)
        speech = narrator_options if voice is None else shared_options | {"voice": voice}
        if member and member.voice:
            speech = speech | {"voice": member.voice}
        return Recipe(SPEAK.name, member.model if member else options.model, speech, folder)

    return {speaker: build_recipe(speaker_key(speaker)) for speaker in speakers}


def require_voices(recipes: Mapping[str, Recipe], narration: Narration, voices: VoiceLibrary) -> None:
    """Refuse a narration whose voice has been deleted, and say whose it was."""
    for speaker, recipe in recipes.items():
        voice_id = recipe.options.get("voice")
        if voice_id in narration.voice_names and not voices.get(voice_id):
            whose = f"{shorten(speaker, 40)}'s" if speaker else "The narrator's"
            raise InputError(
                f"{whose} voice, {narration.voice_names[voice_id]!r}, has been deleted; narrate the text again with "
                "another voice, which keeps its fixes."
            )


def join_speakers(speakers: Iterable[str]) -> str:
    """List speakers' names for a message, as in "Ann, Ben and 3 more"."""
    names = [shorten(speaker, 40) for speaker in speakers if speaker]
    if len(names) > MAX_SPEAKERS_LISTED + 1:
        names = [*names[:MAX_SPEAKERS_LISTED], f"{len(names) - MAX_SPEAKERS_LISTED} more"]
    return join_words(names)


def _require_speakers(names: Iterable[str], speakers: list[str]) -> None:
    """Refuse a voice that was given to somebody who does not speak in the text."""
    present = {speaker_key(speaker) for speaker in speakers} | {NARRATOR}
    absent = [name for name in names if speaker_key(name) not in present]
    if not absent:
        return
    if any(speakers):
        advice = f"its speakers are {join_speakers(speakers)}"
    else:
        advice = "begin their lines with the name and a colon"
    raise InputError(f"Nobody called {shorten(absent[0], 60)!r} speaks in this text; {advice}.")


def _speech_option_names(roles: Role) -> set[str]:
    return {name for card in cards_for(SPEAK.name) for name in card.speech_options.names_of(roles)}
