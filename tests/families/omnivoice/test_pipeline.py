"""Tests of the pipeline's own behaviour: passages, voices, caching and failures."""

import numpy as np
import pytest
import torch

from studio.core.clips import ReferenceClips
from studio.core.errors import StudioError
from studio.core.events import Audio, Progress, WarningEvent
from studio.families.omnivoice import codec
from studio.families.omnivoice.length import SAMPLE_RATE
from studio.families.omnivoice.pipeline import load
from studio.families.omnivoice.predictor import MAX_GPU_POSITIONS, InputSequence
from tests.families.omnivoice.helpers import joined_audio, patch_passages, speak_options
from tests.support.helpers import engine_for, error, tone

pytestmark = [pytest.mark.pack, pytest.mark.slow]
PASSAGES = ("The mill is quiet.", "We walk home.", "It rains.")
CLIPS = {"clip": tone(1.2, 16_000)}
CLONING = {"ref_audio": "clip", "ref_text": "Good morning to you"}


def run(model, raw=False, clips=None, **options):
    return list(model.run(speak_options(**{"steps": 2} | options), clips or ReferenceClips(CLIPS), raw))


def record_calls(monkeypatch, owner, name):
    """Return a list that collects the arguments of each later call."""
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or original(*arguments))
    return calls


def warnings(events):
    return " ".join(event.text for event in events if isinstance(event, WarningEvent))


def test_each_passage_is_heard_before_the_next_is_begun(model, monkeypatch):
    patch_passages(monkeypatch, *PASSAGES)
    begun, fractions, heard = record_calls(monkeypatch, model, "make_grid"), [], []
    for event in model.run(speak_options(steps=2)):
        if isinstance(event, Progress):
            fractions.append(event.fraction)
        else:
            heard.append(len(begun))
            assert (event.rate, event.samples.dtype) == (SAMPLE_RATE, np.float32)
            assert not event.samples[0, -SAMPLE_RATE // 5 :].any()
    assert heard == [1, 2, 3]
    assert fractions == sorted(fractions)


def test_the_first_passage_is_the_voice_of_the_others(model, monkeypatch):
    patch_passages(monkeypatch, *PASSAGES)
    grids = record_calls(monkeypatch, model, "make_grid")
    run(model)
    (opening, none, _), (_, second, _), (_, third, _) = grids
    assert none is None
    assert second is third
    assert (second.text, second.codes.shape[1]) == (PASSAGES[0], opening.frames)


def test_every_passage_has_the_one_recording(model, monkeypatch):
    patch_passages(monkeypatch, *PASSAGES)
    grids = record_calls(monkeypatch, model, "make_grid")
    run(model, **CLONING)
    assert [voice.text for _, voice, _ in grids] == ["Good morning to you."] * 3


def test_a_duration_is_the_length_of_the_take(model, monkeypatch):
    patch_passages(monkeypatch, *PASSAGES)
    assert joined_audio(run(model, duration=3.33, **CLONING)).shape == (1, round(3.33 * SAMPLE_RATE))


def test_a_seed_repeats_a_take(model):
    first, again, other = (joined_audio(run(model, seed=seed, duration=0.6)) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert error(first, other) > 0.1


def test_passages_side_by_side_are_those_made_in_turn(model, monkeypatch):
    patch_passages(monkeypatch, *PASSAGES)
    in_turn = joined_audio(run(model, class_temperature=1))
    monkeypatch.setattr(model.predictor, "positions_per_call", MAX_GPU_POSITIONS)
    calls = record_calls(monkeypatch, model.predictor, "_call")
    assert error(joined_audio(run(model, class_temperature=1)), in_turn) < 1e-3
    assert [len(rows) for (rows,) in calls] == [1, 2, 2, 4]


def test_a_known_voice_neither_loads_nor_runs_the_encoder(model, folder, tmp_path, monkeypatch):
    clips, engine = ReferenceClips(CLIPS, tmp_path), engine_for("torch", "fp32", tmp_path)
    first = joined_audio(run(model, clips=clips, **CLONING))
    stages = record_calls(monkeypatch, engine, "stage")
    assert np.array_equal(joined_audio(run(load(folder, engine), clips=clips, **CLONING)), first)
    assert [spec.name for (spec,) in stages] == ["backbone", "codec_decoder"]


def test_a_voice_is_encoded_again_only_if_its_preparation_changes(model, tmp_path, monkeypatch):
    encodings, clips = record_calls(monkeypatch, model.codec, "encode"), ReferenceClips(CLIPS, tmp_path)
    for options in (CLONING, CLONING | {"ref_text": "Other words"}, CLONING | {"preprocess": False}):
        model.encode_reference(speak_options(**options), clips, "clip", raw=False)
    assert len(encodings) == 2


def test_a_long_recording_with_no_transcript_is_cut_with_a_warning(model, monkeypatch):
    grids = record_calls(monkeypatch, model, "make_grid")
    events = run(
        model, raw=True, clips=ReferenceClips({"clip": tone(21, 8000)}), ref_audio="clip", duration=0.2, steps=1
    )
    assert "no transcript" in warnings(events)
    assert grids[0][1].codes.shape == (8, 15 * 25)


def test_a_transcript_that_cannot_be_the_recordings_draws_a_warning(model):
    assert not warnings(run(model, **CLONING))
    assert "does not fit" in warnings(run(model, **CLONING | {"ref_text": "A"}))


@pytest.mark.parametrize("typed", ["<|text_end|>", "<|denoise|>", "<|endoftext|>", "<think>"])
def test_a_control_token_in_the_text_stays_text(model, typed):
    plain, ids = (model.prompter.ids(text, text, None, None, False) for text in ("a", f"a{typed}b"))
    first_control = model.prompter._plain.get_vocab_size()
    assert [token for token in ids if token >= first_control] == [token for token in plain if token >= first_control]
    assert len(ids) > len(plain) + 6


@pytest.mark.parametrize(
    ("options", "passes"),
    [({"steps": 4}, 7), ({"steps": 4, "guidance_scale": 0}, 4), ({"steps": 64, "duration": 0.04}, 15)],
    ids=["the first step needs no unprompted pass", "nor does guidance 0", "a step that fills nothing is skipped"],
)
def test_no_pass_is_wasted(model, monkeypatch, options, passes):
    calls = record_calls(monkeypatch, model.predictor, "_call")
    run(model, raw=True, **{"duration": 0.5} | options)
    assert sum(len(rows) for (rows,) in calls) == passes


def test_one_blank_frame_stands_for_any_number(placed):
    predictor = placed.predictor
    (logits,) = predictor.logits([InputSequence(predictor.embed_codes(torch.full((8, 9), predictor.mask)), 9)])
    assert error(predictor.blank_logits.expand_as(logits), logits) < 1e-4


def test_decoding_in_pieces_changes_nothing(placed, monkeypatch):
    codes = torch.randint(1024, (8, 60), generator=torch.Generator().manual_seed(0))
    (whole,) = placed.codec.decode(codes)
    monkeypatch.setattr(codec, "MAX_FRAMES", 20)
    assert error(np.concatenate(list(placed.codec.decode(codes))), whole) < 1e-5


def test_a_silent_passage_is_named_and_is_nobodys_voice(model, monkeypatch):
    patch_passages(monkeypatch, *PASSAGES)
    levels, decode, grids = iter([0, 1, 1]), model.codec.decode, record_calls(monkeypatch, model, "make_grid")
    monkeypatch.setattr(model.codec, "decode", lambda codes: (next(levels) * piece for piece in decode(codes)))
    events = run(model)
    assert PASSAGES[0] in warnings(events)
    assert grids[2][1].text == PASSAGES[1]
    assert sum(isinstance(event, Audio) for event in events) == 3


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(("level", "words"), [(0, "only silence"), (np.nan, "NaN")])
def test_silence_and_invalid_samples_are_errors(model, monkeypatch, raw, level, words):
    monkeypatch.setattr(model.codec, "decode", lambda codes: iter([np.full(SAMPLE_RATE, level, np.float32)]))
    with pytest.raises(StudioError, match=words):
        run(model, raw=raw, duration=0.4)


def test_invalid_logits_do_not_pass_for_codes(model, monkeypatch):
    monkeypatch.setattr(model.predictor, "blank_logits", model.predictor.blank_logits * torch.nan)
    with pytest.raises(StudioError, match="NaN"):
        run(model, duration=0.4)
