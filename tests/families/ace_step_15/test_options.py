"""These tests check how ACE-Step 1.5's requests are resolved, which loads no model."""

from dataclasses import replace
from typing import get_args

import pytest
import soundfile
import torch
from safetensors.torch import save_file

from studio.catalog.cards import card_named
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.families.ace_step_15.lora_layout import lora_target
from studio.families.ace_step_15.options import TASKS, Language
from studio.library.sharing import NOT_EXPORTED, exported_recipe
from studio.library.takes import import_audio
from studio.music.lora import read_lora
from tests.families.ace_step_15.helpers import MODEL
from tests.support.helpers import is_one_sentence, tone

LAYER = "layers.3.cross_attn.k_proj"


def resolve(services, task="music", model=MODEL, **options):
    return services.resolver.resolve(Recipe(task, model, options))


def write_song(path, seconds=3, rate=8000):
    soundfile.write(path, tone(seconds, rate).samples.T, rate)
    return str(path)


def save_take(services, model, **options):
    resolved = resolve(services, "music", model, **options)
    take = services.takes.create(tone(3), title="A song", recipe=resolved.recipe, engine="torch")
    services.takes.save(take, tone(3))
    return take


def factors(layer=LAYER, down="lora_A.weight", up="lora_B.weight", inputs=2048, outputs=1024):
    return {f"{layer}.{down}": torch.ones(2, inputs), f"{layer}.{up}": torch.ones(outputs, 2)}


def test_the_card_lists_the_languages_of_the_options():
    assert {"unknown", *card_named(MODEL).languages} == set(get_args(Language))


@pytest.mark.parametrize(
    ("name", "typed", "parsed"),
    [
        ("key", "F# minor", "F# minor"),
        ("key", "f#m", "F# minor"),
        ("key", " b flat  Major ", "Bb major"),
        ("key", "bb", "Bb major"),
        ("key", "Bm", "B minor"),
        ("key", "CM", "C major"),
        ("key", "", None),
        ("time_signature", "3", 3),
        ("time_signature", "6/8", 6),
        ("language", "auto", "unknown"),
        ("language", "nb", "no"),
        ("codes", "[1, 2,63999]", (1, 2, 63_999)),
        ("codes", "<|audio_code_7|><|audio_code_8|>", (7, 8)),
        ("codes", "", None),
    ],
)
def test_options_are_read_as_people_type_them(name, typed, parsed):
    assert getattr(TASKS["music"].parse({name: typed}), name) == parsed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"key": "H dorian"}, "a note and a mode"),
        ({"time_signature": "7/8"}, "2, 3, 4 or 6"),
        ({"bpm": 10}, "from 30 to 300"),
        ({"duration": 601}, "from 2 to 600"),
        ({"steps": 60}, "from 1 to 8"),
        ({"codes": [64_000]}, "codes"),
        ({"codes": [1] * 3001}, "codes"),
        ({"codes": [1], "planner": True}, "writes its own"),
        ({"reference": "missing.wav"}, "The reference 'missing.wav' is neither"),
        ({"guidance_scale": 7}, "use ace-step"),
    ],
)
def test_a_bad_option_gets_one_sentence(bare_services, options, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        resolve(bare_services, **options)
    assert is_one_sentence(refusal.value)


def test_pasted_lyrics_are_cleaned_unless_the_take_is_raw(bare_services):
    recipe = Recipe("music", MODEL, {"lyrics": "Chorus:\n[Am]Rain on the [F]roof (x2)"})
    assert bare_services.resolver.resolve(recipe).options.lyrics == "[Chorus]\nRain on the roof\nRain on the roof"
    assert bare_services.resolver.resolve(recipe, raw=True).options.lyrics == recipe.options["lyrics"]


def test_a_song_past_ten_minutes_is_refused():
    with pytest.raises(InputError, match="source lasts 700 s"):
        TASKS["cover"].parse({"source": "song"}).with_source(700)
    with pytest.raises(InputError, match="add at most 20 s"):
        TASKS["extend"].parse({"source": "song", "after": 30}).with_source(580)


def test_a_take_lends_what_the_other_model_can_use(bare_services):
    old = save_take(bare_services, "ace-step", tags="folk", lyrics="La la", language="fr", lora_weight=-2)
    new = save_take(bare_services, MODEL, tags="soul", lyrics="Na na", bpm=70, key="Am")
    cover = resolve(bare_services, "cover", source=old.id).options
    assert (cover.tags, cover.lyrics, cover.language, cover.lora_weight) == ("folk", "La la", "fr", 1)
    repaint = resolve(bare_services, "repaint", source=new.id, start=1).options
    assert (repaint.bpm, repaint.key) == (70, "A minor")
    restyled = resolve(bare_services, "audio2audio", "ace-step", source=new.id).options
    assert (restyled.tags, restyled.lyrics) == ("soul", "Na na")
    for model, take in [(MODEL, old), ("ace-step", new)]:
        with pytest.raises(InputError, match="made by another model"):
            resolve(bare_services, "retake", model, source=take.id)


def test_a_reference_is_checked_first_and_never_exported(bare_services, tmp_path):
    (tmp_path / "broken.wav").write_text("no sound")
    with pytest.raises(InputError, match=r"broken\.wav"):
        resolve(bare_services, reference=str(tmp_path / "broken.wav"))
    file = write_song(tmp_path / "voice.wav")
    take = import_audio(bare_services.takes, tmp_path / "voice.wav", "voice.wav")
    resolved = resolve(bare_services, reference=take.id)
    assert (resolved.options.reference, resolved.recipe["options"]["reference"]) == (str(take.path), take.id)
    assert take.path in resolved.input_files
    assert exported_recipe(resolved.recipe)["options"]["reference"] == NOT_EXPORTED
    untrusted = replace(Recipe("music", MODEL, {"reference": file}), folder=None)
    with pytest.raises(InputError, match="neither a take's id nor a file"):
        bare_services.resolver.resolve(untrusted)


def test_a_take_whose_reference_is_gone_is_retaken_with_another_or_none(bare_services):
    reference = save_take(bare_services, MODEL)
    take = save_take(bare_services, MODEL, reference=reference.id)
    bare_services.takes.remove(reference)
    with pytest.raises(InputError, match="give another as 'reference', or none") as refusal:
        resolve(bare_services, "retake", source=take.id)
    assert is_one_sentence(refusal.value)
    assert resolve(bare_services, "retake", source=take.id, reference="none").options.reference is None


def test_the_planner_is_downloaded_only_when_it_is_turned_on(bare_services):
    (plain,), (planned,) = (resolve(bare_services, planner=is_on).bundles for is_on in (False, True))
    assert round((planned.size - plain.size) / 1e9, 1) == 1.4
    for file in plain.files:
        (path := plain.path(bare_services.paths.models, file)).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    with pytest.raises(InputError, match=r"A part of ACE-Step 1\.5 .* is missing"):
        bare_services.models.require_consent([planned])


@pytest.mark.parametrize(
    ("tensors", "scale"),
    [
        (factors(f"base_model.model.{LAYER}"), 1),
        (factors(f"base_model.model.decoder.{LAYER}"), 1),
        (factors(f"diffusion_model.{LAYER}"), 1),
        (factors(f"diffusion_model.decoder.{LAYER}", "lora_down.weight", "lora_up.weight"), 1),
        (
            factors(f"diffusion_model.decoder.{LAYER}") | {f"diffusion_model.decoder.{LAYER}.alpha": torch.tensor(1)},
            0.5,
        ),
    ],
)
def test_pefts_and_comfyuis_loras_are_read(tmp_path, tensors, scale):
    save_file(tensors, file := tmp_path / "style.safetensors")
    ((layer, (down, up, times)),) = read_lora(file, 0.5, lora_target()).items()
    assert (layer, down.shape, up.shape, times) == (LAYER, (2, 2048), (1024, 2), 0.5 * scale)


@pytest.mark.parametrize(
    ("model", "tensors", "cause"),
    [
        (MODEL, factors("transformer_blocks.0.attn.to_q", inputs=2560, outputs=2560), "a LoRA for ACE-Step v1"),
        ("ace-step", factors(f"diffusion_model.decoder.{LAYER}"), r"a LoRA for ACE-Step 1\.5"),
        (MODEL, factors("lycoris_layers_3_self_attn_q_proj", "lokr_w1", "lokr_w2"), "a LoKr adapter"),
        ("ace-step", factors("lycoris_layers_3_self_attn_q_proj", "lokr_w1", "lokr_w2"), "a LoKr adapter"),
        (MODEL, factors(LAYER, "hada_w1_a", "hada_w1_b"), "a LoHa adapter"),
        (MODEL, factors(inputs=2560), "another size"),
        (MODEL, factors("double_blocks.0.img_attn.qkv"), "another model"),
    ],
)
def test_a_lora_that_does_not_fit_is_named_before_any_wait(bare_services, tmp_path, model, tensors, cause):
    save_file(tensors, file := tmp_path / "style.safetensors")
    with pytest.raises(InputError, match=cause) as refusal:
        resolve(bare_services, model=model, lora=str(file))
    assert is_one_sentence(refusal.value)


def test_each_model_lists_its_own_loras_and_a_dora_brings_a_warning(bare_services, tmp_path):
    save_file(factors() | {f"{LAYER}.lora_magnitude_vector": torch.ones(1024)}, file := tmp_path / "upload")
    name = bare_services.loras.add(file, "soul.safetensors")
    assert [bare_services.loras.names(card_named(model)) for model in ("ace-step", MODEL)] == [[], [name]]
    (warning,) = resolve(bare_services, lora=name).warnings
    assert "DoRA" in warning
