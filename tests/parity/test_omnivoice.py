"""The networks and whole requests, against what the original computed."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors import safe_open

from studio.core.clips import ReferenceClips
from studio.core.events import Audio
from studio.families.omnivoice import postprocessing, reference, silence, stages
from studio.families.omnivoice.length import SAMPLE_RATE, seconds_to_frames
from studio.families.omnivoice.lines import TimedLine
from studio.families.omnivoice.predictor import MAX_GPU_POSITIONS, CodePredictor, InputSequence
from studio.families.omnivoice.reference import EncodedReference
from studio.families.omnivoice.unmasking import guided_log_probs, unmask
from studio.nn.checkpoint import read_tensor
from tests.families.omnivoice.conftest import folder, loaded, model, placed  # noqa: F401
from tests.families.omnivoice.helpers import PACK, read_recording, render_case, speak_options
from tests.support.helpers import ROOT, engine_for, error, finish
from tests.support.self_checks import check_int8_as_at_full_size, has_integer_products, on_each_kind_of_cpu

pytestmark = pytest.mark.pack


def embeddings(predictor, ids, is_audio):
    return predictor.prefix(ids[0, ~is_audio].tolist(), ids[:, is_audio])


def all_logits(predictor, sequences):
    """[positions, codebooks * vocabulary], sequence after sequence."""
    return (
        torch.cat(list(predictor.logits([InputSequence(x, len(x)) for x in sequences])), 1).transpose(0, 1).flatten(1)
    )


def through_heads(folder, hidden):
    """The stage ends with its heads. They are far more than the hidden state is wide, so they lose none of it."""
    return hidden @ read_tensor(folder / stages.WEIGHTS, "audio_heads.weight").T


def watched(module, *paths):
    """Collects each named part's first input and its output."""
    seen = {}
    for path in paths:
        module.get_submodule(path).register_forward_hook(lambda _, x, y, path=path: seen.update({path: (x[0], y)}))
    return seen


def pcm(arrays):
    return arrays["pcm16"].numpy().astype(np.float32) / 2**15


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", PACK.stage_cases("backbone_cond", "backbone_uncond"))
def test_backbone(placed, folder, case):
    arrays, predictor = PACK.arrays(case), placed.predictor
    x = embeddings(predictor, arrays["input_ids"], arrays["audio_mask"])
    assert error(x, arrays["embeddings"]) < case["tolerance"]
    assert error(all_logits(predictor, [x]), through_heads(folder, arrays["hidden"])) < case["tolerance"]
    assert error(next(predictor.logits([InputSequence(x, 3)])), arrays["logits_last"]) < case["tolerance"]


@pytest.mark.parametrize("case", PACK.stage_cases("backbone_cond", "backbone_uncond"))
def test_inside_the_backbone(folder, case):
    arrays, module = PACK.arrays(case), stages.backbone(folder).module()
    seen, positions = watched(module, "llm.layers.0", "llm.norm"), torch.arange(len(arrays["embeddings"]))
    module(arrays["embeddings"], positions, positions * 0, positions)
    assert error(seen["llm.layers.0"][1][0], arrays["layer0"]) < case["tolerance"]
    assert error(seen["llm.norm"][1][0], arrays["hidden"]) < case["tolerance"]


@pytest.mark.parametrize("case", PACK.stage_cases("backbone_long"))
def test_backbone_on_a_long_input(placed, folder, case):
    arrays = PACK.arrays(case)
    logits = all_logits(placed.predictor, [embeddings(placed.predictor, arrays["input_ids"], arrays["audio_mask"])])
    assert error(logits[::16], through_heads(folder, arrays["hidden_every_16th"])) < case["tolerance"]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("positions_per_call", [0, 30, MAX_GPU_POSITIONS])
@pytest.mark.parametrize("case", PACK.stage_cases("backbone_ragged"))
def test_sequences_in_one_call_keep_apart(placed, folder, case, positions_per_call, monkeypatch):
    monkeypatch.setattr(placed.predictor, "positions_per_call", positions_per_call)
    arrays = PACK.arrays(case)
    rows = zip(arrays["input_ids"], arrays["audio_mask"], arrays["lengths"], strict=True)
    sequences = [embeddings(placed.predictor, ids[:, :length], is_audio[:length]) for ids, is_audio, length in rows]
    expected = through_heads(folder, arrays["hidden_packed"])
    assert error(all_logits(placed.predictor, sequences), expected) < case["tolerance"]


@pytest.mark.slow
def test_int8_stays_near_float32(folder, converted, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_VNNI", "1")  # the other path has its test below, and this one is converted once
    predictor = CodePredictor(folder, engine_for("openvino", "int8", converted))
    for case in (parameter.values[0] for parameter in PACK.stage_cases("backbone_cond", "backbone_uncond")):
        arrays = PACK.arrays(case)
        assert (
            1e-4 < error(all_logits(predictor, [arrays["embeddings"]]), through_heads(folder, arrays["hidden"])) < 0.06
        )


@pytest.mark.parametrize("case", PACK.stage_cases("score"))
def test_guidance(case):
    arrays = PACK.arrays(case)
    confidence, codes = guided_log_probs(
        arrays["cond_logits"], arrays["uncond_logits"], float(arrays["guidance_scale"]), 1024
    ).max(-1)
    assert torch.equal(codes, arrays["tokens"])
    assert error(confidence, arrays["confidence"]) < case["tolerance"]


@pytest.mark.parametrize("case", PACK.stage_cases("unmask"))
def test_lines_filled_side_by_side(placed, case, monkeypatch):
    monkeypatch.setattr(placed.predictor, "positions_per_call", MAX_GPU_POSITIONS)
    with np.load(PACK.file(case["file"])) as arrays:
        options, items = speak_options(steps=7, position_temperature=0), range(len(arrays["texts"]))
        voices = [
            EncodedReference(torch.from_numpy(arrays[f"ref_codes_{i}"]), str(arrays["ref_texts"][i])) for i in items
        ]
        lines = [TimedLine(str(arrays["texts"][i]), seconds_to_frames(arrays["durations"][i]), None) for i in items]
        grids = [placed.make_grid(line, voice, options) for line, voice in zip(lines, voices, strict=True)]
        finish(unmask(placed.predictor, grids, torch.Generator()))
        assert [grid.codes.tolist() for grid in grids] == [arrays[f"codes_{i}"].tolist() for i in items]


@pytest.mark.parametrize("case", PACK.stage_cases("codec_decode"))
def test_codec_decoder(placed, case):
    arrays = PACK.arrays(case)
    assert error(np.concatenate(list(placed.codec.decode(arrays["codes"]))), arrays["audio"]) < case["tolerance"]


@pytest.mark.parametrize("case", PACK.stage_cases("codec_encode"))
def test_codec_encoder(placed, case):
    arrays = PACK.arrays(case)
    assert torch.equal(placed.codec.encode(arrays["audio"].numpy()), arrays["codes"])


@pytest.mark.parametrize("case", PACK.stage_cases("codec_decode"))
def test_inside_the_codec_decoder(folder, case):
    arrays, module = PACK.arrays(case), stages.codec_decoder(folder).module()
    seen = watched(module, "fc2")
    module(arrays["codes"])
    assert error(seen["fc2"][1].T, arrays["latent"]) < case["tolerance"]


@pytest.mark.parametrize("case", PACK.stage_cases("codec_encode"))
def test_inside_the_codec_encoder(folder, case):
    arrays, module = PACK.arrays(case), stages.codec_encoder(folder).module()
    seen = watched(module, "encoder_semantic", "acoustic_encoder", "fc")
    module(arrays["audio"], arrays["audio_16k"])
    ours = dict(zip(("hubert_mean", "semantic"), seen["encoder_semantic"], strict=True))
    ours |= {"acoustic": seen["acoustic_encoder"][1], "latent": seen["fc"][1].transpose(1, 2)}
    for name, value in ours.items():
        assert error(value[0], arrays[name]) < case["tolerance"], name


def test_every_published_tensor_is_loaded_or_known_to_be_idle(folder):
    def unloaded(part, *specs):
        with safe_open(part / stages.WEIGHTS, "pt") as file:
            return set(file.keys()) - {name for spec in specs for name in spec(folder).module().state_dict()}

    read_by_rows = {"llm.embed_tokens.weight", "audio_embeddings.weight", "codebook_layer_offsets"}
    assert unloaded(folder, stages.backbone) == read_by_rows
    for_training = unloaded(folder / stages.CODEC, stages.codec_decoder, stages.codec_encoder)
    assert {name.split(".")[0] for name in for_training} == {"decoder_semantic", "fc1"}


@pytest.mark.parametrize("case", PACK.stage_cases("voice_prompt"))
def test_a_quiet_recording(placed, case):
    arrays = PACK.arrays(case)
    clips = ReferenceClips({"clip": Audio(arrays["audio"].numpy()[None], SAMPLE_RATE)})
    voice, rms = placed.encode_reference(speak_options(preprocess=False), clips, "clip", raw=True)
    assert torch.equal(voice.codes, arrays["codes"])
    assert rms == pytest.approx(float(arrays["rms"]), rel=case["tolerance"])


@pytest.mark.parametrize("case", PACK.stage_cases("reference_silence"))
def test_a_recordings_silences(case):
    arrays = PACK.arrays(case)
    ours = silence.trim(pcm(arrays), reference.PAUSE_MS, reference.LEAD_MS, reference.TRAIL_MS)
    assert error(ours, arrays["audio"]) < case["tolerance"]


@pytest.mark.parametrize("case", PACK.stage_cases("trim_long_reference"))
def test_a_long_recordings_head(case):
    arrays = PACK.arrays(case)
    assert len(silence.cut_at_pause(pcm(arrays))) == arrays["samples_kept"]


@pytest.mark.parametrize("case", PACK.stage_cases("finish"))
def test_finishing(case):
    with np.load(PACK.file(case["file"])) as file:
        given = {name: file[name].item() for name in case["inputs"] if name != "pcm16"}
    arrays, rms = PACK.arrays(case), given.pop("ref_rms", None)
    assert (
        error(postprocessing.postprocess_raw(pcm(arrays), rms, speak_options(**given)), arrays["audio"])
        < case["tolerance"]
    )


@pytest.mark.parametrize("case", PACK.stage_cases("join_chunks"))
def test_joining(case):
    arrays = PACK.arrays(case)
    ours = postprocessing.join_chunks([arrays[name].numpy() for name in case["inputs"]])
    assert error(ours, arrays["audio"]) < case["tolerance"]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", PACK.cases("requests"))
def test_request(placed, case):
    assert error(render_case(placed, case), read_recording(case["expected"]).samples) < case["tolerance"]


@pytest.mark.parametrize("case", PACK.cases("requests", lambda case: case["name"].startswith(("chunked", "seeded"))))
def test_request_packed_as_for_a_gpu(placed, case, monkeypatch):
    monkeypatch.setattr(placed.predictor, "positions_per_call", MAX_GPU_POSITIONS)
    assert error(render_case(placed, case), read_recording(case["expected"]).samples) < case["tolerance"]


WARM_START = """
import json, pathlib, sys
from studio.families.omnivoice.pipeline import load
from tests.support.helpers import engine_for, error
from tests.families.omnivoice.helpers import read_recording, render_case

folder, cache, case = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), json.loads(sys.argv[3])
engine = engine_for("openvino", "fp32", cache)
assert error(render_case(load(folder, engine), case), read_recording(case["expected"]).samples) < case["tolerance"]
assert engine.compile_s == 0 and "transformers" not in sys.modules
"""


@pytest.mark.parametrize("case", PACK.cases("requests", lambda case: case["name"] == "chunked_clone_seeded"))
@pytest.mark.slow
def test_a_warm_start_gives_the_same_without_transformers(loaded, folder, converted, case):
    render_case(loaded("openvino", "cpu"), case)
    command = [sys.executable, "-c", WARM_START, folder, converted / folder.name, json.dumps(case)]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


@on_each_kind_of_cpu
@pytest.mark.slow
def test_int8_passes_its_self_check_on_the_paths_of_full_size_weights(folder, converted, is_recent):
    distances = check_int8_as_at_full_size(folder.parents[1], "omnivoice", converted, is_recent)
    assert distances["backbone"] > 1e-4
    assert has_integer_products(converted, "backbone", is_recent)
