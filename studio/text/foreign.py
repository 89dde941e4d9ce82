"""Finding the part of a text that is in languages which a model does not support.

Words in a script for which the model has no language are certainly unsupported. Other words are unsupported only if the
detector clearly prefers a language that the model lacks to every one that it has.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import regex

from studio.text.cleanup import compose_unicode
from studio.text.languages import (
    CANTONESE,
    DEFAULT_LANGUAGE,
    KANA,
    OTHER_THAN_LATIN,
    SCRIPTS,
    detect_language,
    is_plainly_english,
    language_scores,
    script_for,
    script_of,
)
from studio.text.marks import REASONING_START, REASONING_TAG
from studio.text.passages import CJK
from studio.text.vocabulary import word_list

SupportsLanguage = Callable[[str], bool]

UNKNOWN_LANGUAGE = "und"
OTHER_SCRIPT = "Other"
SENTENCE_END = regex.compile(r"[.!?…][\"'”’»«)]*\s+|[\n。！？]")
NOT_PROSE = regex.compile(  # tags in brackets, addresses and code
    r"\[[ -Z^-~]{0,80}\]|(?<![!-~])(?![A-Za-z]++[ \n])[!-~]*?(?:[/@=\\]|[A-Za-z\d][._][A-Za-z\d])[!-~]*+"
)
REASONING = regex.compile(rf"(?s)(?=<){REASONING_START}.*?(?:</{REASONING_TAG}>|$)")
LATIN_WORD = re.compile(r"[^\W\d_]++(?:['’\u0300-\u036f]++[^\W\d_]++)*+")  # in a sentence with no other script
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
FAMILIAR_SHARE = 0.5  # of a sentence's words, that the text's plainly English sentences have too
MAX_RARE_WORDS = 8  # in the unfamiliar sentences of a long text's sample; so few are only rare English
NAMING_SENTENCES = 20  # enough to say which language they are in
CANTONESE_SHARE = 0.04  # of characters that Mandarin does not use
KANA_SHARE = 0.15
CHINESE_SHARE = 0.1  # of characters that Japanese does not use
MAX_BORROWED_WORDS = 2  # so few in Latin letters may be a name, or a word such as OK, in any language
SERBIAN, CROATIAN = "sr", "hr"  # in Latin letters, the detector takes the first for the second


@dataclass(frozen=True)
class UnsupportedText:
    """Describes the part of a text that is in languages which a model does not support."""

    language: str  # the ISO 639 code of most of it
    share: float  # of the whole text
    example: str
    by_script: bool  # so there is no doubt that the model lacks it


@dataclass(frozen=True)
class ScriptRun:
    """The words of one sentence that are in one script."""

    words: tuple[str, ...]
    evidence: tuple[str, ...]  # without the names, which say nothing about the language around them
    size: float  # in letters, of which a name's count half

    def __add__(self, other: "ScriptRun") -> "ScriptRun":
        return ScriptRun(self.words + other.words, self.evidence + other.evidence, self.size + other.size)


EMPTY = ScriptRun((), (), 0)
Sentences = list[list[str]]  # the words that each has in one script


def find_unsupported_text(text: str, supports: SupportsLanguage, stated: str | None = None) -> UnsupportedText | None:
    """Return the unsupported part of a text, or None. A `stated` language is believed for all words in its script."""
    if stated == SERBIAN and script_of(text) == "Latin":
        stated = CROATIAN
    stated_script = script_for(stated) if stated else None
    if stated and not stated_script:  # a rare language, which may be written in any script
        return None
    if stated_script == "Latin" and not OTHER_THAN_LATIN.search(text):
        return None
    by_script = _words_by_script(text)
    sizes = {script: sum(_size(words, script) for words in sentences) for script, sentences in by_script.items()}
    parts = []
    for script, sentences in by_script.items():
        share = sizes[script] / sum(sizes.values())
        if script != stated_script and (part := _unsupported_in_script(script, sentences, supports, share)):
            parts.append(part)
    if not parts:
        return None
    largest = max(parts, key=lambda part: part.share)
    return replace(largest, share=sum(part.share for part in parts))


def _words_by_script(text: str) -> dict[str, Sentences]:
    by_script = defaultdict(list)
    for sentence in SENTENCE_END.split(NOT_PROSE.sub(" ", REASONING.sub(" ", compose_unicode(text)))):
        for script, words in _split_by_script(sentence).items():
            by_script[script].append(words)
    return by_script


def _split_by_script(sentence: str) -> dict[str, list[str]]:
    if not OTHER_THAN_LATIN.search(sentence):  # as most are, and one script is far quicker to search for
        return {"Latin": latin} if (latin := LATIN_WORD.findall(sentence)) else {}
    words = defaultdict(list)
    for found in WORD.finditer(sentence):
        if not (found.lastgroup == "Greek" and len(found[0]) == 1):  # a symbol, such as π
            words[str(found.lastgroup)].append(found[0].rstrip("'’"))
    return words


def _size(words: list[str], script: str) -> float:
    letters = sum(map(len, words)) - sum(map(len, filter(str.istitle, words[1:]))) / 2
    return letters * (2 if script in ("Han", "Hangul") else 1)  # each of their characters is a syllable


def _make_run(words: list[str], script: str) -> ScriptRun:
    """Weigh the words as evidence. A capitalised word is a name, unless it opens a sentence with ordinary words."""
    is_all_names = all(word.istitle() for word in words)
    plain = [word.lower() for number, word in enumerate(words) if not (word.istitle() and (number or is_all_names))]
    is_scat = sum(bool(SUNG_SYLLABLE.fullmatch(word)) for word in plain) >= 0.8 * len(plain)
    return ScriptRun(tuple(words), () if is_scat else tuple(plain), _size(words, script))


def _unsupported_in_script(
    script: str, sentences: Sentences, supports: SupportsLanguage, share: float
) -> UnsupportedText | None:
    sample = [_make_run(words, script) for words in sentences[:: len(sentences) // MAX_SENTENCES + 1]]
    languages = SCRIPTS[script].split() if script in SCRIPTS else [_language_of_letter(sample[0].words[0][0])]
    supported = [one for one in languages if supports(one) or (one == CROATIAN and supports(SERBIAN))]
    if not supported:
        if script == "Latin" and sum(map(len, sentences)) <= MAX_BORROWED_WORDS:
            share = 0  # it brings a warning, but never a refusal
        opening = " ".join(sum(sample[:NAMING_SENTENCES], EMPTY).words)
        language = languages[0] if len(languages) == 1 else detect_language(opening)[0]
        return UnsupportedText(language, share, " ".join(sample[0].words), by_script=True)
    doubtful = _without_familiar_english(sample, sentences) if DEFAULT_LANGUAGE in supported else sample
    if supported == languages or not (foreign := list(_clearly_unsupported(script, doubtful, supported))):
        return None
    share *= sum(run.size for run in foreign) / sum(run.size for run in sample)
    if script == "Han":
        language = str(_language_of_characters(foreign[0]))
    else:
        language = _best_language(_scores(sum(foreign[:NAMING_SENTENCES], EMPTY)), script, excluded=supported)
    return UnsupportedText(language, share, " ".join(foreign[0].words), by_script=False)


def _without_familiar_english(runs: list[ScriptRun], sentences: Sentences) -> list[ScriptRun]:
    """Drop the runs of a long text whose words are those of its English sentences. The detector is slow to load."""
    if len(sentences) <= MAX_SENTENCES:
        return runs
    common = word_list("plainly_english")
    familiar = {word.lower() for word in set().union(*(words for words in sentences if not common.isdisjoint(words)))}
    unfamiliar = [
        run for run in runs if len(familiar.intersection(run.evidence)) < FAMILIAR_SHARE * len(set(run.evidence))
    ]
    return unfamiliar if sum(len(run.evidence) for run in unfamiliar) > MAX_RARE_WORDS else []


def _clearly_unsupported(script: str, runs: list[ScriptRun], supported: list[str]) -> Iterator[ScriptRun]:
    """Yield the runs in other languages. Short ones, as in lyrics and dialogue, are pooled and judged together."""
    pool = EMPTY
    for run in runs:
        if is_unsupported := _is_unsupported(script, run, supported):
            yield run
        elif is_unsupported is None and run.evidence:
            pool += run
        if pool.size > POOL_LETTERS or run is runs[-1]:
            if _is_unsupported(script, pool, supported):
                yield pool
            pool = EMPTY


def _is_unsupported(script: str, run: ScriptRun, supported: list[str]) -> bool | None:
    """Return whether the words are in none of the supported languages, or None if they are too few to tell."""
    text = " ".join(run.evidence)
    different = len(set(run.evidence))
    if script == "Han":
        return None if _language_of_characters(run) in (None, *supported) else True
    if different < 2:
        return None
    if DEFAULT_LANGUAGE in supported and is_plainly_english(text, None):
        return False
    scores = _scores(run)
    lead = scores[_best_language(scores, script, excluded=supported)] - max(scores[language] for language in supported)
    if lead < 0:
        return False
    return True if lead > (CLEAR_LEAD if different > 2 else LEAD_OF_TWO_WORDS) else None


def _language_of_characters(run: ScriptRun) -> str | None:
    """Return the language that some of the characters belong to alone, or None if they could be in several."""
    text = " ".join(run.evidence)
    if len(CANTONESE.findall(text)) > max(1, CANTONESE_SHARE * len(text)):
        return "yue"
    if len(KANA.findall(text)) > max(1, KANA_SHARE * len(text)):
        return "ja"
    not_japanese = text.encode("shift_jis", "replace").count(b"?")
    return "zh" if not_japanese > max(1, CHINESE_SHARE * len(text)) else None


def _scores(run: ScriptRun) -> dict[str, float]:
    return language_scores(" ".join(dict.fromkeys(run.evidence))[:1000])  # a repeated word says nothing new


def _best_language(scores: dict[str, float], script: str, excluded: list[str]) -> str:
    if max(scores, key=scores.__getitem__) == "la":  # no model has Latin, but people try hymns and lorem ipsum
        return "la"
    return max((language for language in SCRIPTS[script].split() if language not in excluded), key=scores.__getitem__)


def _language_of_letter(letter: str) -> str:
    """Return the main language of a rare script. A letter's Unicode name begins with the name of its script."""
    from babel import Locale
    from babel.core import get_global

    name = unicodedata.name(letter, "")
    script = next((code for code, its in Locale("en").scripts.items() if name.startswith(its.upper())), None)
    return get_global("likely_subtags").get(f"und_{script}", UNKNOWN_LANGUAGE).split("_")[0]
