"""These tests cover what an exported file's tags reveal and restore, and what an untrusted tag may do."""

import json
from contextlib import closing, nullcontext
from types import SimpleNamespace

import av
import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from studio import Studio
from studio.app.services import Services
from studio.audio.encoding import SUFFIXES, encode, read_lossless
from studio.audio.levels import round_to_24_bits
from studio.cli import render
from studio.cli.main import app
from studio.core.errors import InputError, StudioError
from studio.core.events import Audio
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.inputs import restore_recipe
from studio.jobs.queue import Job
from studio.library.recipe_files import read_recipe, read_tag
from studio.library.take import export_name
from studio.library.takes import TakeLibrary, import_audio
from studio.server.api_jobs import ApiJobs
from studio.server.job_routes import job_routes
from studio.server.page_routes import audio_file_routes
from tests.support.checkpoint import write_lora
from tests.support.helpers import add_take, is_one_sentence, tone
from tests.support.hub import serving
from tests.support.takes import add_voice, make_take, pretend_downloaded, rename_voice, store_as_first_release

LYRICS = "[verse]\n" + "Rolling down the river in the morning light\n" * 8 + "My secret ending"


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory, models):
    """Open another user's studio, which has none of our takes or voices."""
    with closing(Services(Paths(tmp_path_factory.mktemp("elsewhere"), models), PlanPreference())) as opened:
        yield opened


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret folder")
    (folder / "secret memo.wav").write_bytes(encode(tone(4, 16_000, channels=1), ".wav", "", ""))
    write_lora(folder / "gritty.safetensors")
    return folder


@pytest.fixture(scope="module")
def takes(services, folder):
    """Everything that must stay private has the word "secret" in it."""
    memo, line = str(folder / "secret memo.wav"), {"text": "Good morning to you all."}
    history = [{"text": "A secret answer.", "user_text": "A secret question?", "user_audio": memo}]
    add_voice(services, "Secret Gran")
    return {
        "draft": make_take(services, "music", lyrics=LYRICS, draft=True, tags="folk", scheduler="heun"),
        "lora": make_take(services, "music", lora=str(folder / "gritty.safetensors")),
        "edit": make_take(services, "edit", source=memo, lyrics="The secret old words", target_lyrics="New words"),
        "clone": make_take(services, "speak", "omnivoice", ref_audio=memo, ref_text="A secret transcript.", **line),
        "voice": make_take(services, "speak", "gpt-sovits", voice="Secret Gran", aux_refs=[memo], **line),
        "talk": make_take(services, "speak", "moss-realtime", history=history, user_audio=memo, **line),
    }


def tags_of(path):
    with av.open(path) as file:
        return {name.lower(): text for name, text in (file.metadata | file.streams.audio[0].metadata).items()}


def assert_private(content):
    assert b"secret" not in content.lower()


def foreign_file(folder, task, model, **options):
    comment = json.dumps({"task": task, "model": model, "options": options})
    (file := folder / "theirs.flac").write_bytes(encode(tone(0.7), ".flac", "Theirs", comment))
    return file


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_export_holds_nothing_private_and_restores_everything_in_its_own_library(services, takes, tmp_path, suffix):
    for take in takes.values():
        exported = take.export(tmp_path / f"a{suffix}")
        assert_private(exported.read_bytes())
        assert json.loads(tags_of(exported)["comment"])["take"] == take.id
        assert services.resolver.resolve(read_recipe(exported)).recipe == take.recipe


def test_elsewhere_an_export_gives_its_settings_and_what_can_be_heard(elsewhere, takes, tmp_path):
    draft = takes["draft"]
    there = elsewhere.resolver.resolve(read_recipe(draft.export(tmp_path / "a.mp3"))).options
    assert (there.seed, there.tags, there.scheduler, there.draft) == (draft.seed, "folk", "heun", True)
    assert there.lyrics == there.sung()[1] == type(there).parse(draft.recipe["options"]).sung()[1]
    assert read_recipe(takes["lora"].export(tmp_path / "a.mp3")).options["lora"] == "gritty"


@pytest.mark.parametrize(("kind", "missing"), [("clone", "voice"), ("voice", "voice"), ("edit", "source")])
def test_elsewhere_nothing_takes_the_place_of_a_voice_or_a_source(elsewhere, takes, tmp_path, kind, missing):
    with pytest.raises(InputError, match=f"does not carry its {missing}") as refusal:
        elsewhere.resolver.resolve(read_recipe(takes[kind].export(tmp_path / "a.flac")))
    assert is_one_sentence(refusal.value)


def test_an_export_never_replaces_the_source_of_its_retake(services, takes, tmp_path):
    content = (source := takes["draft"].export(tmp_path / "a.flac")).read_bytes()
    retake = make_take(services, "retake", source=str(source))
    with pytest.raises(InputError, match="one of this job's inputs"):
        retake.export(source)
    assert source.read_bytes() == content
    assert str(tmp_path) not in retake.path.with_suffix(".json").read_text()


def test_an_export_never_replaces_the_file_that_was_its_recipe(services, takes, tmp_path, monkeypatch):
    content = (file := takes["draft"].export(tmp_path / "a.flac")).read_bytes()
    monkeypatch.setattr("studio.app.studio.Services", lambda *_: services)
    monkeypatch.setattr(services.renderer, "submit", lambda *_, **__: SimpleNamespace(result=lambda: takes["draft"]))
    with pytest.raises(InputError, match="one of this job's inputs"):
        Studio().render(file).export(file)
    assert file.read_bytes() == content


def test_an_exported_draft_lends_a_retake_its_unsung_lyrics(services, takes, tmp_path):
    source = str(takes["draft"].export(tmp_path / "a.mp3"))
    assert services.resolver.resolve(Recipe("retake", None, {"source": source})).options.lyrics == LYRICS


def test_an_exported_draft_can_be_repainted_anywhere_without_giving_its_lyrics(services, elsewhere, takes, tmp_path):
    options = {"source": str(takes["draft"].export(tmp_path / "a.flac")), "start": 0.1, "end": 0.3}
    sung = read_recipe(tmp_path / "a.flac").options["lyrics"]
    assert [one.resolver.resolve(Recipe("repaint", None, options)).options.lyrics for one in (services, elsewhere)] == [
        sung,
        sung,
    ]


def test_a_file_that_the_first_release_exported_still_restores_its_take(services, tmp_path):
    voice = add_voice(services, "Ada", 5)
    take = make_take(services, "speak", "omnivoice", text="Good evening to you all.", voice="Ada")
    store_as_first_release(services, take, voice="Ada")
    (exported := tmp_path / "old.flac").write_bytes(take.path.read_bytes())
    rename_voice(services, "Ada", "Lady Lovelace")
    assert services.resolver.resolve(read_recipe(exported)).options.ref_audio == str(voice.path)


@pytest.mark.parametrize("rounded", [round_to_24_bits, lambda audio: audio], ids=["flac", "float wav"])
def test_an_export_in_the_takes_own_format_has_the_very_same_samples(services, tmp_path, rounded):
    audio = rounded(Audio(np.random.default_rng(0).uniform(-1, 1, (2, 9000)).astype(np.float32), 44_100))
    take = make_take(services, "music", audio=audio)
    assert np.array_equal(read_lossless(take.export(tmp_path / take.path.name)).samples, audio.samples)


def test_the_stored_file_keeps_the_whole_recipe_for_recovery(services, takes):
    for take in takes.values():
        take.path.with_suffix(".json").rename(take.path.with_suffix(".away"))
    (services.paths.library / "index.sqlite").unlink()
    recovered = {kind: TakeLibrary(services.paths.library).get(take.id).recipe for kind, take in takes.items()}
    for take in takes.values():
        take.path.with_suffix(".away").rename(take.path.with_suffix(".json"))
    (services.paths.library / "index.sqlite").unlink()
    assert recovered == {kind: take.recipe for kind, take in takes.items()}


@pytest.mark.parametrize("suffix", [".flac", ".wav", ".mp3"])
def test_without_the_recipe_only_a_chosen_title_and_the_mark_of_synthetic_speech_stay(services, tmp_path, suffix):
    take = make_take(services, "speak", "omnivoice", text="A secret line.")
    assert_private((exported := take.export(tmp_path / f"a{suffix}", recipe=False)).read_bytes())
    assert (tags_of(exported).get("comment", ""), tags_of(exported)["genre"]) == ("", "Synthetic speech")
    assert tags_of(services.takes.rename(take.id, "Intro").export(exported, recipe=False))["title"] == "Intro"


def test_the_rescue_file_holds_nothing_private(services, tmp_path, monkeypatch):
    def fail(*_):
        raise StudioError("The disk is full.")

    monkeypatch.setattr(services.takes, "save", fail)
    with pytest.raises(StudioError, match=r"safe at .*rescued\.mp3"):
        make_take(services, "music", lyrics=LYRICS, draft=True, rescue=tmp_path / "rescued.mp3")
    assert_private((tmp_path / "rescued.mp3").read_bytes())
    assert read_recipe(tmp_path / "rescued.mp3").options["draft"]


def test_the_pages_download_and_the_apis_hold_nothing_private(services, takes, monkeypatch):
    take, server = takes["talk"], FastAPI()
    monkeypatch.setattr(
        services.renderer, "submit", lambda resolved, **_: services.queue.add(Job("speak", "", lambda job: take))
    )
    jobs = ApiJobs(
        services.resolver, services.renderer, services.transcription, services.transcripts, services.narration_service
    )
    server.include_router(
        job_routes(jobs, services.takes, services.transcripts, services.narration_service, services.paths.uploads)
    )
    server.include_router(audio_file_routes(services.takes, services.voices, services.narrations))
    client = TestClient(server)
    job_id = client.post("/v1/jobs", json={"task": "music"}).json()["id"]
    services.queue.jobs()[-1].result()
    for address in (f"/v1/jobs/{job_id}/audio?format=flac&", f"/page/takes/{take.id}/export/flac?"):
        assert_private(content := client.get(address).content)
        assert take.id.encode() in content
        assert b"options" not in client.get(f"{address}recipe=false").raise_for_status().content


def test_an_export_never_replaces_a_file_that_the_take_was_made_from(takes, folder):
    before = (memo := folder / "secret memo.wav").read_bytes()
    for kind in ("edit", "clone", "voice", "talk"):
        with pytest.raises(InputError, match="would be overwritten"):
            takes[kind].export(memo)
    assert memo.read_bytes() == before


def test_a_tag_never_asks_the_hub_for_a_lora(services, tmp_path, monkeypatch):
    file = foreign_file(tmp_path, "music", "ace-step", seed=1, lora="stranger/style")
    opened = import_audio(services.takes, file, file.name)
    monkeypatch.setattr(render, "open_services", lambda *_: nullcontext(services))
    commands = [["render", str(file)], ["retake", "--source", str(file)], ["extend", "--source", opened.id]]
    with serving({}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        for command in commands:
            with pytest.raises(InputError, match=r"made with the LoRA 'stranger/style'.*--lora"):
                app([*command, "--yes"], standalone_mode=False)
        assert (
            services.resolver.resolve(Recipe("retake", None, {"source": str(file), "lora": "none"})).options.lora
            is None
        )
    assert hub.requests == []


@pytest.mark.parametrize(("proof", "missing"), [(False, "piper"), (True, "whisper")])
def test_a_tag_never_downloads_a_model(tmp_path, monkeypatch, proof, missing):
    file = foreign_file(tmp_path, "speak", "piper", text="Hello.", proof=proof)
    if proof:
        pretend_downloaded("piper", tmp_path)
    with closing(Services(Paths(tmp_path, tmp_path), PlanPreference())) as services, serving({}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setattr(render, "open_services", lambda *_: nullcontext(services))
        with pytest.raises(InputError, match=f"models download {missing}") as refusal:
            app(["render", str(file), "--yes"], standalone_mode=False)
        with pytest.raises(InputError, match=f"models download {missing}"):
            services.streams.open(read_recipe(file), print)
    assert is_one_sentence(refusal.value)
    assert hub.requests == []


def test_a_tag_that_needs_an_optional_part_does_not_advise_a_download_that_lacks_it(tmp_path):
    file = foreign_file(tmp_path, "music", "ace-step-1.5", tags="folk", planner=True)
    pretend_downloaded("ace-step-1.5", tmp_path)
    services = Services(Paths(tmp_path, tmp_path), PlanPreference())
    with closing(services), pytest.raises(InputError, match="optional part") as refusal:
        services.resolver.resolve(read_recipe(file))
    assert "models download" not in str(refusal.value)


def test_a_tag_reaches_no_file_and_no_voice(services, takes, folder, tmp_path):
    memo, lora = str(folder / "secret memo.wav"), folder / "gritty.safetensors"
    write_lora(tmp_path / "beside.safetensors")
    for task, model, options in [
        ("speak", "omnivoice", {"text": "Hello.", "ref_audio": memo}),
        ("speak", "omnivoice", {"text": "Hello.", "voice": "Secret Gran"}),
        ("audio2audio", "ace-step", {"source": memo}),
        ("audio2audio", "ace-step", {"source": takes["draft"].id}),
        ("music", "ace-step", {"lora": str(lora)}),
        ("music", "ace-step", {"lora": f"../{folder.name}/gritty"}),
        ("music", "ace-step", {"lora": "beside"}),
    ]:
        with pytest.raises(InputError, match=r"does not carry|not on this computer"):
            services.resolver.resolve(read_recipe(foreign_file(tmp_path, task, model, **options)))
    talk = foreign_file(tmp_path, "speak", "moss-realtime", text="Hello.", user_audio=memo)
    pretend_downloaded("moss-realtime", tmp_path)
    assert restore_recipe(read_recipe(talk), Paths(tmp_path, tmp_path), services.takes).options == {"text": "Hello."}


def test_audio_that_the_first_release_brought_in_reaches_no_file_either(services, folder):
    take = add_take(services.takes, tone(0.6), "1", lora=str(folder / "gritty.safetensors"))
    record = take.path.with_suffix(".json")
    record.write_text(json.dumps(json.loads(record.read_bytes()) | {"engine": ""}))
    (services.paths.library / "index.sqlite").unlink()
    with pytest.raises(InputError, match="'gritty', which is not on this computer"):
        services.resolver.resolve(Recipe("retake", None, {"source": take.id}))


def test_a_take_whose_model_was_removed_still_opens_and_exports_nothing_private(tmp_path):
    recipe = {"task": "hum", "model": "gone", "options": {"seed": 7, "tune": "/secret/tune.mid", "lora": "gritty"}}
    library = TakeLibrary(tmp_path)
    take = library.assign_title(library.create(tone(0.5), title="Lullaby", recipe=recipe, engine="torch"))
    library.save(take, tone(0.5))
    (tmp_path / "index.sqlite").unlink()
    (found,) = TakeLibrary(tmp_path).list_newest(9, containing="lullaby gritty")
    assert (found, export_name(found, ".wav")) == (take, "Lullaby (hum) (7).wav")
    exported, _ = read_tag(found.export(tmp_path / "a.flac"))
    assert exported.options == {"seed": 7, "lora": "gritty"}
