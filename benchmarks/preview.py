"""Compare the processor time of `narrate FILE --preview` in this checkout with that of an earlier commit.

    .venv/bin/python benchmarks/preview.py COMMIT [FILE...]

Without a file, it generates a book of 100,000 words, which has far more figures than a novel. The versions take
turns after a run that is not counted, and the medians are compared. It needs git and a POSIX system.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from prose import book

ROOT = Path(__file__).resolve().parents[1]


def measure_preview_s(checkout: Path, file: Path, home: Path) -> float:
    """Return the processor time of one preview, with the start of its process."""
    environment = os.environ | {"TONEWRIGHT_HOME": str(home), "PYTHONPATH": str(checkout)}
    command = [sys.executable, "-m", "studio", "narrate", str(file), "--preview"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=checkout, env=environment, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def check_out(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder


def write_book(file: Path, words: int, chapters: int) -> Path:
    file.write_text(book(words, chapters, seed=words), encoding="utf-8")
    return file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkouts = {"before": check_out(arguments.commit, folder / "checkout"), "now": ROOT}
        for version, checkout in checkouts.items():  # which compiles the source
            measure_preview_s(checkout, write_book(folder / "short.md", 100, 1), folder / version)
        for file in arguments.files or [write_book(folder / "generated.md", 100_000, 30)]:
            times: dict[str, list[float]] = {version: [] for version in checkouts}
            for _ in range(arguments.runs):
                for version, checkout in checkouts.items():
                    times[version].append(measure_preview_s(checkout, file.resolve(), folder / version))
            before_s, now_s = map(median, times.values())
            figures = {"before_s": round(before_s, 2), "now_s": round(now_s, 2), "ratio": round(now_s / before_s, 2)}
            print(json.dumps({"file": file.name} | figures), flush=True)


if __name__ == "__main__":
    main()
