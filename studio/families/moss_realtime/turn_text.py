"""Cuts a turn's text, as it arrives, into lines that are each spoken in one go.

No cut depends on where a delta ends.
"""

from collections import deque
from functools import lru_cache

import regex

from studio.families.moss_realtime.prompt import PromptBuilder
from studio.text.passages import BREATH_S, CLAUSE_S, SENTENCE_S, estimate_speech_s, has_words
from studio.text.sentences import CLOSERS, ends_in_abbreviation

LINE_S = 30
MIN_CHARACTER_S = 0.05  # for any character, since even a silent one takes up frames
TAIL_CHARACTERS = 50  # characters that decide a cut

# Seconds past that, how the line must end (with the character that follows), and the pause.
CUTS = [
    (seconds, regex.compile(rf"(?:{place})\Z", regex.V1), pause_s)
    for seconds, place, pause_s in (
        (0, rf"[\p{{STerm}}…]{CLOSERS}*\s|[。！？]{CLOSERS}*\p{{L}}|\n\s", SENTENCE_S),
        (10, rf"[,;:،]{CLOSERS}*\s|[，；、]\p{{L}}", CLAUSE_S),
        (20, r"\s", BREATH_S),
        (30, r"\P{M}", BREATH_S),
        (31, r"\p{M}", BREATH_S),
    )
]


class StreamedLine:
    """One line of a turn, tokenized as its text arrives. The last word waits until no later text can change it."""

    def __init__(self, prompter: PromptBuilder, pause_s: float = 0) -> None:
        self.pause_s = pause_s  # before it
        self.ids = deque[int]()  # those that no later text can change, and that the model has not read
        self.has_words = self.closed = False
        self._prompter = prompter
        self._waiting = ""

    def add(self, text: str, closes: bool) -> None:
        pending = self._waiting + text
        stable, self._waiting = (pending, "") if closes else self._prompter.split_stable(pending)
        self.ids.extend(self._prompter.ids(stable))
        self.has_words = self.has_words or has_words(stable)
        self.closed = closes


class TurnText:
    """Collects one turn's streamed text, and starts a new line at a natural break after about 30 s of speech."""

    def __init__(self, prompter: PromptBuilder, whole: bool = False) -> None:
        """With `whole`, the text is one line, however long it is."""
        self.lines = deque([StreamedLine(prompter)])  # whoever says them takes them from the left, once they are closed
        self.closed = False
        self._prompter = prompter
        self._whole = whole
        self._seconds = 0.0
        self._tail = ""
        self._after_cut = False

    def add(self, delta: str, closes: bool) -> None:
        text = ""
        for character in delta.encode(errors="ignore").decode():  # half a surrogate pair has no token
            if pause_s := self._pause_before(character):
                self.lines[-1].add(text, closes=True)
                self.lines.append(StreamedLine(self._prompter, pause_s))
                text = ""
                self._seconds = 0.0
                self._tail = ""
                self._after_cut = True
            if self._after_cut and character.isspace():
                continue
            text = text + character
            self._tail = self._tail[-TAIL_CHARACTERS:] + character
            self._after_cut = False
            self._seconds += _character_seconds(character)
        self.lines[-1].add(text, closes)
        self.closed = closes

    def _pause_before(self, character: str) -> float | None:
        if self._whole or self._seconds < LINE_S:
            return None
        may_go_on = self._tail.endswith(".") and ends_in_abbreviation(self._tail[:-1])
        for seconds, place, pause_s in CUTS[1:] if may_go_on else CUTS:
            if self._seconds >= LINE_S + seconds and place.search(self._tail + character):
                return pause_s
        return None


@lru_cache(maxsize=4096)
def _character_seconds(character: str) -> float:
    return max(estimate_speech_s(character), MIN_CHARACTER_S)
