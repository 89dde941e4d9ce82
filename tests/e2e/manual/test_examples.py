"""Every example in the manual, run as written in a fresh clone: `./run.sh test -m release -s tests/e2e/manual`."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from studio import Studio
from studio.audio.encoding import encode
from studio.catalog.cards import all_cards
from studio.core.files import write_atomically
from tests.e2e.manual.pages import PAGES, examples, studio_arguments
from tests.launcher.toys import write_program
from tests.support.helpers import ROOT, outside_the_checkout, read_until, tone, wait_until
from tests.support.narration import write_epub
from tests.support.packs import Pack

pytestmark = pytest.mark.release
LARGE_MODELS = ("ace-step", "ace-step-1.5", "omnivoice", "gpt-sovits", "moss-realtime")
LEFT_OUT = {
    r"run\.sh test|\.ci/run": "it is the tests themselves",
    r"pip install [^.]": "it would change the environment",
    r"pip install|launcher\.build|benchmarks/start|^\./tonewright|^tonewright$": "the launcher's release checks do it",
    r"lock\.sh": "it would rewrite the lock",
    r"ray start|--ray": "it needs a cluster, and would listen beyond loopback; tests/cluster has one",
    r"--device (gpu|npu|cuda)|engines\.cuda": "it needs that chip, or the full-size packs",
    r"COMMAND THAT RUNS": "it needs the makers' own code",
    r"benchmarks/(voices|soak|library|book|chapter_list|proofing|batching)": "it is a benchmark that runs for long",
    r"\b(ARGS|ID|MODEL|FOLDER|NAME|FILE)\b": "it is a pattern",
}
IN_BLOCKS = [words for page in PAGES for one in examples(page) if one.kind == "sh" and (words := studio_arguments(one))]
MEMO = "We walked along the river until the lamps came on, and then we turned back."
TEXTS = {
    "song.txt": "[verse]\nThe river runs below the town\n[chorus]\nAnd all the lamps are coming on\n",
    "new-chorus.txt": "[verse]\nThe river runs below the town\n[chorus]\nAnd all the boats are coming home\n",
    "notes.txt": "Buy 2 loaves.\n",
    "episode.txt": "Ann: Is the ferry late?\nBen: Not today.\nAnn: Then we should go.\nBen: After you.\n",
    "film.srt": "1\n00:00:01,000 --> 00:00:03,000\nGood evening to you.\n",
    **dict.fromkeys(
        ["song.json", "RECIPE.json"],
        json.dumps({"task": "music", "options": {"tags": "jazz", "duration": 5, "steps": 2}}),
    ),
}


@pytest.fixture(scope="module")
def example_files(tmp_path_factory, real_models, pack_root):
    """Return a folder with a file for each name that the manual uses."""
    folder = tmp_path_factory.mktemp("example_files")
    for family in LARGE_MODELS:
        pack_root(Pack(family))
    for name, text in TEXTS.items():
        (folder / name).write_text(text, encoding="utf-8")
    chapters = {"one.xhtml": "<p>It rained all day.</p>", "two.xhtml": "<p>Then the sun came out.</p>"}
    write_epub(folder / "book.epub", chapters, {"one.xhtml": "Rain", "two.xhtml": "Sun"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TONEWRIGHT_MODELS", str(real_models))
        with Studio() as studio:
            speech = studio.render({"task": "speak", "options": {"text": MEMO, "seed": 1}})
    for name in ("memo.m4a", "question.wav"):
        speech.export(folder / name)
    for name in ("song.flac", "theme.flac"):
        (folder / name).write_bytes(encode(tone(60), ".flac", "", ""))
    fine_tune = real_models / "example" / "my-voice"
    shutil.copy(next(fine_tune.rglob("*.ckpt")), folder / "gran-e15.ckpt")
    shutil.copy(next(fine_tune.rglob("*.pth")), folder / "gran_e8_s96.pth")
    shutil.copytree(real_models / "example" / "ace-step-second-LoRA", folder / "LORA")
    return folder


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    subprocess.run(["git", "clone", "-q", ROOT, folder := tmp_path_factory.mktemp("fresh") / "main"], check=True)
    if not os.environ.get("TONEWRIGHT_FRESH_INSTALL"):
        venv.create(folder / ".venv", symlinks=True)
        packages = sysconfig.get_path("purelib", vars={"base": folder / ".venv"})
        Path(packages, "borrowed.pth").write_text(f"{folder}\n{sysconfig.get_path('purelib')}\n")
        stamping = "from launcher import bootstrap as b; b.install_studio = lambda: 0; b.bring_up_to_date(False)"
        subprocess.run([sys.executable, "-E", "-c", stamping], cwd=folder, check=True)
    subprocess.run(["./run.sh", "--help"], cwd=folder, env=outside_the_checkout(HOME=folder.parent), check=True)
    return folder


class Reader:
    """Runs commands in the clone as a reader of the manual would, with a browser that only records its address."""

    def __init__(self, clone, home):
        self.clone, self._visited = clone, home / "visited"
        self.environment = outside_the_checkout(
            HOME=home, PATH=f"{clone}/.venv/bin:{os.environ['PATH']}", BROWSER=home / "browser"
        )
        write_program(home / "browser", f'echo "$1" > {shlex.quote(str(self._visited))}')

    def run(self, *command):
        done = subprocess.run(command, cwd=self.clone, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"
        return done.stdout

    @contextmanager
    def serve(self, line):
        self._visited.unlink(missing_ok=True)
        settings = {"cwd": self.clone, "env": self.environment, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(["sh", "-c", f"exec env {line}"], **settings) as server:
            try:
                address = re.search(r"http://\S+", read_until(server, "Tonewright is open at"))[0]
                assert "Tonewright" in httpx.get(address, timeout=120).raise_for_status().text
                if "--no-browser" not in line:
                    wait_until(lambda: self._visited.exists() and self._visited.read_text().strip() == address)
                yield
            finally:
                server.terminate()


@pytest.fixture
def reader(page, clone, example_files, real_models, tmp_path):
    """The README's reader downloads Piper and Whisper. Those of the other pages have them, and the README's voice.

    They share one cache, so that each model is converted once.
    """
    subprocess.run(["git", "clean", "-qfdx", "-e", ".venv"], cwd=clone, check=True)
    shutil.copytree(example_files, clone, dirs_exist_ok=True)
    stocked = LARGE_MODELS if page == "README.md" else [card.id for card in all_cards().values() if not card.size_of]
    for card in map(all_cards().get, stocked):
        for repository in {file.repository or card.repository for file in card.every_file}:
            target = tmp_path / ".local/share/Tonewright/models" / repository
            shutil.copytree(real_models / repository, target, copy_function=os.symlink)
    shared_cache = clone.parent / "compiled"
    shared_cache.mkdir(exist_ok=True)
    (tmp_path / ".local/share/Tonewright/compiled").symlink_to(shared_cache)
    reader, lines = Reader(clone, tmp_path), "".join(example.text for example in examples(page))
    if "Gran" in lines and "voices add Gran" not in lines:
        reader.run("./run.sh", "voices", "add", "Gran", "memo.m4a", "--transcript", MEMO)
    return reader


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))])
def test_the_examples_work_as_written(page, reader):
    with socket.create_server(("127.0.0.1", 0)) as free:  # for the usual port, where the user's own studio may be
        port = str(free.getsockname()[1])
    with ExitStack() as server:
        for example in dict.fromkeys(examples(page)):
            text, arguments = example.text.replace("7860", port), studio_arguments(example)
            is_command = example.kind in ("sh", "inline")
            if is_command and (why := next((why for left, why in LEFT_OUT.items() if re.search(left, text)), None)):
                print(f"{page}: left out, as {why}: {text}")
                continue
            if example.kind == "inline" and arguments in IN_BLOCKS:
                continue
            print(f"{page}: {text.splitlines()[0]}", flush=True)
            text = re.sub("^tonewright ", "./run.sh ", text)
            if example.kind == "file":
                write_atomically(reader.clone / example.result, text.encode())
            elif example.kind == "python":
                reader.run("python", "-c", text)
            elif arguments is not None and "--help" not in arguments and (not arguments or arguments[0][0] == "-"):
                server.close()
                server.enter_context(reader.serve(text))
            else:
                printed = reader.run("sh", "-c", text)
                assert not example.result or printed == example.result
