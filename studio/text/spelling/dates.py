"""Spelling out the dates, times and durations that are written in figures alone."""

import regex

from studio.text.spelling.patterns import END, HOUR, MINUTE, MONTH, START, YEAR, Match, follows, precedes
from studio.text.spelling.quantities import QuantitySpeller
from studio.text.spelling.rules import Rule

# With a short year and no slashes, only a leading zero or a late day tells a date from a version or a score.
SHORT_YEAR_DATE = (
    r"(?P<d>\d\d?)/(?P<m>\d\d?)/(?P<y>\d\d)"
    r"|(?<!(?i:version|v) ?)(?=0|\d\d[.-]0|(?:1[3-9]|[23]\d)[.-])"
    r"(?P<d>\d\d)(?P<mark>[.-])(?P<m>\d\d)(?P=mark)(?P<y>\d\d)"
)
FRACTION_OF_NOUN = r"[1-9]/(?:[2-9]|1[02]) (?!(?:at|and|or|to|for|in|from|when|we|the|um|a|y|à)\b)\p{Ll}"
TIME_ZONE = r" ?(?:UTC|GMT|[A-Z]{1,3}T|Uhr|uur)\b"


class DateSpeller(QuantitySpeller):
    """Spells out dates and times. The words before a figure tell a time of day from a duration."""

    MONTH_MAY_COME_FIRST = False

    def __init__(self, language: str) -> None:
        super().__init__(language)
        self.months = dict(self.locale.months["format"]["wide"])

    def date_rules(self) -> list[Rule]:
        rules: list[Rule] = [
            (r"(?<=\d\d:\d\d)(?:\.\d++)?Z\b", " UTC"),
            (rf"{START}(?P<y>\d{{4}})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)(?:T(?=\d)|{END})", self._numeric_date),
            (rf"{START}(?P<d>\d\d?)([-/.])(?P<m>\d\d?)\2(?P<y>\d{{4}}){END}", self._numeric_date),
        ]
        if not (cue := self.words.get("before_dates")):
            return rules
        return [
            *rules,
            (rf"{START}(?:{SHORT_YEAR_DATE}){END}(?!-\d| Uhr)", self._numeric_date),
            (rf"{START}(?:(?=0)|(?<=\b(?i:{cue}) ))(?P<m>{MONTH})[/.](?P<y>{YEAR}){END}", self._month_and_year),
            (rf"{START}(?P<y>20[1-9]\d)-(?P<m>0[1-9]){END}(?!-)", self._month_and_year),
            (
                rf"{START}(?:(?=0\d/|\d\d/0)|(?<=\b(?i:{cue}) ))"
                rf"(?!{FRACTION_OF_NOUN})(?P<d>\d\d?)/(?P<m>\d\d?){END}",
                self._numeric_date,
            ),
        ]

    def time_rules(self) -> list[Rule]:
        hours = rf"(?: ?(?P<unit>{self.words.get('hour_words', 'h')})(?!\w))"
        seconds = rf"(?P<s>{MINUTE}(?:[.,]\d++)?)"
        # The separators in 1:50,000 and John 3:16,17 are no decimal points.
        decimals = rf"(?:{regex.escape(self.point)}\d{{1,3}}|\.\d\d?)"
        return [
            (
                rf"{START}(?=\d+ ?[hm][a-z]{{0,2}} ?\d)(?:(?P<h>\d{{1,3}}) ?h ?)?"
                r"(?P<m>\d\d?) ?m(?:in)?(?: ?(?P<s>\d\d?) ?s)?\b(?<=\d ?(?:s|h ?\d+ ?m(?:in)?))",
                self._duration,
            ),
            (rf"{START}(\d\d?)h({MINUTE}){END}", r"\1:\2 h"),
            (
                rf"{START}(?P<h>\d{{1,3}}):(?P<m>{MINUTE})(?::{seconds}(?![.,:]?\d){hours}?|{hours})",
                self._time_or_duration,
            ),
            (rf"{START}(?P<m>\d{{1,3}}):(?P<s>{MINUTE}{decimals}){END}", self._duration),
            (rf"{START}(?P<m>\d{{1,3}}):{seconds} ?(?i:min(?:s|ut\w+)?\b(?:\.(?= \w))?)", self._duration),
            (rf"{START}({HOUR}):({MINUTE}){END}", lambda found: self.time(int(found[1]), int(found[2]))),
        ]

    def date(self, day: int, month: int, year: str) -> str:
        """Spell a date, whose year is as it was typed and may be empty."""
        pattern = self.words["date"] if year else regex.sub(r"(?:,| de)? \{year\}.*", "", self.words["date"])
        return pattern.format(day=self.day(day), month=self.months[month], year=year and self.typed_year(year))

    def typed_year(self, typed: str) -> str:
        """Spell a year of two or four digits. The century is not guessed."""
        return self.year(int(typed)) if len(typed) > 2 else self.number(typed)

    def day(self, day: int) -> str:
        return self.words.get("first", self.cardinal(1)) if day == 1 else self.cardinal(day)

    def time(self, hour: int, minute: int) -> str:
        on_the_hour, with_minutes = self.words["time"]
        noun = self.form(self.words.get("hour", ""), str(hour))
        pattern = with_minutes if minute else on_the_hour
        return pattern.format(h=self.count(str(hour), noun), hour=noun, m=self.cardinal(minute)).strip()

    def with_seconds(self, time: str, seconds: str | None) -> str:
        """Add the seconds, as they were typed, to a time of day that is in words."""
        if not seconds or not seconds.strip("0.,"):
            return time
        return self.join(time, self.words["signs"]["&"], self._part_of_duration(seconds, "second"))

    def is_time_of_day(self, found: Match) -> bool:
        """Return whether figures such as 2:03:59 are a time of day. With no clue, an hour of two digits is."""
        if int(found["h"]) > 24:
            return False
        if found["unit"] == "Uhr" or precedes(found, TIME_ZONE):
            return True
        if follows(found, rf"\b(?i:{self.words.get('before_durations', 'in|en|em')}):? "):
            return False
        has_cue = follows(found, rf"\b(?i:{self.words.get('before_times', 'à|às|alle|om')}) ")
        return bool(has_cue) or (len(found["h"]) == 2 and (found["h"] != "00" or not found["s"]))

    def _time_or_duration(self, found: Match) -> str:
        if self.is_time_of_day(found):
            return self.with_seconds(self.time(int(found["h"]), int(found["m"])), found["s"])
        return self._duration(found)

    def _duration(self, found: Match) -> str:
        typed = {unit: found.groupdict().get(unit[0]) or "0" for unit in ("hour", "minute", "second")}
        parts = [self._part_of_duration(count, unit) for unit, count in typed.items() if count.strip("0.,")]
        *first, last = parts or [self._part_of_duration("0", "second")]
        return self.join(self.words.get("comma", ", ").join(first), self.words["signs"]["&"] if first else "", last)

    def _part_of_duration(self, typed: str, unit: str) -> str:
        return self.measure(regex.sub("[.,]", self.point, regex.sub(r"^0+(?=\d)", "", typed)), f"duration-{unit}")

    def _month_and_year(self, found: Match) -> str:
        phrase = self.words.get("month_and_year", "{} {}")
        return phrase.format(self.months[int(found["m"])], self.year(int(found["y"])))

    def _numeric_date(self, found: Match) -> str:
        day, month, year = int(found["d"]), int(found["m"]), found.groupdict().get("y") or ""
        if found.start("d") < found.start("m"):
            if self.MONTH_MAY_COME_FIRST and day != month and 0 < day <= 12 and 0 < month <= 12:
                # March or April? A listener can tell as well as a reader could.
                return self.join(self.cardinal(day), self.cardinal(month), year and self.typed_year(year))
            if month > 12 and (year or self.MONTH_MAY_COME_FIRST):
                day, month = month, day
        return self.date(day, month, year) if 1 <= month <= 12 and 1 <= day <= 31 else found[0]
