"""These tests run the Realtime tab in Chromium: its scripts alone, against a scripted socket, and with Piper."""

import json
import random
import re
import shutil
from contextlib import closing, contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

from studio.app.services import Services
from studio.audio.excerpts import ExcerptCutter
from studio.core.paths import BUNDLED, Paths
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.library.voices import VoiceLibrary
from studio.streaming.recorder import SessionRecorder
from tests.support.browser import (
    MARKUP,
    choose,
    choose_voice,
    chosen_voice,
    field,
    look,
    open_tab,
    read_forms,
    studio_open,
)
from tests.support.helpers import tone, wait_until

RATE = 22_050
FADE_SAMPLES = round(0.005 * RATE) + 1

# An offline context stands still at each step, so these run on the stream's own clock, not on the machine's.
RENDER_JS = """async ({ rate, seconds, rtf, steps }) => {
    const context = new OfflineAudioContext(1, rate * seconds, rate);
    const playout = new Playout(context);
    playout.rtf = rtf;
    const quantum = (at) => Math.ceil((at * rate) / 128);
    for (const [at, due] of Map.groupBy(JSON.parse(steps), ([at]) => quantum(at))) {
        context.suspend(((at - 0.5) * 128) / rate).then(() => {
            for (const [, action, given] of due) playout[action](action === "push" ? Int16Array.from(given) : given);
            context.resume();
        });
    }
    return JSON.stringify([...(await context.startRendering()).getChannelData(0).map((x) => Math.round(x * 32768))]);
}"""


def render_playout(page, steps, rtf=0.1):
    """Return the samples that are heard when the playout is given these (time, method, argument) steps."""
    page.add_script_tag(path=BUNDLED / "assets" / "playout.js")
    seconds = int(steps[-1][0] + sum(len(given) for _, action, given in steps if action == "push") / RATE + 3)
    given = {"rate": RATE, "seconds": seconds, "rtf": rtf, "steps": json.dumps(steps)}
    return np.array(json.loads(page.evaluate(RENDER_JS, given)))


def noisy_pcm(seconds):
    """Return noise that is never zero, so that a gap or a slip of one sample shows."""
    return np.random.default_rng(0).integers(8000, 9000, round(seconds * RATE))


def find_runs(heard):
    edges = np.flatnonzero(np.diff(np.r_[False, heard != 0, False]))
    return list(zip(edges[::2], edges[1::2], strict=True))


def turn_steps(pcm, sizes, rtf, at=0.1, late=lambda index: 0):
    chunks = np.split(pcm, [end for end in np.cumsum(sizes) if end < len(pcm)])
    made = at + rtf * np.cumsum([len(chunk) for chunk in chunks]) / RATE
    arrivals = np.maximum.accumulate([when + late(index) for index, when in enumerate(made)]).tolist()
    pushes = [[when, "push", chunk.tolist()] for when, chunk in zip(arrivals, chunks, strict=True)]
    return [[at, "expect", len(pcm) / RATE], *pushes, [arrivals[-1], "finish", None]]


@pytest.mark.parametrize(("rtf", "longest_s"), [(0.2, 0.1), (1.3, 0.1), (1.5, 0.8), (4, 0.5)])
def test_a_stream_is_played_to_the_sample_however_slow_and_bursty(page, rtf, longest_s):
    chance, pcm = random.Random(1), noisy_pcm(6)
    sizes = [round(RATE * longest_s * chance.uniform(0.3, 1)) for _ in range(300)]
    steps = turn_steps(pcm, sizes, rtf, late=lambda index: 0.2 * (rtf - 0.2) * (index % 5 == 4))
    heard = render_playout(page, steps, rtf)
    ((start, _),) = find_runs(heard)
    heard = heard[start - 1 :][: len(pcm)]  # a fade's first sample is zero
    assert np.array_equal(heard[FADE_SAMPLES:-FADE_SAMPLES], pcm[FADE_SAMPLES:-FADE_SAMPLES])
    assert start / RATE < steps[-1][0]  # without waiting for the whole of it
    if rtf < 1:
        assert start / RATE - steps[1][0] < 0.05


def test_a_stall_makes_no_click_and_lengthens_the_lead_so_that_the_next_is_not_heard(page):
    pcm = noisy_pcm(6)
    heard = render_playout(page, turn_steps(pcm, [1764] * 80, 0.98, late=lambda index: 0.3 * (index % 15 == 10)), 0.98)
    assert len(find_runs(heard)) == 2
    assert abs(np.count_nonzero(heard) - len(pcm)) <= 4
    assert np.abs(np.diff(heard)).max() < 1100  # no more than the sound's own roughness


def test_a_short_opening_waits_for_the_long_sentence_after_it(page):
    steps = turn_steps(noisy_pcm(9), [RATE, 8 * RATE], 0.45)
    ((start, _),) = find_runs(render_playout(page, [[0.1, "expectPassages", [1.2, 7]], *steps], 0.45))
    assert start / RATE < steps[-1][0] - 0.5


def test_stop_fades_out_and_the_next_turn_is_clean(page):
    pcm = noisy_pcm(1)
    heard = render_playout(
        page, [*turn_steps(noisy_pcm(4), [4000] * 30, 0.1), [1, "stop", None], *turn_steps(pcm, [4000] * 9, 0.1, at=2)]
    )
    (_, stopped), (start, _) = find_runs(heard)
    assert stopped / RATE < 1.06
    assert np.abs(np.diff(heard)).max() < 1100
    assert np.array_equal(heard[start - 1 :][FADE_SAMPLES : len(pcm) - FADE_SAMPLES], pcm[FADE_SAMPLES:-FADE_SAMPLES])


@pytest.mark.parametrize(
    ("versions", "spoken", "rest"),
    [
        (["Hel", "Hello", "Hello w", "Hello world"], ["Hello "], "world"),
        (["Helo world ", "Hello world ", "Hello world again "], ["Helo world ", "again "], ""),
        (["One two ", "One two", "One t", "One three "], ["One two ", "three "], ""),
        (["One two three", "two three", "two three four"], ["One two ", "three "], "four"),
        (["One two ", "", "New words"], ["One two ", "New "], "words"),
        (["One two ", "X", "Xi "], ["One two ", "Xi "], ""),
        (["你好", "你好，世界", "你好，世界。OK"], ["你好", "，世界", "。"], "OK"),
        (["Go 😀 ", "Go 😁 "], ["Go 😀 "], ""),
    ],
)
def test_words_go_once_they_are_finished_and_only_once(page, versions, spoken, rest):
    page.add_script_tag(path=BUNDLED / "assets" / "typing.js")
    script = """(versions) => {
        const typing = new Typing();
        const taken = versions.map((text) => (typing.edit(text), typing.takeFinishedWords()));
        return [taken.filter(Boolean), typing.takeRest()];
    }"""
    assert page.evaluate(script, versions) == [spoken, rest]


class ScriptedSocket:
    """Stands in for /v1/audio/stream: it is ready at once, and otherwise says what the test tells it to."""

    def __init__(self, page, expected_rtf=0.1):
        self.page, self.expected_rtf, self.heard, self.route = page, expected_rtf, [], None
        page.route_web_socket("**/v1/audio/stream", self._accept)

    def _accept(self, route):
        self.route = route
        route.on_message(self._hear)

    def _hear(self, frame):
        self.heard.append(json.loads(frame))
        if self.heard[-1]["type"] == "start":
            self.send("ready", rate=RATE, format="s16le", expected_rtf=self.expected_rtf)

    def send(self, kind, **fields):
        self.route.send(json.dumps({"type": kind, **fields}))

    def speak(self, seconds):
        self.route.send(noisy_pcm(seconds).astype("<i2").tobytes())

    def until(self, kind):
        """Wait for the next message of a kind, and return every message up to it."""
        for _ in range(3000):
            if kind in (kinds := [message["type"] for message in self.heard]):
                taken, self.heard = self.heard[: kinds.index(kind) + 1], self.heard[kinds.index(kind) + 1 :]
                return taken
            self.page.wait_for_timeout(20)
        raise AssertionError(f"The page sent no {kind}, only {self.heard}")

    def text_until(self, kind):
        return "".join(message.get("text", "") for message in self.until(kind))


@pytest.fixture(scope="module")
def studio(tmp_path_factory, real_models):
    """Start a studio whose only speech model is Piper, and yield its address and its voices."""
    home = tmp_path_factory.mktemp("realtime")
    (home / "models").mkdir()
    (home / "models" / "rhasspy").symlink_to(real_models / "rhasspy")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TONEWRIGHT_HOME", str(home))
        with studio_open() as (address, _):
            yield address, VoiceLibrary(home / "library")


def open_realtime_tab(page, studio):
    shutil.rmtree(studio[1].folder.parents[1] / "forms", ignore_errors=True)
    page.goto(studio[0])
    open_tab(page, "Realtime")
    expect(console_part(page, "status")).to_have_text("Ready")
    return page.locator("#realtime-text textarea")


def add_voice(voices, name):
    recording = tone(5, channels=1)
    draft = voices.create_draft(recording, ExcerptCutter(recording, "a.wav").cut_span(0, 5), "a.wav", [])
    return voices.save(draft, name, "Words.", "", True)


def reopen_tab(page):
    open_tab(page, "Library")
    open_tab(page, "Realtime")


def choice_element(page):
    return page.locator("#realtime-choice [data-choice]")


def console_part(page, name):
    return page.locator(f".console [data-part={name}]")


def test_typing_pasting_stopping_and_losing_the_connection(studio, page):
    socket = ScriptedSocket(page)
    page.clock.install()
    box = open_realtime_tab(page, studio)
    assert socket.until("start") == [{"type": "start", "model": "piper", "options": {"speed": 1}, "keep": "page"}]
    expect(page.locator("#realtime-piper-feed")).to_contain_text("GPL-3.0")

    with frozen_clock(page):
        box.press_sequentially("Hello wrold")
        for _ in "rold":
            box.press("Backspace")
        box.press_sequentially("orld ")
        keyboard = page.context.new_cdp_session(page)
        keyboard.send("Input.imeSetComposition", {"text": "ni hao ", "selectionStart": 7, "selectionEnd": 7})
        page.clock.run_for(5000)
        keyboard.send("Input.insertText", {"text": "你好"})
        box.press_sequentially(" and mo")
        page.clock.run_for(1000)
        assert socket.text_until("flush") == "Hello world 你好 and "
        page.clock.run_for(2000)
        assert socket.text_until("end") == "mo"
        box.press_sequentially("re\n")
        assert socket.text_until("end") == "more\n"

    socket.speak(30)
    expect(console_part(page, "status")).to_have_text("Speaking")
    box.press("Escape")
    expect(console_part(page, "buffer")).to_have_text("0.0 s")
    socket.until("interrupt")
    socket.speak(30)  # it was already on its way
    socket.send("interrupted")
    socket.send("warning", message=MARKUP)
    expect(console_part(page, "warnings")).to_have_text(MARKUP)
    expect(console_part(page, "status")).to_have_text("Ready")
    assert console_part(page, "buffer").inner_text() == "0.0 s"

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("navigator.clipboard.writeText('Pasted words wait for Play.')")
    box.press("ControlOrMeta+a")
    box.press("ControlOrMeta+v")
    expect(box).to_have_value("Pasted words wait for Play.")
    page.clock.run_for(3000)
    box.press("Control+Enter")
    assert [message.get("text") for message in socket.until("end")] == ["Pasted words wait for Play.", None]

    socket.route.close()
    expect(console_part(page, "failure")).to_contain_text("The connection broke")
    socket.until("start")
    console_part(page, "play").click()
    assert socket.text_until("end") == "Pasted words wait for Play."
    socket.send("error", code="busy", message=MARKUP)
    expect(console_part(page, "failure")).to_have_text(MARKUP)


@contextmanager
def frozen_clock(page):
    """Make the page's timers fire only when the test says so, however slowly the machine types."""
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    yield
    page.clock.resume()


def test_a_model_says_what_it_needs_and_when_it_cannot_keep_up(studio, page):
    socket = ScriptedSocket(page, expected_rtf=3)
    box = open_realtime_tab(page, studio)
    expect(console_part(page, "slow")).to_contain_text("Piper is unlikely to keep up")
    box.fill("A long sentence for a slow chip. " * 8)
    socket.send("status", state="compiling", message="Compiling Piper, once")
    expect(console_part(page, "status")).to_have_text("Compiling Piper, once")
    socket.speak(2)
    socket.send("progress", seconds=2, rtf=2.5)
    expect(console_part(page, "slow")).to_contain_text("Piper cannot keep up")
    expect(console_part(page, "status")).to_have_text("Buffering")
    look(page, "realtime-slow")

    choose(page, "Model", "GPT-SoVITS")
    expect(page.locator("#realtime-choice")).to_contain_text("speaks only in a cloned voice")
    expect(page.locator("#realtime-gpt-sovits-feed")).to_contain_text(
        re.compile("fetched once.*Licence: MIT", re.DOTALL)
    )
    look(page, "realtime-needs")
    page.get_by_role("button", name="Add a voice").click()
    expect(page.get_by_role("tab", name="Voice cloning")).to_have_attribute("aria-selected", "true")
    add_voice(studio[1], MARKUP[:60])
    open_tab(page, "Realtime")
    expect(chosen_voice(page, "Voice")).to_have_text(MARKUP[:60].strip())
    choose(page, "Model", "OmniVoice")
    expect(page.locator("#realtime-choice")).to_contain_text("is not on this computer yet")
    expect(page.locator("#realtime-omnivoice-feed")).to_contain_text(re.compile("CC-BY-NC.*Download", re.DOTALL))
    assert {message["model"] for message in socket.heard if message["type"] == "start"} == {"piper"}
    assert page.title() == "Tonewright"


def test_the_tab_follows_its_voice_through_renames_and_a_session_brings_its_choice_back(studio, page):
    voices, home = studio[1], studio[1].folder.parents[1]
    gran, bob = add_voice(voices, "Gran"), add_voice(voices, "Bob")
    with closing(Services(Paths(home, home / "models"), PlanPreference())) as services:
        resolved = services.resolver.resolve(
            Recipe("speak", "gpt-sovits", {"text": "Any.", "voice": "Gran", "speed": 1.25})
        )
        (recorder := SessionRecorder.temporary(services.takes)).record(
            "A long story. " * 1500, tone(1, channels=1), 1, resolved
        )
        recorder.save()
    ScriptedSocket(page)
    box = open_realtime_tab(page, studio)
    page.locator("#speak-feed .take", has_text="A long story").get_by_role("button", name="Reuse settings").click()
    expect(field(page, "Model")).to_have_value("GPT-SoVITS")
    expect(chosen_voice(page, "Voice")).to_have_text("Gran")
    expect(choice_element(page)).to_have_attribute("data-choice", re.compile(rf'"speed": 1.25.*{gran.id}'))
    assert box.input_value() == ("A long story. " * 1500).strip()

    gran = voices.save(gran, "Nana", "Words.", "", True)
    voices.save(bob, "Gran", "Words.", "", True)
    reopen_tab(page)
    expect(chosen_voice(page, "Voice")).to_have_text("Nana")
    voices.remove(gran)
    reopen_tab(page)
    expect(chosen_voice(page, "Voice")).to_have_text("A deleted voice")
    expect(choice_element(page)).to_contain_text("no longer in the library")
    look(page, "realtime-deleted")
    choose_voice(page, "Voice", "Gran")
    expect(choice_element(page)).to_have_attribute("data-choice", re.compile(bob.id))

    add_voice(voices, "Abe")  # this name comes first in the list
    read_forms(page)
    page.reload()
    expect(page.locator("#realtime-gpt-sovits-feed")).to_contain_text("Licence")
    page.get_by_label("number input for Speed").filter(visible=True).fill("1.5")
    expect(choice_element(page)).to_have_attribute("data-choice", re.compile(rf'"speed": 1.5.*{bob.id}'))


def test_a_session_lasts_until_it_is_saved_or_cleared(studio, page):
    """The session begins with what an earlier run of the studio left on the disk."""
    home = studio[1].folder.parents[1]
    with closing(Services(Paths(home, home / "models"), PlanPreference())) as services:
        resolved = services.resolver.resolve(Recipe("speak", "piper", {"text": "Any."}))
        (recorder := SessionRecorder.for_page(services.takes)).record(
            "Before the restart.", tone(3, channels=1), 1, resolved
        )

    def say(text):
        before = recorder.seconds()
        box.press("ControlOrMeta+End")
        box.press_sequentially(text + "\n")
        wait_until(lambda: page.wait_for_timeout(50) or recorder.seconds() > before)
        expect(console_part(page, "status")).to_have_text("Ready")

    box = open_realtime_tab(page, studio)
    expect(console_part(page, "unsaved")).to_have_text("0:03 unsaved")
    say("Slowly")
    page.get_by_label("number input for Speed").filter(visible=True).fill("1.5")
    expect(choice_element(page)).to_have_attribute("data-choice", re.compile('"speed": 1.5'))
    say("Quickly")
    read_forms(page)
    page.reload()
    open_tab(page, "Realtime")
    expect(choice_element(page)).to_have_attribute("data-choice", re.compile('"speed": 1.5'))
    say("Again")
    look(page, "realtime-unsaved")
    seconds = recorder.seconds()
    console_part(page, "save").click()
    expect(console_part(page, "status")).to_have_text("Saved as a take")
    (take,) = services.takes.list_newest(1)
    assert take.recipe["options"]["text"].split() == ["Before", "the", "restart.", "Slowly", "Quickly", "Again"]
    assert (take.seconds, recorder.seconds()) == (pytest.approx(seconds, abs=0.001), 0)

    say("Never mind")
    expect(console_part(page, "unsaved")).to_be_visible()
    console_part(page, "clear").click()
    expect(console_part(page, "unsaved")).to_be_hidden()
    assert (recorder.seconds(), box.input_value()) == (0, "")


def test_piper_is_heard_as_one_types_and_the_session_is_saved(studio, page):
    box = open_realtime_tab(page, studio)
    look(page, "realtime-ready")
    box.press_sequentially("When the tide went out, we")
    expect(console_part(page, "first")).to_have_text(re.compile(r"\d m?s"))
    box.press_sequentially(" walked.\n")
    expect(console_part(page, "rtf")).to_have_text(re.compile(r"^\d"))
    expect(console_part(page, "status")).to_have_text("Ready")
    console_part(page, "save").click()
    expect(console_part(page, "status")).to_have_text("Saved as a take")
    expect(page.locator("#speak-feed")).to_contain_text("When the tide went out")

    box.fill("Let me tell you the whole history of the lighthouse. " * 20)
    console_part(page, "play").click()
    expect(console_part(page, "status")).to_have_text("Speaking")
    look(page, "realtime-speaking")
    console_part(page, "stop").click()
    expect(console_part(page, "status")).to_have_text("Ready")
    page.get_by_role("button", name="Make this the default").click()
    expect(page.get_by_text("now uses this one")).to_be_visible()
