import json
import subprocess
import sys

import pytest

from studio.catalog.cards import all_cards
from studio.diagnostics.memory_meter import MemoryMeter
from tests.support.helpers import is_one_sentence, results, tonewright, wait_until


def test_it_times_a_cold_start_a_warm_one_and_loaded_takes_and_keeps_only_the_timings(home, real_models, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(real_models))
    (found,) = results(tonewright("bench", "piper", "--runs", 2, "--json"))
    assert (found["model"], found["engine"], found["runs"], found["warm"]["compile_s"]) == ("piper", "openvino", 2, 0)
    assert found["cold"]["compile_s"] > 0
    assert found["real_time_factor"]["worst"] == pytest.approx(
        found["generate_s"]["worst"] / found["seconds"], abs=2e-3
    )
    assert {"hardware", "versions", "first_audio_s", "memory_gb"} <= found.keys()
    assert [path.name for path in home.rglob("*.*") if path.suffix != ".log"] == ["timings.json"]
    speeds = {model["id"]: model["speed"] for model in results(tonewright("models", "--json"))}
    assert "timed here" in speeds["piper"]


def test_a_recipe_is_timed_as_a_table_and_a_missing_model_does_not_stop_it(stocked_home, tmp_path):
    recipe = tmp_path / "short.json"
    recipe.write_text(json.dumps({"task": "music", "options": {"tags": "folk", "duration": 1, "steps": 1}}))
    done = tonewright("bench", "omnivoice", recipe, "--runs", 1, "--engine", "torch", "--precision", "fp32")
    assert (done.returncode, "--yes" in done.stderr) == (2, True)
    for words in ("Hardware:", "ace-step on PyTorch · CPU · fp32", "Cold start", "Real-time factor", "Peak memory"):
        assert words in done.stdout


@pytest.mark.parametrize("subject", ["whisper", "nothing", "absent.json"])
def test_what_cannot_be_timed_is_refused_before_anything_is(home, subject):
    done = tonewright("bench", "piper", subject)
    assert (done.returncode, done.stdout, is_one_sentence(done.stderr)) == (2, "", True)


def test_each_cards_request_is_valid():
    for card in filter(lambda card: card.tasks, all_cards().values()):
        assert card.accepts(card.tasks[0], card.bench)


def test_the_meter_counts_a_child():
    holder = "import sys; block = bytes(range(256)) * 400_000; print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        with MemoryMeter(child.pid) as meter:
            wait_until(lambda: meter.resident_gb)
    assert 0.1 < meter.private_gb <= meter.resident_gb
