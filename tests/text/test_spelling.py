"""Figures, numerals and marks of every kind, whole and as they arrive."""

import pytest

from studio.jobs.speech.preview import preview_speech
from studio.text.passages import PassageRules
from studio.text.reading import PassageSplitter, prepare_speech
from tests.text.kinds import KINDS

RULES = PassageRules(max_s=60)


@pytest.mark.parametrize(("language", "text", "words"), KINDS, ids=[text for _, text, _ in KINDS])
def test_it_is_read_as_a_person_would_however_it_arrives(language, text, words):
    assert "|".join(passage.spoken for passage in prepare_speech(text, language, RULES).passages) == words
    splitter = PassageSplitter(language, RULES)
    streamed = [passage for character in text for passage in splitter.feed(character)] + splitter.flush()
    assert " ".join(passage.spoken for passage in streamed).split() == words.replace("|", " ").split()


@pytest.mark.parametrize(
    ("language", "text", "figures"),
    [
        ("en", "Pay 5m by 03/04/2024, or on 3/4.", ["5m", "03/04/2024", "3/4"]),
        ("en", "I saw 14:10:30, 555-1234 and 2 500.", ["14:10:30", "555-1234", "2 500"]),
        ("es", "Son 1,250 o 612 345 678.", ["1,250", "612 345 678"]),
        ("en", "Call 555-1234 at 14:10:30 on 25/12/2024 or 04/04/2024 about $5m and 1 034 068 votes.", []),
        ("de", "Am 03.04.2024 kostet es 1,25 €.", []),
    ],
)
def test_a_preview_marks_the_figures_that_are_ambiguous(language, text, figures):
    preview = preview_speech(text, language)
    assert [figure for passage in preview.passages for figure in passage.ambiguous] == figures
    assert len(preview.warnings) == bool(figures)
    assert all(figure in preview.warnings[0] for figure in figures)
