"""The Higgs Audio v2 codec converts between 24 kHz audio and eight codes a frame."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torchaudio.functional import resample

from studio.engines.base import Engine, Stage
from studio.families.omnivoice import stages
from studio.families.omnivoice.length import SAMPLE_RATE
from studio.nn.chunks import run_in_chunks

MAX_FRAMES = 400  # decoded at once: a usual passage, whole
REACH_FRAMES = 12  # that a sample depends on, to each side


class Codec:
    """Encodes a reference recording as codes, and decodes generated codes to audio in chunks."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._engine = engine
        self._encoder_spec = stages.codec_encoder(folder)
        self._decoder = engine.stage(stages.codec_decoder(folder))
        self.encoder_sources = self._encoder_spec.sources

    def encode(self, samples: np.ndarray) -> Tensor:
        sound = torch.from_numpy(samples)
        return self._encoder(sound, resample(sound, SAMPLE_RATE, stages.HUBERT_RATE)).cpu()

    def decode(self, codes: Tensor) -> Iterator[np.ndarray]:
        return (piece.numpy() for piece, _ in run_in_chunks(self._decoder, codes, MAX_FRAMES, REACH_FRAMES))

    @cached_property
    def _encoder(self) -> Stage:
        """Build the encoder, which only a new voice needs."""
        return self._engine.stage(self._encoder_spec)
