"""A pronunciation sheet whose columns are the wrong way round."""

import pytest

from studio.documents.manuscript import TextBlock
from studio.narration.script import build_script
from studio.speech.options import SpeechOptions
from studio.text.pronunciations import Pronunciations

TEXT = "Siobhan said a word to Dr Nguyen, the doctor."


def warnings(listing):
    return build_script({"": TextBlock(TEXT)}, {"": SpeechOptions(text="Hi.")}, listing).warnings


def test_swapped_columns_are_noticed():
    (warning,) = warnings("Shivawn,Siobhan\nWin,Nguyen\nKeeva,Caoimhe")
    assert "swapped, since the text has 'Siobhan' and not 'shivawn'" in warning


@pytest.mark.parametrize("listing", ["Siobhan,Shivawn\nMD,doctor", "Caoimhe = Keeva", "Caoimhe = Sio", ""])
def test_a_sheet_that_is_right_or_for_another_book_gets_no_warning(listing):
    assert not warnings(listing)


@pytest.mark.parametrize(
    "listing", ["sep=,\nWord,Pronunciation\nSiobhan,Shivawn", "Say it like\tName\nShivawn\tSiobhan"]
)
def test_a_header_row_says_which_column_is_which_and_is_no_entry(listing):
    assert Pronunciations(listing).apply(TEXT) == TEXT.replace("Siobhan", "Shivawn")
