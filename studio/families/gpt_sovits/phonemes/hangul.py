"""Applies the sound changes of standard Korean, where one syllable's final meets the next one's initial."""

import re
from dataclasses import dataclass

INITIALS = "ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎ"
VOWELS = "ㅏㅐㅑㅒㅓㅔㅕㅖㅗㅘㅙㅚㅛㅜㅝㅞㅟㅠㅡㅢㅣ"
FINALS = ("", *"ㄱㄲ", "ㄱㅅ", "ㄴ", "ㄴㅈ", "ㄴㅎ", *"ㄷㄹ", *(f"ㄹ{second}" for second in "ㄱㅁㅂㅅㅌㅍㅎ"))
FINALS += (*"ㅁㅂ", "ㅂㅅ", *"ㅅㅆㅇㅈㅊㅋㅌㅍㅎ")
UNRELEASED = str.maketrans("ㄲㅋㅅㅆㅈㅊㅌㅎㅍ", "ㄱㄱㄷㄷㄷㄷㄷㄷㅂ")
TENSE = str.maketrans("ㄱㄷㅂㅅㅈ", "ㄲㄸㅃㅆㅉ")
ASPIRATED = str.maketrans("ㄱㄷㅂㅅㅈ", "ㅋㅌㅍㅆㅊ")
NASAL = str.maketrans("ㄱㄷㅂ", "ㅇㄴㅁ")
STOPS = ("ㄱ", "ㄷ", "ㅂ")
VERB_FINALS = ("ㄴㅈ", "ㄹㅁ", "ㄹㅂ", "ㄹㅌ")  # nearly always a verb's stem, after which an ending is tense

# What depends on the word and not on its letters is respelled first.
RESPELLINGS = {"밟(?![아았으은을음혀히])": "밥", "(?<=[꽃깻뭇솔])잎": "닢"}
# The ㄹ that ends a verb's future form tenses what follows: 할 수, 먹을 거예요, 갈게요.
AFTER_FUTURE = re.compile(
    r"(?<=\b[할될]) |(?<!를) (?:(?:수[가는도]?|거[야다]?|게|줄|데|적[에이]?)\b|것|거[예에라]|겁니|수밖)|수록|게요"
)


@dataclass
class HangulSyllable:
    """A Korean syllable block as its three jamo, which the sound changes edit in place."""

    initial: str
    vowel: str
    final: str


def apply_sound_changes(text: str) -> str:
    """Return the text as it is pronounced, with its syllables as compatibility jamo, the silent ㅇ included."""
    for written, said in RESPELLINGS.items():
        text = re.sub(written, said, text)
    syllables = {position: _decompose(sign) for position, sign in enumerate(text) if "가" <= sign <= "힣"}
    for position, syllable in syllables.items():
        is_spaced = text[position + 1 : position + 2] == " "
        following = syllables.get(position + 1 + is_spaced)
        if following is None or (is_spaced and following.initial == "ㅇ"):
            syllable.final = _neutralise_final(syllable.final)
        elif syllable.final == "ㄹ" and AFTER_FUTURE.match(text, position + 1):
            syllable.final, following.initial = _assimilate("ㄹ", following.initial.translate(TENSE))
        elif syllable.final:
            is_stem = not is_spaced and text[position] not in "닭흙칡삶"
            syllable.final, following.initial = _join_consonants(syllable.final, following, is_stem)
    return "".join(
        f"{found.initial}{found.vowel}{found.final}" if (found := syllables.get(position)) else sign
        for position, sign in enumerate(text)
    )


def _decompose(sign: str) -> HangulSyllable:
    rest, final = divmod(ord(sign) - ord("가"), len(FINALS))
    initial = INITIALS[rest // len(VOWELS)]
    vowel = VOWELS[rest % len(VOWELS)]
    if vowel == "ㅕ" and initial in "ㅈㅉㅊ":
        vowel = "ㅓ"
    return HangulSyllable(initial, "ㅣ" if vowel == "ㅢ" and initial != "ㅇ" else vowel, FINALS[final])


def _neutralise_final(final: str) -> str:
    """Reduce a final to one of the seven sounds that can end a syllable."""
    return (final[1] if final in ("ㄹㄱ", "ㄹㅁ", "ㄹㅍ") else final[:1]).translate(UNRELEASED)


def _join_consonants(final: str, following: HangulSyllable, is_stem: bool) -> tuple[str, str]:
    """Return the final and the next initial as they are said together."""
    initial = following.initial
    if initial == "ㅇ":
        return _link_to_vowel(final, following.vowel)
    if initial == "ㅎ":
        return _before_h(final, following.vowel)
    if final.endswith("ㅎ") and initial != "ㄴ":
        return _assimilate(final[:-1], initial.translate(ASPIRATED))
    if is_stem and (final, initial) == ("ㄹㄱ", "ㄱ"):
        return "ㄹ", "ㄲ"
    return _assimilate(
        _neutralise_final(final), initial.translate(TENSE) if is_stem and final in VERB_FINALS else initial
    )


def _link_to_vowel(final: str, vowel: str) -> tuple[str, str]:
    """Move the final's last consonant to the start of the next syllable, which begins with a vowel."""
    final = final.removesuffix("ㅎ")
    if final in ("", "ㅇ"):
        return final, "ㅇ"
    stays = final[:-1]
    moves = final[-1]
    if vowel in "ㅣㅕ":
        moves = {"ㄷ": "ㅈ", "ㅌ": "ㅊ"}.get(moves, moves)
    return stays, "ㅆ" if stays and moves == "ㅅ" else moves


def _before_h(final: str, vowel: str) -> tuple[str, str]:
    stays, moves = (
        (final[:-1], final[-1]) if final in ("ㅈ", "ㄴㅈ", "ㄹㄱ", "ㄹㅂ") else ("", _neutralise_final(final))
    )
    if moves not in (*STOPS, "ㅈ") or final.endswith("ㅎ"):
        return _neutralise_final(final.removesuffix("ㅎ")), "ㅎ"
    return stays, "ㅊ" if final == "ㄷ" and vowel in "ㅣㅕ" else moves.translate(ASPIRATED)


def _assimilate(final: str, initial: str) -> tuple[str, str]:
    if {final, initial} == {"ㄴ", "ㄹ"}:
        return "ㄹ", "ㄹ"
    if initial == "ㄹ" and final not in ("", "ㄹ"):
        initial = "ㄴ"
    if initial in "ㄴㅁ":
        return final.translate(NASAL), initial
    return final, initial.translate(TENSE) if final in STOPS else initial
