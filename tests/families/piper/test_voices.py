"""Piper's table of voices, its phonemisers, and voices with several speakers."""

import json

import numpy as np
import pytest

from studio.catalog.cards import card_named
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.families.piper.config import VoiceConfig, config_path
from studio.families.piper.options import SpeakOptions
from studio.families.piper.phonemes import EspeakPhonemiser, make_phonemiser
from studio.families.piper.pipeline import MARGIN, Piper
from studio.speech.built_in import sample_text

IDS = {"^": [1], "_": [0], "$": [2], "a": [3], "ɪ": [4], "aɪ": [5]}
CONFIG = {"audio": {"sample_rate": 100}, "espeak": {"voice": "en"}, "phoneme_id_map": IDS}
FRAMES_PER_ID = 101


class FakeEngine:
    """Its encoder numbers the frames, and its vocoder repeats each frame's number and spoils the edges."""

    def graph(self, spec):
        return self.vocode if spec.inputs else self.encode

    def encode(self, ids, length, scales, speaker, *noise):
        self.ids, self.scales = ids[0, : length.item()].tolist(), scales.tolist()
        durations = FRAMES_PER_ID * (np.arange(ids.size) < length)  # as in the real graph, padding takes no time
        return np.arange(durations.sum(), dtype=np.float32)[None, None], durations[None]

    def vocode(self, latents, speaker):
        self.speaker = speaker.item()
        samples = latents.copy()
        if latents[0, 0, 0]:
            samples[..., :MARGIN] = np.nan
        return (np.repeat(samples, 2),)


@pytest.fixture
def speak(tmp_path):
    def speak_as(voice, **values):
        options = SpeakOptions.parse({"text": "I", "voice": voice, **values})
        (graph := options.graph(tmp_path)).parent.mkdir(parents=True, exist_ok=True)
        graph.touch()
        speakers = {"num_speakers": 3, "speaker_id_map": {"p9": 0, "2": 1, "p7": 2}, "vowel_clusters": [["a", "ɪ"]]}
        inference = {"inference": {"noise_scale": 0.5, "noise_w": 0.25, "length_scale": 1.5}}
        config_path(graph).write_text(json.dumps(CONFIG | speakers | inference))
        options.check_files(tmp_path)
        engine = FakeEngine()
        (audio,) = (event for event in Piper(tmp_path, engine).run(options) if isinstance(event, Audio))
        return engine, audio

    return speak_as


@pytest.mark.parametrize(("speaker", "number"), [("", 0), (":p7", 2), (":2", 1), (":0", 0)])
def test_a_speaker_is_chosen_by_name_or_else_by_number(speak, speaker, number):
    assert speak(f"en_GB-vctk-medium{speaker}")[0].speaker == number


def test_a_speaker_whom_the_voice_lacks_is_refused(speak):
    with pytest.raises(InputError, match=r"no speaker 'p8'; choose one such as p"):
        speak("en_GB-vctk-medium:p8")


def test_a_voice_has_its_own_settings_and_clusters_and_its_windows_join_exactly(speak):
    engine, audio = speak("en_GB-vctk-medium", speed=2, noise_w=0)
    assert (engine.ids, engine.scales) == ([1, 0, 5, 0, 2], [0.5, 0.75, 0])
    expected = np.repeat(np.arange(5 * FRAMES_PER_ID), 2)
    assert audio.samples[0, : len(expected)].tolist() == expected.tolist()


@pytest.mark.parametrize("model", ["piper", "kokoro"])
def test_a_card_lists_the_languages_of_its_voices_and_each_has_a_sample_line(model):
    card = card_named(model)
    assert {voice.language for voice in card.voice_options.published_voices().values()} == set(card.languages)
    assert sample_text("none") not in map(sample_text, card.languages)


@pytest.mark.parametrize(
    ("language", "phoneme_type", "expected"),
    [("ar", "espeak", "ħ"), ("he", "hebrew", "alom"), ("ja", "japanese", "k"), ("uk", "text", "день")],
)
def test_the_other_phonemisers_read_their_languages(language, phoneme_type, expected):
    config = VoiceConfig.model_validate(CONFIG | {"phoneme_type": phoneme_type, "espeak": {"voice": language}})
    phonemiser = make_phonemiser(config)
    assert expected in " ".join(phonemiser.sentences(sample_text(language)))
    assert phonemiser.word(sample_text(language)[:2])


def test_words_around_an_ellipsis_stay_apart():
    (sentence,) = EspeakPhonemiser("en").sentences("I think... maybe… not.")
    assert (len(sentence.split()), sentence.count(",")) == (4, 2)


def test_a_spelled_a_is_the_letter():
    (sentence,) = EspeakPhonemiser("en").sentences("The F A Q is a list of A P I's from nine A M on.")
    assert sentence.count("eɪ") == 3
