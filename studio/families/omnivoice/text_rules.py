"""Cleans, punctuates and splits text by the rules that the model was trained with."""

import re
from collections.abc import Callable, Iterator

import regex

HAN = re.compile("[\u4e00-\u9fff]")
SPACE_BESIDE_HAN = re.compile(rf"(?<={HAN.pattern})\s+|\s+(?={HAN.pattern})")
STOPS = ".,;:!?。，；：！？।॥؟،؛۔።။។։"
CLOSERS = "\"'“”‘’）]》>」】"
ENDINGS = STOPS + "…)]}\"'“”‘’、）】"
INSIDE_A_WORD = r"(?<=\d)[.,:]\d|(?<=\b\p{L})\.\p{L}\."  # 3.50, 1,000, 10:30, e.g.
CLAUSE_END = regex.compile(rf"(?!{INSIDE_A_WORD})[{STOPS}][{STOPS}{regex.escape(CLOSERS)}]*")
ABBREVIATIONS = (
    "Mr Mrs Ms Dr Prof Sr Jr Rev Fr Hon Pres Gov Capt Gen Sen Rep Col Maj Lt Cmdr Sgt Cpl Co Corp Inc Ltd Est Dept St "
    r"Ave Blvd Rd Mt Ft No Jan Feb Mar Apr Aug Sep Sept Oct Nov Dec vs Vs Etc approx fig def e\.g i\.e"
)
ABBREVIATED = regex.compile(rf"(?r)(?<!\S)(?:{'|'.join(ABBREVIATIONS.split())})\.[{regex.escape(CLOSERS)}]*")
BRACKETED = r"\[[^\[\]]{1,80}\]"  # a tag or a pronunciation, which is never cut
WORD = regex.compile(rf"\s*(?:{BRACKETED}|\S)+|\s+")
LETTER = regex.compile(rf"{BRACKETED}|\X")
MIN_CHUNK_CHARACTERS = 3  # characters


def clean_text(text: str) -> str:
    spaced = re.sub(r"[ \t\r\n]+", " ", text.replace("（", "(").replace("）", ")"))
    return SPACE_BESIDE_HAN.sub("", spaced)


def add_end_mark(text: str) -> str:
    """End the text with a punctuation mark, which tells the model that the speaker finishes."""
    text = text.strip()
    return text if not text or text[-1] in ENDINGS else text + ("。" if HAN.search(text) else ".")


def split_into_chunks(text: str, max_length: int, too_long: Callable[[str], bool] = lambda piece: False) -> list[str]:
    """Pack whole clauses into chunks of up to `max_length` characters.

    Only a clause that is `too_long` is cut, between its words.
    """
    joined: list[str] = []
    for chunk in _pack_pieces(
        [piece for clause in _split_clauses(text) for piece in _cut_clause(clause, too_long)], max_length
    ):
        if joined and min(len(chunk), len(joined[-1])) < MIN_CHUNK_CHARACTERS:
            joined[-1] += chunk
        else:
            joined.append(chunk)
    return [chunk.strip() for chunk in joined if chunk.strip()]


def _split_clauses(text: str) -> Iterator[str]:
    start = 0
    for end in CLAUSE_END.finditer(text):
        if not ABBREVIATED.match(clause := text[start : end.end()]):  # (?r) matches from the right
            yield clause
            start = end.end()
    yield text[start:]


def _cut_clause(clause: str, too_long: Callable[[str], bool]) -> list[str]:
    """Cut a clause that is too long between its words, or between letters in a script without spaces."""
    if not too_long(clause):
        return [clause]
    return [piece for word in WORD.findall(clause) for piece in (LETTER.findall(word) if too_long(word) else [word])]


def _pack_pieces(pieces: list[str], max_length: int) -> list[str]:
    packed: list[str] = []
    for piece in filter(None, pieces):
        if packed and len(packed[-1]) + len(piece) <= max_length:
            packed[-1] += piece
        else:
            packed.append(piece)
    return packed
