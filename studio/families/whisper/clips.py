"""This module transcribes short clips in windows that are little longer than they are, rather than 30 s each."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from studio.core.events import Progress
from studio.families.whisper.config import FRAME_S, RATE, WINDOW_S
from studio.families.whisper.decoding import Hypothesis, WindowDecoder
from studio.text.passages import estimate_speech_s

MIN_SILENCE_S = 3.0  # after the speech; with less, Whisper may not notice its end, and say it again
LENGTH_STEP_S = 1.0  # so that an engine meets few lengths
MIN_AVG_LOGPROB = -0.8
MAX_LENGTH_RATIO = 1.7  # of the time that the words suggest to the clip's own
LISTENING = Progress("listen", "Listening")


@dataclass(frozen=True, eq=False)
class Clip:
    """Up to 30 s of 16 kHz speech, with Whisper's code for its language."""

    samples: np.ndarray
    language: str


def transcribe_clips(decoder: WindowDecoder, clips: Sequence[Clip]) -> Generator[Progress, None, list[Hypothesis]]:
    """Return each clip's words. Whisper was trained on whole windows, so a doubtful result is heard again in one."""
    results = yield from _decode(decoder, clips, [_short_frames(clip) for clip in clips])
    doubtful = [index for index, result in enumerate(results) if _is_doubtful(result, clips[index])]
    whole_frames = [decoder.config.max_source_positions] * len(doubtful)
    again = yield from _decode(decoder, [clips[index] for index in doubtful], whole_frames)
    for index, result in zip(doubtful, again, strict=True):
        results[index] = result
    return results


def _short_frames(clip: Clip) -> int:
    seconds = math.ceil((len(clip.samples) / RATE + MIN_SILENCE_S) / LENGTH_STEP_S) * LENGTH_STEP_S
    return round(min(seconds, WINDOW_S) / FRAME_S)


def _is_doubtful(result: Hypothesis, clip: Clip) -> bool:
    says_too_much = estimate_speech_s(result.text) > MAX_LENGTH_RATIO * len(clip.samples) / RATE
    return says_too_much or not result.has_ended or result.avg_logprob < MIN_AVG_LOGPROB


def _decode(
    decoder: WindowDecoder, clips: Sequence[Clip], frames: Sequence[int]
) -> Generator[Progress, None, list[Hypothesis]]:
    """Decode the clips in batches of similar lengths, since each batch is padded to its longest."""
    results: dict[int, Hypothesis] = {}
    waiting = sorted(range(len(clips)), key=frames.__getitem__, reverse=True)
    while waiting:
        size = decoder.batch_size(frames[waiting[0]])
        batch, waiting = waiting[:size], waiting[size:]
        encoded = []
        for index in batch:
            yield LISTENING
            encoded.append(decoder.encode(clips[index].samples, frames[index]))
        hypotheses = yield from decoder.decode(encoded, [clips[index].language for index in batch], LISTENING)
        results.update(zip(batch, hypotheses, strict=True))
    return [results[index] for index in range(len(clips))]
