"""Tests of ACE-Step on our own small checkpoint, which cover every network and the pipeline without a reference pack.

`fixtures/ace_step.npz` holds what this code computed on torch while it matched the pack. After a deliberate change, and
only while the pack tests pass, write it again with `python -m tests.families.ace_step.test_pipeline`.
"""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch

from studio.core.errors import InputError
from studio.core.events import Progress, WarningEvent
from studio.families.ace_step import codec
from studio.families.ace_step.options import TASKS, MusicOptions
from studio.families.ace_step.pipeline import AceStep
from tests.support.checkpoint import noise, write_checkpoint
from tests.support.helpers import ACE_STEP, engine_for, error, finish, tone

RECORDED = Path(__file__).parents[2] / "fixtures" / "ace_step.npz"
LYRIC_IDS = [261, 3, 6, 2, 3, 26, 16, 21, 14, 2]  # "[verse]\nSing"
BASE = {"tags": "warm folk, guitar", "lyrics": "[verse]\nSing", "seed": 5, "steps": 6, "duration": 0.5}
JOBS = {
    "apg": {},
    "heun_cfg": {"scheduler": "heun", "guidance": "cfg", "guidance_scale": 4, "omega": -30},
    "pingpong_oss": {"scheduler": "pingpong", "oss_steps": [1, 4, 9, 20]},
    "cfg_star_decay": {"guidance": "cfg_star", "guidance_interval": 1, "guidance_interval_decay": 0.5},
    "separate": {"guidance_scale_text": 5, "guidance_scale_lyric": 1.5},
    "no_erg": {"erg_tag": False, "erg_lyric": False, "erg_diffusion": False},
    "instrumental": {"lyrics": ""},
    "retake": {"task": "retake", "retake_seed": 2, "variance": 0.4},
    "repaint": {"task": "repaint", "retake_seed": 2, "variance": 0.7, "start": 0.1, "end": 0.4},
    "extend": {"task": "extend", "retake_seed": 2, "before": 0.2, "after": 0.3},
    "audio2audio": {"task": "audio2audio", "strength": 0.3, "scheduler": "heun"},
    "edit": {"task": "edit", "target_lyrics": "Hum", "edit_min": 0.2, "edit_max": 0.7, "edit_average": 2},
}


def options(**changes):
    return MusicOptions.parse(BASE | changes)


def latents(model, task="music", **changes):
    given = {name: value for name, value in (BASE | {"source": "any"}).items() if name in TASKS[task].model_fields}
    source = None if task in ("music", "retake") else tone(0.55)
    return finish(model.compose(TASKS[task].parse(given | changes).with_source(0.55), source))


def network_outputs(stages):
    damping = torch.tensor([1.0, 0.01])
    tags = stages.tag_encoder(noise("tags", (1, 4, 16)).expand(2, -1, -1), damping)
    context = torch.cat([stages.tag_rows(tags), stages.lyric_rows(torch.tensor([LYRIC_IDS] * 2), damping)], 1)
    x = noise("latents", (2, 8, 16, 4))
    velocity = stages.dit(x, *stages.timesteps(torch.tensor([620.0])), damping, *stages.memory(context))
    mel = stages.decoder_local(stages.decoder_global(x[:1]))[0, :1, :, :6]
    audio = stages.vocoder_head(stages.vocoder_backbone(mel))
    return {"tags": tags, "context": context, "velocity": velocity, "mel": mel, "audio": audio}


@pytest.fixture(scope="module")
def recorded():
    with np.load(RECORDED) as file:
        return dict(file)


@pytest.fixture(scope="module")
def on_torch(models, compiled):
    return AceStep(models / ACE_STEP, engine_for("torch", "fp32", compiled))


@pytest.fixture(scope="module", params=["torch", "openvino"])
def model(request, models, compiled):
    return AceStep(models / ACE_STEP, engine_for(request.param, "fp32", compiled))


def test_each_network(model, recorded):
    model.use_lora(None, 1)
    for name, output in network_outputs(model.stages).items():
        assert error(output, recorded[name]) < 1e-4, name


@pytest.mark.parametrize("job", JOBS)
def test_each_kind_of_job(model, recorded, job):
    assert error(latents(model, **JOBS[job]), recorded[job]) < 1e-3


def test_a_seed_repeats_its_take(model):
    first, other, again = (list(model.run(options(seed=seed)))[-1].samples for seed in (7, 8, 7))
    assert first.shape == (2, 5 * 4096)
    assert np.array_equal(first, again)
    assert error(other, first) > 0.05


def test_a_lora_comes_off_exactly(model, models):
    lora = str(models / "example" / "lora" / "pytorch_lora_weights.safetensors")
    base, adapted, halved, again, restored = (
        latents(model, lora=path, lora_weight=weight)
        for path, weight in [(None, 1), (lora, 1), (lora, 0.5), (lora, 1), (None, 1)]
    )
    assert torch.equal(base, restored)
    assert torch.equal(adapted, again)
    assert min(error(adapted, base), error(halved, adapted)) > 1e-2


@pytest.mark.parametrize("duration", [0.1, 0.2])
def test_the_shortest_songs_match_torch(model, on_torch, duration):
    ours, expected = (list(m.run(options(duration=duration)))[-1].samples for m in (model, on_torch))
    assert error(ours, expected) < 1e-3


@pytest.mark.slow
def test_a_second_start_converts_nothing_and_computes_the_same(models, compiled):
    first = AceStep(models / ACE_STEP, engine_for("openvino", "fp32", compiled))
    engine = engine_for("openvino", "fp32", compiled)
    second = AceStep(models / ACE_STEP, engine)
    assert engine.compile_s == 0
    assert np.array_equal(*(list(m.run(options()))[-1].samples for m in (first, second)))


@pytest.mark.parametrize(("engine", "precision"), [("openvino", "int8"), ("torch", "bf16")])
def test_lower_precisions_stay_near_float32(models, compiled, recorded, engine, precision):
    outputs = network_outputs(AceStep(models / ACE_STEP, engine_for(engine, precision, compiled)).stages)
    assert 1e-4 < error(outputs["velocity"], recorded["velocity"]) < 5e-2
    assert error(outputs["audio"], recorded["audio"]) < 5e-2


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.slow
def test_switching_lora_on_openvino_compiles_nothing(models, compiled, precision):
    engine = engine_for("openvino", precision, compiled)
    model, lora = AceStep(models / ACE_STEP, engine), str(models / "example" / "other" / "other.safetensors")
    base, spent = latents(model), engine.compile_s
    files = {file: file.stat().st_mtime_ns for file in compiled.rglob("*")}
    assert error(latents(model, lora=lora), base) > 1e-3
    assert torch.equal(latents(model, lora="none"), base)
    assert (engine.compile_s, files) == (spent, {file: file.stat().st_mtime_ns for file in compiled.rglob("*")})


def test_working_in_chunks_or_on_a_part_is_exact(on_torch, monkeypatch):
    x, sound = noise("long", (1, 8, 16, 60)), torch.tensor(tone(4).samples)
    x = finish(codec.decode_global(on_torch.stages, x))
    whole, encoded = finish(codec.decode(on_torch.stages, x)), finish(codec.encode(on_torch.stages, sound, 44))
    part = finish(codec.decode(on_torch.stages, x, range(27, 33)))
    assert (part - whole[:, 27 * 4096 : 33 * 4096]).abs().max() < 2e-5
    monkeypatch.setattr(codec, "DCAE_CHUNK_FRAMES", 7)
    monkeypatch.setattr(codec, "VOCODER_CHUNK_MELS", 50)
    assert (finish(codec.decode(on_torch.stages, x)) - whole).abs().max() < 2e-5
    assert error(finish(codec.encode(on_torch.stages, sound, 44)), encoded) < 1e-5


@pytest.mark.parametrize(
    ("changes", "batches"),
    [
        ({}, [1, 2, 2, 2, 1, 1]),
        ({"guidance_scale": 1}, [1] * 6),
        ({"guidance": "cfg_star", "guidance_interval": 1}, [2] * 4),
        ({"guidance": "cfg_star", "guidance_interval": 1, "zero_steps": 5}, [2]),
        ({"guidance": "cfg_star", "guidance_interval": 1, "zero_steps": 0}, [2] * 6),
    ],
)
def test_no_pass_is_wasted(on_torch, monkeypatch, changes, batches):
    seen = {"dit": [], "memory": [], "timesteps": []}
    for name, calls in seen.items():
        stage = getattr(on_torch.stages, name)
        monkeypatch.setattr(on_torch.stages, name, lambda *x, f=stage, log=calls: log.append(len(x[0])) or f(*x))
    latents(on_torch, **changes)
    assert seen == {"dit": batches, "memory": [max(batches)], "timesteps": [7]}


def test_words_are_encoded_again_only_when_they_or_the_lora_change(on_torch, models, monkeypatch):
    first, calls = latents(on_torch), []
    for name in ("tag_encoder", "lyric_rows"):
        stage = getattr(on_torch.stages, name)
        monkeypatch.setattr(on_torch.stages, name, lambda *x, f=stage, name=name: calls.append(name) or f(*x))
    assert torch.equal(latents(on_torch), first)
    assert calls == []
    assert not torch.equal(latents(on_torch, lyrics="[verse]\nHum"), first)
    assert calls == ["lyric_rows"]
    assert not torch.equal(latents(on_torch, tags="jazz"), first)
    assert calls == ["lyric_rows", "tag_encoder", "lyric_rows"]
    latents(on_torch, tags="jazz", lora=str(models / "example" / "lora" / "pytorch_lora_weights.safetensors"))
    assert calls[3:] == ["tag_encoder", "lyric_rows"]


def test_progress_comes_before_every_call(on_torch):
    steps = [e for e in on_torch.run(options(scheduler="heun")) if isinstance(e, Progress) and e.phase == "compose"]
    assert [step.detail for step in steps] == [f"step {n} of 11" for n in range(1, 12)]
    assert [step.fraction for step in steps] == sorted(step.fraction for step in steps)


def test_another_sample_rate_keeps_the_length(on_torch):
    *_, audio = on_torch.run(options(sample_rate=48_000))
    assert (audio.rate, audio.seconds) == (48_000, pytest.approx(5 * 4096 / 44_100, abs=1e-4))


def test_lyrics_become_ids(on_torch):
    assert on_torch.lyrics.ids(BASE["lyrics"]) == LYRIC_IDS


def test_tags_past_the_limit_bring_a_warning(on_torch):
    (warning,) = [event for event in on_torch.run(options(tags="jazz " * 300)) if isinstance(event, WarningEvent)]
    assert "256" in warning.text


def test_lyrics_past_the_limit_are_refused(on_torch):
    with pytest.raises(InputError, match="4,096 tokens"):
        latents(on_torch, lyrics="la " * 3000)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(Path(folder))
        reference = AceStep(Path(folder) / ACE_STEP, engine_for("torch", "fp32", Path(folder)))
        jobs = {name: latents(reference, **changes) for name, changes in JOBS.items()}
        np.savez_compressed(RECORDED, **network_outputs(reference.stages), **jobs)
