"""The networks, the prompt and whole requests, against what the original computed."""

import json
import re
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from safetensors import safe_open

from studio.core.events import Audio
from studio.families.moss_realtime import prompt, sampling
from studio.families.moss_realtime.generation import Utterance, generate
from studio.families.moss_realtime.options import SpeakOptions
from studio.families.moss_realtime.shared_parts import SharedParts
from studio.families.moss_realtime.turn_text import TurnText
from tests.families.moss_realtime.conftest import encodings, folder, loaded, model, placed  # noqa: F401
from tests.families.moss_realtime.helpers import (
    FRAME_SAMPLES,
    PACK,
    joined_audio,
    read_recording,
    reference_clips,
    speak_options,
)
from tests.support.helpers import error, finish, results, tonewright
from tests.support.self_checks import check_int8_as_at_full_size

pytestmark = pytest.mark.pack
SIDES = "encoder", "decoder"


def named(group, *names):
    return PACK.cases(group, lambda case: case["name"] in names)


def text_cases(kind):
    return PACK.cases("text", lambda case: case["input"]["kind"] == kind)


def settings(case):
    with np.load(PACK.file(case["file"])) as file:
        return speak_options().model_copy(
            update={name: file[name].item() for name in case["inputs"] if not file[name].ndim}
        )


def generated(parts, options, prompts, texts):
    utterances = [Utterance(options, torch.Generator().manual_seed(options.seed), deque(ids.tolist())) for ids in texts]
    finish(generate(parts.model, parts.model.backbone.open(len(prompts), 256), prompts, utterances))
    return [utterance.frames for utterance in utterances]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", named("stages", "backbone"))
def test_backbone(placed, case):
    arrays, model = PACK.arrays(case), placed.parts.model
    context, prefill = model.backbone.open(1, 256), int(arrays["prefill"])
    passes = [arrays["rows"][:prefill], *arrays["rows"][prefill:].split(1)]
    hidden = torch.cat([model.read(context, rows[None])[0] for rows in passes])
    assert error(hidden, arrays["hidden"]) < case["tolerance"]


@pytest.mark.parametrize("case", named("stages", "backbone_warm_cache"))
def test_backbone_on_a_cached_prefix(placed, case):
    arrays = PACK.arrays(case)
    context = finish(placed.parts.voices.open_context(arrays["cached_rows"]))
    assert error(placed.parts.model.read(context, arrays["rows"][None])[0], arrays["hidden"]) < case["tolerance"]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", named("stages", "backbone_ragged_batch"))
def test_backbone_on_a_ragged_batch(placed, case):
    arrays, model = PACK.arrays(case), placed.parts.model
    hidden = model.read(model.backbone.open(3, 256), arrays["rows"], arrays["mask"].bool())
    assert error(hidden[:, -1], arrays["hidden"]) < case["tolerance"]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", named("stages", "local"))
def test_local_transformer(placed, case):
    arrays, seen = PACK.arrays(case), []

    def greedy(logits, _codebook):
        seen.append(logits)
        return logits.argmax(-1)

    assert torch.equal(placed.parts.model.frame(arrays["hidden"], greedy), arrays["codes"])
    assert error(torch.stack(seen, 1), arrays["logits"]) < case["tolerance"]


@pytest.mark.parametrize("case", PACK.stage_cases("sampling"))
def test_sampling(case):
    arrays, options = PACK.arrays(case), settings(case)
    penalised = sampling.penalise_repeats(arrays["logits"], arrays["history"], options)
    probabilities = sampling.probabilities(penalised, options)
    assert error(penalised, arrays["penalised"]) < case["tolerance"]
    assert torch.equal(probabilities > 0, arrays["kept"].bool())
    assert error(probabilities, arrays["probs"]) < case["tolerance"]
    drawn = sampling.sample_code(
        arrays["logits"], arrays["history"], options, torch.Generator().manual_seed(options.seed)
    )
    assert torch.equal(drawn, arrays["drawn"])


@pytest.mark.parametrize("case", named("stages", "generate_ragged_batch"))
def test_a_batch_whose_requests_end_at_different_frames(placed, case):
    arrays = PACK.arrays(case)
    prompts, texts, codes = ([arrays[f"{name}_{i}"] for i in range(3)] for name in ("prompt", "text_ids", "codes"))
    ours = generated(placed.parts, speak_options(temperature=0), prompts, texts)
    assert [frames.tolist() for frames in ours] == [frames.tolist() for frames in codes]


@pytest.mark.parametrize("case", named("stages", "ids_out_of_range"))
def test_no_id_is_drawn_that_has_no_sound(placed, case):
    arrays = PACK.arrays(case)
    (frames,) = generated(placed.parts, settings(case), [arrays["prompt"]], [arrays["text_ids"]])
    assert arrays["original_codes"].max() >= prompt.PAD > frames.max()
    samples = placed.parts.codec.open_decoder()(frames).samples
    assert samples.shape == (1, 5 * FRAME_SAMPLES)
    assert np.isfinite(samples).all()


@pytest.mark.parametrize("case", PACK.stage_cases("codec_encode"))
def test_codec_encoder(placed, case):
    arrays, codec = PACK.arrays(case), placed.parts.codec
    latent = finish(codec.latent(Audio(arrays["audio"].numpy()[None], codec.rate)))
    assert error(latent, arrays["latent"]) < case["tolerance"]
    if "codes" in case["outputs"]:
        assert torch.equal(codec.quantiser.codes(latent), arrays["codes"])


@pytest.mark.parametrize("case", named("stages", "codec_encode_quiet"))
def test_codec_encoder_a_layer_at_a_time(model, case, monkeypatch):
    monkeypatch.setattr("studio.families.moss_realtime.codec.ENCODING_LAYERS", 1)
    assert len(list(model.parts.codec._encoder_specs())) > 4
    test_codec_encoder(model, case)


@pytest.mark.parametrize("frames_a_call", [1, 6, 100, 160])
@pytest.mark.parametrize("case", PACK.stage_cases("codec_decode"))
def test_codec_decoder_in_any_pieces(placed, case, frames_a_call):
    arrays, play = PACK.arrays(case), placed.parts.codec.open_decoder()
    assert error(joined_audio(map(play, arrays["codes"].split(frames_a_call))), arrays["audio"]) < case["tolerance"]


@pytest.mark.parametrize("case", text_cases("prompt"))
def test_prompt(model, case):
    prompter, codes = model.parts.prompter, case["input"]["ref_codes"]
    utterance = Utterance(speak_options(), torch.Generator(), deque(prompter.ids(case["input"]["text"])))
    rows = [prompter.prefix(codes and torch.tensor(codes)), prompter.answer(first=True), utterance.lead_in()]
    assert {"rows": torch.cat(rows).tolist(), "later_ids": list(utterance.text)} == case["expected"]


@pytest.mark.parametrize("case", text_cases("user_turn"))
def test_a_users_turn(model, case):
    rows = model.parts.prompter.user_turn(case["input"]["text"], torch.tensor(case["input"]["codes"]))
    assert rows.tolist() == case["expected"]["rows"]


@pytest.mark.parametrize("case", text_cases("tokens"))
def test_tokens(model, case):
    text, prompter = case["input"]["text"], model.parts.prompter
    assert prompter.ids(text, controls=True) == case["expected"]["ids"]
    assert (prompter.ids(text) == case["expected"]["ids"]) == ("<|" not in text)


@pytest.mark.parametrize("case", text_cases("pieces"))
def test_text_in_pieces(model, case):
    turn_text = TurnText(model.parts.prompter)
    for piece in case["input"]["pieces"]:
        turn_text.add(piece, closes=False)
    turn_text.add("", closes=True)
    assert [list(line.ids) for line in turn_text.lines] == [case["expected"]["ids"]]


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", PACK.cases("requests"))
def test_request(placed, case, encodings):
    options = SpeakOptions.parse(case["options"])
    ours = joined_audio(placed.run(options, reference_clips(options, encodings), raw=True))
    assert error(ours, read_recording(case["expected"]).samples[0]) < case["tolerance"]


@pytest.mark.parametrize("case", named("requests", "second_turn"))
def test_the_command_reproduces_a_request(folder, case, home, tmp_path, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(folder.parents[1]))
    for name in SpeakOptions.parse(case["options"]).clip_names():
        (tmp_path / name).write_bytes(PACK.file(name).read_bytes())
    (recipe := tmp_path / "recipe.json").write_text(
        json.dumps({key: case[key] for key in ("task", "model", "options")})
    )
    flags = "--raw", "--engine", "torch", "--precision", "fp32", "--json"
    (take,) = results(tonewright("render", recipe, *flags, "-o", tmp_path / "out.wav"))
    assert error(soundfile.read(take["path"])[0], read_recording(case["expected"]).samples[0]) < case["tolerance"]


def test_every_published_tensor_is_loaded_or_known_to_be_idle(folder):
    specs = []
    engine = SimpleNamespace(decoder=specs.append)
    parts = SharedParts(folder, engine)
    specs += [spec for spec, _ in parts.codec._encoder_specs()]
    loaded = [(spec.name.partition("_from")[0], set(spec.module().state_dict())) for spec in specs]
    loaded.append(("", set(parts.codec.quantiser.state_dict())))
    prefixes = {"backbone": "language_model.", "local_transformer": "local_transformer.", "": "quantizer."}
    prefixes |= {f"codec_{side}_{n + 1}": f"{side}.{2 * n + (side == 'encoder')}." for side in SIDES for n in range(4)}
    published = set()
    for path in folder.parent.glob("MOSS-*/*.safetensors"):
        with safe_open(path, "pt") as file:
            published |= {re.sub(r"parametrizations\.weight\.original.", "weight", name) for name in file.offset_keys()}
    left = published - {prefixes[stage] + name for stage, names in loaded for name in names}
    tables = r"(local_transformer\.(model\.embed_tokens|local_lm_heads)|embed_tokens)\.\d+\.weight"
    idle = r"language_model\.embed_tokens\.weight|quantizer\.quantizers\.(1[6-9]|[23]\d)\..*"
    assert sum(bool(re.fullmatch(tables, name)) for name in left) == 17 + 15 + 16
    assert not [name for name in left if not re.fullmatch(f"{tables}|{idle}", name)]


@pytest.mark.slow
def test_int8_passes_its_self_check_on_the_paths_of_full_size_weights(folder, converted):
    """Only decoders are quantised here, and they are converted alike with and without VNNI."""
    distances = check_int8_as_at_full_size(folder.parents[1], "moss-realtime", converted, is_recent=True)
    assert distances["backbone"] > 1e-4
