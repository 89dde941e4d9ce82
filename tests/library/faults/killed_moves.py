"""Run as a program with a folder, this moves a copy of FOLDER/template once for each step on the disk.

The move from FOLDER/<step>/old to FOLDER/<step>/new is killed with SIGKILL at that step.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from studio.core.paths import Paths
from studio.library.folder_move import FolderMove
from tests.library.faults.writers import STEPS, forked, status_of


def move_until_killed(folder, last_step):
    steps = count()

    def watch(event, arguments):
        if event == "os.link" and str(arguments[1]).endswith(".moving"):
            raise OSError("The folders are on two drives.")
        if event in STEPS and str(folder) in str(arguments[0]) and next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    os.environ["TONEWRIGHT_HOME"] = str(folder / "old")
    (folder / "new").mkdir()
    move = FolderMove.of(Paths.from_environment(), folder / "new")
    sys.addaudithook(watch)
    move.run(lambda progress: None)


def main(top):
    for step in count():
        shutil.copytree(top / "template", top / str(step) / "old")
        if (status := status_of(forked(move_until_killed, top / str(step), step))) != -signal.SIGKILL:
            return status
    return None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
