"""This module generates English prose for the narration benchmarks, from lists of phrases and a seed.

The two vocabularies share no phrase, so that one can tune what the other measures.
"""

import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    """The phrases from which clauses are built. Each field lists its alternatives, separated by "|"."""

    subjects: str
    predicates: str
    settings: str
    conjunctions: str

    def clause(self, rng: random.Random) -> str:
        parts = [self.subjects, self.predicates]
        if rng.random() < 0.5:
            parts.append(self.settings)
        return " ".join(rng.choice(part.split("|")) for part in parts)

    def clauses(self, rng: random.Random, count: int) -> list[str]:
        """Return `count` clauses, each of which but the first begins with a conjunction."""
        conjunctions = ["", *(f"{word} " for word in rng.sample(self.conjunctions.split("|"), count - 1))]
        return [conjunction + self.clause(rng) for conjunction in conjunctions]


HARBOUR = Vocabulary(
    "the ferryman|Mrs. Okonkwo|a tired porter|the harbour master|her youngest brother|nobody|Captain Thorvald|she|"
    "the 2 apprentices|an old fisherman|we|the lighthouse keeper's daughter|Dr. Whitcombe|they|the customs officer",
    "counted 48 crates|mended the torn net|refused to sign|paid $12.50 for rope|waited|lit the paraffin lamp|"
    "had forgotten the tide|shouted a warning|read the letter twice|hauled the dinghy ashore|couldn't sleep|laughed|"
    "sold the last mackerel|studied the grey horizon|locked the warehouse|asked for directions|whistled an old tune",
    "before dawn|at 6:45|beside the quay|in the autumn of 1923|without a word|on the 3rd of May|under the tarpaulin|"
    "for the second time|as the fog came in|near Aberystwyth|all afternoon|behind the chandlery",
    "and|but|while|so|because|although",
)
MOUNTAIN = Vocabulary(
    "the shepherd|Mr. Lindqvist|a young surveyor|the innkeeper|his elder sister|everyone|Professor Achebe|he|"
    "the 3 climbers|a travelling musician|I|the station master's nephew|Sister Genevieve|you|the village baker",
    "measured 27 fields|repaired the stone wall|promised to return|spent $8.75 on candles|listened|fed the mules|"
    "had mislaid the compass|whispered an apology|folded the map carefully|carried firewood upstairs|didn't answer|"
    "hesitated|bought a wheel of cheese|photographed the glacier|opened the shutters|ordered some barley soup",
    "after supper|at 9:20|above the tree line|in the winter of 1871|with great care|on the 14th of June|"
    "inside the chapel|for no good reason|when the snow began|outside Innsbruck|every morning|across the meadow",
    "and|yet|whereas|then|until|though",
)


def sentence(clauses: list[str]) -> str:
    text = ", ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def book(words: int, chapters: int, seed: int) -> str:
    """Return a book of about this many words, as Markdown."""
    rng = random.Random(seed)
    parts = ["# A Generated Book"]
    for number in range(1, chapters + 1):
        parts.append(f"## Chapter {number}")
        while sum(len(part.split()) for part in parts) < words * number / chapters:
            vocabulary = rng.choice([HARBOUR, MOUNTAIN])
            parts.append(" ".join(sentence(vocabulary.clauses(rng, rng.randint(1, 3))) for _ in range(3)))
    return "\n\n".join(parts) + "\n"
