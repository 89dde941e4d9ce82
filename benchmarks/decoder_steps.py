"""Time the single steps of MOSS's backbone in turn with llama.cpp's, on the same number of threads.

    .venv/bin/python benchmarks/decoder_steps.py LLAMA_BENCH BACKBONE.gguf

The GGUF file must hold a Qwen3 of the backbone's sizes. Give it a tiny vocabulary, since the backbone has no head.
"""

import json
import subprocess
import sys
import time
from statistics import median

import torch

from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.engines.cache import CompiledCache
from studio.engines.context import Decoder
from studio.families.moss_realtime.language_model import LanguageModel
from studio.workers.main import make_engine

PROMPT, STEPS, ROUNDS, WIDTH = 128, 32, 7, 2048


def our_steps_per_s(backbone: Decoder) -> float:
    context = backbone.open(1, PROMPT + STEPS)
    context(torch.randn(1, PROMPT, WIDTH))
    started = time.perf_counter()
    for x in torch.randn(STEPS, 1, 1, WIDTH):
        context(x)
    return STEPS / (time.perf_counter() - started)


def their_steps_per_s(program: str, model: str) -> float:
    settings = f"-p 0 -d {PROMPT} -n {STEPS} -t {torch.get_num_threads()} -r 1 -o json".split()
    (result,) = json.loads(subprocess.check_output([program, "-m", model, *settings]))
    return result["avg_ts"]


if __name__ == "__main__":
    paths = Paths.from_environment()
    engine = make_engine(Plan("openvino", "cpu", "int8"), "moss-realtime", CompiledCache(paths.compiled), print)
    decoder = LanguageModel(paths.models / "OpenMOSS-Team/MOSS-TTS-Realtime", engine).backbone
    rounds = [(our_steps_per_s(decoder), their_steps_per_s(*sys.argv[1:])) for _ in range(ROUNDS)]
    ours, theirs = map(median, zip(*rounds, strict=True))
    lowest, *_, highest = sorted(own / other for own, other in rounds)
    print(f"{ours:.1f} steps a second against {theirs:.1f}: {ours / theirs:.2f}x ({lowest:.2f}-{highest:.2f})")
