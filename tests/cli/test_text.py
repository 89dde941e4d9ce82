"""Tests of `tonewright text` and the preview behind it."""

import pytest

from studio.catalog.cards import cards_for
from studio.core.errors import InputError
from studio.jobs.speech.preview import MAX_PREVIEW_CHARACTERS, preview_speech
from tests.support.helpers import results, tonewright

pytestmark = pytest.mark.slow


def test_it_prints_a_passage_a_line_and_warnings_apart():
    process = tonewright("text", "It cost $2 [sigh]. Then 3 left.")
    assert process.stdout == "It cost two dollars.\nThen three left.\n"
    assert "[sigh]" in process.stderr


def test_a_file_as_json_without_rewriting(tmp_path):
    (tmp_path / "a.txt").write_text("Ich habe 3.\r\nDu 4.", encoding="utf-16")
    found = results(tonewright("text", "--file", tmp_path / "a.txt", "--language", "German", "--no-rewrite", "--json"))
    assert [(passage["spoken"], passage["language"]) for passage in found] == [("Ich habe 3.", "de"), ("Du 4.", "de")]


def test_bad_input_gets_one_sentence_and_exit_2():
    process = tonewright("text")
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("model", [card.id for card in cards_for("speak")])
def test_any_model_can_be_previewed_without_a_voice(model):
    assert preview_speech("We have 3 cats.", "en", model).passages[0].spoken == "We have three cats."


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["🎉 *** ..."], "nothing to say"),
        (["Hi", "Elvish"], "no language"),
        (["Hi", "zu", "piper"], "Piper.* does not speak Zulu"),
        (["Hi", None, "ace-step"], "cannot do"),
        (["a" * (MAX_PREVIEW_CHARACTERS + 1)], "over the limit"),
    ],
)
def test_a_preview_refuses_bad_input(arguments, cause):
    with pytest.raises(InputError, match=cause):
        preview_speech(*arguments)
