"""A new music model is one folder and one card: it appears in the command line, the API and the web UI."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
import soundfile
import torch
from playwright.sync_api import expect
from safetensors.torch import save_file

from studio.audio.decoding import read_comment
from tests.support.browser import address_of, field, look, music_model, open_tab, press, read_forms
from tests.support.helpers import ROOT, results, wait_until

pytestmark = pytest.mark.slow
TOY = Path(__file__).with_name("toy_model")


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Return the `subprocess` arguments that run a copy of the studio to which only the toy has been added."""
    checkout, home = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("home")
    for folder in ("studio", "models", "presets", "assets"):
        shutil.copytree(ROOT / folder, checkout / folder)
    shutil.copytree(TOY / "drone", checkout / "studio" / "families" / "drone")
    shutil.copy(TOY / "drone.toml", checkout / "models")

    weights = home / "models" / "example" / "drone" / "drone.safetensors"
    weights.parent.mkdir(parents=True)
    save_file({"overtones.weight": torch.tensor([[0.3, 0.1]])}, weights)
    changes = {"PYTHONPATH": checkout, "TONEWRIGHT_HOME": home, "TONEWRIGHT_MODELS": home / "models"}
    environment = os.environ | {name: str(value) for name, value in changes.items()}

    def arguments(*words):
        command = [sys.executable, "-m", "studio", *map(str, words)]
        return {"args": command, "cwd": checkout, "env": environment, "encoding": "utf-8"}

    return arguments


@pytest.fixture(scope="module")
def tonewright(launch):
    return lambda *words: subprocess.run(**launch(*words), capture_output=True, timeout=300)


@pytest.fixture(scope="module")
def url(launch):
    with subprocess.Popen(**launch("--no-browser", "--port", "0"), stderr=subprocess.PIPE) as server:
        try:
            yield address_of(server).rstrip("/")
        finally:
            server.terminate()
            errors = server.communicate()[1]
    assert "Traceback" not in errors, errors


def strongest_pitch_hz(file):
    samples, rate = soundfile.read(file)
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def run_job(url, recipe):
    """Post a recipe, wait for its job, and return the take's description and its WAV file."""
    posted = httpx.post(f"{url}/v1/jobs", json=recipe, timeout=120)
    assert posted.status_code == 202, posted.text
    job_url = url + posted.headers["Location"]
    wait_until(lambda: httpx.get(job_url, timeout=120).json()["state"] in ("done", "failed"))
    job = httpx.get(job_url).json()
    assert job["state"] == "done", job["error"]
    return job["take"], io.BytesIO(httpx.get(f"{job_url}/audio").content)


def test_its_tasks_and_options_are_in_the_help(tonewright):
    commands = tonewright("--help").stdout
    assert "Play a note for one second." in commands
    assert "Play a recording backwards." in commands
    assert "--clip TAKE|FILE" in tonewright("reverse", "--help").stdout
    shared = tonewright("music", "--help").stdout
    assert "--pitch-hz" in shared
    assert "--lyrics" in shared


def test_it_is_listed_with_an_estimate_though_it_has_no_preset(tonewright):
    models = {model["id"]: model for model in results(tonewright("models", "--json"))}
    assert models["drone"]["missing"] == []
    assert "for a minute of sound" in models["drone"]["speed"]


def test_the_command_line_runs_its_own_tasks(tonewright, tmp_path):
    jingle, backwards = tmp_path / "jingle.flac", tmp_path / "backwards.flac"
    flags = ["--pitch-hz", 440, "--prompt", "a tuning fork", "--memo", "for my eyes only"]
    [take] = results(tonewright("jingle", *flags, "-o", jingle, "--json"))
    assert strongest_pitch_hz(jingle) == pytest.approx(440, abs=1)
    exported = json.loads(read_comment(jingle))["options"]
    assert exported["prompt"] == "a tuning fork"
    assert "memo" not in exported

    results(tonewright("reverse", "--clip", take["id"], "-o", backwards, "--json"))
    np.testing.assert_allclose(soundfile.read(backwards)[0], soundfile.read(jingle)[0][::-1], atol=1e-4)
    assert take["id"] not in read_comment(backwards)


def test_the_api_runs_its_tasks(url):
    song, audio = run_job(url, {"task": "music", "model": "drone", "options": {"pitch_hz": 330, "seconds": 3}})
    assert song["seconds"] == 3
    assert strongest_pitch_hz(audio) == pytest.approx(330, abs=1)

    backwards, _ = run_job(url, {"task": "reverse", "options": {"clip": song["id"]}})
    assert (backwards["recipe"]["model"], backwards["seconds"]) == ("drone", 3)


def test_the_default_music_model_stays_the_default(url):
    refusal = httpx.post(f"{url}/v1/jobs", json={"task": "music", "options": {}}, timeout=120)
    assert "ACE-Step" in refusal.json()["error"]["message"]  # it has not been downloaded


def test_the_page_offers_it_and_runs_its_tasks(url, page):
    page.goto(url)
    open_tab(page, "Text to music")
    expect(music_model(page, "ACE-Step 1.5")).to_be_checked()
    music_model(page, "Drone").check()
    page.get_by_label("Jingle").filter(visible=True).check()
    field(page, "Prompt").fill("a foghorn")
    press(page, "Jingle")
    jingle = page.locator("#music-drone-feed .take").filter(has_text="a foghorn")
    jingle.get_by_role("button", name="Rework").click()

    expect(page.locator("#rework-drone-source")).to_contain_text("a foghorn")
    expect(music_model(page, "Drone")).to_be_checked()  # a take's own model reworks it
    expect(page.get_by_text("Play a recording backwards.")).to_be_visible()
    field(page, "Prompt").fill("nrohgof a")
    press(page, "Reverse")
    expect(page.locator(".take").filter(has_text="nrohgof a", visible=True)).to_contain_text("Reverse")
    look(page, "new-model-rework")

    open_tab(page, "Text to music")
    field(page, "Prompt").fill("a bell")
    read_forms(page)
    page.reload()
    expect(music_model(page, "Drone")).to_be_checked()
    expect(field(page, "Prompt")).to_have_value("a bell")
    music_model(page, "ACE-Step").check()
    expect(field(page, "Style")).to_have_value("a bell")
    open_tab(page, "Library")
    card = page.locator("#library-feed .take", has=page.locator(".one-line", has_text="a foghorn"))
    card.get_by_role("button", name="Reuse settings").click()
    expect(music_model(page, "Drone")).to_be_checked()
    expect(field(page, "Prompt")).to_have_value("a foghorn")
    look(page, "new-model-music")
