"""These tests cover workers that stop answering. They are real processes, with a pipeline that starts at once."""

import shutil
import threading
from contextlib import closing

import numpy as np
import psutil
import pytest
from fastapi.testclient import TestClient

from studio.app.services import Services
from studio.catalog.cards import card_named
from studio.core.errors import StoppedError, StudioError
from studio.core.events import Audio
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.server.app import create_app
from studio.workers import watchdog
from studio.workers.channel import RunRequest
from tests.support.helpers import ROOT, is_one_sentence, wait_until

pytestmark = pytest.mark.slow
PLAN = Plan("openvino", "cpu", "fp32")
MORE_THAN_A_PIPE_HOLDS = Audio(np.zeros((2, 1_000_000), np.float32), 44_100)


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    shutil.copy(ROOT / "tests" / "support" / "idle_pipeline.py", folder / "sitecustomize.py")
    with pytest.MonkeyPatch.context() as patch, closing(Services(Paths(folder, folder), PlanPreference())) as services:
        patch.setenv("PYTHONPATH", str(folder))
        patch.setattr(watchdog, "POLL_INTERVAL_S", 0.05)
        yield services


def submit(services, busy_s=0, source=None, on_event=lambda event: None):
    """Queue a job of one step that keeps the processor busy for so long. Its result is the worker's process id."""

    def work(job):
        def hear(event):
            job.report(event)
            on_event(event)

        with services.models.pool.lease(card_named("piper"), PLAN) as worker, job.interrupted_by(worker.stop):
            if not worker.ready:
                worker.load(job.report)
            worker.run(RunRequest(busy_s, source, raw=False), hear)
            return worker.pid

    return services.queue.add(Job("speak", "", work))


def result(job):
    wait_until(lambda: not job.active)
    return job.result()


def frozen_job(services, source=None):
    psutil.Process(pid := result(submit(services))).suspend()
    job = submit(services, source=source)
    wait_until(lambda: services.models.pool.stalled)
    return job, pid


@pytest.mark.parametrize("source", [None, MORE_THAN_A_PIPE_HOLDS], ids=["listening", "sending"])
def test_stop_ends_a_frozen_worker_and_the_queue_goes_on(studio, monkeypatch, source):
    monkeypatch.setattr(watchdog, "STALLED_S", 0.2)
    monkeypatch.setattr(watchdog, "MAX_IDLE_AFTER_STOP_S", 0.2)
    (stuck, pid), following = frozen_job(studio, source), submit(studio)
    threading.Thread(target=stuck.stop, daemon=True).start()  # so that a Stop which blocks fails the test
    with pytest.raises(StoppedError):
        result(stuck)
    assert result(following) != pid
    assert not psutil.pid_exists(pid)


def test_health_tells_of_a_frozen_worker_which_is_ended_in_time_without_stop(studio, monkeypatch):
    client = TestClient(create_app(studio), base_url="http://127.0.0.1:7860")
    monkeypatch.setattr(watchdog, "STALLED_S", 0.2)
    stuck, _ = frozen_job(studio)
    assert ((answer := client.get("/health")).status_code, answer.json()["status"]) == (503, "stalled")
    monkeypatch.setattr(watchdog, "MAX_IDLE_S", 0.2)
    with pytest.raises(StudioError, match="stopped responding") as failure:
        result(stuck)
    assert is_one_sentence(failure.value)
    assert ((answer := client.get("/health")).status_code, answer.json()["status"]) == (200, "ok")


def test_stop_waits_for_a_long_step_that_is_at_work_but_not_for_ever(studio, monkeypatch):
    pid = result(submit(studio))
    monkeypatch.setattr(watchdog, "MAX_IDLE_AFTER_STOP_S", 1)
    for busy_s, patience_s, survives in ((1.5, 120, True), (3600, 0.2, False)):
        monkeypatch.setattr(watchdog, "MAX_BUSY_AFTER_STOP_S", patience_s)
        job = submit(studio, busy_s)
        wait_until(lambda job=job: job.progress.phase == "speak")
        job.stop()
        with pytest.raises(StoppedError):
            result(job)
        assert psutil.pid_exists(pid) == survives


def test_after_stop_a_worker_that_waits_for_a_graphics_chip_is_given_longer(studio, monkeypatch):
    idle_pid, looks = result(submit(studio)), []
    monkeypatch.setattr(watchdog, "_read_cpu_time_s", lambda process: looks.append(process) or 0.0)
    monkeypatch.setattr(watchdog, "POLL_INTERVAL_S", 1 / 64)
    monkeypatch.setattr(watchdog, "MAX_IDLE_AFTER_STOP_S", 2 / 64)
    hung = threading.Event()
    with closing(watchdog.Watchdog(idle_pid, hung.set, lambda: True, idle_factor=watchdog.GPU_IDLE_FACTOR)):
        wait_until(hung.is_set)
    assert len(looks) == 2 * watchdog.GPU_IDLE_FACTOR


def test_a_worker_that_waits_for_a_slow_listener_has_not_hung(studio, monkeypatch):
    pid = result(submit(studio))
    monkeypatch.setattr(watchdog, "MAX_IDLE_S", 0.6)
    assert result(submit(studio, on_event=lambda event: threading.Event().wait(0.8))) == pid
