"""Between stereo sound and latents, in pieces small enough to bound memory and to stop between."""

from collections.abc import Callable, Generator, Iterable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.families.ace_step.dcae import local_reach
from studio.families.ace_step.schedule import FRAME, MEL_HOP, WINDOW
from studio.families.ace_step.stages import Stages
from studio.families.ace_step.vocoder import head_reach
from studio.nn.chunks import run_in_chunks

LATENT_SCALE, LATENT_SHIFT = 0.1786, -1.9091
MEL_SCALE, MEL_SHIFT = 7, -4
DCAE_CHUNK_FRAMES = 128  # 12 s
VOCODER_CHUNK_MELS = 1024  # 12 s
SOUND_REACH = 20  # frames: the decoder's local levels reach 7, and the vocoder 12
DCAE_SHARE = 0.3  # of decoding's arithmetic

Work = Generator[float, None, Tensor]  # yields the share that is done


def log_mel(stages: Stages, samples: Tensor) -> Tensor:
    """[channels, N] to [channels, 128, N / 512]."""
    window, filters = stages.mel_tables
    padded = F.pad(samples, [(len(window) - MEL_HOP) // 2] * 2, mode="reflect")
    spectrum = torch.stft(padded, len(window), MEL_HOP, window=window, center=False, return_complex=True)
    return (filters.T @ (spectrum.real.square() + spectrum.imag.square() + 1e-6).sqrt()).clamp(min=1e-5).log()


def encode(stages: Stages, samples: Tensor, frames: int) -> Work:
    """[1 or 2, N] at 44.1 kHz, cut or padded to `frames`, to latents [1, 8, 16, frames]."""

    def features_of(piece: Tensor) -> Tensor:
        return stages.encoder_local((log_mel(stages, piece)[None] - MEL_SHIFT) / MEL_SCALE)

    stereo = F.pad(samples, (0, frames * FRAME - samples.shape[1])).expand(2, -1)
    reach = local_reach(stages.dcae.config["encoder_layers_per_block"]) + 1  # and the STFT's window
    features = yield from _joined(run_in_chunks(features_of, stereo, DCAE_CHUNK_FRAMES, reach, FRAME), 0, 0.7)
    latents = yield from _joined(_by_window(stages.encoder_global, features), 0.7, 1)
    return (latents - LATENT_SHIFT) * LATENT_SCALE


def surveyed(stages: Stages, latents: Tensor) -> Work:
    """The part of decoding that sees the whole song: [1, 8, 16, frames] to features for `decode`."""
    return _joined(_by_window(stages.decoder_global, latents / LATENT_SCALE + LATENT_SHIFT), 0, 0)


def decode(stages: Stages, features: Tensor, wanted: range | None = None) -> Work:
    """To [2, 4096 * frames]; or only the `wanted` frames of that, which is much less work."""
    frames = features.shape[-1]
    wanted = wanted or range(frames)
    first, last = max(wanted.start - SOUND_REACH, 0), min(wanted.stop + SOUND_REACH, frames)
    reach = local_reach(stages.dcae.config["decoder_layers_per_block"])
    pieces = run_in_chunks(stages.decoder_local, features[..., first:last], DCAE_CHUNK_FRAMES, reach)
    left, right = MEL_SCALE * (yield from _joined(pieces, 0, DCAE_SHARE))[0] + MEL_SHIFT
    vocode = partial(
        run_in_chunks, stages.vocoder_head, max_size=VOCODER_CHUNK_MELS, reach=head_reach(stages.vocoder.config)
    )
    halfway = (1 + DCAE_SHARE) / 2
    left = yield from _joined(vocode(stages.vocoder_backbone(left[None])), DCAE_SHARE, halfway)
    right = yield from _joined(vocode(stages.vocoder_backbone(right[None])), halfway, 1)
    return torch.cat([left[0], right[0]])[:, (wanted.start - first) * FRAME : (wanted.stop - first) * FRAME]


def _by_window(stage: Callable[[Tensor], Tensor], x: Tensor) -> Iterable[tuple[Tensor, float]]:
    """The DCAE's attention sees a song of up to 240 s whole, and a longer one a window at a time."""
    return run_in_chunks(stage, x, WINDOW + 1, SOUND_REACH)


def _joined(pieces: Iterable[tuple[Tensor, float]], start: float, end: float) -> Work:
    outputs = []
    for output, done in pieces:
        outputs.append(output)
        yield start + (end - start) * done
    return torch.cat(outputs, -1)
