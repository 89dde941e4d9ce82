"""This module holds the planner, a language model that settles a song's metadata and outlines it in codes."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.core.errors import DamagedFileError, StudioError
from studio.engines.base import DecoderSpec, DeviceHints, Engine, MlxPort, NumbaPort, Numerics, Spec
from studio.families.ace_step_15.options import CODE_COUNT, CODES_PER_S, MAX_BPM, MAX_SONG_S, METRES, MIN_BPM
from studio.families.ace_step_15.prompts import FROM_OUTLINE, MAX_LYRIC_TOKENS, read_tokenizer
from studio.nn import attention, checkpoint, qwen3
from studio.nn.model_files import read_config, translate_read_errors
from studio.nn.qwen3 import Qwen3, Qwen3Config

REPOSITORY_NAME = "acestep-5Hz-lm-0.6B"
EMBEDDINGS = "model.embed_tokens.weight"  # tied to the output layer
FIRST_CODE_TOKEN = "<|audio_code_0|>"
TEMPERATURE = 0.85
TOP_P = 0.9
GUIDANCE_SCALE = 2.0
NO_REQUEST = "NO USER INPUT"  # guidance steers away from the reply to this
MIN_PLANNED_S = 10
MAX_METADATA_TOKENS = 64
# These are the values that each field may take, in the order in which the planner writes the fields.
CHOICES: dict[str, Sequence[int | str]] = {
    "bpm": range(MIN_BPM, MAX_BPM + 1),
    "duration": range(MIN_PLANNED_S, MAX_SONG_S + 1),
    "keyscale": [
        f"{note}{accidental} {mode}"
        for note in "ABCDEFG"
        for accidental in ("", "#", "b", "♯", "♭")
        for mode in ("major", "minor")
    ],
    "timesignature": list(METRES.values()),
}
Metadata = Mapping[str, Any]  # by the keys of CHOICES


class Planner:
    """The planner, loaded on one engine. Only the rows of its large embedding table that a step can use are read."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._weights = folder / "model.safetensors"
        self._tokenizer = read_tokenizer(folder / "tokenizer.json")
        with translate_read_errors(self._weights):
            self._table = checkpoint.find_tensor(checkpoint.map_safetensors(self._weights), EMBEDDINGS)
        first_code = self._tokenizer.token_to_id(FIRST_CODE_TOKEN)
        if first_code is None or first_code + CODE_COUNT > len(self._table):
            raise DamagedFileError.at(folder / "tokenizer.json", "it lacks the audio codes")
        self._code_table = self._table[first_code : first_code + CODE_COUNT]

        sizes = Qwen3Config.read(read_config(folder / "config.json"))
        code = [Path(inspect.getfile(source)) for source in (Planner, qwen3, attention, checkpoint)]
        sources = [self._weights, folder / "config.json", folder / "tokenizer.json", *code]
        self.decoder = engine.decoder(self._decoder_spec(sizes, sources))
        self.code_head = engine.stage(self._head_spec(sizes, sources))

    def choose_metadata(self, caption: str, lyrics: str, given: Metadata, generator: torch.Generator) -> Metadata:
        """Return the metadata with each missing value filled in. Only tokens that lead to a valid one can be drawn."""
        if all(given[name] is not None for name in CHOICES):
            return given
        pending = self._tokenize(chat_prompt(self._request(caption, lyrics)) + "<think>\n")
        context = self.decoder.open(1, len(pending) + MAX_METADATA_TOKENS)
        chosen = {}
        for name, choices in CHOICES.items():
            values = choices if given[name] is None else [given[name]]
            lines = {value: self._tokenize(f"{name}: {value}\n") for value in values}
            position = 0
            while len(lines) > 1:
                allowed = sorted({line[position] for line in lines.values()})
                token = allowed[0]
                if len(allowed) > 1:
                    hidden = context(self.embed(pending)[None])[0, -1].float().cpu()
                    token = allowed[draw_token(self.embed(allowed) @ hidden, generator)]
                    pending = []
                pending.append(token)
                lines = {value: line for value, line in lines.items() if line[position] == token}
                position += 1
            ((chosen[name], line),) = lines.items()
            pending += line[position:]
        return chosen

    def write_codes(self, caption: str, lyrics: str, metadata: Metadata, generator: torch.Generator) -> Iterator[int]:
        """Yield the outline's codes one at a time, for as long as the caller takes them."""
        rows = [self._tokenize(prompt) for prompt in code_prompts(self._request(caption, lyrics), metadata)]
        longest = max(map(len, rows))
        x = torch.stack([F.pad(self.embed(row), (0, 0, longest - len(row), 0)) for row in rows])
        valid = torch.stack([torch.arange(longest) >= longest - len(row) for row in rows])
        context = self.decoder.open(len(rows), longest + CODES_PER_S * (metadata["duration"] + 1))
        hidden = context(x, valid)
        while True:
            prompted, unprompted = hidden[:, -1].float().cpu()
            # The head is linear, so guiding its input gives the guided logits with one row instead of two.
            guided = unprompted + GUIDANCE_SCALE * (prompted - unprompted)
            code = draw_token(self.code_head(guided[None])[0].float().cpu(), generator)
            yield code
            hidden = context(self._code_table[code].float().repeat(len(rows), 1, 1))

    def embed(self, ids: Sequence[int]) -> Tensor:
        return self._table[list(ids)].float()

    def _request(self, caption: str, lyrics: str) -> str:
        """Write the user's turn, with no more of the lyrics than the DiT will read."""
        offsets = self._tokenizer.encode(lyrics, add_special_tokens=False).offsets
        if len(offsets) > MAX_LYRIC_TOKENS:
            lyrics = lyrics[: offsets[MAX_LYRIC_TOKENS][0]]
        return f"# Caption\n{caption}\n\n# Lyric\n{lyrics}\n"

    def _tokenize(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _decoder_spec(self, sizes: Qwen3Config, sources: Sequence[Path]) -> DecoderSpec:
        return DecoderSpec(
            name="planner",
            module=lambda: checkpoint.load_module(lambda: Qwen3(sizes), self._weights, "model."),
            sources=sources,
            width=sizes.width,
            layers=sizes.layers,
            key_heads=sizes.key_heads,
            head_dim=sizes.head_dim,
            numerics=Numerics.QUANTISED,
            mlx_port=MlxPort("studio.nn.mlx_qwen3:Qwen3", sizes),
            numba_port=NumbaPort("studio.nn.numba_qwen3:Qwen3", sizes),
            may_overflow_fp16=True,
        )

    def _head_spec(self, sizes: Qwen3Config, sources: Sequence[Path]) -> Spec:
        def module() -> nn.Module:
            head = nn.Linear(sizes.width, CODE_COUNT, bias=False, device="meta")
            head.weight = nn.Parameter(self._code_table, requires_grad=False)
            return nn.Sequential(head).eval()

        example = (torch.ones(1, sizes.width),)
        hints = DeviceHints(needs_float32_sums=True)  # which keeps it out of fp16 on an Intel GPU
        return Spec(
            "code_head", module, lambda: example, [(1, sizes.width)], sources, Numerics.QUANTISED, device_hints=hints
        )


def chat_prompt(request: str) -> str:
    """Write a conversation in Qwen3's chat format, up to the start of the reply."""
    system = f"# Instruction\n{FROM_OUTLINE} based on the given conditions:\n\n"
    return f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{request}<|im_end|>\n<|im_start|>assistant\n"


def code_prompts(request: str, metadata: Metadata) -> tuple[str, str]:
    """Return the prompt that the codes follow, and the empty one that guidance steers away from."""
    lines = "".join(f"{name}: {metadata[name]}\n" for name in CHOICES)
    return f"{chat_prompt(request)}<think>\n{lines}</think>\n\n", f"{chat_prompt(NO_REQUEST)}<think>\n\n</think>\n\n"


def draw_token(logits: Tensor, generator: torch.Generator) -> int:
    """Draw an index by nucleus sampling. As in the original, the nucleus is cut before the temperature is applied."""
    if not logits.isfinite().all():
        raise StudioError("The planner gave invalid numbers (NaN); try --precision fp32, or turn the planner off.")
    ranked, order = logits.sort(descending=True)
    shares = ranked.softmax(0)
    nucleus = ranked[shares.cumsum(0) - shares <= TOP_P]
    return int(order[torch.multinomial((nucleus / TEMPERATURE).softmax(0), 1, generator=generator)])
