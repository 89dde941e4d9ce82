"""These tests cover the self-check, stepping down, saved preferences and the doctor."""

import errno
import json
import shutil
import subprocess
import sys
from contextlib import closing
from functools import partial
from unittest.mock import Mock

import pytest
import torch

from studio.app.services import Services
from studio.audio.encoding import read_lossless
from studio.catalog.cards import card_named
from studio.core.errors import DiskFullError, InputError, StoppedError, StudioError
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.diagnostics.doctor import collect_report, format_report
from studio.engines.base import stage_name
from studio.engines.checking import Float32Reference
from studio.engines.torch import engine
from studio.engines.torch.decoder import TorchKVCache
from studio.engines.torch.engine import TorchEngine
from studio.families.ace_step.pipeline import AceStep
from studio.hardware import machine
from studio.hardware.planner import PlanPreference
from studio.hardware.verdicts import SelfCheckVerdict
from studio.jobs.loading import ModelLoader
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.workers import main, watchdog
from studio.workers.channel import LoadRequest
from studio.workers.worker import Worker
from tests.support.helpers import ACE_STEP, ROOT, engine_for, error, is_one_sentence, tonewright
from tests.support.packs import Pack
from tests.support.self_checks import FP32, INT8, self_check

pytestmark = pytest.mark.slow
SONG = {"tags": "folk", "duration": 1, "steps": 2, "seed": 1}
CARD = card_named("ace-step")


@pytest.fixture
def start(tmp_path, models, monkeypatch):
    """Start a studio on a plain CPU, whose plan after int8 is fp32."""
    plain = machine.Machine(cpu="A CPU", cores=2, memory_gb=32, openvino=True)
    monkeypatch.setattr(machine, "_probe_machine", lambda: plain)
    return lambda **preference: closing(Services(Paths(tmp_path / "home", models), PlanPreference(**preference)))


@pytest.fixture
def fault(tmp_path, monkeypatch):
    """Give int8 a fault. Return a function that counts the times it has been tried."""

    def give(kind):
        shutil.copy(ROOT / "tests" / "support" / "faulty_engine.py", tmp_path / "sitecustomize.py")
        for name, value in {"PYTHONPATH": tmp_path, "FAULT": kind, "FAULT_LOG": tmp_path / "tries"}.items():
            monkeypatch.setenv(name, str(value))
        return lambda: len((tmp_path / "tries").read_text().split())

    return give


def song(services):
    return services.renderer.submit(services.resolver.resolve(Recipe("music", None, SONG), raw=True)).result()


@pytest.fixture(scope="module")
def right(models, tmp_path_factory):
    pipeline = AceStep(models / ACE_STEP, engine_for("torch", "fp32", tmp_path_factory.mktemp("cache")))
    *_, audio = pipeline.run(CARD.options("music").parse(SONG), raw=True)
    return audio.samples


@pytest.mark.parametrize(("kind", "told"), [("wrong", "wrong numbers"), ("crash", "crashed"), ("hang", "hung")])
def test_a_faulty_stage_steps_down_alone(start, fault, right, monkeypatch, kind, told):
    tries = fault(kind)
    monkeypatch.setattr(watchdog, "MAX_IDLE_S", 8 if kind == "hang" else 180)
    with start() as services:
        take, again = song(services), song(services)
    assert error(read_lossless(take.path).samples, right) < 1e-4
    (notice,) = take.warnings
    assert f"{told} in its self-check (dit" in notice
    assert notice.endswith("runs on OpenVINO · CPU · fp32; the rest of ACE-Step runs on OpenVINO · CPU · int8.")
    assert (take.precision, again.warnings, again.timings["compile"], tries()) == ("int8", [], 0, 1)
    with start() as services:
        assert told in format_report(collect_report(services.models, services.paths))
        assert ("The driver gives up" in format_report(collect_report(services.models, services.paths))) == (
            kind == "crash"
        )
        assert (INT8 in services.models.planner.verdicts(CARD)) == (
            kind == "wrong"
        )  # one crash or hang is not held against it
        services.models.clear_cache(CARD)
        assert told not in format_report(collect_report(services.models, services.paths))


def test_a_named_plan_with_wrong_numbers_only_warns(start, fault):
    fault("wrong")
    with start(precision="int8") as services:
        for take in (song(services), song(services)):
            assert take.precision == "int8"
            (warning,) = take.warnings
            assert "because you named it" in warning


def test_a_named_plan_with_nan_is_refused_and_nothing_is_saved(start, fault):
    fault("nan")
    with start(precision="int8") as services:
        with pytest.raises(StudioError, match="gave NaN") as refusal:
            song(services)
        assert is_one_sentence(refusal.value)
        assert not services.takes.list_newest(1)


@pytest.fixture
def load(monkeypatch):
    """Give the plan that a recipe gets and the warnings, where int8 has NaN for the trials that `fail`."""

    def loaded(services, resolved, fail, stopped=False):
        def check(worker, trial, _):
            return SelfCheckVerdict(fault="nan" if worker.request.plan == INT8 and fail(trial.options) else None)

        monkeypatch.setattr(Worker, "check", check)
        monkeypatch.setattr(Worker, "load", Mock(return_value=0, side_effect=StoppedError if stopped else None))
        with ModelLoader(services.models).load(resolved, job := Job("music", "", print), job.report) as ready:
            return ready.resolved.plan, job.warnings

    return loaded


def test_a_step_down_that_stop_cuts_short_is_told_by_the_next_job_only(start, load):
    with start() as services, pytest.raises(StoppedError):
        load(services, services.resolver.resolve(Recipe("music", None, SONG)), bool, stopped=True)
    with start() as services:
        (_, (notice,)), (_, later) = (
            load(services, services.resolver.resolve(Recipe("music", None, SONG)), bool) for _ in range(2)
        )
    assert ("int8 gave NaN" in notice, notice.endswith("now runs on OpenVINO · CPU · fp32."), later) == (True, True, [])


def test_a_fine_tune_that_overflows_rules_a_plan_out_for_itself_alone(start, load, tmp_path):
    (tmp_path / "mine.pth").write_bytes(b"weights")
    card = card_named("gpt-sovits")

    def plan_for(**weights):
        options = card.options("speak").parse({"text": "Hi.", "voice": "any", **weights})
        with start() as services:
            resolved = ResolvedRecipe(
                "speak", card, options, PlanPreference(), services.models.plan(card), raw=False, recipe={}
            )
            plan, warnings = load(services, resolved, lambda trial: trial.sovits_weights)
        return plan == INT8, len(warnings)

    mine = {"sovits_weights": str(tmp_path / "mine.pth")}
    assert [plan_for(**mine), plan_for(), plan_for(**mine)] == [(False, 1), (True, 0), (False, 0)]


def test_a_full_disk_is_no_verdict_on_a_plan(monkeypatch):
    monkeypatch.setattr(main, "make_engine", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    check = partial(main.WorkerServer(Mock())._check, LoadRequest(CARD.id, CARD.family, ROOT, INT8, ROOT), None)
    assert isinstance(main._catch_errors(check).error, DiskFullError)


def test_a_verdict_lapses_with_a_new_driver(start, monkeypatch):
    with start() as services:
        services.models.planner.record(CARD, INT8, SelfCheckVerdict(fault="crash"))
        assert services.models.plan(CARD) != INT8
        updated = machine.this_machine().model_copy(update={"drivers": {"Intel GPU": "2"}})
        monkeypatch.setattr(machine, "_probe_machine", lambda: updated)
        assert services.models.plan(CARD) == INT8


class Noting(TorchEngine):
    def __init__(self):
        super().__init__(FP32)
        self.specs = []

    def stage(self, spec):
        self.specs.append(spec)
        return super().stage(spec)

    def decoder(self, spec):
        self.specs.append(spec)
        return super().decoder(spec)


@pytest.mark.parametrize(
    ("model", "stages", "waveform"),
    [
        ("ace-step", 12, "vocoder_head"),
        ("omnivoice", 2, "codec_decoder"),
        ("gpt-sovits", 7, "vocoder"),
        ("moss-realtime", 10, "codec_decoder_4"),
    ],
)
def test_every_familys_trial_reaches_its_stages_and_finds_float32_right(check, model, stages, waveform):
    engine = Noting()
    verdict = check(model, lambda: engine, (compared := []).append)
    assert len(compared) >= len(verdict.distances) == stages
    assert (verdict.fault, verdict.distance < 1e-4) == (None, True)
    assert {stage_name(spec) for spec in engine.specs if spec.gives_waveform} == {waveform}


@pytest.mark.parametrize("model", ["omnivoice", "gpt-sovits", "moss-realtime"])  # ACE-Step's own tests have it
def test_bf16_arithmetic_is_within_the_bounds(check, model):
    """Torch emulates bf16 on a CPU that lacks it, which OpenVINO does not."""
    verdict = check(model, partial(TorchEngine, plan := Plan("torch", "cpu", "bf16")), plan=plan)
    assert (verdict.fault, verdict.distance > 1e-4) == (None, True)


class Altered(TorchEngine):
    def __init__(self, alter, compile_s=0):
        super().__init__(FP32)
        self.alter, self.compile_s = alter, compile_s

    def stage(self, spec):
        stage = super().stage(spec)
        return (lambda *inputs: stage(*self.alter(*inputs))) if spec.name == "backbone" else stage


def out_of_order(x, positions, rows, wanted):
    """Reorder the positions, which changes nothing for an input of length one."""
    return x.flip(0), positions, rows, wanted


def test_a_fault_that_a_tiny_first_input_hides_is_found(check):
    assert check("omnivoice", partial(Altered, out_of_order)).fault == "diverged"


def test_what_is_judged_is_the_model_as_it_comes_back_from_the_cache(check):
    engines = iter([Altered(lambda *inputs: inputs, compile_s=1), Altered(out_of_order)])
    assert check("omnivoice", lambda: next(engines)).fault == "diverged"


def test_a_fault_in_copying_a_cache_is_found(check, monkeypatch):
    class Forgetful(TorchKVCache):
        def copy_rows(self, *rows_and_span):
            other = super().copy_rows(*rows_and_span)
            other._buffer.normal_(0, 9)
            return other

    class Engine(TorchEngine):
        def decoder(self, spec):
            with monkeypatch.context() as patch:
                patch.setattr(engine, "TorchKVCache", Forgetful)
                return super().decoder(spec)

    assert check("moss-realtime", partial(Engine, FP32)).fault == "diverged"


def test_a_card_that_another_program_holds_is_tried_again_at_the_next_start(start, monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(main, "make_engine", full)
    load = LoadRequest(CARD.id, CARD.family, ROOT, Plan("torch", "cuda", "bf16"), ROOT)
    verdict = main.WorkerServer(Mock())._check(load, None).verdict
    with start() as services:
        services.models.planner.record(CARD, INT8, verdict)
        assert services.models.plan(CARD) != INT8
    with start() as services:
        assert services.models.plan(CARD) == INT8


def test_a_process_that_waits_for_its_busy_child_has_not_hung(monkeypatch):
    monkeypatch.setattr(watchdog, "POLL_INTERVAL_S", 0.1)
    monkeypatch.setattr(watchdog, "MAX_IDLE_S", 1.5)
    busy = "import time\nend = time.time() + 3\nwhile time.time() < end: pass"
    parent = subprocess.Popen(
        [sys.executable, "-c", f"import subprocess; subprocess.run({[sys.executable, '-c', busy]})"]
    )
    with closing(watchdog.Watchdog(parent.pid, parent.kill)):
        assert parent.wait() == 0


@pytest.fixture
def check(pack_root):
    return lambda model, *more, **named: self_check(pack_root(Pack(model)), model, *more, **named)


def test_the_reference_leaves_its_weights_as_they_are_mapped():
    module = torch.nn.Sequential(torch.nn.Embedding(9, 64), torch.nn.LayerNorm(64), torch.nn.Linear(64, 8)).bfloat16()
    output = Float32Reference(module)(torch.arange(9))
    assert {weight.dtype for weight in module.parameters()} == {torch.bfloat16}
    assert torch.equal(output, module.float()(torch.arange(9)))


def test_a_choice_is_remembered_and_flags_set_it_aside(start):
    with start() as services:
        services.models.planner.save_preference(CARD, PlanPreference(precision="int4"))
        with pytest.raises(InputError, match="--device cpu"):
            services.models.planner.save_preference(CARD, PlanPreference(device="npu"))
    with start() as services, start(engine="torch") as flagged:
        assert (services.models.plan(CARD).precision, flagged.models.plan(CARD).precision) == ("int4", "fp32")
        assert services.models.plan(card_named("omnivoice")) == INT8
        services.models.planner.save_preference(CARD, PlanPreference())
        assert services.models.plan(CARD) == INT8


def test_the_doctor_reports_each_models_plans(stocked_home):
    assert (
        "PyTorch · CPU · fp32"
        in tonewright(
            "models", "prefer", "ace-step", "--engine", "torch", "--precision", "fp32", "--device", "cpu"
        ).stdout
    )
    found = json.loads(tonewright("doctor", "--json").stdout)
    assert {"torch", "openvino"} <= found["versions"].keys()
    assert all(sum(plan["chosen"] for plan in model["plans"]) == 1 for model in found["models"])
    assert "* PyTorch · CPU · fp32" in format_report(found).partition("ace-step (downloaded)")[2].partition("\n\n")[0]
