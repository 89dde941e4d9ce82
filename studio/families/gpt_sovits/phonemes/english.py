"""Phonemises English as ARPAbet."""

import re

from studio.families.gpt_sovits.phonemes import homographs, lexicon
from studio.families.gpt_sovits.phonemes.english_numbers import spell_numbers
from studio.families.gpt_sovits.phonemes.symbols import ARPABET, AS_MARKS, MARKS

MIN_PHONEMES = 4
BRACKETS = re.compile(r"(\[[A-Z][A-Z\d ]*\])")
TOKEN = re.compile(r"\[.*?\]|[A-Za-z]+(?:['-][A-Za-z]+)*|[.,?!]")
SIGNS = {"%": "percent", "&": "and", "+": "plus", "=": "equals", "×": "times", "÷": "divided by", "@": "at"}
SIGNS |= {"²": "squared", "³": "cubed", "¼": "one quarter", "½": "one half", "¾": "three quarters"}
PUNCTUATION = str.maketrans("’…—–", "'.,,") | {ord(sign): f" {words} " for sign, words in SIGNS.items()}
ABBREVIATIONS = {
    r"\b[Ee]\.g\.": "for example",
    r"\b[Ii]\.e\.": "that is",
    r"\bDr\.?(?= [A-Z])": "Doctor",
    r"\bSt\.?(?= [A-Z])": "Saint",
    r"\bProf\.": "Professor",
    r"\b(Mrs?|Ms)\.": r"\1",
    r"\bvs\b\.?": "versus",
}
INITIALS = re.compile(r"\b(?:[A-Za-z]\.){2,}")
CAPITALS = re.compile(r"\b[A-Z]+(?:'[A-Z]+)?\b")
WORD_INSIDE_WORD = re.compile(r"(?<=[a-z])(?<!\bMc)(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
SHORT_WORDS = re.compile("ALL|AND|ANY|ARE|BIG|BUT|CAN|DO|GO|HOW|IS|ME|MY|NEW|NO|NOT|NOW|OFF|OUT|THE|WAS|WHY|YES|YOU")


def normalize(text: str) -> str:
    shouted = text.isupper() and any(len(word) > 3 and lexicon.knows(word) for word in CAPITALS.findall(text))
    parts = [part if _is_pronunciation(part) else _normalize_words(part, shouted) for part in BRACKETS.split(text)]
    return re.sub(r" ?([.,?!])[ .,?!]*", r"\1 ", " ".join(" ".join(parts).split())).strip()


def pronounce(text: str) -> list[str]:
    tokens = TOKEN.findall(text)
    phonemes = [phoneme for position in range(len(tokens)) for phoneme in _pronounce_token(tokens, position)]
    return [",", *phonemes] if len(phonemes) < MIN_PHONEMES else phonemes


def _is_pronunciation(text: str) -> bool:
    return bool(BRACKETS.fullmatch(text)) and ARPABET.issuperset(text[1:-1].split())


def _normalize_words(text: str, shouted: bool) -> str:
    text = spell_numbers(text).translate(AS_MARKS).translate(PUNCTUATION)
    for abbreviation, words in ABBREVIATIONS.items():
        text = re.sub(abbreviation, words, text)
    text = INITIALS.sub(_spell_initials, re.sub(r"(?<=\w) -+ |--", ", ", text))
    text = CAPITALS.sub(lambda word: _read_capitals(word[0], shouted), WORD_INSIDE_WORD.sub(" ", text))
    return re.sub(r"[^A-Za-z'.,?!-]", " ", re.sub(r"\b([A-Z]{2,})s\b", lambda word: f"{' '.join(word[1])}'s", text))


def _spell_initials(found: re.Match[str]) -> str:
    """Read U.S. as two letters, with no pause unless the text ends there."""
    letters = found[0].upper().replace(".", " ")
    return letters if found.string[found.end() :].strip() else f"{letters}."


def _read_capitals(word: str, shouted: bool) -> str:
    """Read a word in capitals as a word if it looks like one, and otherwise letter by letter."""
    stem = word.removesuffix("'S")
    if lexicon.knows(stem) and (shouted or len(stem) > 3 or SHORT_WORDS.fullmatch(stem) or "'" in stem):
        return word.lower()
    return " ".join(stem) + word[len(stem) :].lower()


def _pronounce_token(tokens: list[str], position: int) -> list[str]:
    token = tokens[position]
    if token in MARKS:
        return [token]
    if token.startswith("["):
        return token[1:-1].split()
    if token == "A":
        return lexicon.spell_out("a")
    before = [word.lower() for word in tokens[max(position - 3, 0) : position]]
    after = "".join(tokens[position + 1 : position + 2]).lower()
    return homographs.pronounce(token.lower(), before, after) or lexicon.pronounce(token.lower())
