"""These tests narrate with the real Piper and Whisper."""

import json
import os
import random
import subprocess
import sys
import time
from dataclasses import replace

import av
import jiwer
import numpy as np
import psutil
import pytest

from studio.audio.levels import peak
from studio.audio.pauses import find_phrases, frame_levels
from studio.core.errors import InputError, StoppedError
from studio.core.recipe import Recipe
from studio.jobs.queue import Job
from studio.jobs.speech.batches import LocalBatchRunner, PassageBatch
from tests.support.helpers import ROOT, is_one_sentence, results, tonewright, wait_until
from tests.support.narration import SHORT_BOOK, between, decoded, lufs, narrate, narration_of, write_epub

MARKED = "\ufeff1\r\n00:00:00,500 --> 00:00:02,500\r\nGood morning.\r\n\r\n"
MARKED += "2\r\n00:00:03,000 --> 00:00:05,000\r\nThe bridge is open.\r\n"
OVERLAPPING = "1\n00:00:01,000 --> 00:00:04,000\nWatch the step.\n\n2\n00:00:03,200 --> 00:00:05,500\nI see it.\n"
TOO_SHORT = "1\n00:00:01,000 --> 00:00:01,700\nBring the blue folder along.\n"
KETTLE = "The kettle began to whistle, just as the guests arrived."


def words_in(services, audio):
    heard = services.queue.add(
        Job("listen", "", lambda job: services.transcriber.transcribe(audio, job, "en"))
    ).result()
    return jiwer.RemovePunctuation()(heard.lower())


def starts_s(audio):
    return [span.start_s for span in find_phrases(frame_levels(audio))]


def environment(services, home=None):
    return os.environ | {
        "TONEWRIGHT_HOME": str(home or services.paths.home),
        "TONEWRIGHT_MODELS": str(services.paths.models),
    }


def test_subtitles_with_a_byte_order_mark_start_on_time(real_services):
    result, audio = narrate(real_services, MARKED, "a.srt")
    assert starts_s(audio) == pytest.approx([0.5, 3], abs=0.05)
    assert (words_in(real_services, audio), result.warnings, audio.seconds) == (
        "good morning the bridge is open",
        [],
        5,
    )


def test_overlapping_cues_are_both_spoken_and_reported(real_services):
    result, audio = narrate(real_services, OVERLAPPING, "a.srt")
    assert starts_s(audio) == pytest.approx([1, 3.2], abs=0.05)
    assert words_in(real_services, audio) == "watch the step i see it"
    assert result.warnings == ["Cues 1 and 2 overlap by 0.80 s; each starts on time."]
    result, audio = narrate(real_services, OVERLAPPING.replace("03,200", "01,200"), "a.srt", loudness="podcast")
    assert result.warnings[-1].startswith("Cue 2 starts 0.")
    assert result.passages[1].start_s >= result.passages[0].end_s
    assert peak(audio) < 0.8


def test_a_cue_that_is_too_short_loses_no_word(real_services):
    (own,) = narrate(real_services, "Bring the blue folder along.")[0].passages
    result, audio = narrate(real_services, TOO_SHORT, "a.srt")
    (cue,) = result.passages
    assert (cue.start_s, cue.end_s - cue.start_s) == (1, pytest.approx(own.end_s / 1.3, abs=0.01))
    assert find_phrases(frame_levels(audio))[-1].end_s == pytest.approx(cue.end_s, abs=0.1)
    assert words_in(real_services, audio) == "bring the blue folder along"
    assert result.warnings[0].startswith(f"Cue 1 runs {cue.end_s - 1.7:.2f} s past its end at 1.30 times its speed")


def test_changing_one_sentence_renders_it_alone_at_the_same_level(real_services):
    text = "The harbour was quiet. Nobody came to the pier. We went home."
    (before, old), (after, new) = (narrate(real_services, one) for one in (text, text.replace("Nobody", "One old man")))
    assert [passage.is_new for passage in after.passages] == [False, True, False]
    assert np.ptp([lufs(between(new, one.start_s, one.end_s)) for one in after.passages]) < 0.7
    first = before.passages[0].end_s
    assert np.corrcoef(between(old, 0, first).samples[0], between(new, 0, first).samples[0])[0, 1] > 0.999


def test_whisper_catches_a_dropped_clause_in_a_narration_and_in_a_take(real_services, monkeypatch):
    speak = LocalBatchRunner.speak

    def forgetful(runner, batches, keep):
        """With the first seed, and always for the second sentence, the model stops at the comma."""
        for batch in batches:
            for name, passage in batch.passages.items():
                if batch.resolved.options.seed == 0 or "map" in passage.spoken:
                    passage = replace(passage, spoken=passage.spoken.partition(",")[0] + ".")
                speak(runner, [PassageBatch(batch.resolved, {name: passage})], keep)

    monkeypatch.setattr(LocalBatchRunner, "speak", forgetful)
    text = f"{KETTLE} She folded the map, and put it in her pocket."
    mended, flagged = narrate(real_services, text, proof=True, retries=1)[0].passages
    assert (mended.faults, "guests arrived" in mended.heard) == ((), True)
    assert "missing words" in flagged.faults
    take = real_services.renderer.submit(
        real_services.resolver.resolve(Recipe("speak", "piper", {"text": text, "seed": 0, "proof": True}))
    ).result()
    (warning,) = take.warnings
    assert warning.startswith("Listen to 'She folded the map, and put it in her pocket.': it is flagged as")
    assert take.seconds == pytest.approx(flagged.end_s + 0.3, abs=0.4)
    with pytest.raises(InputError, match="--raw"):
        real_services.resolver.resolve(Recipe("speak", "piper", {"text": text, "proof": True}), raw=True)


def test_stop_keeps_what_was_finished(real_services):
    narration_service, narration = (
        real_services.narration_service,
        narration_of(SHORT_BOOK[:150].upper(), proof=False, seed=9),
    )
    job = narration_service.start(
        narration_service.plan(narration), lambda now: now.detail.startswith("2 of") and job.stop()
    )
    with pytest.raises(StoppedError):
        job.result()
    assert real_services.narrations.is_unfinished(narration.id)
    result = narration_service.start(narration_service.plan_resume(narration.id)).result()
    assert 0 < result.rendered <= len(result.passages) - 2
    assert not real_services.narrations.is_unfinished(narration.id)


@pytest.mark.usefixtures("child_workers")
def test_killed_three_times_it_gives_the_same_audio_and_renders_nothing_twice(real_services, tmp_path):
    _, left_alone = narrate(real_services, SHORT_BOOK)
    (book := tmp_path / "book.txt").write_text(SHORT_BOOK)
    (home := tmp_path / "home").mkdir()
    (home / "compiled").symlink_to(real_services.paths.compiled)
    arguments, chance, finished = ["narrate", book, "--no-proof", "--json"], random.Random(9), {}

    def kept():
        return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in home.glob("library/passages/*/*.flac")}

    for _ in range(3):
        enough = len(finished) + chance.randint(1, 6)
        command = [sys.executable, "-m", "studio", *arguments]
        with subprocess.Popen(command, cwd=ROOT, env=environment(real_services, home)) as process:
            wait_until(lambda enough=enough: len(kept()) >= enough)
            time.sleep(chance.uniform(0, 0.1))
            workers = psutil.Process(process.pid).children()
            process.kill()
        wait_until(lambda workers=workers: not any(one.is_running() and one.status() != "zombie" for one in workers))
        assert kept().items() >= finished.items()
        finished = kept()
    (result,) = results(tonewright(*arguments, env=environment(real_services, home)))
    assert 0 < result["rendered"] == result["passages"] - len(finished)
    assert kept().items() >= finished.items()
    assert np.array_equal(decoded(result["path"]).samples, left_alone.samples)


def test_the_command_turns_an_epub_into_an_audiobook(real_services, tmp_path):
    pages = {"a.xhtml": "<p>We saw 2 goats.</p>", "b.xhtml": "<p>We saw 3 corbies.</p>"}
    book = write_epub(tmp_path / "my book.epub", pages, {"a.xhtml": "Goats", "b.xhtml": "Farewell"})
    (listing := tmp_path / "names.txt").write_text("corbies = crows")
    output, captions, settings = (
        tmp_path / "out" / "book.m4b",
        tmp_path / "book.srt",
        {"env": environment(real_services)},
    )
    asked = ["narrate", book, "--pronunciations", listing, "--no-proof"]
    assert tonewright(*asked, "--preview", **settings).stdout.splitlines() == [
        "[chapter: Goats] We saw two goats.",
        "[chapter: Farewell] We saw three crows.",
    ]
    (result,) = results(
        tonewright(*asked, "-o", output, "--captions", captions, "--loudness", "podcast", "--json", **settings)
    )
    assert result.keys() >= {"seconds", "engine", "device", "precision", "seed", "warnings", "flagged"}
    assert (result["path"], set(result["timings"])) == (str(output), {"load", "compile", "generate", "first_audio"})
    with av.open(str(output)) as container:
        assert [chapter["metadata"]["title"] for chapter in container.chapters()] == ["Goats", "Farewell"]
        assert json.loads(container.metadata["comment"])["options"]["loudness"] == "podcast"
    assert lufs(decoded(output)) == pytest.approx(-16, abs=1)
    assert "We saw 3 corbies." in captions.read_text()
    refused = tonewright(*asked, "-o", tmp_path / "book.xyz", **settings)
    assert (refused.returncode, refused.stdout, is_one_sentence(refused.stderr)) == (2, "", True)
