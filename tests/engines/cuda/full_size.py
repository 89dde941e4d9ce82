"""Count the GPU memory that each model takes at its published size, on fake tensors.

Run it with `python -m tests.engines.cuda.full_size`.
"""

import json
import math
import shutil
import sys
import tempfile
from itertools import product, takewhile
from pathlib import Path

import torch

from studio.catalog.cards import card_named
from studio.core.clips import ReferenceClips
from studio.core.events import Audio
from studio.core.plan import Plan
from studio.engines.torch.engine import TorchEngine
from studio.families.ace_step.conditioning import Prompt
from studio.families.ace_step.options import TASKS
from tests.engines.cuda.fake_card import fake_card
from tests.engines.cuda.families import load
from tests.support.helpers import tone
from tests.support.packs import REFERENCE

SAFETENSORS_NAMES = {"float32": "F32", "float16": "F16", "bfloat16": "BF16", "int64": "I64"}


def hollow_checkpoint(family, root):
    """Write the published files as sparse files, so that their weights take no disk space."""
    pack = REFERENCE / family / "full"
    for folder in filter(Path.is_dir, (pack / "files", pack / "third-party")):
        shutil.copytree(folder, root, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for name, entry in json.loads((pack / "manifest.json").read_bytes())["files"].items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        (_hollow_safetensors if entry["format"] == "safetensors" else _hollow_pickle)(path, entry)
    return root


def _hollow_safetensors(path, entry):
    header, end = {}, 0
    for name, spec in entry["tensors"].items():
        start, end = end, end + math.prod(spec["shape"]) * getattr(torch, spec["dtype"]).itemsize
        header[name] = {"dtype": SAFETENSORS_NAMES[spec["dtype"]], "shape": spec["shape"], "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)


def _hollow_pickle(path, entry):
    tensors = {name: torch.empty(s["shape"], dtype=getattr(torch, s["dtype"])) for name, s in entry["tensors"].items()}
    if entry.get("container") == "$tensor":  # it is small, and is read whole
        torch.save(*map(torch.zeros_like, tensors.values()), path)
        return
    contents = {key: tensors if part == "$tensors" else part for key, part in entry.get("container", {}).items()}
    with torch.serialization.skip_data():
        torch.save(contents or tensors, path)
    with path.open("r+b") as file:
        file.write(entry.get("first_bytes", "PK").encode())


def song(seconds, lyric_tokens=1000, task="music"):
    def job(model):
        model._tokenize_prompt = lambda *_: Prompt([5] * 60, [5] * lyric_tokens)
        options = {"tags": "folk", "seed": 1, "steps": 2, "guidance_interval": 1}
        if task == "music":
            return model.run(TASKS[task].parse(options | {"duration": seconds}), raw=True)
        options = TASKS[task].parse(options | {"source": "song.wav"}).with_source(seconds)
        return model.run(options, tone(seconds), raw=True)

    return job


def long_song(seconds):
    """Run ACE-Step 1.5 with its longest lyrics, as far as the first sound. Its later chunks take no more memory."""

    def job(model):
        model.tokenizer.lyric_ids = lambda song: [5] * 2048
        options = card_named("ace-step-1.5").options("music").parse({"seed": 1, "steps": 1, "duration": seconds})
        return takewhile(lambda event: not isinstance(event, Audio), model.run(options, raw=True))

    return job


def speech(text, **options):
    def job(model):
        declared = sys.modules[type(model).__module__].SpeakOptions
        checked = declared.parse({"text": text, "seed": 1, "ref_audio": "voice.wav"} | options)
        return model.run(checked, ReferenceClips({"voice.wav": Audio(tone(10).samples[:1], 44_100)}))

    return job


def peak_gb(family, root, precision, job, card_gb):
    with fake_card(card_gb) as card:
        model = load(family, root, TorchEngine(Plan("torch", "cuda", precision), card.record))
        for _ in job(model):
            pass
    return card.peak_bytes / 1e9


SENTENCE = "The train leaves at one from platform two, so please bring your ticket and a red coat. "
PARAGRAPHS = "\n\n".join([SENTENCE * 2] * 9)
JOBS = {  # on a card of 8 GB at 16 bits and of 12 GB at 32, since ACE-Step uses the room that it finds
    "ace-step": {"30 s": song(30, 200), "240 s": song(240), "240 s from a source": song(240, task="audio2audio")},
    "ace-step-1.5": {"600 s": long_song(600)},
    "omnivoice": {"nine paragraphs": speech(PARAGRAPHS, ref_text=SENTENCE, steps=4)},
    "gpt-sovits": {
        "nine sentences": speech("今天天气很晴朗，我们去公园散步。\n\n" * 9, ref_text=SENTENCE, max_tokens=12)
    },
    "moss-realtime": {"nine paragraphs": speech(PARAGRAPHS, max_frames=2)},
}

if __name__ == "__main__":
    for family in sys.argv[1:] or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            root = hollow_checkpoint(family, Path(folder))
            precisions = [name for name in ("bf16", "fp16", "fp32") if name in card_named(family).memory_gb]
            for (name, job), precision in product(JOBS[family].items(), precisions):
                peak = peak_gb(family, root, precision, job, 12 if precision == "fp32" else 8)
                print(f"{family}, {name}, {precision}: {peak:.2f} GB", flush=True)
