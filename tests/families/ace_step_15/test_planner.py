"""These tests check the planner's prompts, its constrained metadata and its sampling."""

from itertools import islice

import pytest
import torch

from studio.core.errors import StudioError
from studio.families.ace_step_15 import planner
from studio.families.ace_step_15.options import CODE_COUNT, TASKS
from tests.families.ace_step_15.helpers import join_audio
from tests.support.helpers import error, finish

METADATA = {"bpm": 96, "duration": 30, "keyscale": "F# minor", "timesignature": 4}
OPENING = (
    "<|im_start|>system\n# Instruction\nGenerate audio semantic tokens based on the given conditions:\n\n<|im_end|>\n"
)


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def test_the_prompts_have_the_makers_form():
    assert planner.code_prompts("request", METADATA) == (
        f"{OPENING}<|im_start|>user\nrequest<|im_end|>\n<|im_start|>assistant\n"
        "<think>\nbpm: 96\nduration: 30\nkeyscale: F# minor\ntimesignature: 4\n</think>\n\n",
        f"{OPENING}<|im_start|>user\nNO USER INPUT<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n",
    )


def test_the_nucleus_includes_the_token_that_crosses_its_limit():
    logits = torch.tensor([0.04, 0.6, 0.05, 0.2, 0.11]).log()
    generator = seeded(0)
    assert {planner.draw_token(logits, generator) for _ in range(300)} == {1, 3, 4}
    with pytest.raises(StudioError, match="NaN"):
        planner.draw_token(logits * torch.nan, generator)


@pytest.mark.pack
def test_missing_metadata_is_valid_and_given_metadata_stays(model):
    unknown = dict.fromkeys(METADATA)
    drawn = [model.planner.choose_metadata("folk", "La la", unknown, seeded(seed)) for seed in range(6)]
    assert all(metadata[name] in planner.CHOICES[name] for metadata in drawn for name in METADATA)
    assert len({metadata["bpm"] for metadata in drawn}) > 1
    partial = model.planner.choose_metadata("folk", "", unknown | {"duration": 3, "keyscale": "B♭ major"}, seeded(0))
    assert (partial["duration"], partial["keyscale"]) == (3, "B♭ major")


@pytest.mark.pack
def test_the_padded_batch_gives_the_guided_logits_of_two_separate_passes(model, monkeypatch):
    seen, codes = [], [5, 63_999, 17]
    monkeypatch.setattr(planner, "draw_token", lambda logits, _: seen.append(logits.clone()) or codes[len(seen) - 1])
    own = model.planner
    assert list(islice(own.write_codes("folk", "La la", METADATA, seeded(0)), 3)) == codes
    table = own.embed(range(151_669, 151_669 + CODE_COUNT))
    prompted, unprompted = (
        own.decoder.open(1, 256)(torch.cat([own.embed(own._tokenize(prompt)), table[codes[:2]]])[None])[0, -3:]
        @ table.T
        for prompt in planner.code_prompts("# Caption\nfolk\n\n# Lyric\nLa la\n", METADATA)
    )
    assert error(torch.stack(seen), unprompted + 2 * (prompted - unprompted)) < 1e-4


@pytest.mark.pack
def test_a_planned_song_follows_its_plan_and_its_seed(model):
    options = TASKS["music"].parse({"tags": "folk", "duration": 5.4, "bpm": 80, "steps": 1, "seed": 3, "planner": True})
    planned = finish(model.plan(options, raw=False))
    assert (len(planned.codes), planned.bpm, bool(planned.key)) == (27, 80, True)
    assert planned.codes != finish(model.plan(options.model_copy(update={"seed": 4}), raw=False)).codes
    song = join_audio(model.run(options))
    assert song.seconds == pytest.approx(5.4)
    assert error(song.samples, join_audio(model.run(planned)).samples) == 0


@pytest.mark.pack
def test_the_planner_chooses_the_length_unless_it_is_given(model, monkeypatch):
    monkeypatch.setitem(planner.CHOICES, "duration", [10, 11])
    options = TASKS["music"].parse({"planner": True}).make_repeatable()
    assert options.duration is None
    planned = finish(model.plan(options, raw=False))
    assert planned.expected_s() == planned.duration in (10, 11)
