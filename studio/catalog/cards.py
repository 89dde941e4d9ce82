"""Model cards, which say what each model is, which files it has and what it needs. They are the files in `models/`."""

import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from studio.core.errors import ForeignLoraError, InputError
from studio.core.formatting import join_words, shorten
from studio.core.options import Options, Role
from studio.core.paths import BUNDLED
from studio.core.plan import Plan
from studio.core.tasks import SPEAK, TRANSCRIBE, Task
from studio.speech.built_in import BuiltInVoice, BuiltInVoiceOptions, VoiceFile, read_licence
from studio.speech.options import SpeechOptions, TranscriptionOptions


def set_aside_path(target: Path) -> Path:
    """Return where a download that did not match its checksum waits for the user to accept it."""
    return target.with_name(f"{target.name}.unverified")


class ModelFile(BaseModel):
    """One file of a model or a LoRA, with the size and checksum that its download must have."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: str  # within the repository
    size: int
    sha256: str | None  # None for a LoRA whose mirror does not state one, and for a file that has `md5`
    md5: str | None = None  # where its makers publish no other checksum
    url: str | None = None  # for a file that is not on the hub
    repository: str | None = None  # with its revision, for a file that is not in the model's own
    revision: str | None = None
    part: str = ""  # for a file that only some requests need

    @classmethod
    def of_voice(cls, file: VoiceFile) -> Self:
        return cls(**asdict(file))

    @property
    def checksum(self) -> str | None:
        return self.md5 or self.sha256

    @property
    def algorithm(self) -> str:
        """The name that `hashlib` has for the kind of `checksum`."""
        return "md5" if self.md5 else "sha256"


class Bundle(BaseModel):
    """A set of files that are downloaded together, for a model or a LoRA. `root` is always the models root."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str
    name: str
    licence: str
    repository: str
    revision: str
    files: tuple[ModelFile, ...]
    every_file: tuple[ModelFile, ...] = ()  # including the optional parts that `files` leaves out
    licence_file: ModelFile | None = None  # it states the licence, and is fetched first if the hub has it

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def folder(self, root: Path) -> Path:
        return root / self.repository

    def path(self, root: Path, file: ModelFile) -> Path:
        return root / (file.repository or self.repository) / file.path

    def stated_licence(self, root: Path) -> str:
        """Return the licence as its own file states it, if that is on disk."""
        return (self.licence_file and read_licence(self.path(root, self.licence_file))) or self.licence

    def missing(self, root: Path) -> list[ModelFile]:
        """Return the files that are not on disk. One that is there is used as it is, without a check."""
        return [file for file in self.files if not self.path(root, file).is_file()]

    def missing_by_folder(self, root: Path) -> dict[Path, list[str]]:
        """Return the missing files' paths under the folder of each repository that they come from."""
        folders: dict[Path, list[str]] = {}
        for file in self.missing(root):
            folders.setdefault(root / (file.repository or self.repository), []).append(file.path)
        return folders

    def with_every_file(self) -> Self:
        """Return this bundle with all of its optional parts."""
        return self.model_copy(update={"files": self.every_file or self.files})

    def set_aside(self, root: Path) -> list[ModelFile]:
        """Return the missing files, of any part, whose download did not match its checksum."""
        missing = self.with_every_file().missing(root)
        return [file for file in missing if set_aside_path(self.path(root, file)).is_file()]

    def label(self, file: ModelFile) -> str:
        """Return a name for the file that no other file of the bundle has."""
        return f"{file.repository}/{file.path}" if file.repository else file.path


class Card(Bundle):
    """The description of one model, from `models/<id>.toml`, with access to its family's options classes.

    The rest of the studio learns a model's tasks and options here, and never imports a family.
    """

    summary: str
    credit: str = ""  # what its licence asks to be shown
    commercial: bool = True  # its licence allows commercial use
    family: str  # its folder in studio/families
    tasks: tuple[str, ...]
    default: bool = False  # it does its tasks when a recipe names no model
    former_default: bool = False  # it stands in for the default while it is downloaded and that one is not
    size_of: str = ""  # the model of which this is another size; that card supplies the fields that this one omits
    languages: tuple[str, ...]
    engines: tuple[str, ...]
    memory_gb: dict[str, float]  # for each precision that it offers
    video_memory_gb: dict[str, float] = {}  # on a CUDA card, where that differs
    longer_gb_a_minute: float = 0  # more, for each minute of a song from its second to its fourth
    fp16: bool = False  # its makers run it at fp16
    npu: bool = False  # it has a stage that an NPU can take
    pace: dict[str, float] = {}  # seconds on one core for a unit of each phase of its options' `workload`
    bench: dict[str, str | int] = {}  # options that keep its benchmark short
    output_version: int = 1  # raised when a request sounds different at the same revision, to outdate kept passages
    has_voices: bool = False  # its options list built-in voices, each of whose files are a part
    usual_parts: tuple[str, ...] = ()  # downloaded with the model; other parts wait until a request needs them

    def with_parts(self, parts: Collection[str] | None) -> Self:
        """Return this card with only the files of these optional parts, or of the usual ones for None."""
        every_file = self.every_file or self.files
        wanted = {"", *(self.usual_parts if parts is None else parts)}
        files = tuple(file for file in every_file if file.part in wanted)
        return self.model_copy(update={"files": files, "every_file": every_file})

    def with_voices(self, voices: Iterable[BuiltInVoice]) -> Self:
        """Return this card with the files of these voices among its optional parts."""
        every_file = {file.path: file for file in self.every_file or self.files}
        for file in (file for voice in voices for file in voice.files):
            every_file.setdefault(file.path, ModelFile.of_voice(file))
        return self.model_copy(update={"every_file": tuple(every_file.values())})

    def with_only_voice(self, voice: BuiltInVoice) -> Self:
        """Return this card with no files but those of one voice."""
        files = tuple(map(ModelFile.of_voice, voice.files))
        return self.model_copy(update={"files": files, "every_file": files})

    def needs_gb(self, plan: Plan, seconds: float = 0) -> float:
        """Return the memory that a take of this length needs. Past four minutes a window keeps it from growing."""
        table = self.memory_gb | self.video_memory_gb if plan.device.startswith("cuda") else self.memory_gb
        return table[plan.precision] + self.longer_gb_a_minute * min(max(seconds / 60 - 2, 0), 2)

    @property
    def package(self) -> str:
        """The Python package of the model's family."""
        return f"studio.families.{self.family}"

    def options(self, task: str) -> type[Options]:
        """Return the class that declares the model's options for a task."""
        return import_module(f"{self.package}.options").TASKS[task]

    def task(self, name: str) -> Task:
        """Return a task's record, under the name by which the family lists it."""
        return replace(self.options(name).TASK, name=name)

    def task_records(self) -> list[Task]:
        return [self.task(name) for name in self.tasks]

    def accepts(self, task: str, options: Collection[str]) -> bool:
        """Tell whether the model has all of these options for a task."""
        return self.options(task).model_fields.keys() >= set(options)

    def count_misfits(self, task: str, options: Mapping[str, Any]) -> int:
        """Return how many of these options the model lacks, or refuses the value of."""
        return len(self.options(task).refused_names(options))

    @property
    def speech_options(self) -> type[SpeechOptions]:
        """The options class of a speech model, which says whether it clones, designs voices and so on."""
        options = self.options(SPEAK.name)
        assert issubclass(options, SpeechOptions)
        return options

    @property
    def voice_options(self) -> type[BuiltInVoiceOptions]:
        """The options class of a model that has built-in voices."""
        options = self.speech_options
        assert issubclass(options, BuiltInVoiceOptions)
        return options

    @property
    def transcription_options(self) -> type[TranscriptionOptions]:
        options = self.options(TRANSCRIBE.name)
        assert issubclass(options, TranscriptionOptions)
        return options

    @property
    def takes_loras(self) -> bool:
        return any(self.options(task).name_of(Role.LORA) for task in self.tasks)

    def check_lora(self, file: Path, root: Path) -> list[str]:
        """Refuse a LoRA file that does not fit this model, and return any warnings about one that does."""
        for options in map(self.options, self.tasks):
            if options.name_of(Role.LORA):
                return options.check_lora(file, self.folder(root))
        raise InputError(f"{self.name} takes no LoRA; choose another model.")

    def lora_misfit(self, file: Path, root: Path) -> int:
        """Return 0 for a LoRA that fits this model, 2 for one that is another model's, and 1 for any other fault."""
        try:
            self.check_lora(file, root)
        except InputError as refusal:
            return 2 if isinstance(refusal, ForeignLoraError) else 1
        return 0


@cache
def all_cards() -> dict[str, Card]:
    """Return every card by its id."""
    files = sorted((BUNDLED / "models").glob("*.toml"), key=lambda file: file.stem)
    fields = {file.stem: tomllib.loads(file.read_text(encoding="utf-8")) for file in files}
    for model, own in fields.items():
        if "size_of" in own:
            fields[model] = fields[own["size_of"]] | {"default": False} | own
    cards = (Card(id=model, **own) for model, own in fields.items())
    return {card.id: _with_published_voices(card).with_parts(None) for card in cards}


def _with_published_voices(card: Card) -> Card:
    return card.with_voices(card.voice_options.published_voices().values()) if card.has_voices else card


def card_named(model: str) -> Card:
    if model not in all_cards():
        raise InputError(f"There is no model {shorten(model, 40)!r}; choose {join_words(all_cards(), 'or')}.")
    return all_cards()[model]


def cards_for(task: str) -> list[Card]:
    """Return the models that do a task, with the default one first."""
    if not (able := [card for card in all_cards().values() if task in card.tasks]):
        tasks = sorted({task for card in all_cards().values() for task in card.tasks})
        raise InputError(f"There is no task {shorten(task, 40)!r}; choose {join_words(tasks, 'or')}.")
    return sorted(able, key=lambda card: not card.default)


def default_card(task: str) -> Card:
    """Return the model for a recipe that names none: the one whose card says `default`, or the task's only model."""
    able = cards_for(task)
    candidates = [card for card in able if card.default] or able
    if len(candidates) > 1:
        names = join_words((card.id for card in candidates), "or")
        raise InputError(f"No single model is the default for the task '{task}'; choose {names}.")
    return candidates[0]


def card_for(task: str, model: str | None) -> Card:
    """Return the named model if it does the task, or the task's default model if none is named."""
    if model is None:
        return default_card(task)
    able = cards_for(task)
    card = card_named(model)
    if card not in able:
        raise InputError(f"{card.name} cannot do the task '{task}'; choose {join_words((c.id for c in able), 'or')}.")
    return card


def transcriber_card() -> Card:
    """Return the model that transcribes voices and proof-listens."""
    return default_card(TRANSCRIBE.name)
