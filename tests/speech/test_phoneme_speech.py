"""The loop that Piper and Kokoro share, with a model that takes a tenth of a second for each letter."""

import numpy as np
import pytest

from studio.core.errors import InputError
from studio.core.events import Audio, WordTime, WordTimesEvent
from studio.families.piper.options import SpeakOptions
from studio.speech.phoneme_speech import MAX_PHONEMES, SpokenPhonemes, speak_phonemes, split_long_sentence
from studio.speech.recitation import PASSAGE_END, join_passage_audio


class Letters:
    def sentences(self, text):
        return text.lower().split("; ")

    def word(self, word):
        return word.lower().strip(".;")


def say(phonemes):
    audio = Audio(np.ones((1, 10 * len(phonemes)), np.float32), 100)
    return SpokenPhonemes(audio, np.arange(len(phonemes) + 1) / 10)


def speak(text, phonemiser=None):
    return list(speak_phonemes(SpeakOptions.parse({"text": text}), False, phonemiser or Letters(), say))


def test_times_come_before_their_audio_and_count_the_gaps_within_a_passage():
    *_, times, audio = speak("Go; add 2.")
    assert times.words == (WordTime("Go;", 0, 0.2), WordTime("add", 0.4, 0.7), WordTime("2.", 0.8, 1.1))
    assert audio.seconds >= 1.2


def test_joined_audio_has_the_times_of_all_its_pieces():
    events = speak("Go. Run.")
    first = next(event for event in events if isinstance(event, Audio))
    (times,) = (event for event in join_passage_audio([*events, PASSAGE_END]) if isinstance(event, WordTimesEvent))
    assert [word.start_s for word in times.words] == [0, first.seconds]


def test_a_text_with_no_phonemes_is_refused():
    mute = Letters()
    mute.sentences = lambda text: [", ."]
    with pytest.raises(InputError, match="write it in English"):
        speak("Words", mute)


def test_an_overlong_sentence_is_cut_at_clauses_and_loses_nothing():
    sentence = "wʌn tuː θɹiː fɔːɹ, " * 70 + "ɛnd."
    pieces = list(split_long_sentence(sentence))
    assert " ".join(pieces) == sentence
    assert all(len(piece) <= MAX_PHONEMES and piece[-1] in ",." for piece in pieces)
