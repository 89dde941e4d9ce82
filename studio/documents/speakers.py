"""Finding the speakers of a script, whose lines begin with a label such as "Ann:".

A speaker's name is not read aloud, so a label is taken for a name only if the user says so or the text leaves no doubt.
"""

import tomllib
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, pairwise, takewhile
from pathlib import Path
from statistics import median

import regex
from babel import Locale
from babel.dates import get_day_names, get_month_names

from studio.documents.manuscript import NARRATOR, TextBlock
from studio.text.pauses import PAUSE

NAME = r"(?P<name>\p{L}[\p{L}\p{M}\d.'’_-]{0,24}(?:\h[\p{L}\d][\p{L}\p{M}\d.'’_-]{0,24}){0,2})"
STAGE_DIRECTION = r"(?:\h?[(（][^()\n]{1,40}[)）])?"  # (whispering)
LABEL = regex.compile(
    rf"\h*(?:[-•]\h+)?[*_]{{0,2}}(?:\[{NAME}\][*_]{{0,2}}:?|{NAME}[*_]{{0,2}}{STAGE_DIRECTION}\h?(?::(?!//|\d\d)|：))[*_]{{0,2}}\h*"
)
MIN_LABELLED_SHARE = 0.4  # of a script's paragraphs, that have a name
MIN_CONVERSATIONAL_SHARE = 0.2  # of a script's lines, that ask, exclaim or address someone
MIN_MEDIAN_WORDS = 3  # in a line, where nothing else tells a script from a list of people
WORDS = tomllib.loads(Path(__file__).with_name("labels.toml").read_text(encoding="utf-8"))
PEOPLE = {*WORDS["given_names"].split(), *WORDS["roles"].split()}
TITLES = set(WORDS["titles"].split())
CONVERSATION = regex.compile(r"(?i)[?!？！我你您私僕]|\b\L<words>\b", words=WORDS["conversation"].split())
QUESTION_OR_GREETING = regex.compile(r"(?i)[?？]|\b\L<words>\b", words=WORDS["greetings"].split())
UNFINISHED_LINE = regex.compile(r"[\p{Ll},]\s*$")


@dataclass(frozen=True)
class LabelledLine:
    """A line that begins with a label, which may or may not be a speaker's name."""

    name: str
    words: str
    starts_sentence: bool  # the line above it does not run on into it

    @property
    def key(self) -> str:
        return speaker_key(self.name)

    @property
    def runs_on(self) -> bool:
        """Whether the label and its words read as one sentence, as "Parking: free" does."""
        return self.name[0].isupper() and self.words[:1].islower()


def speaker_key(name: str) -> str:
    """Return the form in which names are compared. ANN and Ann are one speaker, and "Narrator" is the narrator."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().replace("’", "'").split())
    return NARRATOR if key == "narrator" else key


def split_into_turns(blocks: Sequence[TextBlock], names: Collection[str], is_script: bool) -> tuple[TextBlock, ...]:
    """Split the blocks into speakers' turns, without their labels.

    `names` count as speakers in any text. Each speaker keeps the spelling of their first label.
    """
    known = {speaker_key(name) for name in names}
    found = {line.key for line in _labelled_lines(blocks)} if is_script else _certain_speakers(blocks, known)
    spellings = {NARRATOR: NARRATOR}
    turns = []
    speaker = NARRATOR
    for block in blocks:
        if _is_unlabelled(block) or block.timing or not found:  # otherwise a turn may run on for several paragraphs
            speaker = block.speaker
        chapter = block.chapter
        for name, text in (
            [(None, block.text)] if _is_unlabelled(block) else _split_at_labels(block.text, known | found)
        ):
            if name is not None:
                speaker = name
            if text.strip():
                spelling = spellings.setdefault(speaker_key(speaker), speaker)
                turns.append(replace(block, text=text, speaker=spelling, chapter=chapter))
                chapter = ""
    return tuple(turns)


def find_doubtful_names(turns: Sequence[TextBlock]) -> list[str]:
    """Return the labels that may be names, but are left in a script or in a text that is laid out like one."""
    labelled_lines = _candidate_lines(turns)
    may_be_a_script = any(turn.speaker for turn in turns) or _is_laid_out_as_script(turns, labelled_lines)
    return list(dict.fromkeys(labelled.name for labelled in labelled_lines)) if may_be_a_script else []


def _is_unlabelled(block: TextBlock) -> bool:
    """Return whether a block is the narrator's whatever it begins with, as a heading and an imprint are."""
    return block.is_heading or block.is_matter


def _split_at_labels(text: str, speakers: Collection[str]) -> Iterator[tuple[str | None, str]]:
    """Yield each speaker's name and words. The text before the first label has None for a name."""
    name, lines = None, list[str]()
    for line in text.split("\n"):
        if (label := _match_label(line)) and speaker_key(label["name"]) in speakers:
            yield name, "\n".join(lines)
            name, lines = " ".join(label["name"].split()), [line[label.end() :]]
        else:
            lines.append(line)
    yield name, "\n".join(lines)


def _match_label(line: str) -> regex.Match[str] | None:
    """Match the label that begins a line.

    A label of several words must end in a capitalised word or a number, so "He said this:" is not one.
    """
    if not (":" in line or "：" in line or "[" in line):  # far quicker than the pattern, and most lines of a book
        return None
    if not (label := LABEL.match(line)) or PAUSE.match(line.lstrip()):
        return None
    *first, last = label["name"].split()
    is_a_sound = "[" in label[0] and label["name"].islower()  # [laughter]
    return None if is_a_sound or (first and last[0].islower()) else label


def _labelled_lines(blocks: Sequence[TextBlock]) -> Iterator[LabelledLine]:
    """Yield every label. Its words are the rest of its line or, if that is empty, the lines below it."""
    lines = [line for block in blocks if not _is_unlabelled(block) for line in ("", *block.text.split("\n"))]
    labels = [_match_label(line) for line in lines]
    for number, label in enumerate(labels):
        if label:
            below = takewhile(lambda later: not labels[later], range(number + 1, len(lines)))
            words = lines[number][label.end() :].strip() or " ".join(lines[later] for later in below).strip()
            starts_sentence = bool(labels[number - 1]) or not UNFINISHED_LINE.search(lines[number - 1])
            yield LabelledLine(label["name"], words, starts_sentence)


def _candidate_lines(blocks: Sequence[TextBlock], known: Collection[str] = ()) -> list[LabelledLine]:
    """Return the labelled lines, without those whose label is plainly part of the text."""

    def may_be_a_name(key: str) -> bool:
        return key in known or is_person(key) or not is_heading(key)

    def stands_as_a_name(line: LabelledLine) -> bool:
        return line.starts_sentence and (is_person(line.key) or not line.runs_on)

    lines = [line for line in _labelled_lines(blocks) if may_be_a_name(line.key)]
    counts = Counter(line.key for line in lines)
    return [line for line in lines if counts[line.key] > 1 or stands_as_a_name(line)]


def _certain_speakers(blocks: Sequence[TextBlock], known: Collection[str]) -> set[str]:
    """Return the speakers of a text that is a script beyond doubt, and none for any other."""
    lines = _candidate_lines(blocks, known)
    counts = Counter(line.key for line in lines)
    if not (_is_laid_out_as_script(blocks, lines) and (counts.keys() & known or _is_dialogue(lines))):
        return set()
    # Among speakers who recur, a label that occurs once may be "Moral:" or "[Applause]".
    speakers = {key for key, count in counts.items() if count > 1 or is_person(key)}
    return set(counts) if len(speakers) < 2 else speakers


def _is_laid_out_as_script(blocks: Sequence[TextBlock], lines: Sequence[LabelledLine]) -> bool:
    """Return whether two names or more begin much of the text."""
    if len({line.key for line in lines}) < 2:
        return False
    unnamed = sum(
        not (
            _is_unlabelled(block)
            or any(map(_match_label, block.text.split("\n")))
            or PAUSE.fullmatch(block.text.strip())
        )
        for block in blocks
    )
    return len(lines) >= MIN_LABELLED_SHARE * (len(lines) + unnamed)


def _is_dialogue(lines: Sequence[LabelledLine]) -> bool:
    """Return whether these are people talking. The fewer of the labels are known to be people's, the more it takes.

    Labels that merely take turns may be those of a list, such as "Symptoms:" and "Treatment:".
    """
    keys = [line.key for line in lines]
    people = set(filter(is_person, keys))
    is_a_list = sum(line.runs_on for line in lines) > len(lines) / 2
    takes_turns = len(list(groupby(keys))) > len(set(keys)) and not is_a_list
    personal = [line.key for line in lines if CONVERSATION.search(line.words)]
    converses = len(personal) >= MIN_CONVERSATIONAL_SHARE * len(lines)
    answered = {line.key for line, reply in pairwise(lines) if line.key != reply.key and _expects_reply(line)}
    if len(people) >= 2:
        has_sentences = median(len(line.words.split()) for line in lines) >= MIN_MEDIAN_WORDS
        return bool(answered & people) or (takes_turns and (converses or has_sentences))
    if people:
        return takes_turns and converses and (NARRATOR in people or bool(answered))
    # In a list of questions and answers, whoever asks does nothing else.
    asks_and_tells = any(line.key in answered and not _expects_reply(line) for line in lines)
    return takes_turns and converses and asks_and_tells and len(set(personal)) >= 2


def _expects_reply(line: LabelledLine) -> bool:
    return bool(QUESTION_OR_GREETING.search(line.words))


def is_person(key: str) -> bool:
    """Return whether a label is like "Ann", "Ann Lee", "Dr. Lee", "Host" or "Speaker 2"."""
    first, *rest = _words_of(key) or [""]
    return key == NARRATOR or (first in PEOPLE and not is_heading(" ".join(rest))) or (first in TITLES and bool(rest))


def is_heading(key: str) -> bool:
    """Return whether a label is like "Warning", "Step 2", "Monday" or "Spanish"."""
    return bool(words := _words_of(key)) and words[-1] in _heading_words()


def _words_of(key: str) -> list[str]:
    return [word.rstrip(".") for word in regex.sub(r"[\d.\s_]+$", "", key).split()]


@cache
def _heading_words() -> set[str]:
    """Return the words that head a line of prose: our own list, and the names of days, months and languages."""
    locales = [Locale(code) for code in WORDS["languages"].split()]
    names: list[str] = []
    for locale in locales:
        names += get_day_names("wide", "stand-alone", locale).values()
        names += get_month_names("wide", "stand-alone", locale).values()
        names += [locale.languages[other.language] for other in locales]
    return {*WORDS["headings"].split(), *map(str.casefold, names)} - set(WORDS["dates_that_are_names"].split())
