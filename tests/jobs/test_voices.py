"""These tests use the voice library through its commands and through requests for speech."""

import json
import os
import shutil
from contextlib import closing, nullcontext

import av
import jiwer
import pytest
import soundfile

from studio.app.services import Services
from studio.audio.encoding import SUFFIXES
from studio.audio.levels import loudness
from studio.catalog.cards import card_named, cards_for
from studio.cli import voices as commands
from studio.cli.main import app
from studio.core.errors import InputError, StudioError
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.fine_tunes import FineTunes
from studio.library.voices import VoiceLibrary
from tests.support.helpers import ROOT, error, is_one_sentence, results, tonewright
from tests.support.packs import Pack
from tests.support.recordings import ACCEPTED, REFUSED, SENTENCE_S

SENTENCE = "Please remember to close the window before you leave."
QUICK = {"omnivoice": {"steps": 2}, "gpt-sovits": {"max_tokens": 20}}
PLAIN = jiwer.Compose([jiwer.ToLowerCase(), jiwer.RemovePunctuation(), jiwer.ReduceToListOfListOfWords()])


@pytest.fixture(scope="module")
def services(tmp_path_factory, real_models):
    with closing(
        Services(Paths(tmp_path_factory.mktemp("голоса"), real_models), PlanPreference(precision="fp32"))
    ) as opened:
        yield opened


@pytest.fixture(scope="module")
def memo(services):
    """Return a file of real speech, as a phone would save it."""
    resolved = services.resolver.resolve(Recipe("speak", "piper", {"text": SENTENCE, "seed": 1}))
    take = services.renderer.submit(resolved).result()
    return take.export(services.paths.home / "memo.m4a")


@pytest.fixture
def voices(services, monkeypatch, capsys):
    """Return a function that runs `tonewright voices` in this process, so that Whisper loads once."""
    monkeypatch.setattr(commands, "open_services", lambda: nullcontext(services))

    def run(command, *arguments):
        app(["voices", command, "--json", *map(str, arguments)], standalone_mode=False)
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    yield run
    shutil.rmtree(services.voices.folder, ignore_errors=True)


@pytest.fixture(scope="module")
def speak(services, pack_root):
    def speak(model, text="Good morning to you all.", **options):
        pack_root(Pack(model))
        recipe = Recipe("speak", model, {"text": text} | QUICK[model] | options)
        return services.renderer.submit(services.resolver.resolve(recipe)).result()

    services.models.preference = PlanPreference("torch", "cpu", "fp32")
    return speak


def test_real_speech_becomes_a_voice_with_the_right_transcript(voices, memo):
    (voice,) = voices("add", "Linda", memo)
    assert jiwer.wer(SENTENCE, voice["transcript"], PLAIN, PLAIN) == 0
    assert voices("list") == [voice]


@pytest.mark.pack
@pytest.mark.parametrize("name", ACCEPTED)
def test_a_sample_becomes_a_voice(services, voices, samples, name):
    said = (samples / "transcript.txt").read_text().strip()
    (voice,) = voices("add", *([] if "minute" in name else ["--transcript", said]), "--", name, samples / name)
    seconds, transcript = {
        "long_leading_silence.wav": (SENTENCE_S + 0.15, said),
        "ends_mid_word.wav": (3, "The ferry leaves at dawn,"),
        "bad_truncated.wav": (3.4, "The ferry leaves at dawn, so pack your warmest coat"),
        "one_minute_reading.wav": (8.55, voice["transcript"]),
    }.get(name, (SENTENCE_S, said))
    assert (voice["name"], voice["transcript"]) == (name, transcript)
    assert voice["seconds"] == pytest.approx(seconds, abs=0.1)
    assert ACCEPTED[name][1] in " ".join(voice["warnings"])
    assert "transcript seems" not in " ".join(voice["warnings"])
    assert soundfile.info(voice["path"]).channels == 1
    assert loudness(services.voices.require(name).audio()) == pytest.approx(-21, abs=1)
    assert "minute" not in name or voice["transcript"].endswith("burning on the pier.")


@pytest.mark.pack
@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_sample_is_refused_and_nothing_is_saved(services, voices, samples, name):
    before = sorted(services.paths.library.rglob("*"))
    with pytest.raises(InputError, match=REFUSED[name].replace("0.3", "1")) as refusal:
        voices("add", "Bad", samples / name)
    assert name in str(refusal.value)
    assert is_one_sentence(refusal.value)
    assert sorted(services.paths.library.rglob("*")) == before


def test_a_voice_is_edited_and_removed_whole(services, voices, memo):
    voices("add", "Zoë", memo, "--transcript", "Wrong words.", "--owner", "Linda", "--consent")
    (voice,) = voices("edit", "ZOE\u0308", "--transcript", f"\ufeff{SENTENCE}\r\n")
    assert (voice["name"], voice["transcript"], voice["owner"]) == ("Zoë", SENTENCE, "Linda")
    (moved,) = voices("edit", "Zoë", "--start", 1, "--transcript", "the window")
    assert (moved["start"], moved["consent"], voices("list")) == (1, voice["consent"], [moved])
    assert voices("edit", "Zoë", "--no-consent")[0]["consent"] == ""
    voices("remove", "zoë")
    assert not list(services.voices.folder.glob("*/*"))


@pytest.mark.parametrize(
    ("name", "cause"), [("linda ", "already a voice"), (" ", "needs a name"), ("x" * 61, "1 to 60")]
)
def test_a_name_that_will_not_do_is_refused(voices, memo, name, cause):
    (kept,) = voices("add", "Linda", memo, "--transcript", SENTENCE)
    with pytest.raises(InputError, match=cause):
        voices("add", name, memo, "--transcript", "Other words.")
    assert voices("list") == [kept]


def test_bytes_that_are_not_text_are_saved_as_they_are_shown(services, voices, memo):
    name = os.fsdecode(b"Ren\xe9e")
    draft = services.voice_builder.draft(memo, f"{name}.m4a")
    voice = services.voices.save(draft.voice, name, SENTENCE, name, consent=False)
    assert (voice.name, voice.owner, voice.source) == ("Ren?e", "Ren?e", "Ren?e.m4a")
    assert services.voices.require(name) == voice


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_transcript_comes_from_a_file_as_an_editor_saves_it(voices, memo, tmp_path, encoding):
    (file := tmp_path / "words.txt").write_bytes(SENTENCE.replace(" the ", "\r\nthe ").encode(encoding))
    assert voices("add", "Linda", memo, "--transcript-file", file)[0]["transcript"] == SENTENCE


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--transcript", "blank.txt"], "give blank.txt with --transcript-file"),
        (["--transcript-file", "blank.txt"], "blank.txt is empty"),
        (["--transcript-file", "absent.txt"], "Cannot read absent.txt"),
        (["--transcript-file", "blank.txt", "--transcript", "Words"], "use one of them"),
        (["--transcript", "word " * 1500], "up to 5,000"),
    ],
)
def test_a_transcript_that_will_not_do_changes_nothing(services, voices, memo, tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blank.txt").write_text("\n")
    kept, before = voices("add", "Linda", memo, "--transcript", SENTENCE), sorted(services.paths.library.rglob("*"))
    for command in (["add", "Other", memo], ["edit", "Linda", "--start", 1]):
        with pytest.raises(InputError, match=cause):
            voices(*command, *flags)
    assert (voices("list"), sorted(services.paths.library.rglob("*"))) == (kept, before)


@pytest.mark.parametrize(("wrong", "warning"), [("", "no transcript"), ("Hi", "too short"), (SENTENCE * 6, "too long")])
def test_a_warning_about_the_transcript_lasts_until_it_is_corrected(voices, memo, wrong, warning):
    voices("add", "Linda", memo, "--transcript", SENTENCE)
    voices("edit", "Linda", "--transcript", wrong)
    assert warning in voices("list")[0]["warnings"][0]
    assert voices("edit", "Linda", "--transcript", SENTENCE)[0]["warnings"] == []


@pytest.mark.pack
def test_trimming_the_end_keeps_the_start_and_the_corrected_words(voices, samples):
    voices("add", "Reader", samples / "one_minute_reading.wav", "--start", 2.4, "--end", 8.6)
    said = "A few GULLS circled above the empty market. Someone had left a lantern burning on the pier."
    (before,) = voices("edit", "Reader", "--transcript", said)
    (after,) = voices("edit", "Reader", "--end", 5.6)
    assert (after["start"], after["transcript"]) == (before["start"], "A few GULLS circled above the empty market.")


@pytest.mark.parametrize(
    "card", [card for card in cards_for("speak") if card.speech_options.CAN_CLONE], ids=lambda card: card.id
)
def test_a_good_voice_gets_no_warning_from_any_model(services, voices, memo, card):
    voices("add", "Linda", memo, "--transcript", SENTENCE)
    resolved = services.resolver.resolve(Recipe("speak", card.id, {"text": SENTENCE, "voice": "Linda"}))
    assert resolved.options.warnings() == []


def test_json_may_be_asked_for_before_the_command(voices, memo, capsys):
    (voice,) = voices("add", "Linda", memo, "--transcript", SENTENCE)
    app(["voices", "--json", "list"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out) == voice


@pytest.mark.pack
def test_a_fine_tune_is_kept_once_and_only_if_it_is_usable(pack_root, tmp_path):
    good = pack_root(Pack("gpt-sovits")) / "example" / "my-voice" / "demo_e8_s96.pth"
    (v3 := tmp_path / "v3").write_bytes(b"02" + good.read_bytes()[2:])
    fine_tunes = FineTunes(Paths(tmp_path, tmp_path / "models"), card_named("gpt-sovits"))
    assert {fine_tunes.add(good, name) for name in ("mine.pth", "mine.pth", "copy.pth")} == {
        ("sovits_weights", "fine-tunes/mine.pth")
    }
    with pytest.raises(InputError, match="of v3"):
        fine_tunes.add(v3, "other.pth")
    assert fine_tunes.names("sovits_weights") == ["fine-tunes/mine.pth"]


def test_a_name_is_never_a_path(services, voices, memo):
    (voice,) = voices("add", "../../up/CON", memo, "--transcript", SENTENCE)
    assert services.voices.require("../../up/CON").folder.parent == services.voices.folder
    assert voice["name"] == "../../up/CON"


def test_without_whisper_the_voice_is_kept_and_says_what_it_lacks(home, memo, hub_that_is_down):
    (voice,) = results(tonewright("voices", "add", "Linda", memo, "--json"))
    assert voice["transcript"] == ""
    assert "has no transcript" in voice["warnings"][-1]
    unknown = tonewright("speak", "--text", "Hello.", "--voice", "Lynda")
    assert (unknown.returncode, unknown.stderr) == (2, "There is no voice 'Lynda'; choose 'Linda'.\n")


@pytest.fixture
def hub_that_is_down(monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "no address")


def test_the_first_format_opens_and_a_newer_one_is_left_alone(tmp_path):
    folder = tmp_path / "voices" / ("0" * 32)
    folder.mkdir(parents=True)
    record = json.loads((ROOT / "tests" / "fixtures" / "voice-1.json").read_bytes())
    (folder / "voice.json").write_text(json.dumps(record))
    voice = VoiceLibrary(tmp_path).require("Linda")
    assert {name: getattr(voice, name, 1) for name in record} == record
    (folder / "voice.json").write_text(json.dumps(record | {"format": 2}))
    with pytest.raises(StudioError, match="newer Tonewright"):
        VoiceLibrary(tmp_path).list_saved()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_export_is_tagged_as_synthetic_speech(services, memo, tmp_path, suffix):
    with av.open(services.takes.list_newest(99)[-1].export(tmp_path / f"take{suffix}")) as file:
        tags = {name.lower(): text for name, text in (file.metadata | file.streams.audio[0].metadata).items()}
    assert tags["genre"] == "Synthetic speech"


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("piper", {"voice": "Linda"}, "Piper cannot clone a voice; choose a built-in one, or use gpt-sovits"),
        ("omnivoice", {"voice": "Linda", "ref_audio": "../memo.m4a"}, "There is no file"),
        ("omnivoice", {"ref_audio": "/etc/hostname"}, "There is no file"),
        ("omnivoice", {"voice": "../../.."}, "There is no voice"),
        ("omnivoice", {"voice": "memo.m4a"}, "give a recording with --ref-audio"),
    ],
)
def test_a_confined_request_for_a_voice_that_cannot_be_had_is_refused(services, voices, memo, model, options, cause):
    if model == "piper":
        voices("add", "Linda", memo, "--transcript", SENTENCE)
    with pytest.raises(InputError, match=cause):
        services.resolver.resolve(Recipe("speak", model, {"text": "Hello."} | options, folder=None))


@pytest.mark.pack
@pytest.mark.parametrize("model", QUICK)
def test_a_second_request_runs_no_encoder(services, voices, memo, speak, model):
    voices("add", "Linda", memo, "--transcript", SENTENCE)
    speak(model, voice="Linda")
    kept = {file: file.stat().st_mtime_ns for file in services.voices.require("Linda").folder.glob("encodings/*")}
    take = speak(model, "Thanks", voice="linda")
    assert kept
    assert kept == {
        file: file.stat().st_mtime_ns for file in services.voices.require("Linda").folder.glob("encodings/*")
    }
    assert (take.seconds < 3, take.recipe["options"]["voice"]) == (True, services.voices.require("Linda").id)
    assert not soundfile.read(take.path)[0][-1000:].any()


@pytest.mark.pack
def test_a_long_recording_is_cut_and_transcribed_once(services, samples, speak, monkeypatch):
    first = speak("omnivoice", ref_audio=str(samples / "one_minute_reading.wav"), seed=1)
    assert first.warnings == ["Of one_minute_reading.wav, the part from 0.0 to 8.6 s is used."]
    monkeypatch.setattr(services.transcriber, "transcribe", None)
    assert speak("omnivoice", **first.recipe["options"]).outline == first.outline


@pytest.mark.pack
@pytest.mark.parametrize("model", QUICK)
def test_the_command_reproduces_the_original_when_raw(home, pack_root, tmp_path, monkeypatch, model):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(pack_root(pack := Pack(model))))
    cloned = pack.cases("requests", lambda case: "aux_refs" in case["options"] or "quiet" in str(case["options"]))
    case = cloned[0].values[0]
    for file in pack.folder.glob("cases/*.wav"):
        shutil.copy(file, tmp_path)
    (recipe := tmp_path / "line.json").write_text(json.dumps({key: case[key] for key in ("task", "model", "options")}))
    (take,) = results(tonewright("render", recipe, "--raw", "--engine", "torch", "--precision", "fp32", "--json"))
    assert error(soundfile.read(take["path"])[0], soundfile.read(pack.file(case["expected"]))[0]) < case["tolerance"]
