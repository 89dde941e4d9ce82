"""Open a book on the Narration tab in Chromium, and report the seconds until its chapters are listed.

    .venv/bin/python benchmarks/chapter_list.py BOOK

The studio has just started, in a temporary home. The book is opened three times, each after its preview has finished.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time

from playwright.sync_api import Page, sync_playwright

ROUNDS = 3


def measure_opening_s(page: Page, book: str) -> float:
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a book, script or subtitles").click()
    started = time.monotonic()
    chooser.value.set_files(book)
    page.wait_for_function("document.querySelectorAll('#narration-book li').length > 1")
    elapsed_s = time.monotonic() - started
    page.locator("#narration-preview").get_by_text(re.compile(r"in \d+ chapters")).wait_for(timeout=120_000)
    page.get_by_role("button", name=re.compile("^Close ")).click()
    page.locator("#narration-preview").get_by_text("Then I had better").wait_for()
    return elapsed_s


if __name__ == "__main__":
    command = [sys.executable, "-m", "studio", "--no-browser", "--port", "0"]
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        environment = os.environ | {"TONEWRIGHT_HOME": home}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as studio:
            try:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                assert studio.stderr
                page.goto(re.findall(r"http://\S+", studio.stderr.readline())[0])
                page.get_by_role("tab", name="Narration").click()
                page.locator("#narration-preview").get_by_text("Then I had better").wait_for()
                print([round(measure_opening_s(page, sys.argv[1]), 2) for _ in range(ROUNDS)])
            finally:
                studio.terminate()
