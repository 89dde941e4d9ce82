"""ACE-Step against the original's recorded outputs, on each engine at float32."""

from functools import partial

import pytest
import soundfile
import torch

from studio.audio.decoding import read_audio
from studio.families.ace_step import guidance, schedule
from studio.families.ace_step.codec import decode, decode_global, encode, log_mel
from studio.families.ace_step.conditioning import ERG_DAMPING
from studio.families.ace_step.dit import CrossAttentionMemory, Dit, TimestepEmbedding
from studio.families.ace_step.frame_layout import FrameLayout
from studio.families.ace_step.lyrics.spelling import normalise
from studio.families.ace_step.options import TASKS
from studio.families.ace_step.pipeline import AceStep
from studio.families.ace_step.sampling import heun
from studio.families.ace_step.stages import EXAMPLE_LENGTH
from studio.families.ace_step.tokens import LyricTokenizer, TagTokenizer, lines_with_languages
from studio.library.loras import lora_file
from studio.music.checkpoint_folder import CheckpointFolder
from studio.nn.checkpoint import load_module, read_tensor
from tests.families.ace_step.helpers import PACK, raw_run_arguments
from tests.support.checkpoint import noise
from tests.support.helpers import ACE_STEP, engine_for, error, finish
from tests.support.packs import PLACEMENTS
from tests.support.self_checks import (
    check_int8_as_at_full_size,
    has_integer_products,
    int8_as_at_full_size,
    on_each_kind_of_cpu,
)

pytestmark = pytest.mark.pack
arrays, cases, stage_cases = PACK.arrays, PACK.cases, PACK.stage_cases
PLAIN, WEAK = torch.tensor([1.0]), torch.tensor([ERG_DAMPING])


@pytest.fixture(scope="module")
def pack_models(pack_root):
    return pack_root(PACK)


@pytest.fixture(scope="module", params=PLACEMENTS, ids="-".join)
def loaded(request, pack_models, compiled):
    engine, device = request.param
    return AceStep(pack_models / ACE_STEP, engine_for(engine, "fp32", compiled, device))


@pytest.fixture
def model(loaded):
    loaded.use_lora(None, 1)
    return loaded


def context(stages, data, damping=PLAIN):
    return torch.cat([stages.tag_rows(data["text_hidden"]), stages.lyric_rows(data["lyric_ids"], damping)], 1)


def velocity(stages, latents, timestep, rows, damping=PLAIN):
    return stages.dit(latents, *stages.timesteps(timestep), damping, *stages.memory(rows))


@pytest.mark.parametrize("case", stage_cases("text_encoder"))
def test_tag_encoder(model, case):
    data = arrays(case)
    embeddings = read_tensor(model.stages.umt5.weights, "shared.weight", data["ids"][0].tolist())
    plain, damped = model.stages.tag_encoder(embeddings.expand(2, -1, -1), torch.cat([PLAIN, WEAK])).split(1)
    assert error(plain, data["hidden"]) < case["tolerance"]
    assert error(damped, data["hidden_erg"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("context"))
def test_context(model, case):
    data = arrays(case)
    if not data["lyric_mask"].any():
        assert error(model.stages.tag_rows(data["text_hidden"]), data["context_unmasked_rows"]) < case["tolerance"]
        return
    assert error(context(model.stages, data), data["context"]) < case["tolerance"]
    assert error(context(model.stages, data, WEAK), data["context_erg"]) < case["tolerance"]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", stage_cases("dit"))
def test_dit(model, case):
    data = arrays(case)
    for name, damping in [("velocity", PLAIN), ("velocity_erg", WEAK)]:
        for row, expected in enumerate(data.get(name, [])):
            rows = data["context"][row, data["context_mask"][row].bool()][None]  # we drop what the original masks
            ours = velocity(model.stages, data["latents"][row, None], data["timestep"][row, None], rows, damping)
            assert error(ours[0], expected) < case["tolerance"]


@pytest.mark.parametrize("case", cases("stages", lambda case: case["name"] == "dit"))
def test_the_dits_first_hidden_states_on_torch(pack_models, case):
    part, data = CheckpointFolder(pack_models / ACE_STEP / "ace_step_transformer", EXAMPLE_LENGTH), arrays(case)
    dit, timesteps, memory = (
        load_module(partial(network, part.config | {"num_layers": 1}), part.weights).float()
        for network in (Dit, TimestepEmbedding, CrossAttentionMemory)
    )
    seen = {}
    dit.transformer_blocks[0].register_forward_hook(lambda _, x, y: seen.update(patches=x[0], block_0=y))
    dit(data["latents"], *timesteps(data["timestep"]), PLAIN, *memory(data["context"]))
    assert max(error(seen[name], data[name]) for name in ("patches", "block_0")) < case["tolerance"]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", stage_cases("lora"))
def test_lora(model, pack_models, case):
    data = arrays(case)
    model.use_lora(str(lora_file(pack_models / case["options"]["lora"])), case["options"]["lora_weight"])
    rows = context(model.stages, data)
    assert error(rows, data["context"]) < case["tolerance"]
    assert error(velocity(model.stages, data["latents"], data["timestep"], rows), data["velocity"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("mel"))
def test_mel(model, case):
    data = arrays(case)
    assert error(log_mel(model.stages, data["audio"]), data["mel"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("dcae_encoder"))
def test_dcae_encoder(model, case):
    data = arrays(case)
    assert error(model.stages.encoder_global(model.stages.encoder_local(data["x"])), data["z"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("encode_audio"))
def test_encode_audio(model, case):
    source = read_audio(PACK.file(case["options"]["source"])).audio
    latents = finish(encode(model.stages, torch.tensor(source.samples), FrameLayout.whole(source.seconds).frames))
    assert error(latents, arrays(case)["latents"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("dcae_decoder"))
def test_dcae_decoder(model, case):
    data = arrays(case)
    assert error(model.stages.decoder_local(model.stages.decoder_global(data["z"])), data["x"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("vocoder"))
def test_vocoder(model, case):
    data = arrays(case)
    features = model.stages.vocoder_backbone(data["mel"])
    assert error(features, data["features"]) < case["tolerance"]
    assert error(model.stages.vocoder_head(features), data["audio"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("decode_audio"))
def test_decode_audio(model, case):
    data = arrays(case)
    features = finish(decode_global(model.stages, data["latents"]))
    assert error(finish(decode(model.stages, features)), data["audio"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("sample_"))
def test_final_latents(model, pack_models, case):
    latents = finish(model.compose(*raw_run_arguments(case, pack_models)))
    assert error(latents, arrays(case)["latents"]) < case["tolerance"]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", cases("requests"))
def test_whole_request(model, pack_models, case):
    *_, audio = model.run(*raw_run_arguments(case, pack_models))
    expected, rate = soundfile.read(PACK.file(case["expected"]), dtype="float32")
    assert audio.rate == rate
    assert error(audio.samples.T, expected) < case["tolerance"]


@pytest.mark.parametrize("case", cases("stages", lambda case: case["name"] in ("dit", "dit_long")))
@pytest.mark.slow
def test_openvino_int8_stays_near_float32(pack_models, compiled, case, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_VNNI", "1")  # the other path has its test below, and this one is converted once
    stages, data = AceStep(pack_models / ACE_STEP, engine_for("openvino", "int8", compiled)).stages, arrays(case)
    distance = error(velocity(stages, data["latents"], data["timestep"], data["context"]), data["velocity"])
    print(f"int8 against float32: {distance:.2e}")
    assert 1e-4 < distance < 5e-2


@pytest.mark.parametrize("case", stage_cases("apg"))
def test_apg(case):
    data, apg = arrays(case), guidance.AdaptiveProjectedGuidance()
    ours = torch.stack([apg(c, u, 15) for c, u in zip(data["cond"], data["uncond"], strict=True)])
    assert error(ours, data["guided"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("schedules"))
def test_schedules(case):
    data, heun_calls = arrays(case), []
    list(heun(lambda x, sigma: heun_calls.append(sigma) or x, torch.ones(1), schedule.noise_levels(5), 0))
    ours = {"euler_60": schedule.noise_levels(60)[:-1], "euler_1": schedule.noise_levels(1)[:-1], "heun_5": heun_calls}
    restyling = TASKS["audio2audio"](source="any", strength=0.3, steps=20)
    ours["audio2audio"] = restyling.noise_levels()[:-1]
    assert restyling.added_noise() == pytest.approx(data["audio2audio_noise_mix"].item(), rel=case["tolerance"])
    for name, sigmas in ours.items():
        assert error(1000 * torch.tensor(sigmas), data[name]) < case["tolerance"]


@pytest.fixture(scope="module")
def lyrics(pack_models):
    return LyricTokenizer(pack_models / ACE_STEP / "lyric_tokenizer" / "vocab.json")


def text_cases(kind):
    return cases("text", lambda case: case["kind"] == kind and not case.get("advisory"))


@pytest.mark.parametrize("case", text_cases("line"))
def test_line(lyrics, case):
    text, language = case["input"]["text"], case["input"]["language"]
    assert normalise(text, language) == case["expected"]["normalized"]
    assert lyrics.line_ids(text, language) == case["expected"]["ids"]


@pytest.mark.parametrize("case", text_cases("lyrics"))
def test_lyrics(lyrics, case):
    text = case["input"]["lyrics"]
    detected = [language if line else None for line, language in lines_with_languages(text, "auto")]
    assert detected == case["input"]["line_languages"]
    assert lyrics.ids(text) == case["expected"]["ids"]


@pytest.mark.parametrize("case", text_cases("tags"))
def test_tags(pack_models, case):
    tokenizer = TagTokenizer(pack_models / ACE_STEP / "umt5-base" / "tokenizer.json")
    assert tokenizer.ids(case["input"]["tags"]) == case["expected"]["ids"]


@on_each_kind_of_cpu
@pytest.mark.slow
def test_int8_passes_its_self_check_on_the_paths_of_full_size_weights(pack_models, compiled, is_recent):
    distances = check_int8_as_at_full_size(pack_models, "ace-step", compiled, is_recent)
    assert distances["dit"] > 1e-4
    assert has_integer_products(compiled, "dit", is_recent)


@pytest.mark.slow
@pytest.mark.parametrize("case", cases("stages", lambda case: case["name"] == "dit"))
def test_the_dit_at_bf16_holds_to_the_end_of_the_longest_song(pack_models, compiled, case):
    data = arrays(case)
    latents, timestep = noise("latents", (1, *data["latents"].shape[1:3], 2584)), data["timestep"][:1]
    exact = AceStep(pack_models / ACE_STEP, engine_for("torch", "fp32", compiled)).stages
    inputs = (latents, *exact.timesteps(timestep), PLAIN, *exact.memory(data["context"][:1]))
    with int8_as_at_full_size(compiled, is_recent=True) as new_engine:
        ours = AceStep(pack_models / ACE_STEP, new_engine()).stages.dit(*inputs)
    assert error(ours[..., -200:], exact.dit(*inputs)[..., -200:]) < 5e-2
