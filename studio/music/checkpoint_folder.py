"""This module describes networks to an engine from a published folder that holds a config and a weights file."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn

from studio.engines.base import Spec
from studio.nn import checkpoint
from studio.nn.model_files import read_config


@dataclass
class CheckpointFolder:
    """One folder of the published model, with a config and a weights file from which stages are built."""

    folder: Path
    example_length: int  # of each varying axis when tracing
    weights_name: str = "diffusion_pytorch_model.safetensors"
    shared_code: Sequence[ModuleType] = ()  # other modules that the networks use; a change in one converts them again

    @property
    def weights(self) -> Path:
        return self.folder / self.weights_name

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_config(self.folder / "config.json")

    def spec(
        self,
        name: str,
        network: Callable[[dict[str, Any]], nn.Module],
        shapes: Sequence[Sequence[int]],
        *,
        prefix: str = "",
        takes_ids: bool = False,
        example_length: int | None = None,
        **traits: Any,
    ) -> Spec:
        """Describe a network that takes its weights from this folder. A size of -1 in `shapes` varies."""
        length = example_length or self.example_length

        def example() -> tuple[torch.Tensor, ...]:
            first, *rest = (torch.ones([length if n < 0 else n for n in shape]) for shape in shapes)
            return (first.long() if takes_ids else first, *rest)

        def module() -> nn.Module:
            return checkpoint.load_module(lambda: network(self.config), self.weights, prefix)

        code = [Path(inspect.getfile(network))]
        code += [Path(inspect.getfile(shared)) for shared in (*self.shared_code, checkpoint)]
        return Spec(name, module, example, shapes, [self.weights, self.folder / "config.json", *code], **traits)
