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
from studio.library.settings import read_settings
from studio.library.takes import TakeLibrary
from studio.speech.encodings import encoded
from tests.takes import add_voice, draft_voice, make_take, move_excerpt, rename_voice, store_as_first_release


def speak(shop, model="omnivoice", **options):
    return make_take(shop, "speak", model, text="Good morning to you all.", **options)


def reused(shop, take):
    """The options that the take's settings give now, as a fresh start reads them."""
    return shop.order(Recipe.from_mapping(TakeLibrary(shop.places.library).get(take.id).recipe)).options


def stored_files(shop):
    return {file for file in shop.places.home.rglob("*") if file.is_file() and file.stat().st_size}


@pytest.fixture(params=["stored by id", "stored by name", "recovered from its audio"])
def grans_take(request, shop):
    add_voice(shop, "Gran"), add_voice(shop, "Bob", 4)
    take = speak(shop, voice="gran")
    if request.param != "stored by id":
        for record in shop.voices.folder.glob("*/voice.json"):
            voice = json.loads(record.read_bytes()) | {"created": f"2026-01-01T00:00:00.{len(record.read_bytes())}"}
            record.write_text(json.dumps({key: value for key, value in voice.items() if key != "first_name"}))
        store_as_first_release(shop, take, voice="gran")
    if request.param == "recovered from its audio":
        take.path.with_suffix(".json").unlink()
    return take


def test_a_take_follows_its_speaker_through_a_swap_of_names_and_a_new_excerpt(shop, grans_take):
    nana = rename_voice(shop, "Gran", "Nana")
    rename_voice(shop, "Bob", "Gran")
    assert reused(shop, grans_take).ref_audio == str(nana.path)
    nana = shop.voices.save(move_excerpt(shop, nana), "Granny", "Other words.", "", False)
    (shop.places.library / "index.sqlite").unlink()
    assert reused(shop, grans_take).ref_audio == str(nana.path)
    assert [take.id for take in shop.library.newest(9, containing="morning granny")] == [grans_take.id]
    assert shop.library.newest(9, containing="nana") == shop.library.newest(9, containing="bob") == []


def test_a_take_of_a_deleted_voice_gets_nobody_else(shop, grans_take):
    shop.voices.remove(shop.voices.named("Gran"))
    rename_voice(shop, "Bob", "Gran")
    with pytest.raises(InputError, match="no longer in the library; choose another"):
        reused(shop, grans_take)
    assert [take.id for take in shop.library.newest(9, containing="gran")] == [grans_take.id]


def test_a_first_release_take_is_not_given_to_a_voice_that_was_added_after_it(shop):
    store_as_first_release(shop, take := speak(shop, voice="Ferry"), voice="Gran")
    add_voice(shop, "Gran")
    with pytest.raises(InputError, match="no longer in the library"):
        reused(shop, take)


@pytest.mark.parametrize("first_release", [False, True])
def test_an_extra_reference_outlasts_a_move_of_its_excerpt(shop, first_release):
    bob = add_voice(shop, "Bob")
    take = speak(shop, "gpt-sovits", voice="Ferry", aux_refs=[str(bob.path)])
    if first_release:
        store_as_first_release(shop, take, aux_refs=[f"C:\\Old home\\library\\voices\\{bob.id}\\{bob.excerpt}"])
    bob = shop.voices.save(move_excerpt(shop, bob), "Bob", "Other words.", "", False)
    assert reused(shop, take).aux_refs == (str(bob.path),)


@pytest.mark.parametrize(("model", "afterwards"), [("omnivoice", "omnivoice"), ("gpt-sovits", "piper")])
def test_deleting_the_default_voice_says_so_and_clears_it(shop, monkeypatch, capsys, model, afterwards):
    monkeypatch.setattr(commands, "workshop", lambda: nullcontext(shop))
    shop.defaults.choose(model, "Ferry")
    add_voice(shop, "Bob")
    for name, is_default in (("Bob", False), ("Ferry", True)):
        app(["voices", "remove", name], standalone_mode=False)
        assert ("was the default voice" in capsys.readouterr().err) == is_default
        assert (read_settings(shop.places.settings).speech_voice is None) == is_default
    assert shop.order(Recipe("speak", None, {"text": "Hello."})).card.id == afterwards


def test_deleting_a_voice_removes_its_drafts_and_no_others(shop):
    others = [draft_voice(shop, 5), move_excerpt(shop, add_voice(shop, "Same recording"))]
    before = stored_files(shop)
    draft_voice(shop)  # an upload that was never saved
    move_excerpt(shop, gran := add_voice(shop, "Gran"))
    shop.voices.remove(gran)
    assert stored_files(shop) == before
    assert all(shop.voices.get(draft.id) for draft in others)


def test_a_running_job_writes_nothing_back_for_a_deleted_voice(shop, monkeypatch):
    monkeypatch.setattr(shop.listener, "transcript", lambda *_: "Private words.")
    before = stored_files(shop)
    gran = shop.voices.save(draft_voice(shop), "Gran", "", "", False)
    order = shop.order(Recipe("speak", "omnivoice", {"text": "Hello.", "voice": "Gran"}))
    shop.voices.remove(gran)
    order.transcribed(shop.listener, None)
    encoded(order.references.clips, [order.options.ref_audio], lambda: {"codes": torch.ones(1)}, [])
    assert (stored_files(shop), gran.folder.exists()) == (before, False)


def test_encodings_made_from_an_extra_reference_go_with_that_voice(shop):
    before, bob = stored_files(shop), add_voice(shop, "Bob")
    for extra, main in ((bob, "Ferry"), (shop.voices.named("Ferry"), "Bob")):
        order = shop.order(Recipe("speak", "gpt-sovits", {"text": "Hi.", "voice": main, "aux_refs": str(extra.path)}))
        for names in ([str(bob.path)], order.options.clip_names()):
            encoded(order.references.clips, names, lambda: {"timbre": torch.ones(1)}, [])
    assert len(list(shop.places.home.rglob("*.safetensors"))) >= 3
    shop.voices.remove(bob)
    assert stored_files(shop) == before


def test_a_deletion_that_was_killed_leaves_no_half_voice_and_is_finished_later(shop, monkeypatch):
    before, gran = stored_files(shop), add_voice(shop, "Gran")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *_, **__: pytest.fail("killed"))
        with pytest.raises(pytest.fail.Exception):
            shop.voices.remove(gran)
    assert (shop.voices.get(gran.id), shop.voices.without_records()) == (None, [])
    type(shop)(shop.places, shop.wish).close()
    assert stored_files(shop) == before


def test_an_upgrade_of_the_index_that_is_cut_short_changes_nothing(places, monkeypatch):
    (lost := min(Path(places.library, "takes").glob("*.json"))).unlink()  # only the index knows this take's record
    with monkeypatch.context() as patch:
        patch.setattr("studio.library.take_index.searchable_text", lambda take: pytest.fail("killed"))
        with pytest.raises(pytest.fail.Exception):
            TakeLibrary(places.library).check()
    with closing(sqlite3.connect(places.library / "index.sqlite")) as index:
        assert index.execute("SELECT count(*), user_version FROM takes, pragma_user_version").fetchone() == (3, 1)
    (take,) = TakeLibrary(places.library).newest(9, containing="hello")
    assert (take.id, take.engine, take.warnings) == (lost.stem, "openvino", [])
