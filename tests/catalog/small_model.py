"""A card with two small files, for the tests of downloads."""

import hashlib
import random

from studio.catalog.cards import ModelFile, card_named

FILES = {"config.json": b"{}", "weights.bin": random.Random(1).randbytes(600_000)}
CARD = card_named("piper").model_copy(
    update={
        "files": tuple(
            ModelFile(path=f"voice/{name}", size=len(content), sha256=hashlib.sha256(content).hexdigest())
            for name, content in FILES.items()
        ),
        "every_file": (),
    }
)


def ignore_progress(_progress):
    pass


def on_disk(store):
    return {path.name: path.read_bytes() for path in CARD.folder(store.root).rglob("*") if path.is_file()}
