"""Judge each int8 path for a CPU on a real language model, SmolLM2, which is Qwen3 without its QK norms.

    .venv/bin/python benchmarks/int8_accuracy.py TEXT.txt

It reads 2,048 tokens from the middle of an English text, and compares each path's predictions with float32's.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor, nn

from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, DeviceHints, Engine, NumbaPort, Numerics, Spec
from studio.engines.cache import CompiledCache
from studio.engines.environment import VNNI_VARIABLE
from studio.engines.openvino import int8_matmul
from studio.nn import attention, checkpoint, numba_qwen3
from studio.nn.numba_layers import Weights
from studio.nn.qwen3 import Qwen3, Qwen3Config
from studio.workers.main import make_engine

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROWS, TOKENS = 4, 512
CONFIG, TOKENIZER, WEIGHTS = (
    Path(hf_hub_download(REPOSITORY, name)) for name in ("config.json", "tokenizer.json", "model.safetensors")
)
SIZES = Qwen3Config.read(json.loads(CONFIG.read_bytes()) | {"head_dim": 64})


def load_stack() -> Qwen3:
    def build() -> Qwen3:
        stack = Qwen3(SIZES)
        for layer in stack.layers:
            for name in ("q_norm", "k_norm"):
                layer.set_submodule(f"self_attn.{name}", nn.Identity())
        return stack

    return checkpoint.load_module(build, WEIGHTS, "model.")


class WholeText(nn.Module):
    """The stack with no KV cache, which is how a stage such as OmniVoice's backbone runs."""

    def __init__(self) -> None:
        super().__init__()
        self.stack = load_stack()

    def forward(self, x: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        return self.stack(x, positions, lambda *heads: attention.attend(heads[0], heads[1], heads[2], mask))


def build_numba_stack(weights: Weights, config: Qwen3Config) -> numba_qwen3.Qwen3:
    absent = {f"layers.{i}.self_attn.{name}_norm.weight": np.ones(1) for i in range(config.layers) for name in "qk"}
    stack = numba_qwen3.Qwen3(Weights({**weights.tensors, **absent}), config)
    for layer in stack.layers:
        layer.q_norm = layer.k_norm = lambda x: x
    return stack


def as_decoder(engine: Engine, x: Tensor, port: NumbaPort | None = None) -> Tensor:
    shape = SIZES.width, SIZES.layers, SIZES.key_heads, SIZES.head_dim
    spec = DecoderSpec("decoder", load_stack, [], *shape, Numerics.QUANTISED, numba_port=port)
    return engine.decoder(spec).open(ROWS, TOKENS)(x)


def as_stage(engine: Engine, x: Tensor) -> Tensor:
    inputs = x, torch.arange(TOKENS).repeat(ROWS, 1), torch.full((1, 1, TOKENS, TOKENS), -1e4).triu(1)
    example = x[:2, :3], inputs[1][:2, :3], inputs[2][..., :3, :3]
    shapes = [(-1, -1, SIZES.width), (-1, -1), (1, 1, -1, -1)]
    hints = DeviceHints(tolerates_bf16=True)
    spec = Spec("stage", WholeText, lambda: example, shapes, [], Numerics.QUANTISED, device_hints=hints)
    return engine.stage(spec)(*inputs)


def main(text: str, cache: CompiledCache) -> None:
    words = " ".join(text[len(text) // 2 :].split()[: 2 * ROWS * TOKENS])
    ids = torch.tensor(Tokenizer.from_file(str(TOKENIZER)).encode(words).ids[: ROWS * TOKENS]).view(ROWS, TOKENS)
    table = checkpoint.read_tensor(WEIGHTS, "model.embed_tokens.weight")

    def predict(plan: Plan, run: Callable[[Engine, Tensor], Tensor]) -> tuple[Tensor, float]:
        logits = run(make_engine(plan, "smollm2", cache, lambda progress: None), table[ids]) @ table.T
        return logits.argmax(2), float(F.cross_entropy(logits[:, :-1].flatten(0, 1), ids[:, 1:].flatten()).exp())

    expected, perplexity = predict(Plan("torch", "cpu", "fp32"), as_decoder)
    int8_matmul.MIN_WEIGHTS = 0  # this model's matrices are smaller than those that the studio rewrites
    paths: list[tuple[str, str, Callable[[Engine, Tensor], Tensor]]] = [
        ("A decoder in Numba", "", partial(as_decoder, port=NumbaPort(f"{__name__}:build_numba_stack", SIZES))),
        ("A decoder in OpenVINO", "", as_decoder),
        ("Rotated, with VNNI", "1", as_stage),
        ("Rotated, without", "0", as_stage),
    ]
    for name, vnni, run in paths:
        os.environ[VNNI_VARIABLE] = vnni
        found, own = predict(Plan("openvino", "cpu", "int8"), run)
        print(f"{name}: {(found == expected).float().mean():.1%} agree; perplexity {own / perplexity - 1:+.2%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).read_text(encoding="utf-8"), CompiledCache(Path(folder)))
