"""Tests of whole texts, caching and loading."""

import json
import re
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from studio.core.clips import ReferenceClips
from studio.core.errors import DamagedFileError, InputError, StudioError
from studio.core.events import Audio, Progress, WarningEvent
from studio.families.moss_realtime import pipeline, prompt, sampling, voices
from studio.families.moss_realtime.codec import Codec
from studio.families.moss_realtime.language_model import LanguageModel
from studio.families.moss_realtime.shared_parts import CODEC_REPOSITORY
from tests.families.moss_realtime.helpers import (
    FRAME_SAMPLES,
    PACK,
    TINY_ONLY,
    joined_audio,
    read_recording,
    reference_clips,
    speak_options,
)
from tests.support.helpers import engine_for, error, finish, is_one_sentence

pytestmark = [pytest.mark.pack, TINY_ONLY, pytest.mark.slow]
PARAGRAPHS = (
    "Good night.\n\nWe will meet in the red garden at one, if it is dry.\n\nHello there.\n\nTurn left at the bridge."
)


def warnings(events):
    return [event.text for event in events if isinstance(event, WarningEvent)]


def test_later_passages_share_a_batch_and_are_what_they_are_alone(placed, encodings, monkeypatch):
    options, batches, frame = (
        speak_options(PARAGRAPHS, ref_audio="voice_a.wav", max_frames=8),
        [],
        placed.parts.model.frame,
    )
    monkeypatch.setattr(placed.parts.model, "frame", lambda x, choose: batches.append(len(x)) or frame(x, choose))
    events = list(placed.run(options, reference_clips(options, encodings)))
    assert list(dict.fromkeys(batches))[:3] == [1, 3, 2]
    fractions = [event.fraction for event in events if isinstance(event, Progress)]
    assert fractions == sorted(fractions)
    assert [event.seconds for event in events if isinstance(event, Audio) and not event.samples.any()] == [0.7] * 3
    monkeypatch.setattr(pipeline, "MAX_BATCH_PASSAGES", 1)
    assert error(joined_audio(events), joined_audio(placed.run(options, reference_clips(options, encodings)))) < 1e-5


def test_with_no_recording_the_first_speech_is_the_voice_of_the_rest(model, read, monkeypatch):
    monkeypatch.setattr(pipeline, "MIN_VOICE_FRAMES", 3)
    events = list(
        model.run(speak_options("The train leaves at one from platform two, so be quick.\n\n" * 4, max_frames=2))
    )
    (voice,) = [codes for rows in read if len(codes := rows[rows[..., 0] == prompt.AUDIO_PAD][:, 1:])]
    assert len(voice) == 4
    assert (
        error(model.parts.codec.open_decoder()(voice[:2]).samples[0], joined_audio(events)[: 2 * FRAME_SAMPLES]) < 1e-5
    )
    assert len(read[-1]) == 2
    assert len(warnings(events)) == 1


def test_a_voices_prefix_is_read_once_and_few_are_kept(model, read, encodings):
    options = speak_options(ref_audio="voice_a.wav", max_frames=2)
    first, again = (joined_audio(model.run(options, reference_clips(options, encodings))) for _ in range(2))
    assert np.array_equal(first, again)
    assert sum(bool((rows[..., 0] == prompt.AUDIO_PAD).any()) for rows in read) == 1
    for token in range(10):
        finish(model.parts.voices.open_context(prompt.rows([token])))
    assert len(model.parts.voices._prefixes) == voices.MAX_CACHED_PREFIXES


def test_the_encoder_is_loaded_only_for_a_new_voice(folder, tmp_path, monkeypatch):
    engine, names = engine_for("torch", "fp32", tmp_path), []
    monkeypatch.setattr(engine, "decoder", lambda spec, build=engine.decoder: names.append(spec.name) or build(spec))
    model, loads = pipeline.load(folder, engine), []
    for voice in None, "voice_b.wav", "voice_b.wav":
        options = speak_options(ref_audio=voice, max_frames=1)
        list(model.run(options, reference_clips(options, tmp_path)))
        loads.append(sum("encoder" in name for name in names))
    assert loads == [0, 4, 4]


def test_opening_a_conversation_does_no_work(model, read):
    model.converse(speak_options(ref_audio="absent.wav", history=[{"text": "Hello."}]), ReferenceClips())
    assert not read


def test_a_recording_of_any_rate_and_channels_keeps_only_its_whole_frames(model):
    samples = read_recording("voice_a.wav").samples[:, : 16 * FRAME_SAMPLES + 1900]
    exact = finish(model.parts.voices.encode_audio(Audio(samples[:, : 16 * FRAME_SAMPLES], 24_000)))
    assert torch.equal(finish(model.parts.voices.encode_audio(Audio(samples.repeat(2, 0), 24_000))), exact)
    assert len(finish(model.parts.voices.encode_audio(Audio(samples, 48_000)))) == 8


@pytest.mark.parametrize(("seconds", "fault"), [(0.05, "too short"), (121, "up to 120 s")])
def test_a_recording_that_cannot_be_used_is_refused(model, seconds, fault):
    with pytest.raises(InputError, match=fault):
        finish(model.parts.voices.encode_audio(model.parts.codec.silence(seconds)))


def test_an_end_in_the_first_frame_is_heeded_and_told(model, monkeypatch):
    monkeypatch.setattr(sampling, "sample_code", lambda logits, *_: torch.tensor(prompt.END))
    events = list(model.run(speak_options()))
    assert not len(joined_audio(events))
    assert warnings(events) == ["The model stopped before the end of the text; try another seed."]


def test_speech_that_never_ends_is_cut_off_and_told(model, monkeypatch):
    monkeypatch.setattr(sampling, "sample_code", lambda logits, *_: torch.tensor(0))
    events = list(model.run(speak_options(max_frames=5)))
    assert [event.samples.shape[1] // FRAME_SAMPLES for event in events if isinstance(event, Audio)] == [1, 2, 2]
    assert "limit of 0.4 s" in warnings(events)[0]


def test_an_overflow_is_an_error(model, monkeypatch):
    monkeypatch.setattr(model.parts.model, "read", lambda *_: torch.full((1, 1, 64), torch.nan))
    monkeypatch.setattr(model.parts.voices, "_prefixes", {})
    with pytest.raises(StudioError, match="overflowed"):
        list(model.run(speak_options()))


def copy_codec_renamed(folder, tmp_path, change):
    """Copy the codec with its tensors renamed by `change`, dropping those for which it returns None."""
    copy = shutil.copytree(folder.parents[1] / CODEC_REPOSITORY, tmp_path / "codec", copy_function=shutil.copyfile)
    for shard in copy.glob("*.safetensors"):
        tensors = {change(name): tensor.clone() for name, tensor in load_file(shard).items() if change(name)}
        save_file(tensors, shard)
    return Codec(copy, engine_for("torch", "fp32", tmp_path))


@pytest.mark.parametrize(
    "spellings",
    [
        {"projs.0.weight": "proj.weight", "linear1": "ffn.0", "linear2": "ffn.2"},
        {"in_projs.0.weight": "in_proj_weight", "parametrizations.weight.original0": "weight_g"}
        | {"parametrizations.weight.original1": "weight_v"},
    ],
)
def test_the_codec_loads_under_the_names_of_other_copies(model, folder, tmp_path, spellings):
    def change(name):
        return re.sub("|".join(spellings), lambda found: spellings[found[0]], name)

    ours, published, audio = (
        copy_codec_renamed(folder, tmp_path, change),
        model.parts.codec,
        read_recording("user_b.wav"),
    )
    codes = published.quantiser.codes(finish(published.latent(audio)))
    assert torch.equal(ours.quantiser.codes(finish(ours.latent(audio))), codes)
    assert error(ours.open_decoder()(codes).samples, published.open_decoder()(codes).samples) < 1e-6


def test_a_missing_tensor_is_named(folder, tmp_path):
    lost = "decoder.2.transformer.layers.0.linear1.weight"
    with pytest.raises(DamagedFileError) as refusal:
        copy_codec_renamed(folder, tmp_path, lambda name: None if name == lost else name)
    assert lost in str(refusal.value.__cause__)


@pytest.mark.parametrize("case", PACK.stage_cases("local"))
def test_a_config_saved_by_a_later_transformers_gives_the_same(folder, tmp_path, case):
    config = json.loads((folder / "config.json").read_bytes())
    for part in config["language_config"], config["local_config"]:
        part["rope_parameters"] = {"rope_theta": part.pop("rope_theta", 1e6)}
    (tmp_path / "config.json").write_text(json.dumps(config))
    shutil.copyfile(folder / "model.safetensors", tmp_path / "model.safetensors")
    model, arrays = LanguageModel(tmp_path, engine_for("torch", "fp32", tmp_path)), PACK.arrays(case)
    assert torch.equal(model.frame(arrays["hidden"], lambda logits, _: logits.argmax(-1)), arrays["codes"])


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"text": ""}, "nothing to say"),
        ({"speed": 1.5}, "no control of speed"),
        ({"user_text": "Hello?"}, "beside its recording"),
        ({"history": [{"text": "Yes.", "user_text": "Hello?"}]}, "beside its recording"),
        ({"history": ["Yes."]}, "each with a 'text'"),
        ({"text_chunks": ["Other", " words."]}, "differ"),
        ({"text_chunks": "Hello there."}, "list of texts"),
    ],
)
def test_a_faulty_request_is_refused_in_a_sentence(options, fault):
    with pytest.raises(InputError, match=fault) as refusal:
        speak_options(**options)
    assert is_one_sentence(refusal.value)


def test_an_empty_name_is_no_voice(model):
    assert len(joined_audio(model.run(speak_options(ref_audio="", max_frames=1)))) == FRAME_SAMPLES
