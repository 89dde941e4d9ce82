"""This module runs Whisper's networks: it encodes windows of sound, and decodes a batch of them into tokens."""

import zlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from studio.core.events import Progress
from studio.engines.base import Engine
from studio.engines.context import MASKED_SCORE, DecoderContext
from studio.families.whisper import stages
from studio.families.whisper.config import FRAME_S, FRAME_SAMPLES, MAX_BEAMS, WhisperConfig
from studio.families.whisper.search import BeamSearch
from studio.families.whisper.spectrogram import log_mel
from studio.families.whisper.vocabulary import Vocabulary

MAX_TOKENS_PER_S, SPARE_TOKENS = 20, 8  # beyond any speaker, in any script; it ends the loops that Whisper falls into
MAX_PROMPT_TOKENS = 160  # the rest of the decoder's 448 positions are for the words
MAX_BATCH_FRAMES = 6000  # with more, a step is spent reading the sound's keys and values rather than the weights
MAX_BATCH_BYTES = 450_000_000  # of those keys and values
MIN_ACTIVE_SHARE = 0.5  # dropping the rows that have ended copies the others, so it waits until there are several
STEPS_PER_EVENT = 8


@dataclass(frozen=True)
class EncodedWindow:
    """A window of sound as the decoder reads it."""

    sound: tuple[Tensor, ...]  # the keys and values [1, heads, frames, D] of each layer, the padding included
    frames: int  # without the padding


@dataclass(frozen=True)
class Hypothesis:
    """The tokens that were decoded from one window, with the measures by which Whisper judges them."""

    language: str
    temperature: float
    no_speech_prob: float
    tokens: list[int] = field(default_factory=list)
    queries: list[np.ndarray] = field(default_factory=list)  # [heads, D] for each token, and for the end of the text
    sum_logprob: float = 0.0
    text: str = ""
    has_ended: bool = False  # it is false if the limit of tokens cut it off

    @property
    def avg_logprob(self) -> float:
        return self.sum_logprob / (len(self.tokens) + 1)

    @property
    def compression_ratio(self) -> float:
        """How well the text compresses, which is high if it repeats itself."""
        content = self.text.encode()
        return len(content) / len(zlib.compress(content))


class WindowDecoder:
    """Whisper's networks on an engine, with the loops that turn windows of sound into tokens."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.config = config = WhisperConfig.read(folder)
        self.vocabulary = Vocabulary(folder, config)
        self._embed = stages.load_embeddings(folder, config)
        self._encoder = engine.stage(stages.encoder(folder, config))
        self._decoder = engine.decoder(stages.decoder(folder, config))
        self._suppressed = np.zeros(config.eos_token_id + 1, np.float32)  # every later token is a special one
        self._suppressed[[token for token in config.suppress_tokens if token < config.eos_token_id]] = -np.inf

    def batch_size(self, frames: int) -> int:
        """Return how many windows of this length to decode together."""
        frame_bytes = 2 * self.config.decoder_layers * self.config.d_model * 4
        return max(min(MAX_BATCH_BYTES // frame_bytes, MAX_BATCH_FRAMES) // frames, 1)

    def encode(self, samples: np.ndarray, padded_frames: int) -> EncodedWindow:
        sound = self._encoder(log_mel(samples, padded_frames, self.config.num_mel_bins))
        return EncodedWindow(sound, max(len(samples) // FRAME_SAMPLES, 1))

    def detect_language(self, window: EncodedWindow) -> dict[str, float]:
        """Return the probability of each language."""
        logits, _ = self._feed(self._open([window]), [[self.config.decoder_start_token_id]])
        languages = self.vocabulary.languages
        return dict(zip(languages, np.exp(_log_softmax(logits[0, 0, list(languages.values())])).tolist(), strict=True))

    def decode(
        self,
        windows: Sequence[EncodedWindow],
        languages: Sequence[str],
        progress: Progress,
        *,
        prompt: str = "",
        beams: int = 1,
        temperature: float = 0,
        seed: int = 0,
    ) -> Generator[Progress, None, list[Hypothesis]]:
        """Decode the windows as one batch. It yields `progress` every few steps, so that it can be stopped."""
        config = self.config
        context = self._open(windows)
        earlier = [config.prev_sot_token_id, *self.vocabulary.encode(prompt)[-MAX_PROMPT_TOKENS:]] if prompt else []
        logits, _ = self._feed(context, [[*earlier, config.decoder_start_token_id]] * len(windows))
        no_speech = np.exp(_log_softmax(logits[:, -1])[:, config.no_speech_token_id]).tolist()
        logits, queries = self._feed(context, [self._task_tokens(language) for language in languages])
        room = config.max_target_positions - context.length
        limits = (min(round(window.frames * FRAME_S * MAX_TOKENS_PER_S) + SPARE_TOKENS, room) for window in windows)
        searches = [BeamSearch(beams, limit, config.eos_token_id, temperature, seed) for limit in limits]
        for _ in self._search(context, searches, logits[:, -1:], queries[:, -1:]):
            yield progress
        return [
            self._make_hypothesis(search, language, temperature, chance)
            for search, language, chance in zip(searches, languages, no_speech, strict=True)
        ]

    def force(self, window: EncodedWindow, language: str, tokens: Sequence[int]) -> np.ndarray:
        """Feed the decoder a known text, and return the queries [tokens + 1, heads, D] that `decode` would."""
        fed = [self.config.decoder_start_token_id, *self._task_tokens(language), *tokens]
        _, queries = self._feed(self._open([window]), [fed])
        return queries[0, -len(tokens) - 1 :]

    def alignment_keys(self, window: EncodedWindow) -> Tensor:
        """Return the alignment heads' keys [heads, frames, D]."""
        keys = [window.sound[2 * layer][0, head, : window.frames] for layer, head in self.config.alignment_heads]
        return torch.stack(keys).cpu().float()

    def _task_tokens(self, language: str) -> list[int]:
        config = self.config
        return [self.vocabulary.languages[language], config.task_to_id["transcribe"], config.no_timestamps_token_id]

    def _open(self, windows: Sequence[EncodedWindow]) -> DecoderContext:
        """Open a context on the windows, which are padded to one length behind a mask."""
        lengths = torch.tensor([window.sound[0].shape[2] for window in windows])
        mask = torch.where(torch.arange(int(lengths.max())) < lengths[:, None], 0.0, MASKED_SCORE)[:, None, None]
        sound = [_stack_padded(tensors) for tensors in zip(*(window.sound for window in windows), strict=True)]
        return self._decoder.open(len(windows), self.config.max_target_positions, [mask.to(sound[0].device), *sound])

    def _search(
        self, context: DecoderContext, rows: Sequence[BeamSearch], logits: np.ndarray, queries: np.ndarray
    ) -> Iterator[None]:
        """Run each row's search to its end, pausing every few steps.

        A window's beams are steps of one row that each see only their own past. So they read the sound's keys and
        values together, and the KV cache is never reordered.
        """
        prefix = context.length
        for position in count(prefix):
            for row, search in enumerate(rows):
                if not search.is_done:
                    own_logits = logits[row, : len(search.beams), : len(self._suppressed)]
                    search.advance(_log_softmax(own_logits + self._suppressed), queries[row], context.length)
            if not (active := [row for row, search in enumerate(rows) if not search.is_done]):
                return
            if len(active) <= MIN_ACTIVE_SHARE * len(rows):
                context.keep(active)
                rows = [rows[row] for row in active]
            if position % STEPS_PER_EVENT == 0:
                yield None
            tokens, sees = _lay_out_beams(rows, prefix, context.length)
            logits, queries = self._step(context, self._embed(tokens, torch.tensor([position])), sees)

    def _feed(self, context: DecoderContext, tokens: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
        """Feed tokens [B, T] that follow one another."""
        positions = context.length + torch.arange(len(tokens[0]))
        return self._step(context, self._embed(torch.tensor(tokens), positions))

    def _step(self, context: DecoderContext, x: Tensor, sees: Tensor | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the last few steps' logits [B, steps, vocabulary], and all steps' queries [B, T, heads, D]."""
        batch, steps = x.shape[:2]
        output = context(x, sees=sees).cpu().float().numpy()
        logits, queries = np.split(output, [min(steps, MAX_BEAMS) * self.config.vocab_size], axis=1)
        return logits.reshape(batch, -1, self.config.vocab_size), queries.reshape(
            batch, steps, -1, self.config.head_dim
        )

    def _make_hypothesis(self, search: BeamSearch, language: str, temperature: float, no_speech: float) -> Hypothesis:
        best = search.beams[0]
        tokens = list(best.tokens[:-1])  # the last one ends the text, or is over the limit
        text = self.vocabulary.decode(tokens).strip()
        return Hypothesis(
            language, temperature, no_speech, tokens, list(best.queries), best.sum_logprob, text, search.has_ended
        )


def _lay_out_beams(rows: Sequence[BeamSearch], prefix: int, cached: int) -> tuple[Tensor, Tensor]:
    """Return the beams' newest tokens [B, beams], and the steps that each sees. A spare place sees only the prefix."""
    width = max(len(search.beams) for search in rows if not search.is_done)
    tokens = np.zeros((len(rows), width), np.int64)
    sees = np.zeros((len(rows), width, cached + width), bool)
    sees[..., :prefix] = True
    for row, search in enumerate(rows):
        for place, beam in enumerate([] if search.is_done else search.beams):
            tokens[row, place] = beam.tokens[-1]
            sees[row, place, list(beam.steps)] = True
    return torch.from_numpy(tokens), torch.from_numpy(sees)


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    """This is NumPy's work, since torch's threads would go on spinning while the engine takes its next step."""
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _stack_padded(tensors: Sequence[Tensor]) -> Tensor:
    if len(tensors) == 1:
        return tensors[0]
    _, heads, _, head_dim = tensors[0].shape
    stacked = tensors[0].new_zeros(len(tensors), heads, max(tensor.shape[2] for tensor in tensors), head_dim)
    for row, tensor in enumerate(tensors):
        stacked[row, :, : tensor.shape[2]] = tensor[0]
    return stacked
