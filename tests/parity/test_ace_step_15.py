"""These tests compare ACE-Step 1.5 with the original's recorded outputs, on each engine at float32."""

import json
from functools import partial

import pytest
import soundfile
import torch

from studio.audio.decoding import read_audio
from studio.audio.splicing import crossfade_edges, linear_ramps
from studio.families.ace_step_15 import codec, dit, prompts, sampling
from studio.families.ace_step_15.encoders import dequantise, quantise
from studio.families.ace_step_15.options import CODE_COUNT
from studio.families.ace_step_15.pipeline import AceStep15
from studio.families.ace_step_15.stages import EXAMPLE_LENGTH, TEXT_FOLDER
from studio.library.loras import lora_file
from studio.music.checkpoint_folder import CheckpointFolder
from studio.nn.checkpoint import load_module, read_tensor
from tests.families.ace_step_15.helpers import MODEL, PACK, REPOSITORY, join_audio, request_of
from tests.support.checkpoint import noise
from tests.support.helpers import engine_for, error, finish, results, tonewright
from tests.support.packs import PLACEMENTS
from tests.support.self_checks import check_int8_as_at_full_size, has_integer_products, int8_as_at_full_size

pytestmark = pytest.mark.pack
arrays, cases, stage_cases = PACK.arrays, PACK.cases, PACK.stage_cases
FIRST_CODE_ID = 151_669
ORIGINAL_RAMP_S = 0.025


@pytest.fixture(scope="module")
def pack_models(pack_root):
    return pack_root(PACK)


@pytest.fixture(params=PLACEMENTS, ids="-".join)
def model(request, pack_models, load_once):
    loaded = load_once(AceStep15, pack_models / REPOSITORY, *request.param)
    loaded.use_lora(None, 1)
    return loaded


@pytest.mark.parametrize("case", stage_cases("text_encoder"))
def test_text_encoder(model, case):
    data = arrays(case)
    embeddings = model.stages.embed(data["ids"][0].tolist())
    assert error(embeddings, data.get("embeddings", embeddings)) < case["tolerance"]
    assert error(model.stages.text_encoder(embeddings), data["hidden"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("condition_encoder"))
def test_condition_encoder(model, case):
    data, stages = arrays(case), model.stages
    lyrics = stages.lyric_encoder(data["lyric_embeddings"])
    timbre = stages.timbre_encoder(data["reference_latents"])
    context = torch.cat([lyrics, timbre, stages.text_projector(data["text_hidden"])], 1)
    assert error(context, data["context"]) < case["tolerance"]
    assert error(timbre[0], data["context"][:, lyrics.shape[1]]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("timbre_silence"))
def test_timbre_of_silence(model, case):
    assert error(model.conditioner.timbre_row(None)[0], arrays(case)["timbre"]) < case["tolerance"]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", stage_cases("dit"))
def test_dit(model, pack_models, case):
    data, stages = arrays(case), model.stages
    if options := case.get("options"):
        model.use_lora(str(lora_file(pack_models / options["lora"])), options["lora_weight"])
    for row, expected in enumerate(data["velocity"]):
        latents, level, source, mask, context = (data[name][row, None] for name in case["inputs"])
        frames = torch.cat([source, mask, latents], 2)
        frames = torch.nn.functional.pad(frames, (0, 0, 0, frames.shape[1] % 2))
        velocity, _ = stages.dit(frames, *stages.timesteps(level), *stages.memory(context))
        assert error(velocity[0, : len(expected)], expected) < case["tolerance"]


@pytest.mark.parametrize("case", cases("stages", lambda case: "block_0" in case["outputs"]))
def test_the_dits_first_hidden_states_on_torch(pack_models, case):
    part = CheckpointFolder(pack_models / REPOSITORY / "acestep-v15-turbo", EXAMPLE_LENGTH, "model.safetensors")
    data = arrays(case)
    network, timesteps, memory = (
        load_module(partial(module, part.config | {"num_hidden_layers": 3}), part.weights, "decoder.").float()
        for module in (dit.Dit, dit.Timesteps, dit.Memory)
    )
    seen = {}
    network.layers[0].register_forward_hook(lambda _, x, y: seen.update(patches=x[0], block_0=y[0]))
    frames = torch.nn.functional.pad(torch.cat([data["source"], data["mask"], data["latents"]], 2), (0, 0, 0, 1))
    network(frames, *timesteps(data["timestep"]), *memory(data["context"]))
    assert max(error(seen[name], data[name]) for name in ("patches", "block_0")) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("tokenizer"))
def test_tokenizer(model, case):
    data, stages = arrays(case), model.stages
    codes = codec.tokenize(stages, data["latents"])
    assert codes.tolist() == data["codes"][0].tolist()
    if "projected" in data:
        levels = stages.transformer.config["fsq_input_levels"]
        groups = torch.cat([data["latents"], stages.silence(2)], 1).reshape(-1, stages.group, stages.channels)
        assert error(stages.tokenizer(groups), data["projected"][0]) < case["tolerance"]
        assert torch.equal(quantise(data["projected"][0], levels), codes)
        weight, bias = (
            read_tensor(stages.transformer.weights, f"tokenizer.quantizer.project_out.{name}")
            for name in ("weight", "bias")
        )
        assert error(dequantise(codes, levels) @ weight.T + bias, data["quantized"][0]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("detokenizer"))
def test_detokenizer(model, case):
    data = arrays(case)
    assert error(codec.detokenize(model.stages, data["codes"][0].long()), data["latents"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("vae_encoder"))
def test_vae_encoder(model, case):
    data = arrays(case)
    samples = data["audio"][0] if "audio" in data else read_audio(PACK.file(case["options"]["source"])).audio.samples
    chunks = [chunk for chunk, _ in codec.encode(model.stages, torch.as_tensor(samples))]
    mean, deviation = codec.split_posterior(torch.cat(chunks, 2))
    assert error(mean, data["mean"]) < case["tolerance"]
    assert error(deviation, data["std"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("vae_decoder"))
def test_vae_decoder(model, case):
    data = arrays(case)
    audio = torch.cat(list(codec.decode(model.stages, data["latents"].transpose(1, 2))), 1)
    assert error(audio, data["audio"][0]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("reference_latents"))
def test_reference_latents(model, case):
    reference = read_audio(PACK.file(case["options"]["reference"])).audio
    latents = finish(model.encode_reference(reference, case["options"]["seed"]))
    assert error(latents[:, ::5], arrays(case)["every_fifth"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("wavelet_correction"))
def test_wavelet_correction(case):
    data = arrays(case)
    corrected = sampling.correct_wavelets(data["latents"], data["clean"], data["timestep"].item())
    assert error(corrected, data["corrected"]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("splice"))
def test_splice(case):
    """The original's ramps lie outside its span and ours inside, so ours is given a span that includes them."""
    data, rate = arrays(case), 4800
    fade = int(ORIGINAL_RAMP_S * rate)
    first, last = int(case["options"]["start"] * rate) - fade, int(case["options"]["end"] * rate) + fade
    song = data["source"][0].numpy()
    song[:, first:last] = crossfade_edges(song, data["generated"][0, :, first:last].numpy(), first, fade, linear_ramps)
    assert error(song, data["audio"][0]) < case["tolerance"]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", stage_cases("planner"))
def test_planner(model, case):
    data, planner = arrays(case), model.planner
    expected = data["logits"][0]
    context = planner.decoder.open(1, 64)
    pieces = planner.embed(data["ids"][0].tolist())[None].tensor_split(list(range(1 - len(expected), 0)), 1)
    hidden = torch.cat([context(piece)[:, -1].clone() for piece in pieces])
    assert error(hidden @ planner.embed(data["columns"].tolist()).T, expected) < case["tolerance"]
    codes = data["columns"] - FIRST_CODE_ID
    is_code = (codes >= 0) & (codes < CODE_COUNT)
    assert error(planner.code_head(hidden[-1:])[0, codes[is_code]], expected[-1, is_code]) < case["tolerance"]


@pytest.mark.parametrize("case", stage_cases("sample_"))
def test_final_latents(model, pack_models, case, monkeypatch):
    if not case.get("wavelet_correction", True):
        monkeypatch.setattr(sampling, "correct_wavelets", lambda x, clean, level: x)
    latents = finish(model.compose(*request_of(case, pack_models)))
    assert error(latents, arrays(case)["latents"]) < case["tolerance"]


def distance_from_original(samples, rate, case):
    expected, expected_rate = soundfile.read(PACK.file(case["expected"]), dtype="float32")
    assert rate == expected_rate
    return error(samples, expected)


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", cases("requests"))
def test_whole_request(model, pack_models, case):
    audio = join_audio(model.run(*request_of(case, pack_models)))
    assert distance_from_original(audio.samples.T, audio.rate, case) < case["tolerance"]


@pytest.mark.parametrize("engine", ["torch", "openvino"])
def test_the_command_line_reproduces_every_request(pack_models, home, tmp_path, monkeypatch, engine):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(pack_models))
    requests = [param.values[0] for param in cases("requests")]
    if not requests:
        pytest.skip("this pack has no requests")
    for case in requests:
        files = {
            name: str(PACK.file(file)) for name, file in case["options"].items() if name in ("source", "reference")
        }
        recipe = {"task": case["task"], "model": case["model"], "options": case["options"] | files}
        (tmp_path / f"{case['name']}.json").write_text(json.dumps(recipe), encoding="utf-8")
    recipes = [tmp_path / f"{case['name']}.json" for case in requests]
    plan = ["--engine", engine, "--precision", "fp32", "--device", "cpu"]
    results(tonewright("render", *recipes, "--raw", *plan, "--json", "-o", tmp_path / "out"))
    for case in requests:
        samples, rate = soundfile.read(tmp_path / "out" / f"{case['name']}.wav", dtype="float32")
        assert distance_from_original(samples, rate, case) < case["tolerance"], case["name"]


@pytest.mark.parametrize("case", cases("text"))
def test_prompts(pack_models, case):
    options, *_ = request_of(case["input"], pack_models)
    instructions = {"music": prompts.FROM_SILENCE, "cover": prompts.FROM_OUTLINE}
    instruction = instructions.get(case["input"]["task"], prompts.FROM_GAP)
    if "codes" in case["input"]["options"]:
        instruction = prompts.FROM_OUTLINE
    song = prompts.Song.from_options(options, raw=True)
    tokenizer = prompts.PromptTokenizer(pack_models / REPOSITORY / TEXT_FOLDER / "tokenizer.json")
    ours = {
        "text": song.text_prompt(instruction),
        "lyrics": song.lyric_prompt(),
        "text_ids": tokenizer.text_ids(song, instruction),
        "lyric_ids": tokenizer.lyric_ids(song),
    }
    if case["input"]["task"] == "cover":
        second = tokenizer.text_ids(song, prompts.FROM_SILENCE)
        ours["second_text_ids"] = tokenizer.fit_length(second, len(ours["text_ids"]))
    assert ours == case["expected"]


@pytest.mark.slow
def test_int8_passes_a_self_check_that_reaches_every_stage(pack_models, compiled):
    distances = check_int8_as_at_full_size(pack_models, MODEL, compiled, is_recent=True)
    assert len(distances) == 12
    assert distances["dit"] > 1e-4
    assert has_integer_products(compiled, "dit", is_recent=True)


@pytest.mark.slow
@pytest.mark.parametrize("case", cases("stages", lambda case: "block_0" in case["outputs"]))
def test_the_dit_at_bf16_holds_late_in_a_song_with_a_lora(pack_models, compiled, case):
    data, lora = arrays(case), str(lora_file(pack_models / "example" / "ace-step-1.5-LoRA"))
    frames = noise("frames", (1, 4500, 3 * data["latents"].shape[2]))
    exact = AceStep15(pack_models / REPOSITORY, engine_for("torch", "fp32", compiled))
    exact.use_lora(lora, 1)
    inputs = (frames, *exact.stages.timesteps(data["timestep"]), *exact.stages.memory(data["context"]))
    with int8_as_at_full_size(compiled, is_recent=True) as new_engine:
        lowered = AceStep15(pack_models / REPOSITORY, new_engine())
        lowered.use_lora(lora, 1)
        velocity, queries = lowered.stages.dit(*inputs)
    exact_velocity, exact_queries = exact.stages.dit(*inputs)
    assert error(velocity[:, -200:], exact_velocity[:, -200:]) < 5e-2
    assert error(queries, exact_queries) < 5e-2
