"""Tests that run OpenAI's own client against the server, with the real Piper, and Whisper to transcribe it."""

import base64
import io
import json
import wave
from urllib.parse import unquote

import av
import httpx
import numpy as np
import openai
import pytest
import soundfile

from studio.audio.excerpts import ExcerptCutter
from studio.audio.live_encoding import FORMATS, MEDIA_TYPES, LiveEncoder
from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.core.recipe import Recipe
from studio.server.openai_requests import SpeechRecipes, SpeechRequest
from tests.support.api import KETTLE, LIGHTHOUSE, at_rest, decoded, occupied, pcm, word_errors
from tests.support.helpers import is_one_sentence, tone, wait_until
from tests.support.meter import PCM_FLAGS, metered


@pytest.fixture
def client(address):
    with openai.OpenAI(base_url=f"http://{address}/v1", api_key="unused", max_retries=0) as opened:
        yield opened


def speak(client, text=KETTLE, **fields):
    usual = {"model": "tts-1", "voice": "alloy", "response_format": "pcm", "extra_body": {"options": {"seed": 1}}}
    return client.audio.speech.create(input=text, **usual | fields)


@pytest.mark.parametrize("form", FORMATS)
def test_each_format_is_real_speech_at_the_loudness_of_a_take(client, live, tmp_path, form):
    answer = speak(client, response_format=form)
    audio = pcm(answer.content) if form == "pcm" else decoded(answer.content)
    assert answer.response.headers["content-type"] == MEDIA_TYPES[form]
    assert audio.seconds == pytest.approx(pcm(speak(client).content).seconds, abs=0.12)
    assert word_errors(live, audio, KETTLE) <= 0.1
    (file := tmp_path / f"speech.{form}").write_bytes(answer.content)
    lufs, true_peak = metered(file, *(PCM_FLAGS if form == "pcm" else ()))
    assert lufs == pytest.approx(-16, abs=0.7)
    assert true_peak <= -1


def test_a_flac_is_readable_by_libsndfile_however_it_is_asked_for(client):
    events = speak(client, response_format="flac", stream_format="sse").text.split("\n\n")[:-2]
    in_events = b"".join(base64.b64decode(json.loads(event.removeprefix("data: "))["audio"]) for event in events)
    for content in (speak(client, response_format="flac").content, in_events):
        assert soundfile.read(io.BytesIO(content))[0] == pytest.approx(
            pcm(speak(client).content).samples[0], abs=2**-15
        )


@pytest.mark.parametrize("form", ["mp3", "opus", "aac", "flac", "wav"])
def test_speech_carries_no_words_or_paths_in_its_tags(client, form):
    with av.open(io.BytesIO(speak(client, "Help yourself.", response_format=form).content)) as container:
        tags = container.metadata | container.streams.audio[0].metadata
    assert {text for name, text in tags.items() if name.lower() != "encoder"} <= {"Synthetic speech"}


def test_a_wav_has_one_header_and_every_sentence(client):
    content = speak(client, response_format="wav").content
    assert content.count(b"RIFF") == 1
    with wave.open(io.BytesIO(content)) as file:
        assert file.getparams()[:3] == (1, 2, 24_000)
        assert file.readframes(len(content)) == content[44:] == speak(client).content


def test_pcm_is_24_khz_whatever_the_models_rate(client, live):
    take = live.renderer.submit(
        live.resolver.resolve(Recipe("speak", "piper", {"text": "Help yourself.", "seed": 1}))
    ).result()
    assert pcm(speak(client, "Help yourself.").content).seconds == pytest.approx(take.seconds, abs=0.002)


@pytest.mark.parametrize("speed", [0.25, 1.5, 4])
def test_speed_changes_the_length(client, speed):
    usual, changed = (len(speak(client, speed=each).content) for each in (1, speed))
    assert usual / changed == pytest.approx(speed, rel=0.3)


@pytest.mark.parametrize("tempo", [0.25, 0.7, 1, 4])
def test_a_stretch_keeps_the_pitch_and_loud_sound_is_clipped_not_wrapped(tempo):
    sine = 1.1 * np.sin(2 * np.pi * 440 * np.arange(64_000, dtype=np.float32) / 32_000)
    encoder = LiveEncoder("pcm", 24_000, tempo)
    pieces = [encoder.add(Audio(piece[None], 32_000)) for piece in np.split(sine, [0, 1, 999, 30_000])]
    audio = pcm(b"".join([*pieces, encoder.finish()]))
    assert audio.seconds == pytest.approx(2 / tempo, rel=0.06)
    assert np.abs(np.fft.rfft(audio.samples[0])).argmax() / audio.seconds == pytest.approx(440, abs=3)
    assert np.abs(np.diff(audio.samples)).max() < 1


@pytest.mark.parametrize("form", FORMATS)
def test_no_format_holds_its_sound_back(form):
    encoder = LiveEncoder(form, 24_000)
    early = encoder.add(tone(1, 22_050, 1))
    assert (pcm(early) if form == "pcm" else decoded(early)).seconds > 0.8
    assert encoder.finish()


def test_server_sent_events_carry_the_same_audio(client):
    lines = speak(client, stream_format="sse").text.split("\n\n")[:-1]
    *deltas, done = (json.loads(line.removeprefix("data: ")) for line in lines)
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == speak(client).content
    assert done["type"] == "speech.audio.done"


def test_a_failure_after_the_first_sound_is_an_event_and_aborts_the_connection(address, client, monkeypatch):
    def fail(_encoder):
        raise StudioError("The model gave up.")

    monkeypatch.setattr(LiveEncoder, "finish", fail)
    request = {"input": KETTLE, "stream_format": "sse"}
    events = client.post("/audio/speech", body=request, cast_to=object, stream=True, stream_cls=openai.Stream[object])
    assert next(events)["type"] == "speech.audio.delta"
    with pytest.raises(openai.APIError, match="gave up") as failure:
        list(events)
    assert failure.value.code == "failed"
    with pytest.raises(httpx.RemoteProtocolError):
        httpx.post(f"http://{address}/v1/audio/speech", json=request, timeout=60)


@pytest.mark.parametrize("form", ["flac", "wav"])
def test_a_file_that_is_not_streamed_states_its_length(client, form):
    answer = speak(client, response_format=form, extra_body={"stream": False, "options": {"seed": 1}})
    content, frames = answer.content, len(speak(client).content) // 2
    assert int(answer.response.headers["content-length"]) == len(content)
    assert len(soundfile.read(io.BytesIO(content))[0]) == frames
    assert form == "flac" or int.from_bytes(content[40:44], "little") == 2 * frames


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"text": "a " * 10_001}, "input"),
        ({"speed": 5}, "speed"),
        ({"model": "nothing"}, "model"),
        ({"voice": "Nobody"}, "voice"),
        ({"extra_body": {"options": {"seed": -1}}}, "options.seed"),
    ],
)
def test_an_error_names_its_field(client, fields, param):
    with pytest.raises(openai.APIStatusError) as failure:
        speak(client, **fields)
    assert failure.value.param == param


def test_warnings_stay_text_in_a_header(client):
    answer = speak(client, "Say 你好\r\nX-Y: z", instructions="Be cheerful.")
    first, second = map(unquote, answer.response.headers.get_list("x-tonewright-warning"))
    assert "cannot follow these instructions" in first
    assert "你好" in second


def test_work_stops_when_the_client_leaves(client, live, monkeypatch):
    speak(client)
    worker, asked = live.models.pool.loaded_workers()["piper"], []
    monkeypatch.setattr(worker, "run", lambda *given, run=worker.run: asked.append(given) or run(*given))
    request = {"model": "piper", "voice": "echo", "input": LIGHTHOUSE * 200, "response_format": "pcm"}
    with client.audio.speech.with_streaming_response.create(**request) as speech:
        assert next(speech.iter_bytes())
    wait_until(lambda: at_rest(live))
    assert len(asked) < 100
    assert worker.alive


def test_a_client_that_leaves_before_any_sound_gives_up_its_place(address, live):
    with occupied(live):
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(f"http://{address}/v1/audio/speech", json={"input": KETTLE}, timeout=0.5)
        wait_until(lambda: at_rest(live))


def test_speech_is_rate_limited_while_a_song_renders(client, live):
    with occupied(live, expected_s=300), pytest.raises(openai.RateLimitError, match="about 5 min") as busy:
        speak(client)
    assert (busy.value.code, busy.value.response.headers["retry-after"]) == ("busy", "2")


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"input": "🎉 ...", "voice": "Nobody"}, 400, "no voice"),
        ({"input": "a " * 10_001}, 400, "20,000 characters"),
        ({"input": "a" * 1_100_000}, 413, "limit of 1 MB"),
        ({"input": "Half of one: \ud83c"}, 400, "text"),
        ({}, 400, "'input'"),
        ([], 400, "The request"),
        ({"input": "Hi", "speed": 5}, 400, "'speed'"),
        ({"input": "Hi", "response_format": "ogg"}, 400, "'opus'"),
        ({"input": "Hi", "model": "nothing"}, 404, "no speech model 'nothing'"),
        ({"input": "Hi", "model": "ace-step"}, 404, "choose piper"),
        ({"input": "Hi", "voice": {"name": "Ada"}}, 400, "'voice'"),
        ({"input": "Hi", "voice": "Nobody"}, 400, "no voice 'Nobody'"),
        ({"input": "Hi", "options": {"sed": 1}}, 400, "did you mean"),
        ({"input": "Hi", "options": {"ref_audio": __file__}}, 400, "There is no file"),
    ],
)
def test_errors_have_openais_shape(address, body, status, cause):
    answer = httpx.post(f"http://{address}/v1/audio/speech", content=json.dumps(body), timeout=60)
    error = answer.json()["error"]
    assert (answer.status_code, set(error)) == (status, {"message", "type", "param", "code"})
    assert cause in error["message"]
    assert is_one_sentence(error["message"])


@pytest.fixture
def ada(services):
    sound = tone(4, channels=1)
    draft = services.voices.create_draft(sound, ExcerptCutter(sound, "a.wav").cut_span(0, 4), "a.wav", [])
    yield (voice := services.voices.save(draft, "Ada", "Words.", "", True))
    services.paths.settings.unlink(missing_ok=True)
    if services.voices.list_saved():
        services.voices.remove(voice)


def translate(services, **fields):
    recipes = SpeechRecipes(services.resolver.defaults, services.voice_catalog)
    translated = recipes.translate(SpeechRequest(**{"input": "Hello there."} | fields))
    options = {name: value for name, value in translated.recipe.options.items() if name != "text"}
    return translated.recipe.model, options, translated.tempo


def test_openais_names_stand_for_the_defaults(services, ada):
    assert translate(services, model="gpt-4o-mini-tts-2025-12-15", voice="nova", speed=None) == (
        "piper",
        {"speed": 1},
        1,
    )
    assert translate(services, voice={"id": "ada"})[0] != "piper"
    services.resolver.defaults.choose("moss-realtime", "ada")
    assert translate(services, speed=2) == ("moss-realtime", {"speed": 1, "voice": ada.id}, 2)
    assert translate(services, model="piper", speed=3) == ("piper", {"speed": 2}, 1.5)
    assert translate(services, model="gpt-sovits") == ("gpt-sovits", {"speed": 1, "voice": ada.id}, 1)
    assert services.resolver.resolve(Recipe("speak", None, {"text": "Hello."})).recipe["options"]["voice"] == ada.id
    services.voices.remove(ada)
    with pytest.raises(StudioError, match="default voice is no longer"):
        translate(services)


@pytest.mark.parametrize(
    ("instructions", "instruct"),
    [
        ("female, elderly", "female, elderly"),
        (
            "Speak as an Elderly female with a British accent and very low pitch. Don't whisper.",
            "elderly, female, british accent, very low pitch",
        ),
        ("老年，女", "elderly, female"),
        ("Be cheerful.", None),
    ],
)
def test_instructions_design_a_voice(services, instructions, instruct):
    assert translate(services, model="omnivoice", instructions=instructions)[1].get("instruct") == instruct


@pytest.mark.parametrize(("content", "cause"), [("{", "damaged"), ('{"format": 2, "speech_model": []}', "newer")])
def test_settings_that_cannot_be_read_are_left_alone(services, ada, content, cause):
    services.paths.settings.write_text(content)
    with pytest.raises(StudioError, match=cause):
        services.resolver.defaults.choose("piper", None)
    assert services.paths.settings.read_text() == content


def test_models_and_voices_are_listed(client, address, live):
    assert {"piper", "omnivoice", "gpt-sovits", "moss-realtime", "tts-1"} <= {
        model.id for model in client.models.list()
    }
    assert client.models.retrieve("piper").object == "model"
    voices = httpx.get(f"http://{address}/v1/audio/voices").json()["voices"]
    unbound = [voice["name"] for voice in voices if not voice["model"]]
    assert unbound == ["default", *(voice.name for voice in live.voices.list_saved())]
    with pytest.raises(openai.NotFoundError, match="There is no POST"):
        client.embeddings.create(model="any", input="Any")
