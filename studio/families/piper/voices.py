"""Piper's voices: the published ones, which `voices.tsv` pins, and the user's own.

A name such as `en_GB-vctk-medium:p239` gives a locale, a dataset, a quality and perhaps a speaker, and so the path of
the voice's files. The table leaves out the Lithuanian, Thai and pinyin voices, whose phonemisers are not installed.
"""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Container
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

from studio.core.errors import DamagedFileError, InputError, StudioError
from studio.families.piper.config import config_path, read_voice_config
from studio.speech.built_in import BuiltInVoice, Gender, VoiceFile
from studio.text.languages import language_code

NAME = re.compile(r"(?P<locale>(?P<language>[a-z]{2,3})(?:_(?P<region>[A-Z]{2}))?)-(?P<dataset>\w+)-(?P<quality>\w+)")
SPEAKER_MARK = ":"
OWN_QUALITY = "own"  # ends the name of an imported voice whose file is not named as Piper's are
LICENCE_FILE = "MODEL_CARD"
COSTS = {"x_low": 0.6, "low": 0.8, "high": 6.0}  # the work for a second of speech, where "medium" is 1
UNKNOWN = "-"  # in the table


def graph_path(name: str) -> str:
    """Return the path of a voice's graph in the repository."""
    parts = NAME.fullmatch(name.partition(SPEAKER_MARK)[0])
    assert parts
    return parts.expand(r"\g<language>/\g<locale>/\g<dataset>/\g<quality>/\g<0>.onnx")


@cache
def published_voices() -> dict[str, BuiltInVoice]:
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as table:
        return {row["name"]: _published_voice(row) for row in csv.DictReader(table, delimiter="\t")}


def parse_voice(name: str) -> BuiltInVoice | None:
    """Return a published voice. Any other well-formed name is taken for a voice of the user's own."""
    name, mark, speaker = unicodedata.normalize("NFC", name.strip()).partition(SPEAKER_MARK)
    voice = _published_by_key().get(name.casefold())
    if not voice and NAME.fullmatch(name):
        voice = replace(_describe_name(name), is_own=True)
    return replace(voice, name=voice.name + mark + speaker) if voice and speaker else voice


def own_voices(folder: Path) -> list[BuiltInVoice]:
    """Return the usable voices in the model's folder that are not among the published ones."""
    voices = []
    for graph in sorted(folder.glob("*/*/*/*/*.onnx")):
        voice = parse_voice(graph.stem)
        if not (voice and voice.is_own and graph == folder / graph_path(voice.name)):
            continue
        try:
            speaker_count = read_voice_config(graph).num_speakers
        except StudioError:
            continue
        files = tuple(
            VoiceFile(voice.name, path.relative_to(folder).as_posix(), path.stat().st_size)
            for path in (graph, config_path(graph))
        )
        voices.append(replace(voice, speaker_count=speaker_count, files=files, licence="your own"))
    return voices


def find_voice(name: str, folder: Path) -> BuiltInVoice | None:
    """Return a published voice, or an imported one, which also answers to the name that its file had."""
    if (voice := parse_voice(name)) and not voice.is_own:
        return voice
    name, mark, speaker = name.strip().partition(SPEAKER_MARK)
    for voice in own_voices(folder):
        whole_name = voice.name.casefold()
        if name.casefold() == whole_name or whole_name.endswith(f"-{_to_dataset(name).casefold()}-{OWN_QUALITY}"):
            return replace(voice, name=voice.name + mark + speaker) if speaker else voice
    return None


def find_voice_files(source: Path, without: Container[str]) -> dict[str, Path]:
    """Return the files of the voices under a folder by their paths in the repository, leaving out some paths.

    A voice that cannot be used is left out too, and is refused if the folder has no other. Graphs whose files have
    the same name, such as model.onnx, are told apart by their folders.
    """
    graphs = [graph for graph in sorted(source.rglob("*.onnx")) if config_path(graph).is_file()]
    files: dict[str, Path] = {}
    faults = []
    stems = Counter(graph.stem.casefold() for graph in graphs)
    for graph in graphs:
        if graph.stem in published_voices() and graph_path(graph.stem) in without:
            continue
        try:
            folders = graph.relative_to(source).parent.parts if stems[graph.stem.casefold()] > 1 else ()
            path = graph_path(_name_for(graph, folders))
            files |= {path: graph, f"{path}.json": config_path(graph)}
        except DamagedFileError:
            faults.append(InputError(f"{config_path(graph)} is not the settings of a Piper voice; check the file."))
        except InputError as fault:
            faults.append(fault)
    if faults and len(faults) == len(graphs):
        raise faults[0]
    return files


def _name_for(graph: Path, folders: tuple[str, ...]) -> str:
    """Return the name under which a graph is imported: its own if that is well-formed, or else one with its locale."""
    config = read_voice_config(graph)
    if voice := parse_voice(graph.stem):
        return voice.name
    locale = (config.locale or config.espeak_voice).replace("_", "-")
    try:
        language = language_code(locale)
    except ValueError:
        language = None
    if not language:
        raise InputError(f'{config_path(graph)} names no language; add one, as in "language": {{"code": "en_GB"}}.')
    region = re.match(r"\w+-([A-Za-z]{2})\b", locale)
    locale = f"{language}_{region[1].upper()}" if region else language
    dataset = _to_dataset("_".join([*folders, graph.stem]))
    return f"{locale}-{dataset}-{OWN_QUALITY}"


def _to_dataset(stem: str) -> str:
    return re.sub(r"\W+", "_", unicodedata.normalize("NFC", stem))[:60]


@cache
def _published_by_key() -> dict[str, BuiltInVoice]:
    return {name.casefold(): voice for name, voice in published_voices().items()}


def _describe_name(name: str) -> BuiltInVoice:
    parts = NAME.fullmatch(name)
    assert parts
    return BuiltInVoice(name, parts["language"], parts["region"] or "", cost=COSTS.get(parts["quality"], 1))


def _published_voice(row: dict[str, str]) -> BuiltInVoice:
    name = row["name"]
    graph = graph_path(name)
    return replace(
        _describe_name(name),
        gender=cast(Gender, row["gender"].removeprefix(UNKNOWN)),
        speaker_count=int(row["speakers"]),
        files=(
            VoiceFile(name, graph, int(row["graph_size"]), md5=row["graph_md5"]),
            VoiceFile(name, f"{graph}.json", int(row["config_size"]), md5=row["config_md5"]),
        ),
        licence=row["licence"].removeprefix(UNKNOWN),
        licence_file=VoiceFile(name, f"{graph.rpartition('/')[0]}/{LICENCE_FILE}", int(row["card_size"])),
    )
