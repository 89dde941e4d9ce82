"""The signal processing around Kokoro's decoder: the harmonic source that excites it, and the inverse STFT.

The decoder is fed the phase of the source's spectrum. The published graph leaves out the noise that the source had in
training, so in most bins that phase is only rounding error, and differs with each runtime. Here the noise is back.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

RATE = 24_000
SAMPLES_PER_PITCH = 300  # for each value of the pitch curve
FFT_SIZE = 20
HOP = 5
BINS = FFT_SIZE // 2 + 1
WINDOW = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)
MIN_VOICED_HZ = 10
SINE_LEVEL = 0.1
VOICED_NOISE = 0.003
UNVOICED_NOISE = SINE_LEVEL / 3


def harmonic_source(pitch_hz: np.ndarray, weights: np.ndarray, bias: float, noise: np.random.Generator) -> np.ndarray:
    """Return a weighted mix of the pitch's harmonics, which is only noise where the speech is unvoiced."""
    turns = np.cumsum(pitch_hz, dtype=np.float64) * SAMPLES_PER_PITCH / RATE
    positions = (np.arange(len(pitch_hz) * SAMPLES_PER_PITCH) + 0.5) / SAMPLES_PER_PITCH - 0.5
    phase = (2 * np.pi * (np.interp(positions, np.arange(len(turns)), turns) % 1)).astype(np.float32)
    harmonics = sum(weight * np.sin(number * phase) for number, weight in enumerate(weights, 1))
    is_voiced = np.repeat(pitch_hz > MIN_VOICED_HZ, SAMPLES_PER_PITCH)
    # Each harmonic has noise of its own, and their weighted sum is one Gaussian.
    hiss = np.linalg.norm(weights) * noise.standard_normal(len(phase), np.float32)
    return np.tanh(bias + np.where(is_voiced, SINE_LEVEL * harmonics + VOICED_NOISE * hiss, UNVOICED_NOISE * hiss))


def magnitudes_and_phases(signal: np.ndarray) -> np.ndarray:
    """Return a signal's STFT as the decoder takes it: [1, magnitudes and then phases, frames]."""
    frames = sliding_window_view(np.pad(signal, FFT_SIZE // 2, "reflect"), FFT_SIZE)[::HOP]
    spectrum = np.fft.rfft(frames * WINDOW).T
    return np.concatenate([np.abs(spectrum), np.angle(spectrum)], dtype=np.float32)[None]


def to_waveform(prediction: np.ndarray) -> np.ndarray:
    """Return the samples, [1, frames], for the decoder's log magnitudes and phases, at the published graph's level."""
    magnitudes, phases = np.exp(prediction[0, :BINS]), np.sin(prediction[0, BINS:])
    frames = np.fft.irfft((magnitudes * (np.cos(phases) + 1j * np.sin(phases))).T) * WINDOW
    samples = np.zeros(len(frames) * HOP + FFT_SIZE - HOP, np.float32)
    for start in range(0, FFT_SIZE, HOP):
        samples[start : start + len(frames) * HOP] += frames[:, start : start + HOP].reshape(-1)
    return samples[None, FFT_SIZE // 2 : -FFT_SIZE // 2]
