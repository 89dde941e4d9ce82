"""The text of a narration, in a form that does not depend on the file that it came from.

`Manuscript`, `TextBlock` and `CueTiming` are saved with each narration, so their field names are a stored format.
"""

from dataclasses import dataclass
from typing import Literal

import regex

NARRATOR = ""  # the speaker of any text that has no named speaker
DIALOGUE = "Dialogue"  # the speaker of a story's quoted speech, if the user gives that a voice
UNSPACED_RUN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]+")

Break = Literal["none", "paragraph", "scene"]


@dataclass(frozen=True)
class CueTiming:
    """The number of a subtitle cue, and the times between which it is shown."""

    number: str  # as written in the file; WebVTT also allows a name
    start_s: float
    end_s: float


@dataclass(frozen=True)
class TextBlock:
    """One unit of a manuscript: a paragraph, a heading, a speaker's turn or a subtitle cue."""

    text: str  # as it was written, with any marks for pauses
    speaker: str = NARRATOR
    chapter: str = ""  # a chapter's title, on the block that opens the chapter
    is_heading: bool = False
    timing: CueTiming | None = None
    is_matter: bool = False  # it belongs to the front or back matter, which is left out by default
    is_verse: bool = False  # it is a stanza, whose line ends are heard
    is_direction: bool = False  # it is a play's stage direction
    has_numeral: bool = False  # it is a heading whose Roman numeral is said as a number
    break_before: Break = "paragraph"  # "none" if it carries on a paragraph in another voice


@dataclass(frozen=True)
class Manuscript:
    """A book, script or subtitle file that has been read into blocks of text, ready to be narrated."""

    blocks: tuple[TextBlock, ...]
    title: str = ""
    author: str = ""
    cautions: tuple[str, ...] = ()  # warnings from reading the file
    year: str = ""
    language: str = ""  # the ISO 639 code that the file states
    characters: tuple[str, ...] = ()  # of a play, whose speeches begin with these names and a full stop

    def speakers(self) -> list[str]:
        """Return the speakers in the order in which they first speak."""
        return list(dict.fromkeys(block.speaker for block in self.blocks))


def count_words(text: str) -> int:
    """Count the words of a text. In Chinese and Japanese, each character counts as one."""
    if text.isascii():
        return len(text.split())
    spaced = UNSPACED_RUN.sub("", text)
    return len(spaced.split()) + len(text) - len(spaced)
