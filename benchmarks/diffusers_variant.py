"""Run diffusers' ACE-Step 1.5 pipeline as a variant for compare.py.

    .venv/bin/python benchmarks/diffusers_variant.py RECIPE.json [bfloat16|float32]

The makers publish no 2B checkpoint in diffusers' layout, so its networks are built from the configs in the studio's
copy of the model and filled with noise, which costs the same to run.
"""

import inspect
import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from diffusers import (
    AceStepConditionEncoder,
    AceStepPipeline,
    AceStepTransformer1DModel,
    AutoencoderOobleck,
    FlowMatchEulerDiscreteScheduler,
)
from torch import nn
from transformers import AutoTokenizer, Qwen3Config, Qwen3Model
from transformers.initialization import no_init_weights

from studio.core.paths import Paths
from studio.families.ace_step_15.lora_layout import TRANSFORMER_FOLDER
from studio.families.ace_step_15.stages import TEXT_FOLDER
from studio.library.recipe_files import read_recipe
from studio.nn.model_files import read_config

REPOSITORY = "ACE-Step/Ace-Step1.5"
NOISE_VALUES = 1_000_003  # these are repeated, since drawing billions takes a minute


def build_network(network: Any, config: dict[str, Any]) -> nn.Module:
    """Build one of diffusers' networks from those of the makers' settings that it takes."""
    taken = inspect.signature(network.__init__).parameters.keys() & config.keys()
    return network(**{name: config[name] for name in taken})


def fill_with_noise(network: nn.Module) -> nn.Module:
    """Give a network weights that keep its activations finite and of an ordinary size."""
    noise = torch.randn(NOISE_VALUES)
    for name, weights in network.requires_grad_(False).named_parameters():
        is_scale = "norm" in name or name.endswith("weight_g")
        values = 0.5 + 0.02 * noise if is_scale else 0.02 * noise
        for piece in weights.view(-1).split(NOISE_VALUES):
            piece.copy_(values[: len(piece)])
    return network.eval()


def build_pipeline(folder: Path, dtype: torch.dtype) -> AceStepPipeline:
    config = read_config(folder / TRANSFORMER_FOLDER / "config.json")
    torch.set_default_dtype(dtype)
    with no_init_weights():
        networks = {
            "vae": build_network(AutoencoderOobleck, read_config(folder / "vae" / "config.json")),
            "text_encoder": Qwen3Model(Qwen3Config.from_pretrained(folder / TEXT_FOLDER)),
            "transformer": build_network(AceStepTransformer1DModel, config),
            "condition_encoder": build_network(AceStepConditionEncoder, config),
        }
    torch.set_default_dtype(torch.float32)
    return AceStepPipeline(
        tokenizer=AutoTokenizer.from_pretrained(folder / TEXT_FOLDER),
        scheduler=FlowMatchEulerDiscreteScheduler(num_train_timesteps=1, shift=1.0),
        **{name: fill_with_noise(network) for name, network in networks.items()},
    )


def time_song(pipeline: AceStepPipeline, options: Any) -> dict[str, object]:
    steps_at = []
    hook = pipeline.transformer.register_forward_pre_hook(lambda *_: steps_at.append(time.time()))
    started = time.perf_counter()
    song = pipeline(options["tags"], options["lyrics"], options["duration"], guidance_scale=1).audios
    seconds = time.perf_counter() - started
    hook.remove()
    assert song.isfinite().all(), "the noise overflowed, which could change the timing"
    return {
        "generate_s": seconds,
        "first_step_at": steps_at[0],
        "sound_s": song.shape[-1] / pipeline.sample_rate,
        "work": f"{pipeline.dtype}; {len(steps_at)} steps; {torch.get_num_threads()} threads",
    }


if __name__ == "__main__":
    file, precision = [*sys.argv[1:], "bfloat16"][:2]
    loaded = build_pipeline(Paths.from_environment().models / REPOSITORY, getattr(torch, precision))
    loaded.set_progress_bar_config(disable=True)
    for _ in sys.stdin:
        print(json.dumps(time_song(loaded, read_recipe(Path(file)).options)), flush=True)
