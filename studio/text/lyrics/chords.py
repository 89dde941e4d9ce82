"""This module removes what a sheet holds for its players: chords, tablature and settings such as the capo."""

from collections.abc import Iterator
from enum import Enum, auto

import regex

from studio.text.lyrics.chordpro import SECTION_END
from studio.text.lyrics.headings import parse_heading, split_repeat

QUALITY = (
    r"(?:maj|Maj|min|dim|aug|m|M(?=\d)|[+°ºøΔ])?"
    r"(?:(?:maj|M|sus|add|dim|[#b♯♭+/-])?(?:1[13]|69|[24-79])[M+]?|sus|alt|\((?:maj|sus|add|no|[#b+,/\d-]){1,8}\)){0,4}"
)
LETTER = "[A-H][#b♯♭]?"
SYLLABLE = "(?:Do|R[eé]|Mi|Fa|Sol|La|Si|DO|RE|MI|FA|SOL|LA|SI)[#b♯♭]?"
LETTER_CHORD = rf"(?:{LETTER}{QUALITY}(?:/{LETTER})?\*?|N\.C\.?|NC|N/C)"
CHORD = rf"(?:{SYLLABLE}{QUALITY}(?:/{SYLLABLE})?|{LETTER_CHORD})"

IN_BRACKETS = regex.compile(rf"\[ ?(?:{CHORD}(?:[ |-]{{1,3}}{CHORD}){{0,15}}|[|:/.%]{{1,3}}|\*[^\[\]]{{1,40}}) ?\]")
IN_PARENTHESES = regex.compile(rf"\(({LETTER_CHORD})\)")
WIDELY_SPACED = regex.compile(
    rf"^(?=[ \t\xa0]*+{LETTER_CHORD}(?:(?:[ \xa0]{{3,}}+|\t++){LETTER_CHORD})++ *+\r?$)", regex.M
)
CHORD_LINE_PART = regex.compile(
    rf"(?:[ |:/,%~>()\[\]–—-]|(?<!\w)\.)++|(?P<chord>{CHORD})(?![\w#♯♭+°'])|[x×]\d\d?|\d\d?x"
)
PLAIN_NOTE = regex.compile(rf"[A-H]|Am|Em|Hm|Ab|Amin|NC|[A-H][24]|{SYLLABLE}m?")
# Chords that are also words, and words that a song may spell out with the letters of chords.
WORDS = {"A", "Am", "Amin", "Ab", "E", "Em", "Hm", "B4", "NC"}
SPELLED = regex.compile("ABBA|ACDC|ACE|AGE|BABE|BAD|BAG|BED|BEEF|BEG|CAB|CAFE|CAGE|DAD|DEAD|EDGE|EGG|FACE|FADE|FED")
HYPHENATED = regex.compile("[A-H](?:-[A-H])++")
ALPHABET = "ABCDEFGH"

# With no fret or bar line, letters side by side are a word, as in "--ooh--".
STAVE = regex.compile(
    r"(?=.*--)(?:[A-Ha-h][#b]? ?)?(?:(?=.*[\d|])|(?!.*[a-z]{2}))(?:[|:]|--)[-\d|:hpbrsxXvt/\\~^()<>*.=o ]{5,}+"
)
FINGERING = regex.compile(rf"(?:{LETTER_CHORD} ?[:=-]? ?[\[(]?[\dxX](?:[- ]?[\dxX]){{5}}[\])]?,? ?)++")
SETTING = regex.compile(
    rf"""[\[(]?(?:
        (?i:capo:?\ (?:on\ )?(?:fret\ )?(?:\d\d?(?:st|nd|rd|th)?|[ivx]{{1,4}}|none|no\ capo)(?:\ fret)?|no\ capo)
        | (?i:key|tom|tonalidad|tonart):\ {CHORD}(?i:\ major|\ minor)?
        | (?i:tuning:\ (?:standard|drop|open|half|(?:[a-g][\#b]?\ ?){{6}}).{{0,40}}|standard\ tuning)
        | (?i:(?:tempo|bpm):\ \d{{2,3}}(?:\ ?bpm)?|time(?:\ signature)?:\ \d\d?/\d)
        | (?i:difficulty:\ (?:absolute\ beginner|beginner|novice|intermediate|advanced))
        | (?i:strumming(?:\ pattern)?:[-\ dux↓↑,]*+)
        | (?i:chords(?:\ used)?):(?:,?\ {CHORD})*+
    )[\])]?$""",
    regex.VERBOSE,
)


class LineKind(Enum):
    """What a line is, as far as the line alone can tell."""

    CHORDS = auto()
    CHORDS_OR_WORDS = auto()
    WORDS = auto()
    OTHER = auto()  # a blank line or a heading


def mark_spaced_chords(text: str) -> str:
    """Put a bar line before chords that are spread over a line, since the spaces that show them will be tidied."""
    return WIDELY_SPACED.sub("|", text)


def strip_chords(lines: list[str]) -> list[str]:
    """Return the lines without chords. Those that may be words, such as "A", go only where a chord would stand."""
    lines = list(_strip_inline_chords(lines))
    kinds = [_classify(line) for line in lines]
    doubtful = [line for line, kind in zip(lines, kinds, strict=True) if kind is LineKind.CHORDS_OR_WORDS]
    first_chords = [_chords_of(line)[0] for line in doubtful if len(_chords_of(line)) == 1]
    is_chord_sheet = LineKind.CHORDS in kinds or not _may_be_words(first_chords)
    uses_syllables = any(
        kind is LineKind.CHORDS and regex.search(SYLLABLE, line) for line, kind in zip(lines, kinds, strict=True)
    )

    kept = []
    padded = [LineKind.OTHER, *kinds, LineKind.OTHER]
    for line, above, kind, below in zip(lines, padded, kinds, padded[2:], strict=False):
        if kind is LineKind.CHORDS_OR_WORDS and is_chord_sheet and (uses_syllables or not regex.search(SYLLABLE, line)):
            is_above_words = below is LineKind.WORDS and above is not LineKind.CHORDS
            if is_above_words or regex.fullmatch("[BCDFG]", line):
                continue
        if kind is not LineKind.CHORDS:
            kept.append(line)
    return kept


def _strip_inline_chords(lines: list[str]) -> Iterator[str]:
    """Remove the chords among a line's words or after its heading, and any line that only a player needs."""
    in_parentheses = [chord for line in lines for chord in IN_PARENTHESES.findall(line)]
    strips_parentheses = not _may_be_words(list(dict.fromkeys(in_parentheses)))
    for line in lines:
        if SETTING.match(line) or STAVE.fullmatch(line) or FINGERING.fullmatch(line):
            continue
        words = IN_BRACKETS.sub("", line)
        words = " ".join((IN_PARENTHESES.sub("", words) if strips_parentheses else words).split())
        if words != line and not split_repeat(words)[0].strip("|:/.,%-– "):
            continue  # its repeat mark, if any, was for the chords
        heading = parse_heading(words)
        if heading and (chords := _chords_of(heading.rest)) and (len(chords) > 1 or chords[0] not in WORDS):
            is_sung = _classify(heading.rest) is not LineKind.CHORDS and regex.search(SYLLABLE, heading.rest)
            words = words if is_sung else words.removesuffix(heading.rest).strip()
        yield words


def _classify(line: str) -> LineKind:
    if not line or line == SECTION_END or parse_heading(line):
        return LineKind.OTHER
    if not (chords := _chords_of(line)):
        return LineKind.WORDS
    is_doubtful = HYPHENATED.fullmatch(line) or ("|" not in line and _may_be_words(chords))
    return LineKind.CHORDS_OR_WORDS if is_doubtful else LineKind.CHORDS


def _chords_of(line: str) -> list[str]:
    """Return the chords of a line that holds only chords, bar lines and repeat marks, and otherwise nothing."""
    chords = []
    position = 0
    while part := CHORD_LINE_PART.match(line, position):
        chords += part.captures("chord")
        position = part.end()
    return chords if position == len(line) else []


def _may_be_words(chords: list[str]) -> bool:
    """Tell whether chords could be sung, as are "Am", "A B C", "B-A-D" and "Do Re Mi"."""
    if not all(PLAIN_NOTE.fullmatch(chord) for chord in chords):
        return False
    different = set(chords)
    if len(different) < 2:
        return True
    if any(regex.match(SYLLABLE, chord) for chord in different):
        return not any(chord.endswith("m") for chord in different)
    letters = "".join(chords)
    is_wordlike = different <= WORDS and different != {"Am", "Em"}
    return is_wordlike or letters in ALPHABET or bool(SPELLED.fullmatch(letters))
