"""The model's rules for written text: how it is cleaned, closed and cut."""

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
MIN_CHUNK = 3  # characters


def cleaned(text: str) -> str:
    spaced = re.sub(r"[ \t\r\n]+", " ", text.replace("（", "(").replace("）", ")"))
    return SPACE_BESIDE_HAN.sub("", spaced)


def closed(text: str) -> str:
    """With a mark at its end, which tells the model that the speaker finishes."""
    text = text.strip()
    return text if not text or text[-1] in ENDINGS else text + ("。" if HAN.search(text) else ".")


def chunks(text: str, most: int, too_long: Callable[[str], bool] = lambda piece: False) -> list[str]:
    """Whole clauses, up to `most` characters together. Only a clause that is `too_long` is cut, between its words."""
    joined: list[str] = []
    for chunk in _packed([piece for clause in _clauses(text) for piece in _cut(clause, too_long)], most):
        if joined and min(len(chunk), len(joined[-1])) < MIN_CHUNK:
            joined[-1] += chunk
        else:
            joined.append(chunk)
    return [chunk.strip() for chunk in joined if chunk.strip()]


def _clauses(text: str) -> Iterator[str]:
    start = 0
    for end in CLAUSE_END.finditer(text):
        if not ABBREVIATED.match(clause := text[start : end.end()]):  # (?r) matches from the right
            yield clause
            start = end.end()
    yield text[start:]


def _cut(clause: str, too_long: Callable[[str], bool]) -> list[str]:
    """A script without spaces is cut between letters."""
    if not too_long(clause):
        return [clause]
    return [piece for word in WORD.findall(clause) for piece in (LETTER.findall(word) if too_long(word) else [word])]


def _packed(pieces: list[str], most: int) -> list[str]:
    packed: list[str] = []
    for piece in filter(None, pieces):
        if packed and len(packed[-1]) + len(piece) <= most:
            packed[-1] += piece
        else:
            packed.append(piece)
    return packed
