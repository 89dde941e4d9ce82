"""Fixtures that run narration's commands in this process, with a fake runner in place of a model."""

import json
import sys
from contextlib import closing
from pathlib import Path

import pytest

from studio.app.services import Services
from studio.cli.main import main
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference


@pytest.fixture
def services(home, runner):
    """Open the services on the data folder that the commands use."""
    with closing(Services(Paths.from_environment(), PlanPreference())) as opened:
        yield opened


@pytest.fixture
def run(home, runner, tmp_path, monkeypatch, capsys):
    """Run a command in this process, in a folder of its own. Return its status, its results and its stderr."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("studio.cli.main.log_to", lambda path: None)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["tonewright", *map(str, arguments), "--json"])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return ended.value.code or 0, [json.loads(line) for line in out.splitlines()], err.strip()

    return command


@pytest.fixture
def narrate_file(run):
    """Write a text to a file and narrate it. Return the result."""

    def write_and_narrate(text, *flags, name="episode.txt"):
        Path(name).write_text(text, encoding="utf-8")
        status, results, errors = run("narrate", name, "--no-proof", *flags)
        assert status == 0, errors
        return results[0]

    return write_and_narrate
