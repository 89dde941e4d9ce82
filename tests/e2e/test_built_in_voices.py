"""Kokoro and a second Piper voice, with their real weights. benchmarks/voices.py reads back many more sentences."""

import re
from contextlib import closing

import jiwer
import numpy as np
import pytest

from studio.app.services import Services
from studio.audio.encoding import read_lossless
from studio.audio.pauses import find_phrases, frame_levels
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.jobs.speech.preview import preview_speech
from studio.library.lyric_files import encode_timed_lyrics

SENTENCES = ["Dr. Watson paid $45 for the tickets.", "Maria has lived in London since 1998."]


@pytest.fixture(scope="module")
def speaking(tmp_path_factory, kokoro_models, converted):
    paths = Paths(tmp_path_factory.mktemp("home"), kokoro_models)
    paths.compiled.symlink_to(converted)
    with closing(Services(paths, PlanPreference())) as services:
        yield services


def speak(services, voice, text):
    recipe = Recipe("speak", None, {"text": text, "voice": voice, "seed": 1})
    return services.renderer.submit(services.resolver.resolve(recipe)).result()


def plain_words(text):
    spoken = " ".join(passage.spoken for passage in preview_speech(text, "en").passages)
    return " ".join(re.findall(r"[\w']+", spoken.lower()))


@pytest.mark.parametrize("voice", ["af_heart", "bm_george", "en_US-john-medium"])
def test_whisper_reads_a_voice_back_and_its_words_are_timed(speaking, voice):
    text = " ".join(SENTENCES)
    take = speak(speaking, voice, text)
    audio = read_lossless(take.path)
    heard = speaking.queue.add(Job("listen", "", lambda job: speaking.transcriber.transcribe(audio, job, "en")))
    assert jiwer.wer(plain_words(text), plain_words(heard.result())) < 0.15

    words = speaking.takes.get(take.id).words
    assert [word.word for word in words] == text.split()
    onsets_s = np.array([phrase.start_s for phrase in find_phrases(frame_levels(audio))])
    for first_word in (words[0], words[len(SENTENCES[0].split())]):
        assert np.abs(onsets_s - first_word.start_s).min() < 0.1
    assert re.findall(r"--> .*\n(.*)", encode_timed_lyrics(take, ".srt").decode()) == SENTENCES


def test_a_blend_is_neither_of_its_voices_and_repeats_with_its_seed(speaking):
    voices = ("af_heart", "am_adam", "af_heart+am_adam", "af_heart(3)+am_adam(3)")
    first, second, blend, again = (read_lossless(speak(speaking, one, "No.").path).samples.tolist() for one in voices)
    assert first != blend == again != second


def test_a_sample_is_made_once_and_is_no_take(speaking):
    takes = set(speaking.takes.folder.glob("*"))
    path = speaking.voice_catalog.sample("en_US-john-medium").result()
    assert 2 < read_lossless(path).seconds < 8
    assert not speaking.voice_catalog.sample("en_US-john-medium").active
    assert set(speaking.takes.folder.glob("*")) == takes
