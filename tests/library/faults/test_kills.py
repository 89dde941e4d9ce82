"""These tests kill processes while they write, and run several on one data folder at once."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from studio.audio.encoding import read_lossless
from studio.core.settings import read_settings
from studio.library.presets import PresetLibrary
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary
from tests.library.faults.writers import TOGETHER
from tests.support.helpers import ROOT
from tests.support.packs import Pack

pytestmark = [pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals"), pytest.mark.slow]


def printed(*arguments, **settings):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_kill_at_any_step_loses_nothing_finished_and_lists_nothing_half_made(tmp_path):
    finished = set(printed("-m", "tests.library.faults.writers", "killed", tmp_path).splitlines())
    homes = list(tmp_path.iterdir())
    assert len(homes) > 40
    for home in homes:
        takes, voices = TakeLibrary(home / "library").list_newest(9), VoiceLibrary(home / "library")
        settings = read_settings(home / "settings.json")
        assert all(read_lossless(take.path).seconds == take.seconds for take in takes)
        assert all(voice.audio().seconds == voice.seconds and voice.recording() for voice in voices.list_saved())
        assert [take.title for take in takes[-3:]] == ["Über 夜", "demo.wav", "Hello."]
        assert (voices.get(settings.speech_voice).name, voices.orphaned_recordings()) == ("Ferry", [])
        assert [voice.name for voice in voices.list_saved()] in (["Ferry"], ["Ferry", "new"])
        is_there = {
            "take": takes[0].title == "new",
            "voice": len(voices.list_saved()) == 2,
            "moved_excerpt": voices.get(settings.speech_voice).transcript == "new",
            "settings": "new" in settings.plans,
        }
        assert all(is_there[writer] for writer in is_there if f"{home.name} {writer}" in finished)


@pytest.mark.parametrize("index", [None, b"damaged" * 1000], ids=["sound", "damaged"])
def test_processes_that_write_at_once_lose_nothing(paths, index):
    (page := TakeLibrary(paths.library)).require_writable()
    if index:
        (paths.library / "index.sqlite").write_bytes(index)
    printed("-m", "tests.library.faults.writers", "together", paths.home)
    assert Counter(take.title for take in page.list_newest(99, tasks=["music"]) if take.engine) == dict.fromkeys(
        TOGETHER, 10
    )
    assert [voice.name for voice in VoiceLibrary(paths.library).list_saved()] == ["Ferry", *TOGETHER]
    assert read_settings(paths.settings).plans.keys() == {"ace-step", "omnivoice", *TOGETHER}
    assert PresetLibrary(paths.presets).own("music").keys() == {"Warm folk", *TOGETHER}


def test_scraps_are_cleared_once_they_cannot_be_another_processs(services):
    old, young = (services.takes.folder / f".{name}.part" for name in "ab")
    old.write_bytes(b"half")
    young.write_bytes(b"half")
    os.utime(old, (0, 0))
    services.takes.require_writable()
    assert (old.exists(), young.exists()) == (False, True)


@pytest.mark.release
def test_a_short_soak_with_kills_finds_no_fault(real_models, pack_root):
    for family in ("ace-step", "omnivoice", "gpt-sovits", "moss-realtime"):
        pack_root(Pack(family))
    environment = os.environ | {"TONEWRIGHT_MODELS": str(real_models)}
    report = json.loads(printed("benchmarks/soak.py", "--jobs", 20, "--kills", 6, env=environment))
    assert (sum(report["done"].values()), sum(report["kills"].values()), report["faults"]) == (20, 6, [])
