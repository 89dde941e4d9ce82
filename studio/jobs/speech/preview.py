"""The words that a model would be given, worked out without loading it."""

from studio.catalog.cards import card_for
from studio.core.errors import InputError
from studio.jobs.language_check import check_options, require_language
from studio.speech.options import NOTHING_TO_SAY, SpeechOptions
from studio.text.passages import SpokenText

MAX_TEXT = 200_000  # characters: more than one take may have, so that a long chapter can be checked


def preview(text: str, language: str | None = None, model: str | None = None, rewrite: bool = True) -> SpokenText:
    """With no `model`, any language will do, and no tags are known."""
    if len(text) > MAX_TEXT:
        raise InputError(f"The text is over the limit of {MAX_TEXT:,} characters; try a part of it.")
    card = card_for("speak", model) if model else None
    # Only the language is to be checked, so the text and the voice are stand-ins.
    given = {"text": "Words", "language": language, "rewrite": rewrite}
    voice = {"voice": "any"} if card and card.accepts("speak", ["voice"]) else {}
    options = check_options(card, "speak", given | voice) if card else SpeechOptions.parse(given)
    assert isinstance(options, SpeechOptions)
    options = options.model_copy(update={"text": text})
    of_language = require_language(card, options) if card else []
    if not (passages := options.reading().passages):
        raise InputError(NOTHING_TO_SAY)
    return SpokenText(passages, (*of_language, *options.warnings()))
