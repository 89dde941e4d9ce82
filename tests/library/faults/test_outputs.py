"""No output replaces a file that the user has to keep."""

import json
import os
from pathlib import Path

import pytest
import soundfile

from studio.cli.main import app
from studio.core.errors import InputError
from tests.library.faults.support import contents
from tests.library.faults.writers import SPEECH
from tests.support.helpers import is_one_sentence, tone

REPAINT = ["repaint", "--start", "1", "--end", "2", "--lyrics", "[instrumental]", "--steps", "1"]


@pytest.fixture
def folder(paths, models, tmp_path, monkeypatch):
    """Return the working folder, which has a recording that is the user's only copy."""
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(models))
    for name in ("mine.flac", "mine.wav"):
        soundfile.write(name, tone(3).samples.T, 44_100)
    return folder


def refusal(folder, *arguments):
    before = contents(folder)
    with pytest.raises(InputError) as refused:
        app([*map(str, arguments)], standalone_mode=False)
    assert is_one_sentence(refused.value)
    assert contents(folder) == before
    return str(refused.value)


def write_recipe(name, task, **options):
    Path(name).write_text(json.dumps({"task": task, "options": {"steps": 1} | options}))
    return name


@pytest.mark.parametrize("link", [None, os.symlink, os.link], ids=["same name", "symbolic link", "hard link"])
def test_a_source_is_not_replaced_by_its_new_version(folder, link):
    if link:
        link("mine.flac", "link.flac")
    source = "link.flac" if link else folder / "mine.flac"
    assert "inputs" in refusal(folder, *REPAINT, "--source", source, "-o", "mine.flac")


def test_a_recording_to_clone_is_not_replaced(folder, services):
    (recording := folder / "memo.flac").write_bytes(services.voices.require("Ferry").path.read_bytes())
    speak = ["speak", "--model", "omnivoice", "--text", "Hello.", "--ref-audio", recording]
    assert "inputs" in refusal(folder, *speak, "-o", recording)


def test_an_exported_take_is_not_replaced_by_rendering_it(folder, services):
    services.takes.get(SPEECH).export("hello.flac")
    assert "inputs" in refusal(folder, "render", "hello.flac", "-o", "hello.flac")


@pytest.mark.parametrize("recipes", [("mine.json", "longer.json"), ("longer.json", "mine.json")])
def test_one_recipe_does_not_replace_the_source_of_another(folder, recipes):
    write_recipe("mine.json", "music", duration=1)
    write_recipe("longer.json", "extend", source="mine.wav", after=1, lyrics="[instrumental]")
    assert "inputs" in refusal(folder, "render", *recipes, "-o", ".")


def test_a_read_only_file_is_not_replaced(folder):
    (folder / "mine.flac").chmod(0o444)
    assert "read-only" in refusal(folder, "music", "--duration", 1, "--steps", 1, "-o", "mine.flac")


def test_a_take_in_the_library_is_not_replaced(folder, services):
    take = services.takes.get(SPEECH)
    assert "library" in refusal(take.path.parent, "music", "--duration", 1, "--steps", 1, "-o", take.path)


def test_no_recipe_leaves_the_settings_out_of_the_file(folder):
    write_recipe("song.json", "music", duration=1, tags="a private idea")
    app(
        ["render", "song.json", "--no-recipe", "--engine", "torch", "--precision", "fp32", "-o", "song.flac"],
        standalone_mode=False,
    )
    with soundfile.SoundFile("song.flac") as song:
        assert (song.frames > 0, song.comment, song.title) == (True, "", "")
