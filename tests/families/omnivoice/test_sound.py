"""What is done to a recording before the model, and to speech after it."""

import numpy as np
import pytest

from studio.core.errors import InputError, StudioError
from studio.core.events import Audio
from studio.families.omnivoice import finishing
from studio.families.omnivoice.length import FRAME, RATE
from studio.families.omnivoice.reference import MODEL_RMS, prepared
from studio.families.omnivoice.script import Line
from tests.families.omnivoice.helpers import asking
from tests.support.helpers import is_one_sentence, tone

AS_IT_IS = {"trim": False, "shorten": False, "end_in_a_pause": False}


def test_any_rate_and_level_becomes_whole_frames_at_the_models_level():
    samples, rms = prepared(tone(1.01, 44_100, level=0.02), **AS_IT_IS)
    assert samples.shape == (25 * FRAME,)
    assert rms < 0.02
    assert np.sqrt(np.mean(samples**2)) == pytest.approx(MODEL_RMS, rel=0.01)


@pytest.mark.parametrize("audio", [Audio(np.zeros((1, RATE), np.float32), RATE), tone(0.03)], ids=["silent", "short"])
@pytest.mark.parametrize("trim", [False, True])
def test_a_recording_with_nothing_in_it_is_refused(audio, trim):
    with pytest.raises(InputError, match="3 to 10 s") as refusal:
        prepared(audio, **AS_IT_IS | {"trim": trim})
    assert is_one_sentence(refusal.value)


def test_a_recording_cut_in_mid_speech_gains_a_pause():
    samples, _ = prepared(tone(2, RATE), trim=True, shorten=False, end_in_a_pause=True)
    assert len(samples) == 55 * FRAME
    assert not samples[2 * RATE :].any()


def test_the_last_syllable_is_not_faded_and_silence_follows():
    speech = tone(1, RATE, channels=1).samples[0]
    finished = finishing.finished_line(speech, Line("Hi.", 25, None, before=100, after=4800), asking())
    untouched = slice(finishing.CLICK, RATE - finishing.CLICK)
    assert np.array_equal(finished[100:][untouched], speech[untouched])
    assert len(finished) == 100 + RATE + 4800
    assert not finished[-4801:].any()


@pytest.mark.parametrize(("options", "seconds"), [({}, 1.2), ({"postprocess": False}, 3), ({"duration": 3}, 3)])
def test_silences_are_shortened_unless_the_length_was_asked_for(options, seconds):
    speech = np.pad(tone(1, RATE, channels=1).samples[0], RATE)
    assert len(finishing.finished_line(speech, Line("Hi.", 75, None), asking(**options))) == round(seconds * RATE)


@pytest.mark.parametrize("postprocess", [False, True])
def test_raw_silence_is_an_error(postprocess):
    with pytest.raises(StudioError, match="only silence"):
        finishing.finished_raw(np.zeros(RATE, np.float32), None, asking(postprocess=postprocess))
