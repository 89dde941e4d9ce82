"""Text cut at every mark, into the pieces that the model speaks one at a time."""

import textwrap

import regex

from studio.families.gpt_sovits.phonemes.symbols import single_marks

CLOSING_MARKS = tuple("，。？！,.?!~:：—…")
SHORTEST = 5  # characters
MAX_BYTES = 510  # of UTF-8, in which a Chinese character counts three: about 40 s in any of the languages
CUT = regex.compile(
    r"""(?<=[;?!、，。？！；：…])
      | (?<=,) (?! (?<=\d,) \d{3} (?!\d) )                     # but not in 12,000
      | (?<=\.) (?! (?<=[\d\s]\.) \d | (?<=\b[A-Za-z]\.) [A-Za-z]\. )  # nor in 3.5 or U.S.
        (?<! \b (?: Dr|Mrs?|Ms|Prof|St|vs|[A-Za-z]\.[A-Za-z] ) \. )    # nor after an abbreviation
    """,
    regex.VERBOSE,
)
SPOKEN = regex.compile(r"[\p{L}\p{N}]")


def sentences(text: str, language: str) -> list[str]:
    lines = [line for line in single_marks(text).splitlines() if SPOKEN.search(line)]
    lines[:-1] = [closed(line, language) for line in lines[:-1]]  # or a short line would run into the next
    clauses = [clause for line in lines for clause in CUT.split(line) if SPOKEN.search(clause)]
    return [closed(part, language) for piece in _joined(clauses) for part in _wrapped(piece) if SPOKEN.search(part)]


def closed(text: str, language: str) -> str:
    text = text.rstrip()
    return text if text.endswith(CLOSING_MARKS) else text + ("." if language == "en" else "。")


def _joined(clauses: list[str]) -> list[str]:
    """A short clause joins the next, or the one before if it is the last."""
    pieces: list[str] = []
    for clause in clauses:
        if pieces and len(pieces[-1]) < SHORTEST:
            pieces[-1] += clause
        else:
            pieces.append(clause)
    if pieces and len(pieces[-1]) < SHORTEST:
        pieces[-2:] = ["".join(pieces[-2:])]
    return pieces


def _wrapped(piece: str) -> list[str]:
    """Cut between words where there are spaces, but never inside a pronunciation in brackets."""
    width = MAX_BYTES * len(piece) // len(piece.encode(errors="replace"))
    if len(piece) <= width:
        return [piece]
    glued = regex.sub(r"\[[A-Z\d ]+\]", lambda found: found[0].replace(" ", "\xa0"), piece)
    return [part.replace("\xa0", " ") for part in textwrap.wrap(glued, width)]
