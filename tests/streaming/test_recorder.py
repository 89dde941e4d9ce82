"""Tests of recording a streaming session to disk and saving it as a take."""

import tracemalloc

import pytest
import soundfile

from studio.audio.levels import loudness
from studio.core.errors import DiskFullError
from studio.core.recipe import Recipe
from studio.streaming.recorder import SessionRecorder, delete_temporary_sessions
from tests.support.disks import full_disk
from tests.support.helpers import tone
from tests.support.meter import metered


@pytest.fixture
def resolved(live):
    return live.resolver.resolve(Recipe("speak", "piper", {"text": "Any."}))


@pytest.fixture
def recorder(live):
    yield (recorder := SessionRecorder.for_page(live.takes))
    recorder.clear()


def test_a_long_session_is_kept_whole_in_little_memory(recorder, resolved):
    minute = tone(60, 4000, 1)
    loudness(minute)  # so that SciPy's import is not counted
    tracemalloc.start()
    for number in range(20):
        recorder.record(f"\n{number}", minute, 1, resolved)
    take = recorder.save()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert take.seconds == soundfile.info(take.path).duration == 1200
    assert (take.recipe["options"]["text"].split(), take.warnings) == ([str(number) for number in range(20)], [])
    assert peak_bytes < 8 * minute.samples.nbytes  # the limiter takes 4 MB at any length


def test_parts_in_other_models_join_at_the_highest_rate(live, recorder, resolved):
    recorder.record("One.", tone(2, 22_050, 1), 1, resolved)
    recorder.record(
        " Two.", tone(1, 24_000, 1), 1, live.resolver.resolve(Recipe("speak", "omnivoice", {"text": "Any."}))
    )
    take = recorder.save(then_clear=True)
    assert (take.seconds, soundfile.info(take.path).samplerate) == (pytest.approx(3, abs=1e-4), 24_000)
    assert (take.recipe["model"], take.realtime, recorder.seconds()) == ("omnivoice", True, 0)
    assert "changed during this session" in take.warnings[0]
    assert metered(take.path)[0] == pytest.approx(-16, abs=0.2)


@pytest.mark.parametrize("file", ["sound.pcm", "pieces.jsonl"])
def test_a_write_that_was_cut_off_loses_only_its_own_piece(live, recorder, resolved, file):
    for text in ("One.", " Two."):
        recorder.record(text, tone(1, 8000, 1), 1, resolved)
    path = live.paths.library / "sessions" / "page" / file
    path.write_bytes(path.read_bytes()[:-7])
    assert recorder.seconds() == 1
    recorder.record(" Three.", tone(2, 8000, 1), 1, resolved)
    text = recorder.save().recipe["options"]["text"]
    assert (text.startswith("One."), text.endswith("Three.")) == (True, True)


def test_a_save_onto_a_full_disk_keeps_the_session(recorder, resolved):
    recorder.record("One.", tone(1, 8000, 1), 1, resolved)
    with full_disk(), pytest.raises(DiskFullError):
        recorder.save(then_clear=True)
    assert recorder.save().seconds == 1


def test_a_new_server_discards_only_the_sessions_of_programs(live, recorder, resolved):
    for one in (recorder, temporary := SessionRecorder.temporary(live.takes)):
        one.record("One.", tone(1, 8000, 1), 1, resolved)
    delete_temporary_sessions(live.takes)
    assert (recorder.seconds(), temporary.seconds()) == (1, 0)
