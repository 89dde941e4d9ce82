"""Spelling rules for English, as an American narrator reads it."""

import regex

from studio.text.spelling.capitals import normalize_capitals
from studio.text.spelling.dictionary import is_in_dictionary
from studio.text.spelling.english_dates import COUNTED, MONTH_NAME, EnglishDates
from studio.text.spelling.numbers import number_to_words
from studio.text.spelling.patterns import END, START, SWAP_SEPARATORS, YEAR, Match, any_of, follows, precedes
from studio.text.spelling.roman import RomanNumerals
from studio.text.spelling.rules import Rule, when
from studio.text.spelling.speller import Speller
from studio.text.vocabulary import word_list

EUROS = rf"\d++(?:\.\d{{3}})*,\d\d{END}"
STREET_NAME = (
    r"(?!(?:The|A|In|At|To|Of|On|Dear|Hi|Hello|Thanks|Yes|No|Ask|Call|See|My|Our|Your|His|Her|Their|Then)\b)"
    r"(?:\p{Lu}\p{Ll}+|\d+(?:st|nd|rd|th))"
)
HOUSE = (
    rf"\b(?!(?<=\b(?i:in|since) ){YEAR} )\d{{1,5}}[A-Za-z]? "
    rf"(?:[NSEW]\.? )?(?!{MONTH_NAME}\b)(?:\p{{Lu}}\p{{Ll}}+ ){{1,3}}"
)
PENCE = r"\d\d?(?: \d/\d)? ?d\b"
POUNDS = r"(?:£ ?[\d,]+|\b(?:pounds?|guineas?))\.?,? "
BEFORE_SECONDS = r"\b(?i:for|after|in|under|took|takes?|every|wait|last(?:s|ed)|within|timeout of)"
DECADE_OF_NOUN = r"[4-9]0s (?!(?:and|or|then|before|to|for|on|at)\b)\w"  # as in "for 60s music"
UNIT_WORD = "cup|teaspoon|tablespoon|pint|gallon|inch|mile|acre|ounce|pound|hour"
PRICE_UNITS = {"$": "dollar", "£": "pound", "€": "euro"}


class EnglishSpeller(Speller):
    """Spells out English text, with its own rules for dates, times, addresses, prices and acronyms."""

    MONTH_MAY_COME_FIRST = True

    def abbreviation_rules(self) -> list[Rule]:
        streets = self.words["streets"]
        titles = {title.upper(): self.words["short"][f"{title}."] for title in self.words["titles_in_capitals"]}
        return [
            (
                rf"(?<= )(?=\p{{Lu}}\w\w?\w?\b)({any_of(streets)})\b\.?",
                self._street,
            ),  # before "Dr." is taken for a title
            (r"\b(?:St\.?|ST\.) (?=\p{Lu})", "Saint "),
            (rf"\b({any_of(titles)})(?:\.|(?<=MRS?))(?= \p{{Lu}})", lambda found: titles[found[1]]),
            *super().abbreviation_rules(),
        ]

    def word_rules(self) -> list[Rule]:
        return [
            *super().word_rules(),
            when(
                r"#|(?<!\S)\.|v\.",
                (r"\.(?<!\S\.)(?=\p{L})", "dot "),
                (r"#(?<=\b[A-G]#)", " sharp"),
                (r"#(?<!\w#)(?=\p{L}+\d)", "hash "),
                (r"#(?<!\w#)(?=\p{L})", "hashtag "),
                (r"v\.(?<=\p{Lu}\p{L}+ v\.)(?= \p{Lu})", "versus"),
            ),
            when(
                r"[-–]",
                *EnglishDates(self).word_rules(),
            ),
            when(
                r"[IVXLC]\b|[IVXLCDM]{2}|[ivx]\b",
                *RomanNumerals(self).rules(),
            ),
            when(
                r"(?i:mm|hm|ps+t|rr|([a-z])\1\1)",
                (rf"\b(?!\p{{Lu}}{{2}})(?i:{'|'.join(self.words['murmurs'])})\b(?<!\d \w+)", self._murmur),
                (r"\b(?![ivxlc]+\b)([A-Za-z]*?)(?i:([a-z])\2{2,})([a-z]*)\b", _shorten_drawl),
            ),
        ]

    def language_rules(self) -> list[Rule]:
        before_numbers = self.words["before_numbers"]
        return [
            (rf"\b({any_of(before_numbers)}) ?(?=\d)", lambda found: before_numbers[found[1]]),
            when(
                r"#|\d\.[A-Z]|\d ?(?:[sdlpA]|st)\b",
                (r"(?<!\w)#(?=\d+\b)", "number "),
                (rf"{START}\d\d?\.[A-Z](?:\.\d+)*\b", lambda found: found[0].replace(".", " dot ")),  # paragraph 1.E.8
                (rf"{START}(?<={BEFORE_SECONDS} )(?!{DECADE_OF_NOUN}|\d{{3}}0s)(\d+)s\b", r"\1 s"),
                *self._shilling_rules(),
                (r"(?<=\d) ?st(?= \d\d? ?lb)", " stone"),
                (r"(?<=\d) ?A(?= (?:fuse|breaker|circuit)\b)", " amp"),
                (rf"{START}(10{{2,}}|1,000)s(?= of\b)", lambda found: f"{self.number(found[1]).removeprefix('one ')}s"),
                (r"(?<=\d ?(?:m|min) ?\d\d?)s\b", " s"),  # which is no decade
            ),
            *EnglishDates(self).figure_rules(),
            (rf"{START}(\d{{1,3}}(?:,\d{{3}}){{1,3}}|\d{{1,12}})(?i:st|nd|rd|th)\b", self._ordinal),
            when(
                r"""[°′″"]|\d(?:'| ?in\b)| x \d|(?<!\d)\.\d""",
                *self._length_rules(),
            ),
            (rf"{START}(?<!\d )([1-7])/([2-8]) ({UNIT_WORD})\b", self._part_of_unit),
            when(
                r"[$£€]",
                *self._price_rules(),
            ),
            # Ratings, multiples and codes
            when(
                r"/|\d[x×kbKMBm]",
                (rf"(?<={START}(?:\d\.\d|5))/(?=(?:5|10){END})|(?<={START}10)/(?=10{END})|/(?=5 stars)", " out of "),
                (rf"{START}({self.pattern})[x×](?!\w| ?[+=]| +minus)", r"\1 times"),
                (
                    rf"{START}(?!401k|[48]K)({self.pattern})(k|bn|[KMBm](?= (?:people|[a-z]{{3,}}(?<!acros)s)\b))\b",
                    lambda found: f"{found[1]} {self.words['scales'][found[2]]}",
                ),
            ),
            when(
                r"\d{3}",
                (rf"(?=\d)(?<=\b(?i:call|dial) )\d{{3}}{END}", lambda found: self.digits(found[0])),
                (
                    rf"(?=\d)(?<=\b(?i:room|flight|error|route|highway) )[1-9]\d{{2,3}}{END}",
                    lambda found: self.year(int(found[0])),  # "room twelve fifteen"
                ),
            ),
        ]

    def sign_rules(self) -> list[Rule]:
        return [
            when(
                r"[&/]|\.(?!$)| -",
                (r"\b\p{Lu}(?:\.\p{Lu}\b)++\.?", lambda found: " ".join(found[0][::2])),
                (r"\.(?<=\b[\p{Lu}--A]\.)(?= \p{L})", ""),
                (r"\b[A-Z]{1,3}&[A-Z]{1,3}\b", lambda found: " ".join(found[0])),
                (r"\band/or\b", "and or"),
                (r"/(?<=(?:^|[\p{L} ~])/)(?=\.?\p{L})", " slash "),
                (r"\.(?<=(?:\w\w| )\.)(?=([a-z]{2,}|x\b))", self._dot),
                (r"-(?<= -)(?=-?[a-z])(?!.*\w-(?!\w))(-)?", lambda found: "dash dash" if found[1] else "dash"),
            ),
            *super().sign_rules(),
        ]

    def _shilling_rules(self) -> list[Rule]:
        """Return the rules for Britain's money before 1971, as in £3 4s. 6d., and for today's pence."""
        is_no_decade = r"(?<!\b(?:his|her|the|their|my|early|late|mid)[ -])(?=\d+s\.(?:,| [a-z]))"
        is_old_money = rf"(?<={POUNDS})|(?=\d+ ?s\.?,? ?{PENCE})|{is_no_decade}"
        # Elsewhere, 3d may be a figure's label, three dimensions or an old way of writing "3rd".
        labels = any_of(word_list("numbered") | word_list("numbered_short") | {"page", "room", "apartment", "step"})
        is_no_label = rf"(?<!\b(?i:in|the|{labels}s?\.?) )"
        is_beside_money = r"(?<=(?:\b(?:shilling|pound)|£).*)(?!\dd (?!(?:an?|per|each|for|and|or|to|in)\b)\w)"
        return [
            (rf"{START}(\d[\d,]*)l\.?(?=,? \d\d?s\b)", r"£\1"),
            (
                rf"{START}(?=\d)(?:{is_old_money})(\d\d?) ?s\b\.?",
                lambda found: self.with_noun(found[1], "shilling|shillings"),
            ),
            (rf"(?<=shillings?),? ?(?={PENCE})", " and "),
            (
                rf"{START}(?={PENCE}){is_no_label}"
                rf"(?:(?<=shillings? and )|{is_beside_money}|(?=(?:1[01]|\d)(?: \d/\d ?)?d\.))({PENCE})\.?",
                self._pence,
            ),
            (
                rf"{START}(?=\d\d?p){is_no_label}([1-9]\d?)p\b(?!\.m)",
                lambda found: self.with_noun(found[1], "penny|pence"),
            ),
        ]

    def _length_rules(self) -> list[Rule]:
        """Return the rules for feet, inches and degrees, whose signs are also quotation marks or a common word."""
        size = r"(?:tall|long|wide|high|deep|thick)\b"
        return [
            (
                r"(?<=\d°) ?(\d\d?)['′](?: ?([\d.]++)[\"″])?",
                lambda found: f" {found[1]} min" + f" {found[2]} sec " * bool(found[2]),
            ),
            (r"(?<=\d(?:° ?| min | sec +))([NSEW])\b", lambda found: self.words["compass"][found[1]]),
            (rf"{START}(\d)['′] ?(\d\d?)(?!\d)(?:[\"″]|'')?", r"\1 foot \2"),
            (rf"(?<=\d)(?:′|'(?= {size}))", " ft"),
            (
                rf'(?<=\d)(?:(?<=^(?:[^"]|\d")*)"(?= {size}| (?:x|by) \d)|(?<=\d" (?:x|by) [\d.]+)"|″)',
                " in.",
            ),
            (r'(?<=^[^"]*\b(?:[Aa]n?|[Tt]he) [\d.]+)"(?= \p{Ll})', " inch"),  # and not a closing quote
            (
                rf"(?<=\d)(?:in\b| in(?= {size}| (?:x|by) \d|\))|(?<=\d ?(?:ft\.?|in\.? (?:x|by)) [\d.]+) in\b)\.?",
                " in.",
            ),
            (r"(?<=\d ?(?:[cm]?m|ft|in\.|inches)) x (?=\d)", " by "),
            (r"(?<![\w.)\]\"])\.(?=\d)", "0."),
        ]

    def _price_rules(self) -> list[Rule]:
        return [
            (rf"(?<=€ ?){EUROS}|{START}{EUROS}(?= ?€)", lambda found: found[0].translate(SWAP_SEPARATORS)),
            (
                r"(?<=\b[Aa]n? )([$£€])(\d[\d,]*+(?:\.\d++(?= ?(?:[mb]illion|[kKMB])))?)"
                r"(?: ?(million|billion|[kKMB]))?(?= (?!a |per |and |or )[a-z])",
                self._price_tag,
            ),
        ]

    def capitals(self, text: str) -> str:
        return normalize_capitals(text, is_english=True)

    def cardinal(self, value: int) -> str:
        return _americanize(super().cardinal(value))

    def ordinal(self, value: int) -> str:
        return _americanize(super().ordinal(value))

    def year(self, value: int) -> str:
        return _americanize(number_to_words(value, to="year")).replace("oh-", "oh ")

    def typed_year(self, typed: str) -> str:
        return super().typed_year(typed).replace("zero", "oh")

    def day(self, day: int) -> str:
        return self.ordinal(day)

    def plain_number(self, typed: str, next_word: str) -> str:
        is_year = regex.fullmatch(YEAR, typed) and not regex.fullmatch(COUNTED, next_word)
        return self.year(int(typed)) if is_year else self.number(typed)

    def time(self, hour: int, minute: int) -> str:
        if minute:
            return self.join(self.cardinal(hour), "oh" * (minute < 10), self.cardinal(minute))
        return "midnight" if hour in (0, 24) else self.join(self.cardinal(hour), "o'clock" if hour <= 12 else "hundred")

    def denominator(self, below: int) -> str:
        name = self.ordinal(below).removeprefix("one ")
        return f"{name}|{name}s"

    def is_score(self, found: Match) -> bool:
        above, below = int(found["above"]), int(self.parts(found["below"])[0])
        is_a_part = found["ending"] or found["whole"] or precedes(found, r" of\b") or (above == 1 and below > 10)
        return 10 <= below < 1000 and below not in (16, 32, 64) and not is_a_part

    def mixed(self, whole: str, fraction: str) -> str:
        return f"{whole} and {regex.sub('^one (?=half|third|quarter)', 'a ', fraction)}"

    def fractional_measure(self, whole: str | None, above: int, below: int, unit: str) -> str:
        if whole:
            return super().fractional_measure(whole, above, below, unit)
        return self._part_of(above, below, self.unit_name(unit, "1"))

    def power(self, exponent: str) -> str:
        return {"2": "squared", "3": "cubed"}.get(exponent) or super().power(exponent)

    def is_unit(self, found: Match) -> bool:
        """A single capital before a name or a street's number is an initial or a compass point. A t may be a spoon."""
        is_an_initial = (
            len(found["unit"]) == 1
            and found["unit"].isupper()
            and precedes(found, r"\.? ?(?:[a-z-]+(?:st|nd|rd|th) )?\p{Lu}")
        )
        is_in_a_recipe = found["unit"] == "t" and precedes(found, r" (?!of|per|and)[a-z]")
        return super().is_unit(found) and not is_an_initial and not is_in_a_recipe

    def follows_article(self, found: Match) -> bool:
        return bool(follows(found, r"(?:^An?|\ban?) "))

    def is_one_number(self, found: Match) -> bool:
        """Take "12 500 people" for one number, but not "Room 12 500" or "2 500 ml bottles"."""
        first = found[0].split()[0]
        could_be_two = len(first) != 2 or follows(
            found, r"\p{Lu}\p{Ll}+\.? (?<!^\w+ )|\b(?i:page|room|chapter|step|on|at) "
        )
        return super().is_one_number(found) or not could_be_two

    def regnal_number(self, value: int, found: Match) -> str:
        return f"the {self.ordinal(value).capitalize()}"

    def could_be_a_ruler(self, found: Match) -> bool:
        """A name that is not among the known rulers' must be no everyday word either, as "Rocky" and "Apollo" are."""
        return not is_in_dictionary(found["word"])

    def _street(self, found: Match) -> str:
        """Write out the Dr. of "12 Oak Dr.", which is no title since it follows a name and none follows it."""
        is_before_a_name = precedes(found, r" ?(?![NS][EW]\b|(?:Apt|Suite|Ste|Unit)\b)\p{Lu}")
        is_street = follows(found, HOUSE) or (follows(found, rf"\b{STREET_NAME} ") and not is_before_a_name)
        return self.words["streets"][found[1]] if is_street else found[0]

    def _murmur(self, found: Match) -> str:
        """Respell a sound with no vowel, such as "Hmmmm", whose letters a model would name."""
        murmurs = self.words["murmurs"].items()
        word = next(word for pattern, word in murmurs if regex.fullmatch(pattern, found[0].lower()))
        return word.capitalize() if found[0][0].isupper() else word

    def _dot(self, found: Match) -> str:
        """Say the dot in code, but not a full stop whose space was left out."""
        return found[0] if found[1].title() in word_list("sentence_openers") and precedes(found, r"\w+ ") else " dot "

    def _ordinal(self, found: Match) -> str:
        return self.ordinal(int(found[1].replace(",", "")))

    def _part_of(self, above: int, below: int, noun: str) -> str:
        part = "half" if below == 2 else f"{self.fraction(above, below)} of"
        return f"{part} {'an' if regex.match('[aeio]|hour', noun) else 'a'} {noun}"

    def _part_of_unit(self, found: Match) -> str:
        """Spell "1/2 cup" as "half a cup", but leave "a 1/2 inch pipe" to the rule for fractions."""
        above, below = int(found[1]), int(found[2])
        return found[0] if above >= below or self.follows_article(found) else self._part_of(above, below, found[3])

    def _pence(self, found: Match) -> str:
        amount = found[1].rstrip("d ")
        return f"{amount} {'penny' if amount == '1' else 'pence'}"

    def _price_tag(self, found: Match) -> str:
        """Spell a price that is used as an adjective: "a five dollar bill", not "a five dollars bill"."""
        return self.join(self.number(found[2]), self.words["scales"].get(found[3]), PRICE_UNITS[found[1]])


def _shorten_drawl(found: Match) -> str:
    """Return the word that is drawn out in "Noooo" or "gooood", if there is one."""
    start, letter, end = found.groups()
    once, twice = start + letter + end, start + letter + letter.lower() + end
    candidates = (once, twice) if not end and twice.lower() not in word_list("short_words") else (twice, once)
    return next(filter(is_in_dictionary, candidates), found[0]) if start or end.islower() else found[0]


def _americanize(words: str) -> str:
    """Remove the commas and the British "and" that num2words puts in a number."""
    return words.replace(",", "").replace(" and ", " ")
