"""Each model file is mapped once and read-only, since Windows charges every writable mapping in full.

The four large families are checked where whole requests already run, in `cuda/test_fake_card.py`.
"""

import re
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import pytest
import torch
from safetensors.torch import save_file

from studio.core.errors import DamagedFileError
from studio.families.gpt_sovits.weights import read_tensors
from studio.families.whisper.pipeline import Whisper
from studio.music.lora import read_lora
from studio.music.lora_layout import LoraTarget
from studio.nn.checkpoint import read_tensor
from tests.support.helpers import engine_for, is_one_sentence
from tests.support.mappings import ONCE_READ_ONLY, mappings_under


def test_whisper_maps_its_file_once_and_read_only(real_models, tmp_path):
    whisper = Whisper(folder := real_models / "openai/whisper-base", engine_for("torch", "fp32", tmp_path))
    assert mappings_under(folder) == {"model.safetensors": ONCE_READ_ONLY}
    del whisper


@pytest.mark.slow
def test_a_lora_is_mapped_read_only_and_let_go_with_its_tensors(tmp_path):
    layer = "transformer_blocks.0.attn.to_q"
    factors = {f"{layer}.lora_A.weight": torch.ones(2, 8), f"{layer}.lora_B.weight": torch.ones(8, 2)}
    save_file(factors, file := tmp_path / "mine.safetensors")
    lora = read_lora(file, 1, LoraTarget("a model", {layer: (8, 8)}, "transformer_", {}))
    assert mappings_under(tmp_path) == {file.name: ONCE_READ_ONLY}
    del lora
    assert mappings_under(tmp_path) == {}


def test_every_type_and_shape_is_read_as_it_was_saved_and_a_replaced_file_is_read_anew(tmp_path):
    values, file = torch.arange(6).reshape(2, 3), tmp_path / "model.safetensors"
    saved = {str(dtype): values.to(dtype) for dtype in (torch.bfloat16, torch.float16, torch.float32, torch.int64)}
    save_file(saved | {"empty": torch.ones(0, 3)}, file, {"format": "pt"})
    held = [read_tensor(file, name) for name in saved]
    assert [tensor.tolist() for tensor in held] == [values.tolist()] * len(saved)
    assert read_tensor(file, "empty").shape == (0, 3)
    save_file({"torch.float32": torch.ones(1)}, newer := tmp_path / "newer")
    newer.replace(file)
    assert read_tensor(file, "torch.float32").tolist() == [1]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: b"", "empty"),
        (lambda content: content[:-1], "cut short"),
        (lambda content: b"<!DOCTYPE html>", "no safetensors header"),
        (lambda content: content.replace(b"F32", b"X32"), "does not describe tensors"),
        (lambda content: content.replace(b"[4]", b"[5]"), "wrong size"),
        (lambda content: content.replace(b'"w"', b'"v"'), "lacks the tensor w"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(tmp_path, spoil, cause):
    save_file({"w": torch.ones(4)}, file := tmp_path / "model.safetensors")
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(DamagedFileError, match=rf"{re.escape(str(file))} .*{cause}") as refusal:
        read_tensor(file, "w")
    assert is_one_sentence(refusal.value)


@pytest.mark.parametrize("stamp", [b"PK", b"06"])
@pytest.mark.parametrize("packed_again", [None, ZIP_STORED, ZIP_DEFLATED])
def test_a_torch_checkpoint_is_read_as_torch_saved_it(tmp_path, stamp, packed_again):
    whole, file = torch.arange(24.0).reshape(4, 6), tmp_path / "mine.pth"
    saved = {"whole": whole, "view": whole.T[1:, ::2], "half": torch.nn.Parameter(whole.half()), "n": torch.tensor(7)}
    torch.save({"weight": saved}, file)
    if packed_again is not None:
        with ZipFile(file) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        with ZipFile(file, "w", packed_again) as archive:
            for name, content in entries.items():
                archive.writestr(name, content)
    file.write_bytes(stamp + file.read_bytes()[2:])
    first, second = read_tensors(file), read_tensors(file)
    for tensors in first, second:
        torch.testing.assert_close(tensors, saved, rtol=0, atol=0)
    assert mappings_under(tmp_path) == ({} if packed_again == ZIP_DEFLATED else {file.name: ONCE_READ_ONLY})
