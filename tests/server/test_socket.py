"""Tests of the speech WebSocket, `/v1/audio/stream`, with the real Piper."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from studio.core.errors import DiskFullError
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.streaming import admission
from studio.streaming.recorder import SessionRecorder
from tests.support.api import KETTLE, LIGHTHOUSE, at_rest, occupied, pcm, send, spoken, until
from tests.support.helpers import is_one_sentence, tone, wait_until
from tests.support.meter import PCM_FLAGS, metered
from tests.support.packs import Pack


@contextmanager
def open_socket(address, **start):
    with connect(f"ws://{address}/v1/audio/stream", max_queue=None, close_timeout=0.1) as socket:
        send(socket, "start", **{"options": {"seed": 1}} | start)
        assert until(socket, "ready")[1][-1]["type"] == "ready"
        yield socket


@pytest.fixture
def socket(address, live):
    with open_socket(address, keep=True) as socket:
        yield socket
    wait_until(lambda: at_rest(live))


def test_deltas_become_the_words_of_the_whole_text(socket):
    sound = spoken(socket, "A ticket costs $", "7", ".", "25", " today")
    assert sound == spoken(socket, "A ticket costs seven dollars and twenty-five cents today")
    assert len(sound) > len(spoken(socket, "A ticket costs $7.25"))


def test_fragments_with_nothing_to_say_leave_the_stream_open(socket):
    assert spoken(socket, "🎉🎉", "", "...") == spoken(socket) == b""
    assert spoken(socket, "Done!", " 🎉🎉", "", "...", " Anything else?") == spoken(socket, "Done! Anything else?")


def test_a_character_may_be_cut_in_two(socket):
    assert spoken(socket, "Well done \ud83c", "\udf89 all of you.") == spoken(socket, "Well done 🎉 all of you.")


def test_flush_speaks_what_is_held_and_the_turn_goes_on(socket):
    send(socket, "text", text="One moment")
    send(socket, "flush")
    first, _ = until(socket, "progress")
    send(socket, "text", text=" please.")
    send(socket, "end")
    rest, (*_, done) = until(socket, "done")
    assert first
    assert done["seconds"] == pytest.approx(pcm(first + rest).seconds, abs=0.001)
    assert done["first_audio"] > 0 < done["rtf"]


def test_stop_then_speak_again(socket, live):
    alone, worker = spoken(socket, "Sure, go ahead."), live.models.pool.loaded_workers()["piper"].pid
    for _ in range(3):
        send(socket, "text", text=LIGHTHOUSE * 100 + "And then")
        until(socket, "progress")
        send(socket, "interrupt")
        send(socket, "text", text="Sure, go ahead.")
        assert pcm(until(socket, "interrupted")[0]).seconds < 200
        assert spoken(socket) == alone
    assert live.models.pool.loaded_workers()["piper"].pid == worker


def test_a_session_is_levelled_and_saved_as_a_take(socket, live, tmp_path):
    send(socket, "save")
    assert "Nothing has been said" in until(socket)[1][-1]["message"]
    (heard := tmp_path / "heard.pcm").write_bytes(spoken(socket, "It is 5 km.") + spoken(socket, "Shall we?"))
    send(socket, "save")
    take = live.takes.get(until(socket, "saved")[1][-1]["id"])
    assert take.recipe["options"]["text"] == "It is 5 km.\nShall we?"
    assert take.seconds == pytest.approx(pcm(heard.read_bytes()).seconds, abs=0.01)
    assert metered(heard, *PCM_FLAGS)[0] == pytest.approx(-16, abs=0.7)
    assert metered(take.path)[0] == pytest.approx(-16, abs=0.2)
    socket.close()
    wait_until(lambda: not list(live.paths.library.glob("sessions/temporary-*")))


def test_speech_goes_on_when_the_session_cannot_be_kept(socket, monkeypatch):
    def fail(*_):
        raise DiskFullError.at("the library")

    monkeypatch.setattr(SessionRecorder, "record", fail)
    send(socket, "text", text=KETTLE)
    send(socket, "end")
    sound, messages = until(socket, "done")
    (warning,) = (message["message"] for message in messages if message["type"] == "warning")
    assert ("is full" in warning, "not kept" in warning, sound == spoken(socket, KETTLE)) == (True, True, True)


def test_the_client_can_choose_the_sample_rate(address, socket):
    with open_socket(address, rate=8000) as telephone:
        assert len(spoken(telephone, KETTLE)) == pytest.approx(len(spoken(socket, KETTLE)) / 3, abs=8)


@pytest.mark.parametrize(
    "message",
    [
        "{",
        "[]",
        b"\0\0",
        '{"type": "shout"}',
        '{"type": "text"}',
        '{"type": "text", "text": "Hi", "voice": "x"}',
        '{"type": "user", "audio": "AAAA"}',
        '{"type": "user", "audio": "' + "A" * 9600 + '"}',
    ],
    ids=range(8),
)
def test_a_bad_message_is_answered_and_harms_nothing(socket, message):
    socket.send(message)
    (error,) = until(socket)[1]
    assert (error["code"], error["turn"]) == ("invalid_request", None)
    assert is_one_sentence(error["message"])
    assert spoken(socket, "Still here.")


def test_text_after_a_refused_start_is_not_spoken_in_another_voice(socket):
    send(socket, "start", voice="Nobody")
    send(socket, "text", text="Hello.")
    assert "no voice 'Nobody'" in until(socket)[1][0]["message"]
    assert "was refused" in until(socket)[1][0]["message"]
    send(socket, "start")
    assert spoken(socket, "Hello.")


def test_a_refused_turn_is_dropped_whole(socket, live):
    with occupied(live, expected_s=300):
        send(socket, "text", text="The start of it. ")
        assert until(socket)[1][0]["code"] == "busy"
    send(socket, "text", text="The rest of it.")
    send(socket, "end")
    assert spoken(socket, "Next.") == spoken(socket, "Next.")


def test_a_flood_of_text_is_refused(socket, live):
    with occupied(live), pytest.raises(ConnectionClosed) as closed:  # noqa: PT012
        for _ in range(20):
            send(socket, "text", text=LIGHTHOUSE * 200)
        until(socket)
        socket.recv(60)
    assert closed.value.rcvd.code == 1009


def test_a_turn_past_the_limit_is_busy_at_once(address, live, monkeypatch):
    monkeypatch.setattr(live.streams, "real_time_factor", lambda resolved: 0.1)  # however slow this machine is
    monkeypatch.setattr(admission, "IDLE_S", 999)
    with ExitStack() as sockets:
        *speaking, last = (
            sockets.enter_context(open_socket(address)) for _ in range(admission.MAX_TURNS_PER_FAST_MODEL + 1)
        )
        for socket in speaking:
            send(socket, "text", text="Hm")
            send(socket, "flush")
            until(socket, "progress")
        send(last, "text", text="Hm")
        (error,) = until(last)[1]
        assert (error["code"], error["turn"]) == ("busy", 1)
        monkeypatch.setattr(admission, "IDLE_S", 0)
        send(last, "end")
        assert spoken(last, "The others are idle.")


def test_a_song_waits_for_the_turn_that_is_under_way(socket, live, monkeypatch):
    monkeypatch.setattr(admission, "IDLE_S", 999)
    send(socket, "text", text="The first sentence. The")
    until(socket, "progress")
    song = Job("music", "A song", lambda job: "made")
    song.expected_s = 300
    live.queue.add(song)
    send(socket, "text", text=" second one. The")
    until(socket, "progress")
    assert song.state == "queued"
    assert spoken(socket, " last.")
    assert song.result() == "made"


def test_twenty_clients_of_whom_half_leave(address, live):
    texts = [f"This is client number {number}. It has a second sentence." for number in range(20)]
    with open_socket(address) as socket:
        alone = [spoken(socket, text) for text in texts]
    worker, together = live.models.pool.loaded_workers()["piper"].pid, threading.Barrier(20)

    def client(number):
        stays, text = number % 2, texts[number] + ("" if number % 2 else f" {LIGHTHOUSE}" * 200)
        together.wait()
        if number % 4 < 2:
            with open_socket(address) as socket:
                send(socket, "text", text=text)
                send(socket, "end")
                sound, (*_, last) = until(socket, "done" if stays else "progress")
            return last.get("code", sound)
        request = {"input": text, "response_format": "pcm", "options": {"seed": 1}}
        with httpx.stream("POST", f"http://{address}/v1/audio/speech", json=request, timeout=240) as answer:
            if answer.status_code != 200:
                return answer.read() and answer.json()["error"]["code"]
            return answer.read() if stays else next(answer.iter_bytes())

    wait_until(lambda: at_rest(live))
    files = psutil.Process().num_fds()
    with ThreadPoolExecutor(20) as clients:
        results = list(clients.map(client, range(20)))
    for number, result in enumerate(results):
        own = result == alone[number] if number % 2 else result[:4000] == alone[number][: min(len(result), 4000)]
        assert own or result == "busy"
    assert results.count("busy") <= 16
    wait_until(lambda: at_rest(live) and psutil.Process().num_fds() <= files)
    with open_socket(address) as socket:
        assert spoken(socket, texts[0]) == alone[0]
    assert live.models.pool.loaded_workers()["piper"].pid == worker


def test_moss_answers_what_the_user_said(address, live, pack_root, monkeypatch):
    pack_root(Pack("moss-realtime"))
    monkeypatch.setattr(live.models, "preference", PlanPreference("torch", "cpu", "fp32"))
    start, answers = {"model": "moss-realtime", "options": {"seed": 1, "max_frames": 40}}, []
    for seconds in (1, 1, 2):
        with open_socket(address, **start) as socket:
            first = spoken(socket, "How can I help?")
            said = (tone(seconds, 16_000, 1).samples * 2**15).astype("<i2").tobytes()
            send(socket, "user", audio=base64.b64encode(said).decode(), rate=16_000, text="Is it far?")
            answers.append((first, spoken(socket, "Not far at all.")))
    assert answers[0] == answers[1]
    assert answers[0][0] == answers[2][0]
    assert answers[0][1] != answers[2][1]
