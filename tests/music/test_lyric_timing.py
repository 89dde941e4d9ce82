"""A song's length and its draft follow from its syllables, in every script that a model sings."""

import pytest

from studio.music.lyric_timing import count_syllables, opening_lines

# The counts are model-labelled.
LINES = {
    "Bengali": ("আমি তোমাকে ভালোবাসি", 9),
    "Bulgarian": ("Вън сън път дъжд", 4),
    "Greek": ("Η βροχή πέφτει στη στέγη", 8),
    "Hebrew": ("הגשם יורד על הגג", 8),
    "Hindi": ("मुझे तुमसे प्यार है", 7),
    "Punjabi": ("ਤੇਰੇ ਨਾਲ ਪਿਆਰ ਹੋ ਗਿਆ", 8),
    "Russian": ("Объясни подъезд", 5),
    "Tamil": ("மழை வருகிறது இன்று", 9),
    "Telugu": ("నీలి సముద్రం పిలిచింది", 9),
    "Thai": ("ฉันรักเธอมากกว่าใครในโลกนี้", 9),
    "Ukrainian": ("Її пісні є світлі", 7),
    "Vietnamese": ("Mẹ ở nhà đợi chờ từng tối", 7),
}


@pytest.mark.parametrize("language", LINES)
def test_syllables_are_counted_and_a_draft_takes_only_the_opening(language):
    line, syllables = LINES[language]
    assert count_syllables(line) == pytest.approx(syllables, rel=0.25)
    assert opening_lines("\n".join([line] * 40), 20).count(line) <= 10
