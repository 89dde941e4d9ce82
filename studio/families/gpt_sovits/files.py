"""Names the weight files that a request can use: the published ones, or a user's own."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from studio.core.errors import DamagedFileError, InputError
from studio.core.formatting import shorten

HUBERT = "chinese-hubert-base/pytorch_model.bin"
BERT = "chinese-roberta-wwm-ext-large/pytorch_model.bin"
SPEAKER_ENCODER = "sv/pretrained_eres2netv2w24s4ep4.ckpt"

# By the name of their part in the card.
GPT_FILES = {
    "gpt-v2": "gsv-v2final-pretrained/s1bert25hz-5kh-longer-epoch=12-step=369668.ckpt",
    "gpt-pro": "s1v3.ckpt",
}
SOVITS_FILES = {
    "v2": "gsv-v2final-pretrained/s2G2333k.pth",
    "v2Pro": "v2Pro/s2Gv2Pro.pth",
    "v2ProPlus": "v2Pro/s2Gv2ProPlus.pth",
}


@dataclass(frozen=True)
class WeightsFile:
    """A checkpoint's path, and whether it is a published file or a user's own."""

    path: Path
    part: str | None = ""  # in the card, where it varies by version; a user's own file has none

    def cache_name(self, stage: str) -> str:
        """Return the stage's name in the compiled cache, where it must not displace the same stage of another file."""
        tag = hashlib.sha256(bytes(self.path)).hexdigest()[:8] if self.part is None else self.part
        return f"{stage}_{tag}" if tag else stage

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a failure to read the file into an error for the user. Nobody is told to delete a file of their own."""
        try:
            yield
        except (OSError, ValueError) as error:
            if self.part is not None:
                raise DamagedFileError.at(self.path, error) from error
            cause = shorten(getattr(error, "strerror", None) or str(error), 160)
            raise InputError(
                f"{self.path.name} cannot be used ({cause}); give a file as the GPT-SoVITS trainer exports it."
            ) from error
