"""What the readers make of a file: paragraphs and an outline, from which `structure` builds a manuscript."""

from dataclasses import dataclass

import regex

from studio.core.errors import InputError

MAX_TEXT_CHARS = 5_000_000  # about a hundred hours of speech
PAGE_GAP = 4  # a new page sets a paragraph apart as much as this many blank lines
MIN_WIDE_GAP = 3
MIN_PROSE_WORDS = 4
LOWER_CASE_WORD = regex.compile(r"\b\p{Ll}{2,}")
CAPITALISED_WORD = regex.compile(r"\b\p{Lu}")
SENTENCE_END = regex.compile(r"(?r)(?:[\p{STerm}…:;,—]|--)[\p{Pf}\p{Pe}\p{Pi}\"'_*\s]{0,6}$")
CASELESS_SENTENCE = regex.compile(r"\p{Lo}\p{M}*[\p{STerm}，、」]")
SPEECH_START = regex.compile(r"\s*[\"“‘«»„「—]")


@dataclass(slots=True)
class Paragraph:
    """A paragraph or heading. A reader fills in what its format states, and later steps fill in the rest."""

    text: str
    level: int = 0  # of a heading, from 1; 0 for any other text
    anchors: tuple[str, ...] = ()  # the ids that links may point at
    gap: int = 1  # the blank lines above it
    is_link: bool = False  # it leads elsewhere in the book, as a line of the contents does
    is_verse: bool = False
    follows_scene_break: bool = False
    chapter: str = ""  # the title of the chapter that it opens
    matter: str = ""  # a name for the front or back matter that it belongs to

    @property
    def line(self) -> str:
        """The text on one line, without the underscores that stand for italics."""
        return " ".join(self.text.replace("_", "").split())

    @property
    def first_line(self) -> str:
        return " ".join(self.text.strip().partition("\n")[0].replace("_", "").split())

    @property
    def is_set_apart(self) -> bool:
        return self.gap >= MIN_WIDE_GAP


@dataclass(frozen=True)
class OutlineEntry:
    """A line of a book's table of contents."""

    title: str
    anchor: str
    depth: int  # from 0


def is_prose(paragraph: Paragraph) -> bool:
    """Return whether a paragraph has sentences, as opposed to being a title, a name or a line of a list."""
    if paragraph.level or paragraph.is_link:
        return False
    opening = paragraph.text[:400]
    words = len(LOWER_CASE_WORD.findall(opening))
    if words >= 5 * MIN_PROSE_WORDS or CASELESS_SENTENCE.search(opening):
        return True
    is_wordy = words >= min(MIN_PROSE_WORDS, max(len(CAPITALISED_WORD.findall(opening)), 1))
    return ends_sentence(paragraph.text) and (is_wordy or bool(SPEECH_START.match(opening)))


def ends_sentence(text: str) -> bool:
    """Return whether the text ends in the punctuation of a sentence or a clause."""
    return bool(SENTENCE_END.search(text[-10:]))


def check_length(characters: int, name: str) -> None:
    if characters > MAX_TEXT_CHARS:
        raise InputError(f"{name} is over the limit of {MAX_TEXT_CHARS:,} characters; narrate it in parts.")
