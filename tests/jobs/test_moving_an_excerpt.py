"""A corrected transcript lasts when the excerpt moves."""

import json

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from studio.cli.voices import app
from studio.jobs.speech.transcriber import Transcriber

RATE = 16_000
WORDS = {300: "One", 400: "two", 500: "three", 600: "four"}  # a tone for each, of 1.5 s in every 2


def transcribe_tones(_transcriber, clip, _job):
    spectrum = np.abs(np.fft.rfft(clip.samples[0], 10 * clip.rate))
    return " ".join(word for hz, word in WORDS.items() if spectrum[10 * hz] > spectrum.max() / 4)


@pytest.mark.parametrize(
    ("corrected", "start", "end", "expected"),
    [
        ("Tew, THREE!", 2, 8, "Tew, THREE! four"),
        ("Tew, THREE!", 0, 6, "One Tew, THREE!"),
        ("Nothing like it.", 0, 8, "One Nothing like it. four"),
        ("Two, THREE!", 4, 8, "THREE! four"),
        ("Tew, THREE!", 6, 8, "four"),
    ],
)
def test_only_the_added_speech_is_transcribed_again(home, tmp_path, monkeypatch, corrected, start, end, expected):
    def voices(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        return json.loads(result.stdout)

    monkeypatch.setattr(Transcriber, "transcribe", transcribe_tones)
    times = np.arange(round(1.5 * RATE)) / RATE
    tones = [np.pad(np.sin(2 * np.pi * hz * times) / 2, RATE // 4) for hz in WORDS]
    soundfile.write(memo := tmp_path / "memo.wav", np.concatenate(tones), RATE)
    assert voices("add", "Ann", memo, "--start", 2, "--end", 6)["transcript"] == "two three"
    voices("edit", "Ann", "--transcript", corrected)
    assert voices("edit", "Ann", "--start", start, "--end", end)["transcript"] == expected
