"""This module applies the user's choice of chapters to a manuscript, and finds those chapters in the script."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from studio.core.errors import InputError
from studio.documents.chapters import list_chapters, parse_chapter_numbers, select_chapters
from studio.documents.manuscript import Manuscript, TextBlock
from studio.library.narration_records import NarrationOptions
from studio.narration.script import NarrationScript, ScriptChapter


@dataclass(frozen=True)
class ChapterSelection:
    """The blocks of the chosen chapters, and the position of each chapter in the book.

    A position counts the whole body and the chosen matter in reading order, so that chapters which are narrated in
    several runs are numbered as they would be in one.
    """

    blocks: dict[str, TextBlock]  # by their keys
    positions: dict[str, int]  # of each block's chapter, from 1
    count: int  # the last position
    left_out: tuple[str, ...]  # the titles of the front and back matter that was not chosen

    def divide(self, script: NarrationScript) -> NarrationScript:
        """Return a script of these blocks with its chapters. One that has no heading takes the script's title."""
        chapters = []
        start = 0
        for position, group in groupby(script.lines, lambda line: self.positions[line.block]):
            lines = list(group)
            title = next((line.chapter for line in lines if line.chapter), script.title)
            chapters.append(ScriptChapter(position, title, range(start, start + len(lines))))
            start += len(lines)
        return replace(script, chapters=tuple(chapters), chapter_count=self.count, left_out=self.left_out)


def choose_chapters(
    manuscript: Manuscript, blocks: Mapping[str, TextBlock], options: NarrationOptions
) -> ChapterSelection:
    """Return the chapters that the options choose, with their new titles. `blocks` are the manuscript's, by key."""
    chapters = list_chapters(manuscript)
    numbers = parse_chapter_numbers(options.chapters, chapters)
    if unknown := options.chapter_titles.keys() - {chapter.number for chapter in chapters}:
        raise InputError(f"The text has no chapter {min(unknown)} to rename; choose from 1 to {len(chapters)}.")
    keys = list(blocks)
    selected = select_chapters(manuscript, numbers, options.chapter_titles)
    counted = [chapter for chapter in chapters if chapter.number in numbers or not chapter.is_matter]
    counted.sort(key=lambda chapter: chapter.blocks.start)
    return ChapterSelection(
        blocks={keys[index]: block for index, block in selected.items()},
        positions={keys[index]: position for position, chapter in enumerate(counted, 1) for index in chapter.blocks},
        count=len(counted),
        left_out=tuple(chapter.title for chapter in chapters if chapter.is_matter and chapter.number not in numbers),
    )
