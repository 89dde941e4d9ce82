"""These tests check which model gets a music request that names none. They load no model."""

import pytest
import soundfile
import torch
from safetensors.torch import save, save_file

from studio.catalog.cards import card_named
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.jobs.model_choice import same_song_for
from studio.jobs.queue import Job
from tests.support.helpers import is_one_sentence, tone
from tests.support.hub import serving
from tests.support.takes import make_take, pretend_downloaded

OLD, NEW = "ace-step", "ace-step-1.5"
LAYERS = {OLD: ("transformer_blocks.0.attn.to_q", 2560), NEW: ("layers.0.self_attn.q_proj", 2048)}


def lora_for(model, value=1.0, dtype=torch.float32):
    layer, width = LAYERS[model]
    down, up = torch.ones(2, width, dtype=dtype), torch.ones(width, 2, dtype=dtype)
    up[-1, -1] = value
    return {f"{layer}.lora_A.weight": down, f"{layer}.lora_B.weight": up}


def resolve(services, task="music", **options):
    return services.resolver.resolve(Recipe(task, None, options))


@pytest.mark.parametrize(("downloaded", "usual"), [([], NEW), ([OLD], OLD), ([NEW], NEW), ([OLD, NEW], NEW)])
def test_the_choice_follows_the_options_then_the_source_then_the_downloads(bare_services, tmp_path, downloaded, usual):
    def chosen(task="music", **options):
        return resolve(bare_services, task, **options).card.id

    for model in downloaded:
        pretend_downloaded(model, bare_services.paths.models)
    soundfile.write(song := tmp_path / "song.wav", tone(1, 8000).samples.T, 8000)
    assert chosen(tags="folk", draft=True) == chosen("extend", source=str(song), lyrics="") == usual
    for options in ({"guidance_scale": 7}, {"steps": 27}, {"duration": 1}, {"lora_weight": 2}):
        assert chosen(**options) == OLD
    assert chosen(bpm=90) == chosen(duration=300) == NEW

    old, new = (make_take(bare_services, "music", model, lyrics="La la").id for model in (OLD, NEW))
    for task in ("retake", "extend"):
        assert (chosen(task, source=old), chosen(task, source=new)) == (OLD, NEW)
    assert (chosen("cover", source=old), chosen("extend", source=new, steps=27)) == (NEW, OLD)
    with pytest.raises(InputError, match="from 1 to 8"):
        chosen("retake", source=new, steps=27)


def test_a_recording_that_is_too_long_for_the_default_goes_to_the_model_that_takes_it(bare_services, tmp_path):
    soundfile.write(song := tmp_path / "song.wav", tone(400, 4000, 1).samples.T, 4000)
    chosen = [resolve(bare_services, "extend", source=str(song), lyrics="", after=after).card.id for after in (30, 230)]
    assert chosen == [NEW, OLD]


@pytest.mark.parametrize("model", [OLD, NEW])
def test_a_lora_chooses_its_model(bare_services, tmp_path, model):
    save_file(lora_for(model), file := tmp_path / "style.safetensors")
    assert resolve(bare_services, lora=str(file)).card.id == model


def test_a_lora_from_the_hub_chooses_its_model_once_it_is_here(bare_services, monkeypatch):
    with serving({"pytorch_lora_weights.safetensors": save(lora_for(OLD))}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        first = resolve(bare_services, tags="rap", lora="someone/rap")
        settled = bare_services.resolver.settle_model(first, Job("music", "", print))
    assert (first.card.id, settled.card.id, settled.options.tags) == (NEW, OLD, "rap")
    assert (settled.recipe["options"]["lora"], settled.lora_to_fetch) == ("someone/rap", None)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("value", [torch.nan, -torch.inf])
def test_a_lora_of_a_failed_training_is_refused_before_any_wait(bare_services, tmp_path, dtype, value):
    save_file(lora_for(NEW, torch.finfo(dtype).max, dtype), sound := tmp_path / "sound.safetensors")
    save_file(lora_for(NEW, value, dtype), failed := tmp_path / "failed.safetensors")
    assert resolve(bare_services, lora=str(sound)).card.id == NEW
    for attempt in (lambda: resolve(bare_services, lora=str(failed)), lambda: bare_services.loras.add(failed, "mine")):
        with pytest.raises(InputError, match="invalid numbers") as refusal:
            attempt()
        assert is_one_sentence(refusal.value)


def test_a_preset_that_names_no_model_is_listed_where_it_can_be_used(bare_services):
    for name, options in {"Any": {"tags": "folk"}, "Fine": {"steps": 60}}.items():
        bare_services.presets.save(name, Recipe("music", None, options))
    listed = [list(bare_services.presets.own("music", card_named(model))) for model in (OLD, NEW)]
    assert listed == [["Any", "Fine"], ["Any"]]


def test_another_model_gets_the_song_and_none_of_the_settings():
    song = {"tags": "folk", "lyrics": "La la", "duration": 30}
    recipe = Recipe("music", OLD, song | {"steps": 60, "lora": "rap", "omega": 3})
    assert same_song_for(card_named(NEW), recipe) == Recipe("music", NEW, song)
