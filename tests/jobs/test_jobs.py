"""These tests run jobs through a real worker process."""

import errno
import gc
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pyloudnorm
import pytest
import soundfile

from studio import InputError, Studio, StudioError
from studio.app.services import Services
from studio.audio.encoding import read_lossless
from studio.catalog.cards import card_named
from studio.core.errors import DiskFullError, StoppedError
from studio.core.events import Audio
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.postprocess import finish_audio
from studio.jobs.render import Forecast
from studio.workers.channel import RunRequest
from studio.workers.pool import WorkerPool
from tests.support.helpers import ACE_STEP, is_one_sentence, wait_until

SHORT = {"tags": "folk", "steps": 3, "duration": 1, "seed": 1}
LONG = SHORT | {"steps": 200, "duration": 120}


def samples_of(take):
    """Return a take's samples. Whole files always differ, since each tag holds its take's id."""
    return read_lossless(take.path).samples.tobytes()


def submit(services, options, **settings):
    return services.renderer.submit(services.resolver.resolve(Recipe("music", None, options)), **settings)


def worker_pid(services):
    return services.models.pool.loaded_workers()["ace-step"].pid


def start_long_job(services):
    job = submit(services, LONG)
    wait_until(lambda: job.progress.phase == "compose")
    return job


def test_takes_run_in_order_on_one_loaded_model(services):
    jobs = [submit(services, SHORT | {"seed": seed}) for seed in (7, 8, 7)]
    takes = [job.result() for job in jobs]
    assert services.takes.list_newest(3) == takes[::-1]
    assert [take.timings["load"] for take in takes[1:]] == [0, 0]
    first, other, again = map(samples_of, takes)
    assert first == again != other


def test_a_take_is_levelled_and_never_clips(services):
    samples, rate = soundfile.read(submit(services, SHORT | {"duration": 3}).result().path)
    assert pyloudnorm.Meter(rate).integrated_loudness(samples) == pytest.approx(-14, abs=0.1)
    assert np.abs(samples).max() <= 10 ** (-1 / 20) + 1e-6
    assert not samples[[0, -1]].any()


def test_stop_ends_a_job_within_a_step_and_leaves_the_model_warm(services):
    submit(services, SHORT).result()
    before, pid = services.takes.list_newest(100), worker_pid(services)
    running, waiting = start_long_job(services), submit(services, SHORT)
    services.queue.stop()
    stopped_at = running.progress.detail
    for job in (running, waiting):
        with pytest.raises(StoppedError):
            job.result()
    assert int(running.progress.detail.split()[1]) <= int(stopped_at.split()[1]) + 1
    assert services.takes.list_newest(100) == before
    assert submit(services, SHORT).result().timings["load"] == 0
    assert worker_pid(services) == pid


def test_a_stop_that_comes_just_before_a_run_ends_it_and_no_later_one(services):
    resolved, events = services.resolver.resolve(Recipe("music", None, LONG)), []
    submit(services, SHORT).result()
    with services.models.pool.lease(resolved.card, resolved.plan) as worker:
        worker.stop()
        with pytest.raises(StoppedError):
            worker.run(RunRequest(resolved.options, None, raw=False), events.append)
    assert not any(isinstance(event, Audio) for event in events)
    assert submit(services, SHORT).result().timings["load"] == 0


def test_a_killed_worker_costs_only_its_job(services):
    kept = submit(services, SHORT).result()
    doomed, following = start_long_job(services), submit(services, SHORT)
    psutil.Process(worker_pid(services)).kill()
    with pytest.raises(StudioError, match="killed or crashed") as failure:
        doomed.result()
    assert is_one_sentence(failure.value)
    assert samples_of(following.result()) == samples_of(kept)


def test_stop_abandons_loading(services):
    services.models.pool.unload("ace-step")
    job = submit(services, SHORT)
    wait_until(lambda: job.progress.phase == "load")
    job.stop()
    with pytest.raises(StoppedError):
        job.result()
    assert not services.models.pool.loaded_workers()
    assert submit(services, SHORT).result().timings["load"] > 0


def test_a_full_disk_loses_no_take_and_leaves_no_partial_files(services, monkeypatch):
    def half_written(path, content):
        with path.open("wb") as file:
            file.write(content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    submit(services, SHORT).result()
    before = sorted(services.takes.folder.iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", half_written)
        with pytest.raises(DiskFullError, match="is full; free some space") as failure:
            submit(services, SHORT).result()
    assert is_one_sentence(failure.value)
    assert sorted(services.takes.folder.iterdir()) == before
    assert submit(services, SHORT).result().path.is_file()


def test_a_take_that_the_library_cannot_hold_goes_to_the_output(services, monkeypatch, tmp_path):
    def full(*_):
        raise DiskFullError.at(services.takes.folder)

    monkeypatch.setattr(services.takes, "save", full)
    with pytest.raises(DiskFullError, match=r"is safe at .*song\.wav"):
        submit(services, SHORT, rescue=tmp_path / "song.wav").result()
    assert soundfile.info(tmp_path / "song.wav").frames == 10 * 4096


def test_a_busy_model_cannot_be_removed(services):
    job = start_long_job(services)
    with pytest.raises(StudioError, match="at work"):
        services.models.remove(card_named("ace-step"))
    job.stop()
    wait_until(lambda: not job.active)
    assert not card_named("ace-step").missing(services.paths.models)


def test_the_estimate_learns_from_a_take(services):
    resolved = services.resolver.resolve(Recipe("music", None, SHORT))
    services.paths.timings.write_text("damaged")
    estimator, card, plan = services.renderer.estimator, resolved.card, resolved.plan
    assert not estimator.is_measured(card, plan)
    estimator.learn(card, plan, {"compose": 4000}, {"compose": 32_000})  # this recipe is 5 units
    assert estimator.seconds_by_phase(resolved)["compose"] == pytest.approx(40, rel=0.02)
    estimator.learn(card, plan, {"compose": 0.01}, {"compose": 5})  # a tiny job is mostly warm-up
    learnt = estimator.seconds_by_phase(resolved)["compose"]
    assert learnt == pytest.approx(40, rel=0.04)
    services.renderer.submit(resolved).result()
    assert estimator.seconds_by_phase(resolved)["compose"] < learnt


def test_a_job_keeps_the_forecast_that_the_user_was_shown(services):
    resolved = services.resolver.resolve(Recipe("music", None, SHORT))
    shown = Forecast(["Memory is short."], wait_s=12.5, is_measured=False)
    job = services.renderer.submit(resolved, forecast=shown)
    assert job.expected_s == 12.5
    assert job.result().warnings == ["Memory is short."]


def test_a_take_with_nan_is_never_saved(services):
    with pytest.raises(StudioError, match="NaN"):
        finish_audio([Audio(np.full((2, 9), np.nan, np.float32), 44_100)], services.resolver.resolve(Recipe("music")))


@pytest.mark.parametrize(("free_gb", "left"), [(100, {"ace-step", "piper"}), (1, {"piper"})])
def test_an_idle_model_is_unloaded_only_when_memory_is_short(tmp_path, free_gb, left):
    with closing(WorkerPool(Paths(tmp_path, tmp_path), lambda: free_gb)) as pool:
        for model in ("ace-step", "piper"):
            with pool.lease(card_named(model), Plan("openvino", "cpu", "fp32")):
                pass
        assert set(pool.loaded_workers()) == left


@pytest.mark.slow
def test_a_damaged_model_file_is_named(models, tmp_path):
    shutil.copytree(models, tmp_path / "models")
    weights = tmp_path / "models" / ACE_STEP / "ace_step_transformer" / "diffusion_pytorch_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:50_000])
    with closing(Services(Paths(tmp_path, tmp_path / "models"), PlanPreference("torch"))) as services:
        with pytest.raises(StudioError, match=r"diffusion_pytorch_model\.safetensors is damaged"):
            submit(services, SHORT).result()
        assert not services.models.pool.loaded_workers()


@pytest.mark.usefixtures("child_workers")
def test_the_python_interface_and_that_its_worker_goes_with_it(stocked_home, tmp_path):
    before = set(psutil.Process().children())
    studio = Studio(engine="torch", precision="fp32")
    take = studio.render({"task": "music", "options": SHORT}, raw=True)
    assert (take.engine, take.seed, soundfile.info(take.path).subtype) == ("torch", 1, "FLOAT")
    assert take.export(tmp_path / "a.mp3").is_file()
    with pytest.raises(InputError):
        studio.render(tmp_path / "absent.json")
    del studio
    assert wait_until(lambda: gc.collect() >= 0 and set(psutil.Process().children()) <= before)
