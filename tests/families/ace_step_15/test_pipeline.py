"""These tests check what the reference pack has no case for: long inputs, fitting into a source, and the caches."""

import numpy as np
import pytest
import torch

from studio.core.events import Audio, PreviewEvent, Progress, WarningEvent
from studio.families.ace_step_15 import codec, dit, prompts, vae
from studio.families.ace_step_15.options import TASKS
from studio.families.ace_step_15.pipeline import AceStep15
from studio.library.loras import lora_file
from studio.music.options import CROSSFADE_S
from studio.nn.attention import attend
from tests.families.ace_step_15.helpers import PACK, REPOSITORY, join_audio
from tests.support.helpers import error, finish, tone

pytestmark = pytest.mark.pack
PUBLISHED_VAE = {"downsampling_ratios": [2, 4, 4, 6, 10]}


def parse(task, source=None, **given):
    given = {"tags": "folk", "lyrics": "La la", "seed": 1, "steps": 2} | given
    if source is None:
        return TASKS[task].parse(given).make_repeatable()
    return TASKS[task].parse(given | {"source": "song"}).with_source(source.seconds).make_repeatable()


def render(model, task, source=None, raw=False, **given):
    return join_audio(model.run(parse(task, source, **given), source, raw))


@pytest.mark.parametrize("length", [1, 7, 8, 9, 16, 43])
@pytest.mark.parametrize("key_heads", [1, 2, 4])
def test_the_tiled_window_equals_a_dense_mask(length, key_heads):
    generator = torch.Generator().manual_seed(0)
    queries, keys, values = (torch.randn(1, n, length, 8, generator=generator) for n in (4, key_heads, key_heads))
    steps = torch.arange(length)
    mask = torch.where((steps[:, None] - steps).abs() <= 8, 0.0, -torch.inf)
    window = dit.SlidingWindow(length, 8, 4 // key_heads, queries.device)
    assert error(window(queries, keys, values), attend(queries, keys, values, mask)) < 1e-6
    assert error(dit.attend_to_all(queries, keys, values), attend(queries, keys, values)) < 1e-6


def test_the_published_vae_gets_small_margins():
    assert 8 < vae.coarse_reach(PUBLISHED_VAE) + vae.fine_reach(PUBLISHED_VAE) / 60 <= 10
    assert 6 < vae.encoder_reach(PUBLISHED_VAE) <= 7


def test_chunks_give_what_one_pass_does(model, monkeypatch):
    stages = model.stages
    monkeypatch.setattr(codec, "COARSE_CHUNK_FRAMES", 21)
    monkeypatch.setattr(codec, "FINE_CHUNK_FRAMES", 4)
    monkeypatch.setattr(codec, "ENCODER_CHUNK_FRAMES", 11)
    latents = torch.randn(1, 70, stages.channels, generator=torch.Generator().manual_seed(0))
    whole = stages.fine_decoder(stages.coarse_decoder(latents.transpose(1, 2)))[0]
    assert error(torch.cat(list(codec.decode(stages, latents)), 1), whole) < 1e-5
    part = torch.cat(list(codec.decode(stages, latents, range(25, 50))), 1)
    assert error(part, whole[:, 25 * stages.hop : 50 * stages.hop]) < 1e-5
    sound = whole[:, :-77]
    chunks = [chunk for chunk, _ in codec.encode(stages, sound)]
    assert error(torch.cat(chunks, 2), stages.vae_encoder(sound[None])) < 1e-5


def test_a_new_song_comes_in_pieces_and_has_the_length_asked_for(model):
    options = parse("music", duration=2.4)
    events = list(model.run(options))
    assert sum(isinstance(event, Audio) for event in events) > 1
    assert join_audio(events).seconds == pytest.approx(2.4)
    assert list(dict.fromkeys(event.phase for event in events if isinstance(event, Progress))) == list(
        options.workload()
    )


@pytest.mark.parametrize(("rate", "channels"), [(44_100, 2), (22_050, 1)])
@pytest.mark.parametrize(("start", "end"), [(1.23, 2.71), (0, 1), (3.5, 99), (0, 99), (2, 2.1)])
def test_a_repaint_changes_only_its_span(model, rate, channels, start, end):
    source = tone(6.01, rate, channels)
    result = render(model, "repaint", source, start=start, end=end)
    assert (result.rate, result.samples.shape) == (rate, source.samples.shape)
    changed = np.flatnonzero((result.samples != source.samples).any(0)) / rate
    assert (changed[0], changed[-1]) == pytest.approx((start, min(end, source.seconds)), abs=0.002)
    assert start - 1 / rate <= changed[0] < changed[-1] < end


@pytest.mark.parametrize(("before", "after"), [(0, 1.37), (0.73, 0), (0.5, 4.2)])
def test_an_extension_keeps_its_source_and_adds_exactly_what_was_asked(model, before, after):
    source = tone(2.03)
    result = render(model, "extend", source, before=before, after=after)
    first, fade, length = round(before * source.rate), round(CROSSFADE_S * source.rate), source.samples.shape[1]
    assert result.samples.shape[1] == first + length + round(after * source.rate)
    assert np.array_equal(result.samples[:, first + fade : first + length - fade], source.samples[:, fade:-fade])


def test_the_new_part_lies_where_the_model_made_it(model):
    source = tone(6, model.stages.rate)
    options = parse("extend", source, before=1.01, after=1)
    whole = torch.cat(list(codec.decode(model.stages, finish(model.compose(options, source, raw=False)))), 1).numpy()
    result = join_audio(model.run(options, source)).samples
    offset = 26 * model.stages.hop - round(1.01 * source.rate)
    for part in (slice(500, 4000), slice(35_000, 38_000)):
        ours, made = result[0, part], whole[0, offset:][part]
        assert np.corrcoef(ours, made)[0, 1] > 0.95


@pytest.mark.parametrize(
    ("task", "given"), [("music", {"duration": 3}), ("repaint", {"start": 1.5}), ("extend", {"before": 2.01})]
)
def test_a_preview_says_where_its_sound_lies_in_the_take(model, task, given):
    source = None if task == "music" else tone(3, model.stages.rate)
    events = list(model.run(parse(task, source, **given), source))
    previews = [event for event in events if isinstance(event, PreviewEvent)]
    heard = join_audio([preview.audio for preview in previews])
    assert previews[0].audio.seconds + previews[0].remaining_s == pytest.approx(heard.seconds)
    in_take = join_audio(events).samples[0, round((previews[0].start_s + 0.25) * heard.rate) :]
    assert np.corrcoef(heard.samples[0, heard.rate // 4 :][: heard.rate], in_take[: heard.rate])[0, 1] > 0.95


@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_a_cover_has_its_sources_length(model, strength):
    source = tone(3.33)
    assert render(model, "cover", source, strength=strength).samples.shape == source.samples.shape


def test_a_retake_departs_as_far_as_its_variance_says(model):
    take = render(model, "music", raw=True, duration=2).samples
    distances = [
        error(render(model, "retake", raw=True, duration=2, retake_seed=5, variance=variance).samples, take)
        for variance in (0, 0.1, 1)
    ]
    assert 0 == distances[0] < distances[1] < distances[2]


def test_nothing_kept_from_one_job_changes_the_next(model, pack_root, load_once):
    source, other = tone(6), tone(6, level=0.1)
    first = render(model, "repaint", source, start=1, end=2).samples
    lora = str(lora_file(pack_root(PACK) / "example" / "ace-step-1.5-LoRA"))
    for changed in (
        render(model, "repaint", other, start=1, end=2),
        render(model, "repaint", source, start=1, end=2, lora=lora),
        render(model, "repaint", source, start=1, end=2, tags="rock"),
        render(model, "repaint", source, start=1, end=2, lyrics="Na na", shift=1),
    ):
        assert not np.array_equal(changed.samples, first)
        assert np.array_equal(render(model, "repaint", source, start=1, end=2).samples, first)


@pytest.mark.slow
def test_switching_a_lora_on_openvino_compiles_nothing(pack_root, load_once):
    model = load_once(AceStep15, pack_root(PACK) / REPOSITORY, "openvino", "cpu")
    plain = render(model, "music", duration=2).samples
    compile_s = model.stages.engine.compile_s
    for name in ("ace-step-1.5-LoRA", "ace-step-1.5-second-LoRA"):
        lora = str(lora_file(pack_root(PACK) / "example" / name))
        assert error(render(model, "music", duration=2, lora=lora).samples, plain) > 0.01
    assert np.array_equal(render(model, "music", duration=2).samples, plain)
    assert model.stages.engine.compile_s == compile_s


@pytest.mark.parametrize("tags", ["a patient, glowing arrangement; " * 40, "温柔" * 400])
def test_long_tags_are_cut_so_that_the_metadata_survives(model, tags):
    options = parse("music", tags=tags, duration=2, bpm=77)
    song = model.tokenizer.fit_caption(prompts.Song.from_options(options, raw=False))
    assert len(song.caption) > 20
    assert tags.startswith(song.caption)
    ending = model.tokenizer.text_ids(prompts.Song("", "", "en", 2, 77, None, None), prompts.FROM_SILENCE)[-30:]
    assert model.tokenizer.text_ids(song, prompts.FROM_SILENCE)[-30:] == ending
    assert isinstance(next(model.run(options)), WarningEvent)


def test_silence_is_as_long_as_the_longest_layout(model):
    assert model.stages.silence(15_020).shape[1] == 15_020
