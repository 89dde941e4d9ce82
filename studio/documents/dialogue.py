"""Finding the quoted speech of a story, so that a second voice can say it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import regex

from studio.documents.manuscript import DIALOGUE, Manuscript, TextBlock

CLOSING_QUOTES = {
    "“": "”",
    '"': '"',
    "‘": "’",
    "'": "'",
    "«": "»",
    "»": "«",
    "„": "“”",
    "”": "”",
    "「": "」",
    "『": "』",
}
DASHES = "—―–"  # in Spanish, Russian or French, one opens a paragraph of speech
OPENING_QUOTE = regex.compile(
    rf"(?<![^\s(\[_—：，。、\p{{Lo}}-])[{''.join(CLOSING_QUOTES)}](?=\S)|«(?=\s\w)(?<!\S«)|^\s*[{DASHES}]"
)
CLAUSE_END = r"[\p{STerm}…,;:—，、：-]"
BEFORE_SPEECH = regex.compile(rf"(?r)(?:^|{CLAUSE_END}|[\p{{Pf}}\"'])[\s_(\u2060]*$")
DASH_BETWEEN_VOICES = regex.compile(rf"(?<=\s)[{DASHES}](?=\s?\p{{L}})|(?<=\S)[{DASHES}][.,;:]?(?=\s|$)")


def has_dialogue(manuscript: Manuscript) -> bool:
    """Return whether a text is a story with quoted speech in it."""
    blocks = [] if manuscript.characters else [block for block in manuscript.blocks if _is_narrated_prose(block)]
    return any(any(_find_speech(block.text, mark)) for mark in _usual_marks(blocks) for block in blocks)


def split_off_dialogue(blocks: Sequence[TextBlock]) -> tuple[TextBlock, ...]:
    """Give the quoted speech in the narrator's paragraphs to the speaker `DIALOGUE`. No character is dropped."""
    marks = _usual_marks([block for block in blocks if _is_narrated_prose(block)])
    return tuple(part for block in blocks for part in _split_block(block, marks if _is_narrated_prose(block) else ""))


def _is_narrated_prose(block: TextBlock) -> bool:
    return not (block.speaker or block.is_heading or block.is_matter or block.is_direction or block.timing)


def _usual_marks(blocks: Sequence[TextBlock]) -> str:
    """Return the marks that open this text's speech. Other quotation marks are those within speech."""
    firsts = [found[0].strip() for block in blocks if (found := OPENING_QUOTE.search(block.text))]
    usual = max(dict.fromkeys(firsts), key=firsts.count, default="")
    return '“"' if usual in ("“", '"') else usual  # an edited text often has both


def _split_block(block: TextBlock, marks: str) -> Iterator[TextBlock]:
    text, start = block.text, 0
    parts: list[tuple[str, str]] = []
    for first, last in _find_speech(text, marks) if marks else ():
        parts += [(block.speaker, text[start:first]), (DIALOGUE, text[first:last])]
        start = last
    merged: list[tuple[str, list[str]]] = []
    leading = ""
    for speaker, words in [*parts, (block.speaker, text[start:])]:
        has_words = any(map(str.isalnum, words))
        if merged and (not has_words or speaker == merged[-1][0]):
            merged[-1][1].append(words)
        elif has_words:
            merged.append((speaker, [leading, words]))
        else:
            leading += words
    for number, (speaker, pieces) in enumerate(merged or [(block.speaker, [text])]):
        part = replace(block, text="".join(pieces), speaker=speaker)
        yield replace(part, chapter="", break_before="none") if number else part


def _find_speech(text: str, marks: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of speech in a paragraph. Speech that is not closed carries on in the next paragraph."""
    if marks in DASHES:
        if text.lstrip().startswith(marks):
            start = text.index(marks)
            cuts = [start, *(dash.end() for dash in DASH_BETWEEN_VOICES.finditer(text, start + 2)), len(text)]
            yield from zip(cuts[::2], cuts[1::2], strict=False)
        return
    end = 0
    for opening in OPENING_QUOTE.finditer(text):
        start = opening.start()
        if start < end or opening[0] not in marks:
            continue
        stands_as_speech = bool(BEFORE_SPEECH.search(text[max(start - 20, 0) : start]))
        closing = _closing_quote(opening[0], stands_as_speech).search(text, opening.end())
        if not closing:
            if stands_as_speech:
                yield start, len(text)
            return
        end = closing.end()
        # A phrase in the middle of a sentence, such as the "upper ten", is the narrator's.
        is_a_sentence = regex.match(r"\s?[\p{Lu}\p{Lo}]", text[opening.end() : opening.end() + 2]) and closing["stop"]
        if is_a_sentence or (
            stands_as_speech and (closing["stop"] or not text[end : end + 2].strip()[:1].isalpha() or start == 0)
        ):
            yield start, end


@cache
def _closing_quote(opening: str, stands_as_speech: bool) -> regex.Pattern[str]:
    """Return the pattern of a closing quote. An apostrophe looks the same as a single one, but ends no clause."""
    quote = f"[{CLOSING_QUOTES[opening]}]"
    after_stop = rf"(?P<stop>{CLAUSE_END}[_\s\u2060]?)"
    if opening not in "‘'":
        return regex.compile(rf"{after_stop}?{quote}")
    without_stop = rf"{quote}(?={CLAUSE_END}|\)|$)" if stands_as_speech else quote
    return regex.compile(rf"(?:{after_stop}{quote}|{without_stop})(?!\w)")
