"""Reading plays as they are published, where "LANE.  Yes, sir." is a speech and "[Exit.]" is a direction."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, zip_longest

import regex

from studio.documents.manuscript import NARRATOR, TextBlock
from studio.documents.numbering import MAX_HEADING_CHARS, parse_numbering
from studio.documents.paragraphs import Paragraph, ends_sentence
from studio.documents.speakers import is_heading, is_person, speaker_key
from studio.documents.vocabulary import ACT_WORDS
from studio.text.pauses import PAUSE

TITLE = r"(?i:mrs?|ms|dr|st|mme|mlle|m|sr|sra|hr|capt|col|rev)\."
NAME_WORD = r"(?:\p{Lu}(?:[\p{L}\p{M}'’]|-(?=\p{L})){1,20}|\d(?:st|nd|rd|th|ST|ND|RD|TH)?)"
NAME = rf"(?:{TITLE} |A )?+{NAME_WORD}(?: (?:(?:and|of|de|von|the|und|et|y|&) )?(?:{TITLE} )?+{NAME_WORD}){{0,3}}"
BRACKETED = r"\[[^\[\]]{1,2000}\]"
PARENTHESISED = r"\([^()]{1,2000}\)"
LABEL = regex.compile(
    rf"\h{{0,40}}[_=*]{{0,2}}(?P<name>{NAME})[_=*]{{0,2}}(?:,?\s?(?P<direction>{BRACKETED}|{PARENTHESISED}))?"
    r"(?P<mark>\.(?:—|--)?|:|\h\||(?<=\.[\])])|(?=\h{0,9}(?:\n|$)))[_=*]{0,2}(?:\s+|$|(?<=[—-]))"
)
UNCLOSED = r"\[[^\[\]]{1,2000}$"  # printers leave the bracket of "[Exit." open
DIRECTION = regex.compile(rf"({BRACKETED}|{UNCLOSED}|_?\(_[^()]{{1,2000}}\)|_\([^()]{{1,2000}}\)_)[._]*")
DIRECTION_IN_ANY_BRACKETS = regex.compile(rf"({BRACKETED}|{UNCLOSED}|{PARENTHESISED})[._]*")
UNBRACKETED_DIRECTION = regex.compile(
    r"(?s)\s*(?:(?:Enter|Re-enter|Exit|Exeunt) \p{Lu}.*|Exeunt.*|Exit\.|_[^_]+_\W*|\P{Ll}+)"
)
MIN_SPEECH_SHARE = 0.4  # of a play's paragraphs, other than its directions
MIN_UNMARKED_SPEECHES = 20  # where neither capitals, acts nor directions show that the text is a play


def find_characters(paragraphs: Sequence[Paragraph]) -> tuple[str, ...]:
    """Return the names that head the speeches of a play, and none for any other text."""
    body = [paragraph for paragraph in paragraphs if not paragraph.matter]
    first_act = next((index for index, paragraph in enumerate(body) if _opens_act(paragraph)), None)
    has_acts = first_act is not None
    body = body[first_act:]
    labels = list(_find_speech_labels(body))
    min_speeches = MIN_SPEECH_SHARE * sum(not _is_only_a_direction(paragraph.text) for paragraph in body)
    if len(labels) < min_speeches:
        return ()
    labels = [label for label in labels if _may_be_name(label, has_acts)]
    names = _choose_names(labels)
    speeches = [label for label in labels if label["name"] in names]
    turns = len(list(groupby(label["name"] for label in speeches)))
    takes_turns = turns > len(names) and turns >= len(speeches) / 2
    if len(names) < 2 or len(speeches) < min_speeches or not (takes_turns or has_acts):
        return ()
    return tuple(names) if has_acts or _is_plainly_a_play(speeches, body) else ()


def _is_only_a_direction(text: str) -> bool:
    return text.isupper() or bool(DIRECTION.fullmatch(text.strip()))


def _opens_act(paragraph: Paragraph) -> bool:
    numbering = parse_numbering(paragraph.first_line) if len(paragraph.text) <= MAX_HEADING_CHARS else None
    return bool(numbering and numbering.word in ACT_WORDS)


def _find_speech_labels(body: Sequence[Paragraph]) -> Iterator[regex.Match[str]]:
    """Yield the labels. A name that stands alone has a speech below it, which "CURTAIN" has not."""
    follows_name = False
    for paragraph, below in zip_longest(body, body[1:]):
        labels = [] if paragraph.level or follows_name else list(_find_labels(paragraph.text))
        follows_name = bool(labels) and labels[-1].end() == len(paragraph.text) and not labels[-1]["direction"]
        if follows_name and not (below and _may_be_speech(below)):
            del labels[-1]
            follows_name = False
        yield from labels


def _may_be_speech(paragraph: Paragraph) -> bool:
    label = LABEL.match(paragraph.text)
    is_labelled = label and (label["name"].isupper() or "|" in label["mark"])
    return not (paragraph.level or is_labelled or paragraph.text.isupper() or _opens_act(paragraph))


def _choose_names(labels: Sequence[regex.Match[str]]) -> dict[str, None]:
    """Return the names that are set as most are, in their order. The others are the first words of speeches."""
    in_capitals = 2 * sum(label["name"].isupper() for label in labels) > len(labels)
    in_tables = 2 * sum("|" in label["mark"] for label in labels) > len(labels)
    if in_tables:
        return dict.fromkeys(label["name"] for label in labels if "|" in label["mark"])
    counts = Counter(label["name"] for label in labels)
    if in_capitals:
        return dict.fromkeys(name for name in counts if name.isupper())
    cast = {name for name, count in counts.items() if count > 1}
    return dict.fromkeys(name for name in counts if _is_person_or_cast(name, cast))


def _is_plainly_a_play(speeches: Sequence[regex.Match[str]], body: Sequence[Paragraph]) -> bool:
    """Return whether labelled paragraphs with no acts are a play's, and not those of a glossary or a list."""
    names = {label["name"] for label in speeches}
    has_directions = any(DIRECTION.search(paragraph.text) for paragraph in body)
    converses = sum(bool(regex.search("[?!]", paragraph.text)) for paragraph in body) >= len(speeches) / 10
    are_people = sum(is_person(speaker_key(name)) for name in names) > 1
    is_long = len(speeches) >= MIN_UNMARKED_SPEECHES and len(names) < len(speeches) / 5
    if all(map(str.isupper, names)):
        return has_directions or converses or are_people
    return (is_long and converses) or (are_people and has_directions)


def _may_be_name(label: regex.Match[str], has_acts: bool) -> bool:
    """Return whether a label may be a character's. Without acts, names before colons are left to `speakers`."""
    key = speaker_key(label["name"])
    if (label["mark"] == ":" and not has_acts) or ((numbering := parse_numbering(label["name"])) and numbering.level):
        return False
    is_number = numbering and not numbering.word
    return not is_number and key.partition(" ")[0] not in ACT_WORDS and (is_person(key) or not is_heading(key))


def _is_person_or_cast(name: str, cast: Collection[str]) -> bool:
    together = regex.split(r"(?i) (?:and|und|et|y|&) ", name)
    return name in cast or is_person(speaker_key(name)) or all(one in cast for one in together)


def _find_labels(text: str) -> Iterator[regex.Match[str]]:
    """Yield the labels at the start of a paragraph and, where no blank line parts the speeches, of its lines."""
    if first := LABEL.match(text):
        yield first
    if not (first or text.lstrip()[:1] in "[("):
        return
    end = first.end() if first else 0
    for line_end in regex.finditer("\n", text):
        start = line_end.end()
        is_new = start > end and (ends_sentence(text[max(start - 10, 0) : start]) or text[start - 2] in "])")
        if is_new and (label := LABEL.match(text, start)) and label["name"].isupper():
            end = label.end()
            yield label


def split_into_speeches(blocks: Sequence[TextBlock], characters: Collection[str]) -> tuple[TextBlock, ...]:
    """Split a play's blocks into its characters' speeches, without their names, and the narrator's directions."""
    text = "".join(block.text for block in blocks if not block.is_matter)
    directions = DIRECTION_IN_ANY_BRACKETS if text.count("(") > text.count("[") else DIRECTION
    names = set(characters)
    spellings = {NARRATOR: NARRATOR}
    parts = []
    speaker = NARRATOR
    for block in blocks:
        if block.is_heading or block.is_matter or block.chapter:
            speaker = NARRATOR
            parts.append(block)
            continue
        own_parts = []
        for name, words in _split_at_names(block.text, names):
            if name:
                speaker = spellings.setdefault(speaker_key(name), name)
            is_direction = not name and bool(UNBRACKETED_DIRECTION.fullmatch(words)) and not _is_shout(words)
            for number, part in enumerate([words] if is_direction else _split_at_directions(words, directions)):
                if any(map(str.isalnum, part)):
                    is_spoken = not (is_direction or number % 2)
                    own = replace(block, text=part.strip(), speaker=speaker if is_spoken else NARRATOR)
                    own_parts.append(replace(own, is_direction=not is_spoken, is_verse=block.is_verse and is_spoken))
        parts += own_parts[:1] + [replace(part, break_before="none") for part in own_parts[1:]]
    return tuple(parts)


def _is_shout(words: str) -> bool:
    return words.rstrip()[-1:] in ("!", "?")


def _split_at_names(text: str, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each name and the words after it. The text before the first name has an empty one."""
    name, opening, start = "", "", 0
    for label in _find_labels(text):
        if label["name"] in names:
            yield name, opening + text[start : label.start()]
            direction = label["direction"]
            name, opening, start = label["name"], f"[{direction[1:-1]}] " if direction else "", label.end()
    yield name, opening + text[start:]


def _split_at_directions(words: str, directions: regex.Pattern[str]) -> list[str]:
    """Return speech and directions by turns, beginning with speech. A mark for a pause is part of the speech."""
    parts, start = [], 0
    for found in directions.finditer(words):
        if not PAUSE.fullmatch(found[1]):
            parts += [words[start : found.start()], found[1].strip("[]()_ ")]
            start = found.end()
    return [*parts, words[start:]]
