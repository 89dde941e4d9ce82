"""A built-in voice goes wherever a saved one does, and implies its model. No model is loaded here."""

import hashlib
import json
from dataclasses import replace

import pytest

from studio.catalog.cards import card_named
from studio.catalog.voices import ModelVoice, find_built_in
from studio.cli.main import app
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.families.piper.voices import graph_path
from studio.library.sharing import NOT_EXPORTED, exported_recipe
from studio.speech.built_in import VoiceFile, sample_text
from tests.support.helpers import is_one_sentence, tone
from tests.support.hub import serving
from tests.support.narration import fix, narrate

GERMAN = "Der Zug fährt um 7 Uhr ab, und wir sind noch nicht am Bahnhof."
SPANISH = "El tren sale a las siete y todavía no hemos llegado a la estación."
JOHN = "en_US-john-medium"
OWN_CONFIG = {"audio": {"sample_rate": 22050}, "espeak": {"voice": "en-gb"}, "phoneme_id_map": {x: [0] for x in "^_$"}}


@pytest.fixture
def resolve(bare_services):
    def resolved(model=None, text="Good morning to you.", **options):
        return bare_services.resolver.resolve(Recipe("speak", model, {"text": text, **options}))

    return resolved


def choice(resolved):
    return resolved.card.id, resolved.recipe["options"]["voice"]


def pretend_downloaded(services, voice):
    bundle = find_built_in(voice, services.paths.models).bundle()
    for file in bundle.files:
        (path := bundle.path(services.paths.models, file)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(OWN_CONFIG))


def import_own_voice(services, folder, **changes):
    folder.mkdir(exist_ok=True)
    (folder / "My Gran.onnx").write_bytes(b"graph")
    (folder / "My Gran.onnx.json").write_text(json.dumps(OWN_CONFIG | changes), encoding="utf-8-sig")
    services.models.import_folder(card_named("piper"), folder).result()


@pytest.mark.parametrize(
    ("name", "expected", "files"),
    [
        ("AF_Heart", ("kokoro", "af_heart"), {"model.onnx", "tokenizer.json", "af_heart.bin"}),
        (
            "af_sky*0.5 + am_adam",
            ("kokoro", "af_sky(0.5)+am_adam"),
            {"model.onnx", "tokenizer.json", "af_sky.bin", "am_adam.bin"},
        ),
        (JOHN.lower(), ("piper", JOHN), {f"{JOHN}.onnx", f"{JOHN}.onnx.json"}),
    ],
)
def test_a_voice_implies_its_model_and_needs_only_its_own_files(resolve, name, expected, files):
    resolved = resolve(voice=name)
    assert choice(resolved) == expected
    assert {file.path.rpartition("/")[2] for bundle in resolved.bundles for file in bundle.files} == files


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [
        (None, "af_hart", "no voice 'af_hart'; choose 'af_heart'"),
        (None, "john", f"choose '{JOHN}'"),
        (None, "Nobody", "voices list --built-in"),
        (None, "en_US-nobody-medium", "no voice"),
        (None, "th_TH-tsync2-medium", "no voice"),
        (None, "gran.onnx", "models import piper"),
        (None, "af_heart+af_nope", "no voice 'af_nope' to blend"),
        (None, "af_heart(0)+af_sky", "weights above 0"),
        ("piper", "af_heart", "a voice of Kokoro, not of Piper"),
        ("gpt-sovits", JOHN, "a voice of Piper, not of GPT-SoVITS"),
    ],
)
def test_a_voice_that_cannot_be_used_gets_one_message(resolve, model, name, message):
    with pytest.raises(InputError, match=message) as refusal:
        resolve(model, voice=name)
    assert is_one_sentence(refusal.value)


def test_a_foreign_text_gets_the_voice_with_least_to_download(bare_services, resolve):
    assert choice(resolve()) == ("piper", None)
    assert choice(resolve(text=GERMAN)) == ("piper", "de_DE-thorsten-medium")
    assert "sieben" in resolve(text=GERMAN).options.reading().passages[0].spoken
    assert choice(resolve(text="Olá", language="pt-PT")) == ("piper", "pt_PT-tugão-medium")
    assert choice(resolve(text=SPANISH)) == ("piper", "es_ES-davefx-medium")
    pretend_downloaded(bare_services, "af_heart")
    assert choice(resolve(text=SPANISH)) == ("kokoro", "ef_dora")
    assert choice(resolve("piper", SPANISH)) == ("piper", "es_ES-davefx-medium")
    pretend_downloaded(bare_services, "de_DE-ramona-low")
    assert choice(resolve(text=GERMAN)) == ("piper", "de_DE-ramona-low")


def test_a_voice_of_every_language_accepts_its_sample_and_opens_a_stream(bare_services):
    voices = {(voice.model, voice.language): voice.id for voice in bare_services.voice_catalog.built_in()}
    for (_, language), name in voices.items():
        resolved = bare_services.streams.resolve(Recipe("speak", None, {"voice": name}))
        assert language == "en" or resolved.options.text == sample_text(language)
    assert choice(bare_services.streams.resolve(Recipe("speak", None, {"text": GERMAN})))[1] == "de_DE-thorsten-medium"


def test_the_default_voice_may_be_built_in_and_then_stands_for_openais_names(bare_services, resolve):
    catalog = bare_services.voice_catalog
    assert catalog.for_openai_name("nova") is None
    pretend_downloaded(bare_services, "af_heart")
    names = card_named("kokoro").voice_options.OPENAI_VOICES
    assert len({catalog.find(catalog.for_openai_name(name)).id for name in names}) == len(names) == 13
    bare_services.resolver.defaults.choose(None, "bm_george")
    assert choice(resolve()) == ("kokoro", "bm_george")
    assert choice(resolve(text=GERMAN)) == ("piper", "de_DE-thorsten-medium")
    assert catalog.for_openai_name("nova") is None


def test_a_scripts_speakers_get_their_voices_and_the_rest_one_of_the_texts_language(runner, bare_services):
    script = "".join(f"Anna: {GERMAN}\nBen: Good morning to all of you.\nCleo: And the same to you.\n" for _ in "12")
    speakers = {"Ben": JOHN, "Cleo": "bf_emma+af_sky"}
    result, _ = narrate(bare_services, script, speakers=speakers, speech={"noise_w": 0.5})
    cast = bare_services.narrations.require(result.version_id).cast
    assert {(member.model, member.voice) for member in cast.values()} == {
        ("piper", "de_DE-thorsten-medium"),
        ("piper", JOHN),
        ("kokoro", "bf_emma+af_sky"),
    }
    fix(bare_services, result, 2, "Good evening to all of you.")
    assert runner.said[-1][0] == "Good evening to all of you."


def test_a_take_and_its_exported_tag_keep_a_built_in_voice(bare_services, resolve):
    takes = bare_services.takes
    take = takes.create(tone(0.1), title="A", recipe=resolve(voice="af_sky+am_adam").recipe, engine="openvino")
    takes.save(take, tone(0.1))
    assert exported_recipe(takes.get(take.id).recipe)["options"]["voice"] == "af_sky+am_adam"


def test_a_users_own_voice_is_imported_listed_kept_private_and_removed(bare_services, resolve, tmp_path):
    for _ in range(2):
        import_own_voice(bare_services, tmp_path / "trained")
    resolved = resolve(voice="my gran")
    assert choice(resolved) == ("piper", "en_GB-My_Gran-own")
    assert not resolved.bundles[0].missing(bare_services.paths.models)
    assert exported_recipe(resolved.recipe)["options"]["voice"] == NOT_EXPORTED
    assert "en_GB-My_Gran-own" in [voice.id for voice in bare_services.voice_catalog.built_in("en")]
    bare_services.voice_catalog.remove_files("My Gran")
    assert (tmp_path / "trained" / "My Gran.onnx").is_file()
    with pytest.raises(InputError, match="no voice"):
        resolve(voice="en_GB-My_Gran-own")


@pytest.mark.parametrize(
    ("changes", "message"), [({"phoneme_type": "pinyin"}, "needs a phonemiser"), ({"audio": {}}, "not the settings")]
)
def test_a_voice_that_could_not_speak_is_not_imported(bare_services, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        import_own_voice(bare_services, tmp_path / "trained", **changes)


def test_kokoros_voices_are_imported_without_the_model_and_no_other_graph_is_taken_for_it(bare_services, tmp_path):
    for name in ("package/voices/af_sky.bin", "models--someone--bert/snapshots/1/onnx/model.onnx"):
        (tmp_path / "found" / name).parent.mkdir(parents=True)
        (tmp_path / "found" / name).write_bytes(b"content")
    bare_services.models.import_folder(card_named("kokoro"), tmp_path / "found").result()
    missing = find_built_in("af_sky", bare_services.paths.models).bundle().missing(bare_services.paths.models)
    assert [file.path for file in missing] == ["onnx/model.onnx", "tokenizer.json"]


@pytest.mark.parametrize(
    ("card", "shown"), [(b"# Card\n\n* URL: x\n* License: CC BY-NC-SA 4.0\n", "CC BY-NC-SA 4.0"), (None, "MODEL_CARD")]
)
def test_a_voices_own_licence_is_shown_as_it_downloads(bare_services, resolve, monkeypatch, card, shown):
    name = "en_US-ryan-medium"
    found = find_built_in(name, bare_services.paths.models)
    graph = VoiceFile(name, graph_path(name), 5, md5=hashlib.md5(b"graph").hexdigest())
    voice = replace(found.voice, files=(graph,), licence_file=replace(found.voice.licence_file, size=len(card or "?")))
    reports = []
    with serving({f"{name}.onnx": b"graph", "MODEL_CARD": card}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        bare_services.models.fetch([ModelVoice(found.card.with_only_voice(voice), voice).bundle()], reports.append)
    assert f"{name} (" in reports[-1].label
    assert reports[-1].label.endswith(f"{shown})")
    assert bare_services.voice_catalog.find(name).licence.endswith(shown)
    assert any("not for commercial use" in warning for warning in resolve(voice=name).warnings) == bool(card)


def test_the_command_lists_built_in_voices_with_no_model_or_network(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TONEWRIGHT_HOME", str(tmp_path))
    app(["voices", "list", "--built-in", "--json"], standalone_mode=False)
    voices = {voice["name"]: voice for voice in map(json.loads, capsys.readouterr().out.splitlines())}
    assert len(voices) == 186 + 54
    facts = ("model", "language", "region", "gender", "downloaded")
    assert [voices["bm_george"][fact] for fact in facts] == ["kokoro", "en", "GB", "male", False]
    assert voices["en_GB-cori-high"]["real_time_factor"] > voices[JOHN]["real_time_factor"]


def test_own_voices_whose_files_have_one_name_are_all_imported(bare_services, resolve, tmp_path):
    for person in ("ann", "ben"):
        (folder := tmp_path / "trained" / person).mkdir(parents=True)
        (folder / "model.onnx").write_text(person)
        (folder / "model.onnx.json").write_text(json.dumps(OWN_CONFIG))
    bare_services.models.import_folder(card_named("piper"), tmp_path / "trained").result()
    folder = card_named("piper").folder(bare_services.paths.models)
    assert [resolve(voice=f"{name} model").options.graph(folder).read_text() for name in ("ann", "ben")] == [
        "ann",
        "ben",
    ]


def test_removing_an_own_voice_that_is_the_default_leaves_speech_working(bare_services, resolve, tmp_path):
    import_own_voice(bare_services, tmp_path / "trained")
    bare_services.resolver.defaults.choose(None, "My Gran")
    bare_services.voice_catalog.remove_files("My Gran")
    assert choice(resolve()) == ("piper", None)


@pytest.mark.parametrize(
    ("voice", "text", "language"),
    [
        ("zf_xiaobei", "こんにちは、元気ですか。", "Japanese"),
        ("zh_CN-huayan-medium", "電車は七時に出ますが、まだ駅に着いていません。", "Japanese"),
        ("jf_alpha", "火车七点出发，我们还没到车站。", "Chinese"),
        ("ru_RU-denis-medium", "Good morning to all of you.", "English"),
    ],
)
def test_a_voice_refuses_a_language_that_it_would_garble(resolve, voice, text, language):
    with pytest.raises(InputError, match=f"mostly in {language}"):
        resolve(voice=voice, text=text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("東京大学医学部附属病院総合受付", {"voice": "jf_alpha"}),
        ("我最喜欢的店叫奈雪の茶。", {"voice": "zf_xiaobei"}),
        ("iPhone 15", {"voice": "zf_xiaobei"}),
        ("OK.", {"voice": "ru_RU-denis-medium"}),
        ("Dobar dan, voz polazi u sedam, a mi još nismo na stanici.", {"voice": "sr_RS-serbski_institut-medium"}),
        ("Dobar dan, voz polazi u sedam, a mi još nismo na stanici.", {"language": "sr"}),
    ],
)
def test_a_voice_reads_its_languages_other_script_and_borrowed_words(resolve, text, options):
    resolved = resolve(text=text, **options)
    assert resolved.options.text_language() != "en"
    assert resolved.options.reading().passages
