"""Finding the speech in a recording of any length, with Silero's voice activity detector."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.core.events import Audio
from studio.nn.checkpoint import map_safetensors

RATE = 16_000
FRAME, CONTEXT = 512, 64  # the samples that are judged at a time, and those before them that are heard too
FRAME_S = FRAME / RATE
SPEECH_CHANCE = 0.5
HYSTERESIS = 0.15  # speech goes on until its chance is this much lower
MARGIN_FRAMES = 6  # kept on both sides of the speech, so a pause of twice as many ends it
MIN_SPEECH_FRAMES = 5
TARGET_PEAK, MAX_GAIN = 0.5, 100.0  # the detector misses speech that was recorded very quietly
WEIGHTS = "silero_vad/data/silero_vad_16k.safetensors"


@dataclass(frozen=True, eq=False)
class Utterance:
    """A stretch of speech, with its place in its recording."""

    start_s: float
    audio: Audio

    @property
    def end_s(self) -> float:
        return self.start_s + self.audio.seconds


class SileroNetwork(nn.Module):
    """Silero's detector, which here judges a whole block of frames in one call."""

    def __init__(self) -> None:
        super().__init__()
        self.stft_conv = nn.Conv1d(1, 258, 256, stride=128, bias=False)
        self.conv1 = nn.Conv1d(129, 128, 3, padding=1)
        self.conv2 = nn.Conv1d(128, 64, 3, stride=2, padding=1)
        self.conv3 = nn.Conv1d(64, 64, 3, stride=2, padding=1)
        self.conv4 = nn.Conv1d(64, 128, 3, padding=1)
        self.lstm = nn.LSTM(128, 128)
        self.final_conv = nn.Conv1d(128, 1, 1)

    def forward(self, frames: Tensor, state: tuple[Tensor, Tensor] | None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Return the chance of speech in each of the frames [N, CONTEXT + FRAME], and the state for the next block."""
        pieces = F.pad(frames, (0, CONTEXT), "reflect").unfold(1, 256, 128)
        x = torch.hypot(*F.linear(pieces, self.stft_conv.weight[:, 0]).mT.chunk(2, 1))
        for layer in (self.conv1, self.conv2, self.conv3, self.conv4):
            x = layer(x).relu()
        x, next_state = self.lstm(x[:, :, 0], state)
        return self.final_conv(x.relu().T)[0].sigmoid(), next_state


@cache
def load_detector() -> SileroNetwork:
    """Load the weights that the silero-vad package carries. Importing it would limit torch to one thread."""
    weights = map_safetensors(Path(str(distribution("silero-vad").locate_file(WEIGHTS))))
    for name in [name for name in weights if name.startswith("lstm_cell.")]:
        weights[f"{name.replace('_cell', '')}_l0"] = weights.pop(name)
    network = SileroNetwork()
    network.load_state_dict(weights)
    return network.eval().requires_grad_(False)


class FrameJudge:
    """Runs the detector over mono 16 kHz audio that comes in blocks."""

    def __init__(self) -> None:
        self._waiting = np.zeros(CONTEXT, np.float32)
        self._state: tuple[Tensor, Tensor] | None = None
        self._peak = TARGET_PEAK / MAX_GAIN

    def add(self, block: Audio) -> list[tuple[np.ndarray, float]]:
        """Return each whole frame's samples, raised if the recording is quiet, and the chance that it is speech."""
        self._peak = max(self._peak, float(np.abs(block.samples).max(initial=0)))
        raised = block.samples[0] * max(TARGET_PEAK / self._peak, 1)
        self._waiting = np.concatenate([self._waiting, raised], dtype=np.float32)
        if len(self._waiting) < CONTEXT + FRAME:
            return []
        frames = torch.from_numpy(self._waiting).unfold(0, CONTEXT + FRAME, FRAME)
        chances, self._state = load_detector()(frames, self._state)
        self._waiting = self._waiting[len(frames) * FRAME :]
        return list(zip(frames[:, CONTEXT:].numpy(), chances.tolist(), strict=True))


class UtteranceFinder:
    """Finds the speech in mono 16 kHz audio that comes in blocks, holding no more of it than one utterance."""

    def __init__(self, max_s: float, keep_all: bool = False) -> None:
        """An utterance is cut before it passes `max_s`. With `keep_all`, all sound counts as speech."""
        self._max_s = max_s
        self._threshold = 0 if keep_all else SPEECH_CHANCE
        self._judge = FrameJudge()
        self._held: list[tuple[np.ndarray, float]] = []
        self._first = 0  # the number of the first frame that is held
        self._quiet_frames = 0
        self._is_speaking = False

    def add(self, block: Audio) -> Iterator[Utterance]:
        """Take the next block, and yield the utterances that have ended."""
        held = self._held
        for frame, chance in self._judge.add(block):
            held.append((frame, chance))
            self._quiet_frames = self._quiet_frames + 1 if chance < self._threshold - HYSTERESIS else 0
            goes_on = self._is_speaking and self._quiet_frames < 2 * MARGIN_FRAMES
            self._is_speaking = chance >= self._threshold or goes_on
            if not self._is_speaking:
                yield from self._release(max(len(held) - MARGIN_FRAMES, 0))
            elif (len(held) + 1) * FRAME_S > self._max_s:
                last_third = range(2 * len(held) // 3, len(held))
                yield from self._release(min(last_third, key=lambda index: held[index][1]))

    def finish(self) -> Iterator[Utterance]:
        return self._release(len(self._held))

    def _release(self, count: int) -> Iterator[Utterance]:
        """Drop the first `count` frames, and yield them as an utterance if enough of them are speech."""
        frames, start_s = self._held[:count], self._first * FRAME_S
        del self._held[:count]
        self._first += count
        if sum(chance >= self._threshold for _, chance in frames) >= MIN_SPEECH_FRAMES:
            yield Utterance(start_s, Audio(np.concatenate([samples for samples, _ in frames])[None], RATE))
