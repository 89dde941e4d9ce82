"""This module adds --captions to the commands that speak, and to those whose models can time a song's lines."""

import os
from collections.abc import Sequence
from inspect import Parameter
from pathlib import Path
from typing import Annotated

import typer

from studio.catalog.cards import Card, cards_for
from studio.core.errors import InputError, StudioError
from studio.core.files import require_writable, write_atomically
from studio.core.tasks import SPEAK
from studio.documents.captions import LYRICS_SUFFIXES, check_caption_suffix
from studio.jobs.model_choice import list_models
from studio.jobs.resolve import ResolvedRecipe
from studio.library.lyric_files import encode_timed_lyrics
from studio.library.take import Take

CAPTIONS_FLAG = "captions"


def caption_flags(task: str) -> list[Parameter]:
    """Return the flag for a task's command, or nothing if no model times that task's lyrics."""
    if task == SPEAK.name:
        help_text = "Also save the words with their times, as .lrc, .srt or .vtt."
    elif cards := _timing_cards(task):
        help_text = f"{', '.join(card.id for card in cards)}: Also save each line's time, as .lrc, .srt or .vtt."
    else:
        return []
    annotation = Annotated[Path | None, typer.Option(metavar="FILE", help=help_text)]
    return [Parameter(CAPTIONS_FLAG, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)]


def check_captions(path: Path, resolved: ResolvedRecipe, output: Path | None, inputs: Sequence[Path]) -> None:
    """Refuse captions that the take will not have, or that cannot be written to this path."""
    check_caption_suffix(path, LYRICS_SUFFIXES)
    if resolved.task == SPEAK.name:
        if resolved.raw:
            raise InputError("--raw gives the model's own output, whose words are not timed; leave one of them out.")
    elif not resolved.options.TIMES_LYRICS:
        models = list_models(_timing_cards(resolved.task))
        raise InputError(f"{resolved.card.name} cannot time its lyrics; leave out --captions, or use --model {models}.")
    if not resolved.options.words():
        raise InputError("This song has no words to time; give it lyrics, or leave out --captions.")
    if output and os.path.realpath(output) == os.path.realpath(path):
        raise InputError(f"{output} and {path} are the same file; give one of them another name.")
    require_writable(path, inputs)


def write_captions(path: Path, take: Take) -> None:
    try:
        write_atomically(path, encode_timed_lyrics(take, path.suffix.lower()))
    except StudioError as error:
        raise error.with_note(f"the take is safe at {take.path}") from error


def _timing_cards(task: str) -> list[Card]:
    return [card for card in cards_for(task) if card.options(task).TIMES_LYRICS]
