"""HuBERT, which encodes the reference audio, and BERT, which encodes Mandarin text. Both come from transformers."""

from pathlib import Path

import torch
from torch import Tensor

from studio.families.gpt_sovits.weights import CheckpointNetwork
from studio.nn.model_files import read_config

BERT_WIDTH = 1024
SKIPPED_BERT_LAYERS = 2  # the features are those of the third layer from the end


class Hubert(CheckpointNetwork):
    """The HuBERT speech encoder, whose features become the reference's semantic tokens."""

    unused = "^masked_spec_embed$"
    renames = (("^", "hubert."),)

    def __init__(self, config_file: Path) -> None:
        from transformers import HubertConfig, HubertModel  # slow, and not needed once the stage is cached

        super().__init__()
        unmasked = {"mask_time_prob": 0.0, "mask_feature_prob": 0.0}  # masking is for training
        self.hubert = HubertModel(HubertConfig(**read_config(config_file) | unmasked))

    def forward(self, wave: Tensor) -> Tensor:
        """Map [1, samples] at 16 kHz to features [1, frames, 768], at 50 frames a second."""
        return self.hubert(wave).last_hidden_state


class Bert(CheckpointNetwork):
    """The Chinese BERT text encoder without its last two layers, which gives the GPT features for Mandarin."""

    renames = ((r"^bert\.", ""),)

    def __init__(self, config_file: Path) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        config = read_config(config_file)
        depth = config["num_hidden_layers"] - SKIPPED_BERT_LAYERS
        bert = BertModel(BertConfig(**config | {"num_hidden_layers": depth}), add_pooling_layer=False)
        self.embeddings = bert.embeddings
        self.encoder = bert.encoder
        del self.embeddings.position_ids, self.embeddings.token_type_ids  # no file fills these; `forward` does
        skipped = "|".join(str(depth + index) for index in range(SKIPPED_BERT_LAYERS))
        self.unused = rf"^cls\.|position_ids$|\.layer\.({skipped})\."

    def forward(self, ids: Tensor) -> Tensor:
        """Map ids [1, tokens] to features [1, tokens, 1024]."""
        positions = torch.ones_like(ids).cumsum(1) - 1
        x = self.embeddings(ids, token_type_ids=torch.zeros_like(ids), position_ids=positions)
        return self.encoder(x).last_hidden_state
