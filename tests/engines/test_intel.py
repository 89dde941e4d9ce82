"""These tests simulate Intel's GPU and NPU: the CPU does their work, behind a Core that records each request."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import openvino as ov
import pytest
import torch

from studio.catalog.cards import card_named
from studio.core.errors import InputError, StudioError
from studio.core.log import logger
from studio.core.plan import Plan
from studio.engines.base import DeviceHints, GraphSpec, Numerics, Padding, Spec
from studio.engines.openvino.placement import place_stage
from studio.engines.openvino.stages import BUCKETS, bucket_for
from studio.families.moss_realtime.codec import Codec
from studio.families.moss_realtime.language_model import LanguageModel
from studio.families.omnivoice import stages
from studio.families.omnivoice.networks import Backbone
from tests.engines import family_stages as families
from tests.engines import small_decoder as decoders
from tests.engines.small_network import Network, X
from tests.support.checkpoint import noise
from tests.support.helpers import engine_for, error, is_one_sentence

pytestmark = pytest.mark.slow
RealCore = ov.Core
EXACT, HALF, QUANTISED = Numerics
PLAIN = Spec("net", Network, tuple, [], [], QUANTISED)
PADDED = replace(PLAIN, device_hints=DeviceHints(Padding([0], 0)))
CONFIG = {"llm_config": decoders.PUBLISHED_FORM, "num_audio_codebook": 2, "audio_vocab_size": 16}


class StandInCore:
    def __init__(self):
        self.available_devices, self.compiled, self.refuses, self.driver = ["CPU", "GPU", "NPU"], [], lambda _: False, 1
        self._real = RealCore()
        self.read_model = self._real.read_model

    def get_property(self, device, name):
        if device == "CPU":
            return self._real.get_property(device, name)
        return {"SUPPORTED_PROPERTIES": ["FULL_DEVICE_NAME"], "FULL_DEVICE_NAME": f"{device} {self.driver}"}[name]

    def compile_model(self, model, device, settings):
        if device == "CPU":
            return self._real.compile_model(model, device, settings)
        graph = self.read_model(model) if isinstance(model, Path) else model
        self.compiled.append(SimpleNamespace(device=device, settings=settings, graph=graph))
        if self.refuses(graph) or (device == "NPU" and graph.is_dynamic()):
            raise RuntimeError("unsupported operation")
        exact = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
        return self._real.compile_model(model, "CPU", exact | {"CACHE_DIR": settings["CACHE_DIR"]})


@pytest.fixture
def core(monkeypatch):
    stand_in = StandInCore()
    monkeypatch.setattr(ov, "Core", lambda: stand_in)
    return stand_in


@pytest.fixture
def engine_on(core, tmp_path):
    return lambda device, precision="fp16": engine_for("openvino", precision, tmp_path / "compiled", device)


@pytest.fixture
def warnings():
    logger.enable("studio")
    sink = logger.add((lines := []).append, level="WARNING")
    yield lines
    logger.remove(sink)


def backbone_network():
    network = Backbone(CONFIG).requires_grad_(False)
    network.llm = decoders.network()
    network.audio_heads.weight.copy_(noise("heads", network.audio_heads.weight.shape))
    return network


@pytest.fixture
def backbone(monkeypatch):
    """Return OmniVoice's own backbone, with small synthetic weights."""
    monkeypatch.setattr(stages, "read_config", lambda path: CONFIG)
    monkeypatch.setattr("studio.engines.openvino.stages.BUCKETS", (8, 32))
    return replace(stages.backbone(Path()), module=backbone_network, sources=[])


def packed(*lengths):
    """Return the backbone's inputs for sequences that are packed end to end."""
    positions = torch.cat([torch.arange(length) for length in lengths])
    rows, wanted = torch.repeat_interleave(torch.tensor(lengths)), torch.where(positions % 3 == 0)[0]
    return noise("x", (sum(lengths), decoders.CONFIG.width)), positions, rows, wanted


def kinds(graph):
    return {node.get_type_name() for node in graph.get_ops()}


@pytest.mark.parametrize(
    ("stage", "plan", "expected"),
    [
        (PLAIN, "gpu fp16", "GPU f16 float-tables-gpu"),
        (PLAIN, "gpu int8", "GPU f16 int8-tables"),
        (PLAIN, "gpu.1 int4", "GPU.1 f16 int4-tables"),
        (PLAIN, "gpu fp32", "GPU f32 float-gpu"),
        (replace(PLAIN, device_hints=DeviceHints(needs_float32_sums=True)), "gpu int8", "GPU f32 int8"),
        (replace(PLAIN, lora_targets=["first"]), "gpu int8", "GPU f32 int8"),
        (replace(PLAIN, numerics=HALF), "gpu int8", "GPU f32 float-gpu"),
        (replace(PLAIN, numerics=EXACT), "gpu int8", "CPU f32 float"),
        (decoders.SPEC, "gpu int8", "GPU f16 int8-tables"),
        (replace(decoders.SPEC, may_overflow_fp16=True), "gpu int8", "GPU f32 int8"),
        (replace(decoders.SPEC, may_overflow_fp16=True), "gpu int4", "GPU f32 int4"),
        (replace(decoders.SPEC, may_overflow_fp16=True), "gpu fp16", "GPU f16 float-tables-gpu"),
        (GraphSpec("voice", Path()), "gpu fp16", "GPU f32 float-gpu"),
        (PADDED, "npu fp16", "NPU f16 float-tables"),
        (PADDED, "npu int8", "NPU f16 int8-symmetric-tables"),
        (PADDED, "npu int4", "NPU f16 int4-symmetric-tables"),
        (PADDED, "npu fp32", "CPU f32 float"),
        (PLAIN, "npu int8", "CPU f32 int8"),
        (decoders.SPEC, "npu int8", "CPU f32 int8-symmetric"),
        (replace(PADDED, lora_targets=["first"]), "npu int8", "CPU f32 int8"),
        (replace(PADDED, numerics=HALF), "npu int8", "CPU bf16 float"),
        (replace(PADDED, numerics=EXACT), "npu int8", "CPU f32 float"),
        (PADDED, "cpu int8", "CPU f32 int8"),
        (PADDED, "cpu bf16", "CPU bf16 float"),
        (replace(PLAIN, numerics=HALF, long_convolutions=True), "cpu int8", "CPU bf16 float-fourier-bf16"),
        (replace(PLAIN, numerics=HALF, long_convolutions=True), "cpu fp32", "CPU f32 float-fourier-f32"),
        (replace(PLAIN, numerics=HALF, long_convolutions=True), "gpu int8", "GPU f32 float-gpu"),
        (
            replace(PLAIN, device_hints=DeviceHints(tolerates_bf16=True)),
            "cpu int8",
            "CPU bf16 int8-tables-rotated-vnni",
        ),
        (replace(PLAIN, device_hints=DeviceHints(tolerates_bf16=True)), "cpu fp32", "CPU f32 float"),
    ],
)
def test_placement(stage, plan, expected):
    placement = place_stage(stage, Plan("openvino", *plan.split()), cpu_has_bf16=True)
    assert f"{placement.device} {placement.arithmetic} {placement.form}" == expected


@pytest.mark.parametrize(
    ("stage", "plan", "form"),
    [(PLAIN, "cpu int8", "int8-rotated"), (PLAIN, "cpu int4", "int4"), (decoders.SPEC, "cpu int8", "int8-symmetric")],
)
def test_placement_on_a_cpu_without_vnni(stage, plan, form):
    assert str(place_stage(stage, Plan("openvino", *plan.split()), False, cpu_lacks_vnni=True).form) == form


def test_the_installed_gpu_plugin_knows_every_setting():
    try:
        supported = RealCore().get_property("GPU", "SUPPORTED_PROPERTIES")
    except RuntimeError:
        pytest.skip("this build of OpenVINO has no GPU plugin that loads")
    assert {supported[name] for name in place_stage(PLAIN, Plan("openvino", "gpu", "int8"), False).settings()} == {"RW"}


def test_a_length_gets_the_smallest_bucket_that_holds_it():
    assert [bucket_for(length) for length in (1, 256, 257, BUCKETS[-1], BUCKETS[-1] + 1)] == [256, 256, 512, 1536, None]


def test_padding_to_static_shapes_changes_nothing(backbone, engine_on, core):
    engine = engine_on("npu")
    static, dynamic = engine.stage(backbone), engine_on("cpu", "fp32").stage(backbone)
    for lengths in [1], [8], [9], [5, 14, 2], [32], [33], [7]:
        assert error(static(*packed(*lengths)), dynamic(*packed(*lengths))) < decoders.CLOSE, lengths
    assert [call.graph.input(0).shape[0] for call in core.compiled] == [8, 32]  # once each, and 33 on the CPU
    assert not kinds(core.compiled[0].graph) & {"Sin", "Cos"}
    assert engine.devices == {"backbone": "NPU"}

    warm = engine_on("npu")
    assert torch.equal(warm.stage(backbone)(*packed(9)), static(*packed(9)))
    assert engine.compile_s > warm.compile_s == 0


@pytest.mark.parametrize(("precision", "integers", "most"), [("int8", {"i8"}, 4e-2), ("int4", {"i4", "i8"}, 0.5)])
def test_the_npu_gets_integers_with_no_zero_point(backbone, engine_on, core, precision, integers, most):
    assert 1e-4 < error(engine_on("npu", precision).stage(backbone)(*packed(20)), backbone.module()(*packed(20))) < most
    constants = [node for node in core.compiled[0].graph.get_ops() if node.get_type_name() == "Constant"]
    assert {node.get_element_type().get_type_name() for node in constants} & {"i4", "u4", "i8", "u8"} == integers


@pytest.mark.parametrize("device", ["gpu", "npu"])
def test_a_stage_that_the_device_refuses_runs_on_the_cpu(backbone, engine_on, core, warnings, device):
    core.refuses, engine = lambda graph: True, engine_on(device)
    stage = engine.stage(backbone)
    for length in 5, 20:
        assert error(stage(*packed(length)), backbone.module()(*packed(length))) < decoders.CLOSE
    assert engine.devices == {"backbone": "CPU"}
    assert len(core.compiled) == len(warnings) == 1
    assert f"backbone runs on the CPU, as the {device.upper()} refused it" in warnings[0]


def test_a_gpu_decoder_gets_its_angles_from_the_cpu_and_can_fork(engine_on, core):
    context = engine_on("gpu").decoder(decoders.SPEC).open(3, 40)
    decoders.fed(context, decoders.X[:, :38], [37, 1])
    ours = decoders.fed(context.fork([2, 0]), decoders.X[[2, 0], 38:], 1)
    assert error(ours, decoders.uncached(decoders.X)[[2, 0], 38:]) < decoders.CLOSE
    (call,) = core.compiled
    assert not kinds(call.graph) & {"Sin", "Cos"}
    # The plugin refuses to copy a cache that it has compressed.
    assert call.settings["INFERENCE_PRECISION_HINT"] == call.settings["KV_CACHE_PRECISION"] == "f16"


def test_a_lora_on_the_gpu_equals_merged_weights(spec, engine_on):
    engine, merged = engine_on("gpu"), Network()
    stage, down, up = engine.stage(spec), noise("a", (4, 256)), noise("b", (256, 4))
    assert error(stage(X), merged(X)) < 2e-6
    engine.set_lora({"first": (down, up, 0.5)})
    merged.first.weight += 0.5 * up @ down
    assert error(stage(X), merged(X)) < 1e-5


def test_each_device_keeps_its_own_blob_and_a_new_driver_converts_nothing(spec, engine_on, core, tmp_path):
    def compiles(device):
        (engine := engine_on(device, "fp32")).stage(replace(spec, module=None))
        return engine.compile_s > 0

    for device in ("cpu", "gpu"):  # only the CPU's conversion has its convolutions rewritten
        engine_on(device, "fp32").stage(spec)
    assert [compiles("gpu"), compiles("cpu")] == [False, False]
    core.driver += 1
    assert compiles("gpu")
    assert sorted(blob.parent.stem for blob in tmp_path.rglob("*.blob")) == ["CPU-f32-any", "GPU-f32-any"]


def test_what_a_device_cannot_do_is_refused_in_a_sentence(engine_on, core):
    with pytest.raises(InputError, match="fixed shapes") as graph:
        engine_on("npu").graph(GraphSpec("voice", Path("voice.onnx")))
    core.available_devices.remove("GPU")
    with pytest.raises(StudioError, match="finds no GPU") as absent:
        engine_on("gpu")
    assert is_one_sentence(graph.value)
    assert is_one_sentence(absent.value)


@pytest.mark.pack
@pytest.mark.parametrize(
    ("family", "device", "expected"),
    [
        (families.omnivoice, "npu", {"backbone"}),
        (families.moss_realtime, "gpu", {"backbone", "local_transformer", *(f"codec_decoder_{n}" for n in "1234")}),
    ],
)
def test_a_family_on_a_device_matches_torch(family, device, expected, engine_on, pack_root, compiled, tmp_path):
    run, engine = partial(family, pack_root), engine_on(device)
    theirs = run(engine_for("torch", "fp32", compiled))
    assert max(error(ours, theirs[network]) for network, ours in run(engine).items()) < 1e-4
    assert {name for name, where in engine.devices.items() if where != "CPU"} == expected
    tables = [kinds(RealCore().read_model(file)) for file in tmp_path.rglob("tables.xml")]
    assert tables
    assert not any("MatMul" in table for table in tables)  # the CPU is left with no layer of theirs


@pytest.mark.pack
def test_moss_whose_makers_avoid_fp16_does_not_compute_in_it_at_int8(pack_root):
    specs, folder = [], pack_root(families.MOSS) / "OpenMOSS-Team"
    LanguageModel(folder / "MOSS-TTS-Realtime", engine := SimpleNamespace(decoder=specs.append))
    Codec(folder / "MOSS-Audio-Tokenizer", engine)
    placements = [place_stage(one, Plan("openvino", "gpu", "int8"), cpu_has_bf16=False) for one in specs]
    assert not card_named("moss-realtime").fp16
    assert {(one.device, one.arithmetic) for one in placements} == {("GPU", "f32")}
    assert [one.form.weights for one in placements].count("int8") == 3


def test_only_the_marked_part_of_a_graph_computes_in_bf16():
    specs = GraphSpec("encoder", Path()), GraphSpec("vocoder", Path(), numerics=Numerics.HALF)
    placements = [place_stage(spec, Plan("openvino", "cpu", "bf16"), cpu_has_bf16=True) for spec in specs]
    assert [placement.arithmetic for placement in placements] == ["f32", "bf16"]


def test_a_stage_keeps_few_kernels():
    placement = place_stage(PLAIN, Plan("openvino", "cpu", "int8"), cpu_has_bf16=True)
    assert placement.settings()["CPU_RUNTIME_CACHE_CAPACITY"] == 128
