"""Models are converted, checked, loaded and warmed up before a take asks for them."""

import threading
from contextlib import closing
from unittest.mock import Mock

import pytest

from studio.app.services import Services
from studio.catalog.cards import all_cards, card_named
from studio.core.errors import StudioError
from studio.core.events import Progress
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.preparation import ModelPreparer
from studio.jobs.queue import Job
from studio.ui.widgets.model_cards import preparation_items
from tests.support.helpers import results, tonewright, wait_until

pytestmark = pytest.mark.slow
ACE_STEP, PIPER = card_named("ace-step"), card_named("piper")
SONG = Recipe("music", "ace-step", {"tags": "folk", "duration": 1, "steps": 2})


@pytest.fixture(autouse=True)
def _enabled(monkeypatch):
    monkeypatch.delenv("TONEWRIGHT_PREPARE")


@pytest.fixture
def studio(tmp_path, models):
    with closing(Services(Paths(tmp_path, models), PlanPreference("torch", "cpu", "fp32"))) as services:
        yield services


@pytest.fixture
def held(monkeypatch):
    """A preparation does nothing but report, until it is stopped or the returned event is set."""

    def work(preparer, resolved, job):
        while not release.wait(0.01):
            job.report_or_stop(Progress("convert", "Converting"))

    release = threading.Event()
    monkeypatch.setattr(ModelPreparer, "_load_and_warm_up", work)
    return release


def test_a_prepared_model_makes_its_first_take_with_no_loading(studio):
    studio.preparer.prepare(ACE_STEP).result()
    assert studio.preparer.prepare(ACE_STEP) is None
    assert (studio.queue.jobs(), studio.takes.list_newest(1)) == ([], [])
    timings = studio.renderer.submit(studio.resolver.resolve(SONG)).result().timings
    assert (timings["load"], timings["compile"]) == (0, 0)


def test_a_download_ends_with_the_conversion(home, real_models, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(real_models))
    download = tonewright("models", "download", "piper")
    assert (download.returncode, "Converting the model" in download.stderr) == (0, True)
    (take,) = results(tonewright("speak", "--text", "Hello there.", "--json"))
    assert take["timings"]["compile"] == 0


@pytest.mark.parametrize("card", all_cards().values(), ids=all_cards())
def test_every_model_has_a_usual_recipe_and_none_is_downloaded_for_it(bare_services, card):
    assert bare_services.preparer._resolve_usual_recipe(card).card.id == card.id
    assert bare_services.preparer.prepare(card) is None


def test_nothing_is_prepared_beside_a_job_without_room_or_when_turned_off(studio, held, monkeypatch):
    job = studio.queue.add(Job("any", "", lambda job: held.wait()))
    assert studio.preparer.prepare(ACE_STEP) is None
    held.set()
    job.result()
    assert studio.preparer.find_recipe(ACE_STEP)
    monkeypatch.setattr(studio.models.pool, "_free_gb", lambda: 2.0)
    assert studio.preparer.prepare(ACE_STEP) is None
    monkeypatch.setenv("TONEWRIGHT_PREPARE", "0")
    with closing(Services(Paths(studio.paths.home / "other", studio.paths.models), studio.models.preference)) as other:
        assert other.preparer.prepare(ACE_STEP) is None


def test_a_job_for_the_same_model_shows_its_progress_and_can_be_stopped_alone(studio, held):
    preparation = studio.preparer.prepare(ACE_STEP)
    take = studio.renderer.submit(studio.resolver.resolve(SONG))
    wait_until(lambda: take.progress.label == "Converting")
    with pytest.raises(StudioError, match="at work"):
        studio.models.clear_cache(ACE_STEP)
    take.stop()
    assert (take.wait(60), take.state, preparation.state) == (True, "stopped", "running")


@pytest.mark.parametrize(
    "action",
    [
        lambda services: services.models.make_way(
            PIPER, services.models.plan(ACE_STEP), Job("speak", "", print), print
        ),
        lambda services: services.models.make_way(ACE_STEP, Plan("openvino", "cpu", "int8"), Job("", "", print), print),
        lambda services: services.models.clear_cache(),
        lambda services: services.close(),
    ],
    ids=["another model's job", "another plan's job", "clearing the cache", "closing"],
)
def test_it_gives_way_to(studio, held, action):
    preparation = studio.preparer.prepare(ACE_STEP)
    action(studio)
    assert preparation.state == "stopped"


@pytest.mark.parametrize("ending", ["stopped", "failed"])
def test_one_that_was_stopped_or_failed_does_not_start_again_until_the_model_is_used(studio, held, monkeypatch, ending):
    if ending == "failed":
        monkeypatch.setattr(ModelPreparer, "_load_and_warm_up", Mock(side_effect=StudioError("The disk is full.")))
    preparation = studio.preparer.prepare(ACE_STEP)
    if ending == "stopped":
        studio.models.stop_preparing(ACE_STEP.id)
    wait_until(lambda: not preparation.active and studio.models.not_to_prepare)
    assert (preparation.state, studio.preparer.prepare(ACE_STEP)) == (ending, None)
    shown = "".join(html for _, html in preparation_items(studio.models, ["music"]))
    assert ("The disk is full." in shown) == (ending == "failed")
    studio.models.make_way(ACE_STEP, preparation.plan, Job("music", "", print), print)
    assert studio.preparer.find_recipe(ACE_STEP)
