"""Finds the part of a text that is in languages which a model lacks.

Words in a script that the model has no language for are foreign for certain. Any others are foreign only if the
detector clearly prefers a language that the model lacks to every one that it has.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import regex

from studio.text.cleanup import compose_unicode
from studio.text.languages import (
    CANTONESE,
    DEFAULT,
    SCRIPTS,
    detect_language,
    is_plainly_english,
    language_scores,
    script_for,
)
from studio.text.passages import CJK

HasLanguage = Callable[[str], bool]

UNKNOWN_LANGUAGE, OTHER_SCRIPT = "und", "Other"
SENTENCE_END = regex.compile(r"(?<=[.!?…])[\"'”’»«)]*\s+|[\n。！？]")
NOT_PROSE = regex.compile(  # tags in brackets, addresses and code
    r"\[[ -Z^-~]{0,80}\]|(?<![!-~])[!-~]*?(?:[/@=\\]|[A-Za-z\d][._][A-Za-z\d])[!-~]*+"
)
LETTERS = {script: rf"\p{{{script}}}" for script in SCRIPTS} | {"Han": CJK}
LETTERS[OTHER_SCRIPT] = rf"^\p{{Common}}{''.join(LETTERS.values())}"
WORD = regex.compile(
    "|".join(rf"(?P<{script}>(?:[[{its}]&&\p{{L}}][\p{{M}}'’]*)+)" for script, its in LETTERS.items()), regex.V1
)
SUNG_SYLLABLE = regex.compile(r"(?:[bdfhlmnprstwy]|sh|tr|wh)?(?:[aeiou]{1,3}h*|[aiou](?:m|ng|p|b)|ey)")  # la, doo, bop

# How far the detector's log-likelihood must lead, for two different words and for more. One word never decides.
LEAD_OF_TWO_WORDS, CLEAR_LEAD = 28, 16
POOL_LETTERS = 200  # of short sentences that are judged together
MAX_SENTENCES = 500  # of one script that the detector reads; of more, it reads an even sample
NAMING_SENTENCES = 20  # enough to say which language they are in
CANTONESE_SHARE = 0.04  # of characters that Mandarin does not use


@dataclass(frozen=True)
class UnsupportedText:
    language: str  # the ISO 639 code of most of it
    share: float  # of the whole text
    example: str
    by_script: bool  # so there is no doubt that the model lacks it


@dataclass(frozen=True)
class Stretch:
    """The words of one sentence that are in one script."""

    words: tuple[str, ...]
    evidence: tuple[str, ...]  # without the names, which say nothing about the language around them
    size: float  # in letters, of which a name's count half

    def __add__(self, other: "Stretch") -> "Stretch":
        return Stretch(self.words + other.words, self.evidence + other.evidence, self.size + other.size)


EMPTY = Stretch((), (), 0)


def find_unsupported_text(text: str, has: HasLanguage, stated: str | None = None) -> UnsupportedText | None:
    """Returns None if all of the text can be read. A `stated` language is believed for every word in its script."""
    if stated and not script_for(stated):  # a rare language, which may be written in any script
        return None
    by_script = _stretches(text)
    total = sum(stretch.size for stretches in by_script.values() for stretch in stretches)
    found = [
        foreign
        for script, stretches in by_script.items()
        if not (stated and script_for(stated) == script) and (foreign := _foreign_in(script, stretches, has, total))
    ]
    if not found:
        return None
    largest = max(found, key=lambda foreign: foreign.share)
    return replace(largest, share=sum(foreign.share for foreign in found))


def _stretches(text: str) -> dict[str, list[Stretch]]:
    by_script = defaultdict(list)
    for sentence in SENTENCE_END.split(NOT_PROSE.sub(" ", compose_unicode(text))):
        words = defaultdict(list)
        for found in WORD.finditer(sentence):
            if not (found.lastgroup == "Greek" and len(found[0]) == 1):  # a symbol, such as π
                words[str(found.lastgroup)].append(found[0].rstrip("'’"))
        for script, its_words in words.items():
            by_script[script].append(_stretch(its_words, script))
    return by_script


def _stretch(words: list[str], script: str) -> Stretch:
    """A capitalised word is taken for a name, unless it opens a sentence that has ordinary words too."""
    is_all_names = all(word.istitle() for word in words)
    plain = [word.lower() for number, word in enumerate(words) if not (word.istitle() and (number or is_all_names))]
    letters = sum(len(word) / (2 if number and word.istitle() else 1) for number, word in enumerate(words))
    is_scat = sum(bool(SUNG_SYLLABLE.fullmatch(word)) for word in plain) >= 0.8 * len(plain)
    width = 2 if script in ("Han", "Hangul") else 1  # each of their characters is a syllable
    return Stretch(tuple(words), () if is_scat else tuple(plain), width * letters)


def _foreign_in(script: str, stretches: list[Stretch], has: HasLanguage, total: float) -> UnsupportedText | None:
    share = sum(stretch.size for stretch in stretches) / total
    sample = stretches[:: len(stretches) // MAX_SENTENCES + 1]
    languages = SCRIPTS[script].split() if script in SCRIPTS else [_language_of_letter(sample[0].words[0][0])]
    if not (own := [language for language in languages if has(language)]):
        opening = " ".join(sum(sample[:NAMING_SENTENCES], EMPTY).words)
        language = languages[0] if len(languages) == 1 else detect_language(opening)[0]
        return UnsupportedText(language, share, " ".join(sample[0].words), by_script=True)
    if own == languages or not (foreign := list(_clearly_foreign(script, sample, own))):
        return None
    share *= sum(stretch.size for stretch in foreign) / sum(stretch.size for stretch in sample)
    language = "yue" if script == "Han" else _best(_scores(sum(foreign[:NAMING_SENTENCES], EMPTY)), script, but=own)
    return UnsupportedText(language, share, " ".join(foreign[0].words), by_script=False)


def _clearly_foreign(script: str, stretches: list[Stretch], own: list[str]) -> Iterator[Stretch]:
    """Sentences that are too short to tell, as lyrics and dialogue have, are judged together."""
    pool = EMPTY
    for stretch in stretches:
        if verdict := _is_foreign(script, stretch, own):
            yield stretch
        elif verdict is None and stretch.evidence:
            pool += stretch
        if pool.size > POOL_LETTERS or stretch is stretches[-1]:
            if _is_foreign(script, pool, own):
                yield pool
            pool = EMPTY


def _is_foreign(script: str, stretch: Stretch, own: list[str]) -> bool | None:
    """Returns None if the words are too few to tell."""
    text, different = " ".join(stretch.evidence), len(set(stretch.evidence))
    if script == "Han":  # every model that reads characters has Mandarin and Japanese
        return len(CANTONESE.findall(text)) > max(1, CANTONESE_SHARE * len(text)) or None
    if different < 2:
        return None
    if DEFAULT in own and is_plainly_english(text, None):
        return False
    scores = _scores(stretch)
    lead = scores[_best(scores, script, but=own)] - max(scores[language] for language in own)
    return False if lead < 0 else lead > (CLEAR_LEAD if different > 2 else LEAD_OF_TWO_WORDS) or None


def _scores(stretch: Stretch) -> dict[str, float]:
    return language_scores(" ".join(dict.fromkeys(stretch.evidence))[:1000])  # a repeated word says nothing new


def _best(scores: dict[str, float], script: str, but: list[str]) -> str:
    if max(scores, key=scores.__getitem__) == "la":  # no model has Latin, but people try hymns and lorem ipsum
        return "la"
    return max((language for language in SCRIPTS[script].split() if language not in but), key=scores.__getitem__)


def _language_of_letter(letter: str) -> str:
    """The main language of a rare script. A letter's Unicode name begins with the name of its script."""
    from babel import Locale
    from babel.core import get_global

    name = unicodedata.name(letter, "")
    script = next((code for code, its in Locale("en").scripts.items() if name.startswith(its.upper())), None)
    return get_global("likely_subtags").get(f"und_{script}", UNKNOWN_LANGUAGE).split("_")[0]
