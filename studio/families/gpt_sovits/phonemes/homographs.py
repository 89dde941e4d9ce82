"""Tells apart common English words that are spelled alike and said differently, by the words around them."""

import re

from studio.families.gpt_sovits.phonemes import lexicon

# As a verb, and otherwise.
PAIRS = {
    "abuse": ("AH0 B Y UW1 Z", "AH0 B Y UW1 S"),
    "close": ("K L OW1 Z", "K L OW1 S"),
    "excuse": ("IH0 K S K Y UW1 Z", "IH0 K S K Y UW1 S"),
    "live": ("L IH1 V", "L AY1 V"),
    "lives": ("L IH1 V Z", "L AY1 V Z"),
    "record": ("R IH0 K AO1 R D", "R EH1 K ER0 D"),
    "tear": ("T EH1 R", "T IH1 R"),
    "tears": ("T EH1 R Z", "T IH1 R Z"),
    "use": ("Y UW1 Z", "Y UW1 S"),
    "wind": ("W AY1 N D", "W IH1 N D"),
    "winds": ("W AY1 N D Z", "W IH1 N D Z"),
}
# The verb is stressed on its second syllable, and the noun on its first.
SHIFTING_STRESS = re.compile(
    "(con(duct|flict|test|tract|trast|vert|vict)|(de|in)crease|desert|(im|trans)port|extract|in(sert|sult)|"
    "(ob|pro|re|sub)ject|per(fect|mit)|present|pro(duce|gress|test)|re(bel|cord|fund|fuse)|survey|suspect|upgrade)s?"
)
# The verb ends as "late" does, and the noun or adjective as "pirate".
FULL_ENDING = re.compile(
    "(advoc|altern|appropri|approxim|associ|coordin|deleg|deliber|duplic|elabor|estim|gradu|moder|separ)ates?"
)
USUALLY_VERBS = re.compile("close|live|lives|use|produces?|refuses?|rejects?|converts?|inserts?")
BEFORE_VERB = re.compile(
    "i|you|we|they|he|she|who|to|please|let's|can|cannot|could|will|would|shall|should|may|might|must|do|does|did|"
    r"\w+(n't|'ll|'d)(?<!isn't)(?<!wasn't)(?<!aren't)"
)
BEFORE_NOUN = re.compile(
    "an?|the|my|your|his|her|its|our|their|no|any|some|many|of|in|on|for|with|is|are|was|were|be|so|too|very|"
    r"this|new|good|go|goes|went|get|stay|(?!let)\w+'s"
)
OBJECT = re.compile("an?|the|my|your|his|her|its|our|their|me|him|it|us|them|these|those")
BEFORE_PARTICIPLE = re.compile(r"ha(ve|s|d|ving)(n't)?|\w+'ve|was|were|is|are|be|been|being")
ADVERB = re.compile(r"not|never|just|already|also|ever|always|often|\w+ly")


def pronounce(word: str, before: list[str], after: str) -> list[str] | None:
    """Return the word's phonemes in this context, or None if it is not a homograph."""
    previous = next((other for other in reversed(before) if not ADVERB.fullmatch(other)), "")
    if word == "read":
        is_past = BEFORE_PARTICIPLE.fullmatch(previous) or previous in ("he", "she")
        return ["R", "EH1" if is_past else "IY1", "D"]
    if word in PAIRS:
        return PAIRS[word][0 if _is_verb(word, previous, after) else 1].split()
    if SHIFTING_STRESS.fullmatch(word):
        is_verb = _is_verb(word, previous, after)
        return next((sounds for sounds in lexicon.variants(word) if _starts_stressed(sounds) != is_verb), None)
    if FULL_ENDING.fullmatch(word):
        is_verb = _is_verb(word, previous, after)
        return next((sounds for sounds in lexicon.variants(word) if (_vowels(sounds)[-1][:2] == "EY") == is_verb), None)
    return None


def _is_verb(word: str, previous: str, after: str) -> bool:
    if BEFORE_VERB.fullmatch(previous):
        return True
    if BEFORE_NOUN.fullmatch(previous) or (word, after) == ("close", "to"):
        return False
    return bool(OBJECT.fullmatch(after) or USUALLY_VERBS.fullmatch(word))


def _vowels(sounds: list[str]) -> list[str]:
    return [sound for sound in sounds if sound[-1].isdigit()]


def _starts_stressed(sounds: list[str]) -> bool:
    return _vowels(sounds)[0].endswith("1")
