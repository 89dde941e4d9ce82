"""Tests of the command line, run in a subprocess as a user runs it."""

import json
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest
import soundfile

from studio.hardware.machine import this_machine
from tests.support.helpers import ROOT, error, is_one_sentence, results, tonewright, wait_until
from tests.support.hub import serving
from tests.support.packs import Pack

PACK = Pack("ace-step")
QUICK = ["--engine", "torch", "--precision", "fp32"]


def write_recipe(path, **options):
    path.write_text(json.dumps({"task": "music", "model": "ace-step", "options": options}))
    return path


def test_music_chooses_openvino_int8_and_converts_once(stocked_home, tmp_path):
    (lyrics := tmp_path / "lyrics.txt").write_text("[verse]\r\nSing it softly to the harbour wall\r\n", "utf-16")
    flags = ["--lyrics-file", lyrics, "--duration", 1, "--steps", 2, "--seed", 4, "--no-erg-tag", "--json"]
    flags += ["--device", "cpu"] if this_machine().cuda else []
    cold = tonewright("music", "--tags", "folk", *flags, "-o", tmp_path / "cold.flac")
    written = {file: file.stat().st_mtime_ns for file in (stocked_home / "compiled").rglob("*")}
    warm = tonewright("music", "--tags", "folk", *flags, "-o", tmp_path / "warm.flac")
    (first,), (second,) = results(cold), results(warm)
    assert list(first) == ["path", "id", "seconds", "engine", "device", "precision", "seed", "warnings", "timings"]
    assert list(first["timings"]) == ["load", "compile", "generate", "first_audio"]
    assert [first[name] for name in ("engine", "device", "precision", "seed")] == ["openvino", "cpu", "int8", 4]
    assert f"Warning: {first['warnings'][0]}" in cold.stderr
    assert second["timings"]["compile"] == 0
    assert written == {file: file.stat().st_mtime_ns for file in (stocked_home / "compiled").rglob("*")}
    sounds = [soundfile.read(take["path"], dtype="int32")[0].tobytes() for take in (first, second)]
    assert sounds[0] == sounds[1]  # the files differ, since each tag holds its take's id
    assert tonewright("cache", "clear").returncode == 0
    assert results(tonewright("cache", "--json")) == []


def test_render_runs_recipes_in_order_and_outlives_a_failure(stocked_home, tmp_path):
    # Its source is yet to be made, so the fault shows only when its turn comes.
    past_the_end = {"task": "repaint", "options": {"source": "out/b.wav", "start": 50, "end": 60}}
    (tmp_path / "c.json").write_text(json.dumps(past_the_end))
    recipes = [
        write_recipe(tmp_path / "b.json", steps=1, duration=1),
        tmp_path / "c.json",
        write_recipe(tmp_path / "a.json", steps=1, duration=2, lora="example/lora"),
    ]
    done = tonewright("render", *recipes, *QUICK, "--json", "-o", tmp_path / "out")
    takes = [json.loads(line) for line in done.stdout.splitlines()]
    assert [take["path"] for take in takes] == [str(tmp_path / "out" / name) for name in ("b.wav", "a.wav")]
    assert [soundfile.info(take["path"]).duration for take in takes] == [take["seconds"] for take in takes]
    assert takes[1]["timings"]["load"] == 0
    assert done.returncode == 2
    assert is_one_sentence(done.stderr)


def test_a_recipe_can_build_on_the_one_before_it(stocked_home, tmp_path):
    write_recipe(tmp_path / "song.json", steps=1, duration=1)
    longer = {"task": "extend", "options": {"source": "out/song.wav", "after": 1, "steps": 1}}
    (tmp_path / "longer.json").write_text(json.dumps(longer))
    recipes = [tmp_path / "song.json", tmp_path / "longer.json"]
    song, extended = results(tonewright("render", *recipes, *QUICK, "--json", "-o", tmp_path / "out"))
    assert extended["seconds"] == pytest.approx(song["seconds"] + 1)


def test_each_task_is_a_command_whose_source_is_a_take_or_a_file(stocked_home, tmp_path):
    def make_take(*arguments):
        return results(tonewright(*arguments, "--steps", 2, "--json", *QUICK))[0]

    song = make_take("music", "--tags", "folk", "--duration", 2, "-o", tmp_path / "song.mp3")
    longer = make_take("extend", "--source", song["id"], "--before", 0.5, "--after", 1)
    assert longer["seconds"] == pytest.approx(song["seconds"] + 1.5)
    assert make_take("retake", "--source", song["path"])["seed"] == song["seed"]
    for command in ("repaint", "audio2audio", "edit"):
        assert "--source" in tonewright(command, "--help").stdout


@pytest.mark.pack
@pytest.mark.parametrize("case", PACK.cases("requests", lambda case: case["name"] == "music_chinese_lora"))
def test_raw_reproduces_the_original(home, pack_root, tmp_path, monkeypatch, case):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(pack_root(PACK)))
    recipe = write_recipe(tmp_path / "song.json", **case["options"])
    (take,) = results(tonewright("render", recipe, "--raw", *QUICK, "--json", "-o", tmp_path / "raw.wav"))
    assert soundfile.info(take["path"]).subtype == "FLOAT"
    assert error(soundfile.read(take["path"])[0], soundfile.read(PACK.file(case["expected"]))[0]) < case["tolerance"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["music"], "acestep-v15-turbo/model.safetensors"),
        (["music", "--stepz", "3"], "--steps"),
        (["music", "--steps", "999"], "from 1 to 8"),
        (["music", "--engine", "tpu"], "no engine 'tpu'"),
        (["music", "--raw", "-o", "a.mp3"], "float32 WAV"),
        (["music", "--lyrics", "a", "--lyrics-file", "README.md"], "use one"),
        (["speak", "--text", "Hi", "-o", "a.doc"], ".flac"),
        (["speak", "--text", "Hi", "-o", "README.md/a.wav"], "another place"),
        (["speak", "--text-file", "absent.txt"], "absent.txt"),
        (["music", "--lyrics-file", "tests/__init__.py"], "is empty"),
        (["render"], "RECIPE"),
        (["render", "a/x.json", "b/x.json", "-o", "out"], "same name"),
        (["models", "download", "ace-step"], "--yes"),
        (["models", "import", "piper", "nowhere"], "not a folder"),
        (["--engine", "torch", "music"], "after the command"),
        (["dance"], "No such command"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_the_input_exits_2_with_one_sentence(home, arguments, cause):
    refused = tonewright(*arguments)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert cause in refused.stderr
    assert is_one_sentence(refused.stderr)


def test_a_failed_download_exits_1_and_says_where_the_files_go(home, monkeypatch):
    with serving({}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        failed = tonewright("speak", "--text", "Hi", "--json")
    notice, sentence = failed.stderr.splitlines()
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "64 MB" in notice
    assert "GPL-3.0" in notice
    assert is_one_sentence(sentence)
    assert f"medium.onnx.json in {home / 'models' / 'rhasspy' / 'piper-voices'}" in sentence


def test_models_are_imported_listed_and_removed(home, models):
    def missing():
        return {model["id"]: len(model["missing"]) for model in results(tonewright("models", "--json"))}

    assert "is ready" in tonewright("models", "import", "ace-step", models).stderr
    assert missing().items() >= {"ace-step": 0, "piper": 2}.items()
    assert "Apache-2.0" in tonewright("models").stdout
    assert "Removed" in tonewright("models", "remove", "ace-step").stderr
    assert missing()["ace-step"] == 10


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("signal_name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
@pytest.mark.usefixtures("child_workers")
def test_no_worker_outlives_the_command(stocked_home, signal_name, status):
    command = [sys.executable, "-m", "studio", "music", "--steps", "200", "--duration", "200", *QUICK]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        wait_until(lambda: "music with" in "".join(log.read_text("utf-8") for log in stocked_home.glob("logs/*")))
        (worker,) = wait_until(psutil.Process(process.pid).children)
        process.send_signal(getattr(signal, signal_name))
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
