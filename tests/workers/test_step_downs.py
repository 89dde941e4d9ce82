"""These tests check which stage steps down, to what, and for how long, on a three-layer model in this process."""

import json
import time
from contextlib import closing
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from torch import nn

from studio.app.services import Services
from studio.catalog.cards import card_named
from studio.core.errors import StudioError
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.diagnostics.doctor import collect_report, format_report
from studio.engines.base import MlxPort, Numerics, Spec
from studio.engines.cache import fingerprint
from studio.engines.fallbacks import MixedEngine, list_fallbacks, stage_plan
from studio.engines.torch.engine import TorchEngine
from studio.hardware import machine as hardware
from studio.hardware import verdict_store
from studio.hardware.planner import Planner, PlanPreference
from studio.hardware.verdicts import SelfCheckVerdict
from studio.jobs.loading import ModelLoader
from studio.jobs.queue import Job
from studio.workers import main
from studio.workers.worker import Worker
from tests.support.checkpoint import noise
from tests.support.helpers import error, is_one_sentence

CARD, X = card_named("ace-step"), noise("x", (5, 8))
INT8, FP32, TORCH = Plan("openvino", "cpu", "int8"), Plan("openvino", "cpu", "fp32"), Plan("torch", "cpu", "fp32")
PC = hardware.Machine(cpu="A CPU", cores=2, memory_gb=32, openvino=True)
MAC = PC.model_copy(update={"mlx": True, "apple_gpu": "Apple M3"})
LONG_CAUSE = (
    "Exception from src/inference/src/cpp/infer_request.cpp:224:\n"
    "Exception from src/plugins/intel_cpu/src/node.cpp:795:\n"
    "[cpu]reshape: the shape of input data (17.2560.1.1) conflicts with the reshape pattern (-1.2048.2560)\n"
)


def layer():
    module = nn.Sequential(nn.Linear(8, 8, bias=False)).requires_grad_(False)
    module[0].weight.copy_(noise("weight", (8, 8)))
    return module


def spec(name, numerics, **traits):
    return Spec(name, layer, lambda: (X,), [(-1, 8)], [], numerics, **traits)


SPECS = {
    "encoder": spec("encoder", Numerics.EXACT),
    "dit": spec("dit", Numerics.QUANTISED, mlx_port=MlxPort("", None), lora_targets=["0"]),
    "decoder": spec("decoder", Numerics.HALF),
    "vocoder": spec("vocoder", Numerics.HALF, gives_waveform=True),
}


class Pipeline:
    def __init__(self, _request, engine):
        self.stages = [engine.stage(one) for one in SPECS.values()]

    def run(self, *_):
        x = X
        for stage in self.stages:
            x = stage(x)
        yield x


class Faulty(TorchEngine):
    """`faults` has, by stage and by where it runs, an error to raise or the share by which its output is too large."""

    def __init__(self, faults, plan, **_):
        super().__init__(TORCH)
        self.faults, self.plan = faults, plan

    def stage(self, spec):
        stage, own = super().stage(spec), stage_plan(self.plan, spec)
        fault = self.faults.get(f"{spec.name} {own.engine} {own.device} {own.precision}", 0)
        return Mock(side_effect=fault) if isinstance(fault, Exception) else lambda x: stage(x) * (1 + fault)


@pytest.fixture
def start(tmp_path, models, monkeypatch):
    monkeypatch.setattr(hardware, "_probe_machine", lambda: PC)
    return lambda **preference: closing(Services(Paths(tmp_path / "home", models), PlanPreference(**preference)))


@pytest.fixture
def load(start, monkeypatch):
    """Start a studio and loads the model. Give its plan, its stages' own plans, the warnings and the checks made."""
    monkeypatch.setattr(main, "_load_pipeline", Pipeline)
    monkeypatch.setattr(Worker, "load", Mock(return_value=0))

    def loaded(faults, **preference):
        checks = []

        def check(worker, trial, _):
            checks.append(worker.request.plan)
            return main.WorkerServer(Mock())._check(worker.request, trial).verdict

        monkeypatch.setattr(main, "make_engine", partial(Faulty, faults))
        monkeypatch.setattr(Worker, "check", check)
        with start(**preference) as services:
            resolved, job = services.resolver.resolve(Recipe("music", None, {"tags": "folk"})), Job("music", "", print)
            job.warnings = services.resolver.warnings(resolved)
            with ModelLoader(services.models).load(resolved, job, job.report) as ready:
                stages = ready.worker.request.stage_plans
                return SimpleNamespace(
                    plan=ready.resolved.plan, stages=stages, warnings=job.warnings, checks=len(checks)
                )

    return loaded


@pytest.mark.parametrize(
    ("precision", "where", "passes", "fails"),
    [
        ("int8", "dit openvino cpu int8", 0.14, 0.16),
        ("int4", "dit openvino cpu int4", 0.44, 0.46),
        ("int4", "decoder openvino cpu bf16", 0.14, 0.16),
        ("int4", "vocoder openvino cpu bf16", 0.04, 0.06),
        ("int4", "encoder openvino cpu fp32", 0.01, 0.03),
    ],
)
def test_each_kind_of_stage_has_its_own_bound(monkeypatch, precision, where, passes, fails):
    monkeypatch.setattr(main, "_load_pipeline", Pipeline)
    request = main.LoadRequest(CARD.id, CARD.family, None, Plan("openvino", "cpu", precision), None)
    for distance, fault in ((passes, None), (fails, "diverged")):
        monkeypatch.setattr(main, "make_engine", partial(Faulty, {where: distance}))
        verdict = main.WorkerServer(Mock())._check(request, Mock()).verdict
        assert (verdict.fault, verdict.stage) == (fault, where.split()[0])


@pytest.mark.parametrize("fault", [0.2, float("nan"), RuntimeError("The driver refuses")])
def test_a_stage_steps_down_alone_and_that_is_told_once_and_remembered(load, start, fault):
    first, later = (load({"dit openvino cpu int8": fault}) for _ in range(2))
    assert (first.plan, first.stages, len(first.warnings)) == (INT8, {"dit": FP32}, 1)
    assert (later.plan, later.stages, later.warnings, later.checks) == (INT8, {"dit": FP32}, [], 0)
    with start() as services:
        for text in (
            first.warnings[0],
            services.models.plan(CARD).reason,
            format_report(collect_report(services.models, services.paths)),
        ):
            assert "self-check (dit" in text
            assert f"so that stage runs on {FP32}" in text


def test_several_stages_step_down_each_as_far_as_it_must(load):
    faults = {"vocoder openvino cpu bf16": 0.1, "vocoder openvino cpu fp32": 0.1, "dit openvino cpu int8": 1}
    loaded = load(faults)
    assert (loaded.plan, loaded.stages, len(loaded.warnings)) == (INT8, {"dit": FP32, "vocoder": TORCH}, 1)


def test_the_plan_gives_way_when_its_largest_stage_has_nowhere_to_go(load):
    loaded = load({f"dit openvino cpu {precision}": 1 for precision in ("int8", "fp32", "int4")})
    assert (loaded.plan, loaded.stages) == (TORCH, {})


def test_a_stage_does_not_step_down_into_memory_that_is_not_there(load, monkeypatch):
    monkeypatch.setattr(Planner, "spare_gb", lambda *_: 0)
    loaded = load({"dit openvino cpu int8": 1})
    assert (loaded.plan != INT8, loaded.stages) == (True, {})


@pytest.mark.parametrize("checked_before", [False, True])
def test_a_named_precision_is_never_swapped_for_a_stage(load, checked_before):
    faults = {"dit openvino cpu int8": 0.2}
    if checked_before:
        load(faults)
    for named in (load(faults, precision="int8"), load(faults, precision="int8")):
        assert (named.plan, named.stages) == (INT8, {})
        (warning,) = named.warnings
        assert "because you named it" in warning
    assert load(faults).stages == load(faults, engine="openvino").stages == {"dit": FP32}


def test_a_remembered_choice_is_never_swapped_for_a_stage(load, start):
    with start() as services:
        services.models.planner.save_preference(CARD, PlanPreference("openvino", "cpu", "int8"))
    with pytest.raises(StudioError, match=r"gave NaN in its self-check \(encoder\)") as refusal:
        load({"encoder openvino cpu fp32": float("nan")})
    assert is_one_sentence(refusal.value)


def test_a_stage_that_int8_never_quantised_steps_down_though_int8_is_named(load):
    assert load({"vocoder openvino cpu bf16": 0.1}, precision="int8").stages == {"vocoder": FP32}


@pytest.mark.parametrize("fault", [1, NotImplementedError("Output channels > 65536 not supported at the MPS device")])
def test_a_stage_that_fails_on_mps_moves_to_the_cpu_and_mlx_stays(load, monkeypatch, fault):
    monkeypatch.setattr(hardware, "_probe_machine", lambda: MAC)
    loaded = load({"vocoder torch gpu fp32": fault})
    assert (loaded.plan, loaded.stages) == (Plan("mlx", "gpu", "int8"), {"vocoder": TORCH})


@pytest.mark.parametrize(
    ("plan", "stage", "expected"),
    [
        ("openvino gpu int4", "dit", ["openvino gpu int8", "openvino cpu int8", "openvino cpu fp32"]),
        ("openvino gpu int8", "vocoder", ["openvino cpu fp32", "torch cpu fp32"]),
        ("mlx gpu int4", "dit", ["mlx gpu int8", "mlx gpu fp32"]),
        ("torch cuda bf16", "vocoder", ["torch cuda fp32"]),
        ("torch cuda bf16", "encoder", []),
    ],
)
def test_the_order_of_a_stages_fallbacks(plan, stage, expected):
    fallbacks = list_fallbacks(Plan(*plan.split()), SPECS[stage])
    assert [one.plan for one in fallbacks] == [Plan(*one.split()) for one in expected]


@pytest.mark.parametrize("fallback", [TORCH, Plan("other", "cpu", "fp32")])
def test_a_stage_that_stepped_down_takes_16_bit_inputs_and_its_lora(fallback):
    engine = MixedEngine(Plan("torch", "cpu", "bf16"), {"dit": fallback}, TorchEngine)
    stage, others, merged = engine.stage(SPECS["dit"]), engine.stage(SPECS["vocoder"]), layer()
    down, up = noise("a", (2, 8)), noise("b", (8, 2))
    engine.set_lora({"0": (down, up, 1.0)})
    merged[0].weight += up @ down
    assert (x := others(X)).dtype == torch.bfloat16
    assert error(stage(x), merged(x.float())) < 1e-6


def test_the_doctor_has_an_errors_whole_cause(load, start):
    loaded = load({"dit openvino cpu int8": RuntimeError(LONG_CAUSE)})
    assert "conflicts with the reshape pattern (-1.2048.2560)" in loaded.warnings[0]
    with start() as services:
        text = format_report(collect_report(services.models, services.paths))
    assert all(line in text for line in LONG_CAUSE.splitlines())


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_crash_holds_until_the_next_start_and_a_second_in_a_row_for_a_week(start, monkeypatch, fault):
    def plan_after(verdict=None):
        with start() as services:
            if verdict:
                services.models.planner.record(CARD, INT8, verdict)
                services.models.planner.mark_reported(CARD, INT8)
                assert (services.models.plan(CARD) == INT8) == (not verdict.fault)
        with start() as services:
            return services.models.plan(CARD)

    crash = SelfCheckVerdict(fault=fault, told=False)
    assert [plan_after(verdict) for verdict in (crash, SelfCheckVerdict(), crash, crash)] == [INT8, INT8, INT8, FP32]
    monkeypatch.setattr(verdict_store, "time", Mock(time=Mock(return_value=time.time() + 8 * 24 * 3600)))
    assert plan_after() == INT8


def test_a_failure_that_the_first_release_stored_is_checked_again(start, tmp_path, models):
    stats = [CARD.path(models, file).stat() for file in CARD.files if CARD.path(models, file).exists()]
    files, machine = [(one.st_size, one.st_mtime_ns) for one in stats], PC.model_dump(exclude={"memory_gb", "cores"})
    record = {
        "circumstances": fingerprint([], files, hardware.installed_versions(), machine),
        "plan": {"engine": "openvino", "device": "cpu", "precision": "int8", "reason": ""},
        "verdict": {"fault": "error", "cause": "RuntimeError: Exception from src/inference"},
    }
    (folder := tmp_path / "home" / "compiled" / CARD.id).mkdir(parents=True)
    (folder / "check-openvino-cpu-int8.json").write_text(json.dumps(record))
    with start() as services:
        assert services.models.plan(CARD) == INT8


@pytest.mark.parametrize("change", ["code", "switch"])
def test_a_verdict_lapses_when_the_engines_code_or_path_changes(start, monkeypatch, change):
    monkeypatch.setenv("TONEWRIGHT_VNNI", "0")
    with start() as services:
        services.models.planner.record(CARD, INT8, SelfCheckVerdict(fault="error"))
        assert services.models.plan(CARD) != INT8
        if change == "code":
            monkeypatch.setattr(verdict_store, "_code_fingerprint", lambda family: "fixed")
        else:
            monkeypatch.setenv("TONEWRIGHT_VNNI", "1")
        assert services.models.plan(CARD) == INT8


@pytest.mark.parametrize("pattern", verdict_store.CHECKED_CODE)
def test_every_pattern_of_the_code_fingerprint_finds_files(pattern):
    assert list(verdict_store.PACKAGE.glob(pattern.format(family=CARD.family)))
