"""How tokens become timed words, windows and segments. No network runs here."""

from itertools import combinations_with_replacement, pairwise, product

import numpy as np
import pytest

from studio.audio.pauses import Span
from studio.core.events import Audio, WordTime
from studio.families.whisper.config import WhisperConfig
from studio.families.whisper.forced_alignment import share_words
from studio.families.whisper.segments import find_segments
from studio.families.whisper.vocabulary import TokenWord, Vocabulary
from studio.families.whisper.windows import Window, WindowPacker
from studio.families.whisper.word_timing import time_words, warp
from studio.speech.voice_activity import Utterance


def utterance(start_s, seconds):
    return Utterance(start_s, Audio(np.ones((1, round(seconds * 16_000)), np.float32), 16_000))


def token_words(text):
    return [TokenWord(f" {word}", index, index + 1, index + 1) for index, word in enumerate(text.split())]


def cheapest_cost(costs, starts):
    """A row may also take the column at which the next one starts."""
    bounds = list(pairwise([*starts, costs.shape[1]]))
    return min(
        sum(row[start : end + extra].sum() for row, (start, end), extra in zip(costs, bounds, extras, strict=True))
        for extras in product((0, 1), repeat=len(costs))
        if all(end + extra > start for (start, end), extra in zip(bounds, extras, strict=True))
    )


@pytest.mark.parametrize("seed", range(6))
def test_warping_finds_the_cheapest_of_all_paths(seed):
    costs = np.random.default_rng(seed).standard_normal((4, 2 + seed))
    every_path = ([0, *starts] for starts in combinations_with_replacement(range(costs.shape[1]), 3))
    assert cheapest_cost(costs, warp(costs)) == pytest.approx(min(cheapest_cost(costs, path) for path in every_path))


def test_a_word_does_not_take_the_pause_before_it():
    words = time_words(token_words("one two"), np.array([0, 0.9, 2.5, 3]), [Span(0.4, 1), Span(2, 2.6)])
    assert words == [WordTime("one", 0.4, 0.9), WordTime("two", 2, 2.5)]


def test_windows_are_filled_end_at_long_pauses_and_keep_the_recordings_times():
    packer = WindowPacker()
    starts_s = [0, 13, 200, 204.5, 209, 230]
    windows = [*packer.add(map(utterance, starts_s, [12, 12, 4, 4, 20, 29])), *packer.finish()]
    assert [[one.start_s for one in window.utterances] for window in windows] == [[0, 13], [200, 204.5, 209], [230]]
    assert windows[1].place(WordTime("late", 3.9, 4.5)) == WordTime("late", 204.5, 205)
    halves = Window((utterance(50, 20),)).split()
    assert (halves[0].utterances[0].start_s, halves[-1].utterances[0].end_s) == (50, pytest.approx(70))


def test_segments_are_sentences_and_long_ones_are_cut_at_a_comma():
    def lengths(text):
        words = [WordTime(word, index / 2, index / 2 + 0.45) for index, word in enumerate(text.split())]
        return [part.stop - part.start for part in find_segments(words)]

    assert lengths('Dr. Lee came at 6 p.m. today. "Really?" 好。 Yes') == [7, 1, 1, 1]
    assert lengths("on " * 11 + "on, " + "on " * 18) == [12, 18]


def test_a_known_text_is_shared_among_windows_even_where_it_was_misheard():
    heard = [token_words("the ferry leaves at"), token_words("down and the tie"), token_words("is low")]
    assert share_words(token_words("The ferry leaves at dawn, and the tide is low."), heard) == [0, 4, 8, 10]
    assert share_words(token_words("a b c d"), [token_words("x y"), token_words("z w")]) == [0, 2, 4]


def test_tokens_are_grouped_into_words_in_any_script(real_models):
    folder = real_models / "openai/whisper-base"
    vocabulary = Vocabulary(folder, WhisperConfig.read(folder))

    def words(text):
        return [word.text.strip() for word in vocabulary.split_words(vocabulary.encode(text))]

    assert words('He said, "it\'s $12.50" - twice . <|en|>') == ["He", "said,", "\"it's", '$12.50"', "- twice ."]
    assert words("Привет, नमस्ते दुनिया!") == ["Привет,", "नमस्ते", "दुनिया!"]
    assert "".join(chinese := words("麒麟來了。好")) == "麒麟來了。好"
    assert chinese[:2] == ["麒", "麟"]
    assert words("... ♪") == []
