"""Prepares a recording for each encoder. The encoders were trained with two different resamplers."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torchaudio.compliance.kaldi import fbank
from torchaudio.transforms import Resample

from studio.audio.resampling import resample
from studio.core.events import Audio
from studio.families.gpt_sovits.checkpoint_info import SovitsAudioConfig

ENCODER_RATE = 16_000  # of HuBERT and the speaker encoder
PROMPT_SILENCE_SAMPLES = 9600  # samples, so that the prompt ends in a pause
FBANK_BINS = 80


def to_mono(clip: Audio) -> Audio:
    return Audio(clip.samples.mean(axis=0, keepdims=True), clip.rate)


def prompt_wave(clip: Audio) -> Tensor:
    """Return [1, samples] for HuBERT, which takes them unnormalised, whatever its preprocessor's config says."""
    wave = torch.tensor(resample(to_mono(clip), ENCODER_RATE).samples)
    length = math.ceil(clip.samples.shape[1] * ENCODER_RATE / clip.rate)
    return F.pad(F.pad(wave, (0, length - wave.shape[1])), (0, PROMPT_SILENCE_SAMPLES))


def timbre_wave(clip: Audio, rate: int) -> Tensor:
    """Return [1, samples] for the spectrogram and the filter bank."""
    wave = resample_sinc(torch.tensor(to_mono(clip).samples), clip.rate, rate)
    return wave / wave.abs().max().clamp(1, 2)


def resample_sinc(wave: Tensor, rate: int, new_rate: int) -> Tensor:
    return Resample(rate, new_rate)(wave)


def spectrogram(wave: Tensor, data: SovitsAudioConfig) -> Tensor:
    """Return the linear magnitudes, [1, bins, frames]."""
    margin = (data.filter_length - data.hop_length) // 2
    window = torch.hann_window(data.win_length)
    wave = F.pad(wave, (margin, margin), "reflect")
    bins = wave.stft(data.filter_length, data.hop_length, data.win_length, window, center=False, return_complex=True)
    return (torch.view_as_real(bins).square().sum(-1) + 1e-8).sqrt()


def filter_bank(wave: Tensor, rate: int) -> Tensor:
    """Return Kaldi's log-mel energies, [1, frames, 80]."""
    return fbank(resample_sinc(wave, rate, ENCODER_RATE), num_mel_bins=FBANK_BINS, dither=0)[None]
