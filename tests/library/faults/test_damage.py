"""These tests delete or damage the library's files behind the studio's back."""

import os
import random
import shutil
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from studio.app.services import Services
from studio.catalog.cards import card_named
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.hardware.verdicts import SelfCheckVerdict
from studio.library.take_records import RECOVERED
from studio.library.takes import TakeLibrary
from tests.library.faults import writers
from tests.library.faults.support import contents, refusal
from tests.library.faults.writers import SPEECH
from tests.support.helpers import ACE_STEP, is_one_sentence, tonewright


def executing(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as index, index:
            index.execute(statement)

    return damage


def overwriting(start, length):
    def damage(path):
        with path.open("rb+") as file:
            file.seek(start)
            file.write(random.Random(start).randbytes(length))

    return damage


INDEX_DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: os.truncate(path, 5000),
    "header": overwriting(0, 50),
    "schema": overwriting(3950, 100),
    "a page": overwriting(4096, 4096),
    "no table": executing("DROP TABLE takes"),
    "not JSON": executing("UPDATE takes SET record = '{'"),
    "not a record": executing("UPDATE takes SET record = '[]'"),
    "not UTF-8": executing("UPDATE takes SET record = CAST(x'ff' AS TEXT)"),
}


@pytest.mark.parametrize("damage", INDEX_DAMAGE)
def test_a_damaged_index_is_made_again_under_a_running_studio(services, paths, damage):
    takes = services.takes.list_newest(9)
    INDEX_DAMAGE[damage](path := paths.library / "index.sqlite")
    assert services.takes.list_newest(9) == takes
    with closing(sqlite3.connect(path)) as index:
        assert index.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert index.execute("SELECT count(*) FROM takes").fetchone() == (3,)


@pytest.mark.parametrize("record", [None, b"", b"[]", b'{"format": 1, "path": "a.flac"}'])
def test_a_take_that_has_lost_its_record_and_its_index_is_recovered_from_its_audio(services, paths, record):
    take = services.takes.get(SPEECH)
    file = take.path.with_suffix(".json")
    file.unlink() if record is None else file.write_bytes(record)
    assert TakeLibrary(paths.library).get(SPEECH) == take
    (paths.library / "index.sqlite").unlink()
    (found,) = services.takes.list_newest(9, containing="hello")
    assert all(getattr(found, name) == getattr(take, name) for name in ("id", "title", "recipe", "seconds", "outline"))
    assert (found.created[:19], found.warnings) == (take.created[:19], [RECOVERED])
    services.takes.remove(found)
    assert TakeLibrary(paths.library).get(SPEECH) is None


def test_a_take_whose_audio_has_gone_says_so_and_comes_back_with_it(services, paths, tmp_path):
    restyled, demo, _ = takes = services.takes.list_newest(9)
    demo.path.rename(tmp_path / "away")
    assert f"no longer at {demo.path}; put it back" in refusal(demo.export, tmp_path / "a.wav")
    assert f"no longer at {demo.path}; put it back" in refusal(
        services.resolver.resolve, Recipe.from_mapping(restyled.recipe)
    )
    (paths.library / "index.sqlite").unlink()
    assert demo not in services.takes.list_newest(9)
    (tmp_path / "away").rename(demo.path)
    assert TakeLibrary(paths.library).list_newest(9) == takes


def test_a_take_whose_files_have_both_gone_is_not_listed_at_the_next_start(services):
    for file in services.takes.folder.glob(f"{SPEECH}.*"):
        file.unlink()
    assert (len(services.takes.list_newest(9)), services.takes.get(SPEECH)) == (2, None)


@pytest.mark.parametrize("bytes_left", [0, 10_000])
@pytest.mark.parametrize("writer", [writers.export, writers.narration_export], ids=["take", "narration"])
def test_audio_that_is_cut_short_is_not_exported(paths, writer, bytes_left):
    for file in paths.library.rglob("*.flac"):
        os.truncate(file, bytes_left)
    assert "is damaged; " in refusal(writer, paths, "a")
    assert not list(paths.home.glob("a.*"))


def test_a_voice_that_has_lost_its_excerpt_is_cut_again_and_stays_the_default(services):
    services.voices.require("Ferry").path.unlink()
    assert "voices edit 'Ferry' --start 0" in refusal(
        services.resolver.resolve, hello := Recipe("speak", None, {"text": "Hello."})
    )
    for _ in range(2):
        moved = services.voice_builder.move(services.voices.require("Ferry"), 0, None).voice
        saved = services.voices.save(moved, "Ferry", "The ferry leaves.", "", False)
        assert services.resolver.resolve(hello).options.ref_audio == str(saved.path)


@pytest.mark.parametrize("record", [b"{", b'{"format": 1, "name": 5}'])
def test_a_voice_with_a_damaged_record_says_where_its_recording_is(services, record):
    (folder := services.voices.require("Ferry").folder).joinpath("voice.json").write_bytes(record)
    assert f"added again from {folder / 'recording.flac'}" in refusal(services.voices.require, "Ferry")


@pytest.mark.parametrize(
    "settings",
    [b"", b"\xff\xff", b"[]", b'{"plans": 1}', b'{"speech_model": "x"}', b'{"plans": {"piper": {"engine": "x"}}}'],
)
def test_damaged_settings_are_named_and_left_alone(services, paths, settings):
    paths.settings.write_bytes(settings)
    assert str(paths.settings) in refusal(services.resolver.resolve, hello := Recipe("speak", None, {"text": "Hello."}))
    assert paths.settings.read_bytes() == settings
    paths.settings.unlink()
    assert services.resolver.resolve(hello).card.id == "piper"


@pytest.mark.parametrize("content", [b"", b"\xff\x00", b"[1]"])
def test_a_damaged_pace_or_verdict_is_forgotten_and_learnt_again(services, paths, content):
    card, plan = card_named("ace-step"), Plan("openvino", "cpu", "int8")

    def learn():
        services.renderer.estimator.learn(card, plan, {"denoise": 1}, {"denoise": 1})
        services.models.planner.record(card, plan, SelfCheckVerdict(fault="nan"))

    def known():
        return services.renderer.estimator.is_measured(card, plan), plan in services.models.planner.verdicts(card)

    learn()
    for file in (paths.timings, *paths.compiled.glob("*/check-*.json")):
        file.write_bytes(content)
    assert known() == (False, False)
    learn()
    assert known() == (True, True)


def test_a_kept_transcript_that_is_damaged_is_heard_again(services, paths, monkeypatch):
    monkeypatch.setattr(services.transcriber, "transcribe", lambda clip, job: "The ferry leaves.")
    options = {"text": "Hello.", "ref_audio": str(services.voices.require("Ferry").path)}
    resolved = services.resolver.resolve(Recipe("speak", "omnivoice", options))
    resolved.with_transcript(services.transcriber, None)
    (kept,) = services.voices.require("Ferry").folder.glob("encodings/*")
    kept.write_bytes(b"\xff\x00")
    assert (
        resolved.with_transcript(services.transcriber, None).options.ref_text == kept.read_text() == "The ferry leaves."
    )


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be cut there")
def test_a_worker_that_dies_of_a_file_cut_under_it_does_not_blame_memory(services):
    with services.models.pool.lease(card_named("piper"), Plan("openvino", "cpu", "fp32")) as worker:
        os.kill(worker.pid, signal.SIGBUS)
        assert "was cut short" in refusal(worker.load, print)


def test_with_damaged_settings_a_command_says_what_to_do(paths):
    paths.settings.write_bytes(b"{")
    before = contents(paths.library)
    refused = tonewright("speak", "--text", "Hello.")
    assert (refused.returncode, is_one_sentence(refused.stderr), contents(paths.library)) == (1, True, before)
    assert "correct that file, or delete it" in refused.stderr


def test_a_models_file_that_goes_after_its_recipe_is_resolved_is_named(tmp_path, models):
    shutil.copytree(models, root := tmp_path / "models")
    with closing(Services(Paths(tmp_path, root), PlanPreference("torch", "cpu", "fp32"))) as services:
        resolved = services.resolver.resolve(Recipe("music", None, {"steps": 1, "duration": 1}))
        (weights := root / ACE_STEP / "ace_step_transformer" / "diffusion_pytorch_model.safetensors").unlink()
        sentence = refusal(lambda: services.renderer.submit(resolved).result())
        assert ("--yes" in sentence, weights.name in sentence) == (True, True)
        services.models.import_folder(card_named("ace-step"), models).result()
        services.models.require_consent(resolved.bundles)
