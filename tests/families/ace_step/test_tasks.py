"""Tests of the tasks' edge cases: each of the original's known bugs, and songs longer than the model's window."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from studio.core.errors import InputError
from studio.core.events import Progress
from studio.families.ace_step import codec, sampling, schedule
from studio.families.ace_step.frame_layout import FrameLayout
from studio.families.ace_step.options import TASKS
from studio.families.ace_step.pipeline import AceStep
from studio.families.ace_step.schedule import FRAME_S, FRAME_SAMPLES, WINDOW_FRAMES
from tests.support.checkpoint import noise
from tests.support.helpers import ACE_STEP, engine_for, error, finish, tone

SOURCE = tone(46_000 / 44_100)  # 12 frames, the last of them partly


@pytest.fixture(scope="module")
def model(models, compiled):
    return AceStep(models / ACE_STEP, engine_for("torch", "fp32", compiled))


@pytest.fixture(scope="module")
def encoded(model):
    return finish(codec.encode(model.stages, torch.tensor(SOURCE.samples), 12))


def options(task, audio=SOURCE, **given):
    seeds = {name: 1 + index for index, name in enumerate(("seed", "retake_seed")) if name in TASKS[task].model_fields}
    return TASKS[task].parse({"source": "any", "steps": 4} | seeds | given).with_source(audio.seconds)


def latents(model, task, audio=SOURCE, **given):
    return finish(model.compose(options(task, audio, **given), audio))


def test_extending_both_sides_adds_to_both_in_full(model, encoded):
    extended = latents(model, "extend", before=0.3, after=0.5)
    assert extended.shape[-1] == 3 + 12 + 4
    assert torch.equal(extended[..., 3:15], encoded)


def test_extending_by_more_than_the_sources_length(model, encoded):
    extended = latents(model, "extend", before=2, after=3)
    assert extended.shape[-1] == 21 + 12 + 31
    assert torch.equal(extended[..., 21:33], encoded)
    assert extended.isfinite().all()


@pytest.fixture
def long_song(model, monkeypatch):
    """Replace the encoder with 250 s of latents, and record how many frames each call of the DiT is given."""
    song, visible, dit = noise("song", (1, 8, 16, 2692)), [], model.stages.dit

    def encode(_stages, _samples, frames):
        yield 1
        return song[..., :frames]

    monkeypatch.setattr(codec, "encode", encode)
    monkeypatch.setattr(model.stages, "dit", lambda x, *rest: visible.append(x.shape[-1]) or dit(x, *rest))
    return song, tone(250, 8000, 1), visible


def test_extending_past_240_s_works_on_a_window_and_keeps_the_whole_song(model, long_song):
    song, audio, visible = long_song
    extended = latents(model, "extend", audio, before=10, after=20, steps=1)
    assert extended.shape[-1] == 107 + 2692 + 214
    assert torch.equal(extended[..., 107:-214], song)
    assert visible == [WINDOW_FRAMES, WINDOW_FRAMES]
    assert extended.abs().amax((0, 1, 2)).min() > 0


def test_repainting_a_long_song_changes_only_the_span(model, long_song):
    song, audio, visible = long_song
    changed = (latents(model, "repaint", audio, start=241, end=245, steps=1) != song).any(2).any(1)[0]
    assert changed.nonzero().flatten().tolist() == list(range(2594, 2637))
    assert visible == [WINDOW_FRAMES]


@pytest.mark.parametrize("task", ["audio2audio", "edit"])
def test_a_long_song_is_restyled_all_the_way_through(model, long_song, task):
    song, audio, visible = long_song
    restyled = latents(
        model, task, audio, steps=2, guidance_scale=1, **({"target_tags": "jazz"} if task == "edit" else {})
    )
    assert (restyled != song).any(2).any(1).all()
    assert max(visible) <= WINDOW_FRAMES


@given(st.floats(0.3, 1200), st.floats(0, 240), st.floats(0, 240), st.sampled_from(["whole", "extend", "repaint"]))
def test_windows_cover_each_change_once_and_hear_only_what_exists(seconds, first, second, kind):
    layout = {
        "whole": FrameLayout.whole(seconds),
        "extend": FrameLayout.for_extend(seconds, first, second + 0.1),
        "repaint": FrameLayout.for_repaint(seconds + first, first, first + 5 * second + 0.1),
    }[kind]
    known, made = set(range(layout.before, layout.frames - layout.after)), []
    for window in layout.windows():
        made += (changed := [frame for span in window.changed for frame in span])
        known.update(changed)
        assert len(window.visible) <= WINDOW_FRAMES + 1
        assert set(changed) <= set(window.visible) <= known
    assert sorted(made) == [frame for span in layout.changes() for frame in span]


def test_repainting_the_whole_length_still_starts_from_the_source(model):
    whole = {"start": 0, "end": 12 * FRAME_S + 0.01, "variance": 0.5}
    assert (
        error(latents(model, "repaint", **whole), latents(model, "repaint", tone(SOURCE.seconds, level=0.01), **whole))
        > 0.01
    )


@pytest.mark.parametrize("end", [99, None])
def test_a_repaint_that_ends_past_the_source_or_names_no_end_ends_with_it(model, encoded, end):
    repainted = latents(model, "repaint", start=0.5, end=end)
    assert (repainted != encoded).any(2).any(1)[0].tolist() == [False] * 5 + [True] * 7


def test_a_repaint_with_no_variance_returns_the_source(model, encoded):
    assert torch.equal(latents(model, "repaint", start=0, variance=0), encoded)
    *_, audio = model.run(options("repaint", start=0, variance=0), SOURCE)
    assert np.array_equal(audio.samples, SOURCE.samples)


@pytest.mark.parametrize("strength", [0.9, 1])
def test_audio2audio_runs_at_least_one_step(model, strength):
    events = model.run(options("audio2audio", strength=strength, steps=8), SOURCE)
    assert [e.detail for e in events if isinstance(e, Progress) and e.phase == "compose"] == ["step 1 of 1"]


def test_more_strength_is_closer_to_the_source(model, encoded):
    far, near, same = (error(latents(model, "audio2audio", strength=s, steps=20), encoded) for s in (0.2, 0.9, 1))
    assert far > near > same == 0


def test_decay_over_a_window_of_one_step_stays_at_the_full_scale():
    assert schedule.guidance_scales(3, 15, 0.2, 1, 3) == {}
    assert schedule.guidance_scales(2, 15, 0.5, 1, 3) == {0: 15}


def test_omega_stretches_a_step_around_its_own_songs_mean(model):
    step = noise("step", (1, 8, 16, 4))
    assert sampling.rescale_step(step, 100).mean().item() == pytest.approx(step.mean().item(), abs=1e-6)
    first = latents(model, "retake", duration=0.5)
    latents(model, "retake", duration=0.5, seed=99)  # takes are never batched, so a neighbour cannot reach one
    assert torch.equal(latents(model, "retake", duration=0.5), first)


def test_a_raw_result_is_whole_frames(model):
    *_, audio = model.run(options("extend", after=0.4), SOURCE, raw=True)
    assert audio.samples.shape == (2, 15 * FRAME_SAMPLES)


@pytest.mark.parametrize(
    ("task", "given", "cause"),
    [
        ("edit", {"scheduler": "pingpong"}, "no option 'scheduler'"),
        ("edit", {"edit_min": 0.8, "edit_max": 0.2}, "edit_min"),
        ("retake", {"scheduler": "heun", "oss_steps": [1, 2]}, "heun"),
        ("retake", {"duration": 0.09}, "from 0.1"),
        ("repaint", {"start": 0.8, "end": 0.4}, "after the 'start'"),
        ("repaint", {"start": 5, "end": 6}, "source ends at 1.0 s"),
        ("extend", {"after": 0}, "nothing to add"),
    ],
)
def test_what_cannot_work_is_refused(task, given, cause):
    with pytest.raises(InputError, match=cause):
        options(task, **given)
