"""What a later version stored is refused, and not a byte of it changes."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from studio.core.recipe import Recipe
from studio.jobs.narration.producer import Producer
from studio.library.recipe_files import read_recipe
from studio.manager.cards import card_named
from studio.manager.choice import Wish
from tests.faults import writers
from tests.faults.support import contents, refusal
from tests.faults.writers import SPEECH


def make_newer(file):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"format": 99, "new": [1]}))


def assert_refused(places, *attempts):
    before = contents(places.home)
    for attempt in attempts:
        assert "is from a newer Tonewright; update" in refusal(*attempt)
    assert contents(places.home) == before


def test_a_newer_index(shop, places):
    with closing(sqlite3.connect(places.library / "index.sqlite")) as index:
        index.executescript("PRAGMA user_version = 99; ALTER TABLE takes RENAME TO results")
    assert_refused(places, (shop.library.check,), (shop.library.newest, 1), (writers.take, places, "new"))


def test_a_newer_take(shop, places):
    take = shop.library.get(SPEECH)
    make_newer(take.path.with_suffix(".json"))
    (places.library / "index.sqlite").unlink()
    assert [take.title for take in shop.library.newest(9)] == ["Über 夜", "demo.wav"]
    restyling = Recipe("audio2audio", None, {"source": SPEECH})
    assert_refused(places, (shop.library.get, SPEECH), (shop.library.remove, take), (shop.order, restyling))


def test_a_newer_voice(shop, places):
    make_newer((voice := shop.voices.named("Ferry")).folder / "voice.json")
    saving = shop.voices.save, voice, "Ferry", "Other words.", "", False
    assert_refused(places, (shop.voices.saved,), (shop.voices.get, voice.id), (shop.voices.remove, voice), saving)


@pytest.mark.parametrize("record", ["narration.json", "result.json"])
def test_a_newer_narration(shop, places, record):
    library = shop.narrations
    narration = library.named(name := library.ids()[0])
    shutil.copytree(library.folder / name, library.folder / (other := "0" * 32))
    make_newer(library.folder / name / record)
    (library.folder / name / "passages.txt").unlink()
    assert_refused(
        places, (library.save, narration), (library.remove, name), (Producer(shop, None).plan_resuming, name)
    )
    passages = contents(library.passages.folder)
    library.remove(other)
    assert contents(library.passages.folder) == passages


def test_a_newer_preset(shop, places):
    make_newer(file := places.presets / "Warm folk.json")
    assert_refused(places, (read_recipe, file), (shop.presets.remove, "Warm folk"))
    assert shop.presets.save("Warm folk", Recipe("music")) == "Warm folk (2)"
    assert list(shop.presets.own("music")) == ["Warm folk (2)"]


def test_newer_settings(shop, places):
    make_newer(places.settings)
    preferring = shop.planner.prefer, card_named("piper"), Wish()
    assert_refused(places, (shop.defaults.card,), (shop.defaults.choose, "piper", None), preferring)
