"""Spelling rules for German, whose ordinals are written as "3." and take their endings from the words around them."""

import regex
from num2words import num2words

from studio.text.spelling.european import EuropeanSpeller
from studio.text.spelling.patterns import DAY, END, HOUR, MINUTE, MONTH, START, Match, follows, precedes
from studio.text.spelling.rules import Rule
from studio.text.vocabulary import word_list

WEEKDAY = "(?:Mo|Di|Mi|Do|Fr|Sa|So)"
WEEKDAY_NAME = r"(?:\w+tag|Mittwoch|Sonnabend)"
BEFORE_DAYS = rf"\b(?:(?i:[av]o?m|zum|de[mnr]|bis|ab|seit)|{WEEKDAY_NAME},?) "
EARLIER_ORDINALS = r"(?:\d+\.(?:,| bis| und| oder) )*"  # as in "vom 3. bis 5. Mai"
POSSESSIVE = regex.compile(r"[mdsk]?ein|ihr|unser|euer")  # with no ending, so that the ordinal shows the gender
FEMININE = regex.compile(
    r"(?i).*(?:ung|heit|keit|schaft|ion|tät|ik|ie|ei|enz|ur|[^e]in|(?<!nam|end|bäud|final)e|liga|welt|fahrt|zeit|nacht"
    r"|wahl|hand|armee|tochter|frau|arbeit|saison)"
)
NEUTER = regex.compile(
    r"(?i).*(?:chen|lein|ment|[^a]um|kind|mal|jahr|hundert|tausend|buch|spiel|tor|quartal|kapitel|semester|mester|reich"
    r"|geschoss|werk|haus|auto|konzert|fest|treffen|rennen|gebot|bild|lied|stück|drittel|viertel|baby|finale|regiment)"
)
AND_A_HALF = "einhalb"


class GermanSpeller(EuropeanSpeller):
    """Adds German dates, clock times and inflected ordinals to the European rules."""

    def abbreviation_rules(self) -> list[Rule]:
        return [
            (rf"\b({WEEKDAY})\.? ?(?:[-–]|bis) ?({WEEKDAY})\b(?:\.(?=.))?", self._weekday_range),
            (rf"\b({WEEKDAY})(?:\.,?|,)(?= (?:de[nr] )?\d\d?\.)", lambda found: f"{self._weekday(found[1])},"),
            *super().abbreviation_rules(),
        ]

    def figure_rules(self) -> list[Rule]:
        return [
            (rf"{START}({DAY})\. ({MONTH})\. (?=\d{{4}}{END})", r"\1.\2."),
            (rf"(?=\d)(?<={BEFORE_DAYS})({DAY}\.{MONTH}\.)(\d\d){END}", self._with_short_year),
            *super().figure_rules(),
        ]

    def language_rules(self) -> list[Rule]:
        is_a_date = rf"(?<={BEFORE_DAYS})|(?=\d\d\.\d\d\.)|(?=[\d.]+ bis \d)"
        is_a_time = r"(?<=\b(?i:um|gegen) )(?![\d.]+ ?(?:%|Prozent|\p{Sc}|Euro))"
        is_a_time += r"|(?=[\d.]+(?: (?:bis|und) [\d.:]+)? ?(?:Uhr|h)\b)"
        return [
            (rf"(?<={START}{DAY}\.(?:{MONTH}\.)?) ?[-–] ?(?=\d\d?\.)", " bis "),
            (rf"(?<={START}{DAY}\.)/(?=\d\d?\.)", " und "),
            (
                rf"{START}(?=\d)(?:{is_a_date})({DAY})\.({MONTH})\.(?!\d)",
                lambda found: self.date(int(found[1]), int(found[2]), ""),
            ),
            (
                rf"{START}(?=\d)(?:{is_a_time}){HOUR}(?:\.{MINUTE}){{1,2}}{END}",
                lambda found: found[0].replace(".", ":"),
            ),
            (
                rf"{START}(?:(?<=\b(?i:um|gegen) )({HOUR}) ?h|({HOUR}) ?Uhr)\b",
                lambda found: self.time(int(found[1] or found[2]), 0),
            ),
            *self.month_rules(),
            (rf"{START}(\d{{1,3}}|1000)\.(?![\d.])", self._ordinal_with_stop),
            (rf"{START}(1\d\d0|20\d0|[1-9]0)(ern?)\b", lambda found: self.year(int(found[1])) + found[2]),
            (rf"{START}1[1-4]\d\d(?= (?:vor|nach) Christus)", lambda found: self.year(int(found[0]))),
            *self.price_rules(),
        ]

    def year(self, value: int) -> str:
        return num2words(value, lang="de", to="year")

    def day(self, day: int) -> str:
        """Leave the day in figures, for the rule that gives ordinals their endings."""
        return f"{day}."

    def plain_number(self, typed: str, next_word: str) -> str:
        is_year = regex.fullmatch(r"1[1-9]\d\d", typed) and not next_word[:1].isupper()
        return self.year(int(typed)) if is_year else super().plain_number(typed, next_word)

    def denominator(self, below: int) -> str:
        return f"{regex.sub('^ein(?=hundert|tausend)', '', self.ordinal(below))}l".capitalize()

    def mixed(self, whole: str, fraction: str) -> str:
        return (
            regex.sub("eins$", "ein", whole) + AND_A_HALF if fraction == "ein halb" else super().mixed(whole, fraction)
        )

    def fractional_measure(self, whole: str | None, above: int, below: int, unit: str) -> str:
        if whole or (above, below) != (1, 2):
            return super().fractional_measure(whole, above, below, unit)
        name = self.unit_name(unit, "1")
        half = (
            "eine halbe"
            if self.count("1", name) == "eine"
            else "ein halbes"
            if "gramm" in name.lower()
            else "ein halber"
        )
        return f"{half} {name}"

    def regnal_number(self, value: int, found: Match) -> str:
        name = found["word"]
        before = follows(found, r"\b(\p{Ll}+) (?:\p{Lu}\w+ ){1,2}")
        preposition = before[1] if before else ""
        if name in word_list("queens"):
            article, ending = ("der", "n") if preposition in word_list("german_dative") else ("die", "")
        elif preposition in word_list("german_dative"):
            article, ending = "dem", "n"
        elif preposition in ("für", "gegen", "durch", "ohne", "um"):
            article, ending = "den", "n"
        else:
            is_genitive = name.endswith("s") and name[:-1] in word_list("monarchs")
            article, ending = ("des", "n") if is_genitive else ("der", "")
        return f"{article} {self.ordinal(value).capitalize()}{ending}"

    def could_be_a_ruler(self, found: Match) -> bool:
        """Every noun has a capital, but only a ruler's numeral has a full stop."""
        return bool(found["stop"])

    def _weekday(self, short: str) -> str:
        return next(name for name in self.locale.days["format"]["wide"].values() if name.startswith(short))

    def _weekday_range(self, found: Match) -> str:
        return " bis ".join(map(self._weekday, found.groups()))

    def _with_short_year(self, found: Match) -> str:
        day, month, _ = found[1].split(".")
        return self.date(int(day), int(month), found[2])

    def _ordinal_with_stop(self, found: Match) -> str:
        """Spell "3." if it is an ordinal, and not a number that ends its sentence or begins an item of a list."""
        context = follows(found, rf"(?:\b(?P<first>\w+) )?\b(?P<word>\p{{L}}+),? {EARLIER_ORDINALS}")
        first, word = ((context["first"] or "").lower(), context["word"].lower()) if context else ("", "")
        following = precedes(found, r" ?(?P<next>\p{L}+)(?:(?<=\b\p{Ll}+) (?:\d+\. )?(?P<noun>\p{Lu}\w+))?")
        next_word, noun = (following["next"], following["noun"] or following["next"]) if following else ("", "")
        if word in word_list("german_determiners"):
            is_ordinal = bool(next_word) or word in ("am", "vom", "zum", "der", "den", "dem")
        else:
            is_ordinal = next_word in word_list("after_ordinals") or next_word in ("bis", "und", "oder")
            is_ordinal = is_ordinal or (found.start() > 0 and next_word.islower())
        if not is_ordinal:
            return found[0]
        words = self.ordinal(int(found[1])) + _ordinal_ending(first, word, noun)
        return words if found.start() else words.capitalize()


def _ordinal_ending(first: str, word: str, noun: str) -> str:
    """Return what follows the -e of an ordinal, given the two words before it and its noun."""
    gender = "s" if NEUTER.fullmatch(noun) else "" if FEMININE.fullmatch(noun) and noun != "Mai" else "r"
    if POSSESSIVE.fullmatch(word):
        return gender or "r"
    if word in ("der", "dieser", "jeder"):
        return "n" if first in word_list("german_dative") or not gender else ""
    if word in word_list("german_determiners"):
        return "" if word.endswith("e") or word in ("das", "dieses", "jedes", "ins", "ans", "aufs", "fürs") else "n"
    if word in word_list("german_dative") or word == "bis" or first in ("am", "ab", "bis", "vom"):
        return "n" if gender else "r"
    return gender
