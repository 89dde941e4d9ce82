"""Cleaning up typed text, and removing what is written but not spoken: Markdown, emoji and footnote marks.

Emphasis marks are removed one by one and not in pairs, since a pair may span two sentences.
"""

import html
import re
import unicodedata
from collections.abc import Iterable

import regex

from studio.text.passages import CJK
from studio.text.tags import PLACEHOLDERS

# Terminal colours and control characters. Joiners (U+200C, U+200D) stay: they change spellings in some scripts.
INVISIBLE = regex.compile(r"\x1b\[[0-9;]*m|[\p{Cc}\p{Cf}--[\n\t\u200c\u200d]]", regex.V1)
# Unicode's stream-safe format allows 30 combining marks in a row. Normalising more takes quadratic time.
SURPLUS_COMBINING_MARKS = regex.compile(r"\p{M}{30}\K\p{M}+")
ENDS_IN_A_WORD = regex.compile(rf"""(?r)[\p{{L}}\p{{M}}\p{{N}}%{PLACEHOLDERS}]["']?""")
BLANK_LINES = regex.compile(r"\n{3,}")
PLAIN_PUNCTUATION = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "„": '"'})


def compose_unicode(text: str) -> str:
    """Return the text in Unicode's composed form (NFC)."""
    return unicodedata.normalize("NFC", SURPLUS_COMBINING_MARKS.sub("", text))


def tidy_text(text: str) -> str:
    """Return the text with composed letters, plain quotes and spaces, Unix line ends and no repeated blank lines."""
    text = INVISIBLE.sub("", "\n".join(text.splitlines()))
    lines = compose_unicode(text).translate(PLAIN_PUNCTUATION).split("\n")
    return BLANK_LINES.sub("\n\n", "\n".join(" ".join(line.split()) for line in lines)).strip()


HTML_ELEMENTS = (
    "a|b|i|u|p|br|hr|em|strong|span|div|h[1-6]|ul|ol|li|su[bp]|code|pre|img|blockquote|kbd|mark|details|summary"
    "|table|t[dhr]|thead|tbody|speak|break|think|thinking"
)
EMOJI = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}--[©®™‼⁉]]"
ENTITY = regex.compile(r"&#?\w{2,8};")
COMPATIBILITY_FORMS = regex.compile(
    r"[０-９Ａ-Ｚａ-ｚ％＄￥￡＋－＝／＆＠＃．～ﬀ-ﬆ℃℉‼⁉Ⅰ-Ⅻ①-⑳₀-₉㎎-㎞㎡\uff66-\uff9f\U0001D400-\U0001D7FF]+"
)
TYPESETTING = regex.compile(  # a word hyphenated at a line's end, and the narrow spaces within a number
    r"\xad\r?\n|[\xa0\u2009\u202f](?<=(?<![\d.,])[1-9]\d{0,2}(?:[\xa0\u2009\u202f]\d{3}){0,4}.)(?=\d{3}(?!\d))"
)
UNUSABLE = regex.compile(r"[\p{Co}\p{Cs}\ufffc\ufffd]+")

# These could be words to somebody, so the user is told that they were left out.
ASIDES = regex.compile(
    rf"""(?<=\])\((?:[^()\s]|\([^()\s]*\)){{0,400}}[./\#](?:[^()\s]|\([^()\s]*\)){{0,400}}(?:\ "[^"]*")?\)
    | \ ?(?<!(?:[=:`]|\bis)\ ?)(?!(?<!\S)\[\d+,\ )  # a list of numbers is no footnote
      [\[【](?:\^\w{{1,20}}|[1-9]\d{{0,2}}(?:[,–-]\ ?\d{{1,3}}){{0,5}}|citation\ needed)[\]】](?![(`]):?
    | (?<=\p{{L}}{{3}}[.,;"]{{0,2}}|[{CJK}。])[¹²³⁰⁴-⁹]+
    | (?<=^(?:```|~~~))[\w+\#-]+$
    | (?<=^[-*+]\ )\[[xX]\]
    | </?(?:{HTML_ELEMENTS})(?:\ [\w-]+=[^<>]{{0,200}})?\ ?/?> | <!--[^<>]*--> | </[\w-]+> | <\|\w+\|>
    | {EMOJI}(?:{EMOJI}|[\ufe0f\u200d])*
    | (?<!\S)[:;]-?[()DP](?![\w(]) | (?<=\p{{L}}{{2}}[!.]?\ )<3(?=\W*$)""",
    regex.V1 | regex.VERBOSE | regex.MULTILINE,
)
PART_OF_ASIDE = regex.compile(
    r"[\]【<`~¹²³⁰⁴-⁹\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}]|[:;]-?[()DP]"
)
COMPARISON = r"[<>](?:(?<= .)(?= )|(?=\p{Sc}?\.?\d))"
SYMBOLS = regex.compile(rf"[\p{{So}}\p{{Sm}}\p{{Sk}}†‡¶--[+=°×÷±−<>|~^`©№→]]+|{COMPARISON}", regex.V1)

# Words with single marks of punctuation, which no rule changes. Most of a book is this, and `re` matches it fastest.
PLAIN_PROSE = re.compile(r"""(?:["']{0,2}[A-Za-z]++(?:[-'][A-Za-z]++)*+[,.;:!?]?["']{0,2}(?:[ \n]|$))++""")

# Each rule has the characters of which a text must have one for it to match. So most are skipped.
Rules = Iterable[tuple[frozenset[str], regex.Pattern[str], str]]


def _compile_rules(*rules: tuple[str, str, str]) -> Rules:
    return [(frozenset(marks), regex.compile(pattern, regex.V1), replacement) for marks, pattern, replacement in rules]


FORMULAS = _compile_rules(  # LaTeX, and signs as programmers type them
    ("$", r"(?<![\w$])\$(?=[^\s$])(?!\d[^$=+\\^]* \p{L}{2})([^$]+)(?<=[\w)}])\$(?![\d$])", r"\1"),
    ("$\\", r"\$\$|\\[()\[\],;]|\\(?:text|math\w\w|left|right)\b", " "),
    ("\\", r"\\d?frac(\{(?:[^{}]++|(?1))*+\})((?1))", r"\1 ÷ \2"),
    ("\\", r"\\pm\b", "±"),
    ("\\", r"\\div\b", "÷"),
    ("*", r"(?<=\d) \*\* (?=\d)|(?<=^[^*]*\d)\*\*(?=\d)", "^"),
    ("_", r"_(?<=(?<![\w.])\d{1,3}(?:_\d{3})*_)(?=\d{3}(?![^\W_]))", ""),
    ("\\", r"\\(?:times|cdot)\b", "×"),
    ("\\", r"\\sqrt\b", "√"),
    ("\\", r"\\approx\b", "≈"),
    ("<\\", r"<=|\\leq?\b", "≤"),
    (">", r"(?<!=)=>|-+>|(?<=\p{L}{2}[*`\"]* )>(?= [*`\"]*\p{Lu}\p{L})", "→"),  # Settings > General
    (">\\", r">=|\\geq?\b", "≥"),
    ("=\\", r"!==?|\\neq?\b", "≠"),
)
STRESSED_VOWEL = "(?i:[аеёиоуыэюя])"  # which Russian texts for speech mark with a plus sign before it
MARKDOWN = _compile_rules(
    ("\ufe0f\u20e3®™", r"[\ufe0f\u20e3®™]", ""),
    ("\\", r"\\(?=[\p{P}`|>+])", ""),
    (">", r"(?m)^(?:> ?)++(?!\d)", ""),
    ("[", r"(?<!\w)\[(\p{L})\](?=\p{Ll})", r"\1"),  # a quotation's first letter, as in "[T]he"
    ("\u2044", r"\u2044", "/"),
    ("[", r"\[!(\p{Lu}+)\]", r"\1:"),
    ("#-*+•◦▪‣", r"(?m)^ ?(?:#{1,6}|[-*+•◦▪‣]) +| #+$", ""),
    ("-*_=~#:|", r"[-*_=~#:|](?<!\S.)[-*_=~#:|]{2,}(?!\S)|={3,}", " — "),
    ("=&§", r"([=&§])\1", r"\1"),
    ("*", r"(?<=\d) ?\* ?(?=\d)|(?<=\b\w) \* (?=\w\b)", " × "),
    ("*", r"(?<=\p{L})\*(?=\p{L})", " "),
    ("*`~_[", r"\*+|`+|~~+|(?<![\p{L}\d_])_++|_++(?![\p{L}\d])|!(?=\[)", ""),
    ("<", r"<(?=https?:)([^<>\s]+)>", r"\1"),
    ("\n", rf"\n(?:(?<=[{CJK}，。、]\n)(?=[{CJK}])|(?<=\p{{L}}-\n)(?=\p{{Ll}}))", ""),
    ("‐‑", r"[‐‑]", "-"),
    (
        "+",
        rf"(?<=\p{{Cyrillic}}|^|\s)\+(?={STRESSED_VOWEL}\p{{Cyrillic}})|(?<=\p{{Cyrillic}}{{2}})\+(?={STRESSED_VOWEL})",
        "",
    ),
)
# Japanese gives a word's reading after it. Double angle brackets mark exactly the word, so its reading takes its place.
# A reading in round brackets may be of only the last of the characters before it, so those are kept instead.
KANJI = r"[\p{Han}ヶ]"
RUBY = _compile_rules(
    ("《", r"[｜|][^｜|《》\n]{1,30}《([^《》\n]{1,40})》", r"\1"),
    ("《", rf"{KANJI}{{1,12}}《([\p{{Hiragana}}\p{{Katakana}}ー・]{{1,40}})》", r"\1"),
    ("（(", rf"[（(](?<={KANJI}(\p{{Hiragana}}{{0,3}}).)\p{{Hiragana}}[\p{{Hiragana}}ー]{{0,15}}\1[）)]", ""),
)
MARKUP = [*RUBY, *FORMULAS, *MARKDOWN]
PUNCTUATION = _compile_rules(
    # French puts spaces inside its quotation marks. German points them the other way, with spaces outside.
    ("«»‹›「」『』", r"(?<![\w.,!?])[«‹] | [»›](?![.…]*\w)|[「『] ?| ?[」』]|[«»‹›]", '"'),
    ("(", r"(?<=\p{L})\((s|es)\)", r"\1"),
    ("《》〈〉【】[]", rf"(?<=[{CJK}]) ?[《》〈〉【】\[\]]|[《》〈〉【】\[\]] ?(?=[{CJK}])", ""),
    ("《》〈〉【】[]{}<>_#^\\(", r"[《》〈〉【】\[\]{}<>_#^\\]|(?<=\w)\((?=\w)", " "),
    ("….", r"…+|\.(?: ?\.){2,}", "..."),
    (".", r"\.(?<!\.\.)\.(?!\.)", "."),
    (".", rf' ?\.\.\.(?<=[{CJK}]"? ?\.\.\.)(?="?$)', "。"),
    (".—―~|()（）", rf" ?(?:\.\.\.|[—―~|()])(?<=[{CJK}] ?(?:\.\.\.|.))(?:(?<!\.)[—―~|()]+)? ?|[（）]", "，"),
    ("—―|•()→-–·", r" ?(?:[—―|•()→]+|--+|[-–·](?<!\S.)(?!\S)) ?", ", "),
    ("，", r"(?<=[\p{Hiragana}\p{Katakana}])，", "、"),
    ("~", r"(?<=\d)~(?=\d)", "-"),
    ("~", r"~", " "),
    (",", r",(?=[\p{Latin}\p{Cyrillic}])(?<=[\p{Latin}\p{Cyrillic}],)", ", "),
    ("!?！？", r"([!?！？])[!?！？]+", r"\1"),
    (",.;:!?，。", r" ++(?:(?=[,.;:!?，。](?!\w))|(?<=[，。] +))", ""),
    (",.;:，。、", r"^[\s,.;:，。、]+", ""),
    ('"', r' (?="(?:\s|$))(?<=, )', ""),
    ('"', r', (?<=^", |\s", )(?=\w)', ""),
    (",，", r"[,，](?:(?<=(?:[,;:!?，。；：！？、]|\.\.\.).)[,， ]*?(?= ?[^,， ]|$)|[,， ]*+(?=[.;:!?。！？]))", ""),
    ("、", r"、(?=[。！？])", ""),
    (".", r"\.\.\.(?=\w)", "... "),
)


def normalize_characters(text: str) -> str:
    """Tidy the text, and replace HTML entities, ligatures, and full-width or decorative letters with plain ones."""
    plain = text.translate(PLAIN_PUNCTUATION).strip()
    if PLAIN_PROSE.fullmatch(plain):
        return plain
    text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = TYPESETTING.sub("", UNUSABLE.sub(" ", text))
    return tidy_text(COMPATIBILITY_FORMS.sub(lambda letters: unicodedata.normalize("NFKC", letters[0]), text))


def strip_markup(text: str) -> tuple[str, list[str]]:
    """Return the text as one line without Markdown or LaTeX, and the removed parts that the user might miss."""
    if PLAIN_PROSE.fullmatch(text):
        return " ".join(text.split()), []
    asides = ASIDES.findall(text) if PART_OF_ASIDE.search(text) else []
    line = _apply_rules(MARKUP, ASIDES.sub(" ", text) if asides else text)
    return line, [aside.strip() for aside in asides]


def simplify_punctuation(text: str) -> tuple[str, list[str]]:
    """Turn dashes and brackets into commas, and remove leftover symbols. Return the text and those symbols."""
    if PLAIN_PROSE.fullmatch(text):
        return " ".join(text.split()), []
    symbols = SYMBOLS.findall(text)
    return _apply_rules(PUNCTUATION, SYMBOLS.sub(" ", text) if symbols else text), symbols


def add_full_stop(text: str) -> str:
    """End a heading or a list item like a sentence, so that the voice falls."""
    bare = text.rstrip(",， ")
    if not ENDS_IN_A_WORD.match(bare):
        return bare
    if regex.search(rf"[{CJK}]$", bare):
        return f"{bare}。"
    return bare if regex.search(r"[\p{Thai}\p{Lao}]$", bare) else f"{bare}."


def _apply_rules(rules: Rules, text: str) -> str:
    characters = set(text)
    for marks, pattern, replacement in rules:
        if not marks.isdisjoint(characters) and pattern.search(text):
            text = pattern.sub(replacement, text)
            characters = set(text)
    return " ".join(text.split())
