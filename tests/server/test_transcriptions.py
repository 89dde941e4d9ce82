"""Tests that run OpenAI's own client against the transcription route, and that check the times of spoken words."""

import json
import re

import httpx
import openai
import pytest
from openai.types.audio import Transcription, TranscriptionDiarized, TranscriptionVerbose
from websockets.sync.client import connect

from studio.catalog.cards import card_named
from tests.support.api import occupied, pcm, send, until
from tests.support.helpers import is_one_sentence, wait_until

KETTLE = "The kettle is on. The cups are on the shelf."
SPEECH = {"input": KETTLE, "options": {"seed": 1}}


@pytest.fixture(scope="module")
def api(address):
    with httpx.Client(base_url=f"http://{address}/v1", timeout=240) as opened:
        yield opened


@pytest.fixture(scope="module")
def recording(api):
    return "kettle.mp3", api.post("/audio/speech", json=SPEECH).content


@pytest.fixture
def transcribe(address, recording, live):
    with openai.OpenAI(base_url=f"http://{address}/v1", api_key="unused", max_retries=0) as client:
        yield lambda **fields: client.audio.transcriptions.create(**{"model": "whisper-1", "file": recording} | fields)
    wait_until(lambda: not list(live.paths.uploads.iterdir()))


def words_of(text):
    return re.findall(r"[a-z]+", text.lower())


def test_every_format_has_the_words(transcribe, live):
    earlier = live.transcripts.all()
    plain = transcribe()
    Transcription.model_validate(plain.to_dict())
    assert words_of(plain.text) == words_of(KETTLE)
    assert transcribe(response_format="text") == f"{plain.text}\n"
    srt, vtt = transcribe(response_format="srt"), transcribe(response_format="vtt")
    assert re.match(r"1\n00:00:00,\d{3} --> 00:00:0\d,\d{3}\nThe kettle", srt)
    assert re.match(r"WEBVTT\n\n00:00:00\.\d{3} --> ", vtt)
    assert words_of(srt) == words_of(vtt)[1:] == words_of(KETTLE)
    diarized = TranscriptionDiarized.model_validate(transcribe(response_format="diarized_json").to_dict())
    assert " ".join(segment.text for segment in diarized.segments) == plain.text
    *deltas, done = transcribe(stream=True, model="gpt-4o-transcribe")
    assert "".join(event.delta for event in deltas) == done.text == plain.text
    assert live.transcripts.all() == earlier


def test_the_times_that_are_heard_agree_with_those_that_were_spoken(transcribe, api):
    answer = transcribe(response_format="verbose_json", timestamp_granularities=["word", "segment"], language="en")
    heard = TranscriptionVerbose.model_validate(answer.to_dict())
    assert (heard.language, heard.segments[-1].end <= heard.duration) == ("english", True)
    events = api.post("/audio/speech", json=SPEECH | {"stream_format": "sse", "word_times": True}).text
    spoken = [word for event in re.findall("data: (.*)", events) for word in json.loads(event).get("words", ())]
    assert [word["word"] for word in spoken] == KETTLE.split()
    assert [word.start for word in heard.words] == pytest.approx([word["start"] for word in spoken], abs=0.25)


def test_the_socket_times_words_by_listening_if_the_model_cannot(address, monkeypatch):
    def speak():
        with connect(f"ws://{address}/v1/audio/stream", max_queue=None) as socket:
            send(socket, "start", word_times=True, options={"seed": 1})
            send(socket, "text", text="It costs $5. [pause 1s] Help yourself.")
            send(socket, "end")
            sound, messages = until(socket, "done")
        words = [word for message in messages for word in message.get("words", ())]
        assert [word["word"] for word in words] == ["It", "costs", "$5.", "Help", "yourself."]
        assert words[2]["end"] + 0.9 < words[3]["start"] < words[4]["end"] <= pcm(sound).seconds
        return [word["start"] for word in words]

    from_durations = speak()
    monkeypatch.setattr(card_named("piper").speech_options, "TIMES_WORDS", False)
    assert speak() == pytest.approx(from_durations, abs=0.25)


@pytest.mark.parametrize(
    ("fields", "param", "cause"),
    [
        ({"file": ("notes.mp3", b"Only text")}, "file", "notes.mp3 is not audio"),
        ({"model": "piper"}, "model", "no transcription model"),
        ({"language": "Elvish"}, "language", "no language"),
        ({"temperature": 7}, "temperature", "temperature"),
        ({"response_format": "doc"}, "response_format", "'srt'"),
        ({"timestamp_granularities": ["letter"]}, "timestamp_granularities", "'word'"),
    ],
)
def test_a_bad_request_is_refused_before_any_wait(transcribe, live, fields, param, cause):
    with occupied(live), pytest.raises(openai.APIStatusError) as failure:
        transcribe(**fields)
    message = failure.value.body["message"]
    assert (failure.value.param, cause in message, is_one_sentence(message)) == (param, True, True), message


def test_a_client_that_leaves_gives_up_its_place(transcribe, live):
    with occupied(live):
        with pytest.raises(openai.APITimeoutError):
            transcribe(timeout=1)
        wait_until(lambda: live.queue.jobs("transcribe")[-1].state == "stopped")


def test_a_job_takes_an_upload_and_keeps_the_corrections_of_the_same_file(api, live, recording):
    def run():
        posted = api.post("/jobs", files={"file": recording}, data={"recipe": '{"task": "transcribe"}'})
        job = f"/jobs/{posted.raise_for_status().json()['id']}"
        wait_until(lambda: api.get(job).json()["state"] not in ("queued", "running"), 240)
        return api.get(job).json()["transcript"]

    first = run()
    assert words_of(first["text"]) == words_of(KETTLE)
    live.transcripts.correct(first["id"], 0, "The kettle is off.")
    second = run()
    assert second["text"] == live.transcripts.require(first["id"]).text != first["text"]
    assert live.transcripts.sound_path(second["id"]).is_file()
    refusal = api.post("/jobs", files={"file": recording}, data={"recipe": '{"task": "speak"}'})
    assert refusal.json()["error"]["param"] == "file"
