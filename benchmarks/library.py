"""Time the Library tab in Chromium with 10,000 takes: from a click or a key to the cards on the screen.

    .venv/bin/python benchmarks/library.py [HOME]

It needs no model. The takes have full recipes and a song's worth of lyrics, every other one has a parent, and their
sound, which the Library does not read, is a tenth of a second. They are made in HOME, where a later run finds them, or
else in a temporary folder. Each run is a new page. Chromium must be on PATH.
"""

import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Page, sync_playwright
from prose import book

from studio.catalog.cards import card_named
from studio.core.events import Audio
from studio.library.take import encode_take, stored_tags
from studio.library.take_records import take_to_record
from studio.library.takes import TakeLibrary
from studio.ui.tabs.library import TAKES_PER_PAGE

TAKES = 10_000
RUNS = 5
LYRIC_WORDS = 200
ID = "20260101-000000-{:08x}"
# This script acts in the page, and returns the seconds until the frame after the one that shows `count` takes.
TIME_ACTION_SCRIPT = """async ([action, text, count]) => {
    const find = (selector) => document.querySelector(`#library-feed ${selector}`);
    const takes = () => [...document.querySelectorAll("#library-feed .take")];
    const frame = () => new Promise(requestAnimationFrame);
    const tab = [...document.querySelectorAll("[role=tab]")].find((tab) => tab.innerText === "Library");
    const started = performance.now();
    if (action === "open") tab.click();
    if (action === "more") find("[data-action=more]").click();
    for (let typed = 1; action === "search" && typed <= text.length; typed++) {
        find("input").value = text.slice(0, typed);
        find("input").dispatchEvent(new Event("input"));
    }
    while (takes().length !== count || !takes().every((take) => take.textContent.includes(text))) {
        if (performance.now() - started > 60000) throw new Error(`${action} ${text}: ${takes().length} takes`);
        await frame();
    }
    await frame();
    return (performance.now() - started) / 1000;
}"""
STEPS = {  # the action, the text that every card must hold, and how many cards
    "open": ("open", "", TAKES_PER_PAGE),
    "show older takes": ("more", "", 2 * TAKES_PER_PAGE),
    "search for the oldest take": ("search", "Song 00000", 1),
    "search for a hundred takes": ("search", "Song 042", TAKES_PER_PAGE),
    "search for nothing": ("search", "no such words", 0),
}


def fill(library: TakeLibrary) -> None:
    """Fill the library with takes. Writing the files directly, and then indexing them, saves minutes of disk waits."""
    options = card_named("ace-step").options("music").parse({"tags": "folk, fiddle, 92 bpm"}).model_dump(mode="json")
    words = book(20 * LYRIC_WORDS, 1, seed=0).split()
    rng = random.Random(0)
    sound = Audio(np.random.default_rng(0).integers(-99, 99, (1, 800)).astype(np.float32) / 256, 8000)
    facts: dict[str, Any] = {"engine": "torch", "device": "cpu", "precision": "fp32", "timings": {"generate": 60}}
    recipe = {"task": "music", "model": "ace-step", "options": options}
    model = library.create(sound, title="", recipe=recipe, warnings=[], **facts)
    record = take_to_record(model)
    flac = encode_take(model, sound, ".flac", stored_tags(model))
    library.folder.mkdir(parents=True, exist_ok=True)
    for number in range(len(list(library.folder.glob("*.json"))), TAKES):
        name = ID.format(number)
        parent = ID.format(number - 1) if number % 2 else None
        own = {"seed": number, "lyrics": " ".join(rng.choices(words, k=LYRIC_WORDS))}
        record |= {"id": name, "path": f"{name}.flac", "title": f"Song {number:05}", "parent": parent}
        record["created"] = datetime.now(UTC).isoformat(timespec="microseconds")
        record["recipe"] |= {"task": "retake" if parent else "music", "options": options | own}
        (library.folder / f"{name}.flac").write_bytes(flac)
        (library.folder / f"{name}.json").write_text(json.dumps(record))
    assert library.list_newest(1)[0].title == f"Song {TAKES - 1:05}"


def time_visit(page: Page, address: str) -> dict[str, float]:
    started = time.monotonic()
    page.goto(address)
    page.locator("[id^=music][id$=-feed] .take").first.wait_for(timeout=120_000)
    loaded = {"load the whole page": time.monotonic() - started}
    seconds = loaded | {name: page.evaluate(TIME_ACTION_SCRIPT, step) for name, step in STEPS.items()}
    page.close()
    return seconds


def measure(home: Path) -> None:
    fill(TakeLibrary(home / "library"))
    command = [sys.executable, "-m", "studio", "--no-browser", "--port", "0"]
    environment = os.environ | {"TONEWRIGHT_HOME": str(home)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as studio:
        assert studio.stderr
        try:
            address = re.findall(r"http://\S+", studio.stderr.readline())[0]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                runs = [time_visit(browser.new_page(), address) for _ in range(RUNS)]
        finally:
            studio.terminate()
    for name in runs[0]:
        seconds = [run[name] for run in runs]
        figures = {"first_s": seconds[0], "median_s": statistics.median(seconds), "worst_s": max(seconds)}
        print(json.dumps({"step": name} | {kind: round(figure, 3) for kind, figure in figures.items()}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(sys.argv[1] if sys.argv[1:] else folder))
