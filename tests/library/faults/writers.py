"""Everything that writes to a home, on a copy of the first library. Run as a program, it does so in forked processes.

killed HOMES        once for each step on the disk, in HOMES/<step>, with SIGKILL at that step
together HOME       in several at once
"""

import os
import shutil
import signal
import sys
import traceback
from itertools import count
from pathlib import Path

import numpy as np

from studio.audio.excerpts import Excerpt
from studio.audio.pauses import Span
from studio.core.events import Audio
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.core.settings import remember_plan
from studio.library.loras import LoraLibrary
from studio.library.narrations import NarrationLibrary
from studio.library.presets import PresetLibrary
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary

FIRST_LIBRARY = Path(__file__).parents[2] / "fixtures" / "library-1"
SOUND = Audio(np.full((1, 4000), 0.25, np.float32), 8000)
EXCERPT = Excerpt(SOUND, Span(0, 0.5), whole=True, warnings=())
SPEECH = "20261226-115242-a3c91070"
STEPS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "sqlite3.connect"}
TOGETHER = [f"writer {number}" for number in range(4)]


def take(paths, name):
    library, recipe = TakeLibrary(paths.library), Recipe("music", "ace-step", {"tags": name}).as_dict()
    facts = {"engine": "torch", "device": "cpu", "precision": "fp32", "warnings": [], "timings": {}}
    library.save(library.create(SOUND, title=name, recipe=recipe, **facts), SOUND)


def voice(paths, name):
    voices = VoiceLibrary(paths.library)
    voices.save(voices.create_draft(SOUND, EXCERPT, "memo.wav", []), name, "Words.", "", False)


def moved_excerpt(paths, name):
    voices = VoiceLibrary(paths.library)
    voices.save(voices.recut(voices.require("Ferry"), EXCERPT), "Ferry", name, "", False)


def passage(paths, name):
    NarrationLibrary(paths.library).passages.add(name, SOUND, {})


def narration(paths, name):
    library = NarrationLibrary(paths.library)
    library.add(library.require(library.version_ids()[0]).model_copy(update={"source": name}))


def preset(paths, name):
    PresetLibrary(paths.presets).save(name, Recipe("music", None, {"tags": name}))


def settings(paths, name):
    remember_plan(paths.settings, name, {"engine": "torch"})


def lora(paths, name):
    LoraLibrary(paths).add(Path(__file__), name)


def export(paths, name):
    TakeLibrary(paths.library).get(SPEECH).export(paths.home / f"{name}.wav")


def narration_export(paths, name):
    library = NarrationLibrary(paths.library)
    (only,) = library.version_ids()
    library.export(library.result(only), paths.home / f"{name}.flac", lambda progress: None)


WRITERS = [take, voice, moved_excerpt, passage, narration, preset, settings, lora, export, narration_export]


def forked(work, *arguments):
    if not (pid := os.fork()):
        try:
            work(*arguments)
        except BaseException:  # noqa: BLE001
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return pid


def status_of(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def work_until_killed(home, last_step):
    """Print the step and the name of each writer that returns."""
    steps = count()

    def watch(event, arguments):
        if event in STEPS and str(home) in str(arguments[0]) and next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    for writer in (take, voice, moved_excerpt, settings):
        writer(Paths(home, home), "new")
        print(last_step, writer.__name__, flush=True)


def work_beside_others(home, name):
    for writer in (settings, voice, *[take] * 10, preset):
        writer(Paths(home, home), name)


def main(mode, folder):
    if mode == "together":
        return any([status_of(pid) for pid in [forked(work_beside_others, folder, name) for name in TOGETHER]])  # noqa: C419
    for step in count():
        home = shutil.copytree(FIRST_LIBRARY, folder / str(step))
        if (status := status_of(forked(work_until_killed, home, step))) != -signal.SIGKILL:
            return status
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
