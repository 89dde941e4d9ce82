"""Whisper's stages against those of transformers, on a small checkpoint that has large-v3-turbo's 128 bins and fp16."""

import json

import pytest
import torch
from safetensors.torch import save_file

from studio.families.whisper import stages
from studio.families.whisper.config import WhisperConfig
from studio.families.whisper.spectrogram import log_mel
from tests.support.checkpoint import noise
from tests.support.helpers import engine_for, error, tone

SIZES = {"d_model": 64, "num_mel_bins": 128, "vocab_size": 90, "max_source_positions": 50, "max_target_positions": 20}
LAYERS = {"layers": 2, "ffn_dim": 96, "attention_heads": 2}
TOKENS = {"decoder_start_token_id": 81, "eos_token_id": 80, "pad_token_id": 80, "bos_token_id": 80}
GENERATION = {
    "alignment_heads": [[0, 1], [1, 0]],
    "lang_to_id": {"<|en|>": 82},
    "task_to_id": {"transcribe": 83},
    "prev_sot_token_id": 84,
    "no_timestamps_token_id": 86,
    "suppress_tokens": [],
}
CLOSE = 2e-5


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Their model in float32, and the folder of its checkpoint."""
    import transformers

    sizes = (
        SIZES | TOKENS | {f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in LAYERS.items()}
    )
    model = transformers.WhisperForConditionalGeneration(
        transformers.WhisperConfig(**sizes, attn_implementation="eager")
    )
    weights = {f"model.{name}": (noise(name, slot.shape) / 6).half() for name, slot in model.model.state_dict().items()}
    model.load_state_dict(weights, strict=False)
    folder = tmp_path_factory.mktemp("whisper")
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(sizes))
    (folder / "generation_config.json").write_text(json.dumps(GENERATION))
    return model.eval().requires_grad_(False), folder


@pytest.mark.parametrize("bins", [80, 128])
def test_the_spectrogram_is_theirs(bins):
    from transformers import WhisperFeatureExtractor

    samples = tone(2, 16_000, 1).samples[0] + noise("hiss", (32_000,)).numpy() / 50
    theirs = WhisperFeatureExtractor(bins)(samples, sampling_rate=16_000, return_tensors="pt").input_features
    assert error(log_mel(samples, 1500, bins), theirs) < CLOSE


@pytest.mark.parametrize("name", ["torch", "openvino"])
def test_cached_steps_on_a_padded_batch_give_their_logits_and_attention(name, original, compiled):
    theirs, folder = original
    engine, config = engine_for(name, "fp32", compiled), WhisperConfig.read(folder)
    encoder, decoder = engine.stage(stages.encoder(folder, config)), engine.decoder(stages.decoder(folder, config))
    spectrograms, tokens = noise("mel", (2, 128, 100)), torch.tensor([[81, 82, 5, 6, 7], [81, 82, 9, 3, 1]])
    expected = theirs(spectrograms, decoder_input_ids=tokens, output_attentions=True)

    sound = [torch.cat(rows) for rows in zip(*(encoder(row[None]) for row in spectrograms), strict=True)]
    padded = [torch.nn.functional.pad(tensor, (0, 0, 0, 7), value=3) for tensor in sound]
    mask = torch.where(torch.arange(57) < 50, 0.0, -1e4).expand(2, 1, 1, 57)
    x = stages.load_embeddings(folder, config)(tokens, torch.arange(5))
    context = decoder.open(2, 8, [mask, *padded])
    assert error(context(x[:, :3])[:, :270], expected.logits[:, :3].flatten(1)) < CLOSE
    assert error(context(x[:, 3:4])[:, :90], expected.logits[:, 3]) < CLOSE
    context.keep([1])
    rival = stages.load_embeddings(folder, config)(torch.tensor([[44]]), torch.tensor([4]))
    apart = torch.tensor([[1, 1, 1, 1, 1, 0], [1, 1, 1, 1, 0, 1]], dtype=torch.bool)  # as two beams are
    _, logits, _, queries = context(torch.cat([rival, x[1:, 4:]], 1), sees=apart).split([90, 90, 64, 64], 1)
    assert error(logits, expected.logits[1:, 4]) < CLOSE
    attention = (sound[2][1, 0] @ queries[0, 32:] / 32**0.5).softmax(0)
    assert error(attention, expected.cross_attentions[1][1, 0, 4]) < CLOSE
    assert encoder(spectrograms[:1, :, :40])[0].shape == (1, 2, 20, 32)
