"""Spelling rules for English, as an American narrator reads it."""

import regex
from num2words import num2words

from studio.text.spelling.capitals import normalize_capitals, roman_value
from studio.text.spelling.speller import END, ROMAN, START, SWAP_SEPARATORS, UNITS, YEAR, Match, Rule, Speller, any_of
from studio.text.vocabulary import word_list

DAY = r"(?P<day>[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?"
WEEKDAY = "(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
HALF_DAY = r"(?i: ?(?P<half>[ap])(?:\.m\b\.?|m\b))"
EUROS = rf"\d++(?:\.\d{{3}})*,\d\d{END}"
STREET = r"(?!(?:The|A|Dear|Hi|Hello|Thanks|Yes|No|Ask|Call|See)\b)(?:\p{Lu}\p{Ll}+|\d+(?:st|nd|rd|th))"
DRIVE = rf"(?<=\b{STREET} )Dr\b\.?+(?! ?(?![NS][EW]\b|(?:Apt|Suite|Unit)\b)\p{{Lu}})"
COUNTED = regex.compile(r"(?!(?:was|has|is|as|his|its|this|thus|seems|marks)$)[a-z]+s|people|men|women|children|feet")


class EnglishSpeller(Speller):
    """Spells out English text, with its own rules for dates, times, addresses, prices and acronyms."""

    def rules(self) -> list[Rule]:
        return [(DRIVE, "Drive"), *super().rules()]  # before "Dr." is taken for a title

    def language_rules(self) -> list[Rule]:
        short = [name[:3] for name in self.months.values()]
        month = rf"(?P<month>{any_of(list(self.months.values()))}\b|{any_of([*short, 'Sept'])}\b(?:\.(?=.))?)"
        unit = any_of([*UNITS, *self.words["own_units"]])
        currency = r"[$£€]"
        any_month = any_of([*self.months.values(), *short])
        return [
            # Abbreviations and signs
            (
                r"(?<=\b(?!The|In|At|To|Of|On)(?:\p{Lu}\p{Ll}+|\d+(?:st|nd|rd|th)) )St\b\.?+(?! \p{Lu}\p{Ll})",
                "Street",
            ),
            (r"\bSt\.? (?=\p{Lu})", "Saint "),
            (
                rf"\b({any_of(self.words['before_numbers'])}) ?(?=\d)",
                lambda found: self.words["before_numbers"][found[1]],
            ),
            (r"(?<!\w)#(?=\d+\b)", "number "),
            (r"(?<!\S)\.(?=\p{L})", "dot "),
            (rf"(?<=€ ?){EUROS}|{START}{EUROS}(?= ?€)", lambda found: found[0].translate(SWAP_SEPARATORS)),
            (rf"{START}(\d\d?)h ?(\d\d?)m\b", r"\1 h \2 min"),
            (r"(?<=\b[A-G])#", " sharp"),
            (r"(?<!\w)#(?=\p{L}+\d)", "hash "),
            (r"(?<!\w)#(?=\p{L})", "hashtag "),
            # Dates, times and their ranges
            (r"(?<=\d ?[ap]\.?m\.?) ?[-–] ?(?=\d)", " to "),
            (rf"\b({WEEKDAY})[-–]({WEEKDAY})\b", lambda found: " to ".join(map(self._full_name, found.groups()))),
            (rf"\b({any_month})[-–]({any_month})\b", lambda found: " to ".join(map(self._full_name, found.groups()))),
            (
                rf"\b({WEEKDAY})\.?(?=,? (?:{any_month}\.? \d|\d\d? {any_month}))",
                lambda found: self._full_name(found[1]),
            ),
            (rf"(?<=\d) ?[-–] ?(?={any_month}\.? \d|[Pp]resent\b)", " to "),
            (
                rf"{START}(?:[Tt]he )?{DAY}(?= to \d\d? {any_month}\b)",
                lambda found: f"the {self.day(int(found['day']))}",
            ),
            (rf"{START}(\d\d?)-({any_month})-({YEAR}){END}", r"\1 \2 \3"),
            (rf"^(?![VXL]\.)({ROMAN})\.(?= \p{{Lu}}\w)", lambda found: f"{roman_value(found[1])}."),  # a heading
            (r"(?<=\p{Lu}\p{L}+ )v\.(?= \p{Lu})", "versus"),
            (r"(?<=\d/\d\d?)(?:rd|th)s?\b", ""),
            (rf"{START}(?P<hour>1[0-2]|0?[1-9])(?:[:.](?P<minute>[0-5]\d))?{HALF_DAY}", self._clock),
            (rf"{START}(\d\d?):([0-5]\d):([0-5]\d)(\.\d++)?{END}", self._with_seconds),
            (
                rf"\b{month} {DAY}{END}(?!%|(?<=\b[Ii]n \w+ \d+) (?:{COUNTED.pattern})\b)"
                rf"(?: to (?P<last>[12]?\d|3[01]){END})?(?:,? (?P<year>{YEAR}){END})?",
                self._month_first,
            ),
            (rf"{START}(?P<the>[Tt]he )?{DAY} (?:of )?{month}(?:,? (?P<year>{YEAR}){END})?", self._day_first),
            (rf"\b{month} (?P<year>{YEAR}){END}", lambda found: self.join(self._month(found), self._year(found))),
            # Ordinals, decades and Roman numerals
            (rf"{START}(\d{{1,3}}(?:,\d{{3}}){{1,3}}|\d{{1,12}})(?i:st|nd|rd|th)\b", self._ordinal),
            (rf"{START}(10{{2,}}|1,000)s(?= of\b)", lambda found: f"{self.number(found[1]).removeprefix('one ')}s"),
            (rf"{START}'?({YEAR}(?<=0)|[1-9]0|(?<=\p{{Lu}}-)\d\d)'?s\b", self._plural),
            (rf"\b({any_of(word_list('monarchs'))}) ({ROMAN})(?!\. \p{{Lu}})", self._monarch),
            (
                r"\b(?:II|III|VII|VIII|X{1,3}(?:I{2,3}|IV|VI{1,3}|IX))\b",
                lambda found: self.cardinal(roman_value(found[0])),
            ),
            # Measures, prices and ratings
            (
                r"(?<=\d°) ?(\d\d?)['′](?: ?([\d.]++)[\"″])?",
                lambda found: f" {found[1]} min" + f" {found[2]} sec " * bool(found[2]),
            ),
            (rf"{START}(\d)['′] ?(\d\d?)(?!\d)[\"″]?", r"\1 foot \2"),
            (r"(?<=\d)(?:′|'(?= (?:tall|long|wide|high|deep)\b))", " ft"),
            (r'(?<=^[^"]*\b(?:[Aa]n?|[Tt]he) [\d.]+)"(?= \p{Ll})|(?<=\d)″', " inch"),  # and not a closing quote
            (r"(?<![\w.)\]\"])\.(?=\d)", "0."),
            (
                rf"(?<=\b[Aa]n? )({currency})(\d[\d,]*+(?:\.\d++(?= ?(?:[mb]illion|[kKMB])))?)"
                r"(?: ?(million|billion|[kKMB]))?(?= (?!a |per |and |or )[a-z])",
                self._price_tag,
            ),
            (
                rf"(?<=\d ?)(?=\w+/)(?={any_of(name for name in UNITS if '/' in name)}(?!\w))\w+/(*SKIP)(*F)"
                rf"|(?<=\d|\d ?{unit})/({any_of(self.words['per'])})\b",
                lambda found: f"per {self.words['per'][found[1]]}",
            ),
            (rf"{START}({self.pattern}) ?({any_of(self.words['own_units'])})\b", self._own_unit),
            (rf"(?<={currency}{self.pattern})/(?=\w)", " per "),
            (rf"(?<=\b(?i:on|due|until) {START}\d\d?)/(?=\d\d?{END}(?! of))", " "),  # a date
            (rf"(?<={START}(?:\d\.\d|5))/(?=(?:5|10){END})|(?<={START}10)/(?=10{END})|/(?=5 stars)", " out of "),
            (rf"{START}([1-9])/([2-8]) (cup|teaspoon|tablespoon|inch|mile|tsp|tbsp|lb|oz)\b", self._part_of),
            (rf"{START}({self.pattern})[x×](?!\w| ?[+=]| +minus)", r"\1 times"),
            (
                rf"{START}(?!401k|[48]K)({self.pattern})(k|bn|[KMBm](?= (?:people|[a-z]{{3,}}(?<!acros)s)\b))\b",
                lambda found: f"{found[1]} {self.words['scales'][found[2]]}",
            ),
            # Codes, initials, paths and command lines
            (rf"(?<=\b(?i:call|dial) )\d{{3}}{END}", lambda found: self.digits(found[0])),
            (
                rf"(?<=\b(?:(?i:code|zip|pin|extension)(?: is|:)?|(?:[A-Z]{{2}}|number)(?= \d{{5}})) )\d{{3,}}{END}",
                lambda found: self.digits(found[0]),
            ),
            (rf"{START}\d{{3,4}}(?= (?:BCE?|AD|CE|B\.C|A\.D)\b)", self._in_pairs),
            (r"\b(?:\p{Lu}\.){2,}", lambda found: " ".join(found[0][::2])),
            (r"(?<=\b[\p{Lu}--A])\.(?= \p{Lu})", ""),
            (r"\b[A-Z]{1,3}&[A-Z]{1,3}\b", lambda found: " ".join(found[0])),
            (rf"(?<=\b(?i:room|flight|error|route|highway) )[1-9]\d{{2,3}}{END}", self._in_pairs),
            (r"\band/or\b", "and or"),
            (rf"(?<=\d ?){unit}(?<=/\w+)(?!\w)(*SKIP)(*F)|(?<=^|[\p{{L}} ~])/(?=\.?\p{{L}})", " slash "),
            (rf"(?<=\w\w| )\.(?=[a-z]{{2}}|x\b)(?!(?i:{any_of(word_list('sentence_openers'))}) )", " dot "),  # in code
            (r"(?<= )-(?=-?[a-z])(?!.*\w-(?!\w))(-)?", lambda found: "dash dash" if found[1] else "dash"),
        ]

    def capitals(self, text: str) -> str:
        return normalize_capitals(text, spell_acronyms=True)

    def cardinal(self, value: int) -> str:
        return _americanize(super().cardinal(value))

    def ordinal(self, value: int) -> str:
        return _americanize(super().ordinal(value))

    def year(self, value: int) -> str:
        return _americanize(num2words(value, to="year")).replace("oh-", "oh ")

    def day(self, day: int) -> str:
        return self.ordinal(day)

    def plain_number(self, typed: str, next_word: str) -> str:
        is_year = regex.fullmatch(YEAR, typed) and not COUNTED.fullmatch(next_word)
        return self.year(int(typed)) if is_year else self.number(typed)

    def time(self, hour: int, minute: int) -> str:
        return self.join(self.cardinal(hour), self._minutes(minute) or ("o'clock" if 0 < hour <= 12 else "hundred"))

    def fraction(self, above: int, below: int) -> str:
        if below >= 10 and below not in (16, 32, 64):
            return f"{self.cardinal(above)} out of {self.cardinal(below)}"
        part = {2: "half", 4: "quarter"}.get(below) or self.ordinal(below)
        return f"{self.cardinal(above)} {part}{'s' * (above > 1)}"

    def mixed(self, whole: str, fraction: str) -> str:
        return f"{whole} and {regex.sub('^one (?=half|third|quarter)', 'a ', fraction)}"

    def power(self, exponent: str) -> str:
        return {"2": "squared", "3": "cubed"}.get(exponent) or super().power(exponent)

    def follows_article(self, found: Match) -> bool:
        return bool(regex.search(r"(?:^An?|\ban?) $", found.string[: found.start()]))

    def _minutes(self, minute: int) -> str:
        return self.join("oh" * (minute < 10), self.cardinal(minute)) if minute else ""

    def _clock(self, found: Match) -> str:
        minutes = self._minutes(int(found["minute"] or 0))
        return self.join(self.cardinal(int(found["hour"])), minutes, found["half"].upper(), "M")

    def _with_seconds(self, found: Match) -> str:
        hour, minute, second = int(found[1]), int(found[2]), f"{int(found[3])}{found[4] or ''}"
        return self.time(hour, minute) + (f" and {second} second{'s' * (second != '1')}" if second != "0" else "")

    def _month(self, found: Match) -> str:
        return self._full_name(found["month"])

    def _year(self, found: Match) -> str:
        return self.year(int(found["year"]))

    def _month_first(self, found: Match) -> str:
        days = " to ".join(self.ordinal(int(day)) for day in (found["day"], found["last"]) if day)
        return f"{self._month(found)} {days}" + (f", {self._year(found)}" if found["year"] else "")

    def _day_first(self, found: Match) -> str:
        day = f"{found['the'] or 'the '}{self.ordinal(int(found['day']))} of {self._month(found)}"
        return day + (f", {self._year(found)}" if found["year"] else "")

    def _full_name(self, short: str) -> str:
        """Return the full name of an abbreviated month or weekday."""
        names = [*self.months.values(), *self.locale.days["format"]["wide"].values()]
        return next(name for name in names if name.startswith(short[:3]))

    def _own_unit(self, found: Match) -> str:
        forms = self.words["own_units"][found[2]]
        return self._with_noun(found[1], forms.split("|")[0] if self.follows_article(found) else forms)

    def _in_pairs(self, found: Match) -> str:
        """Spell a number like a year, as in "room twelve fifteen"."""
        return self.year(int(found[0]))

    def _ordinal(self, found: Match) -> str:
        return self.ordinal(int(found[1].replace(",", "")))

    def _plural(self, found: Match) -> str:
        """Spell a decade or another plural number, as in "the nineties"."""
        ending = "es" if found[1] != "16" and found[1].endswith("6") else "s"
        return regex.sub("y$", "ie", self.year(int(found[1]))) + ending

    def _monarch(self, found: Match) -> str:
        is_pronoun = found[2] == "I" and regex.match(r"'| (?!of|was|and|had|\w+ed\b)[a-z]", found.string[found.end() :])
        return found[0] if is_pronoun else f"{found[1]} the {self.ordinal(roman_value(found[2])).title()}"

    def _price_tag(self, found: Match) -> str:
        """Spell a price that is used as an adjective: "a five dollar bill", not "a five dollars bill"."""
        unit = {"$": "dollar", "£": "pound", "€": "euro"}[found[1]]
        return self.join(self.number(found[2]), self.words["scales"].get(found[3]), unit)

    def _part_of(self, found: Match) -> str:
        """Spell a fraction of a unit, as in "half a cup"."""
        if (above := int(found[1])) >= (below := int(found[2])):
            return found[0]
        unit = {"tsp": "teaspoon", "tbsp": "tablespoon", "lb": "pound", "oz": "ounce"}.get(found[3], found[3])
        if regex.search(r"\d $", found.string[: found.start()]):
            return f"{found[1]}/{found[2]} {unit}{'es' if unit == 'inch' else 's'}"
        part = "half" if below == 2 else f"{self.fraction(above, below)} of"
        return f"{part} {'an' if unit[0] in 'io' else 'a'} {unit}"


def _americanize(words: str) -> str:
    """Remove the commas and the British "and" that num2words puts in a number."""
    return words.replace(",", "").replace(" and ", " ")
