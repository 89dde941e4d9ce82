"""The starter voice, with its real weights. Whisper-base is the listener."""

import os
from contextlib import closing

import httpx
import jiwer
import pytest
import soundfile
import soxr

from studio.app.services import Services
from studio.catalog.cards import card_named
from studio.catalog.hub import file_url
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.families.piper.options import SpeakOptions
from studio.hardware.planner import PlanPreference
from studio.text.passages import PARAGRAPH_S, SENTENCE_S
from tests.support.helpers import results, tonewright

pytestmark = pytest.mark.slow
SENTENCES = [
    "The kettle began to whistle just as the guests arrived.",
    "She folded the map and put it back in her pocket.",
    "A narrow path leads down from the village to the beach.",
    "Please remember to close the window before you leave.",
    "Our train was late, so we walked across the bridge.",
    "He painted the old wooden boat a bright shade of green.",
    "Would you like some more bread with your soup?",
    "The children counted the stars until they fell asleep.",
    "Heavy rain is expected in the mountains this evening.",
    "Nobody knew who had left the flowers on the table.",
]


@pytest.fixture(scope="module")
def first_words(tmp_path_factory):
    """A new home in which `speak` has been run once."""
    card, home = card_named("piper"), tmp_path_factory.mktemp("new home")
    try:
        httpx.head(file_url(card, card.files[0]), follow_redirects=True).raise_for_status()
    except httpx.HTTPError as error:
        pytest.skip(f"the model hub cannot be reached: {error}")
    arguments = ["--text", " ".join(SENTENCES), "--seed", 1, "-o", home / "a.wav", "--json"]
    return home, tonewright("speak", *arguments, env=os.environ | {"TONEWRIGHT_HOME": str(home)})


@pytest.fixture(scope="module")
def speak(first_words):
    home, _ = first_words
    with closing(Services(Paths(home, home / "models"), PlanPreference())) as services:
        yield lambda **options: services.renderer.submit(
            services.resolver.resolve(Recipe("speak", None, options))
        ).result()


def words(text):
    return jiwer.RemovePunctuation()(text.lower())


def test_a_new_home_downloads_the_voice_and_whisper_reads_it_back(first_words):
    from transformers import pipeline

    _, process = first_words
    (take,) = results(process)
    assert "Downloading Piper" in process.stderr
    samples, rate = soundfile.read(take["path"], dtype="float32")
    listen = pipeline("automatic-speech-recognition", "openai/whisper-base", device="cpu")
    heard = listen(soxr.resample(samples, rate, 16_000), return_timestamps=True, generate_kwargs={"language": "en"})
    word_errors = jiwer.wer(words(" ".join(SENTENCES)), words(heard["text"]))
    print(f"word errors: {word_errors:.1%} in {heard['text']}")
    assert word_errors < 0.15


def test_the_noise_comes_from_the_seed(speak):
    first, other, again = (soundfile.read(speak(text=SENTENCES[0], seed=seed).path)[0].tolist() for seed in (7, 8, 7))
    assert first == again != other


def test_without_noise_the_seed_is_all_that_was_random(speak):
    quiet = {"text": SENTENCES[0], "noise_scale": 0, "noise_w": 0}
    first, other = (soundfile.read(speak(**quiet, seed=seed).path)[0].tolist() for seed in (7, 8))
    assert first == other


def test_speed_changes_the_length(speak):
    slow, fast = (speak(text=SENTENCES[1], seed=1, speed=speed).seconds for speed in (0.5, 2))
    assert slow > 2 * fast


def test_a_text_with_no_punctuation_is_spoken_whole(speak):
    seconds = speak(text=words(" ".join(SENTENCES * 2)), seed=1).seconds
    assert 45 < seconds < 80


def test_a_take_keeps_the_text_as_written_and_speaks_it_rewritten(speak):
    written = speak(text="**It costs $7.25.**", seed=1)
    spelled = speak(text="It costs seven dollars and twenty-five cents.", seed=1)
    assert written.recipe["options"]["text"] == "**It costs $7.25.**"
    assert soundfile.read(written.path)[0].tolist() == soundfile.read(spelled.path)[0].tolist()


def test_a_paragraph_ends_with_a_longer_pause_than_a_sentence(speak):
    run_on, apart = (speak(text=gap.join(SENTENCES[:2]), seed=1).seconds for gap in (" ", "\n\n"))
    assert apart - run_on == pytest.approx(PARAGRAPH_S - SENTENCE_S, abs=0.01)


def test_one_word_is_short_and_ends_in_silence(speak):
    take = speak(text="Thanks", seed=1)
    samples, rate = soundfile.read(take.path)
    assert 0.4 < take.seconds < 3
    assert abs(samples[-rate // 10 :]).max() < 1e-3 < abs(samples).max()


def test_a_regional_english_is_english():
    assert SpeakOptions.parse({"text": "Hello", "language": "en-GB"}).reading().passages[0].language == "en"
