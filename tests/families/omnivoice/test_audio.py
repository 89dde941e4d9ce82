"""Tests of a recording's preparation, and of the speech's post-processing."""

import numpy as np
import pytest

from studio.core.errors import InputError, StudioError
from studio.core.events import Audio
from studio.families.omnivoice import postprocessing
from studio.families.omnivoice.length import FRAME_SAMPLES, SAMPLE_RATE
from studio.families.omnivoice.lines import TimedLine
from studio.families.omnivoice.reference import MODEL_RMS, prepare_recording
from tests.families.omnivoice.helpers import speak_options
from tests.support.helpers import is_one_sentence, tone

AS_IT_IS = {"trim": False, "shorten": False, "end_in_a_pause": False}


def test_any_rate_and_level_becomes_whole_frames_at_the_models_level():
    samples, rms = prepare_recording(tone(1.01, 44_100, level=0.02), **AS_IT_IS)
    assert samples.shape == (25 * FRAME_SAMPLES,)
    assert rms < 0.02
    assert np.sqrt(np.mean(samples**2)) == pytest.approx(MODEL_RMS, rel=0.01)


@pytest.mark.parametrize(
    "audio", [Audio(np.zeros((1, SAMPLE_RATE), np.float32), SAMPLE_RATE), tone(0.03)], ids=["silent", "short"]
)
@pytest.mark.parametrize("trim", [False, True])
def test_a_recording_with_nothing_in_it_is_refused(audio, trim):
    with pytest.raises(InputError, match="3 to 10 s") as refusal:
        prepare_recording(audio, **AS_IT_IS | {"trim": trim})
    assert is_one_sentence(refusal.value)


def test_a_recording_cut_in_mid_speech_gains_a_pause():
    samples, _ = prepare_recording(tone(2, SAMPLE_RATE), trim=True, shorten=False, end_in_a_pause=True)
    assert len(samples) == 55 * FRAME_SAMPLES
    assert not samples[2 * SAMPLE_RATE :].any()


def test_the_last_syllable_is_not_faded_and_silence_follows():
    speech = tone(1, SAMPLE_RATE, channels=1).samples[0]
    finished = postprocessing.postprocess_line(
        speech, TimedLine("Hi.", 25, None, before=100, after=4800), speak_options()
    )
    untouched = slice(postprocessing.MIN_FADE_SAMPLES, SAMPLE_RATE - postprocessing.MIN_FADE_SAMPLES)
    assert np.array_equal(finished[100:][untouched], speech[untouched])
    assert len(finished) == 100 + SAMPLE_RATE + 4800
    assert not finished[-4801:].any()


@pytest.mark.parametrize(("options", "seconds"), [({}, 1.2), ({"postprocess": False}, 3), ({"duration": 3}, 3)])
def test_silences_are_shortened_unless_the_length_was_asked_for(options, seconds):
    speech = np.pad(tone(1, SAMPLE_RATE, channels=1).samples[0], SAMPLE_RATE)
    assert len(postprocessing.postprocess_line(speech, TimedLine("Hi.", 75, None), speak_options(**options))) == round(
        seconds * SAMPLE_RATE
    )


@pytest.mark.parametrize("postprocess", [False, True])
def test_raw_silence_is_an_error(postprocess):
    with pytest.raises(StudioError, match="only silence"):
        postprocessing.postprocess_raw(np.zeros(SAMPLE_RATE, np.float32), None, speak_options(postprocess=postprocess))
