"""Converts between stereo audio and latents, in chunks that bound memory and let the user stop the job."""

from collections.abc import Callable, Generator, Iterable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.families.ace_step.dcae import local_reach
from studio.families.ace_step.schedule import FRAME_SAMPLES, MEL_HOP, WINDOW_FRAMES
from studio.families.ace_step.stages import AceStepStages
from studio.families.ace_step.vocoder import head_reach
from studio.nn.chunks import run_in_chunks

LATENT_SCALE = 0.1786
LATENT_SHIFT = -1.9091
MEL_SCALE = 7
MEL_SHIFT = -4
DCAE_CHUNK_FRAMES = 128  # 12 s
VOCODER_CHUNK_MELS = 1024  # 12 s
AUDIO_REACH_FRAMES = 20  # frames: the decoder's local levels reach 7, and the vocoder 12
DCAE_WORK_SHARE = 0.3  # of decoding's arithmetic

ChunkedWork = Generator[float, None, Tensor]  # yields the share that is done


def log_mel(stages: AceStepStages, samples: Tensor) -> Tensor:
    """Return the log-mel spectrogram [channels, 128, N / 512] of samples [channels, N]."""
    window, filters = stages.mel_tables
    padded = F.pad(samples, [(len(window) - MEL_HOP) // 2] * 2, mode="reflect")
    spectrum = torch.stft(padded, len(window), MEL_HOP, window=window, center=False, return_complex=True)
    return (filters.T @ (spectrum.real.square() + spectrum.imag.square() + 1e-6).sqrt()).clamp(min=1e-5).log()


def encode(stages: AceStepStages, samples: Tensor, frames: int) -> ChunkedWork:
    """Encode [1 or 2, N] samples at 44.1 kHz, cut or padded to `frames`, as latents [1, 8, 16, frames]."""

    def features_of(piece: Tensor) -> Tensor:
        return stages.encoder_local((log_mel(stages, piece)[None] - MEL_SHIFT) / MEL_SCALE)

    stereo = F.pad(samples, (0, frames * FRAME_SAMPLES - samples.shape[1])).expand(2, -1)
    reach = local_reach(stages.dcae.config["encoder_layers_per_block"]) + 1  # and the STFT's window
    features = yield from _concatenate_chunks(
        run_in_chunks(features_of, stereo, DCAE_CHUNK_FRAMES, reach, FRAME_SAMPLES), 0, 0.7
    )
    latents = yield from _concatenate_chunks(_run_by_window(stages.encoder_global, features), 0.7, 1)
    return (latents - LATENT_SHIFT) * LATENT_SCALE


def decode_global(stages: AceStepStages, latents: Tensor) -> ChunkedWork:
    """Run the half of the decoder that sees the whole song, from latents [1, 8, 16, frames] to `decode`'s features."""
    return _concatenate_chunks(_run_by_window(stages.decoder_global, latents / LATENT_SCALE + LATENT_SHIFT), 0, 0)


def decode(stages: AceStepStages, features: Tensor, wanted: range | None = None) -> ChunkedWork:
    """Decode features to samples [2, 4096 * frames], or only the `wanted` frames, which is much less work."""
    frames = features.shape[-1]
    wanted = wanted or range(frames)
    first = max(wanted.start - AUDIO_REACH_FRAMES, 0)
    last = min(wanted.stop + AUDIO_REACH_FRAMES, frames)
    reach = local_reach(stages.dcae.config["decoder_layers_per_block"])
    pieces = run_in_chunks(stages.decoder_local, features[..., first:last], DCAE_CHUNK_FRAMES, reach)
    mels = yield from _concatenate_chunks(pieces, 0, DCAE_WORK_SHARE)
    left, right = MEL_SCALE * mels[0] + MEL_SHIFT
    vocode = partial(
        run_in_chunks, stages.vocoder_head, max_size=VOCODER_CHUNK_MELS, reach=head_reach(stages.vocoder.config)
    )
    halfway = (1 + DCAE_WORK_SHARE) / 2
    left = yield from _concatenate_chunks(vocode(stages.vocoder_backbone(left[None])), DCAE_WORK_SHARE, halfway)
    right = yield from _concatenate_chunks(vocode(stages.vocoder_backbone(right[None])), halfway, 1)
    return torch.cat([left[0], right[0]])[
        :, (wanted.start - first) * FRAME_SAMPLES : (wanted.stop - first) * FRAME_SAMPLES
    ]


def _run_by_window(stage: Callable[[Tensor], Tensor], x: Tensor) -> Iterable[tuple[Tensor, float]]:
    """Run one of the DCAE's attention stages on a song of up to 240 s whole, or on a longer one by windows."""
    return run_in_chunks(stage, x, WINDOW_FRAMES + 1, AUDIO_REACH_FRAMES)


def _concatenate_chunks(pieces: Iterable[tuple[Tensor, float]], start: float, end: float) -> ChunkedWork:
    """Join the chunks, yielding progress that runs from `start` to `end`."""
    outputs = []
    for output, done in pieces:
        outputs.append(output)
        yield start + (end - start) * done
    return torch.cat(outputs, -1)
