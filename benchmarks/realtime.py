"""Time the Realtime tab in Chromium with a voice loaded: from a typed clause to sound, and from Stop to silence.

    .venv/bin/python benchmarks/realtime.py [VOICE]

Sound is read off the samples that reach the page's audio output, and the browser's own output latency is added.
It also plays a pasted paragraph, and adds up the gaps between the buffers that the page schedules.
Set TONEWRIGHT_MODELS to a models root that has the built-in voice, or it is downloaded. The home is a temporary one.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from itertools import pairwise

from playwright.sync_api import Page, expect, sync_playwright

CLAUSES = ["When the tide went out,", "Good morning to you,", "If you look closely at the map,", "As I was saying,"] * 2
LONG_TEXT = "Let me tell you the whole history of the lighthouse, starting with the first stone. " * 20
PARAGRAPH = (
    "Good evening. The lighthouse that stands at the end of the northern pier was built by forty men in one summer. "
    "It still works. Every night at dusk, the keeper climbs the stairs and lights the lamp."
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LISTEN = """
window.ear = { first: 0, last: 0, asked: 0, spans: [] };
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (at) {
  ear.spans.push([at, at + this.buffer.duration]);
  return start.apply(this, arguments);
};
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


def play_paragraph(page: Page) -> dict[str, float]:
    """Play a text whose short sentences come before long ones, which is the hardest case for a slow model."""
    reset_page(page)
    page.locator("#realtime-text textarea").fill(PARAGRAPH)
    page.locator("[data-part=play]").click()
    page.wait_for_function("ear.first")
    wait_until_ready(page)
    gaps_ms = [1000 * (start - end) for (_, end), (start, _) in pairwise(page.evaluate("ear.spans"))]
    return {"to_sound_ms": round(page.evaluate("ear.first - ear.asked")), "gaps_ms": round(sum(gaps_ms))}


def wait_until_ready(page: Page) -> None:
    expect(page.locator(".console [data-part=status]")).to_have_text("Ready", timeout=240_000)


def reset_page(page: Page) -> None:
    page.locator("[data-part=stop]").click()
    page.locator("#realtime-text textarea").fill("")
    wait_until_ready(page)
    page.wait_for_timeout(500)
    page.evaluate("Object.assign(ear, { first: 0, spans: [] })")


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
        print("paragraph", json.dumps(play_paragraph(page)), flush=True)
        report("stop_to_silence_ms", [to_silence_ms(page) for _ in range(3)])


if __name__ == "__main__":
    command = [sys.executable, "-m", "studio", "--no-browser", "--port", "0", "--warm"]
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"TONEWRIGHT_HOME": home}
        for voice in sys.argv[1:2]:  # speaking downloads it, and the tab starts with the default
            for arguments in (["speak", "--text", "Hello.", "--voice", voice], ["models", "default", "--voice", voice]):
                subprocess.run([sys.executable, "-m", "studio", *arguments], env=environment, check=True)
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as studio:
            try:
                assert studio.stderr
                measure(re.findall(r"http://\S+", studio.stderr.readline())[0])
            finally:
                studio.terminate()
