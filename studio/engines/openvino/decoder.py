"""This module converts a decoder to a stateful OpenVINO model, whose attention is fused with its KV cache."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import openvino as ov
import openvino.opset13 as op
import torch
from openvino._offline_transformations import apply_make_stateful_transformation
from torch import Tensor, nn

from studio.engines.base import DecoderSpec, Spec
from studio.engines.openvino.compiler import CompiledNetwork
from studio.engines.openvino.convert import ConvertedModels, convert_module, split_off_tables
from studio.engines.openvino.placement import ConversionFormat
from studio.nn import attention

STEP_INPUTS = 3  # x, positions and mask, which the memory and then the caches follow


class OpenVinoKVCache:
    """Runs a decoder on OpenVINO, and keeps its keys and values in the state of an infer request."""

    def __init__(self, network: CompiledNetwork) -> None:
        self._network = network
        self._model = network.model
        self._request = self._model.create_infer_request()
        self._length = 0

    def step(self, x: Tensor, positions: Tensor, mask: Tensor, *memory: Tensor) -> Tensor:
        # With a mask of the wrong size, the fused attention silently returns its previous output.
        if mask.shape[3] != self._length + x.shape[1]:
            raise RuntimeError(f"a mask over {mask.shape[3]} keys met {self._length} cached and {x.shape[1]} new")
        inputs = self._network.prepare_inputs([tensor.numpy() for tensor in (x, positions, mask, *memory)])
        output = self._request.infer(inputs | {"beam_idx": np.arange(len(x), dtype=np.int32)}, share_inputs=True)[0]
        self._length += x.shape[1]
        return torch.from_numpy(output)

    def copy_rows(self, rows: Sequence[int], start: int, end: int) -> Self:
        other = type(self)(self._network)
        other._length = end - start
        if other._length and rows:
            states = {state.name: state for state in self._request.query_state()}
            for state in other._request.query_state():
                cached = states[state.name].state
                state.state = ov.Tensor(np.ascontiguousarray(cached.data[list(rows), :, start:end]))
        return other


class _TraceableDecoder(nn.Module):
    """This module wraps a decoder so that its KV caches are explicit inputs and outputs, which can be traced."""

    def __init__(self, network: nn.Module, memory_count: int) -> None:
        super().__init__()
        self.memory_count = memory_count
        self.network = network

    # OpenVINO finds inputs by name, and would confuse one called "mask" with a memory that the network calls that.
    def forward(self, x: Tensor, positions: Tensor, step_mask: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        memory, past = rest[: self.memory_count], iter(rest[self.memory_count :])
        grown = list[Tensor]()

        def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            grown.extend(torch.cat([next(past), new], 2) for new in (keys, values))
            return attention.attend(queries, grown[-2], grown[-1], step_mask)

        output = self.network(x, positions, attend, *memory)
        return output, *grown


def convert_decoder(spec: DecoderSpec, form: ConversionFormat) -> ConvertedModels:
    first_cache = STEP_INPUTS + len(spec.memory_shapes)
    shapes = [
        (-1, -1, spec.width),
        (-1, -1),
        (-1, 1, -1, -1),
        *spec.memory_shapes,
        *[(-1, spec.key_heads, -1, spec.head_dim)] * 2 * spec.layers,
    ]

    def example() -> tuple[Tensor, ...]:
        batch, steps, cached, varying = 2, 3, 4, 5
        memory = (
            torch.ones(batch, *(varying if size < 0 else size for size in shape[1:])) for shape in spec.memory_shapes
        )
        caches = (torch.ones(batch, spec.key_heads, cached, spec.head_dim) for _ in shapes[first_cache:])
        positions = torch.arange(steps).repeat(batch, 1)
        mask = torch.zeros(batch, 1, steps, cached + steps)
        return torch.ones(batch, steps, spec.width), positions, mask, *memory, *caches

    model = convert_module(
        Spec(
            spec.name, lambda: _TraceableDecoder(spec.module(), len(spec.memory_shapes)), example, shapes, spec.sources
        ),
        form,
    )
    _make_stateful(model, first_cache)
    _start_empty(model, spec)
    return split_off_tables(model, form, STEP_INPUTS)


def _make_stateful(model: ov.Model, first_cache: int) -> None:
    """Turn the cache inputs and outputs into model state.

    OpenVINO fuses attention only if each cache is read through a gather of rows, as for a beam search.
    """
    caches = list(zip(model.inputs[first_cache:], model.outputs[1:], strict=True))
    rows = op.parameter([-1], np.int32)
    rows.output(0).set_names({"beam_idx"})
    model.add_parameters([rows])
    for index, (past, grown) in enumerate(caches):
        past.set_names({f"past{index}"})
        grown.set_names({f"grown{index}"})
        readers = past.get_target_inputs()
        gathered = op.gather(past, rows, np.int64(0))
        for reader in readers:
            reader.replace_source_output(gathered.output(0))
    model.validate_nodes_and_infer_types()
    apply_make_stateful_transformation(model, {f"past{index}": f"grown{index}" for index in range(len(caches))})


def _start_empty(model: ov.Model, spec: DecoderSpec) -> None:
    """Give every cache an initial state of zero steps, with the batch size of the first input."""
    batch = op.gather(op.shape_of(model.input(0)), np.array([0]), np.int64(0))
    shape = op.concat([batch, op.constant(np.array([spec.key_heads, 0, spec.head_dim], np.int64))], 0)
    for node in model.get_ops():
        if node.get_type_name() == "ReadValue":
            node.set_arguments([op.broadcast(op.constant(np.float32(0)), shape)])
    model.validate_nodes_and_infer_types()
