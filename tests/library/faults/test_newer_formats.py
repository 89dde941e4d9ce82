"""Data that a later release stored is refused, and not a byte of it changes."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from studio.catalog.cards import card_named
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe
from tests.library.faults import writers
from tests.library.faults.support import contents, refusal
from tests.library.faults.writers import SPEECH


def make_newer(file):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"format": 99, "new": [1]}))


def assert_refused(paths, *attempts):
    before = contents(paths.home)
    for attempt in attempts:
        assert "is from a newer Tonewright; update" in refusal(*attempt)
    assert contents(paths.home) == before


def test_a_newer_index(services, paths):
    with closing(sqlite3.connect(paths.library / "index.sqlite")) as index:
        index.executescript("PRAGMA user_version = 99; ALTER TABLE takes RENAME TO results")
    assert_refused(
        paths, (services.takes.require_writable,), (services.takes.list_newest, 1), (writers.take, paths, "new")
    )


def test_a_newer_take(services, paths):
    take = services.takes.get(SPEECH)
    make_newer(take.path.with_suffix(".json"))
    (paths.library / "index.sqlite").unlink()
    assert [take.title for take in services.takes.list_newest(9)] == ["Über 夜", "demo.wav"]
    restyling = Recipe("audio2audio", None, {"source": SPEECH})
    assert_refused(
        paths, (services.takes.get, SPEECH), (services.takes.remove, take), (services.resolver.resolve, restyling)
    )


def test_a_newer_voice(services, paths):
    make_newer((voice := services.voices.require("Ferry")).folder / "voice.json")
    saving = services.voices.save, voice, "Ferry", "Other words.", "", False
    assert_refused(
        paths, (services.voices.list_saved,), (services.voices.get, voice.id), (services.voices.remove, voice), saving
    )


@pytest.mark.parametrize("record", ["narration.json", "result.json"])
def test_a_newer_narration(services, paths, record):
    library = services.narrations
    narration = library.require(name := library.version_ids()[0])
    shutil.copytree(library.folder / name, library.folder / (other := "0" * 32))
    make_newer(library.folder / name / record)
    (library.folder / name / "passages.txt").unlink()
    assert_refused(
        paths, (library.save, narration), (library.remove, name), (services.narration_service.plan_resume, name)
    )
    passages = contents(library.passages.folder)
    library.remove(other)
    assert contents(library.passages.folder) == passages


def test_a_newer_preset(services, paths):
    make_newer(file := paths.presets / "Warm folk.json")
    assert_refused(paths, (read_recipe, file), (services.presets.remove, "Warm folk"))
    assert services.presets.save("Warm folk", Recipe("music")) == "Warm folk (2)"
    assert list(services.presets.own("music")) == ["Warm folk (2)"]


def test_newer_settings(services, paths):
    make_newer(paths.settings)
    preferring = services.models.planner.save_preference, card_named("piper"), PlanPreference()
    assert_refused(
        paths, (services.resolver.defaults.card,), (services.resolver.defaults.choose, "piper", None), preferring
    )
