"""The networks of a SoVITS file. Two encode the reference, and three turn semantic tokens into audio.

Those three, the prior, the flow and the vocoder, are built from transformers' VITS layers.
"""

import math
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.families.gpt_sovits.checkpoint_info import CODE_COUNT, SYMBOL_COUNT, SovitsInfo, SovitsSizes
from studio.families.gpt_sovits.speaker_encoder import SPEAKER_WIDTH
from studio.families.gpt_sovits.weights import CheckpointNetwork

HUBERT_WIDTH = 768
STYLE_BINS = 704
STYLE_WIDTH = 128
STYLE_HEADS = 2
CODEBOOK = r"quantizer\.vq\.layers\.0\._codebook\.embed$"

MIXER_WIDTH = 512
MIXER_HEADS = 4
OUTER_KERNEL = 7  # of the vocoder's first and last convolutions


class SemanticQuantiser(CheckpointNetwork):
    """Turns the reference's HuBERT features into the semantic tokens that prompt the GPT."""

    owns = r"(ssl_proj|quantizer)\."
    unused = r"\.(inited|cluster_size|embed_avg)$"
    renames = ((CODEBOOK, "codebook"),)

    def __init__(self) -> None:
        super().__init__()
        self.ssl_proj = nn.Conv1d(HUBERT_WIDTH, HUBERT_WIDTH, 2, stride=2)
        self.codebook = nn.Parameter(torch.empty(CODE_COUNT, HUBERT_WIDTH))

    def forward(self, hidden: Tensor) -> Tensor:
        """Map HuBERT's [1, frames, 768] to the nearest code for each pair of frames."""
        x = self.ssl_proj(hidden.transpose(1, 2))[0]
        codes = self.codebook
        return (2 * codes @ x - codes.square().sum(1, keepdim=True)).argmax(0)


class StyleEncoder(CheckpointNetwork):
    """Encodes the reference's spectrogram as the timbre vector that conditions the other SoVITS networks."""

    owns = r"(ref_enc|sv_emb|prelu)\."
    renames = ((r"^ref_enc\.", ""), (r"(spectral\.\d|^fc)\.fc", r"\1"), (r"conv1\.conv\.", ""))

    def __init__(self, info: SovitsInfo) -> None:
        super().__init__()
        width = STYLE_WIDTH
        voice = info.model.gin_channels
        self.spectral = nn.Sequential(
            nn.Linear(STYLE_BINS, width), nn.Mish(), nn.Identity(), nn.Linear(width, width), nn.Mish()
        )
        self.temporal = nn.ModuleList(nn.Conv1d(width, 2 * width, 5, padding=2) for _ in range(2))
        self.slf_attn = nn.ModuleDict({name: nn.Linear(width, width) for name in ("w_qs", "w_ks", "w_vs", "fc")})
        self.fc = nn.Linear(width, voice)
        if info.is_pro:
            self.sv_emb = nn.Linear(SPEAKER_WIDTH, voice)
            self.prelu = nn.PReLU(voice)

    def forward(self, spectrogram: Tensor, speaker: Tensor | None = None) -> Tensor:
        """Map a spectrogram [1, bins, frames], and a Pro version's speaker vector, to the timbre [1, channels, 1]."""
        x = self.spectral(spectrogram[:, :STYLE_BINS].transpose(1, 2)).transpose(1, 2)
        for conv in self.temporal:
            x = x + F.glu(conv(x), 1)
        x = x.transpose(1, 2)
        timbre = self.fc(x + self._attend(x)).mean(1)
        return (timbre if speaker is None else self.prelu(timbre + self.sv_emb(speaker)))[..., None]

    def _attend(self, x: Tensor) -> Tensor:
        q, k, v = (
            self.slf_attn[name](x).unflatten(2, (STYLE_HEADS, -1)).transpose(1, 2) for name in ("w_qs", "w_ks", "w_vs")
        )
        heads = F.scaled_dot_product_attention(q, k, v, scale=STYLE_WIDTH**-0.5)  # by the width, not by a head's
        return self.slf_attn["fc"](heads.transpose(1, 2).flatten(2))


def _vits_layers(model: SovitsSizes) -> tuple[ModuleType, Any]:
    """Return the VITS layers' module and a config. What is not set here has the same default in both projects."""
    from transformers.models.vits import VitsConfig, modeling_vits  # slow, and not needed once a stage is cached

    return modeling_vits, VitsConfig(
        hidden_size=model.hidden_channels,
        num_attention_heads=model.n_heads,
        ffn_dim=model.filter_channels,
        ffn_kernel_size=model.kernel_size,
        flow_size=model.inter_channels,
        speaker_embedding_size=model.gin_channels,
        **model.model_dump(include={name for name in SovitsSizes.model_fields if name.startswith(("up", "res"))}),
    )


def _relative_embeddings(table: Tensor, length: int) -> Tensor:
    """Return a row for each distance that `length` allows.

    The library's own method branches on the length, which a trace cannot do.
    """
    surplus = int(table.shape[1]) // 2 + 1
    return F.pad(table, (0, 0, length, length))[:, surplus:-surplus]


class VitsEncoder(nn.Module):
    """A stack of VITS transformer layers with relative positions."""

    def __init__(self, model: SovitsSizes, depth: int) -> None:
        super().__init__()
        vits, config = _vits_layers(model)
        layers = [vits.VitsEncoderLayer(config) for _ in range(depth)]
        for layer in layers:
            layer.attention._get_relative_embeddings = _relative_embeddings
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x, torch.ones_like(x[..., :1]))[0]
        return x


class TimbreCrossAttention(nn.Module):
    """Lets each frame attend to the phonemes, and adds the timbre. The original calls it MRTE."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.c_pre = nn.Linear(width, MIXER_WIDTH)
        self.text_pre = nn.Linear(width, MIXER_WIDTH)
        self.conv_q, self.conv_k, self.conv_v, self.conv_o = (nn.Linear(MIXER_WIDTH, MIXER_WIDTH) for _ in range(4))
        self.c_post = nn.Linear(MIXER_WIDTH, width)

    def forward(self, frames: Tensor, text: Tensor, timbre: Tensor) -> Tensor:
        frames = self.c_pre(frames)
        text = self.text_pre(text)
        projected = self.conv_q(frames), self.conv_k(text), self.conv_v(text)
        q, k, v = (x.unflatten(2, (MIXER_HEADS, -1)).transpose(1, 2) for x in projected)
        heard = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        return self.c_post(self.conv_o(heard) + frames + timbre)


class PriorEncoder(CheckpointNetwork):
    """Predicts the distribution of the latent from the semantic tokens, the phonemes and the timbre."""

    owns = rf"(enc_p|ge_to512)\.|{CODEBOOK}"
    renames = (
        (CODEBOOK, "codebook.weight"),
        (r"^enc_p\.|cross_attention\.", ""),
        (r"attn_layers\.(\d+)", r"layers.\1.attention"),
        (r"attention\.conv_o", "attention.out_proj"),
        (r"attention\.conv_([qkv])", r"attention.\1_proj"),
        (r"ffn_layers\.(\d+)", r"layers.\1.feed_forward"),
        (r"norm_layers_1\.(\d+)", r"layers.\1.layer_norm"),
        (r"norm_layers_2\.(\d+)", r"layers.\1.final_layer_norm"),
        ("gamma$", "weight"),
        ("beta$", "bias"),
    )

    def __init__(self, info: SovitsInfo) -> None:
        super().__init__()
        model = info.model
        width = info.model.hidden_channels
        self.codebook = nn.Embedding(CODE_COUNT, HUBERT_WIDTH)
        self.ssl_proj = nn.Linear(HUBERT_WIDTH, width)
        self.text_embedding = nn.Embedding(SYMBOL_COUNT, width)
        self.encoder_text = VitsEncoder(model, model.n_layers)
        self.encoder_ssl = VitsEncoder(model, model.n_layers // 2)
        self.encoder2 = VitsEncoder(model, model.n_layers // 2)
        self.ge_to512 = nn.Linear(model.gin_channels, MIXER_WIDTH) if info.is_pro else nn.Identity()
        self.mrte = TimbreCrossAttention(width)
        self.proj = nn.Linear(width, 2 * model.inter_channels)

    def forward(self, tokens: Tensor, phonemes: Tensor, timbre: Tensor) -> Tensor:
        """Map one token a frame, [1, frames], to the means and then the log deviations, [1, 2 channels, frames]."""
        frames = self.encoder_ssl(self.ssl_proj(self.codebook(tokens)))
        text = self.encoder_text(self.text_embedding(phonemes))
        return self.proj(self.encoder2(self.mrte(frames, text, self.ge_to512(timbre.transpose(1, 2))))).transpose(1, 2)


class Flow(CheckpointNetwork):
    """VITS's normalising flow, run in reverse."""

    owns = r"flow\."
    renames = (
        *((rf"flows\.{2 * index}\.", f"flows.{index}.") for index in range(4)),  # the odd ones only flip channels
        (r"\.(pre|post)\.", r".conv_\1."),
        (r"\.enc\.", ".wavenet."),
    )

    def __init__(self, info: SovitsInfo) -> None:
        super().__init__()
        vits, config = _vits_layers(info.model)
        self.flow = vits.VitsResidualCouplingBlock(config)

    def forward(self, drawn: Tensor, timbre: Tensor) -> Tensor:
        """Map a sample of the prior to the vocoder's latent, both [1, channels, frames]."""
        return self.flow(drawn, torch.ones_like(drawn[:, :1]), timbre, reverse=True)


class Vocoder(CheckpointNetwork):
    """The HiFi-GAN generator that turns the latent into a waveform."""

    owns = r"dec\."
    renames = ((r"\.ups\.", ".upsampler."),)

    def __init__(self, info: SovitsInfo) -> None:
        super().__init__()
        vits, config = _vits_layers(info.model)
        self.dec = vits.VitsHifiGan(config)

    def forward(self, latent: Tensor, timbre: Tensor) -> Tensor:
        """Map a latent [1, channels, frames] to [1, 1, samples]."""
        return self.dec(latent, timbre)


def vocoder_reach(model: SovitsSizes) -> float:
    """Return the vocoder's receptive field to each side of a sample, in frames."""
    kernels = zip(model.resblock_kernel_sizes, model.resblock_dilation_sizes, strict=True)
    block = max(kernel // 2 * (sum(dilations) + len(dilations)) for kernel, dilations in kernels)
    reach = float(OUTER_KERNEL // 2)
    per_frame = 1
    for rate, kernel in zip(model.upsample_rates, model.upsample_kernel_sizes, strict=True):
        per_frame *= rate
        reach += (math.ceil((kernel + rate) / 2) + block) / per_frame
    return reach + OUTER_KERNEL // 2 / per_frame
