"""A very small ACE-Step with random weights, in the published layout. It needs no reference pack."""

import json
import math
import string
import zlib
from collections import ChainMap

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from studio.families.ace_step import context, dcae, dit, vocoder
from tests.support.helpers import ACE_STEP

TRANSFORMER = {
    "attention_head_dim": 8,
    "in_channels": 8,
    "inner_dim": 16,
    "lyric_encoder_vocab_size": 320,
    "lyric_hidden_size": 32,
    "mlp_ratio": 2.5,
    "num_attention_heads": 2,
    "num_layers": 16,  # one more than ERG's first block
    "out_channels": 8,
    "patch_size": [16, 1],
    "rope_theta": 1e6,
    "text_embedding_dim": 16,
}
UMT5 = {"d_ff": 24, "d_kv": 8, "d_model": 16, "num_heads": 2, "num_layers": 9, "vocab_size": 32}
DCAE = {
    "attention_head_dim": 8,
    "decoder_block_out_channels": [4, 8, 8, 16],
    "decoder_block_types": ["ResBlock", "ResBlock", "ResBlock", "EfficientViTBlock"],
    "decoder_layers_per_block": [1, 1, 2, 1],
    "decoder_qkv_multiscales": [[], [], [], [5]],
    "encoder_block_out_channels": [4, 8, 8, 16],
    "downsample_block_type": "Conv",
    "encoder_block_types": ["ResBlock", "ResBlock", "ResBlock", "EfficientViTBlock"],
    "encoder_layers_per_block": [1, 1, 2, 1],
    "encoder_qkv_multiscales": [[], [], [], [5]],
    "in_channels": 2,
    "latent_channels": 8,
    "upsample_block_type": "interpolate",
}
VOCODER = {
    "depths": [1, 1],
    "dims": [8, 16],
    "input_channels": 128,
    "kernel_sizes": [7],
    "num_mels": 16,
    "post_conv_kernel_size": 13,
    "pre_conv_kernel_size": 13,
    "resblock_dilation_sizes": [[1, 3], [1, 5]],
    "resblock_kernel_sizes": [3, 7],
    "upsample_initial_channel": 32,
    "upsample_kernel_sizes": [16, 16, 16],
    "upsample_rates": [8, 8, 8],
}
MEL_TRANSFORM = {
    "mel_transform.spectrogram.window": torch.hann_window(2048),
    "mel_transform.mel_scale.fb": (1 - (torch.arange(1025)[:, None] / 6 - torch.arange(128)).abs()).clamp(min=0) / 6,
}
WEIGHTS = "diffusion_pytorch_model.safetensors"
TAG_WORDS = ["<pad>", "</s>", "<s>", "<unk>", ",", "folk", "guitar", "jazz", "piano", "warm"]
LYRIC_MARKERS = ["[STOP]", "[UNK]", "[SPACE]", "[en]", "[de]", "[zh-cn]", "[verse]", "[chorus]"]


def noise(name, shape):
    """The same on every machine: NumPy freezes its raw bit streams, though not its distributions."""
    bits = np.random.PCG64(zlib.crc32(name.encode())).random_raw(math.prod(shape))
    return torch.from_numpy((bits >> 40) / 2**23 - 1).float().reshape(shape)


def random_weights(network, config, prefix=""):
    with torch.device("meta"):
        slots = network(config).state_dict()
    tensors = {}
    for name, slot in ((prefix + name, slot) for name, slot in slots.items()):
        values = noise(name, slot.shape)
        if slot.ndim > 1:
            values *= slot[0].numel() ** -0.5 * 1.5
        else:
            # A norm's gain is near 1. Large biases in the vocoder would drown its input.
            values = values * (0.002 if name.startswith("head.") else 0.2) + name.endswith("weight")
        if name.startswith("head.") and name.endswith("weight"):
            tensors[f"{name}_g"] = (4 if "ups" in name else 1) * values.norm(dim=(1, 2), keepdim=True)
            name, values = f"{name}_v", 3 * values
        tensors[name] = (
            values[..., None] if name.endswith(("inverted_conv.conv.weight", "point_conv.conv.weight")) else values
        )
    return tensors


def write_part(folder, config, tensors, file=WEIGHTS, dtype=torch.bfloat16):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file({name: tensor.to(dtype).contiguous() for name, tensor in tensors.items()}, folder / file)


def write_checkpoint(root):
    folder = root / ACE_STEP
    transformer = {"projectors.0.0.weight": torch.full((2, 2), torch.nan)}  # unused, like a fifth of the real file
    for network in (dit.Dit, dit.CrossAttentionMemory, dit.TimestepEmbedding, context.TagContext, context.LyricContext):
        transformer |= random_weights(network, TRANSFORMER)
    write_part(folder / "ace_step_transformer", TRANSFORMER, transformer)
    umt5 = random_weights(context.TagEncoder, UMT5) | {"shared.weight": noise("shared", (32, 16))}
    write_part(folder / "umt5-base", UMT5, umt5, "model.safetensors", torch.float32)
    halves = [random_weights(half, DCAE, "decoder.") for half in (dcae.DecoderGlobal, dcae.DecoderLocal)]
    halves += [random_weights(half, DCAE, "encoder.") for half in (dcae.EncoderLocal, dcae.EncoderGlobal)]
    write_part(folder / "music_dcae_f8c8", DCAE, dict(ChainMap(*halves)))
    backbone, head = (
        random_weights(vocoder.VocoderBackbone, VOCODER, "backbone."),
        random_weights(vocoder.VocoderHead, VOCODER, "head."),
    )
    write_part(folder / "music_vocoder", VOCODER, backbone | head | MEL_TRANSFORM)
    write_tokenizers(folder)
    write_lora(root / "example" / "lora" / "pytorch_lora_weights.safetensors")
    write_lora(root / "example" / "other" / "other.safetensors", {"transformer_blocks.1.attn.to_v": 16})


def write_tokenizers(folder):
    tags = Tokenizer(models.WordLevel({word: n for n, word in enumerate(TAG_WORDS)}, "<unk>"))
    tags.pre_tokenizer = pre_tokenizers.Whitespace()
    tags.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tags.save(str(folder / "umt5-base" / "tokenizer.json"))
    symbols = [*LYRIC_MARKERS, *string.ascii_lowercase, *string.digits]
    lyrics = Tokenizer(models.BPE({symbol: n for n, symbol in enumerate(symbols)}, [], unk_token="[UNK]"))
    lyrics.add_special_tokens(LYRIC_MARKERS)
    (folder / "lyric_tokenizer").mkdir()
    lyrics.save(str(folder / "lyric_tokenizer" / "vocab.json"))


def write_lora(file, layers=None):
    """`layers` maps a module's path to its width."""
    layers = layers or {
        "transformer_blocks.0.attn.to_out.0": 16,
        "transformer_blocks.3.cross_attn.to_v": 16,
        "lyric_encoder.encoders.1.self_attn.linear_q": 32,
    }
    shapes = {f"{path}.lora_A.weight": (3, width) for path, width in layers.items()}
    shapes |= {f"{path}.lora_B.weight": (width, 3) for path, width in layers.items()}
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: 0.5 * noise(name, shape) for name, shape in shapes.items()}, file)
