"""These tests narrate from a recipe: with `render`, in Python and over HTTP. A fake runner stands in for a model."""

import io
import json
import zipfile
from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from studio import InputError, Studio
from studio.core.errors import StudioError
from studio.server.api_jobs import ApiJobs
from studio.server.job_routes import job_routes
from tests.support.helpers import is_one_sentence
from tests.support.narration import cover_colour, picture, tags_of

BOOK = "# Tides\n\n## Ebb\n\nIt ran out.\n\n## Flood\n\nIt came back."


def recipe(**options):
    return {"task": "narrate", "options": {"proof": False} | options}


@pytest.fixture
def client(services):
    narration = services.narration_service
    jobs = ApiJobs(services.resolver, services.renderer, services.transcription, services.transcripts, narration)
    routes = job_routes(jobs, services.takes, services.transcripts, narration, services.paths.uploads)
    (app := FastAPI()).include_router(routes)
    return TestClient(app)


def test_render_finds_the_book_beside_its_recipe_and_checks_every_recipe_first(run, runner):
    Path("books").mkdir()
    Path("books/tides.md").write_text(BOOK)
    Path("books/cover.png").write_bytes(picture("red"))
    good = recipe(file="tides.md", chapters="2", cover="cover.png", title="Seas", speed=1.2)
    Path("books/good.json").write_text(json.dumps(good))
    Path("bad.json").write_text(json.dumps(recipe(text=BOOK, sped=2)))
    status, _, errors = run("render", "books/good.json", "bad.json")
    assert (status, is_one_sentence(errors), "bad.json" in errors, runner.said) == (2, True, True, [])

    status, (made,), _ = run("render", "books/good.json", "-o", "a.flac")
    assert (status, [chapter["title"] for chapter in made["chapters"]]) == (0, ["Flood"])
    assert (tags_of("a.flac")["title"], cover_colour("a.flac")) == ("Seas", "r")
    assert json.loads(tags_of("a.flac")["comment"])["options"]["speech"]["speed"] == 1.2


def test_python_gets_a_narration_that_outlives_the_studio(home, runner, tmp_path):
    (book := tmp_path / "tides.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nHello.\n")
    with Studio() as studio:
        for wrong in (recipe(), recipe(file=str(book), text=BOOK), recipe(text=BOOK, chapters=[1])):
            with pytest.raises(InputError):
                studio.render(wrong)
        narration, dub = studio.render(recipe(text=BOOK)), studio.render(recipe(file=str(book)))
    files = narration.export_chapters(tmp_path / "out", format="wav")
    assert [file.path.name for file in files] == ["01 Ebb.wav", "02 Flood.wav"]
    assert tags_of(narration.export(tmp_path / "a.wav"))["title"] == narration.title == "Tides"
    assert "It came back." in narration.export_captions(tmp_path / "a.vtt").read_text()
    with pytest.raises(InputError, match="one of this job's inputs"):
        dub.export_captions(book)


def test_a_job_narrates_and_serves_its_files(services, client):
    job = client.post("/v1/jobs", json=recipe(text=BOOK, loudness="acx", chapters="2")).headers["location"]
    services.queue.jobs()[-1].result()
    with zipfile.ZipFile(io.BytesIO(client.get(f"{job}/audio?format=zip").content)) as archive:
        assert archive.namelist() == ["02 Flood.mp3"]
    answer = client.get(job).json()
    assert (answer["state"], answer["take"]["title"], answer["take"]["seconds"] > 1) == ("done", "Tides", True)
    assert [(file["path"], file["acx_faults"]) for file in answer["narration"]["files"]] == [("02 Flood.mp3", [])]
    tagged = [b"narrate" in client.get(f"{job}/audio?format=flac&recipe={flag}").content for flag in (True, False)]
    assert tagged == [True, False]
    assert "It came back." in client.get(f"{job}/captions?format=vtt").text
    services.narrations.remove(answer["take"]["id"])
    with pytest.raises(StudioError, match="no longer in the library"):
        client.get(f"{job}/audio")


@pytest.mark.parametrize("option", ["file", "cover", "intro", "bed", "ref_audio"])
def test_a_request_reaches_no_file_outside_the_library(services, client, runner, option):
    (outside := services.paths.home / "private.txt").write_text("A secret.")
    for name in (str(outside), "../private.txt"):
        with pytest.raises(InputError, match=r"There is no file|neither a take's id nor a file"):
            client.post("/v1/jobs", json=recipe(**({} if option == "file" else {"text": BOOK}), **{option: name}))
    assert (runner.said, services.narrations.version_ids()) == ([], [])
