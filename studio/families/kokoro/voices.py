"""Kokoro's voices and their blends. A voice is a table of style vectors, and its name gives its language and gender."""

import csv
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from studio.core.formatting import shorten
from studio.speech.built_in import BuiltInVoice, Gender, VoiceFile

VOICE_BYTES = 522_240
LOCALES = {  # by the first letter of a voice's name
    "a": ("en", "US"),
    "b": ("en", "GB"),
    "e": ("es", ""),
    "f": ("fr", "FR"),
    "h": ("hi", "IN"),
    "i": ("it", "IT"),
    "j": ("ja", "JP"),
    "p": ("pt", "BR"),
    "z": ("zh", "CN"),
}
WEIGHT = r"(\d{1,3}(?:\.\d{1,4})?|\.\d{1,4})"
WEIGHTED_NAME = re.compile(rf"(\w+)(?:\({WEIGHT}\)|\*{WEIGHT})?")  # af_sky, af_sky(2) or af_sky*0.3


def voice_path(name: str) -> str:
    return f"voices/{name}.bin"


@cache
def published_voices() -> dict[str, BuiltInVoice]:
    voices = {}
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            name = row["name"]
            file = VoiceFile(name, voice_path(name), VOICE_BYTES, sha256=row["sha256"])
            language, region = LOCALES[name[0]]
            gender: Gender = "female" if name[1] == "f" else "male"
            voices[name] = BuiltInVoice(name, language, region, gender, files=(file,), licence="Apache-2.0")
    return voices


def parse_blend(name: str) -> dict[str, float]:
    """Return the weight of each voice in a name such as `af_heart+af_sky(2)`, or nothing if it is not Kokoro's."""
    terms = "".join(name.lower().split()).split("+")
    if not any(re.split(r"\W", term)[0] in published_voices() for term in terms):
        return {}
    weights: dict[str, float] = {}
    for term in terms:
        match = WEIGHTED_NAME.fullmatch(term)
        weight = float(match[2] or match[3] or 1) if match else 0
        if not (match and weight):
            raise ValueError(
                f"Cannot read the blend {shorten(name, 60)!r}; write it as af_heart+af_sky(2), with weights above 0."
            )
        if match[1] not in published_voices():
            raise ValueError(
                f"Kokoro has no voice {shorten(match[1], 60)!r} to blend; choose from the list of built-in voices."
            )
        weights[match[1]] = weights.get(match[1], 0) + weight
    return weights


def parse_voice(name: str) -> BuiltInVoice | None:
    """Return a voice, or a blend of several, which speaks the language of its first voice."""
    weights = parse_blend(name)
    voices = [published_voices()[name] for name in weights]
    if len(voices) < 2:
        return next(iter(voices), None)
    return replace(
        voices[0],
        name="+".join(name if weight == 1 else f"{name}({weight:g})" for name, weight in weights.items()),
        gender=voices[0].gender if len({voice.gender for voice in voices}) == 1 else "",
        files=tuple(file for voice in voices for file in voice.files),
    )
