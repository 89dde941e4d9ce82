"""Cuts text at its punctuation, into the pieces that the model speaks one at a time."""

import textwrap

import regex

from studio.families.gpt_sovits.phonemes.symbols import collapse_marks

CLOSING_MARKS = tuple("，。？！,.?!~:：—…")
MIN_PIECE_CHARACTERS = 5  # characters
MAX_PIECE_BYTES = 510  # of UTF-8, in which a Chinese character counts three: about 40 s in any of the languages
CUT = regex.compile(
    r"""(?<=[;?!、，。？！；：…])
      | (?<=,) (?! (?<=\d,) \d{3} (?!\d) )                     # but not in 12,000
      | (?<=\.) (?! (?<=[\d\s]\.) \d | (?<=\b[A-Za-z]\.) [A-Za-z]\. )  # nor in 3.5 or U.S.
        (?<! \b (?: Dr|Mrs?|Ms|Prof|St|vs|[A-Za-z]\.[A-Za-z] ) \. )    # nor after an abbreviation
    """,
    regex.VERBOSE,
)
SPOKEN = regex.compile(r"[\p{L}\p{N}]")


def split_sentences(text: str, language: str) -> list[str]:
    lines = [line for line in collapse_marks(text).splitlines() if SPOKEN.search(line)]
    lines[:-1] = [add_end_mark(line, language) for line in lines[:-1]]  # or a short line would run into the next
    clauses = [clause for line in lines for clause in CUT.split(line) if SPOKEN.search(clause)]
    return [
        add_end_mark(part, language)
        for piece in _join_short_clauses(clauses)
        for part in _wrap_long_piece(piece)
        if SPOKEN.search(part)
    ]


def add_end_mark(text: str, language: str) -> str:
    text = text.rstrip()
    return text if text.endswith(CLOSING_MARKS) else text + ("." if language == "en" else "。")


def _join_short_clauses(clauses: list[str]) -> list[str]:
    """Join a short clause to the next, or to the one before if it is the last."""
    pieces: list[str] = []
    for clause in clauses:
        if pieces and len(pieces[-1]) < MIN_PIECE_CHARACTERS:
            pieces[-1] += clause
        else:
            pieces.append(clause)
    if pieces and len(pieces[-1]) < MIN_PIECE_CHARACTERS:
        pieces[-2:] = ["".join(pieces[-2:])]
    return pieces


def _wrap_long_piece(piece: str) -> list[str]:
    """Cut between words where there are spaces, but never inside a pronunciation in brackets."""
    width = MAX_PIECE_BYTES * len(piece) // len(piece.encode(errors="replace"))
    if len(piece) <= width:
        return [piece]
    glued = regex.sub(r"\[[A-Z\d ]+\]", lambda found: found[0].replace(" ", "\xa0"), piece)
    return [part.replace("\xa0", " ") for part in textwrap.wrap(glued, width)]
