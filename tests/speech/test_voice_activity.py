from importlib.metadata import distribution

import numpy as np
import pytest

from studio.audio.blocks import split_into_blocks
from studio.audio.recordings import open_recording
from studio.core.events import Audio
from studio.speech.voice_activity import CONTEXT, FRAME, RATE, FrameJudge, UtteranceFinder


@pytest.fixture(scope="module")
def speech(samples):
    return next(open_recording(samples / "plain.wav").blocks(RATE)).samples[0]


def utterances(samples, max_s=30, **settings):
    finder = UtteranceFinder(max_s, **settings)
    blocks = split_into_blocks([Audio(samples[None].astype(np.float32), RATE)])
    return [*(found for block in blocks for found in finder.add(block)), *finder.finish()]


def test_blocks_cut_anywhere_get_the_chances_of_the_makers_own_graph(speech):
    import onnxruntime

    speech = speech / np.abs(speech[:20_000]).max()
    judge = FrameJudge()
    blocks = np.split(speech, [20_000, 20_100, 33_333])
    ours = [chance for block in blocks for _, chance in judge.add(Audio(block[None], RATE))]
    graph = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(speech, (CONTEXT, 0)), CONTEXT + FRAME)[::FRAME]
    state = np.zeros((1, 1, 128), np.float32)
    theirs = onnxruntime.InferenceSession(graph).run(["speech_probs"], {"input": frames.copy(), "h": state, "c": state})
    np.testing.assert_allclose(ours, theirs[0].ravel(), atol=1e-4)


@pytest.mark.parametrize("gain", [1, 0.003])
def test_speech_is_found_between_silence_and_hiss_however_quiet_it_is(speech, gain):
    hiss = np.random.default_rng(0).normal(0, 0.01, 12 * RATE)
    found = utterances(gain * np.concatenate([np.zeros(15 * RATE), speech, hiss]))
    assert found[0].start_s == pytest.approx(15, abs=0.5)
    assert found[-1].end_s == pytest.approx(15 + len(speech) / RATE, abs=0.7)


def test_sound_that_runs_on_is_cut_and_none_of_it_is_lost(speech):
    found = utterances(speech, max_s=2, keep_all=True)
    assert max(one.audio.seconds for one in found) <= 2
    assert [one.start_s for one in found[1:]] == pytest.approx([one.end_s for one in found[:-1]])
