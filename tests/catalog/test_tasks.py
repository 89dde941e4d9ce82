"""What families declare about their tasks and options, and what the catalog answers from it."""

import sys
from types import SimpleNamespace
from typing import Annotated

import numpy as np
import pytest
from safetensors.numpy import save_file

from studio.catalog.cards import all_cards, card_named, cards_for, default_card
from studio.catalog.tasks import all_tasks, find_task, option_names, option_value
from studio.core.errors import InputError
from studio.core.options import Options, Role
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK, ResultKind, SourceUse
from studio.jobs.speech.defaults import SpeechDefaults
from studio.library.loras import LoraLibrary
from studio.library.presets import PresetLibrary, shipped_presets
from studio.library.voices import VoiceLibrary
from studio.speech.options import SpeechOptions


class OtherMusicOptions(Options):
    prompt: Annotated[str, Role.STYLE] = ""
    adapter: Annotated[str | None, Role.LORA] = None

    @classmethod
    def check_lora(cls, file, model_folder):
        if b"other" not in file.read_bytes():
            raise InputError(f"{file} is not for the other model.")
        return []


@pytest.fixture
def add_model(monkeypatch):
    """Add a card whose id sorts before every other, with a family that has these tasks."""

    def add(tasks, **fields):
        monkeypatch.setitem(sys.modules, "studio.families.aaa", SimpleNamespace(__path__=[]))
        monkeypatch.setitem(sys.modules, "studio.families.aaa.options", SimpleNamespace(TASKS=tasks))
        changes = {"id": "aaa", "name": "Other", "family": "aaa", "tasks": tuple(tasks), "default": False} | fields
        card = card_named("piper").model_copy(update=changes)
        monkeypatch.setitem(all_cards(), card.id, card)
        return card

    return add


def test_every_task_has_its_own_record_and_marks_its_source():
    for card in all_cards().values():
        for name in card.tasks:
            options = card.options(name)
            source = options.name_of(Role.SOURCE)
            assert options.TASK.name == name
            assert options.TASK.takes_source == bool(source)
            assert (options.TASK.source is SourceUse.AUDIO) == bool(
                source and options.model_fields[source].is_required()
            )
            assert default_card(name).default or cards_for(name) == [card]


def test_a_speech_family_needs_to_declare_nothing_but_its_tasks(add_model):
    card = add_model({"speak": type("SpeakOptions", (SpeechOptions,), {"__module__": __name__})})
    assert card.task_records() == [SPEAK]
    assert (card.speech_options.CAN_CLONE, card.speech_options.speed_range()) == (False, (0.5, 2))
    assert not card.takes_loras


def test_a_task_goes_by_the_name_under_which_it_is_listed(add_model):
    add_model({"hum": OtherMusicOptions})
    assert [task.name for task in all_tasks(ResultKind.MUSIC)][-1] == "hum"
    assert default_card("hum").id == "aaa"
    assert find_task("import") is None


def test_another_size_of_a_model_shares_its_card_but_for_what_it_states():
    base, small = card_named("whisper"), card_named("whisper-small")
    assert (small.languages, small.tasks, small.repository) == (base.languages, base.tasks, "openai/whisper-small")
    assert default_card("transcribe") == base


def test_a_model_that_needs_a_voice_is_no_default_without_one(tmp_path):
    defaults = SpeechDefaults(Paths(tmp_path, tmp_path / "models"), VoiceLibrary(tmp_path))
    defaults.choose("omnivoice", None)
    with pytest.raises(InputError, match="GPT-SoVITS needs a voice"):
        defaults.choose("gpt-sovits", None)
    assert defaults.card().id == "omnivoice"


def test_the_default_model_is_stated(add_model):
    add_model({"music": OtherMusicOptions})
    assert default_card("music").id == "ace-step-1.5"
    add_model({"music": OtherMusicOptions}, default=True)
    with pytest.raises(InputError, match=r"choose ace-step-1\.5 or aaa"):
        default_card("music")


def test_a_field_that_is_declared_again_keeps_its_role():
    assert card_named("gpt-sovits").speech_options.name_of(Role.LANGUAGE) == "language"


@pytest.mark.parametrize(
    "card", [card for card in all_cards().values() if SPEAK.name in card.tasks], ids=lambda c: c.id
)
def test_a_speech_model_does_what_it_declares(card):
    options = card.speech_options
    assert bool(options.name_of(Role.VOICE)) == (options.CAN_CLONE or card.has_voices)
    assert bool(options.VOICE_DESIGN) == bool(options.name_of(Role.VOICE_DESIGN))
    for speed in options.speed_range():
        assert options.example({"speed": speed}).speed == speed
    with pytest.raises(InputError):
        options.example({"speed": options.speed_range()[1] + 0.1})
    if options.NEEDS_VOICE:
        with pytest.raises(InputError, match="needs a voice"):
            options.parse({"text": "Hello."})
    else:
        options.parse({"text": "Hello."})


def test_a_stored_recipe_is_read_by_the_roles_of_its_own_model(add_model):
    add_model({"music": OtherMusicOptions})
    recipe = {"task": "music", "model": "aaa", "options": {"prompt": "folk", "tags": "not its style"}}
    assert option_value(Role.STYLE, recipe) == "folk"
    assert option_value(Role.LYRICS, recipe) is None
    assert option_names(Role.STYLE, recipe | {"model": "removed"}) == ("tags", "prompt")


def test_a_preset_belongs_to_its_model(add_model, tmp_path):
    other, ace_step = add_model({"music": OtherMusicOptions}), card_named("ace-step")
    presets = PresetLibrary(tmp_path)
    presets.save("Named", Recipe("music", "aaa", {"adapter": "old"}))
    presets.save("Unnamed", Recipe("music", None, {"tags": "folk"}))
    assert (list(presets.own("music", other)), list(presets.own("music", ace_step))) == (["Named"], ["Unnamed"])
    assert shipped_presets("music", other) == {}
    first, second = (shipped_presets("music", card) for card in (ace_step, card_named("ace-step-1.5")))
    assert first | second == shipped_presets("music")
    assert 0 < len(second) == len(shipped_presets("music")) - len(first)
    presets.replace_lora("old", "new")
    assert presets.own("music")["Named"].options == {"adapter": "new"}


def test_a_lora_belongs_to_the_model_that_it_fits(add_model, tmp_path):
    other, ace_step = add_model({"music": OtherMusicOptions}), card_named("ace-step")
    paths = Paths(tmp_path / "home", tmp_path / "models")
    paths.loras.mkdir(parents=True)
    layer = "transformer_blocks.0.attn.to_q"
    factors = {f"{layer}.lora_A.weight": np.zeros((1, 2560)), f"{layer}.lora_B.weight": np.zeros((2560, 1))}
    save_file(factors, paths.loras / "first.safetensors")
    save_file({"other": np.zeros(1)}, paths.loras / "second.safetensors")
    (paths.loras / "broken.safetensors").write_bytes(b"nothing")

    library = LoraLibrary(paths)
    assert (library.names(ace_step), library.names(other)) == (["broken", "first"], ["broken", "second"])
    library.require_usable(library.file("second"), "Second")
    with pytest.raises(InputError, match=r"^Second is for another model"):
        library.require_usable(library.file("second"), "Second", ace_step)
    with pytest.raises(InputError, match="Cannot read Broken as a LoRA"):
        library.require_usable(library.file("broken"), "Broken")
