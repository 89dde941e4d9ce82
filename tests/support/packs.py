"""The reference packs: checkpoints in the published layout, and what the original code computed from them."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

REFERENCE = Path(os.environ.get("TONEWRIGHT_REFERENCE") or Path(__file__).parents[3] / "shared" / "reference")
SIZE = os.environ.get("TONEWRIGHT_PACK", "tiny")
ABSENT = f"the reference packs are not at {REFERENCE}"
PLACEMENTS = [("torch", "cpu"), ("openvino", "cpu"), *([("torch", "cuda")] if torch.cuda.is_available() else [])]
MLX = {"linux": [("mlx", "cpu")], "darwin": [("mlx", "gpu")]}.get(sys.platform, [])
PLACEMENTS += MLX  # for the tests marked `mlx_ported`


@dataclass(frozen=True)
class Pack:
    family: str

    @property
    def folder(self):
        return REFERENCE / self.family / SIZE

    def file(self, name):
        return self.folder / "cases" / name

    def cases(self, group, keep=lambda case: True):
        """The pack's cases as test parameters, or one that skips when there is no pack."""
        if not self.folder.is_dir():
            return [pytest.param(None, marks=pytest.mark.skip(reason=ABSENT), id="no-pack")]
        listed = json.loads(self.file("cases.json").read_text(encoding="utf-8")).get(group, [])
        return [pytest.param(case, id=case["name"]) for case in listed if keep(case)]

    def stage_cases(self, *prefixes):
        return self.cases("stages", lambda case: case["name"].startswith(prefixes))

    def arrays(self, case, key="file"):
        with np.load(self.file(case[key])) as file:
            return {name: torch.from_numpy(file[name]) for name in file.files}

    def build(self, root):
        if not self.folder.is_dir():
            pytest.skip(ABSENT)
        if "TONEWRIGHT_PACK_MODELS" not in os.environ:
            subprocess.run([sys.executable, REFERENCE / "synth_checkpoint.py", self.folder, root], check=True)
        return root
