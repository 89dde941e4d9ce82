"""The 732 symbols of the v2 models. A symbol's id is its position."""

import re
from collections.abc import Iterable

MARKS = "!?…,.-"
UNKNOWN = "UNK"
AS_MARKS = str.maketrans("：；，、·:;。！？", ",,,,,,,.!?")
RUN_OF_MARKS = re.compile(rf"([{MARKS}])(?:(?!-\d)[{MARKS}])+")


def _with_tones(sounds: str, tones: Iterable[str]) -> list[str]:
    return [sound + tone for sound in sounds.split() for tone in tones]


ARPABET = {
    *_with_tones("B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH ER IH", [""]),
    *_with_tones("AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW", "012"),
}
MANDARIN = {
    *_with_tones("AA EE OO b c ch d f g h j k l m n p q r s sh t w x y z zh", [""]),
    *_with_tones("E En a ai an ang ao e ei en eng er i i0 ia ian iang iao ie in ing iong ir iu", "12345"),
    *_with_tones("o ong ou u ua uai uan uang ui un uo v van ve vn", "12345"),
}
JAPANESE = {
    *_with_tones("I N U a b by ch cl d dy e f g gy h hy i j k ky m my n ny o p py r ry s sh t ts u v w y z", [""])
}
KOREAN = {*"ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎㄲㄸㅃㅆㅉㅏㅓㅗㅜㅡㅣㅐㅔ空停"}
CANTONESE = {
    *_with_tones("b c d f gw h j kw l ng s w z", [""]),
    *_with_tones("a aa ai ak au e g k m n o oi ok on ou p t uk", ["", *"123456"]),
    *_with_tones(
        "aai aak aam aan aang aap aat aau am an ang ap at ei ek eng eoi eon eot i ik im in ing ip it iu", "123456"
    ),
    *_with_tones("oe oek oeng ong ot u ui un ung ut yu yun yut", "123456"),
}
SYMBOLS = (
    *sorted({"_", "SP", "SP2", "SP3", UNKNOWN, *MARKS} | MANDARIN | JAPANESE | ARPABET),
    "[",
    "]",
    *sorted(KOREAN),
    *sorted(f"Y{sound}" for sound in CANTONESE),
)
IDS = {symbol: position for position, symbol in enumerate(SYMBOLS)}


def symbol_ids(symbols: Iterable[str]) -> list[int]:
    return [IDS.get(symbol, IDS[UNKNOWN]) for symbol in symbols]


def collapse_marks(text: str) -> str:
    """Keep only the first of several punctuation marks in a row, since they make the model repeat its reference.

    A minus sign is not a mark.
    """
    return RUN_OF_MARKS.sub(r"\1", text)
