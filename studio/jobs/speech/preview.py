"""This module works out the words that a model would speak, without loading it."""

from contextlib import suppress

from studio.catalog.cards import Card, card_for
from studio.core.errors import InputError
from studio.core.tasks import SPEAK
from studio.jobs.language_check import check_options, find_foreign_language, require_language
from studio.speech.options import NOTHING_TO_SAY, SpeechOptions
from studio.text.languages import language_code
from studio.text.normalization import ambiguity_warnings
from studio.text.passages import SpokenText

MAX_PREVIEW_CHARACTERS = 200_000  # more than one take may have, so that a long chapter can be checked


def preview_speech(
    text: str, language: str | None = None, model: str | None = None, rewrite: bool = True
) -> SpokenText:
    """Return the passages that would be spoken, and any warnings. With no model, any language is accepted."""
    if len(text) > MAX_PREVIEW_CHARACTERS:
        raise InputError(f"The text is over the limit of {MAX_PREVIEW_CHARACTERS:,} characters; try a part of it.")
    card = card_for(SPEAK.name, model) if model else None
    given = {"language": language, "rewrite": rewrite}
    if card and card.has_voices:
        given["voice"] = _voice_for(card, text, language)
    if card:
        options = check_options(card, SPEAK.name, card.speech_options.EXAMPLE | given)
    else:
        options = SpeechOptions.example(given)
    assert isinstance(options, SpeechOptions)
    options = options.model_copy(update={"text": text})  # after validation, which has a take's lower limit
    about_language = require_language(card, options) if card else []
    if not (passages := options.reading().passages):
        raise InputError(NOTHING_TO_SAY)
    return SpokenText(passages, (*about_language, *options.warnings(), *ambiguity_warnings(passages)))


def _voice_for(card: Card, text: str, language: str | None) -> str | None:
    """Return one of a model's voices that speaks the text's language, or None if its default voice is as good."""
    with suppress(ValueError):  # a language that does not exist is refused with the other options
        foreign = find_foreign_language(card, None, text, language_code(language))
        voices = card.voice_options.published_voices().values()
        return next((voice.name for voice in voices if voice.language == foreign), None)
    return None
