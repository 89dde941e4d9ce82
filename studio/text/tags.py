"""TagMasker for a speech model inside a text: sounds such as [laughter], and pronunciations in ARPAbet or pinyin."""

from functools import cache

import regex

from studio.text.passages import Markup

SOUND = (
    r"\[(?:laughter|sigh|confirmation-en|question-(?:en|ah|oh|ei|yi)|surprise-(?:ah|oh|wa|yo)|dissatisfaction-hnn)\]"
)
VOWELS = {"AA": "ah", "AE": "a", "AH": "u", "AO": "aw", "AW": "ow", "AY": "igh", "EH": "e", "ER": "ur", "EY": "ay"}
VOWELS |= {"IH": "i", "IY": "ee", "OW": "oh", "OY": "oy", "UH": "oo", "UW": "oo"}
CONSONANTS = {"DH": "th", "HH": "h", "JH": "j"}  # the others are written as they are named
PHONE = rf"(?:(?:{'|'.join(VOWELS)})[012]?|[CDHJSTZ]H|NG|[BDFGKLMNPRSTVWYZ])"
ARPABET = rf"\[(?=[A-Z ]{{2,80}}[012]){PHONE}(?: {PHONE}){{0,30}}\]"
INITIAL, FINAL = "(?:[ZCS]H|[BPMFDTNLGKHJQXRZCSYW])?", "[IUVÜ]?(?:A[IO]|EI|OU|ER|[AEIOUVÜ](?:NG?)?)"
SYLLABLE = rf"(?=[A-ZÜ]{{2}}){INITIAL}{FINAL}[1-5](?![\da-z%]|\.\d)"  # two letters at least, so not A4
OTHER_SYLLABLES = " ?(?:[A-ZÜ]{2,6}[1-5] ?){0,8}"
PINYIN = rf"(?<=\p{{Han}}{OTHER_SYLLABLES}){SYLLABLE}|(?<![A-Za-z]){SYLLABLE}(?={OTHER_SYLLABLES}\p{{Han}})"
TAG = regex.compile(rf"(?P<SOUNDS>{SOUND})|(?P<ARPABET>{ARPABET})|(?P<PINYIN>{PINYIN})")
PART_OF_TAG = regex.compile(r"[\[1-5]")  # far quicker to look for

FIRST_PLACEHOLDER = 0xF0000  # in a private-use plane
PLACEHOLDERS = r"\U000F0000-\U000FFFFD"


class TagMasker:
    """Protects one sentence's tags while it is normalised, by swapping them for placeholder characters.

    A tag that the model does not understand is dropped if it is a sound, and respelled if it is a pronunciation.
    """

    def __init__(self, known: Markup) -> None:
        self._known = known
        self._kept: dict[int, str] = {}
        self.sounds_left_out: list[str] = []
        self.respelled: list[str] = []

    def mask(self, text: str) -> str:
        return TAG.sub(self._replacement, text) if PART_OF_TAG.search(text) else text

    def unmask(self, text: str) -> str:
        return text.translate(self._kept) if self._kept else text

    def _replacement(self, found: regex.Match[str]) -> str:
        tag, kind = found[0], Markup[str(found.lastgroup)]
        if kind in self._known:
            placeholder = FIRST_PLACEHOLDER + len(self._kept)
            self._kept[placeholder] = tag
            return chr(placeholder)
        if kind is Markup.SOUNDS:
            self.sounds_left_out.append(tag)
            return " "
        # A pronunciation stands in place of its word, so leaving it out would lose the word.
        word = _respell_arpabet(tag) if kind is Markup.ARPABET else _homophones().get(tag.lower().replace("ü", "v"))
        word = word or tag[:-1].lower()
        self.respelled.append(f"{tag} as {word}")
        return word


def _respell_arpabet(tag: str) -> str:
    phones = regex.findall("[A-Z]+", tag)
    letters = "".join((VOWELS | CONSONANTS).get(phone, phone.lower()) for phone in phones)
    return letters + "s" * (phones[-1] == "S")  # a single one would be read as z


@cache
def _homophones() -> dict[str, str]:
    """Return a common character for each pinyin syllable, if possible one that has no other reading."""
    from pypinyin import Style, pinyin

    everyday = bytes(byte for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF) for byte in (row, cell))
    characters = everyday.decode("gb2312")
    readings = pinyin(list(characters), Style.TONE3, heteronym=True, neutral_tone_with_five=True)
    least_ambiguous_last = sorted(zip(characters, readings, strict=True), key=lambda entry: -len(entry[1]))
    return {sounds[0]: character for character, sounds in least_ambiguous_last}
