"""This module removes what web pages, chat programs and players' files put around lyrics.

Each rule needs a mark that a lyric would not have. Every repetition in a pattern is bounded, possessive or anchored,
so that the time is linear.
"""

import html
import unicodedata
from collections.abc import Iterator

import regex

from studio.text.cleanup import EMOJI, ENTITY, HTML_ELEMENTS, UNUSABLE, tidy_text
from studio.text.lyrics.chords import SETTING
from studio.text.lyrics.headings import HeadingStyle, parse_heading
from studio.text.passages import CJK

FLAGS = regex.V1 | regex.VERBOSE
MAX_TITLE_CHARS = 80

HTML_RULES = [
    (regex.compile(pattern, regex.IGNORECASE), replacement)
    for pattern, replacement in {
        r"<br ?/?>(?: ?\n)?": "\n",
        r"</p>": "\n\n",
        r"</(?:div|li|h[1-6])>\n?": "\n",
        rf"</?(?:{HTML_ELEMENTS}|font|html|body)(?: [\w-]{{1,40}}=[^<>]{{0,400}})? ?/?>|<!--[^<>]{{0,400}}-->": "",
        r"\[ch\]([^\[\]]{1,20})\[/ch\]": r"[\1]",  # Ultimate Guitar's source
        r"\[/?tab\]": "",
        r"\[([biu])\]([^\n]{0,200}?)\[/\1\]": r"\2",
    }.items()
]
DECORATIVE_LETTERS = regex.compile(r"[ﬀ-ﬆℎ\U0001D400-\U0001D7FF]+")
# Genius swaps in a Cyrillic letter, which would make the line count as Russian.
CYRILLIC_E = "\u0435"
LATIN_WORD = regex.compile(rf"(?<!\p{{L}})[\p{{Latin}}{CYRILLIC_E}]{{2,}}+(?!\p{{L}})")

GENIUS = regex.compile(
    r"""\A\d{1,5}\ ?Contributors?(?=\p{Lu}|\n|\Z|\ \p{Lu})
        (?:[^\[]{0,1000}?\ Lyrics(?![\ ,.]\ ?\p{Ll})(?:[^\[]{0,1000}?(?:…|\.\.\.)\s?Read\ More)?)?
    | \A[^\n\[]{1,200}\ Lyrics(?=\n{0,2}\[\p{Lu})
    | ^See\ [^\n]{1,80}\ Live\n?Get\ tickets\ as\ low\ as\ \$\d{1,5}\n?
    | ^You\ might\ also\ like\n(?:[^\n\[]{1,100}\n){6}(?=\[)  # three other songs, each with its artist
    | ^You\ might\ also\ like\n
    | You\ might\ also\ like(?=[\p{Lu}\[\d]|\Z) | (?<=[^\s"'(])You\ might\ also\ like$
    | (?<![\ \d])(?:\d{1,4}(?:\.\dK)?)?Embed(?:Share\ URLCopyEmbedCopy)?\Z""",
    FLAGS | regex.MULTILINE,
)
# A chat program's words around a song. The closing ones count only after the opening ones.
CHAT_ANSWER = regex.compile(
    r"""(?:[^\n]{1,30}[!,.]\ )?here(?:['’]s|\ is|\ are)\ [^\n]{0,200}\b(?:song|lyrics)\b[^\n]{0,200}:\n\n
    (?P<song>(?s:.+?))
    (?:\n\n(?:let\ me\ know\ if|would\ you\ like|feel\ free\ to|(?:i\ )?hope\ you\ (?:like|enjoy))
        \ [^\n]{0,300}[.!?])?""",
    FLAGS | regex.IGNORECASE,
)
CREDIT = regex.compile(
    r"""[\[(]?(?:
        (?:song)?writer(?:s|\(s\)|/s)? | composers? | lyricists? | publishers? | copyright
        | (?:written|composed|produced|arranged|transcribed|tabbed|lyrics|music|words)\ by
        | 作[词詞曲] | [编編]曲 | 制作人 | [词詞曲] | 작사 | 작곡 | 편곡
      )\ ?[:：]
    | [\[(](?:(?:produced|written|directed)\ by|prod\.)\ [^\[\]()]++[\])]$
    | \[(?:letra\ de|paroles\ de|songtext\ zu|testo\ di|текст\ песни)\ [^\[\]]++\]$
    | source:\ (?:musixmatch|lyricfind)$ | lyrics\ (?:powered|provided|licensed)\ by\ \S++$
    | [©℗] | copyright\ (?:©|\(c\)|\d{4}) | [^©]{1,200}\ lyrics\ © | ccli\ (?:song|licen[cs]e)
    | submit\ corrections$ | thanks\ to\ .{1,200}\ for\ (?:adding|correcting)\ these\ lyrics
    | \W*+this\ lyrics\ is\ not\ for\ commercial\ use | \(\d{13}\)$
    | (?:https?://|www\.)\S++$""",
    FLAGS | regex.IGNORECASE,
)
# These labels could open a lyric, so they count only above the song.
FRONT_MATTER = regex.compile(
    r"(?:(?:song )?title|song|artist|album|author|genre|style|lyrics|歌名|歌手|专辑) ?[:：]", regex.IGNORECASE
)

CLOCK = r"(\d{1,3}):([0-5]\d)(?:[.:,](\d{1,3}))?"
LINE_TIME = regex.compile(rf"\[{CLOCK}\] ?")
WORD_TIME = regex.compile(rf"[<\[](?:\d\d:)?{CLOCK}[>\]]")
LRC_HEADER = regex.compile(
    r"(?:\[(?:ar|al|ti|au|by|lr|la|re|ve|id|length|offset|tool|encoding|language|\#):[^\n]*\])$", regex.IGNORECASE
)
CUE_TIMES = regex.compile(r"^(?:\d{1,5}\n)?[\d:]{4,8}[.,]\d{3} ?--> ?[\d:]{4,8}[.,]\d{3}[^\n]*\n?", regex.MULTILINE)
SUBTITLE_MARKUP = regex.compile(r"</?[vc](?:[ .][^<>\n]{1,60})?>|\{\\[^{}\n]{1,60}\}")

MARKDOWN_RULES = [
    (regex.compile(pattern, regex.V1), replacement)
    for pattern, replacement in {
        r"^(?:```|~~~)\w*$": "",
        r"\\(?=[\[\]()*_#.!|-])| ?\\$": "",
        r"\[([^\[\]]{1,300})\]\((?:https?://|/)[^()\s]{1,300}\)": r"\1",
        r"^(?:> ?)++|^[•◦▪‣] ?|^\* (?!.*\*$)": "",
        # Marks go only in pairs around words, so that "f**k" keeps its stars.
        r"(?<![\w*])(\*{1,3}+|_{1,3}+|`|~~)(?=\S)(.{1,300}?)(?<=[^\s*_])\1(?![\w*])": r"\2",
    }.items()
]
MARKDOWN_HEADING = regex.compile(r"#{1,6} (.+?)(?: #{1,6})?")
DIVIDER = regex.compile(r"(?:[-*_=~#─━═—] ?){3,}+")
PICTURES = regex.compile(
    rf"""(?:{EMOJI}|[♩♪♫♬★☆♡]|[\d\#*]\ufe0f?\u20e3)(?:{EMOJI}|[♩♪♫♬★☆♡\ufe0e\ufe0f\u200d])*+
    | (?<!\S)(?:[:;]-?[()DP]|</?3)(?!\S) | \[\?{{1,3}}\]""",
    FLAGS,
)
WITHIN_CJK = regex.compile(rf"[{CJK}]{{2}}")
COUNT_IN = regex.compile(r"\b\d(?:,\d){2,}\b")


def plain_text(text: str) -> str:
    """Return the text without HTML, odd characters or the words that Genius or a chat program adds."""
    text = tidy_text(UNUSABLE.sub("", ENTITY.sub(lambda entity: html.unescape(entity[0]), text)))
    if "\n" not in text:  # as copied from JSON, or typed in a shell
        text = text.replace(r"\r\n", "\n").replace(r"\n", "\n")
    for pattern, replacement in HTML_RULES:
        text = pattern.sub(replacement, text)
    text = DECORATIVE_LETTERS.sub(lambda letters: unicodedata.normalize("NFKC", letters[0]), text)
    if CYRILLIC_E in text:
        text = LATIN_WORD.sub(
            lambda word: word[0].replace(CYRILLIC_E, "e") if word[0].strip(CYRILLIC_E) else word[0], text
        )
    text = tidy_text(GENIUS.sub("", tidy_text(text)))
    return answer["song"] if (answer := CHAT_ANSWER.fullmatch(text)) else text


def untimed_lines(text: str) -> Iterator[str]:
    """Yield the lines of an LRC or subtitle file in the order of their times, and those of other text as they are."""
    header, *cues = CUE_TIMES.split(text)
    if cues:
        parts = cues if header.startswith("WEBVTT") else [header, *cues]
        text = SUBTITLE_MARKUP.sub("", "\n".join(part.strip() for part in parts))

    timed: list[tuple[float, str]] = []
    waiting: list[str] = []  # a tag or a blank line with no time belongs to the line after it
    has_shared_lines = False
    for line in text.split("\n"):
        times, words = _split_times(line)
        if not times:
            if not LRC_HEADER.match(line) and (words or not line):
                waiting.append(words)
            continue
        timed += [(times[0], untimed) for untimed in waiting]
        timed += [(time, words) for time in times]
        waiting = []
        has_shared_lines |= len(times) > 1
    if has_shared_lines:
        timed.sort(key=lambda entry: entry[0])
    yield from (line for _, line in timed)
    yield from waiting


def strip_decoration(lines: list[str]) -> list[str]:
    """Return the lines without Markdown, emoji, a title or credits. A line that held nothing else is left out."""
    has_bullets = 2 * sum(line.startswith("- ") for line in lines) > max(sum(map(bool, lines)), 2)
    kept: list[str] = []
    is_above_song = True
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if not line or DIVIDER.fullmatch(line):
            kept.append("")
            continue
        words = _strip_line(line.removeprefix("- ") if has_bullets else line)
        if heading := MARKDOWN_HEADING.fullmatch(words):
            words = heading[1]
            stands_apart = following is not None and (not following or parse_heading(following.lstrip("# ")))
            if is_above_song and stands_apart and len(words) <= MAX_TITLE_CHARS and not parse_heading(words):
                continue
        if not words or CREDIT.match(words) or (is_above_song and _is_front_matter(words, following)):
            continue
        section = parse_heading(words) if heading or line == f"**{words}**" else None
        if section and section.style is HeadingStyle.BARE:  # the Markdown showed that "Bridge" is no lyric
            words = f"[{words}]"
        kept.append(words)
        is_above_song = False
    return kept


def _is_front_matter(line: str, following: str | None) -> bool:
    """Tell whether a line is one of the labelled ones above a song, which a blank line or a heading closes."""
    if following is None or not FRONT_MATTER.match(line):
        return False
    following = following.strip("*_#- ")
    return (
        line.endswith(":")
        or not following
        or any(test(following) for test in (FRONT_MATTER.match, CREDIT.match, SETTING.match, parse_heading))
    )


def _split_times(line: str) -> tuple[list[float], str]:
    """Return the times in seconds at which a line of an LRC file is sung, and its words."""
    times = []
    position = 0
    while stamp := LINE_TIME.match(line, position):
        times.append(60 * int(stamp[1]) + float(f"{stamp[2]}.{stamp[3] or 0}"))
        position = stamp.end()
    return times, " ".join(WORD_TIME.sub("", line[position:]).split())


def _strip_line(line: str) -> str:
    line = " ".join(PICTURES.sub(_gap_for_picture, line).split())
    for pattern, replacement in MARKDOWN_RULES:
        line = pattern.sub(replacement, line)
    # Without spaces, 1,2,3,4 would be read as decimals.
    return COUNT_IN.sub(lambda count: count[0].replace(",", ", "), line).strip()


def _gap_for_picture(picture: regex.Match[str]) -> str:
    """Return what takes an emoji's place: a space between words, and nothing beside punctuation or within CJK text."""
    before = picture.string[max(picture.start() - 1, 0) : picture.start()]
    after = picture.string[picture.end() : picture.end() + 1]
    return " " if after.isalnum() and before not in '([*_"' and not WITHIN_CJK.match(before + after) else ""
