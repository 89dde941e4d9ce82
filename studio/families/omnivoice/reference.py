"""Prepares a recording to clone, and holds it as the model takes it: as codes and a transcript."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torchaudio.functional import resample

from studio.core.errors import InputError
from studio.core.events import Audio
from studio.families.omnivoice import silence
from studio.families.omnivoice.length import FRAME_SAMPLES, FRAMES_PER_S, SAMPLE_RATE, SpeakingRate

MODEL_RMS = 0.1  # a quieter recording is raised to this, and its speech lowered again
SILENT_RMS = 1e-4
PAUSE_MS = 200
LEAD_MS = 100
TRAIL_MS = 200
ADVISED_S = (1, 20)
MAX_TEMPO_RATIO = 3  # times the usual one, or that part of it


@dataclass(frozen=True, eq=False)
class EncodedReference:
    """A voice to clone: the codes of some speech, and its transcript."""

    codes: Tensor  # [codebooks, frames]
    text: str

    @property
    def tempo(self) -> SpeakingRate:
        return SpeakingRate.from_recording(self.text, self.codes.shape[1])

    @property
    def likely_tempo(self) -> SpeakingRate:
        """Return its speaking rate, kept to what a person's can be even if the transcript is wrong."""
        usual = SpeakingRate().weight_per_frame
        return SpeakingRate(min(max(self.tempo.weight_per_frame, usual / MAX_TEMPO_RATIO), usual * MAX_TEMPO_RATIO))

    def warnings(self) -> list[str]:
        warnings = []
        seconds = self.codes.shape[1] / FRAMES_PER_S
        if not self.text.strip():
            warnings.append("The recording has no transcript, so the voice and its pace may be off; give 'ref_text'.")
        if self.tempo != self.likely_tempo:
            warnings.append(
                f"The transcript does not fit a recording of {seconds:.1f} s; check that it has every word."
            )
        if not ADVISED_S[0] <= seconds <= ADVISED_S[1]:
            warnings.append(f"OmniVoice clones best from 3 to 10 s of speech, and this recording has {seconds:.1f} s.")
        return warnings


def prepare_recording(audio: Audio, trim: bool, shorten: bool, end_in_a_pause: bool) -> tuple[np.ndarray, float]:
    """Return whole frames of mono samples for the codec, and the recording's own RMS level.

    Only a recording with no transcript may be shortened. One that ends in mid-speech tends to run on into the result.
    """
    # The codes change with the resampler, so this is the one that the model was made with.
    samples = resample(torch.from_numpy(audio.samples.mean(0)), audio.rate, SAMPLE_RATE).numpy()
    rms = float(np.sqrt(np.mean(samples**2)))
    if rms < SILENT_RMS:
        raise InputError("The recording is silent; give one with 3 to 10 s of speech.")
    if rms < MODEL_RMS:
        samples = samples * MODEL_RMS / rms
    if shorten and len(samples) > ADVISED_S[1] * SAMPLE_RATE:
        samples = silence.cut_at_pause(samples)
    if end_in_a_pause:
        samples = np.pad(samples, (0, TRAIL_MS * silence.SAMPLES_PER_MS))
    if trim:
        samples = silence.trim(samples, PAUSE_MS, LEAD_MS, TRAIL_MS)
    if len(samples) < FRAME_SAMPLES:
        raise InputError("The recording has too little sound to clone; give one with 3 to 10 s of speech.")
    return samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES], rms
