"""Words are found in their sentence's phonemes, and their times go back to the words as they were written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.core.events import WordTime
from studio.documents.captions import group_into_sentences
from studio.text.word_times import as_written, join_words_of_text, locate_words, split_words


def one_a_second(text):
    return [WordTime(word, number, number + 1) for number, word in enumerate(text.split())]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- It costs $7.25 — or 5 % (really).", ["It", "costs", "$7.25 —", "or", "5", "%", "(really)."]),
        ("Il dit « oui » !", ["Il", "dit", "« oui » !"]),
        ("你好，「世界」。OK", ["你", "好，", "「世", "界」。", "OK"]),
        ("... * ---", []),
    ],
)
def test_a_word_keeps_its_punctuation(text, words):
    assert split_words(text) == words


@pytest.mark.parametrize("text", ["Well, (it is) done.", "你好，「世界」。"])
def test_words_join_as_they_were_written(text):
    assert join_words_of_text(split_words(text)) == text


def test_words_that_run_together_or_lose_their_stress_are_found():
    sentence = "aɪ sˈæt ɪnðə kˈɑːɹ, ðˈɛn."
    spans = locate_words(["ˈaɪ", "sˈæt", "ˈɪn", "ðˈə", "kˈɑːɹ", "ðˈɛn"], sentence)
    assert [sentence[start:end] for start, end in spans] == ["aɪ", "sˈæt", "ɪn", "ðə", "kˈɑːɹ", "ðˈɛn"]


@given(st.lists(st.text("abˈ ", max_size=5), max_size=8), st.text("abcˈ ,", max_size=30))
def test_the_spans_are_in_order_and_inside_the_sentence(words, sentence):
    edges = [0, *(edge for span in locate_words(words, sentence) for edge in span), len(sentence)]
    assert edges == sorted(edges)


def test_a_figure_lasts_as_long_as_its_words():
    timed = as_written("Dr. Lee paid $7.", one_a_second("Doctor Lee paid seven dollars."))
    assert timed == (WordTime("Dr.", 0, 1), WordTime("Lee", 1, 2), WordTime("paid", 2, 3), WordTime("$7.", 3, 5))


def test_no_written_word_is_lost_when_the_order_changes_and_what_is_not_speech_has_no_time():
    timed = as_written("On May 3 😀 [pause 2s] we left", one_a_second("On the third of May we left"))
    assert [time.word for time in timed] == ["On", "May", "3", "we", "left"]


def test_a_caption_ends_with_a_sentence_and_not_with_an_abbreviation():
    words = [WordTime("Dr.", 0, 1), WordTime("Lee.", 1, 2), WordTime("Come", 2.3, 3), WordTime("in.", 3, 4)]
    captions = [(caption.text, caption.start_s, caption.end_s) for caption in group_into_sentences(words)]
    assert captions == [("Dr. Lee.", 0, 2), ("Come in.", 2.3, 4)]
