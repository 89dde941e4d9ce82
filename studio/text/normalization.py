"""One sentence as it should be said, and an account of what that left out."""

from collections.abc import Iterator

import regex

from studio.core.formatting import join_words, shorten
from studio.text.cleanup import plain_letters, plainly_punctuated, with_full_stop, without_markup
from studio.text.languages import detect_language, script_for, script_of
from studio.text.passages import CJK, SENTENCE_S, Markup
from studio.text.sentences import TextPiece, ends_in_abbreviation
from studio.text.spelling import has_rules, spelled_out
from studio.text.tags import Tags

MAX_NAMED = 12
# No language's rules run on a text without one of these, so a stream can release it before the language is known.
SPELLED_BY_LANGUAGE = regex.compile(
    r"[\p{N}\p{S}%‰&@#/§]|\p{Lu}{2}|\p{Lu}\w+ [IVX]\b|\w\.(?!\.|\W*$)|(?<!\S)\.\w"
    r"|\b(?:Mme|Mlle|Mrs?|Ms|Dr|Prof|St|vs)\b|\p{Lu}\p{Ll}+[-–]\p{Lu}| --?[a-z]"
)
LATIN_WORD = r"[A-Za-z][A-Za-z']*+"
LATIN_NUMBER = r"[$£€]?\d[\d.,:]*+(?:%|st|nd|rd|th)?"
LATIN_PHRASE = regex.compile(  # three words or more, and not only a name
    rf"((?<![A-Za-z\d]){LATIN_WORD}(?=(?: [!-~]+){{0,3}} [a-z]{{2}})"
    rf"(?:,? (?:{LATIN_WORD}|{LATIN_NUMBER}(?! ?[{CJK}\p{{Hangul}}]))){{2,}}+)"
)
CJK_PHRASE = regex.compile(rf"((?<!\d)\d*+[{CJK}\p{{Hangul}}](?:[{CJK}\p{{Hangul}}\d%]|[.:](?=\d))*+)")


class Mentions:
    """The first few different things of a kind. A stream may never end, so the others are not kept."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def add(self, things: list[str]) -> None:
        self.names = list(dict.fromkeys(self.names + [shorten(thing, 60) for thing in things]))[: MAX_NAMED + 1]

    def __str__(self) -> str:
        return join_words(self.names[:MAX_NAMED] + ["more"] * (len(self.names) > MAX_NAMED))


class TextNormalizer:
    def __init__(self, markup: Markup) -> None:
        self._markup = markup
        self._left_out, self._sounds, self._respelled = Mentions(), Mentions(), Mentions()

    def spoken(self, piece: TextPiece, language: str) -> str:
        tags = Tags(self._markup)
        text, asides = without_markup(tags.hidden(plain_letters(piece.text)))
        if _depends_on_language(text):
            text = "".join(spelled_out(part, its_own) for part, its_own in _by_language(text, language))
        text, signs = plainly_punctuated(text)
        self._left_out.add(asides + signs)
        self._sounds.add(tags.sounds_left_out)
        self._respelled.add(tags.respelled)
        is_closed = piece.pause_s > SENTENCE_S or (piece.pause_s == SENTENCE_S and text.endswith((",", "，")))
        return tags.restored(with_full_stop(text) if is_closed else text)

    def needs_language(self, piece: TextPiece) -> bool:
        """Whether what is said for it could be different in another language."""
        return _depends_on_language(without_markup(Tags(self._markup).hidden(plain_letters(piece.text)))[0])

    def warnings(self) -> tuple[str, ...]:
        accounts = {
            "These are not read aloud: {}; write out any that should be.": self._left_out,
            "This model cannot make the sounds {}, so they are left out.": self._sounds,
            "This model does not take such pronunciations, so it reads {}.": self._respelled,
        }
        return tuple(sentence.format(things) for sentence, things in accounts.items() if things.names)


def _depends_on_language(text: str) -> bool:
    return bool(SPELLED_BY_LANGUAGE.search(text)) or ends_in_abbreviation(text.rstrip(".,;:!?\"')"))


def _by_language(text: str, language: str) -> Iterator[tuple[str, str]]:
    """The text in parts, so that a number is read in the language of the words around it."""
    script = script_of(text)
    if has_rules(language) and script not in (None, "Latin", script_for(language)):
        language = detect_language(text)[0]
    foreign = LATIN_PHRASE if has_rules(language) and script_for(language) != "Latin" else CJK_PHRASE
    for number, part in enumerate(foreign.split(text)):
        yield part, detect_language(part)[0] if number % 2 else language
