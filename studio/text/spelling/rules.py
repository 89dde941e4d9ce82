"""Spelling rules, and running a list of them over a sentence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import regex

from studio.text.spelling.patterns import LETTER, Match, text_after, text_before

Replacement = str | Callable[[Match], str]
ALPHANUMERIC = regex.compile(rf"{LETTER}|\d")


@dataclass(frozen=True)
class RuleGroup:
    """Rules that cannot match unless the text has their clue, which is a short pattern. One search then skips them."""

    clue: str
    rules: Sequence["Rule"]


Rule = tuple[str, Replacement] | RuleGroup  # the tuple is a pattern and its replacement


def when(clue: str, *rules: Rule) -> RuleGroup:
    return RuleGroup(clue, rules)


class RuleRunner:
    """Applies rules in order. It compiles them, which is slow, only once a text needs them."""

    def __init__(self, rules: Sequence[Rule], space: str) -> None:
        self._rules = rules
        self._space = space

    def apply(self, text: str) -> str:
        for pattern, action in self._steps:
            if pattern.search(text):
                text = action(text)
        return text

    @cached_property
    def _steps(self) -> list[tuple[regex.Pattern[str], Callable[[str], str]]]:
        return [self._compile(rule) for rule in self._rules]

    def _compile(self, rule: Rule) -> tuple[regex.Pattern[str], Callable[[str], str]]:
        if isinstance(rule, RuleGroup):
            return regex.compile(rule.clue, regex.V1), RuleRunner(rule.rules, self._space).apply
        pattern, replacement = regex.compile(rule[0], regex.V1), rule[1]
        if isinstance(replacement, str):
            return pattern, partial(pattern.sub, replacement)
        return pattern, partial(pattern.sub, partial(self._replace_with_spacing, replacement))

    def _replace_with_spacing(self, say: Callable[[Match], str], found: Match) -> str:
        """Return a rule's replacement, with spaces where it would otherwise run into its neighbours."""
        if (words := say(found)) == found[0]:
            return words
        neighbours = text_before(found)[-1:], text_after(found)[:1]
        left, right = (self._space if ALPHANUMERIC.match(side) else "" for side in neighbours)
        return left + (words.lstrip() if left else words).removesuffix(right) + right
