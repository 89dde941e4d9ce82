"""This module describes voices for the picker, and finds them by language, gender and the words that people use."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from studio.catalog.cards import card_named
from studio.core.errors import InputError
from studio.jobs.speech.voice_catalog import VoiceCatalog, VoiceEntry
from studio.text.languages import language_name

GENDER_NOUNS = {"female": "woman", "male": "man"}
GENDER_WORDS = {"female": "woman women female", "male": "man men male"}
# These are the accents that are asked for by a word which is not the country's name.
ACCENT_WORDS = {"GB": "british uk", "US": "american usa", "BR": "brazilian", "MX": "mexican", "BE": "belgian flemish"}
FILLER_WORDS = {"a", "an", "s", "voice", "voices", "accent", "with"}
WORD = re.compile(r"[^\W_]+")


def describe_voice(voice: VoiceEntry) -> str:
    """Return a line such as "English (United Kingdom) · man · Kokoro"."""
    if not voice.model:
        return "Saved, for the models that clone"
    return " · ".join(
        filter(None, [voice.language_label, GENDER_NOUNS.get(voice.gender), card_named(voice.model).name])
    )


def list_languages(voices: Iterable[VoiceEntry]) -> list[tuple[str, str]]:
    """Return the code and name of each language, followed by its regions if it has voices from several."""
    regions: dict[str, dict[str, str]] = {}
    for voice in voices:
        regions.setdefault(voice.language, {})[_locale(voice)] = voice.language_label
    languages = {language: language_name(language) for language in regions}
    for labels in regions.values():
        if len(labels) > 1:
            languages = labels | languages
    return sorted(languages.items(), key=lambda language: language[1])


def find_voice(catalog: VoiceCatalog, name: str | None) -> VoiceEntry | None:
    """Return the voice with this id or name. There is none for a blend that is half typed, or for an empty name."""
    with suppress(InputError):
        return catalog.find(name) if name else None
    return None


def find_voices(catalog: VoiceCatalog, search: str, language: str, gender: str) -> list[VoiceEntry]:
    """Return the voices that fit, saved ones first and then those on disk.

    A search that is a whole name, which may be a blend, finds that voice whatever the filters are. So does one that
    finds nothing within them. A saved voice has no known language, so it fits any.
    """
    voices = [*catalog.saved(), *sorted(catalog.built_in(), key=lambda voice: not voice.downloaded)]
    wanted = [word for word in WORD.findall(search.casefold()) if word not in FILLER_WORDS]
    matching = [voice for voice in voices if _has_words(voice, wanted)]
    found = [voice for voice in matching if _fits(voice, language, gender)]
    if wanted and not found:
        found = matching
    if named := find_voice(catalog, search.strip()):
        return [named, *(voice for voice in found if voice.id != named.id)]
    return found


def _fits(voice: VoiceEntry, language: str, gender: str) -> bool:
    speaks_it = not voice.built_in or language in ("", voice.language, _locale(voice))
    return speaks_it and gender in ("", voice.gender)


def _has_words(voice: VoiceEntry, wanted: Sequence[str]) -> bool:
    """Tell whether each wanted word begins one of the voice's. A gender must match whole, or "man" finds Mandarin."""
    text = f"{voice.name} {describe_voice(voice)} {ACCENT_WORDS.get(voice.region, '')}"
    words = WORD.findall(text.casefold())
    genders = {word: gender for gender, names in GENDER_WORDS.items() for word in names.split()}
    return all(
        genders[start] == voice.gender
        if start in genders and voice.built_in
        else any(word.startswith(start) for word in words)
        for start in wanted
    )


def _locale(voice: VoiceEntry) -> str:
    return f"{voice.language}-{voice.region}" if voice.region else voice.language
