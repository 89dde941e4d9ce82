"""Run hundreds of short jobs of every family through the studio's API, with or without killing it and its workers.

    .venv/bin/python benchmarks/soak.py [--jobs 500] [--kills 50] [--piper 0.2] [--seed 1] [--cache FOLDER] [flags]

Set TONEWRIGHT_MODELS to a root with the four tiny packs and Piper. The home is a temporary one, and other flags go to
the studio. A job that a kill ends is posted again. It prints one JSON object, and exits with 1 if that lists any
faults: a job that failed by itself, a finished take that is lost or does not play, a process left behind, or, with
--kills 0, memory or open files that grew by over 10% after the first tenth of the jobs.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from studio.audio.encoding import read_lossless
from studio.diagnostics.memory_meter import private_bytes
from studio.library.takes import TakeLibrary
from studio.workers.main import IDLE_S

MODELS = ("piper", "ace-step", "omnivoice", "gpt-sovits", "moss-realtime")
WORDS = ("the", "ferry", "leaves", "at", "dawn", "so", "pack", "your", "warmest", "coat", "and", "12", "apples")
VOICE = "Ferry"
SAID = "The ferry leaves at dawn, so pack your warmest coat."
STUDIOS_SHARE = 0.2  # the share of the kills that hit the studio rather than a worker
MAX_GROWTH = 0.1
POLL_INTERVAL_S = 0.02
MAX_EXIT_POLLS = 1500
Json = dict[str, Any]


def models_in_turn(jobs: int, pipers_share: float, rng: random.Random) -> Iterator[str]:
    """Yield each job's model. The first tenth uses them all; the rest come in runs, so a kill costs one reload."""
    tenth = max(jobs // 10, len(MODELS))
    yield from (MODELS[number * len(MODELS) // tenth] for number in range(tenth))
    packs = rng.sample(MODELS[1:], len(MODELS) - 1)
    for number in range(jobs - tenth):
        stretch, within = divmod(number * len(packs) / (jobs - tenth), 1)
        yield "piper" if within < pipers_share else packs[int(stretch)]


def recipe_for(model: str, songs: list[str], rng: random.Random) -> Json:
    """Return a random recipe for a model. Lengths vary, since kernel caches grow with each new shape."""
    words = " ".join(rng.choices(WORDS, k=rng.randint(2, 7))).capitalize() + "."
    task = "speak"
    of_each: dict[str, Json] = {
        "piper": {"text": words},
        "ace-step": {"tags": "folk", "lyrics": words, "steps": 4},
        "omnivoice": {"text": words, "voice": VOICE, "steps": 2, "duration": round(rng.uniform(0.5, 1.5), 2)},
        "gpt-sovits": {"text": words, "voice": VOICE, "language": "en", "max_tokens": rng.randint(8, 20)},
        "moss-realtime": {"text": words, "voice": VOICE, "max_frames": rng.randint(3, 8)},
    }
    options = of_each[model]
    if model == "ace-step":
        tasks: dict[str, Json] = {"retake": {}, "repaint": {"start": 0.2, "end": 0.8}, "extend": {"after": 0.5}}
        task = rng.choice(["music", "music", "audio2audio", *tasks]) if songs else "music"
        own = {"duration": round(rng.uniform(1, 2), 2)} if task == "music" else {"source": rng.choice(songs)}
        options |= own | tasks.get(task, {})
    return {"task": task, "model": model, "options": options | {"seed": rng.randrange(2**31)}}


class Server:
    """A studio in a subprocess, with a client for its job API and the means to measure and kill it."""

    def __init__(self, flags: list[str]) -> None:
        command = [sys.executable, "-m", "studio", "--no-browser", "--port", "0", *flags]
        self.process = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
        while not (address := re.search(r"http://\S+", line := self.process.stderr.readline())):
            if not line:
                sys.exit("The studio did not start.")
            print(line, end="", file=sys.stderr)
        self._client = httpx.Client(base_url=address[0], timeout=None, trust_env=False)

    def post(self, recipe: Json) -> Json:
        answer = self._client.post("/v1/jobs", json=recipe)
        return answer.json() if answer.is_success else {"state": "failed", "take": None} | answer.json()

    def follow(self, job: Json, for_s: float = np.inf) -> Json:
        """Poll a job until it ends or `for_s` has passed.

        Polling slows down, since each answer takes CPU from the job.
        """
        started = time.monotonic()
        while job["state"] in ("queued", "running") and (waited_s := time.monotonic() - started) < for_s:
            time.sleep(min(POLL_INTERVAL_S * 5 + waited_s / 10, for_s - waited_s, 2))
            job = self._client.get(f"/v1/jobs/{job['id']}").json()
        return job

    def workers(self) -> dict[psutil.Process, float]:
        """Return the worker processes, each with the CPU seconds that it has used."""
        found = {}
        for child in self.process.children():
            with suppress(psutil.Error):
                if child.cmdline()[-1:] == ["studio.workers.main"]:
                    found[child] = sum(child.cpu_times()[:2])
        return found

    def usage(self) -> Json:
        """Return the memory and open files of the idle processes. The workers were started in the order of `MODELS`."""
        time.sleep(2 * IDLE_S)
        processes = [self.process, *sorted(self.workers(), key=psutil.Process.create_time)]
        each = {
            name: round(private_bytes(process) / 1e6)
            for name, process in zip(("studio", *MODELS), processes, strict=False)
        }
        if sys.platform == "win32":
            files = sum(process.num_handles() for process in processes)
        else:
            files = sum(process.num_fds() for process in processes)
        return {"private_mb": sum(each.values()), "open_files": files, "each_mb": each}

    def kill(self) -> list[str]:
        return self._end_with(self.process.kill)

    def quit(self) -> list[str]:
        return self._end_with(lambda: self._client.post("/page/quit"))

    def _end_with(self, end: Callable[[], object]) -> list[str]:
        """End the studio by calling `end`, and return a fault for each process that it leaves behind."""
        children = self.process.children(recursive=True)
        end()
        self.process.wait()
        self.process.stderr.close()
        self._client.close()
        for _ in range(MAX_EXIT_POLLS):
            if not (children := list(filter(is_alive, children))):
                break
            time.sleep(POLL_INTERVAL_S)
        return [f"Process {child.pid} was left behind." for child in children]


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Soak:
    """A soak test runs jobs on a studio, kills processes during some of them, and collects the takes and the faults."""

    def __init__(self, flags: list[str]) -> None:
        self.server = Server(flags)
        self._flags = flags
        self.takes: list[Json] = []
        self.faults: list[str] = []
        self.kills = Counter[str]()
        self._took_s: dict[str, float] = {}  # each model's last job, with its loading if it had to wait for that
        self._may_fail = False

    def run(self, recipe: Json) -> None:
        started = time.monotonic()
        job = self.server.follow(self.server.post(recipe))
        self._took_s[recipe["model"]] = time.monotonic() - started
        if job["take"]:
            self.takes.append(job["take"])
        elif self._may_fail and "killed or crashed" in job["error"]["message"]:  # it met a worker that was dying
            self._may_fail = False
            self.run(recipe)
        else:
            self.faults.append(f"{recipe} failed: {job['error']['message']}")
        self._may_fail = False

    def run_and_kill(self, recipe: Json, moment: float, spares_the_studio: bool) -> None:
        """Start a job, and kill its worker or the studio after the share `moment` of its expected time."""
        before = self.server.workers()
        job = self.server.follow(self.server.post(recipe), moment * self._took_s.get(recipe["model"], 5))
        phase = job["progress"]["phase"] if job.get("progress") else job["state"]
        if spares_the_studio and (workers := self.server.workers()):
            max(workers, key=lambda worker: workers[worker] - before.get(worker, 0)).kill()
            self.kills[f"worker at {phase}"] += 1
            job = self.server.follow(job)
            self._may_fail = True
        else:
            self.faults += self.server.kill()
            self.kills[f"studio at {phase}"] += 1
            self.server = Server(self._flags)
        if job["take"]:
            self.takes.append(job["take"])
        else:
            self.run(recipe)

    def songs(self) -> list[str]:
        return [take["id"] for take in self.takes if take["recipe"]["task"] == "music"]


def find_lost_takes(takes: list[Json], folder: Path) -> Iterator[str]:
    library = TakeLibrary(folder)
    listed = {take.id: take for take in library.list_newest(sys.maxsize)}
    for reported in takes:
        if not (take := listed.get(reported["id"])) or not take.path.is_file():
            yield f"{reported['id']} is not in the library."
        elif (audio := read_lossless(take.path)).seconds != reported["seconds"] or not audio.samples.any():
            yield f"{take.id} does not play whole."


def find_growth(early: Json, late: Json) -> Iterator[str]:
    for name in ("private_mb", "open_files"):
        if late[name] > early[name] * (1 + MAX_GROWTH):
            yield f"{name} grew from {early[name]} to {late[name]}."


def add_voice(folder: Path) -> None:
    memo = str(folder / "memo.wav")
    for arguments in (["speak", "--text", SAID, "--seed", "1", "-o", memo], ["voices", "add", VOICE, memo]):
        transcript = ["--transcript", SAID] if arguments[0] == "voices" else []
        subprocess.run([sys.executable, "-m", "studio", *arguments, *transcript], check=True, stdout=sys.stderr)


def run_soak(home: Path, jobs: int, kills: int, pipers_share: float, seed: int, flags: list[str]) -> Json:
    add_voice(home)
    rng = random.Random(seed)
    started = time.monotonic()
    usage = dict[int, Json]()
    jobs_to_kill = rng.sample(range(1, jobs + 1), kills)
    soak = Soak(flags)
    try:
        for number, model in enumerate(models_in_turn(jobs, pipers_share, rng), 1):
            recipe = recipe_for(model, soak.songs(), rng)
            if number in jobs_to_kill:
                soak.run_and_kill(recipe, rng.uniform(0, 1.1), jobs_to_kill.index(number) >= STUDIOS_SHARE * kills)
            else:
                soak.run(recipe)
            if number % max(jobs // 10, len(MODELS)) == 0 or number == jobs:
                usage[number] = {} if kills else soak.server.usage()
                print(f"{number} jobs, {len(soak.faults)} faults {usage[number] or ''}", file=sys.stderr)
    finally:
        soak.faults += soak.server.quit()
    faults = [*soak.faults, *find_lost_takes(soak.takes, home / "library")]
    (home / "library" / "index.sqlite").unlink()
    faults += [f"With a rebuilt index: {fault}" for fault in find_lost_takes(soak.takes, home / "library")]
    ends = {} if kills else {number: usage[number] for number in (min(usage), jobs)}
    return {
        "done": Counter(take["recipe"]["model"] for take in soak.takes),
        "plans": sorted({f"{take['engine']} {take['device']} {take['precision']}" for take in soak.takes}),
        "kills": dict(sorted(soak.kills.items())),
        "after_jobs": ends,
        "wall_s": round(time.monotonic() - started),
        "faults": [*faults, *(find_growth(*ends.values()) if len(ends) == 2 else ())],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the converted models between runs")
    parser.add_argument("--piper", type=float, default=0.2, help="its share after the first tenth; it reloads fastest")
    asked, studios_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["TONEWRIGHT_HOME"] = temporary
        if asked.cache:
            asked.cache.mkdir(parents=True, exist_ok=True)
            Path(temporary, "compiled").symlink_to(asked.cache.resolve(), target_is_directory=True)
        report = run_soak(Path(temporary), asked.jobs, asked.kills, asked.piper, asked.seed, studios_flags)
    print(json.dumps(report))
    sys.exit(bool(report["faults"]))
