"""Takes stay with their speaker through renames and deletes, and a deleted voice leaves nothing behind."""

import json
import shutil
import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
import torch

from studio.cli import voices as commands
from studio.cli.main import app
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.core.settings import read_settings
from studio.library.takes import TakeLibrary
from studio.speech.encodings import load_or_encode
from tests.support.takes import add_voice, draft_voice, make_take, move_excerpt, rename_voice, store_as_first_release


def speak(services, model="omnivoice", **options):
    return make_take(services, "speak", model, text="Good morning to you all.", **options)


def reused(services, take):
    """Return the options that the take's recipe resolves to after a restart."""
    return services.resolver.resolve(
        Recipe.from_mapping(TakeLibrary(services.paths.library).get(take.id).recipe)
    ).options


def stored_files(services):
    return {file for file in services.paths.home.rglob("*") if file.is_file() and file.stat().st_size}


@pytest.fixture(params=["stored by id", "stored by name", "recovered from its audio"])
def grans_take(request, services):
    add_voice(services, "Gran"), add_voice(services, "Bob", 4)
    take = speak(services, voice="gran")
    if request.param != "stored by id":
        for record in services.voices.folder.glob("*/voice.json"):
            voice = json.loads(record.read_bytes()) | {"created": f"2026-01-01T00:00:00.{len(record.read_bytes())}"}
            record.write_text(json.dumps({key: value for key, value in voice.items() if key != "first_name"}))
        store_as_first_release(services, take, voice="gran")
    if request.param == "recovered from its audio":
        take.path.with_suffix(".json").unlink()
    return take


def test_a_take_follows_its_speaker_through_a_swap_of_names_and_a_new_excerpt(services, grans_take):
    nana = rename_voice(services, "Gran", "Nana")
    rename_voice(services, "Bob", "Gran")
    assert reused(services, grans_take).ref_audio == str(nana.path)
    nana = services.voices.save(move_excerpt(services, nana), "Granny", "Other words.", "", False)
    (services.paths.library / "index.sqlite").unlink()
    assert reused(services, grans_take).ref_audio == str(nana.path)
    assert [take.id for take in services.takes.list_newest(9, containing="morning granny")] == [grans_take.id]
    assert services.takes.list_newest(9, containing="nana") == services.takes.list_newest(9, containing="bob") == []


def test_a_take_of_a_deleted_voice_gets_nobody_else(services, grans_take):
    services.voices.remove(services.voices.require("Gran"))
    rename_voice(services, "Bob", "Gran")
    with pytest.raises(InputError, match="no longer in the library; choose another"):
        reused(services, grans_take)
    assert [take.id for take in services.takes.list_newest(9, containing="gran")] == [grans_take.id]


def test_a_first_release_take_is_not_given_to_a_voice_that_was_added_after_it(services):
    store_as_first_release(services, take := speak(services, voice="Ferry"), voice="Gran")
    add_voice(services, "Gran")
    with pytest.raises(InputError, match="no longer in the library"):
        reused(services, take)


@pytest.mark.parametrize("first_release", [False, True])
def test_an_extra_reference_outlasts_a_move_of_its_excerpt(services, first_release):
    bob = add_voice(services, "Bob")
    take = speak(services, "gpt-sovits", voice="Ferry", aux_refs=[str(bob.path)])
    if first_release:
        store_as_first_release(services, take, aux_refs=[f"C:\\Old home\\library\\voices\\{bob.id}\\{bob.excerpt}"])
    bob = services.voices.save(move_excerpt(services, bob), "Bob", "Other words.", "", False)
    assert reused(services, take).aux_refs == (str(bob.path),)


@pytest.mark.parametrize(("model", "afterwards"), [("omnivoice", "omnivoice"), ("gpt-sovits", "piper")])
def test_deleting_the_default_voice_says_so_and_clears_it(services, monkeypatch, capsys, model, afterwards):
    monkeypatch.setattr(commands, "open_services", lambda: nullcontext(services))
    services.resolver.defaults.choose(model, "Ferry")
    add_voice(services, "Bob")
    for name, is_default in (("Bob", False), ("Ferry", True)):
        app(["voices", "remove", name], standalone_mode=False)
        assert ("was the default voice" in capsys.readouterr().err) == is_default
        assert (read_settings(services.paths.settings).speech_voice is None) == is_default
    assert services.resolver.resolve(Recipe("speak", None, {"text": "Hello."})).card.id == afterwards


def test_deleting_a_voice_removes_its_drafts_and_no_others(services):
    others = [draft_voice(services, 5), move_excerpt(services, add_voice(services, "Same recording"))]
    before = stored_files(services)
    draft_voice(services)  # an upload that was never saved
    move_excerpt(services, gran := add_voice(services, "Gran"))
    services.voices.remove(gran)
    assert stored_files(services) == before
    assert all(services.voices.get(draft.id) for draft in others)


def test_a_running_job_writes_nothing_back_for_a_deleted_voice(services, monkeypatch):
    monkeypatch.setattr(services.transcriber, "transcribe_excerpt", lambda *_: "Private words.")
    before = stored_files(services)
    gran = services.voices.save(draft_voice(services), "Gran", "", "", False)
    resolved = services.resolver.resolve(Recipe("speak", "omnivoice", {"text": "Hello.", "voice": "Gran"}))
    services.voices.remove(gran)
    resolved.with_transcript(services.transcriber, None)
    load_or_encode(resolved.references.clips, [resolved.options.ref_audio], lambda: {"codes": torch.ones(1)}, [])
    assert (stored_files(services), gran.folder.exists()) == (before, False)


def test_encodings_made_from_an_extra_reference_go_with_that_voice(services):
    before, bob = stored_files(services), add_voice(services, "Bob")
    for extra, main in ((bob, "Ferry"), (services.voices.require("Ferry"), "Bob")):
        resolved = services.resolver.resolve(
            Recipe("speak", "gpt-sovits", {"text": "Hi.", "voice": main, "aux_refs": str(extra.path)})
        )
        for names in ([str(bob.path)], resolved.options.clip_names()):
            load_or_encode(resolved.references.clips, names, lambda: {"timbre": torch.ones(1)}, [])
    assert len(list(services.paths.home.rglob("*.safetensors"))) >= 3
    services.voices.remove(bob)
    assert stored_files(services) == before


def test_a_deletion_that_was_killed_leaves_no_half_voice_and_is_finished_later(services, monkeypatch):
    before, gran = stored_files(services), add_voice(services, "Gran")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *_, **__: pytest.fail("killed"))
        with pytest.raises(pytest.fail.Exception):
            services.voices.remove(gran)
    assert (services.voices.get(gran.id), services.voices.orphaned_recordings()) == (None, [])
    type(services)(services.paths, services.models.preference).close()
    assert stored_files(services) == before


def test_an_upgrade_of_the_index_that_is_cut_short_changes_nothing(paths, monkeypatch):
    (lost := min(Path(paths.library, "takes").glob("*.json"))).unlink()  # only the index knows this take's record
    with monkeypatch.context() as patch:
        patch.setattr("studio.library.take_index.searchable_text", lambda take: pytest.fail("killed"))
        with pytest.raises(pytest.fail.Exception):
            TakeLibrary(paths.library).require_writable()
    with closing(sqlite3.connect(paths.library / "index.sqlite")) as index:
        assert index.execute("SELECT count(*), user_version FROM takes, pragma_user_version").fetchone() == (3, 1)
    (take,) = TakeLibrary(paths.library).list_newest(9, containing="hello")
    assert (take.id, take.engine, take.warnings) == (lost.stem, "openvino", [])
