"""Which headings open chapters."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from studio.documents.manuscript import Block, Manuscript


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
        blocks.append(Block(part.text, chapter=" ".join(part.text.split()) * opens, is_heading=bool(part.level)))
    return Manuscript(tuple(blocks), title=" ".join(first.text.split()) * has_title)
