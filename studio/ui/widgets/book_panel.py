"""This module builds the Narration tab's list of chapters, with the book's title, author, narrator and cover."""

from itertools import groupby
from typing import Any

import gradio as gr
from pydantic import BaseModel, ValidationError

from studio.audio.pictures import MAX_PICTURE_BYTES
from studio.core.errors import InputError
from studio.documents.chapters import Chapter, list_chapters
from studio.documents.manuscript import Manuscript
from studio.library.export_options import MAX_TAG_CHARS
from studio.library.narration_records import digest
from studio.ui.rendering import render, static_html

MAX_ROWS = 2000  # any further chapter is read or left out as it is by default


class BookChoices(BaseModel):
    """What the user has changed in the panel, as `book.js` writes it."""

    book: str = ""  # the key of the opened file that the details are for; empty for a typed text
    title: str = ""
    author: str = ""
    narrator: str = ""
    cover: str = ""  # its key among the opened files
    outline: str = ""  # a digest of the chapters that the numbers below refer to
    toggled: set[int] = set()  # the chapters that were unticked, and the matter that was ticked
    titles: dict[int, str] = {}

    def includes(self, chapter: Chapter) -> bool:
        return chapter.is_matter == (chapter.number in self.toggled)


class BookPanel:
    """Lists a text's chapters with ticks and titles that can be changed, and the details that go into the tags.

    It is plain HTML beside one hidden text box, since a Gradio control for each chapter would make the page slow.
    """

    def __init__(self) -> None:
        self.choices = gr.Textbox("{}", visible=False)
        self.view = static_html(script="book.js", elem_id="narration-book")
        self.view.input(None, None, self.choices, js="() => window.bookChoices", trigger_mode="always_last")

    def render(self, key: str, manuscript: Manuscript, stored_choices: str = "{}") -> str:
        """Return the panel for a text. `key` is its key among the opened files, or empty if it was typed."""
        chapters = list_chapters(manuscript)
        return render(
            "narration_book",
            manuscript=manuscript,
            chapters=sorted(chapters[:MAX_ROWS], key=lambda chapter: chapter.blocks.start),
            unlisted=max(len(chapters) - MAX_ROWS, 0),
            choices=_parse_choices(stored_choices, key, chapters),
            max_chars=MAX_TAG_CHARS,
            max_picture_bytes=MAX_PICTURE_BYTES,
        )

    def read_options(self, key: str, manuscript: Manuscript, stored_choices: str) -> dict[str, Any]:
        """Return the options of a narration that the panel holds."""
        chapters = list_chapters(manuscript)
        choices = _parse_choices(stored_choices, key, chapters)
        options = choices.model_dump(include={"title", "author", "narrator"}) | {"chapter_titles": choices.titles}
        if choices.toggled:
            if not (numbers := [chapter.number for chapter in chapters if choices.includes(chapter)]):
                raise InputError("No chapter is ticked; tick those that you want to hear.")
            options["chapters"] = _format_ranges(numbers)
        return options

    def read_cover_key(self, key: str, stored_choices: str) -> str:
        """Return the key of the cover that the user has chosen for a text, if any."""
        return _parse_choices(stored_choices, key, []).cover


def _parse_choices(stored: str, key: str, chapters: list[Chapter]) -> BookChoices:
    """Return the stored choices, without those that were made for another text."""
    try:
        choices = BookChoices.model_validate_json(stored)
    except ValidationError:
        choices = BookChoices()
    if choices.book != key:
        choices = BookChoices(book=key)
    outline = digest([(chapter.title if len(chapters) > 1 else "", chapter.is_matter) for chapter in chapters])
    if choices.outline != outline:
        choices = choices.model_copy(update={"outline": outline, "toggled": set(), "titles": {}})
    return choices


def _format_ranges(numbers: list[int]) -> str:
    """Write rising numbers as "2-5,9"."""
    ranges = []
    for _, run in groupby(enumerate(numbers), lambda entry: entry[1] - entry[0]):
        first, *rest = (number for _, number in run)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(ranges)
