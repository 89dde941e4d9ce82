import json
import os
from contextlib import closing
from pathlib import Path

import pytest
import torch
from safetensors.torch import save, save_file

from studio.app.services import Services
from studio.catalog.cards import all_cards
from studio.core.errors import InputError, StudioError
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.families.ace_step.lora_layout import lora_target
from studio.hardware.planner import PlanPreference
from studio.library.loras import LoraLibrary
from studio.music.lora import read_lora
from studio.music.lora_layout import read_layout
from tests.support.checkpoint import TRANSFORMER, noise
from tests.support.helpers import is_one_sentence
from tests.support.hub import serving
from tests.support.takes import make_take

TARGET = lora_target(TRANSFORMER)
LAYER = "transformer_blocks.2.cross_attn.to_out.0"
OTHER_LAYER = "transformer_blocks.1.cross_attn.to_out.0"
DOWN, UP = noise("down", (4, 16)), noise("up", (16, 4))


def factors(layer=LAYER, down="lora_A.weight", up="lora_B.weight", width=16):
    return {f"{layer}.{down}": noise("down", (4, width)), f"{layer}.{up}": noise("up", (width, 4))}


def kohya(layer):
    return factors(layer, "lora_down.weight", "lora_up.weight") | {
        f"{layer}.alpha": torch.tensor(2.0, dtype=torch.bfloat16)
    }


@pytest.mark.parametrize(
    ("tensors", "settings", "scale"),
    [
        (factors(), None, 1),
        (factors(f"diffusion_model.{LAYER}"), None, 1),
        (factors(f"transformer.{LAYER}"), None, 1),
        (factors(f"_orig_mod.{LAYER}"), None, 1),
        (factors(f"base_model.model.{LAYER}", "lora_A.default.weight", "lora_B.default.weight"), None, 1),
        (kohya(f"diffusion_model.{LAYER}"), None, 0.5),
        (kohya(f"lora_unet_{LAYER.replace('.', '_')}"), None, 0.5),
        (kohya(f"lora_transformer_{LAYER.replace('.', '_')}"), None, 0.5),
        (kohya(f"lora_{LAYER.replace('.', '_')}"), None, 0.5),
        (factors(), {"r": 4, "lora_alpha": 32, "use_rslora": False}, 8),
        (factors(), {"r": 4, "lora_alpha": 32, "use_rslora": True}, 16),
        (factors(f"transformer.{LAYER}"), {"transformer.r": 4, "transformer.lora_alpha": 8}, 2),
        (factors(), {"lora_alpha": 8, "alpha_pattern": {"to_out.0": 12}}, 3),
        (factors() | factors("speaker_embedder") | factors("transformer_blocks.0.cross_attn.add_q_proj"), None, 1),
    ],
)
def test_every_spelling_gives_the_same_change_times_its_alpha(tmp_path, tensors, settings, scale):
    save_file(tensors, file := tmp_path / "a.safetensors", settings and {"lora_adapter_metadata": json.dumps(settings)})
    ((layer, (down, up, times)),) = read_lora(file, -0.5, TARGET).items()
    assert layer == LAYER
    assert torch.allclose(times * up @ down, -0.5 * scale * UP @ DOWN, atol=1e-5)
    assert not read_layout(file, TARGET).warnings


@pytest.mark.parametrize(
    ("file", "config", "scale"),
    [("adapter_model.safetensors", "adapter_config.json", 8), ("pytorch_lora_weights.safetensors", "config.json", 1)],
)
def test_pefts_config_counts_and_the_makers_does_not(tmp_path, file, config, scale):
    save_file(factors(), tmp_path / file)
    (tmp_path / config).write_text('{"r": 4, "lora_alpha": 32}')
    assert read_layout(tmp_path / file, TARGET).layers[LAYER].scale == scale


def test_a_lora_from_a_failed_training_is_named(tmp_path):
    save_file(factors() | {f"{LAYER}.lora_B.weight": UP * torch.nan}, file := tmp_path / "failed.safetensors")
    with pytest.raises(InputError, match=r"failed\.safetensors holds invalid numbers"):
        read_lora(file, 1, TARGET)


def test_parts_that_cannot_be_applied_bring_a_warning(tmp_path):
    save_file(factors() | factors("genre_embedder"), file := tmp_path / "a.safetensors")
    assert "genre_embedder" in read_layout(file, TARGET).warnings[0]


@pytest.fixture
def services(tmp_path, models):
    """Its models root has only the config, which is all that checking a LoRA reads."""
    config = "ACE-Step/ACE-Step-v1-3.5B/ace_step_transformer/config.json"
    (tmp_path / "models" / config).parent.mkdir(parents=True)
    (tmp_path / "models" / config).write_bytes((models / config).read_bytes())
    with closing(Services(Paths(tmp_path, tmp_path / "models"), PlanPreference())) as opened:
        yield opened


def resolve(services, lora):
    return services.resolver.resolve(Recipe("music", None, {"lora": lora}))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (save(factors("base_model.model.layers.0.self_attn.q_proj")), r"ACE-Step 1\.5"),
        (save(factors() | factors("single_transformer_blocks.0.attn.to_q")), "another model"),
        (save(factors(width=24)), "another size"),
        (save(factors("speaker_embedder")), "matches no layer"),
        (save(factors("transformer_blocks.99.attn.to_q")), "matches no layer"),
        (save(factors())[:-9], "Cannot read"),
        (b"<html>", "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_by_name_before_any_model_loads(services, tmp_path, content, cause):
    (file := tmp_path / "my style.safetensors").write_bytes(content)
    for attempt in (lambda: resolve(services, str(file)), lambda: services.loras.add(file, file.name)):
        with pytest.raises(InputError, match=cause) as refusal:
            attempt()
        assert "my style.safetensors" in str(refusal.value)
        assert is_one_sentence(refusal.value)
    assert services.loras.names() == []


def test_the_folder_and_uploads_feed_the_list(services, tmp_path):
    save_file(factors(), upload := tmp_path / "upload")
    (services.paths.loras / "rap").mkdir(parents=True)
    save_file(factors(OTHER_LAYER), services.paths.loras / "rap" / "pytorch_lora_weights.safetensors")
    names = [services.loras.add(upload, name) for name in ("../v1.5.safetensors", "v1.5.safetensors")]
    save_file(kohya(OTHER_LAYER), upload)
    names.append(services.loras.add(upload, "none.safetensors"))
    save_file(kohya(LAYER), upload)
    assert [*names, services.loras.add(upload, "v1.5.safetensors")] == ["v1.5", "v1.5", "none (LoRA)", "v1.5 (2)"]
    assert services.loras.names() == ["none (LoRA)", "rap", "v1.5", "v1.5 (2)"]
    assert [
        resolve(services, name).recipe["options"]["lora"] for name in services.loras.names()
    ] == services.loras.names()


def test_no_part_of_a_model_is_listed(tmp_path):
    for path in (card.path(tmp_path, file) for card in all_cards().values() for file in card.every_file):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert LoraLibrary(Paths(tmp_path, tmp_path)).names() == []


@pytest.fixture
def hub(monkeypatch):
    with serving({}) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.mark.parametrize("file", ["pytorch_lora_weights.safetensors", "style.safetensors"])
def test_a_hub_name_is_fetched_once_and_then_needs_no_network(services, hub, file):
    hub.files |= {file: save(factors()), "style": json.dumps({"siblings": [{"rfilename": file}]}).encode()}
    assert [bundle.name for bundle in resolve(services, "someone/style").bundles] == ["someone/style", "ACE-Step 1.5"]
    assert services.loras.fetch("https://huggingface.co/someone/style").result() == "someone/style"
    hub.requests.clear()
    assert resolve(services, "someone/style").options.lora == str(services.paths.models / "someone" / "style" / file)
    assert (services.loras.names(), hub.requests) == (["someone/style"], [])


@pytest.mark.parametrize(
    ("name", "content", "etag", "cause"),
    [
        ("someone/style", None, None, "answered 404"),
        ("someone/style", save(factors()), "0" * 64, "checksum"),
        ("someone/style", save(factors(width=24)), None, "someone/style was made for a model of another size"),
        ("../../style", None, None, "not a hub name"),
    ],
    ids=range(4),
)
def test_a_bad_hub_lora_is_not_kept(services, hub, name, content, etag, cause):
    hub.files["pytorch_lora_weights.safetensors"], hub.etag = content, etag
    with pytest.raises(StudioError, match=cause):
        services.loras.fetch(name).result()
    assert services.loras.names() == []


def add_lora(services, name, layer=LAYER):
    save_file(factors(layer), upload := services.paths.home / "upload")
    os.utime(upload, (1, 1))  # as when two files of one size arrive within a tick of the clock
    return services.loras.add(upload, name)


def weights_used(services, take):
    """The weights that the take's settings, and the preset's, now lead to."""
    recipes = [Recipe.from_mapping(services.takes.get(take.id).recipe), services.presets.own("music")["Mine"]]
    return [Path(services.resolver.resolve(recipe).options.lora).read_bytes() for recipe in recipes]


@pytest.fixture
def used(services):
    """A take and a preset that use the LoRA "rap", beside another LoRA."""
    add_lora(services, "rap"), add_lora(services, "folk", OTHER_LAYER)
    services.presets.save("Mine", Recipe("music", None, {"lora": "rap.safetensors"}))
    return make_take(services, "music", lora="rap")


def test_the_same_lora_is_kept_once_under_whatever_name_it_comes(services):
    names = [
        add_lora(services, "a"),
        add_lora(services, "a", OTHER_LAYER),
        add_lora(services, "a", OTHER_LAYER),
        add_lora(services, "b"),
    ]
    assert (names, services.loras.names()) == (["a", "a (2)", "a (2)", "a"], ["a", "a (2)"])


def test_takes_and_presets_follow_a_lora_through_a_swap_of_names(services, used):
    weights = weights_used(services, used)
    renames = [("rap", "../old: rap"), ("folk", "rap"), ("old rap", "Old Rap")]
    assert [services.loras.rename(*names) for names in renames] == ["old rap", "rap", "Old Rap"]
    assert (services.loras.names(), weights_used(services, used)) == (["Old Rap", "rap"], weights)
    assert [take.id for take in services.takes.list_newest(9, containing="old rap")] == [used.id]
    for name, cause in (("RAP", "already a LoRA named 'rap'"), (" / ", "needs a name")):
        with pytest.raises(InputError, match=cause):
            services.loras.rename("Old Rap", name)


def test_a_renaming_that_is_cut_short_breaks_nothing_and_can_be_repeated(services, used, monkeypatch):
    weights = weights_used(services, used)
    with monkeypatch.context() as patch:
        patch.setattr(services.presets, "replace_lora", lambda *_: pytest.fail("killed"))
        with pytest.raises(pytest.fail.Exception):
            services.loras.rename("rap", "trap")
    assert weights_used(services, used) == weights
    services.loras.rename("rap", "trap")
    assert (services.loras.names(), weights_used(services, used)) == (["folk", "trap"], weights)


def test_what_used_a_removed_lora_does_not_get_the_next_one_of_that_name(services, used):
    services.loras.remove("rap")
    assert [services.loras.rename("folk", "rap"), add_lora(services, "rap (removed)")] == [
        "rap",
        "rap (removed) (LoRA)",
    ]
    for recipe in (Recipe.from_mapping(services.takes.get(used.id).recipe), services.presets.own("music")["Mine"]):
        with pytest.raises(InputError, match=r"LoRA 'rap \(removed\)' is not in"):
            services.resolver.resolve(recipe)


def test_a_fetched_lora_keeps_its_scale_when_it_is_renamed(services):
    (folder := services.paths.models / "someone" / "style").mkdir(parents=True)
    save_file(factors(), folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text('{"r": 4, "lora_alpha": 32}')
    services.loras.rename("someone/style", "Style")
    assert read_layout(Path(resolve(services, "Style").options.lora), TARGET).layers[LAYER].scale == 8
    services.loras.remove("Style")
    assert (folder.exists(), list(services.paths.loras.iterdir())) == (False, [])


def test_another_programs_model_in_the_models_root_is_not_removed(services):
    (file := services.paths.models / "someone" / "llm" / "model.safetensors").parent.mkdir(parents=True)
    save_file({"embed.weight": DOWN}, file)
    with pytest.raises(InputError, match="is no LoRA"):
        services.loras.remove("someone/llm")
    assert file.exists()
