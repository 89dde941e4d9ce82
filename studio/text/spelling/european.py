"""Spelling rules for German, Dutch, French, Spanish, Italian, Portuguese, Polish and Russian."""

import regex
from num2words import num2words

from studio.text.spelling.capitals import roman_value
from studio.text.spelling.speller import END, ROMAN, START, SWAP_SEPARATORS, UNITS, YEAR, Match, Rule, Speller, any_of
from studio.text.vocabulary import word_list

DAY = r"([12]\d|3[01]|0?[1-9])"

TYPED_AS_IN_ENGLISH = (
    r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d++|,\d{3})|(?<=\$)[1-9]\d{0,2},\d{3}|(?<=\p{Sc} ?)\d++\.\d\d?"
    rf"|\d++\.\d\d?(?= ?(?:\p{{Sc}}|{any_of(UNITS.keys() - {'h'})}(?!\w)))"
)


class EuropeanSpeller(Speller):
    """Spells out languages that write a decimal comma. French, Spanish, Italian and Portuguese use it as it is."""

    def language_rules(self) -> list[Rule]:
        endings = self.words.get("ordinals", {})
        rules: list[Rule] = [
            (rf"{START}(?:{TYPED_AS_IN_ENGLISH}){END}", lambda found: found[0].translate(SWAP_SEPARATORS)),
            (r"(?<=\d:[0-5]\d) ?h\b", ""),
            (r"(?<=\d),[-–]++(?!\w)", ""),  # a price with no cents
            (rf"{START}{DAY}(?= (?:de )?{self.month_pattern()})", lambda found: self.day(int(found[1]))),
            (rf"(?<={self.month_pattern()} (?:de )?){YEAR}{END}", lambda found: self.year(int(found[0]))),
        ]
        if endings:
            rules.append((rf"{START}(\d{{1,3}}|(?![LV]e\b){ROMAN[:-2]})({any_of(endings)})(?![\w°])", self._ordinal))
        if self.language in ("fr", "pt"):
            clock = rf"{START}([01]?\d|2[0-4]) ?h(?: ?([0-5]\d))?{END}"
            rules.append((clock, lambda found: self.time(int(found[1]), int(found[2] or 0))))
        return rules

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

    def _ordinal(self, found: Match) -> str:
        words = self.ordinal(int(found[1]) if found[1].isdecimal() else roman_value(found[1]))
        old, _, new = self.words["ordinals"][found[2]].partition(">")
        return regex.sub(rf"{old}\b", new, words) if old else words


class DutchSpeller(EuropeanSpeller):
    """Adds Dutch clock times and years to the European rules."""

    def language_rules(self) -> list[Rule]:
        clock = rf"{START}([01]?\d|2[0-4])[:.]([0-5]\d) uur\b"
        return [(clock, lambda found: self.time(int(found[1]), int(found[2]))), *super().language_rules()]

    def year(self, value: int) -> str:
        return num2words(value, lang="nl", to="year").replace(" honderd", "honderd")


class GermanSpeller(EuropeanSpeller):
    """Adds German dates, clock times and inflected ordinals to the European rules."""

    def language_rules(self) -> list[Rule]:
        article = r"(?i:de[rmns]|die|das|[aiv]o?m|zu[mr]|beim|seinem?)"
        return [
            (
                rf"(?<=\b(?i:[av]o?m|zum|den|bis) ){DAY}\.(1[0-2]|0?[1-9])\.(?!\d)",
                lambda found: f"{found[1]}. {self.months[int(found[2])]}",
            ),
            (rf"\b({article} )(\d{{1,3}})\.(?= \w)", self._inflect),
            (rf"{START}()(\d\d?)\.(?= {any_of(word_list('after_ordinals'))})", self._inflect),
            (r"(?<=\b(?i:[av]o?m|zum|de[mn]|bis) \w+te)r(?= \p{Lu})", "n"),  # a date that was typed in figures
            (r"(?<=\b(?i:der) \w+te)r(?= \p{Lu})", ""),
            (
                rf"{START}([01]?\d|2[0-4])(?:[:.]([0-5]\d))? Uhr\b",
                lambda found: self.time(int(found[1]), int(found[2] or 0)),
            ),
            (rf"{START}(1\d[1-9]0|[1-9]0)(ern?)\b", lambda found: self.year(int(found[1])) + found[2]),
            (rf"{START}1[5-9]\d\d{END}(?! ?[\p{{Lu}}\p{{Sc}}%]| k?m\b)", lambda found: self.year(int(found[0]))),
            *super().language_rules(),
        ]

    def year(self, value: int) -> str:
        return num2words(value, lang="de", to="year")

    def day(self, day: int) -> str:
        return f"{self.ordinal(day)}r"

    def _inflect(self, found: Match) -> str:
        ending = {"": "r", "der": "", "die": "", "das": "", "seine": ""}.get(found[1].strip().lower(), "n")
        return found[1] + self.ordinal(int(found[2])) + ending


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
        is_locative = regex.search(r"\b[Ww] $", found.string[: found.start()])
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
