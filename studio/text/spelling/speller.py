"""The spelling rules that all languages share. Names of units, months and currencies come from CLDR, through Babel."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import partial

import regex
from babel.numbers import get_currency_name
from babel.units import UnknownUnitError, format_unit

from studio.text.cleanup import COMPARISON
from studio.text.spelling.capitals import normalize_capitals, roman_value
from studio.text.spelling.numbers import NumberSpeller
from studio.text.vocabulary import load_table, word_list

Match = regex.Match[str]
Rule = tuple[str, str | Callable[[Match], str]]

LETTER = r"[\p{Latin}\p{Cyrillic}]"
START, END = rf"(?<!{LETTER}|\d|\d[.,:/])", rf"(?!{LETTER}|\d|[.,:/]\d)"  # of a number that stands by itself
ROMAN = r"(?=[IVXL])(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3})\b"
YEAR = r"(?:1[1-9]|20)\d\d"
PATH = r"[A-Za-z\d/_.~%?=&#+:@-]*[A-Za-z\d]"
ENDINGS = "(?:com|org|net|edu|gov|io|ai|dev|uk|de|fr|cn|jp|py|js|txt|md|pdf|json|yaml|html|csv|wav|mp3|png|jpg|zip)"
ADDRESS = (
    rf"(?<![A-Za-z\d_.+-])(?:(?:(?i:https?)://|(?=www\.))(?P<address>{PATH})/?"
    r"|(?P<address>[A-Za-z\d_.+-]++@[A-Za-z\d-]++(?:\.[A-Za-z\d-]++)++)"
    rf"|(?P<address>(?:[A-Za-z\d_-]++\.)+{ENDINGS}"
    rf"\b(?:/{PATH})?))"
)
TELEPHONE = (
    r"\+\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,6}(?<=(?:\d\D{0,2}){8})|\(\d{2,4}\) ?\d{3,4}[ -]\d{4}"
    r"|\d{3}[. ]\d{3}[. ]\d{4}|\d{4}(?: \d{4}){3}(?<!(?: (?:19|20)\d\d){3})"
    r"|\d++(?:-\d++){2,}+(?<=[\d-]{9})|0\d{1,4}(?:[ -]\d{2,8}){1,4}(?<=[\d -]{9})|\d{5}-\d{4}"
    r"|(?!\d\d0-\d{3}0)\d{3}-\d\d(?!00)\d\d"  # round numbers are a range
)
DASH = r"(?:[-~〜]| ?[–→] ?|(?<!\p{Lu}\p{Ll}+ \d\d?) - )"  # of a range, which "Step 1 - 5 eggs" is not
TERM = r"(?:(?<!\p{L})[a-z]|[\d)]|[²³])"  # of an equation
FINAL_STOP = regex.compile(r'\.(?="?$)')
SWAP_SEPARATORS = str.maketrans(".,", ",.")  # for a number typed with the separators of another country
FRACTION = "[¼-¾⅐-⅞]"
UNITS = load_table("measures")["units"]
CURRENCIES = load_table("measures")["currencies"]


def any_of(choices: Iterable[str]) -> str:
    """Return a pattern that matches any of the strings, trying the longest first."""
    longest_first = sorted(choices, key=len, reverse=True)
    return f"(?:{'|'.join(map(regex.escape, longest_first)) or '(*FAIL)'})"


class Speller(NumberSpeller):
    """Spells out the numbers, dates, money, units and signs in a sentence. Subclasses add a language's own rules.

    A rule is a pattern and its replacement. Rules run in order, from the most specific to the most general.
    """

    def __init__(self, language: str) -> None:
        super().__init__(language)
        self.months = dict(self.locale.months["format"]["wide"])
        self._rules = [(regex.compile(pattern, regex.V1), say) for pattern, say in self.rules()]

    def spell_out(self, text: str) -> str:
        has_stop = FINAL_STOP.search(text)
        for pattern, say in self._rules:
            text = pattern.sub(say if isinstance(say, str) else partial(self._replace_with_spacing, say), text)
        if has_stop and not FINAL_STOP.search(text):  # it went with an abbreviation
            text = regex.sub(r'\s*("?)$', r".\1", text, count=1)
        return self.capitals(text)

    def rules(self) -> list[Rule]:
        number = self.pattern
        words = self.words
        currency = any_of(CURRENCIES)
        scale = rf"(?: ?(?P<scale>{any_of(words['scales'])})(?!{LETTER}))?"
        declined = [scale for scale, forms in words["scales"].items() if "|" in forms]
        signs = [sign for sign in words["signs"] if sign not in "./-_:?#<>"]
        return [
            (ADDRESS, lambda found: self.address(found["address"])),
            (rf"(?<![\w.]){any_of(words.get('short', []))}(?:(?<=\.)|(?!\w))", lambda found: words["short"][found[0]]),
            # Unusual ways of typing numbers and formulas are made regular.
            (rf"(?<=\d)(?={FRACTION})|(?<={START}\d\d?)-(?=[1357]/[2348]{END})", " "),
            (rf"(?<={START}[1-9]\d{{0,2}}(?: \d{{3}})*) (?=000{END})", self.separator),
            (rf"(?<={START}{number})e\+?(?=-?\d\d?{END})", " × 10^"),
            (rf"(?<={TERM})(?: - |(?<=[a-z])-)(?=\d|[a-z]\b|\()(?:(?<==.*)|(?=.*=))", f" {words['minus']} "),
            (r"(?<=\d)⁻?[⁰¹²³⁴-⁹]+", lambda found: "^" + unicodedata.normalize("NFKC", found[0])),
            (r"(?<=[\w)]) ?\^ ?\{?([-−]?\d++(?:\.\d++)?|[a-z]\b)\}?", lambda found: self.power(found[1])),
            (FRACTION, lambda found: unicodedata.normalize("NFKC", found[0]).replace("\u2044", "/")),
            (rf"(?={COMPARISON}){any_of(words['signs'])}", self._sign),  # while a figure tells it from a bracket
            # Dates and telephone numbers come before their dashes can be taken for signs.
            (r"(?<=\d\d:\d\d)(?:\.\d++)?Z\b", " UTC"),
            (rf"{START}(?P<y>\d{{4}})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)(?:T(?=\d)|{END})", self._numeric_date),
            (rf"{START}(?P<d>\d\d?)([-/.])(?P<m>\d\d?)\2(?P<y>\d{{4}}){END}", self._numeric_date),
            (rf"{START}(?:{TELEPHONE}){END}", lambda found: self.telephone(found[0])),
            # Arithmetic, negative numbers and ranges
            (r"(?<=\d) ?[-−] ?(?=\d[\d. +×-]*=)", f" {words['minus']} "),
            (r"(?<=\d) / (?=\d[\d. +×-]*=)", " ÷ "),
            (
                rf"(?<!{LETTER}|[\d%°.,)-])[-−](?=[$€£¥]?\.?\d)|(?<=^| )–(?=\d)|(?<== ?\{{?)-(?=[a-z]\b)",
                words["minus"] + self.SPACE,
            ),
            (rf"([$€£¥])({number}[kKM]?)[-–](?=\d)", r"\2–\1"),
            (rf"(?<!{LETTER}-?[\d.]*+|\d-\d++)(?<=\d%?){DASH}(?=[$€£¥]?\d++(?!-\d))", self._range_word),
            (rf"(?<![\w.-]){number}( ?[\p{{L}}°]{{1,3}})\K{DASH}(?=[$€£¥]?{number}\1\b)", self._range_word),  # 5kg-10kg
            (r"(?<=\d) ?x ?(?=\d)(?<!\b0x)", f" {words.get('by', '×')} "),
            (rf"(?<!{LETTER}|\d)~ ?(?=[$€£¥]?\d)", words["about"] + self.SPACE),
            *self.language_rules(),
            # List numbers, Roman numerals, times and versions
            (
                r"^(\d{1,2})(?:[.)] |、)",
                lambda found: f"{self.number(found[1]).capitalize()}{words.get('comma', ', ')}",
            ),
            (rf"\b(\p{{L}}+) ({ROMAN})", self._roman),
            (rf"{START}([01]?\d|2[0-4]):([0-5]\d){END}", lambda found: self.time(int(found[1]), int(found[2]))),
            (
                rf"(?<!{LETTER}|\d)[vV](\d++(?:\.\d++)++)",
                lambda found: self.join(words["version"], self.dotted(found[1])),
            ),
            (rf"(?<!\d\.?)(?!{number}(?!\.\d))\d++(?:\.\d++)++", lambda found: self.dotted(found[0])),
            # Money, units, fractions and ratios
            (rf"(?<!{LETTER})(?P<sign>{currency}) ?(?P<amount>{number}){scale}(?![.,]\d)", self._money),
            (rf"{START}(?P<amount>{number}){scale} ?(?P<sign>{currency})(?!{LETTER})", self._money),
            (rf"{START}({number})([ -]?)({any_of(UNITS)})(?!{LETTER}|[\d&]|'\w)(?:\.(?=,| [a-z\d]))?", self._measure),
            (rf"{START}({number}) ({any_of(declined)})(?!\w)", self._with_scale),
            (rf"{START}(?:(\d++) )?(\d{{1,3}})/([1-9]\d{{0,2}}){END}", self._fraction),
            (
                rf"(?<={START}\d{{1,3}}):(?![0-5]\d(?!\d))(?=\d)",
                self._surround_with_spaces(words.get("ratio", "")) or " ",
            ),
            # Whatever figures and signs are left
            (r"(?<=\d)[:/](?=\d)", " "),
            (r"(?<=[A-Z])\d{5,}", lambda found: self.digits(found[0])),  # a serial number
            (rf"(?<=\b{any_of(words.get('before_years', []))} ){YEAR}{END}", lambda found: self.year(int(found[0]))),
            (rf"({number})(?=(?: (\p{{L}}+))?)", lambda found: self.plain_number(found[1], found[2] or "")),
            (any_of(signs), self._sign),
        ]

    def language_rules(self) -> list[Rule]:
        """Return the rules of this language alone. They run after the shared clean-up and before the general rules."""
        return []

    def capitals(self, text: str) -> str:
        return normalize_capitals(text)

    def join(self, *words: str) -> str:
        return self.SPACE.join(word for word in words if word)

    def plain_number(self, typed: str, next_word: str) -> str:
        """Spell a number that no more specific rule has matched."""
        return self.number(typed)

    def date(self, day: int, month: int, year: int) -> str:
        return self.words["date"].format(day=self.day(day), month=self.months[month], year=self.year(year))

    def day(self, day: int) -> str:
        return self.words.get("first", self.cardinal(1)) if day == 1 else self.cardinal(day)

    def time(self, hour: int, minute: int) -> str:
        on_the_hour, with_minutes = self.words["time"]
        noun = self.form(self.words.get("hour", ""), str(hour))
        pattern = with_minutes if minute else on_the_hour
        return pattern.format(h=self.count(str(hour), noun), hour=noun, m=self.cardinal(minute)).strip()

    def telephone(self, typed: str) -> str:
        groups = self.words.get("comma", ", ").join(map(self.digits, regex.findall(r"\d+", typed)))
        return self.join(self.words["signs"]["+"], groups) if typed[0] == "+" else groups

    def dotted(self, typed: str) -> str:
        """Spell a version number or an IP address."""
        return self._surround_with_spaces(self.words["signs"]["."]).join(map(self.number, typed.split(".")))

    def address(self, typed: str) -> str:
        """Spell a web address, an email address or a file name."""
        parts = regex.findall(r"[A-Za-z]+|\d+|.", typed)
        return " ".join(self.words["signs"].get(part, "w w w" if part == "www" else part) for part in parts)

    def fraction(self, above: int, below: int) -> str:
        if name := self.words.get("parts", {}).get(str(below)):
            name = self.form(name, str(above))
            return self.join(self.count(str(above), name), name)
        return self.over(above, below)

    def over(self, above: int, below: int) -> str:
        """Spell a fraction that has no name, as in "seven over three"."""
        return self.join(self.cardinal(above), self.words["over"], self.cardinal(below))

    def mixed(self, whole: str, fraction: str) -> str:
        """Join a whole number and a fraction that are both in words."""
        return self.words["mixed"].format(whole, fraction)

    def power(self, exponent: str) -> str:
        """Return the words that follow the base. The exponent stays in figures, for later rules."""
        return self.words["power"].format(exponent)

    def measure(self, typed: str, unit: str, is_adjective: bool) -> str:
        """Spell a number with its unit, which is given by its CLDR name."""
        if not (phrase := self.words.get("units", {}).get(unit)):
            named = format_unit(1 if is_adjective else self.value(typed), unit, "long", "0", locale=self.locale)
            phrase = self.SPACE.join(regex.sub(r"\d+", "{}", named, count=1).split())
        return phrase.format(self.count(typed, phrase.partition("{}")[2].strip()))

    def follows_article(self, found: Match) -> bool:
        """Return whether a measure is used as an adjective, as in "a 5 km run"."""
        return False

    def money(self, typed: str, scale: str, code: str) -> str:
        """Spell an amount in the currency with this ISO code. `scale` is a suffix such as "million", or empty."""
        unit, _, coin = self.words["money"].get(code, "").partition(",")
        unit = unit or "|".join(get_currency_name(code, count, self.locale) for count in (1, 2, 5))
        whole, cents = self.parts(typed)
        if scale:
            large = self.form(self.words["scales"][scale], typed)
            return self.words["large_sum"].format(self.count(typed, large), large, unit.split("|")[-1])
        if not coin or len(cents) != 2:
            return self._with_noun(typed.rstrip("0") if cents.strip("0") else whole, unit)
        amounts = [
            self._with_noun(str(int(count)), noun) for count, noun in ((whole, unit), (cents, coin)) if int(count)
        ]
        return self.words["with_cents"].join(amounts) or self._with_noun("0", unit)

    def _with_noun(self, typed: str, forms: str) -> str:
        noun = self.form(forms, typed)
        return self.join(self.count(typed, noun), noun)

    def _surround_with_spaces(self, word: str) -> str:
        return f"{self.SPACE}{word}{self.SPACE}"

    def _replace_with_spacing(self, say: Callable[[Match], str], found: Match) -> str:
        """Return a rule's replacement, with spaces where it would otherwise run into its neighbours."""
        if (words := say(found)) == found[0]:
            return words
        before, after = found.string[: found.start()][-1:], found.string[found.end() :][:1]
        left, right = (self.SPACE if regex.match(rf"{LETTER}|\d", side) else "" for side in (before, after))
        return left + (words.lstrip() if left else words).removesuffix(right) + right

    def _sign(self, found: Match) -> str:
        return self._surround_with_spaces(self.words["signs"][found[0]])

    def _range_word(self, found: Match) -> str:
        return self._surround_with_spaces(to) if (to := self.words["to"]).isalpha() else to

    def _numeric_date(self, found: Match) -> str:
        day, month, year = (int(found[part]) for part in "dmy")
        if self.language == "en" and found.start("d") < found.start("y") and day <= 12:
            if month <= 12 and day != month:  # March or April? A listener can tell as well as a reader could.
                return f"{self.cardinal(day)} {self.cardinal(month)} {self.year(year)}"
            day, month = month, day
        return self.date(day, month, year) if 1 <= month <= 12 and 1 <= day <= 31 else found[0]

    def _roman(self, found: Match) -> str:
        word, numeral = found.groups()
        is_pronoun = numeral == "I" and (word.islower() or regex.match(r"'| [a-z]", found.string[found.end() :]))
        if word.lower() in word_list("numbered") and (not is_pronoun or word in ("War", "Part")):
            return f"{word} {self.cardinal(roman_value(numeral))}"
        return found[0]

    def _money(self, found: Match) -> str:
        code = self.words.get("own_signs", {}).get(found["sign"], CURRENCIES[found["sign"]])
        return self.money(found["amount"], found["scale"] or "", code)

    def _with_scale(self, found: Match) -> str:
        return self._with_noun(found[1], self.words["scales"][found[2]])

    def _measure(self, found: Match) -> str:
        typed, gap, symbol = found.groups()
        if symbol in ("s", "V", "W") and gap != " " and (symbol != "s" or self.point not in typed):
            return found[0]
        try:
            return self.measure(typed, UNITS[symbol], is_adjective=gap == "-" or self.follows_article(found))
        except UnknownUnitError:
            return found[0]

    def _fraction(self, found: Match) -> str:
        whole, above, below = found[1], int(found[2]), int(found[3])
        if above == below or found[0] in ("9/11", "24/7"):
            return found[0]
        if above > below:
            return self.join(whole, self.over(above, below))
        fraction = self.fraction(above, below)
        return self.mixed(self.number(whole), fraction) if whole else fraction
