"""The sizes and the special tokens of a Whisper checkpoint, from its two configs."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from studio.nn.model_files import read_config, translate_read_errors

RATE = 16_000
HOP = 160  # samples between two columns of the spectrogram
FRAME_SAMPLES = 2 * HOP  # the encoder halves their number
FRAME_S = FRAME_SAMPLES / RATE
WINDOW_S = 30
MAX_BEAMS = 5
CONFIG_FILES = ("generation_config.json", "config.json")
WEIGHTS_FILE = "model.safetensors"


class WhisperConfig(BaseModel):
    """What the studio reads of a checkpoint's configs, under their own names."""

    model_config = ConfigDict(frozen=True)

    d_model: int
    num_mel_bins: int
    vocab_size: int
    max_source_positions: int
    max_target_positions: int
    encoder_layers: int
    encoder_ffn_dim: int
    decoder_layers: int
    decoder_ffn_dim: int
    decoder_attention_heads: int  # the encoder has as many, in every size

    alignment_heads: tuple[tuple[int, int], ...]  # the layer and the head of those that follow the speech
    lang_to_id: dict[str, int]
    task_to_id: dict[str, int]
    decoder_start_token_id: int
    eos_token_id: int
    prev_sot_token_id: int
    no_timestamps_token_id: int
    suppress_tokens: tuple[int, ...]

    @classmethod
    def read(cls, folder: Path) -> Self:
        generation, model = (read_config(folder / name) for name in CONFIG_FILES)
        with translate_read_errors(folder / CONFIG_FILES[0]):
            return cls.model_validate(model | generation)

    @property
    def head_dim(self) -> int:
        return self.d_model // self.decoder_attention_heads

    @property
    def no_speech_token_id(self) -> int:
        return self.no_timestamps_token_id - 1
