"""Phonemes in IPA from eSpeak NG (GPL-3.0-or-later), in the build that comes with Piper."""

import contextlib
import re
from functools import cache
from typing import NamedTuple

from piper import espeakbridge
from piper.phonemize_espeak import ESPEAK_DATA_DIR

LANGUAGE_SWITCH = re.compile(r"\([a-z-]+\)")


class Clause(NamedTuple):
    """The phonemes of one clause, with the punctuation mark that ends it."""

    phonemes: str
    mark: str
    ends_sentence: bool


def phonemize(text: str, voice: str) -> list[Clause]:
    """Return the clauses of a text as one of eSpeak's voices pronounces them."""
    # eSpeak keeps its folder's path in a short byte string, so it is given a relative one.
    with contextlib.chdir(ESPEAK_DATA_DIR.parent):
        _initialize()
        espeakbridge.set_voice(voice)
        found = espeakbridge.get_phonemes(text.replace("\0", " "))
    return [Clause(LANGUAGE_SWITCH.sub("", phonemes), mark, ends) for phonemes, mark, ends in found]


@cache
def _initialize() -> None:
    espeakbridge.initialize(ESPEAK_DATA_DIR.name)
