"""This module checks that a model knows the language of the words that it is given.

One rule serves every model: text that is mostly in a language that the model lacks is refused, and less than that
brings a warning.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from studio.catalog.cards import Card, card_named, cards_for
from studio.catalog.voices import parse_built_in
from studio.core.errors import FieldError
from studio.core.formatting import shorten
from studio.core.options import Options, Role
from studio.core.tasks import ResultKind
from studio.jobs.model_choice import list_models
from studio.speech.built_in import BuiltInVoice, BuiltInVoiceOptions
from studio.text.foreign import UNKNOWN_LANGUAGE, UnsupportedText, find_unsupported_text
from studio.text.languages import language_code, language_name, script_for

MAX_UNSUPPORTED_SHARE = 0.5
VERBS = {ResultKind.MUSIC: "sing", ResultKind.SPEECH: "speak", ResultKind.TEXT: "transcribe"}
OPENING_CHARACTERS = 200  # this much of a streamed turn decides whether it is refused


def check_options(card: Card, task: str, given: Mapping[str, Any]) -> Options:
    """Validate a model's options. A language that the model lacks is refused in the same words for every model."""
    declared = card.options(task)
    name = declared.name_of(Role.LANGUAGE)
    field = f"options.{name}"
    try:
        options = declared.parse(given)
    except FieldError as error:
        if name and error.field == field:
            with suppress(ValueError):  # the value is no language at all, as the original error says
                _require_supported(card, None, language_code(str(given[name])), field)
        raise
    _require_supported(card, _voice_of(options), options.stated_language(), field)
    return options


def require_language(card: Card, options: Options, text: str | None = None) -> list[str]:
    """Refuse a text that is mostly in a language that the model lacks, and return the warnings about one that is not.

    The text is the options' own unless it is given.
    """
    voice = _voice_of(options)
    found = _find_unsupported(card.id, voice, options.words() if text is None else text, options.stated_language())
    if not (found and found.share > MAX_UNSUPPORTED_SHARE):
        return _describe_unsupported(card, voice, found)
    subject = "The text is" if _is_speech_model(card) else "The lyrics are"
    speaker = _speaker_name(card, voice)
    fault = f"{subject} mostly in {_language_name(found.language)}, which {speaker} does not {_verb(card)}"
    option = options.name_of(Role.LANGUAGE)
    hint = f", or set '{option}' if that guess is wrong" if option and not found.by_script else ""
    raise _refusal(card, voice, found.language, f"options.{options.name_of(Role.TEXT | Role.LYRICS)}", fault, hint)


def language_warnings(card: Card, options: Options) -> list[str]:
    """Return the warnings without ever refusing, for a raw take or for one passage of a text that was accepted."""
    voice = _voice_of(options)
    found = _find_unsupported(card.id, voice, options.words(), options.stated_language())
    return _describe_unsupported(card, voice, found)


def find_foreign_language(card: Card, voice_name: object, text: str, stated: str | None) -> str | None:
    """Return the language of a text that a speech model would refuse, in the named built-in voice or else its own."""
    voice = parse_built_in(voice_name or card.voice_options.DEFAULT_VOICE, card.id) if card.has_voices else None
    if stated:
        return None if _supports(card, voice, stated) else stated
    found = _find_unsupported(card.id, voice, text, None)
    return found.language if found and found.share > MAX_UNSUPPORTED_SHARE else None


class LanguageGate:
    """Checks the language of one turn of a stream, judging by its opening since its end is not known.

    Text passes at once unless the opening seems to be in a language that the model lacks. It is then held until there
    is enough to be sure, so that a turn may begin with a foreign greeting.
    """

    def __init__(self, card: Card, options: Options) -> None:
        self._card = card
        self._options = options
        self._opening = ""
        self._held = ""

    def feed(self, delta: str) -> str:
        """Take the next piece of text, and return whatever may be spoken now."""
        if len(self._opening) >= OPENING_CHARACTERS:
            return delta
        self._opening += delta
        self._held += delta
        if len(self._opening) >= OPENING_CHARACTERS:
            return self.flush()
        found = _find_unsupported(
            self._card.id, _voice_of(self._options), self._opening, self._options.stated_language()
        )
        return "" if found and found.share > MAX_UNSUPPORTED_SHARE else self.flush()

    def flush(self) -> str:
        """Return the text that was held, or refuse it."""
        held, self._held = self._held, ""
        if held:
            require_language(self._card, self._options, self._opening)
        return held


@lru_cache(maxsize=8)  # the web UI checks the same text again whenever another control changes
def _find_unsupported(model: str, voice: BuiltInVoice | None, text: str, stated: str | None) -> UnsupportedText | None:
    if voice and not script_for(voice.language):  # the detector does not know its language
        return None
    return find_unsupported_text(text, partial(_supports, card_named(model), voice), stated)


def _voice_of(options: Options) -> BuiltInVoice | None:
    return options.chosen_voice() if isinstance(options, BuiltInVoiceOptions) else None


def _supports(card: Card, voice: BuiltInVoice | None, language: str) -> bool:
    if voice:
        return language == voice.language
    return language in card.languages or card.options(card.tasks[0]).card_language(language) in card.languages


def _require_supported(card: Card, voice: BuiltInVoice | None, language: str | None, field: str) -> None:
    if language and not _supports(card, voice, language):
        fault = f"{_speaker_name(card, voice)} does not {_verb(card)} {_language_name(language)}"
        raise _refusal(card, voice, language, field, fault)


def _refusal(
    card: Card, voice: BuiltInVoice | None, language: str, field: str, fault: str, hint: str = ""
) -> FieldError:
    error = FieldError(
        f"{fault}; {_suggest_others(card, voice, language)}{hint}.",
        f"{fault}; {_suggest_others(card, voice, language, for_ui=True)}{hint}.",
    )
    error.field = field
    return error


def _describe_unsupported(card: Card, voice: BuiltInVoice | None, found: UnsupportedText | None) -> list[str]:
    if not found:
        return []
    return [
        f"{_speaker_name(card, voice)} does not {_verb(card)} {_language_name(found.language)}, so words such as "
        f"{shorten(found.example, 40)!r} will be mispronounced or left out; "
        f"{_suggest_others(card, voice, found.language)}."
    ]


def _suggest_others(card: Card, voice: BuiltInVoice | None, language: str, for_ui: bool = False) -> str:
    """Name a voice of the same model that has the language, or else the models that have it."""
    voices = card.voice_options.published_voices().values() if voice else []
    if name := next((other.name for other in voices if other.language == language), None):
        return f"choose a voice that does, such as {name}"
    if others := [other for other in cards_for(card.tasks[0]) if _supports(other, None, language)]:
        return f"choose the model {list_models(others, for_ui)}"
    return "no other model does either, so use another language"


def _speaker_name(card: Card, voice: BuiltInVoice | None) -> str:
    return f"{card.name}'s voice {voice.name}" if voice else card.name


def _is_speech_model(card: Card) -> bool:
    return any(task.result is ResultKind.SPEECH for task in card.task_records())


def _verb(card: Card) -> str:
    return VERBS[card.task(card.tasks[0]).result]


def _language_name(language: str) -> str:
    return "an unknown language" if language == UNKNOWN_LANGUAGE else language_name(language)
