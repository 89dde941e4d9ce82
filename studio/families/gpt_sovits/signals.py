"""From a recording to what each encoder hears. The encoders were trained behind two different resamplers."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torchaudio.compliance.kaldi import fbank
from torchaudio.transforms import Resample

from studio.audio.resampling import resample
from studio.core.events import Audio
from studio.families.gpt_sovits.outlines import SovitsData

ENCODER_RATE = 16_000  # of HuBERT and the speaker encoder
PROMPT_SILENCE = 9600  # samples, so that the prompt ends in a pause
FBANK_BINS = 80


def mono(clip: Audio) -> Audio:
    return Audio(clip.samples.mean(axis=0, keepdims=True), clip.rate)


def prompt_wave(clip: Audio) -> Tensor:
    """[1, samples] for HuBERT, which hears them as they are, whatever its preprocessor's config says."""
    wave = torch.tensor(resample(mono(clip), ENCODER_RATE).samples)
    length = math.ceil(clip.samples.shape[1] * ENCODER_RATE / clip.rate)
    return F.pad(F.pad(wave, (0, length - wave.shape[1])), (0, PROMPT_SILENCE))


def timbre_wave(clip: Audio, rate: int) -> Tensor:
    """[1, samples] for the spectrogram and the filter bank."""
    wave = sinc_resampled(torch.tensor(mono(clip).samples), clip.rate, rate)
    return wave / wave.abs().max().clamp(1, 2)


def sinc_resampled(wave: Tensor, rate: int, new_rate: int) -> Tensor:
    return Resample(rate, new_rate)(wave)


def spectrogram(wave: Tensor, data: SovitsData) -> Tensor:
    """Linear magnitudes, [1, bins, frames]."""
    margin, window = (data.filter_length - data.hop_length) // 2, torch.hann_window(data.win_length)
    wave = F.pad(wave, (margin, margin), "reflect")
    bins = wave.stft(data.filter_length, data.hop_length, data.win_length, window, center=False, return_complex=True)
    return (torch.view_as_real(bins).square().sum(-1) + 1e-8).sqrt()


def filter_bank(wave: Tensor, rate: int) -> Tensor:
    """Kaldi's log-mel energies, [1, frames, 80]."""
    return fbank(sinc_resampled(wave, rate, ENCODER_RATE), num_mel_bins=FBANK_BINS, dither=0)[None]
