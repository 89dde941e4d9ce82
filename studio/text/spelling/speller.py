"""The spelling rules that all languages share, and the order in which they run."""

import unicodedata

import regex

from studio.text.cleanup import COMPARISON
from studio.text.spelling.capitals import normalize_capitals
from studio.text.spelling.dates import DateSpeller
from studio.text.spelling.patterns import (
    END,
    LETTER,
    SPACED_THOUSANDS,
    START,
    TELEPHONE_CUE,
    YEAR,
    Match,
    any_of,
)
from studio.text.spelling.rules import Rule, RuleRunner, when
from studio.text.spelling.screening import needs_spelling

PATH = r"[A-Za-z\d/_.~%?=&#+:@-]*[A-Za-z\d]"
ENDINGS = "(?:com|org|net|edu|gov|io|ai|dev|uk|de|fr|cn|jp|py|js|txt|md|pdf|json|yaml|html|csv|wav|mp3|png|jpg|zip)"
ADDRESS = (
    rf"(?<![A-Za-z\d_.+-])(?=[\w+-]++[.:@]\S)(?:(?:(?i:https?)://|(?=www\.))(?P<address>{PATH})/?"
    r"|(?P<address>[A-Za-z\d_.+-]++@[A-Za-z\d-]++(?:\.[A-Za-z\d-]++)++)"
    rf"|(?P<address>(?:[A-Za-z\d_-]++\.)+{ENDINGS}"
    rf"\b(?:/{PATH})?))"
)
TELEPHONE = (
    r"\+\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,6}(?<=(?:\d\D{0,2}){8})|(?:1[ .-]?)?\(\d{2,4}\)[ .-]?\d{3,4}[ .-]?\d{4}"
    r"|(?:1[. ])?\d{3}[. ]\d{3}[. -]\d{4}|\d{4}(?: \d{4}){3}(?<!(?: (?:19|20)\d\d){3})"
    r"|\d++(?:-\d++){2,}+(?<=[\d-]{9})|0\d{1,4}(?:[ -]\d{2,8}){1,4}(?<=[\d -]{9})"
    r"|0\d{2,4}/\d{5,8}|\d{5}-\d{4}|\d\d-\d{7}"
    r"|(?!\d\d0-\d{3}0)\d{3}-\d\d(?!00)\d\d"  # round numbers are a range
)
VANITY_NUMBER = r"(?:1-[2-9]\d\d|8(?:00|33|44|55|66|77|88))(?=-[\dA-Z-]{7})(?:-\d{1,4})?(?:-\d{0,3}[A-Z][A-Z\d]*+){1,3}"
DASH = r"(?:[-~〜]| ?[–→] ?|(?<!\p{Lu}\p{Ll}+ \d\d?) - )"  # of a range, which "Step 1 - 5 eggs" is not
TERM = r"(?:(?<!\p{L})[a-z]|[\d)]|[²³])"  # of an equation
HUSH = r"\b(?:(?i:s+c?hh+|sss+c?h)|Ss?c?h(?=[!,]|\.\.|\.?$))\b"
FINAL_STOP = regex.compile(r"""\.(?=['"]*$)""")
FRACTION = "[¼-¾⅐-⅞]"


class Speller(DateSpeller):
    """Spells out the numbers, dates, money, units and signs in a sentence. Subclasses add a language's own rules.

    The rules for abbreviations run first, then those for words, figures and signs, and each list goes from the most
    specific to the most general. Most sentences need only the first list, and few need the longest.
    """

    def __init__(self, language: str) -> None:
        super().__init__(language)
        self._abbreviations = RuleRunner(self.abbreviation_rules(), self.SPACE)
        others = [*self.word_rules(), when(r"\p{N}", *self.figure_rules()), *self.sign_rules()]
        self._others = RuleRunner(others, self.SPACE)

    def spell_out(self, text: str) -> str:
        has_stop = FINAL_STOP.search(text)
        text = self._abbreviations.apply(text)
        if needs_more := needs_spelling(text):
            text = self._others.apply(text)
        if has_stop and not FINAL_STOP.search(text):  # it went with an abbreviation
            text = regex.sub(r"""\s*(['"]*)$""", r".\1", text, count=1)
        return self.capitals(text) if needs_more else text

    def abbreviation_rules(self) -> list[Rule]:
        """Return the rules for abbreviations, after the one for addresses, which may have them as parts."""
        short = self.words.get("short", {})
        return [
            when(
                r"[.:@]\w|://",
                (ADDRESS, lambda found: self.address(found["address"])),
            ),
            (rf"(?<![\w.]){any_of(short)}(?:(?<=\.)|(?!\w))", lambda found: short[found[0]]),
        ]

    def word_rules(self) -> list[Rule]:
        """Return the rules for numerals, sounds and formulas, which need no figure."""
        minus = self.words["minus"]
        return [
            (HUSH, lambda found: self._hush(found[0])),
            when(
                r"[=^⁰¹²³⁴-⁹]|\de",
                (rf"(?: - |-)(?<={TERM} - |(?<!\p{{L}})[a-z]-)(?=\d|[a-z]\b|\()(?:(?<==.*)|(?=.*=))", f" {minus} "),
                (r"-(?<== ?\{?-)(?=[a-z]\b)", minus + self.SPACE),
                (r"⁻?[⁰¹²³⁴-⁹]+(?<=\d⁻?[⁰¹²³⁴-⁹]+)", lambda found: "^" + unicodedata.normalize("NFKC", found[0])),
                (r"e(?<=(?<![\w.])[\d.,]*\de)\+?(?=-?\d\d?(?![\w]|[.,:/]\d))", " × 10^"),
                (r" ?\^(?<=[\w)] ?\^) ?\{?([-−]?\d++(?:\.\d++)?|[a-z]\b)\}?", lambda found: self.power(found[1])),
            ),
        ]

    def figure_rules(self) -> list[Rule]:
        number = self.pattern
        words = self.words
        return [
            # Unusual ways of typing numbers are made regular.
            when(
                r"[¼-¾⅐-⅞/º˚<>]",
                (rf"(?<=\d)(?={FRACTION})|(?<={START}\d\d?)-(?=[1357]/[2348]{END})", " "),
                (FRACTION, lambda found: unicodedata.normalize("NFKC", found[0]).replace("\u2044", "/")),
                (r"(?<=\d ?)(?:[º˚](?= ?[CF]\b)|˚)", "°"),
                (rf"(?={COMPARISON}){any_of(words['signs'])}", self._sign),  # while a figure tells it from a bracket
            ),
            # Dates and telephone numbers come before their dashes and spaces can be taken for something else.
            when(
                r"\d[-/.]\d|Z",
                *self.date_rules(),
            ),
            when(
                r"\d[ ().-]{0,3}\d[ ().-]{0,3}\d",
                (
                    rf"(?=\d)(?<={TELEPHONE_CUE})(?=(?:\d[ .-]?){{7}})\d{{2,}}(?:[ .-]\d{{2,}})*+(?<!000){END}",
                    self._telephone,
                ),
                (SPACED_THOUSANDS, self._close_thousands),
                (rf"{START}(?:{VANITY_NUMBER}|{TELEPHONE}){END}", self._telephone),
                (
                    rf"{START}(?=\d{{3}})(?<=\b(?:{words.get('before_digits', '(*FAIL)')}):? )\d++{END}",
                    self._digits_only,
                ),
                (r"(?<=[Xx]{3}[ -]?)\d{4}\b", self._digits_only),  # the end of a hidden card number
            ),
            # Arithmetic, negative numbers and ranges
            when(
                r"[-−–→~〜=]|\d ?x",
                (r"(?<=\d) ?[-−] ?(?=\d[\d. +×-]*=)|(?<=\b(?:UTC|GMT))[-−](?=\d)", f" {words['minus']} "),
                (r"(?<=\d) / (?=\d[\d. +×-]*=)", " ÷ "),
                (rf"(?<!{LETTER}|[\d%°.,)-])[-−](?=[$€£¥]?\.?\d)|(?<=^| )–(?=\d)", words["minus"] + self.SPACE),
                (rf"([$€£¥])({number}[kKM]?)[-–](?=\d)", r"\2–\1"),
                (rf"(?<=\d%?)(?<!{LETTER}-?[\d.]*+|\d-\d++){DASH}(?=[$€£¥]?\d++(?!-\d))", self._range_word),
                (
                    rf"(?<![\w.-]){number}( ?[\p{{L}}°]{{1,3}})\K{DASH}(?=[$€£¥]?{number}\1\b)",
                    self._range_word,
                ),  # 5kg-10kg
                (r"(?<=\d) ?x ?(?=\d)(?<!\b0x)", f" {words.get('by', '×')} "),
                (rf"(?<!{LETTER}|\d)~ ?(?=[$€£¥]?\d)", words["about"] + self.SPACE),
            ),
            *self.language_rules(),
            # List numbers, times and versions
            (
                r"^(\d{1,2})(?:[.)] |、)",
                lambda found: f"{self.number(found[1]).capitalize()}{words.get('comma', ', ')}",
            ),
            when(
                r"\d(?::|h| ?[hm][a-z]{0,2} ?\d)",
                *self.time_rules(),
            ),
            when(
                r"\d\.\d",
                (
                    rf"(?<!{LETTER}|\d)[vV](\d++(?:\.\d++)++)",
                    lambda found: self.join(words["version"], self.dotted(found[1])),
                ),
                (rf"(?<!\d\.?)(?!{number}(?!\.\d))\d++(?:\.\d++)++", lambda found: self.dotted(found[0])),
            ),
            *self.quantity_rules(),
            # Ratios, and whatever figures are left
            when(
                r"\d[:/]\d",
                (
                    rf"(?<={START}\d{{1,3}}):(?![0-5]\d(?!\d|[.,]000))(?=\d)",
                    self._surround_with_spaces(words.get("ratio", "")) or " ",
                ),
                (r"(?<=\d)[:/](?=\d)", " "),
            ),
            (r"(?<=[A-Z])\d{5,}", self._digits_only),  # a serial number
            (
                rf"(?=\d)(?<=\b{any_of(words.get('before_years', []))} ){YEAR}{END}",
                lambda found: self.year(int(found[0])),
            ),
            (rf"({number})(?=(?: (\p{{L}}+))?)", lambda found: self.plain_number(found[1], found[2] or "")),
        ]

    def language_rules(self) -> list[Rule]:
        """Return this language's own rules for figures. They run after the clean-up and before the general ones."""
        return []

    def sign_rules(self) -> list[Rule]:
        """Return the rules for what is left once the figures are words."""
        signs = [sign for sign in self.words["signs"] if sign not in "./-_:?#<>"]
        return [
            (rf"(?={COMPARISON})[<>](?<={any_of(self.words['signs'].keys() & {'<', '>'})})|{any_of(signs)}", self._sign)
        ]

    def capitals(self, text: str) -> str:
        return normalize_capitals(text)

    def plain_number(self, typed: str, next_word: str) -> str:
        """Spell a number that no more specific rule has matched."""
        return self.number(typed)

    def telephone(self, typed: str) -> str:
        """Spell a telephone number group by group. Letters in it, as in 1-800-FLOWERS, are read as words."""
        groups = (self.digits(group) or group.lower() for group in regex.findall(r"\d+|[A-Z][A-Z-]*[A-Z]|[A-Z]", typed))
        words = self.words.get("comma", ", ").join(groups)
        return self.join(self.words["signs"]["+"], words) if typed[0] == "+" else words

    def is_one_number(self, found: Match) -> bool:
        """Return whether groups of digits with spaces between them are the thousands of one number."""
        return " 0" in found[0] or found[0].count(" ") > 1 or self.point == ","

    def dotted(self, typed: str) -> str:
        """Spell a version number or an IP address."""
        return self._surround_with_spaces(self.words["signs"]["."]).join(map(self.number, typed.split(".")))

    def address(self, typed: str) -> str:
        """Spell a web address, an email address or a file name."""
        parts = regex.findall(r"[A-Za-z]+|\d+|.", typed)
        return " ".join(self.words["signs"].get(part, "w w w" if part == "www" else part) for part in parts)

    def power(self, exponent: str) -> str:
        """Return the words that follow the base. The exponent stays in figures, for later rules."""
        return self.words["power"].format(exponent)

    def _surround_with_spaces(self, word: str) -> str:
        return f"{self.SPACE}{word}{self.SPACE}"

    def _sign(self, found: Match) -> str:
        return self._surround_with_spaces(self.words["signs"][found[0]])

    def _range_word(self, found: Match) -> str:
        return self._surround_with_spaces(to) if (to := self.words["to"]).isalpha() else to

    def _hush(self, typed: str) -> str:
        """Write "Shhh" as a word, since a model would say the names of its letters."""
        word = self.words.get("hush", typed)
        return word.capitalize() if typed[0].isupper() else word

    def _telephone(self, found: Match) -> str:
        return self.telephone(found[0])

    def _digits_only(self, found: Match) -> str:
        return self.digits(found[0])

    def _close_thousands(self, found: Match) -> str:
        return found[0].replace(" ", self.separator) if self.is_one_number(found) else found[0]
