"""The log-mel spectrogram that Whisper hears."""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchaudio.functional import melscale_fbanks

from studio.families.whisper.config import FRAME_SAMPLES, HOP, RATE

FFT_SIZE = 400
DECADES = 8  # of power, below the loudest bin


def log_mel(samples: np.ndarray, frames: int, bins: int) -> Tensor:
    """Return the spectrogram [1, bins, 2 * frames] of 16 kHz samples, which silence fills to that many frames."""
    padded = F.pad(torch.tensor(samples), (0, frames * FRAME_SAMPLES - len(samples)))
    spectrum = torch.stft(padded, FFT_SIZE, HOP, window=torch.hann_window(FFT_SIZE), return_complex=True)[:, :-1]
    levels = (_mel_filters(bins) @ (spectrum.real.square() + spectrum.imag.square())).clamp(min=1e-10).log10()
    return (levels.clamp(min=levels.max() - DECADES)[None] + 4) / 4


@cache
def _mel_filters(bins: int) -> Tensor:
    return melscale_fbanks(FFT_SIZE // 2 + 1, 0, RATE / 2, bins, RATE, norm="slaney", mel_scale="slaney").T
