"""One rule for every model: text that is mostly in a language the model lacks is refused. Less brings a warning."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from studio.catalog.cards import Card, card_named, cards_for
from studio.core.errors import FieldError
from studio.core.formatting import shorten
from studio.core.options import Options
from studio.jobs.model_names import models_text
from studio.text.foreign import UNKNOWN_LANGUAGE, UnsupportedText, find_unsupported_text
from studio.text.languages import language_code, language_name

MOSTLY = 0.5
OPENING = 200  # characters of a streamed turn that decide whether it is refused


def check_options(card: Card, task: str, given: Mapping[str, Any]) -> Options:
    """Check the options. A language that the model lacks is refused in the same words for every model."""
    try:
        options = card.options(task).parse(given)
    except FieldError as error:
        if error.field == "options.language":
            with suppress(ValueError):  # it names no language at all, as the error says
                _require_stated(card, language_code(str(given["language"])))
        raise
    _require_stated(card, options.stated_language())
    return options


def require_language(card: Card, options: Options, text: str | None = None) -> list[str]:
    """Refuse a text, by default the options' own, that is mostly foreign to the model. Returns warnings about less."""
    foreign = _foreign(card.id, options.words() if text is None else text, options.stated_language())
    if not (foreign and foreign.share > MOSTLY):
        return _warnings(card, foreign)
    subject, field = ("The text is", "options.text") if _speaks(card) else ("The lyrics are", "options.lyrics")
    fault = f"{subject} mostly in {_name(foreign.language)}, which {card.name} does not {_verb(card)}"
    doubt = "" if foreign.by_script else ", or set 'language' if that guess is wrong"
    raise _refusal(card, foreign.language, field, fault, doubt)


def language_warnings(card: Card, options: Options) -> list[str]:
    """Warn of foreign words, however many: for a raw take, or one passage of a text that was accepted."""
    return _warnings(card, _foreign(card.id, options.words(), options.stated_language()))


class LanguageGate:
    """Applies the rule to one turn of a stream, whose end is not known. The turn's opening decides.

    Text passes at once unless the opening looks foreign. Then it is held until there is enough to be sure, so that a
    turn may begin with a foreign greeting.
    """

    def __init__(self, card: Card, options: Options) -> None:
        self._card, self._options = card, options
        self._opening, self._held = "", ""

    def feed(self, delta: str) -> str:
        """Returns the text that may be spoken now."""
        if len(self._opening) >= OPENING:
            return delta
        self._opening += delta
        self._held += delta
        if len(self._opening) >= OPENING:
            return self.flush()
        foreign = _foreign(self._card.id, self._opening, self._options.stated_language())
        return "" if foreign and foreign.share > MOSTLY else self.flush()

    def flush(self) -> str:
        """Returns the text that was held, or refuses it."""
        held, self._held = self._held, ""
        if held:
            require_language(self._card, self._options, self._opening)
        return held


@lru_cache(maxsize=8)  # the page checks the same text again whenever another control changes
def _foreign(model: str, text: str, stated: str | None) -> UnsupportedText | None:
    return find_unsupported_text(text, partial(_has, card_named(model)), stated)


def _has(card: Card, language: str) -> bool:
    return language in card.languages or card.options(card.tasks[0]).card_language(language) in card.languages


def _require_stated(card: Card, language: str | None) -> None:
    if language and not _has(card, language):
        raise _refusal(card, language, "options.language", f"{card.name} does not {_verb(card)} {_name(language)}")


def _refusal(card: Card, language: str, field: str, fault: str, doubt: str = "") -> FieldError:
    error = FieldError(*(f"{fault}; {_way_out(card, language, in_page)}{doubt}." for in_page in (False, True)))
    error.field = field
    return error


def _warnings(card: Card, foreign: UnsupportedText | None) -> list[str]:
    if not foreign:
        return []
    return [
        f"{card.name} does not {_verb(card)} {_name(foreign.language)}, so words such as "
        f"{shorten(foreign.example, 40)!r} will be mispronounced or left out; {_way_out(card, foreign.language)}."
    ]


def _way_out(card: Card, language: str, in_page: bool = False) -> str:
    if able := [other for other in cards_for(card.tasks[0]) if _has(other, language)]:
        return f"choose the model {models_text(able, in_page)}"
    return "no other model does either, so use another language"


def _speaks(card: Card) -> bool:
    return "speak" in card.tasks


def _verb(card: Card) -> str:
    return "speak" if _speaks(card) else "sing"


def _name(language: str) -> str:
    return "an unknown language" if language == UNKNOWN_LANGUAGE else language_name(language)
