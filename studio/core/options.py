"""The base of every task's options. Flags and the page's controls derive from these declarations."""

import secrets
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from studio.core.errors import FieldError
from studio.core.events import Audio
from studio.core.formatting import join_words, shorten

MAX_SEED = 2**32 - 1


def random_seed() -> int:
    return secrets.randbelow(MAX_SEED + 1)


class Options(BaseModel):
    """Two names mean the same in every family: `source` is a take or an audio file, and `lora` is a LoRA."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    FILES: ClassVar[tuple[str, ...]] = ()  # other options that name a file, or several
    RECIPE_ONLY: ClassVar[tuple[str, ...]] = ()  # too intricate for a flag or a control

    seed: int | None = Field(
        None, ge=0, le=MAX_SEED, description="The same seed and options repeat a take. Random unless given."
    )

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            raise FieldError.at(f"options.{first['loc'][0]}" if first["loc"] else None, cls._sentence(first)) from None

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError(
                f"The option '{info.field_name}' cannot be {value}, since it is no switch; give it a value."
            )
        return value

    @classmethod
    def inherited(cls, earlier: "Options | None") -> dict[str, Any]:
        """Defaults for a task with a `source`, from the options that made that source, if they are known."""
        return {}

    def with_source(self, seconds: float) -> Self:
        """These options, knowing how long their source is."""
        return self

    def require_lyrics(self) -> None:
        """Refuse a song that would lose its singing without the user having asked for that."""

    def located(self, find: Callable[[str], str]) -> Self:
        """These options with each file's name replaced by what `find` makes of it."""
        named = {name: value for name in self.FILES if (value := getattr(self, name))}
        found = {name: find(one) if isinstance(one, str) else tuple(map(find, one)) for name, one in named.items()}
        return self.model_copy(update=found)

    def files(self) -> list[Path]:
        """The LoRA and the other files that these options name, apart from a source."""
        values = [getattr(self, name, None) for name in (*self.FILES, "lora")]
        return [Path(name) for value in values if value for name in ([value] if isinstance(value, str) else value)]

    def parts(self) -> set[str] | None:
        """The parts of its card that this request needs, if not the usual ones."""
        return None

    def tidied(self) -> Self:
        """These options after the studio's clean-up of text, which `--raw` skips."""
        return self

    def settled(self) -> Self:
        """These options with nothing left to chance, so that they repeat the take."""
        return self if self.seed is not None else self.model_copy(update={"seed": random_seed()})

    def words(self) -> str:
        """What is to be spoken or sung."""
        return ""

    def stated_language(self) -> str | None:
        """The ISO 639 code of the language that the user says the words are in."""
        return None

    @classmethod
    def card_language(cls, code: str) -> str:
        """The name under which the model's card would list the language with this ISO 639 code."""
        return code

    def warnings(self) -> list[str]:
        """What the user should hear before waiting."""
        return []

    def check_files(self, model_folder: Path) -> list[str]:
        """Refuse, before the model loads, a file that these options name. Returns warnings."""
        return []

    def trial(self) -> "tuple[Options, Audio | None]":
        """A request of a second or two that calls the model's stages, for the self-check; and its source."""
        raise NotImplementedError

    def title(self) -> str:
        raise NotImplementedError

    def expected_s(self) -> float:
        """About how long the audio will be."""
        raise NotImplementedError

    def workload(self) -> dict[str, float]:
        """Units of work in each of the pipeline's phases, in order. The card's `pace` prices a unit."""
        raise NotImplementedError

    @classmethod
    def bounds(cls, name: str) -> tuple[float, float] | None:
        limits = cls.model_fields[name].metadata
        ends = [getattr(limit, end) for end in ("ge", "le") for limit in limits if hasattr(limit, end)]
        return (ends[0], ends[1]) if len(ends) == 2 else None

    @classmethod
    def _sentence(cls, error: ErrorDetails) -> str:
        name, context = str(error["loc"][0]) if error["loc"] else "", error.get("ctx", {})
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
