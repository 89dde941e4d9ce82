"""These tests transcribe and align the real Piper's speech, whose word times are known, with the real Whisper."""

import json
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from studio.audio.encoding import read_lossless
from studio.cli import transcribe
from studio.cli.main import app
from studio.core.errors import InputError, StoppedError
from studio.core.events import Audio
from studio.core.recipe import Recipe
from studio.documents.loading import read_manuscript
from studio.jobs.queue import Job
from studio.library.take import Take
from tests.support.helpers import is_one_sentence, tone, wait_until

TEXT = "The kettle is on the table. Please help yourself to some tea, and then close the window."
STARTS_S = (20, 75)


@dataclass
class Speech:
    take: Take
    audio: Audio  # the take twice, amid silence, hiss and a chord
    file: Path

    def start_error_s(self, words):
        expected = [word.shifted(start_s) for start_s in STARTS_S for word in self.take.words]
        return median(abs(ours.start_s - theirs.start_s) for ours, theirs in zip(words, expected, strict=True))


def speak(services, **settings):
    resolved = services.resolver.resolve(Recipe("speak", "piper", {"text": TEXT, "seed": 1}))
    return services.renderer.submit(resolved, **settings).result()


def resolve(services, source, **options):
    return services.resolver.resolve(Recipe("transcribe", None, {"source": str(source), **options}))


@pytest.fixture(scope="module")
def speech(live, tmp_path_factory):
    take = speak(live)
    said = read_lossless(take.path)
    rate, samples = said.rate, np.zeros((1, 100 * said.rate), np.float32)
    samples[:, 35 * rate : 50 * rate] = np.random.default_rng(0).normal(0, 0.02, 15 * rate)
    samples[:, 50 * rate : 65 * rate] = tone(15, rate, 1).samples
    for start_s in STARTS_S:
        samples[:, start_s * rate :][:, : said.samples.shape[1]] = said.samples
    soundfile.write(file := tmp_path_factory.mktemp("speech") / "memo ü.flac", samples[0], rate)
    return Speech(take, Audio(samples, rate), file)


def test_the_command_invents_nothing_in_silence_times_the_words_and_writes_captions(
    live, speech, tmp_path, monkeypatch
):
    monkeypatch.setattr(transcribe, "open_services", lambda *_: nullcontext(live))
    result = CliRunner().invoke(app, ["transcribe", str(speech.file), "--json", "-o", str(tmp_path / "memo.srt")])
    printed = json.loads(result.stdout)
    transcript = live.transcripts.require(printed["id"])
    assert (printed["language"], printed["seconds"], printed["warnings"]) == ("en", 100, [])
    assert printed["words"][0].keys() == {"word", "start", "end"}
    assert [word.word.strip(".,").lower() for word in transcript.words] == [
        word.strip(".,") for word in TEXT.lower().split()
    ] * 2
    assert speech.start_error_s(transcript.words) < 0.15
    blocks = read_manuscript(tmp_path / "memo.srt").blocks
    assert [word for block in blocks for word in block.text.split()] == printed["text"].split()


def test_the_jobs_api_transcribes_a_take_and_reaches_no_other_file(address, speech):
    with httpx.Client(base_url=f"http://{address}") as api:
        place = api.post("/v1/jobs", json={"task": "transcribe", "options": {"source": speech.take.id}}).headers[
            "location"
        ]
        wait_until(lambda: api.get(place).json()["state"] not in ("queued", "running"))
        assert api.get(place).json()["transcript"]["text"].startswith("The kettle")
        assert api.get(f"{place}/transcript?format=vtt").text.startswith("WEBVTT\n\n00:00:00.")
        assert api.get(f"{place}/audio").status_code == 404
        outside = api.post("/v1/jobs", json={"task": "transcribe", "options": {"source": str(speech.file)}})
        assert outside.status_code == 400


def test_silence_has_no_words(live, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(40_000), 8000)
    transcript = live.transcription.submit(resolve(live, tmp_path / "silence.wav"), save=False).result()
    assert (transcript.text, transcript.warnings) == ("", ["No speech was found in the recording."])
    assert live.transcripts.get(transcript.id) is None


def test_a_stopped_job_keeps_what_it_had_heard(live, speech, tmp_path):
    with soundfile.SoundFile(tmp_path / "long.wav", "w", speech.audio.rate, 1) as sound:
        for _ in range(70):
            sound.write(read_lossless(speech.take.path).samples[0])
    job = live.transcription.submit(resolve(live, tmp_path / "long.wav"), on_segment=lambda _: job.stop())
    with pytest.raises(StoppedError):
        job.result()
    kept = live.transcripts.all()[0]
    assert (kept.title, kept.complete) == ("long.wav", False)
    assert 0 < kept.segments[-1].end_s < kept.seconds - 30


def test_bad_input_is_refused_before_any_wait(bare_services, tmp_path):
    soundfile.write(sound := tmp_path / "sound.wav", np.zeros(8000), 8000)
    for source, options, cause in [
        (__file__, {}, "is not audio"),
        (tmp_path / "absent.mp3", {}, "check its name"),
        (sound, {"language": "Zulu"}, "does not transcribe Zulu"),
        (sound, {"language": "Elvish!"}, "no language"),
    ]:
        with pytest.raises(InputError, match=cause) as refusal:
            resolve(bare_services, source, **options)
        assert is_one_sentence(refusal.value)
    with pytest.raises(InputError, match="makes text"):
        bare_services.renderer.submit(resolve(bare_services, sound))


def test_a_known_text_is_aligned_over_several_windows(live, speech):
    job = Job("listen", "", lambda job: live.transcriber.align(speech.audio, f"{TEXT} {TEXT}", "en", job))
    assert speech.start_error_s(live.queue.add(job).result()) < 0.15


def test_a_take_whose_model_gives_no_word_times_is_aligned(live, speech, monkeypatch):
    monkeypatch.setattr("studio.jobs.render.WordTimesEvent", type("NeverSent", (), {}))
    words = speak(live, time_words=True).words
    assert [word.word for word in words] == TEXT.split()
    assert median(abs(a.start_s - b.start_s) for a, b in zip(words, speech.take.words, strict=True)) < 0.15
