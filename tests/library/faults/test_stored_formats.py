"""What earlier versions stored still opens. The folders in `fixtures/library-*` are never changed."""

import json

import pytest

from studio.audio.encoding import read_lossless
from studio.catalog.cards import card_named
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe
from tests.library.faults.writers import FIRST_LIBRARY


@pytest.fixture(params=["with its index", "without"])
def old(request, services, home):
    if request.param == "without":
        (home / "library" / "index.sqlite").unlink()
    return services


def test_the_first_formats_takes_open_whole(old, tmp_path):
    restyled, demo, speech = takes = old.takes.list_newest(9)
    assert [take.title for take in takes] == ["Über 夜", "demo.wav", "Hello."]
    assert (old.takes.get(restyled.parent), demo.seed, speech.seed) == (demo, None, 2)
    assert old.takes.list_newest(9, containing="WARM FOLK") == [restyled]
    for take in takes:
        stored = json.loads((FIRST_LIBRARY / "library" / "takes" / f"{take.id}.json").read_bytes())
        assert all(getattr(take, name) == stored[name] for name in stored.keys() - {"format", "path"})
        assert read_lossless(take.path).seconds == take.seconds
    for take in (restyled, speech):
        again = old.resolver.resolve(read_recipe(take.export(tmp_path / "a.flac")))
        assert again.recipe["options"].items() >= take.recipe["options"].items()


def test_the_first_formats_voice_preset_and_settings_open_whole(old):
    (voice,) = old.voices.list_saved()
    assert (voice.name, voice.owner, voice.source) == ("Ferry", "Piper (LJ Speech)", "memo.wav")
    assert (voice.audio().seconds, voice.recording().seconds) == (voice.seconds, voice.recording_s)
    usual = old.resolver.resolve(Recipe("speak", None, {"text": "Hello."}))
    assert (usual.card.id, usual.options.ref_text) == ("omnivoice", "The ferry leaves at dawn, so pack a warm coat.")
    assert old.models.planner.read_preference(card_named("ace-step")) == PlanPreference("torch", "cpu", "fp32")
    preset = old.presets.own("music")["Warm folk"]
    assert old.resolver.resolve(preset).recipe["options"].items() >= preset.options.items()


def test_the_first_formats_narration_opens_and_resumes_from_its_passages(old):
    (name,) = old.narrations.version_ids()
    kept = old.narrations.result(name)
    assert (old.narrations.require(name).title, old.narrations.is_unfinished(name)) == ("Dawn", False)
    assert read_lossless(old.narrations.audio_path(name, kept.audio)).seconds == pytest.approx(kept.seconds, abs=1e-3)
    narration_service = old.narration_service
    resumed = narration_service.start(narration_service.plan_resume(name)).result()
    assert resumed.rendered == 0
    assert [(one.written, one.heard) for one in resumed.passages] == [("Dawn", "on."), ("We sail.", "We sail.")]
