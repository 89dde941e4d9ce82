"""Tests of what real clients ask of the API, for which no model is loaded."""

import base64
import json
import re
import tempfile
from contextlib import closing

import openai
import pytest
from fastapi import FastAPI
from fastapi.openapi.models import OpenAPI
from fastapi.testclient import TestClient
from starlette.formparsers import MultiPartParser
from starlette.testclient import WebSocketDenialResponse

from studio.app.services import Services
from studio.audio.encoding import encode
from studio.audio.live_encoding import FORMATS
from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.jobs.transcription import TranscriptionRun
from studio.server import uploads
from studio.server.allow_list import AllowList
from studio.server.app import create_app
from studio.server.middleware import AccessGuard
from studio.server.openai_requests import SpeechRecipes, SpeechRequest
from tests.support.api import decoded, pcm
from tests.support.helpers import is_one_sentence, tone

DOCKER = {"Host": "host.docker.internal:7860"}
EXTENSION = {"Origin": "chrome-extension://abcdefgh"}
PREFLIGHT = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
ALLOWED = AllowList(frozenset({"host.docker.internal"}), frozenset(EXTENSION.values()))
RECORDING = encode(tone(4, channels=1), ".wav", "", "")


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with closing(Services(Paths(home, home / "models"), PlanPreference())) as services:
        yield services


@pytest.fixture(scope="module")
def api(studio):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("studio.server.app.mount_page", lambda app, services: app)
        return TestClient(create_app(studio, allowed=ALLOWED), "http://127.0.0.1")


@pytest.fixture
def client(api):
    return openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="unused", max_retries=0, http_client=api)


def test_openapi_describes_our_routes_and_no_others(api):
    answer = api.get("/openapi.json")
    document = answer.json()
    OpenAPI.model_validate(document)
    assert all(re.match("/health|/v1/[a-z]", path) for path in document["paths"])
    assert {"/v1/audio/speech", "/v1/audio/models", "/v1/jobs/{job_id}"} <= document["paths"].keys()
    for operations in document["paths"].values():
        assert "post" not in operations or operations["post"]["requestBody"]["content"]
    schemas = document["components"]["schemas"]
    assert set(re.findall(r'"\$ref":"(.*?)"', answer.text)) <= {f"#/components/schemas/{name}" for name in schemas}
    assert "speak with Piper" in [variant["title"] for variant in schemas["Recipe"]["anyOf"]]


def test_open_webui_finds_the_speech_models(api):
    names = {model["id"]: model["name"] for model in api.get("/v1/audio/models").json()["models"]}
    assert (names["piper"], "tts-1" in names, "whisper" in names) == ("Piper", True, False)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("text", ["🎉", "...", "\n"])
def test_a_piece_with_no_words_is_a_moment_of_silence(client, studio, form, text):
    content = client.audio.speech.create(model="tts-1", voice="nova", input=text, response_format=form).content
    audio = pcm(content) if form == "pcm" else decoded(content)
    assert 0.25 < audio.seconds < 0.5
    assert abs(audio.samples).max() < 1e-4
    assert not studio.queue.jobs("stream")


def test_silence_comes_as_events_too(api):
    answer = api.post("/v1/audio/speech", json={"input": "***", "response_format": "pcm", "stream_format": "sse"})
    *deltas, done = map(json.loads, re.findall("data: (.*)", answer.text))
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == bytes(14_400)
    assert done["type"] == "speech.audio.done"


def test_built_in_voices_are_listed_but_cannot_be_removed(api):
    voices = {voice["id"]: voice for voice in api.get("/v1/audio/voices?language=English").json()["voices"]}
    assert {voice["language"] for voice in voices.values()} == {"", "en"}
    assert [voices["bm_george"][key] for key in ("model", "region", "gender")] == ["kokoro", "GB", "male"]
    assert api.get("/v1/audio/voices?language=Elvish").json()["error"]["param"] == "language"
    assert "built-in" in api.delete("/v1/audio/voices/bm_george").json()["error"]["message"]


def test_openais_names_are_different_voices_once_kokoro_is_there(studio, monkeypatch):
    def translate(text="Good morning.", **fields):
        recipe = recipes.translate(SpeechRequest(input=text, **fields)).recipe
        return recipe.model, recipe.options.get("voice")

    recipes = SpeechRecipes(studio.resolver.defaults, studio.voice_catalog)
    assert translate(voice="nova") == ("piper", None)
    assert translate(voice="onyx", model="kokoro") == ("kokoro", "am_onyx")
    assert translate(voice="en_US-john-medium") == ("piper", "en_US-john-medium")
    with pytest.raises(InputError, match="a voice of Kokoro") as refusal:
        translate(voice="af_heart", model="piper")
    assert refusal.value.field == "voice"

    monkeypatch.setattr(Card, "missing", lambda card, root: [])
    assert [translate(voice=name) for name in ("Nova", "onyx")] == [("kokoro", "af_nova"), ("kokoro", "am_onyx")]
    assert translate() == translate(voice=None) == translate(voice="nova", model="piper") == ("piper", None)
    assert translate("Guten Morgen, wie geht es Ihnen heute?", voice="nova")[1].startswith("de_DE")
    studio.resolver.defaults.choose(None, "bm_george")
    assert translate(voice="nova") == translate(voice="nova", model="kokoro") == ("kokoro", "bm_george")
    studio.paths.settings.unlink()


def test_openais_client_adds_and_removes_a_voice(client, api, studio, monkeypatch):
    monkeypatch.setattr(studio.transcriber, "transcribe_excerpt", lambda excerpt, job, known: known)
    fields = {"name": "Ada / 夜", "consent": "cons_1", "extra_body": {"transcript": "These are all of the words."}}
    voice = client.audio.voices.create(audio_sample=("../memo.wav", RECORDING), **fields)
    saved = studio.voices.require(voice.id)
    assert (saved.transcript, bool(saved.consent)) == ("These are all of the words.", True)
    assert voice.id in [listed["id"] for listed in api.get("/v1/audio/voices").json()["voices"]]
    with pytest.raises(openai.BadRequestError, match="already a voice") as refusal:
        client.audio.voices.create(audio_sample=RECORDING, **fields)
    assert refusal.value.param == "name"

    studio.resolver.defaults.choose("moss-realtime", voice.id)
    assert client.audio.voices.delete(voice.id).deleted
    assert (studio.voices.list_saved(), studio.resolver.defaults.voice()) == ([], None)
    with pytest.raises(openai.NotFoundError, match="no voice"):
        client.audio.voices.delete(voice.id)
    studio.paths.settings.unlink()


@pytest.mark.parametrize(
    ("request_fields", "status", "cause"),
    [
        ({"data": {"name": "Ben"}, "files": {"audio_sample": ("a.txt", b"Only text")}}, 400, "a.txt is not audio"),
        ({"files": {"audio_sample": b"RIFF"}}, 400, "'name'"),
        ({"data": {"name": "Ben", "audio_sample": __file__}, "files": {"other": b"a"}}, 400, "'audio_sample'"),
        ({"files": {"audio_sample": b"a", "other": b"b"}}, 400, "one file"),
        ({"json": {"name": "Ben"}}, 400, "multipart/form-data"),
        ({"files": {"audio_sample": bytes(3000)}}, 413, "over its limit"),
    ],
)
def test_a_bad_upload_gets_one_message_and_leaves_nothing(api, studio, monkeypatch, request_fields, status, cause):
    monkeypatch.setattr(uploads, "MAX_FORM_BYTES", 2000)
    answer = api.post("/v1/audio/voices", **request_fields)
    message = answer.json()["error"]["message"]
    assert (answer.status_code, cause in message, is_one_sentence(message)) == (status, True, True), message
    assert not [*studio.paths.uploads.glob("*"), *studio.paths.library.glob("drafts/*")]


@pytest.mark.parametrize(
    ("headers", "flag"),
    [(DOCKER, "--allow-host host.docker.internal,"), (EXTENSION, "--allow-origin chrome-extension://abcdefgh,")],
)
def test_a_refusal_names_the_way_in_which_opens_only_the_api(api, headers, flag):
    closed = TestClient(AccessGuard(FastAPI(), None), api.base_url)
    assert flag in closed.get("/v1/models", headers=headers).json()["error"]["message"]
    with pytest.raises(WebSocketDenialResponse) as denial:
        closed.websocket_connect("ws://127.0.0.1/v1/audio/stream", headers=dict(headers)).__enter__()
    assert flag in denial.value.text

    assert api.get("/v1/models", headers=headers).status_code == 200
    with api.websocket_connect("ws://127.0.0.1/v1/audio/stream", headers=dict(headers)):
        pass
    assert api.post("/page/quit", headers=headers).status_code == 403


@pytest.mark.parametrize("headers", [{"Host": "host.docker.internal.example"}, {"Origin": "chrome-extension://abc"}])
def test_what_is_not_listed_is_still_refused(api, headers):
    answer = api.get("/v1/models", headers=headers)
    assert (answer.status_code, "access-control-allow-origin" in answer.headers) == (403, False)


def test_an_allowed_origin_gets_cors_but_still_needs_the_token():
    guarded = TestClient(AccessGuard(FastAPI(), "secret", ALLOWED), headers=EXTENSION)
    answers = [guarded.options("/v1/audio/speech", headers=PREFLIGHT), guarded.post("/v1/audio/speech")]
    assert [answer.status_code for answer in answers] == [200, 401]
    assert {answer.headers["access-control-allow-origin"] for answer in answers} == {EXTENSION["Origin"]}


def test_an_origin_with_capitals_can_be_allowed():
    origin = "safari-web-extension://4F2A-B7"
    guarded = TestClient(AccessGuard(FastAPI(), None, AllowList.from_flags([], [origin])), "http://127.0.0.1")
    answer = guarded.options("/v1/audio/speech", headers=PREFLIGHT | {"Origin": origin})
    assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (200, origin)


@pytest.mark.parametrize("field", ["timestamp_granularities", "timestamp_granularities[]"])
def test_a_large_upload_with_a_long_prompt_needs_no_room_outside_the_data_folder(api, studio, monkeypatch, field):
    recording = encode(tone(15, channels=1), ".wav", "", "")
    received = []

    def run(transcription, loader):
        received.append((transcription.resolved.recording.path.read_bytes(), transcription.resolved.options.prompt))

    assert len(recording) > MultiPartParser.spool_max_size
    monkeypatch.setattr(TranscriptionRun, "run", run)
    monkeypatch.setattr(tempfile, "tempdir", str(studio.paths.home / "not there"))
    fields = {
        "prompt": "Earlier words. " * 500 + "Siobhan",
        "response_format": "verbose_json",
        field: ["word", "segment"],
    }
    answer = api.post("/v1/audio/transcriptions", data=fields, files={"file": recording})
    assert answer.json()["words"] == []
    assert received == [(recording, fields["prompt"][-2000:])]


def test_the_allow_list_takes_entries_as_people_write_them(monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_ALLOW_HOSTS", "one.test, two.test")
    allowed = AllowList.from_flags(["Host.Docker.Internal:7860"], ["https://Chat.test:443/", "http://localhost:3000"])
    assert allowed.hosts == {"host.docker.internal", "one.test", "two.test"}
    assert allowed.origins == {"https://chat.test", "http://localhost:3000"}


@pytest.mark.parametrize("entry", ["*", "", "*.test", "chrome-extension://*", "http://chat.test/path"])
def test_the_allow_list_takes_no_wildcard(entry):
    for hosts, origins in (([entry], []), ([], [entry]), ([], ["null"])):
        with pytest.raises(InputError, match="Cannot allow"):
            AllowList.from_flags(hosts, origins)
