"""The ways in which English writes dates, years and times of day with words as well as figures."""

import regex

from studio.text.spelling.dates import DateSpeller
from studio.text.spelling.patterns import DAY, END, HOUR, MINUTE, START, YEAR, Match, any_of
from studio.text.spelling.rules import Rule, when

ORDINAL_ENDING = "(?i:st|nd|rd|th)"
WEEKDAY = "(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs?)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
MONTH_NAME = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t(?:ember)?)?|Oct(?:ober)?"
    "|Nov(?:ember)?|Dec(?:ember)?)"
)
HALF_DAY = r"(?i: ?(?P<half>[ap])(?:\. ?m\b\.?|m\b))"
TIME_ZONE = r"(?i:[ecmp]\.?[sd]\.?t|g\.?m\.?t|u\.?t\.?c|c\.?e\.?t|[bij]st)"
ERA = r"(?:BCE?|AD|CE|B\. ?C|A\. ?D)\b"
COUNTED = r"(?!(?:was|has|is|as|his|its|this|thus|seems|marks)\b)(?:[a-z]+s|people|men|women|children|feet)\b"


class EnglishDates:
    """The rules for English dates and times, which spell their numbers with the speller that they are given."""

    def __init__(self, speller: DateSpeller) -> None:
        self._speller = speller
        self._names = [*speller.months.values(), *speller.locale.days["format"]["wide"].values()]

    def word_rules(self) -> list[Rule]:
        name = rf"({WEEKDAY}|{MONTH_NAME})"
        return [
            (rf"\b{name}\.?[-–]((?1))\b(?:\.(?=[, ]))?", lambda found: " to ".join(map(self._name, found.groups())))
        ]

    def figure_rules(self) -> list[Rule]:
        month = "(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)"
        return [
            when(rf"(?<![A-Za-z])(?:{month}|{WEEKDAY})|[-–]", *self._tidying_rules()),
            when(r"\d(?:[:.]\d| ?(?i:[ap]\.? ?m\b|[ap]\.?m\.?[a-z]|h))", *self._time_rules()),
            when(self._month, *self._date_rules()),
            when(r"\d[ ']?s\b|'\d|\d(?:/|[QH]| to 0)|FY|[AB]\.? ?[CD]|CE", *self._year_rules()),
        ]

    def _tidying_rules(self) -> list[Rule]:
        """Return the rules that give every month its full name, with spaces around it."""
        return [
            (rf"(?<![A-Za-z])(?i:{MONTH_NAME})(?![A-Za-z])(?:\.(?=.))?", self._tidy_month),
            (
                rf"{START}({DAY}) ?([-/]?) ?({self._month}) ?\2 ?(?:({YEAR})|(?<=[-/] ?)(\d\d)){END}",
                self._day_month_year,
            ),
            (rf"\b({self._month})([-/])({DAY})\2(?:({YEAR})|(\d\d)){END}", self._month_day_year),
            (rf"{START}({YEAR})([-/])({self._month})\2({DAY}){END}", r"\3 \4, \1"),
            (rf"(?<={START}{DAY})[-/](?={self._month})|(?<=\b{self._month})[-/](?={YEAR}{END})", " "),
            (
                rf"\b({WEEKDAY})\b\.?(?=,? (?:the )?(?:{self._month} \d"
                rf"|\d\d?\w{{0,2}} (?:of )?{self._month}|\d\d?(?::\d| ?[ap]\.?m)))",
                lambda found: self._name(found[1]),
            ),
            (rf"(?<=\d|\d ?[ap]\.?m\.?) ?[-–] ?(?={self._month} \d|[Pp]resent\b|noon\b|midnight\b)", " to "),
            (rf"(?<=\d ?(?i:[ap]\.?m\.?)|\d{ORDINAL_ENDING}|\bnoon) ?[-–] ?(?=\d)", " to "),
        ]

    def _time_rules(self) -> list[Rule]:
        after_a_time = r"(?=[.,;!?]?$|[,;]| (?:in the|on|to(?:day|morrow|night)|this|that|every|sharp|o'clock|and)\b)"
        # An amount, too, rises or is divided "by 1.25".
        by_a_time = r"by(?= [\d.]+ (?:in the (?:morn|after|even)|on \w+day|to(?:morrow|night)|sharp|o'clock))"
        return [
            (
                rf"(?=[A-Za-z])(?<=(?:\d:\d\d|\d ?(?i:[ap]\.?m\.?)) ?){TIME_ZONE}\b(?:(?<=\.\w)\.)?",
                lambda found: f" {found[0].replace('.', '').upper()}",
            ),
            (
                rf"{START}(?P<hour>{HOUR})(?:(?P<mark>[:.])(?P<minute>{MINUTE})(?:(?P=mark)(?P<second>{MINUTE}))?)?{HALF_DAY}",
                self._clock,
            ),
            (rf"{START}(?<=\b(?i:at|{by_a_time}|until|till) )(1[0-2]|[1-9])\.([0-5][05]){after_a_time}", r"\1:\2"),
            (rf"(?<={START}{HOUR}):00(?= (?:o'clock|noon|midnight)\b)", ""),
            (rf"{START}(0\d|(?<=\b[Aa]t )(?:1\d|2[0-3]))({MINUTE}) ?(?:hours|hrs|h)\b", self._military_time),
        ]

    def _date_rules(self) -> list[Rule]:
        day = rf"{DAY}{ORDINAL_ENDING}?"
        month = rf"(?P<month>{self._month})\b"
        year = rf"(?:,? (?:(?P<year>{YEAR})|'(?P<year>\d\d)){END})?"
        link = "(?:to|through|and|or|&)"
        not_a_quantity = rf"(?! ?%|:\d| [AP] M\b| {COUNTED})"
        return [
            (
                rf"{START}(?P<the>[Tt]he )?(?P<day>{day})(?= {link} (?:the )?{day} (?:of )?{self._month})",
                self._first_day,
            ),
            (
                rf"{START}(?P<the>[Tt]he )?(?P<day>{day}) (?:of )?{month}(?! {day}{END}(?! [AP] M)){year}",
                self._day_first,
            ),
            (
                rf"\b{month} (?P<the>the )?(?P<day>{day}){END}(?!%|(?<=\b[Ii]n \w+ \d+) {COUNTED})"
                rf"(?: (?P<link>{link}) (?P<last>{day}){END}{not_a_quantity})?{year}",
                self._month_first,
            ),
            (rf"(?<=\b{self._month}(?:,| of)? )(?:({YEAR})|'(\d\d)){END}", self._year),
        ]

    def _year_rules(self) -> list[Rule]:
        to_year = self._speller.year
        return [
            (rf"{START}'?((?:1\d|20)\d0|\d0|(?<=\p{{Lu}}-)\d\d)(?:'|(?<=\d{{4}}) )?s\b", self._plural),
            (
                rf"{START}\d{{3,4}}(?= ?{ERA}| to \d+ {ERA})|(?<=\b(?:AD|A\. ?D\.) )\d{{3,4}}{END}",
                lambda found: to_year(int(found[0])),
            ),
            (rf"{START}({YEAR})/(?=(?:19|20)?\d\d{END})", r"\1 to "),
            (rf"(?<={START}{YEAR} to )0\d{END}|(?<=\b(?:of|in|since) )'\d\d{END}(?!')", self._short_year),
            (rf"{START}([1-4])Q ?'?({YEAR}|\d\d){END}", lambda found: self._part_of_year(found, "quarter")),
            (rf"{START}([12])H ?'?({YEAR}|\d\d){END}", lambda found: self._part_of_year(found, "half")),
            (rf"\bFY ?'?({YEAR}|\d\d){END}", lambda found: f"fiscal year {self._speller.typed_year(found[1])}"),
        ]

    @property
    def _month(self) -> str:
        return any_of(self._speller.months.values())

    def _name(self, short: str) -> str:
        """Return the full name of an abbreviated month or weekday."""
        return next(name for name in self._names if name.startswith(short[:3].title()))

    def _tidy_month(self, found: Match) -> str:
        """Write a month out if a day or a year stands beside it. As verbs, "may" and "march" need more than a day."""
        before, after = found.string[: found.start()], found.string[found.end() :]
        has_year = regex.match(rf"[-/, ]{{0,2}}(?:{DAY}[-/, ]{{1,2}})?(?:{YEAR}|'\d\d){END}", after)
        if found[0].rstrip(".") in ("may", "march", "mar"):
            is_month = (
                has_year or regex.match(rf" {DAY}{ORDINAL_ENDING}", after) or regex.search(r"\d\w\w of $", before)
            )
        else:
            has_day = regex.match(rf"[-/ ]?{DAY}(?!\d)", after) or regex.search(
                rf"(?<!\d){DAY}(?:{ORDINAL_ENDING}(?: of)?)?[-/ ]?$", before
            )
            is_month = has_year or has_day
        is_abbreviated = found[0].rstrip(".").title() not in self._names
        return self._name(found[0]) + "." * (found[0].endswith(".") and not is_abbreviated) if is_month else found[0]

    def _day_month_year(self, found: Match) -> str:
        return f"{found[1]} {found[3]} " + (found[4] or f"'{found[5]}")

    def _month_day_year(self, found: Match) -> str:
        return f"{found[1]} {found[3]}, " + (found[4] or f"'{found[5]}")

    def _clock(self, found: Match) -> str:
        hour, minute = int(found["hour"]), int(found["minute"] or 0)
        hour = hour - 12 if hour > 12 else hour or 12
        time = self._speller.time(hour, minute) if minute else self._speller.cardinal(hour)
        return f"{self._speller.with_seconds(time, found['second'])} {found['half'].upper()} M"

    def _military_time(self, found: Match) -> str:
        hours, minutes = (self._speller.typed_year(part) if int(part) else "" for part in found.groups())
        return f"{hours or 'zero'} {minutes or 'hundred'} hours"

    def _day(self, typed: str) -> str:
        return self._speller.ordinal(int(regex.sub(r"\D", "", typed)))

    def _with_year(self, date: str, found: Match) -> str:
        return f"{date}, {self._speller.typed_year(found['year'])}" if found["year"] else date

    def _first_day(self, found: Match) -> str:
        return f"{found['the'] or 'the '}{self._day(found['day'])}"

    def _day_first(self, found: Match) -> str:
        return self._with_year(f"{self._first_day(found)} of {found['month']}", found)

    def _month_first(self, found: Match) -> str:
        last = f" {found['link']} {self._day(found['last'])}" if found["last"] else ""
        return self._with_year(f"{found['month']} {found['the'] or ''}{self._day(found['day'])}{last}", found)

    def _year(self, found: Match) -> str:
        return self._speller.typed_year(found[1] or found[2])

    def _short_year(self, found: Match) -> str:
        return self._speller.typed_year(found[0].lstrip("'"))

    def _part_of_year(self, found: Match, part: str) -> str:
        return f"the {self._speller.ordinal(int(found[1]))} {part} of {self._speller.typed_year(found[2])}"

    def _plural(self, found: Match) -> str:
        """Spell a decade or another plural number, as in "the nineties"."""
        ending = "es" if found[1] != "16" and found[1].endswith("6") else "s"
        return regex.sub("y$", "ie", self._speller.year(int(found[1]) or 2000)) + ending
