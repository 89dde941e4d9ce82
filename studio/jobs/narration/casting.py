"""Who speaks in which voice: a recipe for each speaker of a manuscript."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.core.wording import listed, shortened
from studio.library.narration import Direction
from studio.library.voices import VoiceLibrary
from studio.manager.cards import cards_for
from studio.text.manuscripts.manuscript import NARRATOR
from studio.text.manuscripts.speakers import speaker_key

STAND_IN = "The ferry leaves at dawn."  # an order needs a text; each passage then takes its place
OF_ONE_VOICE = ("voice", "ref_audio", "ref_text", "ref_language", "aux_refs", "instruct")
NOT_FOR_NARRATION = ("text", "text_file", "duration", "user_text", "user_audio")
MOST_NAMED = 8


def parsed_speakers(entries: Iterable[str]) -> dict[str, str]:
    """From entries like `Ann=Gran`."""
    speakers: dict[str, str] = {}
    for entry in filter(str.strip, entries):
        name, _, voice = (part.strip() for part in entry.partition("="))
        if not (name and voice):
            raise InputError(
                f"Cannot tell a speaker and a voice from {shortened(entry, 60)!r}; write it as NAME=VOICE."
            )
        if speakers.setdefault(name, voice) != voice:
            raise InputError(f"The speaker {shortened(name, 60)!r} was given two voices; keep one.")
    return speakers


def recipes_for(
    speakers: list[str], direction: Direction, voices: VoiceLibrary, folder: Path | None
) -> dict[str, Recipe]:
    """A speaker gets the voice that they were given, or else a saved one of their own name, or else the narrator's."""
    given = {speaker_key(name): voice for name, voice in direction.speakers.items()}
    present = {speaker_key(speaker) for speaker in speakers} | {NARRATOR}
    if absent := [name for name in direction.speakers if speaker_key(name) not in present]:
        found = (
            f"its speakers are {named(speakers)}" if any(speakers) else "begin their lines with the name and a colon"
        )
        raise InputError(f"Nobody called {shortened(absent[0], 60)!r} speaks in this text; {found}.")
    cards = {card.id: card for card in cards_for("speak")}
    saved = {speaker_key(voice.name): voice.name for voice in voices.saved()}
    can_clone = direction.model not in cards or cards[direction.model].takes("speak", ["voice"])
    everyone: dict[str, Any] = {**direction.speech, "text": STAND_IN, "seed": direction.seed}
    shared = {name: value for name, value in everyone.items() if name not in OF_ONE_VOICE}

    def recipe(key: str) -> Recipe:
        voice = given.get(key) or (saved.get(key) if key and can_clone else None)
        if voice is None:
            return Recipe("speak", direction.model, everyone, folder)
        if (card := cards.get(voice.lower())) and speaker_key(voice) not in saved:
            own = {name: value for name, value in shared.items() if card.takes("speak", [name])}
            return Recipe("speak", card.id, own, folder)
        return Recipe("speak", direction.model, shared | {"voice": voice}, folder)

    return {speaker: recipe(speaker_key(speaker)) for speaker in speakers}


def named(speakers: Iterable[str]) -> str:
    names = [shortened(speaker, 40) for speaker in speakers if speaker]
    return listed([*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"] if len(names) > MOST_NAMED + 1 else names)
