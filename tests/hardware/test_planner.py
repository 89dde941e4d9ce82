import json
import runpy
from contextlib import closing
from itertools import product
from types import SimpleNamespace

import pytest

from studio.app.services import Services
from studio.catalog.cards import all_cards, card_named
from studio.core.errors import InputError
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.hardware import probe
from studio.hardware.machine import CudaGpu, IntelGpu, Machine, this_machine
from studio.hardware.planner import PlanPreference, choose_plan, memory_warning
from studio.hardware.probe import openvino_devices
from studio.hardware.ranking import rank_plans
from studio.hardware.verdicts import SelfCheckVerdict
from tests.support.helpers import is_one_sentence


def machine(gib=32, *cards, **facts):
    cuda = [CudaGpu(name=name, memory_gb=size * 1.074, capability=capability) for name, size, capability in cards]
    return Machine(**{"cpu": "A CPU", "cores": 8, "memory_gb": gib * 1.074, "openvino": True, "cuda": cuda} | facts)


UHD = IntelGpu(name="Intel(R) UHD Graphics (iGPU)")
MACHINES = {
    "RTX 4090": machine(64, ("GeForce RTX 4090", 24, 8.9)),
    "two cards": machine(64, ("GeForce GTX 1060", 6, 6.1), ("GeForce RTX 3090", 24, 8.6)),
    "RTX 2070": machine(32, ("GeForce RTX 2070", 8, 7.5)),
    "GTX 1660": machine(16, ("GeForce GTX 1660", 6, 7.5)),
    "RTX 4060 laptop": machine(16, ("GeForce RTX 4060 Laptop GPU", 8, 8.9), intel_gpus=[UHD]),
    "Core Ultra": machine(16, intel_gpus=[IntelGpu(name="Intel(R) Arc(TM) 140V GPU")], intel_npu="Intel(R) AI Boost"),
    "Core Ultra, 32 GB": machine(32, intel_gpus=[IntelGpu(name="Intel(R) Arc(TM) 140V GPU")]),
    "Arc card": machine(32, intel_gpus=[UHD, IntelGpu(name="Intel(R) Arc(TM) A770", device="gpu.1", memory_gb=17)]),
    "M1, 8 GB": machine(8, mlx=True, apple_gpu="Apple M1"),
    "M3 Max": machine(48, mlx=True, apple_gpu="Apple M3 Max"),
    "AMD desktop": machine(32, cpu_bf16=True),
    "old laptop": machine(7.6, cores=2, intel_gpus=[UHD]),
    "6 GB laptop": machine(6.6),
    "no OpenVINO": machine(32, openvino=False, nvidia_driver=True),
}
MODELS = ("ace-step", "omnivoice", "gpt-sovits", "moss-realtime")
CPU, CUDA, MLX, ARC = "openvino cpu int8", "torch cuda bf16", "mlx gpu int8", "openvino gpu int8"


def short(plan):
    return f"{plan.engine} {plan.device} {plan.precision}"


@pytest.mark.parametrize(
    ("name", "plans", "why"),
    [
        ("RTX 4090", [CUDA] * 4, "fastest chip"),
        ("two cards", ["torch cuda:1 bf16"] * 4, "RTX 3090"),
        ("RTX 2070", [CPU, "torch cuda fp16", "torch cuda fp16", CPU], "has room for 8.6 GB"),
        ("GTX 1660", [CPU, "torch cuda fp32", "torch cuda fp32", CPU], "GTX 1660 has room for 6.4 GB"),
        ("RTX 4060 laptop", [CUDA] * 4, "RTX 4060"),
        ("Core Ultra", [ARC] * 4, "140V"),
        ("Arc card", ["openvino gpu.1 int8"] * 4, "A770"),
        ("M1, 8 GB", [MLX] * 4, "Apple M1"),
        ("M3 Max", [MLX] * 4, "Apple M3 Max"),
        ("AMD desktop", [CPU] * 4, "No NVIDIA card"),
        ("old laptop", [CPU] * 4, "unlikely to be faster than the CPU"),
        ("6 GB laptop", ["openvino cpu int4", CPU, CPU, "openvino cpu int4"], "least memory"),
        ("no OpenVINO", ["torch cpu fp32"] * 4, "this build of PyTorch cannot use it"),
    ],
)
def test_each_machines_plans(name, plans, why):
    chosen = [choose_plan(MACHINES[name], card_named(model), PlanPreference()) for model in MODELS]
    assert list(map(short, chosen)) == plans
    assert why in chosen[0].reason
    if MACHINES[name].openvino:
        assert short(choose_plan(MACHINES[name], card_named("piper"), PlanPreference())).startswith("openvino cpu")


def test_every_plan_has_a_memory_need_and_a_reason_and_can_be_named():
    for computer, card in product(MACHINES.values(), all_cards().values()):
        for one in rank_plans(computer, card):
            assert one.needs_gb > 0
            assert one.obstacle or one.plan.reason
            assert (
                choose_plan(computer, card, PlanPreference(one.plan.engine, one.plan.device, one.plan.precision))
                == one.plan
            )


@pytest.mark.parametrize(
    ("name", "model", "preference", "plan"),
    [
        ("GTX 1660", "ace-step", PlanPreference(device="CUDA:0"), "torch cuda fp16"),
        ("old laptop", "ace-step", PlanPreference(device="gpu"), "openvino gpu int4"),
        ("Core Ultra", "omnivoice", PlanPreference(device="npu"), "openvino npu int8"),
        ("M3 Max", "gpt-sovits", PlanPreference(precision="int4"), "mlx gpu int4"),
        ("M3 Max", "omnivoice", PlanPreference(device="cpu"), CPU),
        ("M3 Max", "omnivoice", PlanPreference("mlx", "cpu"), "mlx cpu int8"),
        ("AMD desktop", "ace-step", PlanPreference(precision="fp32"), "openvino cpu fp32"),
        ("AMD desktop", "ace-step", PlanPreference("torch"), "torch cpu bf16"),
        ("Arc card", "ace-step", PlanPreference("torch"), "torch cpu fp32"),
    ],
)
def test_a_wish_is_granted(name, model, preference, plan):
    chosen = choose_plan(MACHINES[name], card_named(model), preference)
    assert short(chosen) == plan
    assert chosen.reason.startswith("You asked for ")
    assert "--" not in chosen.reason


@pytest.mark.parametrize(
    ("model", "preference", "way_out"),
    [
        ("ace-step", PlanPreference(device="cuda"), "use --device cpu"),
        ("ace-step", PlanPreference("mlx"), "use --engine openvino or torch"),
        ("ace-step", PlanPreference("torch", precision="int8"), "use --precision fp32 or bf16"),
        ("ace-step", PlanPreference("openvino", precision="bf16"), "use --precision int8, fp32 or int4"),
        ("piper", PlanPreference("torch"), "use --engine openvino"),
        ("piper", PlanPreference(precision="int8"), "use --precision fp32"),
    ],
)
def test_what_cannot_be_had_is_refused_never_swapped(model, preference, way_out):
    with pytest.raises(InputError, match=way_out) as refusal:
        choose_plan(machine(), card_named(model), preference)
    assert is_one_sentence(refusal.value)
    assert "--" not in refusal.value.ui_message


def test_an_npu_is_refused_to_a_model_that_has_no_stage_for_it():
    with pytest.raises(InputError, match="use --device gpu or cpu"):
        choose_plan(MACHINES["Core Ultra"], card_named("ace-step"), PlanPreference(device="npu"))


def steps_down(name, preference, model="omnivoice"):
    failed = {}
    while (plan := choose_plan(MACHINES[name], card_named(model), preference, failed)) not in failed:
        failed[plan] = SelfCheckVerdict(fault="crash")
    return list(map(short, failed))


def test_a_failure_steps_down_by_precision_then_device_then_engine():
    on_the_cpu = [CPU, "openvino cpu fp32", "torch cpu fp32"]
    discrete = [f"openvino gpu.1 {precision}" for precision in ("int8", "fp16", "fp32")]
    assert steps_down("Arc card", PlanPreference())[:6] == [*discrete, *on_the_cpu]
    assert steps_down("RTX 4090", PlanPreference())[:5] == [CUDA, "torch cuda fp32", *on_the_cpu]
    assert steps_down("old laptop", PlanPreference(), "ace-step") == [CPU, "openvino cpu int4", "torch cpu fp32"]
    assert steps_down("RTX 4090", PlanPreference(device="cuda")) == [CUDA, "torch cuda fp32"]


def test_int8_on_the_cpu_comes_before_float32_on_integrated_graphics():
    assert steps_down("Core Ultra", PlanPreference())[:4] == [ARC, "openvino gpu fp16", CPU, "openvino gpu fp32"]
    assert steps_down("Core Ultra, 32 GB", PlanPreference(), "moss-realtime")[:3] == [ARC, CPU, "openvino gpu fp32"]


def test_a_job_that_will_not_fit_is_offered_a_smaller_precision_or_a_shorter_length():
    card = card_named("ace-step")
    candidates, plan = rank_plans(MACHINES["old laptop"], card), Plan("openvino", "cpu", "int8")
    assert memory_warning(candidates, card, plan, 60) is None
    warning = memory_warning(candidates, card, plan, 240)
    assert "--precision int4 fits, and up to 2 min" in warning
    assert is_one_sentence(warning)


def test_four_minutes_fit_on_a_card_of_8_gb():
    card = card_named("ace-step")
    assert (
        memory_warning(rank_plans(MACHINES["RTX 4060 laptop"], card), card, Plan("torch", "cuda", "bf16"), 240) is None
    )


@pytest.mark.parametrize("card_gib", [6, 5.64])  # as Windows and Linux report it
def test_a_card_of_6_gb_gets_the_songs_that_fit_on_it(card_gib, tmp_path, monkeypatch):
    computer = machine(32, ("GeForce RTX 4050 Laptop GPU", card_gib, 8.9))
    monkeypatch.setattr("studio.hardware.planner.this_machine", lambda: computer)
    with closing(Services(Paths(tmp_path, tmp_path), PlanPreference())) as services:
        orders = [
            services.resolver.resolve(Recipe("music", "ace-step", {"tags": "folk", "duration": length}))
            for length in (30, 120, 240)
        ]
        assert [short(resolved.plan) for resolved in orders] == [CUDA, CUDA, CPU]
        assert [services.models.planner.memory_warning(one.card, one.plan, one.options) for one in orders] == [None] * 3
    assert "bf16 needs 7.5" in orders[-1].plan.reason


def test_whisper_uses_a_graphics_card():
    assert short(choose_plan(MACHINES["RTX 4090"], card_named("whisper"), PlanPreference())) == "torch cuda bf16"


def test_the_probe_finds_this_computer():
    assert this_machine().openvino
    assert f"{this_machine().cores} cores" in str(this_machine())


def amd_card(name, architecture, gb, is_integrated=0):
    """Return the properties that a ROCm build of torch gives, whose major and minor are those of the architecture."""
    facts = {"major": int(architecture[3:5]), "minor": int(architecture[5]), "total_memory": gb * 2**30}
    return SimpleNamespace(name=name, gcnArchName=architecture, is_integrated=is_integrated, **facts)


RYZEN_GRAPHICS = amd_card("AMD Radeon Graphics", "gfx1036", 30, is_integrated=1)


@pytest.mark.parametrize(
    ("cards", "plan"),
    [
        ([RYZEN_GRAPHICS, amd_card("AMD Radeon RX 7800 XT", "gfx1101", 16)], "torch cuda:1 bf16"),
        ([amd_card("AMD Radeon RX 6800", "gfx1030", 16)], "torch cuda fp16"),
        ([RYZEN_GRAPHICS], CPU),
    ],
)
def test_a_rocm_build_of_torch_brings_its_cards_into_use(cards, plan, tmp_path, monkeypatch, capsys):
    (tmp_path / "version.py").write_text("hip, cuda = '7.2.1', None")
    specs = {"torch": SimpleNamespace(origin=str(tmp_path / "__init__.py"))}
    monkeypatch.setattr("importlib.util.find_spec", specs.get)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", cards.__len__)
    monkeypatch.setattr("torch.cuda.get_device_properties", cards.__getitem__)
    runpy.run_path(probe.__file__, run_name="__main__")
    facts = {name: value for line in capsys.readouterr().out.splitlines() for name, value in json.loads(line).items()}
    assert short(choose_plan(machine(**facts), card_named("omnivoice"), PlanPreference())) == plan


def test_the_probe_asks_for_a_driver_that_its_device_does_not_list(monkeypatch):
    facts = {"FULL_DEVICE_NAME": "Intel", "OPTIMIZATION_CAPABILITIES": [], "SUPPORTED_PROPERTIES": {}, "DEVICE_TYPE": 0}
    facts["GPU_DRIVER_VERSION"] = "25.1"

    def get_property(_device, name):
        if name not in facts:
            raise RuntimeError(f"Unsupported metric key {name}")
        return facts[name]

    core = SimpleNamespace(available_devices=["CPU", "GPU.0", "NPU"], get_property=get_property)
    monkeypatch.setattr("openvino.Core", lambda: core)
    assert openvino_devices()["drivers"] == {"Intel GPU.0": "25.1"}
