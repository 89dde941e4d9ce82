"""Sentence splitting, in any script and without knowing the language.

Each decision looks only a little way ahead and waits until that much has arrived, so the cuts are the same however the
text is delivered.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import regex

from studio.text.cleanup import INVISIBLE
from studio.text.passages import (
    BREATH_S,
    CJK,
    CLAUSE_S,
    ITEM_S,
    PARAGRAPH_S,
    SENTENCE_S,
    SOUTH_EAST_ASIAN,
    estimate_speech_s,
    has_words,
)
from studio.text.vocabulary import word_list

MAX_SENTENCE_CHARS = 600  # a longer sentence is cut, which also bounds what any later pattern has to search
LOOKAHEAD_CHARS = 12
MAX_TITLE_CHARS = 50
MIN_OPENING_S = 0.6
MIN_UNMARKED_OPENING_S = 2.0
MIN_UNMARKED_SENTENCE_CHARS = 40

CLOSERS = r"""[\p{Pe}\p{Pf}"'“‘«*_~`\p{Cf}]"""
NEWLINE = regex.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")
BOUNDARY = regex.compile(
    rf"""(?=[\p{{STerm}}…;*།។．\s])(?!\ [A-Za-z])(?:(?P<stop>[.!?…]++|(?<=\p{{Greek}}{{2}});){CLOSERS}*+
      (?:\[\^?\d{{1,3}}\]|[¹²³⁰⁴-⁹]|</\w{{1,6}}>|[ \xa0\u202f]»(?!\w)|\x1b\[[0-9;]*m|\x00)*+\s++
    | (?P<sure>[\p{{STerm}}།។--[.!?．﹒]]|[!?](?=[{CJK}])|(?<=[{CJK}])[.．](?=[{CJK}]))
      [\p{{STerm}}\p{{Pe}}\p{{Pf}}"*]*+\s*+
    | (?P<action>\*(?<=\p{{L}}\*)\ ++)
    | (?P<unmarked>(?<=[{SOUTH_EAST_ASIAN}])\s++(?=[{SOUTH_EAST_ASIAN}]))
    | (?<!\s)[^\S\n\r\v\f\x85\u2028\u2029]*+[\n\r\v\f\x85\u2028\u2029]\s*+)""",
    regex.V1 | regex.VERBOSE,
)
CLAUSE_END = rf"(?P<clause>(?<=[\p{{L}}\p{{M}}]{CLOSERS}{{0,3}})(?:[,;:،]{CLOSERS}*+\s++|[，；]\s*+))"
CONJUNCTION = rf"(?:{'|'.join(sorted(word_list('conjunctions')))})(?:\s|$)"
WORD_GAP = rf"(?P<gap>\ (?={CONJUNCTION})(?<=\p{{Ll}}{{2}}\ )(?<=^[^\[<$]*))"  # with no mark-up open before it
OPENING_BOUNDARY = regex.compile(
    rf"(?=[^A-Za-z])(?:{BOUNDARY.pattern} | {CLAUSE_END} | {WORD_GAP})", regex.V1 | regex.VERBOSE
)
# What a character does, as role play writes it: *sighs* or *Pulls out a chair*. Emphasis and titles look much the same.
ACTION = regex.compile(
    r"(?:\p{L}+ly )?(?P<verb>(?!(?i:always|perhaps|sometimes|\w+thing)\b)\p{L}{2,}(?:[^\Wsui]s|ing)\b)?[^\n]*"
)
ENDS_A_CLAUSE = regex.compile(r'(?r)(?:^|[.!?,\n])[\s"“”]*$')
NEXT_WORD = regex.compile(rf"\S{{0,{LOOKAHEAD_CHARS - 1}}}?[\s{CJK}]|\S{{{LOOKAHEAD_CHARS}}}")
LAST_WORD = regex.compile(r"(?r)[\p{L}\p{M}\d.]*(?:['’]\p{L}+)?$")
NOT_PART_OF_ABBREVIATION = regex.compile(r"^[\d.]*\.|^\d+(?=[ap]\.m)|^\w+(?=str$)")  # 5p.m., Hauptstr.
HEADING = regex.compile(r"\s*(?:#{1,6}\s|```|~~~|[-=*_]{3,}\s*$|第\w{1,5}[章节節回話](?:\s|$))")
ITEM = regex.compile(r"[\s>]*(?:[-*+•◦▪‣]\s|(?:\*\*)?\d{1,2}[.)]\**\s|[a-z]\)\s|\d{1,2}、|\||\[\^)")
LIST_NUMBER = regex.compile(r"[\s>#*]*(?:\d{1,2}|[IVXL]{1,7}(?<!\bL)|[a-z])")
TITLE = regex.compile(r"[\s*_]*(?:[\p{Lu}\d]\S* +(?:\p{Ll}{1,3} +){0,2}){0,6}[\p{Lu}\d]\S*(?<=[\w*])")
ENTRY = regex.compile(r"\s*(?:[^\s.!?]+ ){0,2}\p{L}{4,}")
INITIALS = regex.compile(r"(?:\p{L}{1,2}\.)+\p{L}|[\p{Lu}\p{Ll}]")
COMPASS_POINT = regex.compile(r"[NS][EW]\.?")  # as in an address
STREET = regex.compile(r"(?r)\S \p{Lu}\p{Ll}+ Dr$")
TAKEN_FOR_NAMES = {"A", "An", "Do", "He", "I", "No", "So", "Who"}
BEFORE_ORDINAL = regex.compile(r"(?r)(?<!\bI )\b(\p{L}+) (?:\d+\.(?:,| bis| und| oder) )*(?:\d{1,3}|1000)$")
SPACED_DATE = regex.compile(r"(?<!\d)\d\d?\. (?:0?[1-9]|1[0-2])\. \d{4}|(?i:\b(?:am|vom|den|zum)) \d\d?\. \d\d?\.$")
SHILLINGS_AND_PENCE = regex.compile(r"\d(?:s\. \d\d?[ ¼½¾]?d|l\. \d\d?s)\b")
NUMERAL = regex.compile(r"\d|(?:[IVX]{2,}|[VX])\b|I(?:,|\.(?!\.))")

# Where to cut what is too long, best first. Brackets may hold a pronunciation, so they are skipped.
CUT_POINTS = [
    (regex.compile(rf"\[[^\[\]]{{1,80}}\](*SKIP)(*F)|{cut}", regex.V1), pause_s)
    for cut, pause_s in {
        rf"(?:[;:؛،]|,(?!\s\d{{4}}\b)|\s[-–]){CLOSERS}*+\s++|(?:[，；：、—…]++|,(?=[{CJK}])){CLOSERS}*+\s*+": CLAUSE_S,
        r"(?<=[\p{Ll}\p{Lo}\p{M}]{2})\s++(?=[\p{Ll}\p{Lo}]{2})": BREATH_S,
        r"(?<=\S)\s++": BREATH_S,
        rf"(?=[{CJK}{SOUTH_EAST_ASIAN}])(?![เ-ไ])\X(?=\p{{Lo}})": BREATH_S,
        r"(?:(?<=\S{20})|(?=\S{20}))\X": BREATH_S,
    }.items()
]


@dataclass(frozen=True)
class TextPiece:
    """A sentence or part of one, as it was written, with the pause that follows it."""

    text: str
    pause_s: float

    def cut_near(self, position: int) -> tuple["TextPiece", "TextPiece"] | None:
        """Cut the piece in two at the best break near `position`, or return None if it has no break."""
        for pattern, pause_s in CUT_POINTS:
            if ends := [found.end() for found in pattern.finditer(self.text) if found.end() < len(self.text)]:
                end = min(ends, key=lambda end: abs(end - position))
                return TextPiece(self.text[:end], pause_s), TextPiece(self.text[end:], self.pause_s)
        return None


class SentenceSplitter:
    """Cuts arriving text into sentences. The first clause is a piece of its own, so that audio can start early."""

    def __init__(self, cuts_opening: bool = True) -> None:
        self._cuts_opening = cuts_opening
        self._text = ""
        self._searched = 0
        self._line = ""  # how the line began, if its first sentences have gone
        self._clause = ""  # how the sentence began, if its opening has gone
        self._in_opening = cuts_opening

    def feed(self, delta: str) -> Iterator[TextPiece]:
        """Add text, and yield the pieces that are complete."""
        for start in range(0, len(delta), MAX_SENTENCE_CHARS):
            self._text += delta[start : start + MAX_SENTENCE_CHARS]
            while piece := self._next_piece(at_end=False):
                yield self._consume(piece)

    def flush(self) -> Iterator[TextPiece]:
        """End the text, and yield its remaining pieces."""
        while self._text:
            yield self._consume(self._next_piece(at_end=True) or TextPiece(self._text, SENTENCE_S))
        self._line = self._clause = ""
        self._in_opening = self._cuts_opening

    def _consume(self, piece: TextPiece) -> TextPiece:
        self._text = self._text[len(piece.text) :]
        self._searched = 0
        self._line = NEWLINE.split(self._line + piece.text)[-1][:MAX_TITLE_CHARS]
        self._clause = piece.text if piece.pause_s < SENTENCE_S else ""
        self._in_opening = self._in_opening and not has_words(piece.text)
        return piece

    def _next_piece(self, at_end: bool) -> TextPiece | None:
        """Return the first complete piece of the waiting text, or None if more text is needed to decide."""
        text = self._text[: MAX_SENTENCE_CHARS + LOOKAHEAD_CHARS]
        for boundary in (OPENING_BOUNDARY if self._in_opening else BOUNDARY).finditer(text, self._searched):
            if boundary.end() > MAX_SENTENCE_CHARS or boundary.end() == len(text):
                break
            after = text[boundary.end()]
            if _needs_next_word(boundary):
                if not (word := NEXT_WORD.match(text + " " * at_end, boundary.end())):
                    return None
                after = word[0]
            if pause_s := self._pause_at(boundary, after):
                return TextPiece(text[: boundary.end()], pause_s)
            self._searched = boundary.end()
        if len(text) < (MAX_SENTENCE_CHARS + 1 if at_end else MAX_SENTENCE_CHARS + LOOKAHEAD_CHARS):
            return None
        longest = TextPiece(text[:MAX_SENTENCE_CHARS], BREATH_S)
        return halves[0] if (halves := longest.cut_near(MAX_SENTENCE_CHARS)) else longest

    def _pause_at(self, boundary: regex.Match[str], after: str) -> float | None:
        """Return the pause at a possible boundary, or None if the text should not be cut there."""
        before = boundary.string[: boundary.start()]
        if boundary.lastgroup == "gap":
            is_joint = (
                after.strip() in word_list("conjunctions") and estimate_speech_s(before) >= MIN_UNMARKED_OPENING_S
            )
            return BREATH_S if is_joint else None
        if boundary["action"]:
            return ITEM_S if _ends_action(self._clause + before, after) else None
        newlines = len(NEWLINE.findall(boundary[0]))
        line = NEWLINE.split(self._line + before)[-1]
        if newlines > 1 or "\u2029" in boundary[0]:
            return PARAGRAPH_S
        if newlines and (pause_s := _pause_after_line(line + boundary[0].rstrip(), boundary[0][-1] in " \t", after)):
            return pause_s
        if boundary["stop"]:
            return SENTENCE_S if not LIST_NUMBER.fullmatch(line) and _ends_sentence(line, boundary, after) else None
        if boundary["sure"]:
            return None if boundary[0][-1] in "」』" and after[0] in "とっ" else SENTENCE_S  # a quotation and its verb
        if boundary["unmarked"] and len(before) >= MIN_UNMARKED_SENTENCE_CHARS:
            return SENTENCE_S
        if boundary.lastgroup == "clause" and estimate_speech_s(before) >= MIN_OPENING_S:
            return None if after[0].isdigit() else CLAUSE_S  # how a figure is read depends on the words before it
        return None


def ends_in_abbreviation(text: str) -> bool:
    """Return whether a full stop after this text could be part of its last word."""
    word = _last_word(text)
    return word in _abbreviations() or bool(INITIALS.fullmatch(word))


@cache
def _abbreviations() -> frozenset[str]:
    kinds = ("titles", "before_numbers", "abbreviations", "before_names", "german_abbreviations")
    return frozenset().union(*map(word_list, kinds))


def _last_word(text: str) -> str:
    if (word := text.rpartition(" ")[2]).isalpha() and len(word) < MAX_TITLE_CHARS and not word.endswith("str"):
        return word
    found = LAST_WORD.match(INVISIBLE.sub("", text[-MAX_TITLE_CHARS:]))
    return NOT_PART_OF_ABBREVIATION.sub("", found[0]) if found else ""


def _is_label(text: str) -> bool:
    """Return whether the text ends in a capital that is not an initial, as in "vitamin C" or "so did I"."""
    previous, letter = ["", "", *text.split()][-2:]
    return previous.lower() in word_list("numbered") | {"a", "an"} or (letter == "I" and previous.islower())


def _needs_next_word(boundary: regex.Match[str]) -> bool:
    """Return whether the whole next word, and not only its first character, is needed to judge a boundary."""
    before = boundary.string[: boundary.start()]
    if newlines := len(NEWLINE.findall(boundary[0])):
        return newlines == 1
    if boundary["stop"] == ".":
        return any(map(str.isdigit, before[-2:])) or ends_in_abbreviation(before)
    return boundary.lastgroup in ("gap", "action")


def _ends_action(before: str, after: str) -> bool:
    """Return whether an asterisk closes an action, after which the character's own words begin."""
    lead, asterisk, marked = before.rpartition("*")
    if not (asterisk and marked[:1].isalpha()) or lead[-1:].isalnum() or not (action := ACTION.fullmatch(marked)):
        return False
    words, next_word = marked.split(), after.strip(' ,"“')
    if not ENDS_A_CLAUSE.search(lead):  # within a sentence, the words are more likely to be stressed
        return bool(action["verb"]) and marked.islower() and next_word in word_list("sentence_openers") - {"I"}
    is_pronoun = bool(regex.match(r"I\b", next_word))
    opens_sentence = next_word[:1].isupper() and not next_word[1:2].isupper()
    if action["verb"]:
        return marked[0].islower() or (opens_sentence and (len(words) == 1 or words[-1].islower()))
    return opens_sentence and words[-1].islower() and not is_pronoun


def _pause_after_line(line: str, next_is_indented: bool, after: str) -> float | None:
    """Return the pause at the end of a line, or None if the line was only wrapped."""
    if HEADING.match(line) or HEADING.match(after):
        return PARAGRAPH_S
    if ITEM.match(after) or (ITEM.match(line) and not next_is_indented and not after[0].islower()):
        return ITEM_S
    stands_alone = line.endswith(":") or (
        len(line) < MAX_TITLE_CHARS and (TITLE.fullmatch(line) or ENTRY.fullmatch(line))
    )
    return ITEM_S if stands_alone and (after[0].isupper() or after[0].isdigit()) else None


def _is_german_ordinal(before: str, next_word: str) -> bool:
    """Return whether a number and its full stop are an ordinal, as in "am 3. Mai" or "unser 3. Umzug"."""
    if next_word.rstrip(".,") in word_list("after_ordinals") or SPACED_DATE.search(f"{before[-12:]}. {next_word}"):
        return True
    opens_sentence = next_word in word_list("german_openers") or next_word in word_list("sentence_openers")
    found = BEFORE_ORDINAL.search(before)
    return bool(found and found[1].lower() in word_list("german_determiners")) and not opens_sentence


def _ends_sentence(line: str, boundary: regex.Match[str], after: str) -> bool:
    """Return whether the punctuation at a boundary ends a sentence, and not an abbreviation or an ordinal."""
    before = boundary.string[: boundary.start()]
    word = _last_word(before)
    next_word = after.strip(' \t\r\n"“*,')
    marks = INVISIBLE.sub("", boundary[0]).strip()
    is_bare = marks == boundary["stop"] or (marks.rstrip("*_") == "." and after[0].isdigit())  # _c._ 1840
    if boundary["stop"] != ".":
        return not after[0].islower() or (is_bare and boundary["stop"][-1] in "!?")
    if not is_bare:
        return not after[0].islower()
    if before[-1:].isdigit():
        return not _is_german_ordinal(before, next_word) and not after[0].islower()
    if SHILLINGS_AND_PENCE.match(f"{before[-2:]}. {next_word}"):
        return False
    if word == "Dr" and STREET.search(before):
        return next_word.split("'")[0].split("’")[0] in word_list("sentence_openers") - TAKEN_FOR_NAMES
    if word in word_list("titles") or (word in word_list("before_numbers") and NUMERAL.match(after)):
        return False
    if len(word) == 1 and word.islower():
        return after[0].isupper() and after[1:2] != "."  # z. B.
    if len(word) == 1 and _is_label(before):
        return not after[0].islower()
    if word in word_list("german_abbreviations"):
        return next_word in word_list("german_openers")
    if INITIALS.fullmatch(word) or word in word_list("before_names"):
        return next_word.split("'")[0].split("’")[0] in word_list("sentence_openers")
    if word in word_list("abbreviations"):
        return after[0].isupper() and not COMPASS_POINT.fullmatch(next_word)
    return not after[0].islower() or (before[:1].islower() and line[:1].islower())  # typed with no capitals
