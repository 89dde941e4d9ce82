"""Every stage and request against what the original computed."""

from functools import cache

import pytest
import torch

from studio.core.events import Audio
from studio.families.gpt_sovits import audio_features, stages
from studio.families.gpt_sovits.checkpoint_info import SovitsAudioConfig, read_gpt_info, read_sovits_info
from studio.families.gpt_sovits.files import GPT_FILES, SOVITS_FILES, WeightsFile
from studio.families.gpt_sovits.options import SpeakOptions
from studio.families.gpt_sovits.phonemes import LanguageRun
from studio.families.gpt_sovits.pipeline import load, load_gpt
from studio.families.gpt_sovits.sampling import SamplingSettings, SentenceRow
from studio.families.gpt_sovits.synthesis import Synthesiser
from studio.families.gpt_sovits.text_features import BertFeatures, PhonemeLine
from tests.families.gpt_sovits.conftest import folder, root  # noqa: F401
from tests.families.gpt_sovits.helpers import PACK, REPOSITORY, joined_audio, read_recording, run_arguments
from tests.support.helpers import engine_for, error
from tests.support.packs import PLACEMENTS
from tests.support.self_checks import check_int8_as_at_full_size

pytestmark = pytest.mark.pack
PARTS = {f"{REPOSITORY}/{path}": part for part, path in (GPT_FILES | SOVITS_FILES).items()}


@pytest.fixture(scope="module", params=PLACEMENTS, ids="-".join)
def engine(request, converted):
    name, device = request.param
    return engine_for(name, "fp32", converted, device)


@pytest.fixture(scope="module")
def pipeline(folder, engine):
    return load(folder, engine)


@pytest.fixture(scope="module")
def gpt_for(engine):
    return cache(lambda file: load_gpt(read_gpt_info(file), engine))


@pytest.fixture(scope="module")
def synthesiser_for(engine):
    return cache(lambda sovits: Synthesiser(sovits, engine))


def weights(case, root):
    return WeightsFile(root / case["weights"], PARTS.get(case["weights"]))


def sampling(case):
    return SamplingSettings.from_options(SpeakOptions.model_construct(**case["options"]))


def check(case, **ours):
    """Every output that the case records."""
    expected = PACK.arrays(case)
    assert ours.keys() == set(case["outputs"])
    for name, tensor in ours.items():
        if expected[name].is_floating_point():
            assert error(tensor, expected[name]) < case["tolerance"], name
        else:
            assert torch.as_tensor(tensor).tolist() == expected[name].tolist(), name


def signal_outputs(name, given):
    match name:
        case "resample_sinc":
            wave = audio_features.timbre_wave(Audio(given["wave_22k"].numpy(), 22_050), 32_000)
            return {"wave_32k": wave, "wave_16k": audio_features.resample_sinc(wave, 32_000, 16_000)}
        case "resample_soxr":
            return {"wave_16k": audio_features.prompt_wave(Audio(given["wave_22k"][None].numpy(), 22_050))[0, :-9600]}
        case "spectrogram":
            data = SovitsAudioConfig(sampling_rate=32_000, filter_length=2048, hop_length=640, win_length=2048)
            return {"spec": audio_features.spectrogram(given["wave"], data)}
    return {"fbank": audio_features.filter_bank(given["wave"], 16_000)[0]}


@pytest.mark.parametrize("case", PACK.stage_cases("resample", "spectrogram", "fbank"))
def test_signals(case):
    check(case, **signal_outputs(case["name"], PACK.arrays(case)))


@pytest.mark.parametrize("case", PACK.stage_cases("sampler"))
def test_sampler(case):
    given, rules = PACK.arrays(case), sampling(case)
    seen = torch.zeros_like(given["logits"], dtype=torch.bool).scatter(1, given["previous"].long(), True)
    check(case, probs=rules.probabilities(rules.penalise_repeats(given["logits"], seen)))


@pytest.mark.parametrize("case", PACK.stage_cases("hubert", "speaker_encoder", "semantic_tokens", "flow", "vocoder"))
def test_single_stages(case, root, folder, engine):
    if case["name"] in ("hubert", "speaker_encoder"):
        spec = getattr(stages, case["name"])(folder)
    else:
        describe = getattr(stages, case["name"].replace("semantic_tokens", "quantiser"))
        spec = describe(read_sovits_info(weights(case, root)))
    given = PACK.arrays(case)
    check(case, **{case["outputs"][0]: engine.stage(spec)(*(given[name].float() for name in case["inputs"]))})


@pytest.mark.parametrize("case", PACK.stage_cases("bert"))
def test_bert(case, folder, engine):
    text, word2ph = case["options"]["text"], PACK.arrays(case)["word2ph"].tolist()
    check(
        case, features=BertFeatures(folder, engine).encode(PhonemeLine(text, [LanguageRun("zh", text, [], word2ph)])).T
    )


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", PACK.stage_cases("t2s"))
def test_gpt(case, root, gpt_for):
    given, seed = PACK.arrays(case), case["options"].get("seed", 0)
    ends = [name.removeprefix("phones") for name in case["inputs"] if name.startswith("phones")]
    rows = [
        SentenceRow(given[f"phones{n}"].long(), given[f"bert{n}"].T.float(), torch.Generator().manual_seed(seed))
        for n in ends
    ]
    prompt = given.get("prompt", torch.zeros(0)).long()
    logits = list(gpt_for(weights(case, root)).steps(rows, prompt, sampling(case)))
    tokens = {f"tokens{end}": row.tokens for end, row in zip(ends, rows, strict=True)}
    check(case, logits=torch.stack(logits[:4], 1), **tokens)


@pytest.mark.parametrize("case", PACK.stage_cases("decode"))
def test_sovits(case, root, engine, synthesiser_for):
    given, options, sovits = PACK.arrays(case), case["options"], read_sovits_info(weights(case, root))
    style, synthesiser = engine.stage(stages.style_encoder(sovits)), synthesiser_for(sovits)
    clips = [[name for name in (f"spec_{n}", f"speaker_{n}") if name in given] for n in range(2)]
    timbre = torch.stack([style(*(given[name].float() for name in clip)).cpu() for clip in clips if clip]).mean(0)
    prior = synthesiser.prior(given["tokens"].long(), given["phones"].long(), timbre, options["speed"])
    generator = torch.Generator().manual_seed(options.get("seed", 0))
    latent = synthesiser.latent(prior, timbre, options["noise_scale"], generator)
    wave = torch.cat([piece for piece, _ in synthesiser.vocode(latent, timbre)], 2)
    check(case, ge=timbre, mean=prior[0], log_std=prior[1], latent=latent, wave=wave)


@pytest.mark.mlx_ported
@pytest.mark.parametrize("case", PACK.cases("requests"))
def test_requests(case, root, pipeline, encodings):
    options, clips = run_arguments(case, root, encodings)
    assert (
        error(joined_audio(pipeline.run(options, clips, raw=True)), read_recording(case["expected"]).samples)
        < case["tolerance"]
    )


@pytest.fixture(scope="module")
def encodings(engine, tmp_path_factory):
    """Apart for each engine, so that each runs the encoders."""
    return tmp_path_factory.mktemp("encodings")


@pytest.mark.parametrize("case", PACK.cases("requests", lambda case: case["name"] == "speak_v2"))
@pytest.mark.slow
def test_openvino_gives_the_same_from_its_cache(case, root, folder, converted):
    options, clips = run_arguments(case, root, None)
    for _ in range(2):
        engine = engine_for("openvino", "fp32", converted)
        sound = joined_audio(load(folder, engine).run(options, clips, raw=True))
    assert engine.compile_s == 0
    assert error(sound, read_recording(case["expected"]).samples) < case["tolerance"]


@pytest.mark.slow
def test_int8_passes_its_self_check_on_the_paths_of_full_size_weights(root, converted):
    """Only decoders are quantised here, and they are converted alike with and without VNNI."""
    distances = check_int8_as_at_full_size(root, "gpt-sovits", converted, is_recent=True)
    assert distances["transformer"] > 1e-4
