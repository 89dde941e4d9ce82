"""Spelling out measures, amounts of money and fractions. The names of units and currencies come from CLDR."""

from contextlib import suppress

import regex
from babel.numbers import get_currency_name
from babel.units import UnknownUnitError, format_unit

from studio.text.spelling.numbers import NumberSpeller
from studio.text.spelling.patterns import END, LETTER, START, Match, any_of, follows
from studio.text.spelling.rules import Rule, when
from studio.text.vocabulary import load_table

UNITS = load_table("measures")["units"]
CURRENCIES = load_table("measures")["currencies"]
NOT_FRACTIONS = ("9/11", "24/7")


class QuantitySpeller(NumberSpeller):
    """Spells out a number together with its unit, its currency or its denominator."""

    def __init__(self, language: str) -> None:
        super().__init__(language)
        self._own_units = self.words.get("own_units", {})  # those that CLDR lacks, by their symbols
        self.units = UNITS | {symbol: symbol for symbol in self._own_units}

    def quantity_rules(self) -> list[Rule]:
        amount = rf"(?P<amount>{self.pattern})"
        sign = rf"(?P<sign>{any_of(CURRENCIES)})"
        scales = self.words["scales"]
        any_scale = any_of([*scales, *self.words.get("thousands", [])])
        scale = rf"(?:(?! [tT]-) ?(?P<scale>{any_scale})(?!{LETTER}))?"
        scale_word = rf"(?: (?P<scale>{any_of(name for name in scales if len(name) > 3)})(?: de)?(?= ))?"
        declined = any_of(name for name, forms in scales.items() if "|" in forms and len(name) > 1)
        denominator = rf"10{{2,9}}|1(?:{regex.escape(self.separator)}000){{1,3}}|(?!19\d\d|20(?!00)\d\d)[1-9]\d{{0,3}}"
        fraction = rf"(?:(?P<whole>\d++) )?(?P<above>[1-9]\d{{0,2}})/(?P<below>{denominator})"
        unit = rf"(?P<gap>[ -]?)(?P<unit>{any_of(self.units)})(?!{LETTER}|[\d&]|'\w|(?<=\bt)-)(?:\.(?=,| [a-z\d]))?"
        return [
            when(
                r"/",
                (r"(?<=\d)(?P<unit> ?[\p{L}\p{Sc}²³]{0,5})/(?P<per>\p{L}+[²³]?)", self._rate),
            ),
            when(
                rf"\p{{Sc}}|{any_of(sign for sign in CURRENCIES if sign[0].isalpha())}",
                (rf"(?<!{LETTER}){sign} ?{amount}{scale}(?![.,]\d)", self._money),
                (rf"{START}{amount}{scale}(?: de)? ?{sign}(?!{LETTER})", self._money),
            ),
            (rf"{START}(?:{fraction}|{amount}{scale_word}){unit}", self._measure),
            (rf"{START}({self.pattern}) ({declined})(?!\w)", lambda found: self.with_noun(found[1], scales[found[2]])),
            when(
                r"\d/\d",
                (rf"{START}{fraction}(?P<ending>(?:nd|rd|th)s?\b)?{END}", self._fraction),
            ),
        ]

    def join(self, *words: str) -> str:
        return self.SPACE.join(word for word in words if word)

    def with_noun(self, typed: str, forms: str) -> str:
        noun = self.form(forms, typed)
        return self.join(self.count(typed, noun), noun)

    def fraction(self, above: int, below: int) -> str:
        if name := self.words.get("parts", {}).get(str(below)) or self.denominator(below):
            return self.with_noun(str(above), name)
        return self.over(above, below)

    def denominator(self, below: int) -> str:
        """Return the forms of a denominator that is not in the language's table, such as "tenth|tenths", if any."""
        if not (forms := self.words.get("denominator")):
            return ""
        return forms.format(self.ordinal(below)[:-1], self.ordinal(below))

    def is_score(self, found: Match) -> bool:
        """Return whether two numbers with a slash are read as "seven out of ten", and not as a fraction."""
        return False

    def over(self, above: int, below: int) -> str:
        """Spell a fraction that has no name, as in "seven over three"."""
        return self.join(self.cardinal(above), self.words["over"], self.cardinal(below))

    def mixed(self, whole: str, fraction: str) -> str:
        """Join a whole number and a fraction that are both in words."""
        return self.words["mixed"].format(whole, fraction)

    def measure(self, typed: str, unit: str, is_adjective: bool = False) -> str:
        """Spell a number with its unit, which is a value of `units`."""
        phrase = self._unit_phrase(unit, "1" if is_adjective else typed)
        return phrase.format(self.count(typed, phrase.partition("{}")[2].strip()))

    def unit_name(self, unit: str, typed: str) -> str:
        """Return the unit's name in the form that goes with a number."""
        return self._unit_phrase(unit, typed).format("").strip()

    def fractional_measure(self, whole: str | None, above: int, below: int, unit: str) -> str:
        """Spell a measure such as 3/4 l or 4 1/2 lbs."""
        fraction = self.fraction(above, below)
        words = self.mixed(self.number(whole), fraction) if whole else fraction
        return self._unit_phrase(unit, "2" if whole else "1").format(words)

    def is_unit(self, found: Match) -> bool:
        """Return whether the letters after a number are a unit. Those of "the 60s" and "4V" may not be."""
        typed = found["amount"] or ""
        if found["gap"] == " " or self.point in typed:
            return True
        if found["unit"] in ("V", "W"):
            return len(typed) > 1 or typed in ("3", "5", "9")
        return found["unit"] not in ("s", "t", "N", "J")

    def follows_article(self, found: Match) -> bool:
        """Return whether a measure is used as an adjective, as in "a 5 km run"."""
        return False

    def money(self, typed: str, scale: str, code: str) -> str:
        """Spell an amount in the currency with this ISO code. `scale` is a suffix such as "million", or empty."""
        unit, _, coin = self.words["money"].get(code, "").partition(",")
        unit = unit or "|".join(get_currency_name(code, count, self.locale) for count in (1, 2, 5))
        whole, cents = self.parts(typed)
        if scale in self.words.get("thousands", []):
            return self.with_noun(whole.lstrip("0") + cents.ljust(3, "0")[:3], unit)
        if scale:
            return self._large_amount(typed, scale, unit.split("|")[-1])
        if not coin or len(cents) != 2:
            return self.with_noun(typed.rstrip("0") if cents.strip("0") else whole, unit)
        amounts = [
            self.with_noun(str(int(count)), noun) for count, noun in ((whole, unit), (cents, coin)) if int(count)
        ]
        return self.words["with_cents"].join(amounts) or self.with_noun("0", unit)

    def _large_amount(self, typed: str, scale: str, noun: str) -> str:
        large = self.form(self.words["scales"][scale], typed)
        return self.words["large_sum"].format(self.count(typed, large), large, noun)

    def _unit_phrase(self, unit: str, typed: str) -> str:
        """Return the unit's words, with {} where the number goes."""
        if forms := self._own_units.get(unit):
            return self.join("{}", self.form(forms, typed))
        if phrase := self.words.get("units", {}).get(unit):
            return phrase
        named = format_unit(self.value(typed), unit, "long", "0", locale=self.locale)
        return self.SPACE.join(regex.sub(r"\d+", "{}", named, count=1).split())

    def _rate(self, found: Match) -> str:
        """Put the slash of "5 mg/kg" or "$9/month" into words, unless the whole is a unit such as km/h."""
        unit, per = found["unit"].strip(), found["per"]
        name = self.words.get("periods", {}).get(per)
        if not name and per in self.units:
            with suppress(UnknownUnitError):
                name = self.unit_name(self.units[per], "1")
        is_price = unit in CURRENCIES or follows(found, r"\p{Sc} ?[\d.,]+")
        is_rate = is_price or unit in self.units or (name and not unit)
        if not is_rate or f"{unit}/{per}" in self.units or "per" not in self.words:
            return found[0]
        return self.join(unit, self.words["per"], name or per)

    def _money(self, found: Match) -> str:
        code = self.words.get("own_signs", {}).get(found["sign"], CURRENCIES[found["sign"]])
        return self.money(found["amount"], found["scale"] or "", code)

    def _measure(self, found: Match) -> str:
        if not self.is_unit(found):
            return found[0]
        unit = self.units[found["unit"]]
        with suppress(UnknownUnitError):
            if found["scale"]:
                return self._large_amount(found["amount"], found["scale"], self.unit_name(unit, "5"))
            if found["amount"]:
                return self.measure(found["amount"], unit, found["gap"] == "-" or self.follows_article(found))
            above, below = int(found["above"]), int(self.parts(found["below"])[0])
            if above < below:
                return self.fractional_measure(found["whole"], above, below, unit)
            return self.join(found["whole"], self._unit_phrase(unit, "5").format(self.over(above, below)))
        return found[0]

    def _fraction(self, found: Match) -> str:
        whole, above, below = found["whole"], int(found["above"]), int(self.parts(found["below"])[0])
        if above == below or found[0] in NOT_FRACTIONS:
            return found[0]
        if above > below:
            return self.join(whole, self.over(above, below))
        if self.is_score(found):
            return self.join(whole, self.cardinal(above), self.words["out_of"], self.cardinal(below))
        fraction = self.fraction(above, below)
        return self.mixed(self.number(whole), fraction) if whole else fraction
