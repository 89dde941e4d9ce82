"""The base class of every task's options, and the marks that say what each option means.

Flags, the API's schema and the web UI's controls all derive from these declarations. A family marks a field with
`Annotated`, as in `lyrics: Annotated[str, Role.LYRICS] = Field(...)`, and the rest of the studio asks for it by role.
"""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Flag, auto
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from studio.core.errors import FieldError
from studio.core.events import Audio
from studio.core.formatting import join_words, shorten
from studio.core.tasks import MUSIC, Task

MAX_SEED = 2**32 - 1
Mark = TypeVar("Mark")


def random_seed() -> int:
    return secrets.randbelow(MAX_SEED + 1)


class Role(Flag):
    """What an option means to the studio, whatever its family calls it. Roles combine with `|`."""

    SEED = auto()
    VARIATION_SEED = auto()  # the seed of the new material in a reworked take
    LANGUAGE = auto()
    DURATION = auto()  # of the whole result, in seconds
    SOURCE = auto()  # a take's id, or an audio file
    LORA = auto()
    LORA_WEIGHT = auto()
    FINE_TUNE = auto()  # a file of the user's own weights; the option also has a `FileSuffix`

    # Music.
    STYLE = auto()
    LYRICS = auto()
    NEW_STYLE = auto()  # of the result, where STYLE describes the source
    NEW_LYRICS = auto()
    REFERENCE = auto()  # a take's id or an audio file, whose sound the result should have
    DRAFT = auto()  # a switch for a short, quick version
    SPAN_START = auto()  # of the part of the source to work on, in seconds
    SPAN_END = auto()
    ADD_BEFORE = auto()  # seconds to add to the source
    ADD_AFTER = auto()

    # Speech.
    TEXT = auto()
    TEXT_CHUNKS = auto()  # the text in pieces, in place of TEXT
    VOICE = auto()  # a saved voice's name or id
    VOICE_DESIGN = auto()  # a description of a voice to invent
    REF_AUDIO = auto()  # a recording to clone
    REF_TEXT = auto()
    REF_LANGUAGE = auto()
    EXTRA_REFS = auto()  # more recordings of the voice
    USER_AUDIO = auto()  # a recording that the speech answers
    USER_TEXT = auto()
    HISTORY = auto()  # earlier turns of a conversation

    # For an option that has none of the meanings above.
    FILE = auto()  # it names a file, or several
    PUBLIC = auto()  # its free text may go into an exported file's tag
    RECIPE_ONLY = auto()  # it is too intricate for a flag or a control

    # Groups, for asking.
    ANY_FILE = FILE | FINE_TUNE | REF_AUDIO | EXTRA_REFS | USER_AUDIO  # a source, reference or LoRA is found otherwise
    ANY_PUBLIC = PUBLIC | STYLE | LYRICS | NEW_STYLE | NEW_LYRICS | TEXT | LANGUAGE | REF_LANGUAGE | VOICE_DESIGN
    SEARCHED = STYLE | LYRICS | NEW_STYLE | NEW_LYRICS | TEXT | VOICE_DESIGN | LORA | SEED | VARIATION_SEED
    LONG_TEXT = LYRICS | NEW_LYRICS | TEXT | REF_TEXT  # the command line can read these from a file
    CHOOSES_VOICE = VOICE | REF_AUDIO | VOICE_DESIGN
    DESCRIBES_VOICE = CHOOSES_VOICE | REF_TEXT | REF_LANGUAGE | EXTRA_REFS
    WHOLE_TEXT_ONLY = DURATION | HISTORY | USER_AUDIO | USER_TEXT  # these cannot be applied passage by passage


@dataclass(frozen=True)
class Display:
    """A mark that says how the web UI shows an option, where its name and type do not tell enough."""

    label: str = ""  # in place of the option's name
    help: str = ""  # in place of its description
    prominent: bool = False  # it is shown on the form itself, not under More options
    slider: bool = False


@dataclass(frozen=True)
class FileSuffix:
    """A mark that gives the suffix of the files that an option names, such as ".ckpt"."""

    suffix: str


class Options(BaseModel):
    """The validated options of one task of one model, and what the studio needs to know before it loads that model.

    A subclass declares the fields and `TASK`, and implements `title`, `expected_s`, `workload` and `trial`. The other
    methods have defaults that suit a simple model.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    TASK: ClassVar[Task] = MUSIC
    TIMES_LYRICS: ClassVar[bool] = False  # the pipeline yields a `LyricTimesEvent`
    EXAMPLE: ClassVar[dict[str, Any]] = {}  # values for the options that cannot be left out

    seed: Annotated[int | None, Role.SEED] = Field(
        None, ge=0, le=MAX_SEED, description="The same seed and options repeat a take. Random unless given."
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate the values, or raise a `FieldError` that says what is wrong with the first bad one."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            field = f"options.{first['loc'][0]}" if first["loc"] else None
            raise FieldError.at(field, cls._describe_error(first)) from None

    @classmethod
    def refused_names(cls, values: Mapping[str, Any]) -> set[str]:
        """Return the given options that are unknown, or whose own value is invalid. Others may be left out."""
        try:
            cls.model_validate(values)
        except ValidationError as error:
            return {str(fault["loc"][0]) for fault in error.errors() if fault["loc"]} & values.keys()
        return set()

    @classmethod
    def example(cls, values: Mapping[str, Any]) -> Self:
        """Validate a part of a request, such as a language or a file, with `EXAMPLE` supplying the rest."""
        return cls.parse({**cls.EXAMPLE, **values})

    @field_validator("*", mode="before")
    @classmethod
    def _reject_stray_boolean(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError(
                f"The option '{info.field_name}' cannot be {value}, since it is no switch; give it a value."
            )
        return value

    # What the class declares.

    @classmethod
    def role_of(cls, name: str) -> Role:
        """Return an option's roles. The result is empty, and so false, if it has none."""
        mark = cls.mark_of(name, Role)
        return Role(0) if mark is None else mark

    @classmethod
    def names_of(cls, roles: Role) -> tuple[str, ...]:
        """Return the names of the options that have any of the roles, in the order of their declaration."""
        return _names_of(cls, roles)

    @classmethod
    def name_of(cls, role: Role) -> str | None:
        """Return the name of the option that has the role, if there is one."""
        return next(iter(cls.names_of(role)), None)

    @classmethod
    def mark_of(cls, name: str, kind: type[Mark]) -> Mark | None:
        """Return an option's mark of one kind. A field that a subclass declares again keeps its parent's marks."""
        for ancestor in cls.__mro__:
            if issubclass(ancestor, Options) and name in ancestor.model_fields:
                for mark in ancestor.model_fields[name].metadata:
                    if isinstance(mark, kind):
                        return mark
        return None

    @classmethod
    def display(cls, name: str) -> Display:
        return cls.mark_of(name, Display) or Display()

    @classmethod
    def bounds(cls, name: str) -> tuple[float, float] | None:
        """Return an option's minimum and maximum, if it has both."""
        limits = cls.model_fields[name].metadata
        ends = [getattr(limit, end) for end in ("ge", "le") for limit in limits if hasattr(limit, end)]
        return (ends[0], ends[1]) if len(ends) == 2 else None

    @classmethod
    def fine_tune_suffixes(cls) -> dict[str, str]:
        """Return the file suffix of each option that names a fine-tune."""
        marks = {name: cls.mark_of(name, FileSuffix) for name in cls.names_of(Role.FINE_TUNE)}
        return {name: mark.suffix for name, mark in marks.items() if mark}

    @classmethod
    def check_lora(cls, file: Path, model_folder: Path) -> list[str]:
        """Refuse a LoRA file whose layout does not fit this model, and return any warnings about one that does."""
        return []

    @classmethod
    def card_language(cls, code: str) -> str:
        """Return the name under which the model's card would list the language with this ISO 639 code."""
        return code

    def value_of(self, role: Role) -> Any:
        """Return the value of the option that has the role, or None if there is no such option."""
        name = self.name_of(role)
        return getattr(self, name) if name else None

    # The steps by which a recipe is resolved, in order.

    @classmethod
    def inherit_from(cls, earlier: "Options | None") -> dict[str, Any]:
        """Return the defaults that a source lends, given the options that made it if those are known."""
        return {}

    def resolve_files(self, find: Callable[[str], str]) -> Self:
        """Return these options with each file's name replaced by the path that `find` gives for it."""
        found = {}
        for name in self.names_of(Role.ANY_FILE):
            if value := getattr(self, name):
                found[name] = find(value) if isinstance(value, str) else tuple(map(find, value))
        return self.model_copy(update=found)

    def with_source(self, seconds: float) -> Self:
        """Return these options for a source of this length."""
        return self

    def require_lyrics(self) -> None:
        """Refuse a song that would lose its singing without the user having asked for that."""

    def clean_text(self) -> Self:
        """Return these options after the studio's clean-up of text, which `--raw` skips."""
        return self

    def make_repeatable(self) -> Self:
        """Return these options with every seed and automatic value fixed, so that they repeat the take."""
        return self if self.seed is not None else self.model_copy(update={"seed": random_seed()})

    def check_files(self, model_folder: Path) -> list[str]:
        """Refuse a file that these options name before the model loads, and return any warnings."""
        lora = self.value_of(Role.LORA)
        return self.check_lora(Path(lora), model_folder) if lora else []

    # What a request will need and make.

    def files(self) -> list[Path]:
        """Return the LoRA and the other files that these options name, apart from a source."""
        paths: list[Path] = []
        for name in self.names_of(Role.ANY_FILE | Role.LORA | Role.REFERENCE):
            value = getattr(self, name) or ()
            paths += map(Path, [value] if value and isinstance(value, str) else value)
        return paths

    def parts(self) -> set[str] | None:
        """Return the parts of the model's card that this request needs, or None for the usual ones."""
        return None

    def words(self) -> str:
        """Return the words to be spoken or sung, for the check of their language."""
        return ""

    def sung_lyrics(self) -> str:
        """Return the lyrics that can be heard in the result."""
        new_lyrics = self.value_of(Role.NEW_LYRICS)
        return (self.value_of(Role.LYRICS) or "") if new_lyrics is None else new_lyrics

    def stated_language(self) -> str | None:
        """Return the ISO 639 code of the language that the user says the words are in."""
        return None

    def warnings(self) -> list[str]:
        """Return what the user should be told before waiting."""
        return []

    def trial(self) -> "tuple[Options, Audio | None]":
        """Return a request of a second or two that calls every stage, and its source, for the self-check."""
        raise NotImplementedError

    def title(self) -> str:
        """Return a title for the take."""
        raise NotImplementedError

    def expected_s(self) -> float:
        """Return about how long the audio will be."""
        raise NotImplementedError

    def workload(self) -> dict[str, float]:
        """Return the units of work in each of the pipeline's phases, in order. The card's `pace` prices a unit."""
        raise NotImplementedError

    @classmethod
    def _describe_error(cls, error: ErrorDetails) -> str:
        name = str(error["loc"][0]) if error["loc"] else ""
        context = error.get("ctx", {})
        given = shorten(repr(error["input"]), 40)
        match error["type"]:
            case "value_error":
                return str(context["error"])
            case "extra_forbidden":
                near = get_close_matches(name, cls.model_fields, n=1)
                hint = f"did you mean '{near[0]}'?" if near else f"choose from {join_words(cls.model_fields)}."
                return f"There is no option {shorten(name, 40)!r}; {hint}"
            case "missing":
                return f"The option '{name}' is needed; add it and try again."
            case "string_too_long":
                return f"The option '{name}' is over its limit of {context['max_length']:,} characters; shorten it."
            case "greater_than_equal" | "less_than_equal" if ends := cls.bounds(name):
                number = shorten(str(error["input"]), 40)
                return f"The option '{name}' must be from {ends[0]} to {ends[1]}, not {number}."
        return f"The option '{name}' cannot be {given}: {error['msg'].replace('Input', 'it', 1)}."


@cache
def _names_of(options: type[Options], roles: Role) -> tuple[str, ...]:
    return tuple(name for name in options.model_fields if options.role_of(name) & roles)
