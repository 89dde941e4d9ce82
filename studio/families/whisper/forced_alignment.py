"""This module times the words of a text that is known, by feeding it to the decoder beside its sound."""

from collections.abc import Generator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

import numpy as np

from studio.core.events import Audio, Progress, WordTime
from studio.families.whisper.clips import LISTENING, Clip, transcribe_clips
from studio.families.whisper.config import WINDOW_S
from studio.families.whisper.decoding import WindowDecoder
from studio.families.whisper.vocabulary import TokenWord
from studio.families.whisper.windows import Window, cut_into_windows
from studio.families.whisper.word_timing import time_tokens, time_words
from studio.speech.voice_activity import Utterance

MAX_TOKENS = 440  # of the decoder's 448 positions
USUAL_TOKENS = 300  # windows are cut to have about this many, which leaves room for a dense one
MIN_WINDOW_S = 5.0


def align_text(
    decoder: WindowDecoder, audio: Audio, language: str, text: str
) -> Generator[Progress, None, list[WordTime]]:
    """Return the times of the text's words in 16 kHz speech of any length."""
    tokens = decoder.vocabulary.encode(text)
    words = decoder.vocabulary.split_words(tokens)
    if not words:
        return []
    window_s = min(max(audio.seconds * USUAL_TOKENS / len(tokens), MIN_WINDOW_S), WINDOW_S)
    windows = cut_into_windows(Utterance(0, audio), window_s)
    edges = [0, len(words)]
    if len(windows) > 1:
        heard = yield from transcribe_clips(decoder, [Clip(window.samples(), language) for window in windows])
        edges = share_words(words, [decoder.vocabulary.split_words(one.tokens) for one in heard])
    timed: list[WordTime] = []
    for window, (first, end) in zip(windows, pairwise(edges), strict=True):
        yield LISTENING
        if own := words[first:end]:
            timed += _align_window(decoder, window, language, tokens[own[0].first : own[-1].end])
    return timed


def share_words(words: Sequence[TokenWord], heard: Sequence[Sequence[TokenWord]]) -> list[int]:
    """Return the index of each window's first word, and then their number, given the words heard in each window."""
    all_heard = [_plain(word) for window in heard for word in window]
    runs = SequenceMatcher(None, all_heard, [_plain(word) for word in words], autojunk=False).get_matching_blocks()
    pairs = [(0, 0), *((run.a + offset, run.b + offset) for run in runs for offset in (0, run.size))]
    cuts = np.interp(list(accumulate(map(len, heard[:-1]))), *np.array(pairs).T)
    return [0, *map(round, cuts.tolist()), len(words)]


def _plain(word: TokenWord) -> str:
    return "".join(filter(str.isalnum, word.text.casefold()))


def _align_window(decoder: WindowDecoder, window: Window, language: str, tokens: Sequence[int]) -> list[WordTime]:
    if len(tokens) > MAX_TOKENS:  # nobody says so much in one window, so this sound is not that text
        starts_s = np.linspace(0, window.seconds, len(tokens) + 1)
    else:
        sound = decoder.encode(window.samples(), decoder.config.max_source_positions)
        starts_s = time_tokens(decoder.force(sound, language, tokens), decoder.alignment_keys(sound))
    words = time_words(decoder.vocabulary.split_words(tokens), starts_s, window.phrases())
    return [window.place(word) for word in words]
