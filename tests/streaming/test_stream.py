"""Tests of `Studio.stream`, with the real Piper and each family's small checkpoint."""

import asyncio
import threading
from itertools import repeat
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from studio import InputError, Studio, StudioError
from studio.audio.encoding import read_lossless
from studio.audio.excerpts import ExcerptCutter
from studio.audio.live_levels import LiveLoudnessNormalizer
from studio.audio.pauses import find_phrases, frame_levels
from studio.catalog.cards import card_named
from studio.hardware.planner import PlanPreference
from studio.speech.conversation import TurnChunk
from studio.streaming.stream import STREAM_CEILING
from studio.workers.channel import StreamRequest
from studio.workers.main import Conversations
from tests.support.api import KETTLE, LIGHTHOUSE, at_rest, joined, word_errors
from tests.support.helpers import is_one_sentence, tone, wait_until
from tests.support.meter import metered
from tests.support.packs import Pack

PIPER = {"task": "speak", "options": {"seed": 1}}


@pytest.fixture
def studio(live):
    studio = Studio.__new__(Studio)
    studio._services = live
    yield studio
    wait_until(lambda: at_rest(live))


def same_samples(one, other):
    return np.array_equal(one.samples, other.samples)


def test_sound_comes_while_the_text_is_held_up_and_says_it_all(studio, live):
    heard = threading.Event()

    def deltas():
        yield KETTLE[:22]
        assert heard.wait(240)
        yield from KETTLE[22:]

    pieces = studio.stream(PIPER, deltas())
    first = next(pieces)
    heard.set()
    whole = joined([first, *pieces])
    assert word_errors(live, whole, KETTLE) <= 0.1
    assert same_samples(whole, joined(studio.stream(PIPER | {"options": {"seed": 1, "text": KETTLE}})))


def test_a_take_and_a_stream_meter_at_the_loudness_of_speech(studio, tmp_path):
    recipe = PIPER | {"options": {"seed": 1, "text": LIGHTHOUSE + KETTLE}}
    streamed = joined(studio.stream(recipe))
    soundfile.write(tmp_path / "stream.wav", streamed.samples.T, streamed.rate, "FLOAT")
    (take_lufs, take_peak), (stream_lufs, stream_peak) = map(
        metered, (studio.render(recipe).path, tmp_path / "stream.wav")
    )
    assert (take_lufs, stream_lufs) == (pytest.approx(-16, abs=0.2), pytest.approx(-16, abs=0.5))
    assert max(take_peak, stream_peak) <= -1


def test_a_take_and_a_stream_keep_marked_pauses_at_any_speed(studio):
    recipe = PIPER | {"options": {"seed": 1, "speed": 2, "text": "[pause 1s] One. [pause 1.5s] Two. [pause 2s]"}}
    for audio in (joined(studio.stream(recipe)), read_lossless(studio.render(recipe).path)):
        one, two = find_phrases(frame_levels(audio))
        silences_s = [one.start_s, two.start_s - one.end_s, audio.seconds - two.end_s]
        assert silences_s == pytest.approx([1.1, 1.6, 2.1], abs=0.15)


def test_stop_leaves_the_model_warm_and_no_leftover_audio(studio, live):
    alone = joined(studio.stream(PIPER, ["Sure, go ahead."]))
    worker, endless = live.models.pool.loaded_workers()["piper"].pid, studio.stream(PIPER, repeat(LIGHTHOUSE))
    next(endless)
    endless.close()
    assert same_samples(joined(studio.stream(PIPER, ["Sure, go ahead."])), alone)
    assert live.models.pool.loaded_workers()["piper"].pid == worker


def test_faults_reach_the_caller(studio):
    def failing():
        yield from ("So far", None)
        raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        list(studio.stream(PIPER, failing()))
    with pytest.warns(UserWarning, match="Piper.* does not speak Chinese"):
        list(studio.stream(PIPER, ["Say 你好 to them."]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("recipe", "deltas", "cause"),
    [
        (PIPER, ["🎉", "..."], "nothing to say"),
        (PIPER, ["Der Zug fährt ", "um 7 Uhr ab."], "mostly in German.*de_DE-thorsten-medium"),
        (PIPER, [], "nothing to say"),
        (PIPER, [b"bytes"], "must be text"),
        (PIPER, None, "'text' is needed"),
        ({"task": "music"}, ["La"], "Only speech"),
        ({"task": "speak", "model": "omnivoice", "options": {"duration": 3}}, ["Hi"], "cannot have a 'duration'"),
    ],
)
def test_what_cannot_be_streamed_is_refused(studio, recipe, deltas, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        list(studio.stream(recipe, deltas))
    assert is_one_sentence(refusal.value)


def test_a_killed_worker_fails_one_turn(studio, live):
    pieces = studio.stream(PIPER, repeat(LIGHTHOUSE))
    next(pieces)
    worker = live.models.pool.loaded_workers()["piper"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker._outbox, "send", lambda message: worker._process.kill())
        with pytest.raises(StudioError, match="killed or crashed"):
            list(pieces)
    assert joined(studio.stream(PIPER, ["Back again."])).seconds > 0.5


def test_a_conversation_in_mid_turn_is_the_last_to_be_forgotten():
    conversations, options = Conversations(), card_named("moss-realtime").options("speak").parse({"text": "Hi."})
    pipeline = SimpleNamespace(
        converse=lambda *_: SimpleNamespace(say=lambda chunk, said=[]: said.append(chunk) or said)
    )

    def count_chunks_seen(stream, opens, closes):
        return len(conversations.say(pipeline, StreamRequest(stream, options, None, TurnChunk("", opens, closes))))

    count_chunks_seen("waiting", opens=True, closes=False)
    for other in "abcdef":
        count_chunks_seen(other, opens=True, closes=True)
    assert count_chunks_seen("waiting", opens=False, closes=True) == 2
    assert [count_chunks_seen(other, opens=True, closes=True) for other in "fa"] == [2, 1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("omnivoice", {"steps": 2}),
        ("omnivoice", {"steps": 2, "voice": "Tone"}),
        ("gpt-sovits", {"max_tokens": 12, "voice": "Tone"}),
        ("moss-realtime", {"max_frames": 30}),
        ("moss-realtime", {"max_frames": 30, "voice": "Tone"}),
    ],
)
def test_every_model_streams_the_same_however_it_is_cut_or_stopped(
    studio, live, pack_root, monkeypatch, model, options
):
    pack_root(Pack(model))
    monkeypatch.setattr(live.models, "preference", PlanPreference("torch", "cpu", "fp32"))
    if not live.voices.list_saved():
        sound = tone(4, channels=1)
        draft = live.voices.create_draft(sound, ExcerptCutter(sound, "a.wav").cut_span(0, 4), "a.wav", [])
        live.voices.save(draft, "Tone", "These are the words that are said in it.", "", True)
    recipe = {"task": "speak", "model": model, "options": options | {"seed": 5}}
    whole = list(studio.stream(recipe, [KETTLE]))
    worker, stopped = live.models.pool.loaded_workers()[model].pid, studio.stream(recipe, repeat(LIGHTHOUSE))
    next(stopped)
    stopped.close()
    assert len(whole) >= 3
    assert np.allclose(joined(studio.stream(recipe, KETTLE)).samples, joined(whole).samples, atol=1e-5)
    assert live.models.pool.loaded_workers()[model].pid == worker
    if model == "moss-realtime":
        one = recipe | {"options": recipe["options"] | {"text": KETTLE, "rewrite": False}}
        rendered = studio.render(one, raw=True)
        streamed = joined(studio.stream(one, KETTLE))
        leveller = LiveLoudnessNormalizer(-16, STREAM_CEILING)
        expected = joined([leveller.add(read_lossless(rendered.path)), leveller.flush()])
        assert np.allclose(streamed.samples, expected.samples, atol=1e-5)
