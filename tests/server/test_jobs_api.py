"""Tests of `/v1/jobs`, `/health` and the code snippets in the manual."""

import os
import re
import subprocess
import sys

import httpx
import pytest

from studio.core.events import Progress
from studio.hardware.planner import PlanPreference
from studio.server.api_jobs import MAX_ACTIVE_JOBS
from tests.support.api import decoded, occupied
from tests.support.helpers import ROOT, wait_until
from tests.support.packs import Pack

SPEECH = {"task": "speak", "options": {"text": "Any recipe will do."}}
SNIPPETS = re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def api(address):
    with httpx.Client(base_url=f"http://{address}", timeout=120) as client:
        yield client


def run_job(api, recipe):
    posted = api.post("/v1/jobs", json=recipe)
    assert posted.status_code == 202, posted.text
    wait_until(lambda: api.get(posted.headers["location"]).json()["state"] not in ("queued", "running"), 240)
    return api.get(posted.headers["location"]).json()


def test_a_song_is_made_fetched_and_reworked(api, live, pack_root, monkeypatch):
    pack_root(Pack("ace-step"))
    monkeypatch.setattr(live.models, "preference", PlanPreference("torch", "cpu", "fp32"))
    song = run_job(api, {"task": "music", "model": "ace-step", "options": {"tags": "folk", "duration": 5, "steps": 2}})
    retake = run_job(api, {"task": "retake", "options": {"source": song["take"]["id"]}})
    audio = decoded(api.get(f"/v1/jobs/{retake['id']}/audio?format=flac").content)
    assert audio.seconds == pytest.approx(song["take"]["seconds"])
    assert live.takes.get(retake["take"]["id"]).parent == song["take"]["id"]
    assert api.get(f"/v1/jobs/{song['id']}/audio?format=exe").status_code == 400
    assert api.delete(f"/v1/jobs/{song['id']}").json()["state"] == "done"


def test_a_full_queue_is_busy_and_a_job_can_be_cancelled(api, live):
    with occupied(live):
        *queued, refused = (api.post("/v1/jobs", json=SPEECH) for _ in range(MAX_ACTIVE_JOBS + 1))
        assert (refused.status_code, refused.json()["error"]["code"]) == (429, "busy")
        assert api.get(f"{queued[0].headers['location']}/audio").json()["error"]["code"] == "not_ready"
        assert {api.delete(job.headers["location"]).json()["state"] for job in queued} == {"stopped"}
    assert run_job(api, SPEECH)["state"] == "done"
    assert api.get("/v1/jobs/none").status_code == 404
    assert len(api.get("/v1/jobs").json()["data"]) > MAX_ACTIVE_JOBS


@pytest.mark.parametrize(
    ("task", "option", "rest"),
    [
        ("audio2audio", "source", {"tags": "folk"}),
        ("music", "lora", {"tags": "folk"}),
        ("speak", "ref_audio", {"text": "Hi."}),
        ("speak", "user_audio", {"text": "Hi."}),
        ("speak", "gpt_weights", {"text": "Hi.", "ref_audio": "openai/whisper-base/config.json"}),  # any file inside
    ],
)
def test_a_recipe_reaches_no_file_outside(api, live, tmp_path, task, option, rest):
    (outside := tmp_path / "secret.wav").write_bytes(b"RIFF")
    for name in (outside, *(os.path.relpath(outside, root) for root in (live.paths.models, live.paths.library))):
        answer = api.post("/v1/jobs", json={"task": task, "options": rest | {option: str(name)}})
        assert answer.status_code == 400
        assert re.search("is no file|is neither|is not in", answer.json()["error"]["message"])


@pytest.mark.parametrize(("phase", "state"), [("download", "downloading"), ("convert", "compiling")])
def test_health_tells_the_waits_apart(api, live, phase, state):
    run_job(api, SPEECH)
    with occupied(live) as job:
        job.model = "ace-step"
        job.report(Progress(phase, ""))
        models = api.get("/health").json()["models"]
    assert (models["ace-step"], models["piper"]) == (state, "ready")


@pytest.mark.parametrize(("language", "snippet"), SNIPPETS, ids=range(len(SNIPPETS)))
def test_the_manuals_snippets_run(address, live, tmp_path, language, snippet):
    command = [sys.executable if language == "python" else "sh", "-c", snippet.replace("127.0.0.1:7860", address)]
    paths = {"TONEWRIGHT_HOME": str(live.paths.home), "TONEWRIGHT_MODELS": str(live.paths.models)}
    ran = subprocess.run(command, cwd=tmp_path, env=os.environ | paths, capture_output=True, text=True, timeout=240)
    assert ran.returncode == 0, ran.stderr
    assert "error" not in ran.stdout
    seconds = [decoded(file.read_bytes()).seconds for file in tmp_path.iterdir()]
    assert sum([*seconds, *map(float, re.findall(r"([\d.]+) s at", ran.stdout))]) > 1
