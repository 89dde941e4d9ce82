"""A manuscript: what is to be narrated, in blocks, whatever file it came from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

NARRATOR = ""  # the speaker of whatever nobody else says


@dataclass(frozen=True)
class CueTiming:
    number: str  # as the file has it
    start_s: float
    end_s: float


@dataclass(frozen=True)
class TextBlock:
    """A paragraph, a heading, a speaker's turn or a subtitle's cue."""

    text: str  # as it was written, with any marks for pauses
    speaker: str = NARRATOR
    chapter: str = ""  # the title of the chapter that it opens
    is_heading: bool = False
    timing: CueTiming | None = None


@dataclass(frozen=True)
class Manuscript:
    blocks: tuple[TextBlock, ...]
    title: str = ""
    author: str = ""
    cautions: tuple[str, ...] = ()

    def speakers(self) -> list[str]:
        """In the order in which they first speak."""
        return list(dict.fromkeys(block.speaker for block in self.blocks))


@dataclass(frozen=True)
class Part:
    text: str
    level: int = 0  # of a heading, from 1; 0 for any other text
    is_chapter: bool = False  # by its own words
    anchors: tuple[str, ...] = ()  # the ids that links may point at


def with_chapters(parts: Sequence[Part]) -> Manuscript:
    """Chapters are the highest level of heading that recurs. A lone heading above them, at the top, is the title."""
    counts = Counter(part.level for part in parts if part.level)
    level = min((level for level, count in counts.items() if count > 1), default=max(counts, default=0))
    first = parts[0] if parts else Part("")
    has_title = (
        first.level == 1
        and not first.is_chapter
        and sum(part.level == 1 and not part.is_chapter for part in parts) == 1
    )
    blocks = []
    for number, part in enumerate(parts):
        opens = part.is_chapter or (0 < part.level <= level and not (has_title and number == 0))
        blocks.append(TextBlock(part.text, chapter=" ".join(part.text.split()) * opens, is_heading=bool(part.level)))
    return Manuscript(tuple(blocks), title=" ".join(first.text.split()) * has_title)
