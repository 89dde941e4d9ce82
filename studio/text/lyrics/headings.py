"""This module recognises the heading of a song's section and the marks for repeats, however they are written."""

import unicodedata
from dataclasses import dataclass
from enum import Enum, auto

import regex

FLAGS = regex.V1 | regex.VERBOSE | regex.IGNORECASE
MAX_HEADING_CHARS = 160
DASHES = ("-", "–", "—")
MIN_LYRIC_WORDS = 3  # in lower case and no direction, which is more than a list of singers has


def _fold(name: str) -> str:
    return regex.sub("[- ]", "", name.casefold())


def _numerals(*series: str) -> dict[str, int]:
    return {word: number for words in series for number, word in enumerate(words.split(), 1)}


# Each kind of section, and its other names.
SECTION_NAMES = {
    "intro": "introduction, introducción, introdução, интро, вступление, 前奏, イントロ, 인트로",
    "verse": "stanza, couplet, strophe, vers, verso, estrofa, strofa, zwrotka, sloka, säkeistö, куплет, κουπλέ, 主歌, "
    "aメロ, 벌스, 절",
    "pre-chorus": "pré-refrain, pre-refrain, pre-hook, pre-coro, pre-estribillo, pré-refrão, pre-ritornello, "
    "предприпев, пред-припев, 导歌, 预副歌, bメロ",
    "chorus": "refrain, refrein, refren, refrén, refrão, coro, estribillo, ritornello, nakarat, припев, 副歌, サビ, "
    "후렴, 코러스, refräng, refreng, omkvæd, kertosäe, reff, điệp khúc, приспів, ρεφρέν, פזמון",
    "post-chorus": "post-hook, post-refrain, post-coro",
    "hook": "хук",
    "bridge": "middle 8, middle eight, pont, puente, ponte, бридж, 桥段, 橋段, cメロ, 브릿지",
    "solo": "соло",
    "break": "",
    "breakdown": "",
    "build": "build-up",
    "drop": "",
    "riff": "",
    "tag": "",
    "vamp": "",
    "interlude": "interludio, проигрыш, 间奏, 間奏, 간주",
    "instrumental": "inst",
    "outro": "coda, ending, аутро, 尾奏, アウトロ, 아웃트로",
    "fade out": "",
    "start": "",
    "end": "",
}
# Alone on a line or before a colon, these names may be words of the song.
ORDINARY_WORDS = {
    *("introduction", "stanza", "vers", "verso", "절", "refrain", "coro", "hook", "bridge", "pont", "puente", "ponte"),
    *("solo", "соло", "break", "breakdown", "build", "buildup", "drop", "coda", "ending", "fadeout", "start", "end"),
    *("riff", "tag", "vamp"),
}
# Words that say how a part is performed. They tell `[Chorus: whispered]` from `[Chorus: Name]`.
DIRECTION_WORDS = (
    "(?:fe)?male|vocals?|voices?|duet|choir|harmon(?:y|ies)|falsetto|whisper(?:ed|ing)?|spoken|rap(?:ped)?|shouted"
    "|scream(?:ed|ing)|belting|humming|a ?cappella|ad-?libs?|soft(?:ly)?|quiet(?:ly)?|loud(?:ly)?|slow(?:ly)?|fast"
    "|powerful|anthemic|energy|explosive|melancholic|euphoric|dreamy|aggressive|ambient|instrumental|acoustic|electric"
    "|guitar|piano|bass|drums?|sax(?:ophone)?|violin|strings|synth|organ|trumpet|flute|harmonica|fade|silence"
)
DIRECTION = regex.compile(rf"\b(?:{DIRECTION_WORDS})\b", regex.IGNORECASE)
# These words belong to a direction only beside one of those.
QUALIFIER = regex.compile(
    "and|with|only|no|very|more|lead|backing|background|layered|raspy|breathy|airy|gentle|deep|high|low|heavy|clean"
    "|distorted|muted|riff|fill|lick|roll|section|solo|part|word|in|out|enters?|tempo",
    regex.IGNORECASE,
)
WORD = regex.compile(r"(?i)a ?cappella|[\p{L}'’-]+")
SINGERS = regex.compile(r"(?i:both|all)|\(.*\)|\p{Lu}\S*+(?: \p{Lu}\S*+)*+ (?:&|feat\.|ft\.) \p{Lu}.*")
CARDINALS = _numerals(
    "one two three four five six seven eight",
    "i ii iii iv v vi vii viii",
    "一 二 三 四",
)
ORDINALS = _numerals("first second third fourth fifth sixth seventh eighth", "1st 2nd 3rd 4th 5th 6th 7th 8th")

COUNT = r"(?:[x×]\ ?(?P<times>[1-9]\d{0,2})|(?P<times>[1-9]\d{0,2})\ ?(?:[x×]|times))"
WORDED_COUNT = r"(?:(?P<twice>twice)|(?P<times>two|three|four)\ times)"
BRACKETED_REPEAT = rf"""[(\[{{（]\ ?(?:
    (?:repeat:?\ )?{COUNT} | \*(?P<times>[2-9]) | repeat\ {WORDED_COUNT}
    | (?P<twice>bis) | repeat(?:\ (?:to|and)\ fade)?
)\ ?[)\]}}）]"""
HEADING_REPEAT = regex.compile(
    rf"\ ?(?:[-–,]\ )?(?:{BRACKETED_REPEAT}|(?<![\p{{Latin}}\d])(?:{COUNT}|\(?{WORDED_COUNT}\)?|repeat$)(?!\w))", FLAGS
)
INNER_REPEAT = regex.compile(rf"[(\[（]{COUNT}[)\]）][,;，]?\ ?(?=[\p{{L}}(])", FLAGS)
LINE_REPEAT = regex.compile(
    rf"""(?:[-–]\ )?(?:
        {BRACKETED_REPEAT} | ^(?:repeat\ )?{COUNT} | ^repeat\ {WORDED_COUNT} | (?<!\d\ ?)×\ ?(?P<times>[2-9])
        # Without brackets, "4 x 4", "10x" and "BMW X5" are words.
        | (?-i:(?<=\D\ )(?:x\ ?(?P<times>[2-8])|(?P<times>[2-8])x) | (?<=[\p{{Ll}}\p{{Lo}}\p{{P}}]\ )X(?P<times>[2-8]))
    )\.?$""",
    FLAGS,
)


_NAMES = {name: kind for kind, others in SECTION_NAMES.items() for name in (kind, *others.split(", ")) if name}
KINDS = {_fold(name): kind for name, kind in _NAMES.items()}
NAME = "|".join(regex.sub("[- ]", r"[-\\ ]?", name) for name in sorted(_NAMES, key=len, reverse=True))
LABEL = regex.compile(
    rf"""(?P<recall>repeat:?\ (?:the\ )?)?
    (?:(?P<number>\d\d?|{"|".join(ORDINALS)})\.?\ ?)?
    (?P<prefix>(?:(?:final|last|{DIRECTION_WORDS.replace(" ", "[ ]")})\ ){{0,2}}?)
    (?P<name>{NAME})
    (?:\ ?\#?(?P<number>\d\d?)[a-d]? | (?:\ |(?=\p{{Han}}))(?P<number>{"|".join(CARDINALS)}))?
    (?(recall)(?:\ (?:to|and)\ fade)?)
    (?:\ ?(?P<separator>[-–—:(/|,]|(?<=\d)\ (?=\w))\ ?(?P<note>.*?)\)?|\.)?""",
    FLAGS,
)
BRACKETED = regex.compile(r"[\[【](?P<label>[^\[\]【】]++)[\]】]:?")
DASHED = regex.compile(r"(?P<label>[\w .#]{1,40}) [-–—] (?P<rest>.+)")
ENCLOSED = regex.compile(r"(?:\((?P<label>.+)\)|[{<](?P<label>.+)[}>]|[-–—=~*/#]++ ?(?P<label>.+?) ?[-–—=~*/]*+):?")


class HeadingStyle(Enum):
    """How a heading is set apart from the song's words."""

    BRACKETS = auto()  # [Chorus]
    ENCLOSED = auto()  # (Chorus), - Chorus -
    COLON = auto()
    BARE = auto()


@dataclass(frozen=True)
class Heading:
    """The heading of a section, such as `[Final Chorus - anthemic] x2`."""

    kind: str  # a key of SECTION_NAMES
    name: str  # what the sheet calls it, folded
    style: HeadingStyle
    number: int | None
    prefix: str  # as in "final" or "guitar"
    note: str  # how it is performed; a singer's name is left out
    times: int
    recalls: bool  # it says "repeat", so it stands for an earlier section
    rest: str  # what follows it on its line

    @property
    def is_doubtful(self) -> bool:
        """Whether it may be words of the song instead, as "Break" and "Bridge: burned" may."""
        if self.style is HeadingStyle.BRACKETS or (self.style is HeadingStyle.COLON and not self.rest):
            return False
        names_instrument = self.kind == "solo" and DIRECTION.search(self.prefix)
        names_repeat = self.recalls and self.kind in ("chorus", "hook", "bridge", "verse")
        return self.name in ORDINARY_WORDS and not (names_repeat or names_instrument or self.is_instrumental)

    @property
    def is_instrumental(self) -> bool:
        return "instrumental" in f"{self.prefix} {self.note}".lower()


def parse_heading(line: str) -> Heading | None:
    """Return the heading that a line is or begins with, if there is one."""
    if bracketed := BRACKETED.match(line):
        label, rest = bracketed["label"], line[bracketed.end() :].strip()
        if HEADING_REPEAT.fullmatch(rest):
            label, rest = f"{label} {rest}", ""
        return _parse_label(label, HeadingStyle.BRACKETS, rest)

    if (dashed := DASHED.fullmatch(line)) and _may_be_first_line(dashed["rest"]):
        heading = _parse_label(dashed["label"], HeadingStyle.COLON, dashed["rest"])
        if heading and heading.kind == "verse" and heading.number:
            return heading

    label, *after_colon = regex.split("[:：]", line, maxsplit=1)
    rest = "".join(after_colon).strip()
    if after_colon and HEADING_REPEAT.fullmatch(rest):
        label, rest = f"{label} {rest}", ""
    if len(line) <= MAX_HEADING_CHARS:
        whole = _parse_label(line, HeadingStyle.BARE)
        if whole and (not after_colon or label.lower() == "repeat"):
            return whole
        mark = LINE_REPEAT.search(line)
        start = mark.start() if mark else len(line)
        if enclosed := ENCLOSED.fullmatch(line[:start].strip()):
            return _parse_label(f"{enclosed['label']} {line[start:]}", HeadingStyle.ENCLOSED)
    return _parse_label(label, HeadingStyle.COLON, rest) if after_colon else None


def is_direction(text: str) -> bool:
    """Tell how a part is performed, as in "raspy vocal", from words that may be sung, as in "hold fast"."""
    words = WORD.findall(text)
    directions = sum(bool(DIRECTION.search(word)) for word in words)
    qualifiers = sum(bool(QUALIFIER.fullmatch(word)) for word in words)
    return directions > 0 and 2 * (directions + qualifiers) > len(words)


def split_repeat(line: str) -> tuple[str, int | None]:
    """Return a line without the repeat mark at its end, and how many times in all the mark asks for."""
    if not (mark := LINE_REPEAT.search(line)):
        return line, None
    return line[: mark.start()].strip(), _count(mark) or 2


def break_at_repeats(line: str) -> list[str]:
    """Cut a line after each repeat mark within it. A mark that opens the line goes to its end."""
    if opening := INNER_REPEAT.match(line):
        line = f"{line[opening.end() :]} (x{opening['times']})"
    return INNER_REPEAT.sub(lambda mark: f"(x{mark['times']})\n", line).split("\n")


def _parse_label(label: str, style: HeadingStyle, rest: str = "") -> Heading | None:
    if len(label) > MAX_HEADING_CHARS:
        return None
    label = unicodedata.normalize("NFKC", label)
    parts = LABEL.fullmatch(HEADING_REPEAT.sub("", label).strip())
    if not parts or (name := _fold(parts["name"])) not in KINDS:
        return None
    note = parts["note"] or ""
    if note and style is not HeadingStyle.BRACKETS and not _is_aside(parts, style):
        return None
    mark = HEADING_REPEAT.search(label)
    return Heading(
        kind=KINDS[name],
        name=name,
        style=style,
        number=_number(parts["number"]),
        prefix=parts["prefix"].strip().lower(),
        note=note if DIRECTION.search(note) or parts["separator"] in (*DASHES, ",") else "",
        times=(mark and _count(mark)) or 1,
        recalls=bool(parts["recall"] or (mark and not _count(mark))),
        rest=rest,
    )


def _is_aside(parts: regex.Match[str], style: HeadingStyle) -> bool:
    """Tell the singer or direction in "Verse 1 (Name)" from the words in "Chorus, sing for me"."""
    only_directs = all(DIRECTION.fullmatch(word) for word in parts["note"].split())
    if only_directs or _fold(parts["name"]) in ORDINARY_WORDS:
        return only_directs
    if _reads_as_lyric(parts["note"]):
        return False
    is_set_apart = style is HeadingStyle.ENCLOSED or bool(parts["number"])
    return parts["separator"] == "(" or (is_set_apart and parts["separator"] in (":", *DASHES))


def _may_be_first_line(text: str) -> bool:
    """Tell whether what follows "Verse 1 -" may be sung. One name looks just like a short line, so it stays."""
    has_words = WORD.search(HEADING_REPEAT.sub("", text))
    return _reads_as_lyric(text) or bool(has_words and not is_direction(text) and not SINGERS.fullmatch(text))


def _reads_as_lyric(text: str) -> bool:
    """Tell whether a text is too much like a sentence to be a list of singers or a direction."""
    return sum(word[0].islower() and not DIRECTION.search(word) for word in text.split()) >= MIN_LYRIC_WORDS


def _count(mark: regex.Match[str]) -> int | None:
    return 2 if mark["twice"] else _number(mark["times"])


def _number(text: str | None) -> int | None:
    if not text:
        return None
    return int(text) if text.isdecimal() else (CARDINALS | ORDINALS).get(text.lower())
