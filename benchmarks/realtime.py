"""Time the Realtime tab in Chromium with Piper loaded: from a typed clause to sound, and from Stop to silence.

    .venv/bin/python benchmarks/realtime.py

Sound is read off the samples that reach the page's audio output, and the browser's own output latency is added.
Set TONEWRIGHT_MODELS to a models root that has Piper, or it is downloaded. The home is a temporary one.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile

from playwright.sync_api import Page, expect, sync_playwright

CLAUSES = ["When the tide went out,", "Good morning to you,", "If you look closely at the map,", "As I was saying,"] * 4
LONG_TEXT = "Let me tell you the whole history of the lighthouse, starting with the first stone. " * 20
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LISTEN = """
window.ear = { first: 0, last: 0, asked: 0 };
const connect = AudioNode.prototype.connect;
const taps = new WeakMap();
AudioNode.prototype.connect = function (target) {
  if (target instanceof AudioDestinationNode) {
    const { context } = target;
    if (!taps.has(context)) {
      const [tap, samples] = [new AnalyserNode(context, { fftSize: 512 }), new Float32Array(512)];
      taps.set(context, tap);
      setInterval(() => {
        tap.getFloatTimeDomainData(samples);
        if (!samples.some((sample) => Math.abs(sample) > 0.003)) return;
        ear.last = performance.now() + 1000 * context.outputLatency;
        ear.first ||= ear.last;
      }, 4);
    }
    connect.call(this, taps.get(context));
  }
  return connect.apply(this, arguments);
};
for (const kind of ["keydown", "click"]) addEventListener(kind, ({ timeStamp }) => (ear.asked = timeStamp), true);
"""


def to_sound_ms(page: Page, clause: str) -> float:
    """Type a clause, and return the time from its last key to the first sound."""
    reset_page(page)
    page.locator("#realtime-text textarea").press_sequentially(clause, delay=40)
    page.wait_for_function("ear.first")
    return page.evaluate("ear.first - ear.asked")


def to_silence_ms(page: Page) -> float:
    reset_page(page)
    page.locator("#realtime-text textarea").fill(LONG_TEXT)
    page.locator("[data-part=play]").click()
    page.wait_for_function("ear.first")
    page.wait_for_timeout(500)  # into the first words, while later ones are still being made
    page.locator("[data-part=stop]").click()
    page.wait_for_timeout(1500)
    return page.evaluate("ear.last - ear.asked")


def reset_page(page: Page) -> None:
    page.locator("[data-part=stop]").click()
    page.locator("#realtime-text textarea").fill("")
    expect(page.locator(".console [data-part=status]")).to_have_text("Ready", timeout=120_000)
    page.wait_for_timeout(500)
    page.evaluate("ear.first = 0")


def report(name: str, times_ms: list[float]) -> None:
    figures = {"median": statistics.median(times_ms), "best": min(times_ms), "worst": max(times_ms)}
    print(name, json.dumps({"runs": len(times_ms)} | {key: round(ms) for key, ms in figures.items()}), flush=True)


def measure(address: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.add_init_script(LISTEN)
        page.goto(address)
        page.get_by_role("tab", name="Realtime").click()
        report("clause_to_sound_ms", [to_sound_ms(page, clause) for clause in CLAUSES])
        report("stop_to_silence_ms", [to_silence_ms(page) for _ in range(10)])


if __name__ == "__main__":
    command = [sys.executable, "-m", "studio", "--no-browser", "--port", "0", "--warm"]
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"TONEWRIGHT_HOME": home}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as studio:
            try:
                assert studio.stderr
                measure(re.findall(r"http://\S+", studio.stderr.readline())[0])
            finally:
                studio.terminate()
