"""These tests check that time spent asleep is left out of speed estimates, and that Windows throttles no worker."""

import ctypes
import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from studio.catalog.cards import card_named
from studio.core import clock, processes
from studio.core.events import Progress
from studio.core.plan import Plan
from studio.jobs import estimates
from studio.jobs.estimates import PhaseTimer, TimeEstimator
from tests.support.helpers import wait_until


@pytest.fixture
def computer(monkeypatch):
    """Return a fake computer whose time passes only when a test says so. Its clock ticks only while it is awake."""
    now = SimpleNamespace(wall_s=0.0, cpu_s=0.0)
    monkeypatch.setattr(clock, "time", SimpleNamespace(**vars(clock.time) | {"monotonic": lambda: now.wall_s}))
    monkeypatch.setattr(clock.time, "process_time", lambda: now.cpu_s)
    own = clock.RunningClock()
    monkeypatch.setattr(estimates, "running_clock", lambda: own)

    def sleep(seconds, cpu_s=0):
        now.wall_s, now.cpu_s = now.wall_s + seconds, now.cpu_s + cpu_s

    def run(seconds):
        for _ in range(seconds):
            sleep(1)
            own.tick()

    return SimpleNamespace(run=run, sleep=sleep)


def time_a_job(computer, during_loading=lambda: None, during_composing=lambda: None):
    countdown = PhaseTimer({"compose": 10, "decode": 5})
    countdown.note(Progress("load", ""))
    during_loading()
    countdown.note(Progress("compose", "", 0))
    computer.run(4)
    during_composing()
    countdown.note(Progress("compose", "", 0.5))
    remaining_s = countdown.remaining_s()
    computer.run(4)
    countdown.note(Progress("save", ""))
    return remaining_s, countdown.spent_s().get("compose")


def test_time_remaining_follows_the_jobs_own_speed(computer):
    countdown = PhaseTimer({"compose": 10, "decode": 5})
    countdown.note(Progress("compose", "", 0))
    assert countdown.remaining_s() == 15
    computer.run(10)
    countdown.note(Progress("compose", "", 0.25))
    computer.run(2)
    assert countdown.remaining_s() == 28 + 5


def test_a_night_asleep_is_neither_foretold_nor_learnt(computer):
    assert time_a_job(computer, during_composing=lambda: computer.sleep(8 * 3600)) == (4 + 5, None)
    assert time_a_job(computer, during_loading=lambda: computer.sleep(8 * 3600)) == (4 + 5, 8)


def test_a_thread_that_keeps_the_interpreter_busy_is_not_taken_for_sleep(computer):
    assert time_a_job(computer, during_composing=lambda: computer.sleep(6, cpu_s=6)) == (10 + 5, 14)


def test_time_in_which_only_the_worker_was_stopped_is_neither_foretold_nor_learnt(computer):
    def stop_the_worker():
        worker.send_signal(signal.SIGSTOP)
        wait_until(processes.is_any_suspended)
        computer.run(60)
        worker.send_signal(signal.SIGCONT)
        wait_until(lambda: not processes.is_any_suspended())

    with processes.start_module("json.tool") as worker:  # it waits for its input
        assert time_a_job(computer, during_composing=stop_the_worker) == (4 + 5, None)


def test_a_job_that_was_not_timed_does_not_count_as_a_measurement(tmp_path):
    speeds, card, plan = TimeEstimator(tmp_path / "timings.json"), card_named("piper"), Plan("openvino", "cpu", "fp32")
    speeds.learn(card, plan, {"speak": 3}, {})
    assert (speeds.is_measured(card, plan), json.loads((tmp_path / "timings.json").read_text())) == (False, {})


def test_on_windows_a_worker_is_exempt_from_power_throttling(monkeypatch):
    class Started:
        pid, returncode, _handle = 0, 0, 77

    calls = []
    kernel32 = SimpleNamespace(
        SetProcessInformation=lambda handle, kind, state, size: calls.append((handle.value, kind, list(state), size))
    )
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
    monkeypatch.setattr(processes, "sys", SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: Started())
    processes.start_module("studio.workers.main")
    # ProcessPowerThrottling is 4. Its state is version 1, a control mask of execution speed, and that bit off.
    assert calls == [(77, 4, [1, 1, 0], 12)]
