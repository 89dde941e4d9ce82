"""Finding pause marks and a language model's reasoning in arriving text, before it is cut into sentences."""

from collections.abc import Iterator
from dataclasses import dataclass

import regex

from studio.text.pauses import PAUSE, parse_pause_s

REASONING_TAG = "(?:think|thinking|thought|reasoning)"
# After a word or a quotation mark, as in "the <think> tag", the tag is only being talked about.
REASONING_START = rf"""(?<![`"'“‘]|\p{{Latin}} )<{REASONING_TAG}>"""
REASONING_END = regex.compile(rf"(?i)</{REASONING_TAG}>")
PAUSE_OR_REASONING = regex.compile(rf"{PAUSE.pattern}|(?P<reasoning>{REASONING_START})")
CONTEXT_CHARS = 2  # how far REASONING_START looks back


@dataclass(frozen=True)
class Stretch:
    """A part of the text, which is either words to speak, a pause mark or reasoning."""

    text: str
    pause_s: float | None = None  # if it is a pause mark
    is_reasoning: bool = False


class MarkScanner:
    """Cuts arriving text into stretches. It holds text back only while that could be the beginning of a mark."""

    def __init__(self, finds_reasoning: bool) -> None:
        self._marks = PAUSE_OR_REASONING if finds_reasoning else PAUSE
        self._context = ""  # the last characters that were released
        self._held = ""
        self.in_reasoning = False

    def feed(self, delta: str) -> Iterator[Stretch]:
        text = self._context + self._held + delta
        position = len(self._context)
        while position < len(text):
            mark = (REASONING_END if self.in_reasoning else self._marks).search(text, position, partial=True)
            end = mark.start() if mark else len(text)
            if end > position:
                yield Stretch(text[position:end], is_reasoning=self.in_reasoning)
            position = end
            if not mark or mark.partial:
                break
            yield self._read_mark(mark)
            position = mark.end()
        self._context, self._held = text[:position][-CONTEXT_CHARS:], text[position:]

    def flush(self) -> Iterator[Stretch]:
        """Release what is held. Reasoning goes on until its closing tag, which may be in a later paragraph."""
        held, self._held, self._context = self._held, "", ""
        if held:
            yield Stretch(held, is_reasoning=self.in_reasoning)

    def stop_finding_reasoning(self) -> None:
        self._marks = PAUSE
        self.in_reasoning = False

    def _read_mark(self, mark: regex.Match[str]) -> Stretch:
        if self.in_reasoning or mark.lastgroup == "reasoning":
            self.in_reasoning = not self.in_reasoning
            return Stretch(mark[0], is_reasoning=True)
        return Stretch(mark[0], parse_pause_s(mark))
