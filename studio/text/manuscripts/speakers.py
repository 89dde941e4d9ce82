"""Scripts: lines that begin with the name of whoever says them.

A speaker's name is not read aloud, so a label is taken for one only if the user says so or the text leaves no doubt.
"""

import tomllib
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path

import regex
from babel.dates import get_day_names, get_month_names

from studio.text.manuscripts.manuscript import NARRATOR, Block
from studio.text.manuscripts.pauses import PAUSE

NAME = r"(?P<name>\p{L}[\p{L}\p{M}\d.'’_-]{0,24}(?:\h[\p{L}\d][\p{L}\p{M}\d.'’_-]{0,24}){0,2})"
DIRECTION = r"(?:\h?[(（][^()\n]{1,40}[)）])?"  # (whispering)
LABEL = regex.compile(
    rf"\h*(?:[-•]\h+)?[*_]{{0,2}}(?:\[{NAME}\][*_]{{0,2}}:?|{NAME}[*_]{{0,2}}{DIRECTION}\h?(?::(?!//|\d\d)|：))[*_]{{0,2}}\h*"
)
LEAST_SHARE = 0.4  # of a script's paragraphs, that have a name
LEAST_CONVERSATION = 0.2  # of a script's speeches, that ask, exclaim or address someone
WORDS = tomllib.loads(Path(__file__).with_name("labels.toml").read_text(encoding="utf-8"))
CONVERSATION = regex.compile(r"(?i)[?!？！我你您私僕]|\b\L<words>\b", words=WORDS["conversation"].split())
UNFINISHED_LINE = regex.compile(r"[\p{Ll},]\s*$")


def speaker_key(name: str) -> str:
    """ANN and Ann are one speaker, and so are Narrator and nobody."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().replace("’", "'").split())
    return NARRATOR if key == "narrator" else key


def with_speakers(blocks: Sequence[Block], names: Collection[str], is_script: bool) -> tuple[Block, ...]:
    """Split the blocks into turns. `names` are speakers in any text. Each speaker is spelled as they first were."""
    known, spellings = {speaker_key(name) for name in names}, {NARRATOR: NARRATOR}
    if is_script:
        found = {speaker_key(label["name"]) for block in blocks for label, _ in _labels(block)}
    else:
        found = _certain_speakers(blocks, known)
    turns, speaker = [], NARRATOR
    for block in blocks:
        if block.is_heading or block.timing or not found:  # else a speech may run on for paragraphs
            speaker = block.speaker
        chapter = block.chapter
        for name, text in [(None, block.text)] if block.is_heading else _turns(block.text, known | found):
            speaker = speaker if name is None else name
            if text.strip():
                spelled = spellings.setdefault(speaker_key(speaker), speaker)
                turns.append(replace(block, text=text, speaker=spelled, chapter=chapter))
                chapter = ""
    return tuple(turns)


def doubtful_names(blocks: Sequence[Block]) -> list[str]:
    """Return the labels that are left in a text which is laid out like a script, and may be one."""
    names = _possible_speeches(blocks)
    return list(dict.fromkeys(label["name"] for label, _ in names)) if _is_laid_out_as_script(blocks, names) else []


def _turns(text: str, speakers: Collection[str]) -> Iterator[tuple[str | None, str]]:
    name, lines = None, list[str]()
    for line in text.split("\n"):
        if (label := _label(line)) and speaker_key(label["name"]) in speakers:
            yield name, "\n".join(lines)
            name, lines = " ".join(label["name"].split()), [line[label.end() :]]
        else:
            lines.append(line)
    yield name, "\n".join(lines)


def _label(line: str) -> regex.Match[str] | None:
    """A name is one word, or has a capital or a number at its end: "He said this:" is none."""
    if not (":" in line or "：" in line or "[" in line):  # far quicker than the pattern, and most lines of a book
        return None
    if not (label := LABEL.match(line)) or PAUSE.match(line.lstrip()):
        return None
    *first, last = label["name"].split()
    is_a_sound = "[" in label[0] and label["name"].islower()  # [laughter]
    return None if is_a_sound or (first and last[0].islower()) else label


def _labels(block: Block) -> Iterator[tuple[regex.Match[str], str]]:
    """Yield each label in the block, with the line above it."""
    lines = [] if block.is_heading else block.text.split("\n")
    for above, line in zip(["", *lines], lines, strict=False):
        if label := _label(line):
            yield label, above


def _possible_speeches(blocks: Sequence[Block]) -> list[tuple[regex.Match[str], str]]:
    """Return each label that could be a name, with the rest of its line.

    One that occurs only once must also begin a sentence, and be followed by another.
    """
    labels = [(label, above) for block in blocks for label, above in _labels(block) if not _is_heading(label["name"])]
    counts = Counter(speaker_key(label["name"]) for label, _ in labels)
    return [
        (label, label.string[label.end() :])
        for label, above in labels
        if counts[speaker_key(label["name"])] > 1
        or not (_runs_on(label) or (UNFINISHED_LINE.search(above) and not _label(above)))
    ]


def _certain_speakers(blocks: Sequence[Block], known: Collection[str]) -> set[str]:
    """Return the speakers of a text that is a script beyond doubt, and none for any other.

    Either the user has named one of them, or they take turns and talk as people do.
    """
    speeches = _possible_speeches(blocks)
    if not _is_laid_out_as_script(blocks, speeches):
        return set()
    names = [speaker_key(label["name"]) for label, _ in speeches]
    takes_turns = len(list(groupby(names))) > len(set(names))
    converses = sum(bool(CONVERSATION.search(words)) for _, words in speeches) >= LEAST_CONVERSATION * len(names)
    is_a_list = sum(_runs_on(label) for label, _ in speeches) > len(names) / 2
    is_certain = any(name in known for name in names) or (takes_turns and converses and not is_a_list)
    return set(names) if is_certain else set()


def _is_laid_out_as_script(blocks: Sequence[Block], speeches: Sequence[tuple[regex.Match[str], str]]) -> bool:
    """Tell whether two names or more begin much of the text."""
    if len({speaker_key(label["name"]) for label, _ in speeches}) < 2:
        return False
    unnamed = sum(
        not (block.is_heading or any(_labels(block)) or PAUSE.fullmatch(block.text.strip())) for block in blocks
    )
    return len(speeches) >= LEAST_SHARE * (len(speeches) + unnamed)


def _runs_on(label: regex.Match[str]) -> bool:
    """Tell whether the label and what follows it read as one sentence, as "Parking: free" does."""
    return label["name"][0].isupper() and bool(regex.match(r"\p{Ll}", label.string, pos=label.end()))


def _is_heading(name: str) -> bool:
    """Tell whether a label is like "Warning", "Step 2" or "Monday"."""
    words = regex.sub(r"[\d.\s]+$", "", speaker_key(name)).split()
    return bool(words) and words[-1] in _heading_words()


@cache
def _heading_words() -> set[str]:
    calendars = [
        names("wide", "stand-alone", code)
        for code in WORDS["calendars"].split()
        for names in (get_day_names, get_month_names)
    ]
    dates = {name.casefold() for calendar in calendars for name in calendar.values()}
    return {*WORDS["headings"].split(), *dates} - set(WORDS["people"].split())
