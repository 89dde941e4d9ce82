"""Text normalisation: rewriting one sentence as it should be spoken, with warnings about what was left out."""

from collections.abc import Iterable, Iterator

import regex

from studio.core.formatting import join_words, shorten
from studio.text.cleanup import add_full_stop, normalize_characters, simplify_punctuation, strip_markup
from studio.text.languages import detect_language, script_for, script_of
from studio.text.passages import CJK, SENTENCE_S, Markup, Passage
from studio.text.sentences import TextPiece
from studio.text.spelling import has_rules, spell_out
from studio.text.spelling.ambiguity import find_ambiguous_figures
from studio.text.spelling.screening import needs_spelling
from studio.text.tags import TagMasker

MAX_EXAMPLES = 12
LATIN_WORD = r"[A-Za-z][A-Za-z']*+"
LATIN_NUMBER = r"[$£€]?\d[\d.,:]*+(?:%|st|nd|rd|th)?"
LATIN_PHRASE = regex.compile(  # three words or more, and not only a name
    rf"((?<![A-Za-z\d]){LATIN_WORD}(?=(?: [!-~]+){{0,3}} [a-z]{{2}})"
    rf"(?:,? (?:{LATIN_WORD}|{LATIN_NUMBER}(?! ?[{CJK}\p{{Hangul}}]))){{2,}}+)"
)
CJK_PHRASE = regex.compile(rf"((?<!\d)\d*+[{CJK}\p{{Hangul}}](?:[{CJK}\p{{Hangul}}\d%]|[.:](?=\d))*+)")


class WarningExamples:
    """Collects the first few distinct examples for one warning. A stream may never end, so the rest are dropped."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def add(self, examples: list[str]) -> None:
        if not examples:
            return
        shortened = [shorten(example, 60) for example in examples]
        self.names = list(dict.fromkeys(self.names + shortened))[: MAX_EXAMPLES + 1]

    def __str__(self) -> str:
        return join_words([*self.names[:MAX_EXAMPLES], "more"] if len(self.names) > MAX_EXAMPLES else self.names)


class TextNormalizer:
    """Rewrites sentences as they should be spoken: without markup, and with numbers and signs in words.

    It keeps the tags that the model understands, and collects warnings about whatever it leaves out.
    """

    def __init__(self, markup: Markup) -> None:
        self._markup = markup
        self._left_out = WarningExamples()
        self._sounds = WarningExamples()
        self._respelled = WarningExamples()

    def normalize(self, piece: TextPiece, language: str) -> tuple[str, tuple[str, ...]]:
        """Return the words to speak, and the figures among them that could also be read another way."""
        tags = TagMasker(self._markup)
        text, asides = strip_markup(tags.mask(normalize_characters(piece.text)))
        ambiguous: tuple[str, ...] = ()
        if needs_spelling(text):
            ambiguous = find_ambiguous_figures(text, language)
            text = "".join(spell_out(part, part_language) for part, part_language in _split_by_language(text, language))
        text, signs = simplify_punctuation(text)
        self._left_out.add(asides + signs)
        self._sounds.add(tags.sounds_left_out)
        self._respelled.add(tags.respelled)
        is_closed = piece.pause_s > SENTENCE_S or (piece.pause_s == SENTENCE_S and text.endswith((",", "，")))
        return tags.unmask(add_full_stop(text) if is_closed else text), ambiguous

    def note_left_out(self, example: str) -> None:
        self._left_out.add([example])

    def needs_language(self, piece: TextPiece) -> bool:
        """Return whether the piece could be spoken with other words in another language."""
        text, _ = strip_markup(TagMasker(self._markup).mask(normalize_characters(piece.text)))
        return needs_spelling(text)

    def warnings(self) -> tuple[str, ...]:
        examples_by_warning = {
            "These are not read aloud: {}; write out any that should be.": self._left_out,
            "This model cannot make the sounds {}, so they are left out.": self._sounds,
            "This model does not take such pronunciations, so it reads {}.": self._respelled,
        }
        return tuple(warning.format(examples) for warning, examples in examples_by_warning.items() if examples.names)


def ambiguity_warnings(passages: Iterable[Passage]) -> list[str]:
    """Return a preview's warning about the figures that could be read in more than one way, if there are any."""
    examples = WarningExamples()
    examples.add([figure for passage in passages for figure in passage.ambiguous])
    if not examples.names:
        return []
    return [f"These can be read in more than one way: {examples}; write out any that is read wrongly."]


def _split_by_language(text: str, language: str) -> Iterator[tuple[str, str]]:
    """Yield parts of the text with their languages, so that a number is read like the words around it."""
    if text.isascii() and script_for(language) == "Latin":
        yield text, language
        return
    script = script_of(text)
    if has_rules(language) and script not in (None, "Latin", script_for(language)):
        language = detect_language(text)[0]
    foreign = LATIN_PHRASE if has_rules(language) and script_for(language) != "Latin" else CJK_PHRASE
    for number, part in enumerate(foreign.split(text)):
        yield part, detect_language(part)[0] if number % 2 else language
