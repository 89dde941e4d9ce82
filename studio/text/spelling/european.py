"""The spelling rules of the languages with a decimal comma, and those of Dutch, Polish and Russian."""

from functools import cached_property

import regex
from num2words import num2words

from studio.text.spelling.patterns import (
    DAY,
    END,
    HOUR,
    MINUTE,
    START,
    SWAP_SEPARATORS,
    YEAR,
    Match,
    any_of,
    follows,
    precedes,
)
from studio.text.spelling.roman import SMALL_ROMAN, RomanNumerals, roman_value
from studio.text.spelling.rules import Rule
from studio.text.spelling.speller import Speller
from studio.text.vocabulary import word_list

TYPED_AS_IN_ENGLISH = r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d++|,\d{3})|(?<=\$)[1-9]\d{0,2},\d{3}|(?<=\p{Sc} ?)\d++\.\d\d?"


class EuropeanSpeller(Speller):
    """Spells out languages that write a decimal comma. French, Italian and Portuguese use it as it is."""

    def word_rules(self) -> list[Rule]:
        rules = super().word_rules()
        if self.language == "fr":
            rules.append(
                (rf"\b(?|(I)(er|ère)|(?![LI]e|Ve(?! siècle| République))({SMALL_ROMAN})(e|ème|ᵉ))\b", self._ordinal)
            )
        if articles := self.words.get("before_roman_ordinals"):  # la II Guerra Mundial
            numeral = rf"(?=[IVX]{{2}})(?<=\b(?i:{articles}) )({SMALL_ROMAN})(?= \p{{L}}{{4}})"
            rules.append((numeral, self._ordinal_after_article))
        return [*rules, *RomanNumerals(self).rules()]

    def language_rules(self) -> list[Rule]:
        endings = any_of(self.words.get("ordinals", {}))
        rules: list[Rule] = [
            *self.price_rules(),
            *self.month_rules(),
            (rf"{START}({DAY})(?= (?:de )?{self.month_pattern()})", lambda found: self.day(int(found[1]))),
            (rf"{START}(\d{{1,3}})({endings})(?![\w°])", self._ordinal),
        ]
        if self.language in ("fr", "pt"):
            clock = rf"{START}({HOUR}) ?h(?: ?({MINUTE}))?{END}(?! ?min)"
            rules.append((clock, lambda found: self.time(int(found[1]), int(found[2] or 0))))
        return rules

    def price_rules(self) -> list[Rule]:
        """Return the rules for amounts that are typed with English separators, or with a dash for no cents."""
        before_a_unit = rf"\d++\.\d\d?(?= ?(?:\p{{Sc}}|{any_of(self.units.keys() - {'h'})}(?!\w)))"
        return [
            (
                rf"{START}(?:{TYPED_AS_IN_ENGLISH}|{before_a_unit})(?![\d]|[.,:/]\d)",
                lambda found: found[0].translate(SWAP_SEPARATORS),
            ),
            (r"(?<=\d),[-–]++(?!\w)", ""),
        ]

    def month_rules(self) -> list[Rule]:
        """Return the rules that write out an abbreviated month beside a day or a year, and spell the year."""
        name = rf"(?P<month>(?i:{any_of(self._month_numbers)}))"
        return [
            (rf"{START}(?P<day>{DAY})([-/]){name}\.?\2(?P<year>{YEAR}|\d\d){END}", self._hyphenated_date),
            (
                rf"(?<!\p{{L}}){name}(?:(?<=\d[.º]?(?: de)? ?\p{{L}}+)(?:\.|(?<=\d\. ?\p{{L}}+)\b)"
                rf"|(?:\.|(?<!\bmar))(?= (?:del? )?{YEAR}{END}))",
                self._full_month,
            ),
            (rf"(?=\d)(?<={self.month_pattern()} (?:del? )?){YEAR}{END}", lambda found: self.year(int(found[0]))),
        ]

    def month_pattern(self) -> str:
        return rf"\b(?i:{any_of(list(self.months.values()))})\b"

    def cardinal(self, value: int) -> str:
        return num2words(value, lang=self.words.get("numbers", self.language)).replace(",", "")

    def decimals(self, typed: str) -> str:
        return self.number(typed) if len(typed) <= 2 and self.language != "de" else self.digits(typed)

    def plain_number(self, typed: str, next_word: str) -> str:
        if regex.match(self.words.get("counted", "$^"), next_word):
            return self.count(typed, next_word)
        return self.number(typed)

    def money(self, typed: str, scale: str, code: str) -> str:
        words = super().money(typed, scale, code)
        return words.replace("de euro", "d'euro") if self.language == "fr" else words

    def is_unit(self, found: Match) -> bool:
        """In Spanish and Italian, "ha" is mostly a verb. In German, "J." stands for years."""
        if found["unit"] == "ha" and self.language in ("es", "it"):
            return not precedes(found, r" (?!(?:de|di|y|e|en|in)\b)\w")
        return super().is_unit(found) and not (found["unit"] == "J" and self.language == "de")

    def regnal_number(self, value: int, found: Match) -> str:
        """Spell a ruler's number, which is an ordinal up to the language's own limit."""
        if value > self.words.get("last_regnal_ordinal", value):
            return self.cardinal(value)
        ordinal = self.ordinal(value)
        return self.words.get("regnal", "{}").format(
            self._feminine(ordinal) if found["word"] in word_list("queens") else ordinal
        )

    def could_be_a_ruler(self, found: Match) -> bool:
        return found["word"].istitle()

    @cached_property
    def _month_numbers(self) -> dict[str, int]:
        """The months by their names and abbreviations, in lower case and without full stops."""
        numbers = {
            name.lower().rstrip("."): number for number, name in self.locale.months["format"]["abbreviated"].items()
        }
        numbers |= {name.lower(): number for number, name in self.months.items()}
        return numbers | self.words.get("months", {})

    def _full_month(self, found: Match) -> str:
        name = self.months[self._month_numbers[found["month"].lower()]]
        return name + "." * (found[0].lower() == f"{name.lower()}.")

    def _hyphenated_date(self, found: Match) -> str:
        return self.date(int(found["day"]), self._month_numbers[found["month"].lower()], found["year"])

    def _ordinal(self, found: Match) -> str:
        words = self.ordinal(int(found[1]) if found[1].isdecimal() else roman_value(found[1]))
        old, _, new = self.words["ordinals"][found[2]].partition(">")
        return regex.sub(rf"{old}\b", new, words) if old else words

    def _ordinal_after_article(self, found: Match) -> str:
        ordinal = self.ordinal(roman_value(found[1]))
        return self._feminine(ordinal) if follows(found, "[Aa] ") else ordinal

    def _feminine(self, ordinal: str) -> str:
        for pattern, replacement in self.words.get("feminine", {}).items():
            ordinal = regex.sub(rf"{pattern}\b", replacement, ordinal)
        return ordinal


class DutchSpeller(EuropeanSpeller):
    """Adds Dutch clock times and years to the European rules."""

    def language_rules(self) -> list[Rule]:
        clock = rf"{START}([01]?\d|2[0-4])[:.]([0-5]\d) uur\b"
        return [(clock, lambda found: self.time(int(found[1]), int(found[2]))), *super().language_rules()]

    def year(self, value: int) -> str:
        return num2words(value, lang="nl", to="year").replace(" honderd", "honderd")


class PolishSpeller(EuropeanSpeller):
    """Adds Polish dates and clock times, which are inflected ordinals, to the European rules."""

    def language_rules(self) -> list[Rule]:
        return [
            (rf"{START}({YEAR}) (?:roku\b|r\b\.?)", self._year_with_noun),
            (rf"(?<=\b(?i:o|od|do|po|około|godzinie) )([01]?\d|2[0-4]):([0-5]\d){END}", self._at_time),
            *super().language_rules(),
        ]

    def year(self, value: int) -> str:
        """Spell a year in the genitive, as in a date. Only the tens and units are ordinal."""
        return self._inflect(value, "ego")

    def day(self, day: int) -> str:
        return self._inflect(day, "ego")

    def time(self, hour: int, minute: int) -> str:
        hours = regex.sub(r"(?:y|(?<=g)i|(?<=ci))\b", "a", self.ordinal(hour))
        return self.join(hours, "zero" * (0 < minute < 10), self.cardinal(minute) if minute else "")

    def _at_time(self, found: Match) -> str:
        hours = self.time(int(found[1]), 0)
        declined = regex.sub(r"a\b", "ej", regex.sub(r"ga\b", "gia", hours))
        return self.time(int(found[1]), int(found[2])).replace(hours, declined, 1)

    def _year_with_noun(self, found: Match) -> str:
        is_locative = follows(found, r"\b[Ww] ")
        return f"{self._inflect(int(found[1]), 'ym' if is_locative else 'ego')} roku"

    def _inflect(self, value: int, ending: str) -> str:
        if value > 100 and not value % 100:
            return self.cardinal(value)
        last = regex.sub(r"y\b", ending, self.ordinal(value % 100))
        last = regex.sub(r"(?<=i)\b", ending.removeprefix("y"), last)
        return self.join(self.cardinal(value - value % 100) if value > 100 else "", last)


class RussianSpeller(EuropeanSpeller):
    """Adds Russian dates and ordinals, inflected for case and gender, to the European rules."""

    def language_rules(self) -> list[Rule]:
        return [
            (rf"{START}(\d{{4}}) (год[ау]?\b|г\.)", self._year_with_noun),
            (rf"{START}(\d{{1,4}})-(й|я|е|го|м|му|х|ю)\b", self._with_ending),
            *super().language_rules(),
        ]

    def year(self, value: int) -> str:
        return self._inflect(value, case="g")

    def day(self, day: int) -> str:
        return self._inflect(day, case="g")

    def regnal_number(self, value: int, found: Match) -> str:
        """Give the number the case that the name's ending shows, as in "при Петре Первом"."""
        name = found["word"]
        if any(queen[:-1] == name[: len(queen) - 1] for queen in word_list("queens")):
            return self._inflect(value, gender="f", case={"а": "n", "у": "a"}.get(name[-1], "g"))
        cases = {"а": "g", "я": "g", "у": "d", "ю": "d", "м": "i", "е": "p"}
        return self._inflect(value, case=cases.get(name[-1], "n"))

    def _year_with_noun(self, found: Match) -> str:
        before = found.string[: found.start()]
        noun = found[2] if found[2].startswith("год") else "году" if regex.search(r"\b[Вв] $", before) else "года"
        case = "d" if regex.search(r"\b[Кк] $", before) else {"год": "n", "года": "g", "году": "p"}[noun]
        return f"{self._inflect(int(found[1]), case=case)} {noun}"

    def _with_ending(self, found: Match) -> str:
        forms: dict[str, dict[str, str | bool]] = {
            "я": {"gender": "f"},
            "ю": {"gender": "f", "case": "a"},
            "е": {"plural": True} if found[1].endswith("0") else {"gender": "n"},
            "го": {"case": "g"},
            "м": {"case": "p"},
            "му": {"case": "d"},
            "х": {"case": "g", "plural": True},
        }
        return self._inflect(int(found[1]), **forms.get(found[2], {}))

    def _inflect(self, value: int, **form: str | bool) -> str:
        return num2words(value, lang="ru", to="ordinal", **form).removeprefix("одна ")
