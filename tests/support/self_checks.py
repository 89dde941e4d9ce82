"""Running a family's self-check in this process, also on the paths that only large weights or other CPUs take."""

from contextlib import contextmanager
from functools import partial

import pytest

from studio.catalog.cards import card_named
from studio.core.clips import ReferenceClips
from studio.core.plan import Plan
from studio.engines.environment import VNNI_VARIABLE
from studio.engines.openvino import engine, fast_convolution, int8_matmul, placement
from studio.workers.channel import LoadRequest, RunRequest
from studio.workers.main import _load_pipeline
from studio.workers.self_check import SelfCheck
from tests.support.helpers import engine_for, tone

INT8, FP32 = Plan("openvino", "cpu", "int8"), Plan("torch", "cpu", "fp32")
on_each_kind_of_cpu = pytest.mark.parametrize("is_recent", [False, True], ids=["avx2", "vnni-and-bf16"])


def self_check(root, model, new_engine, report=lambda progress: None, plan=FP32):
    card = card_named(model)
    given = (
        {} if model.startswith("ace-step") else {"text": "Hi.", "ref_audio": "clip", "ref_text": "Some words are said."}
    )
    options, sound = card.options(card.tasks[0]).parse(given | {"seed": 1}).trial()
    load = partial(_load_pipeline, LoadRequest(model, card.family, card.folder(root), plan, root))
    trial = RunRequest(options, sound or ReferenceClips({"clip": tone(4, channels=1)}), raw=False)
    return SelfCheck(load, new_engine, plan, {}, report, lambda running: None).run(trial)


@contextmanager
def int8_as_at_full_size(cache, is_recent):
    """Give a maker of OpenVINO engines with every threshold of size lowered, as on a CPU with or without VNNI and bf16.

    A CPU that lacks an instruction runs the same graph with the same settings, on the kernels that it has.
    """

    def new_engine():
        engine = engine_for("openvino", "int8", cache)
        engine._cpu_has_bf16 = is_recent
        return engine

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(VNNI_VARIABLE, str(int(is_recent)))
        patch.setattr(int8_matmul, "MIN_WEIGHTS", 0)
        patch.setattr(int8_matmul, "ROTATION_BLOCK", 32)
        patch.setattr(fast_convolution, "MIN_FILTER_SIZE", 0)
        patch.setattr(engine, "MIN_DROPPED_WEIGHT_BYTES", 0)
        patch.setattr(placement, "ACTIVATION_GROUP_SIZE", 32)
        yield new_engine


def check_int8_as_at_full_size(root, model, cache, is_recent):
    with int8_as_at_full_size(cache, is_recent) as new_engine:
        verdict = self_check(root, model, new_engine, plan=INT8)
    assert verdict.fault is None, f"{verdict}\n{verdict.cause}"
    return verdict.distances


def has_integer_products(cache, stage, is_recent):
    """Return whether the stage was converted for this kind of CPU with products that multiply in int8."""
    form = "int8-tables-rotated-vnni" if is_recent else "int8-rotated"
    (xml,) = cache.glob(f"model/{stage}.{form}.*/model.xml")
    return 'type="FakeQuantize"' in xml.read_text(encoding="utf-8")
