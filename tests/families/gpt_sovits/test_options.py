"""Tests of which requests and checkpoints are refused, and which files the others need. None needs a pack."""

from functools import partial
from pathlib import Path

import pytest
import torch

from studio.catalog.cards import card_named
from studio.core.errors import InputError
from studio.families.gpt_sovits.checkpoint_info import GPT_MARKER_KEY, SOVITS_MARKER_KEY, GptSizes
from studio.families.gpt_sovits.files import WeightsFile
from studio.families.gpt_sovits.gpt import GptEmbeddings
from studio.families.gpt_sovits.options import SpeakOptions
from studio.families.gpt_sovits.weights import load_network, read_tensors
from tests.support.helpers import is_one_sentence

GPT, SOVITS = {GPT_MARKER_KEY: torch.zeros(732, 2)}, {SOVITS_MARKER_KEY: torch.zeros(732, 2)}


def options(**given):
    return SpeakOptions.parse({"text": "Hello there.", "ref_audio": "voice.wav"} | given)


def export(path, tensors, stamp=b"PK", config=None):
    torch.save({"weight": tensors, "config": config or {}}, path)
    path.write_bytes(stamp + path.read_bytes()[2:])
    return str(path)


def refusal(action):
    with pytest.raises(InputError) as caught:
        action()
    assert is_one_sentence(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "mode", "code"),
    [
        (None, "auto", None),
        ("English", "en", "en"),
        ("zh-CN", "zh", "zh"),
        ("zh-HK", "yue", "yue"),
        ("ALL_JA", "all_ja", "ja"),
        ("auto_yue", "auto_yue", None),
    ],
)
def test_languages_go_by_mode_code_or_name(name, mode, code):
    asked = options(language=name, ref_language=name)
    assert (asked.language, asked.ref_language, asked.text_language()) == (mode, mode, code)


def test_what_cannot_work_is_refused():
    assert "'French'" in refusal(lambda: options(language="French"))
    assert "ref_audio" in refusal(lambda: options(ref_audio=None))
    for seconds in (2.9, 10.1):
        assert "3 to 10 s" in refusal(partial(options().check_reference, seconds))


@pytest.mark.parametrize(
    ("given", "parts"),
    [
        ({}, set(card_named("gpt-sovits").usual_parts)),
        ({"version": "v2"}, {"gpt-v2", "v2"}),
        ({"version": "v2Pro", "text": "你好。"}, {"gpt-pro", "v2Pro", "speaker", "mandarin"}),
        ({"version": "v2", "ref_text": "你好。"}, {"gpt-v2", "v2", "mandarin"}),
        ({"gpt_weights": "a.ckpt", "sovits_weights": "a.pth", "text": "你好。", "language": "yue"}, {"speaker"}),
    ],
)
def test_a_request_needs_only_its_parts(given, parts):
    assert options(**given).parts() == parts <= {file.part for file in card_named("gpt-sovits").every_file}


def test_words_that_would_go_unsaid_are_named():
    assert any("Москва" in warning for warning in options(text="We flew to Москва.", language="en").warnings())


@pytest.mark.parametrize(
    ("option", "tensors", "stamp", "words"),
    [
        ("sovits_weights", SOVITS, b"00", "of v1,"),
        ("sovits_weights", SOVITS, b"02", "of v3,"),
        ("sovits_weights", SOVITS, b"04", "of v4 LoRA,"),
        ("sovits_weights", SOVITS, b"09", "stamped 09"),
        ("sovits_weights", {SOVITS_MARKER_KEY: torch.zeros(322, 2)}, b"PK", "of v1,"),
        ("sovits_weights", SOVITS | {"cfm.x": torch.zeros(1)}, b"PK", "v3, v4 or later"),
        ("sovits_weights", SOVITS | {"novel.x": torch.zeros(1)}, b"PK", "'novel'"),
        ("sovits_weights", SOVITS, b"06", "its config"),
        ("sovits_weights", SOVITS, b"no", "not a whole PyTorch checkpoint"),
        ("sovits_weights", GPT, b"PK", "give it as gpt_weights"),
        ("gpt_weights", SOVITS, b"06", "give it as sovits_weights"),
        ("gpt_weights", {GPT_MARKER_KEY: torch.zeros(512, 2)}, b"PK", "of v1,"),
        ("gpt_weights", {}, b"PK", "lacks the tensor"),
    ],
)
def test_a_checkpoint_that_is_not_covered_is_refused_by_name(tmp_path, option, tensors, stamp, words):
    asked = options(**{option: export(tmp_path / "mine.pth", tensors, stamp)})
    assert words in refusal(lambda: asked.check_files(tmp_path))


@pytest.mark.parametrize("stamp", [b"PK", b"06"])
def test_a_pickle_that_would_run_code_is_refused_and_does_not(tmp_path, stamp):
    marker = tmp_path / "marker"

    class Touches:
        def __reduce__(self):
            return Path.touch, (marker,)

    path = export(tmp_path / "mine.pth", SOVITS, stamp, Touches())
    assert "not safe" in refusal(lambda: options(sovits_weights=path).check_files(tmp_path))
    with pytest.raises(ValueError, match="not safe"):
        read_tensors(Path(path))
    assert not marker.exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"stray": torch.zeros(1)}, "stray belongs to no layer"),
        ({"text_alpha": None}, "lacks the tensor text_alpha"),
        ({"text_alpha": torch.zeros(2)}, "has shape"),
    ],
)
def test_loading_is_strict(tmp_path, change, words):
    build = partial(GptEmbeddings, GptSizes(hidden_dim=2, head=1, n_layer=1, phoneme_vocab_size=732, vocab_size=1025))
    tensors = {name: tensor for name, tensor in (build().state_dict() | change).items() if tensor is not None}
    file = WeightsFile(Path(export(tmp_path / "mine.ckpt", tensors)), None)
    assert words in refusal(lambda: load_network(build, file))
