"""Finding the figures that the rules must guess at, so that a preview can mark them."""

from functools import cache

import regex

from studio.text.spelling.dates import FRACTION_OF_NOUN
from studio.text.spelling.patterns import END, HOUR, SPACED_THOUSANDS, START, TELEPHONE_CUE
from studio.text.vocabulary import load_table

SMALL = r"(?:1[0-2]|0?[1-9])"


def find_ambiguous_figures(text: str, language: str) -> tuple[str, ...]:
    """Return the figures in a sentence that a person, too, could read in more than one way."""
    if language not in load_table("signs") or not any(map(str.isdecimal, text)):
        return ()
    return tuple(found[0] for found in _pattern(language).finditer(text))


@cache
def _pattern(language: str) -> regex.Pattern[str]:
    words = load_table("signs")[language]
    kinds = [
        rf"(?<!{TELEPHONE_CUE})(?!\d+ 0|.*?000){SPACED_THOUSANDS}(?<=\d{{3}} \d{{3}} \d{{3}})"
    ]  # or a telephone number
    if "before_times" in words:  # a time of day or a duration
        cues = f"{words['before_times']}|{words['before_durations']}"
        kinds.append(rf"(?<!\b(?i:{cues}):? |\d ){HOUR}:[0-5]\d:[0-5]\d{END}(?! ?(?i:[ap]\.? ?m|uhr|h)\b| [A-Z]{{3}})")
    if language == "en":
        kinds += [
            # Either number could be the month.
            rf"(?P<first>{SMALL})(?P<mark>[-/.])(?!0?(?P=first)\b){SMALL}(?P=mark)(?:\d{{4}}|(?<=/)\d\d){END}",
            rf"(?<=\b(?i:{words['before_dates']}) )(?!{FRACTION_OF_NOUN}){SMALL}/{SMALL}{END}",  # a date or a fraction
            # The m could stand for metres, millions or minutes.
            r"(?<!\p{Sc})\d++(?:\.\d++)?m\b(?! (?:long|wide|high|tall|deep|away|people)| ?\d)",
            rf"(?<!\d )[1-9]\d? [1-9]\d\d{END}(?! \d)",  # one number or two
            rf"(?<!{TELEPHONE_CUE}|[\d)][ .-]?)(?!\d\d0-\d{{3}}0)\d{{3}}-\d{{4}}{END}",  # a telephone number or a range
        ]
    elif "before_dates" in words:
        kinds.append(rf"[1-9]\d{{0,2}},(?!000)\d{{3}}{END}")  # decimals, or thousands as English writes them
    return regex.compile(rf"(?=\d){START}(?:{'|'.join(kinds)})", regex.V1)
