"""Spelling rules for Spanish."""

import regex

from studio.text.spelling.european import EuropeanSpeller
from studio.text.spelling.patterns import DAY, END, HOUR, MINUTE, START, YEAR, Match
from studio.text.spelling.rules import Rule

HALF_DAY = r"(?i: ?(?P<half>[ap])(?:\. ?m\b\.?|m\b))"
PART_OF_DAY = r" (?:de la (?:mañana|tarde|noche|madrugada)|del mediodía|en punto)\b"
WEEKDAY = r"(?i:lun|mar|mi[eé]|jue|vie|s[aá]b|dom)"
POWERS_OF_TEN = {
    100: "centésimo",
    1000: "milésimo",
    10_000: "diezmilésimo",
    100_000: "cienmilésimo",
    10**6: "millonésimo",
}


class SpanishSpeller(EuropeanSpeller):
    """Adds Spanish clock times, dates and fractions to the European rules."""

    def abbreviation_rules(self) -> list[Rule]:
        return [
            (r"\b[Ss](s?)\. ?(?=[IVX]+\b)", r"siglo\1 "),
            (
                rf"\b({WEEKDAY})\.?(?:[-–]| a )({WEEKDAY})\b(?:\.(?=.))?",
                lambda found: " a ".join(map(self._weekday, found.groups())),
            ),
            (rf"(?<!\d (?:de )?)\b({WEEKDAY})\.(?=,? \d\d?(?: de | \w{{3}}|/))", lambda found: self._weekday(found[1])),
            *super().abbreviation_rules(),
        ]

    def language_rules(self) -> list[Rule]:
        month = self.month_pattern()
        is_a_time = r"(?<=\b(?i:las?) )|(?=[\d.]+ a [\d.]+ ?h)|(?=\d\d\.\d\d ?h(?:rs?|s|oras)?\b)"
        return [
            (rf"{START}(?P<h>1[0-2]|0?[1-9])(?:[:.](?P<m>{MINUTE}))?{HALF_DAY}", self._twelve_hour_time),
            (
                rf"{START}(?=\d)(?:{is_a_time})({HOUR})\.({MINUTE})(?![\d.,]\d|\d| (?!horas|hr?s)\p{{Ll}}{{3,}}s\b)",
                r"\1:\2",
            ),
            (rf"{START}0?(\d\d?):00(?={PART_OF_DAY})", r"\1"),
            (
                rf"{START}(?<=\b(?i:la) )1(?={PART_OF_DAY}|$|[.,](?!\d)| (?:y|o|a|de|del|hasta|menos) )"
                rf"|{START}1(?={PART_OF_DAY})",
                "una",
            ),
            (r"(?<=\d\.?)°(?= (?:de |piso|grado|lugar|puesto|año|curso))(?<=\b\d\.?°)(?! de (?:lat|long|temp))", "º"),
            (rf"{START}1\.?º(?= (?:de )?{month})", "primero"),
            (rf"{START}[1-9]\d{{0,2}}(?:,000)+{END}", lambda found: found[0].replace(",", ".")),
            (
                r"(?<=(?<!\d)(?:1[3-9]|[2-9]\d|\d{3}))º(?! (?!(?:de|y|a|en|o)\b)\p{L})",
                "°",
            ),  # degrees, as people type them
            *self.month_rules(),
            (rf"({month}) ({DAY})(?:,| de) ({YEAR}){END}", r"\2 de \1 de \3"),
            (rf"(?<={START}{DAY}) (?={month})|(?<={month}) (?=(?:mil|dos mil)\b)", " de "),
            *super().language_rules(),
            (rf"(?<={START}[1-9]0)'?s\b", ""),  # los 80s
        ]

    def time(self, hour: int, minute: int) -> str:
        return super().time(hour, minute) if minute or 0 < hour <= 12 else self.with_noun(str(hour), "horas")

    def denominator(self, below: int) -> str:
        if below in POWERS_OF_TEN or below < 10:
            name = POWERS_OF_TEN.get(below) or self.ordinal(below)
        elif below < 100:
            stem = self.cardinal(below).replace(" y ", "i").translate(str.maketrans("éó", "eo"))
            name = f"{stem.removesuffix('a')}avo"
        else:
            return ""
        return f"{name}|{name}s"

    def mixed(self, whole: str, fraction: str) -> str:
        return super().mixed(whole, regex.sub("^un (?=medio)", "", fraction))

    def fractional_measure(self, whole: str | None, above: int, below: int, unit: str) -> str:
        name = self.unit_name(unit, "1")
        half = "media" if self.count("1", name) == "una" else "medio"
        fraction = half if below == 2 else self.fraction(above, below)
        if whole:
            return f"{self.measure(whole, unit)} y {fraction}"
        return f"{half} {name}" if below == 2 else f"{fraction} de {name}"

    def _weekday(self, short: str) -> str:
        start = short.lower().replace("mie", "mié").replace("sab", "sáb")
        return next(name for name in self.locale.days["format"]["wide"].values() if name.startswith(start))

    def _twelve_hour_time(self, found: Match) -> str:
        hour, minute = int(found["h"]), int(found["m"] or 0)
        time = self.time(hour, minute) if minute else self.count(str(hour), "horas")
        if found["half"].lower() == "a":
            return f"{time} de la {'noche' if hour == 12 else 'madrugada' if hour < 6 else 'mañana'}"
        return f"{time} {'del mediodía' if hour == 12 else 'de la tarde' if hour < 8 else 'de la noche'}"
