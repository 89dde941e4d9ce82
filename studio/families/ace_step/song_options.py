"""The options that ACE-Step's tasks share."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.core.options import Display, Role
from studio.families.ace_step import schedule
from studio.families.ace_step.lora_layout import lora_target
from studio.families.ace_step.lyrics.languages import unreadable_words
from studio.music import lyric_timing
from studio.music.lora_layout import read_layout
from studio.music.options import MAX_LYRICS_CHARS, SongTextOptions, tidy_tags
from studio.nn.model_files import read_config
from studio.text.languages import language_name

MAX_STEPS = 200
MAX_SONG_S = 240
# Each of these is one token. Any other tag is spelled out between two unknown tokens.
SECTION_TAGS = frozenset(
    {"start", "intro", "verse", "pre-chorus", "chorus", "hook", "bridge", "solo", "break", "inst", "outro", "end"}
)
Language = Literal[
    "auto", "ar", "cs", "de", "en", "es", "fr", "hi", "hu", "it", "ja", "ko", "nl", "pl", "pt", "ru", "tr", "zh"
]


class SongOptions(SongTextOptions):
    """The options of every ACE-Step task: the tags, the lyrics, the number of steps and the LoRA."""

    MAX_S: ClassVar[float] = MAX_SONG_S

    language: Annotated[Language, Role.LANGUAGE] = Field(
        "auto", description="The lyrics' language. Auto decides line by line."
    )
    steps: int = Field(60, ge=1, le=MAX_STEPS, description="More steps take longer and add detail.")
    guidance_scale: float = Field(
        15, ge=0, le=30, description="How hard the tags and lyrics steer. 0 or 1 turns guidance off."
    )
    sample_rate: int | None = Field(
        None, ge=8000, le=192_000, description="The sample rate in Hz. Unless given, it is the source's, or else 44100."
    )
    lora: Annotated[str | None, Role.LORA] = Field(
        None, description="A LoRA: a name in the LoRA folder, a path, a hub name, or none."
    )
    lora_weight: Annotated[float, Role.LORA_WEIGHT, Display("LoRA strength")] = Field(
        1, ge=-3, le=3, description="The LoRA's strength."
    )

    def clean_text(self) -> Self:
        return self.model_copy(update={"tags": tidy_tags(self.tags), "lyrics": tidy_lyrics(self.lyrics)})

    @classmethod
    def check_lora(cls, file: Path, model_folder: Path) -> list[str]:
        config = model_folder / "ace_step_transformer" / "config.json"
        return read_layout(file, lora_target(read_config(config)) if config.is_file() else lora_target()).warnings

    def stated_language(self) -> str | None:
        return None if self.language == "auto" else self.language

    def require_lyrics(self) -> None:
        song = self.clean_text()
        if self.language != "auto" and 2 * len("".join(song._unread_words())) > sum(map(str.isalpha, song.words())):
            raise InputError(
                f"Most of these lyrics cannot be read as {language_name(self.language)}, and would be left out; "
                "set 'language' to auto."
            )

    def warnings(self) -> list[str]:
        from studio.text.lyrics.sheet import lyrics_warnings

        about_tags = lyrics_warnings(self.sung_lyrics(), SECTION_TAGS)
        return [*self._length_warnings(), *self._unread_word_warnings(), *about_tags]

    def _unread_words(self) -> list[str]:
        return unreadable_words(lyric_timing.sung_lines(self.sung_lyrics()), self.language)

    def _unread_word_warnings(self) -> list[str]:
        if not (words := self._unread_words()):
            return []
        way_out = "give them a line of their own" if self.language == "auto" else "set 'language' to auto"
        return [f"Words such as {shorten(words[0], 20)!r} are not in their line's language and go unsung; {way_out}."]

    def noise_levels(self) -> list[float]:
        """Return the noise level of each step that runs, ending in 0."""
        return schedule.noise_levels(self.steps)

    def passes(self) -> list[int]:
        """Return how many passes of the network each call of the sampler takes, which is more with guidance."""
        raise NotImplementedError


class GuidedOptions(SongOptions):
    """The options for classifier-free guidance, which every task but `edit` takes."""

    guidance: Literal["apg", "cfg", "cfg_star"] = Field("apg", description="How the tags and lyrics steer the song.")
    guidance_interval: float = Field(0.5, ge=0, le=1, description="The middle share of the steps that is guided.")
    guidance_interval_decay: float = Field(
        0, ge=0, le=1, description="How far the guidance scale falls towards its minimum over the guided steps."
    )
    min_guidance_scale: float = Field(3, ge=0, le=200, description="The guidance scale at which a full decay ends.")
    guidance_scale_text: float = Field(
        0, ge=0, le=10, description="A separate scale for the tags (try 5). Needs both separate scales above 1."
    )
    guidance_scale_lyric: float = Field(0, ge=0, le=10, description="A separate scale for the lyrics (try 1.5).")
    zero_steps: int = Field(
        2, ge=0, le=MAX_STEPS, description="With cfg_star, guided steps among this many first ones stand still."
    )
    erg_tag: bool = Field(True, description="Steer away from blurred tags, not from none. Needs erg_lyric.")
    erg_lyric: bool = Field(True, description="Steer away from blurred lyrics, not from none.")
    erg_diffusion: bool = Field(True, description="Steer away from a network that attends less to the prompt.")

    def warnings(self) -> list[str]:
        if self.passes() and not any(self.passes()):
            return [*super().warnings(), "Every step is zeroed, so the take will be noise; lower 'zero_steps'."]
        return super().warnings()

    def calls(self) -> range:
        """Return the sampler's calls, numbered as in the whole schedule."""
        return range(len(self.noise_levels()) - 1)

    def scales(self) -> list[float | None]:
        """Return the guidance scale at each call, or None where it is unguided."""
        steps = self.calls().start + len(self.noise_levels()) - 1
        guided = schedule.guidance_scales(
            steps, self.guidance_scale, self.guidance_interval, self.guidance_interval_decay, self.min_guidance_scale
        )
        return [guided.get(call) for call in self.calls()]

    def passes(self) -> list[int]:
        separate = self.guidance_scale_text > 1 and self.guidance_scale_lyric > 1
        zeroed = self.zero_steps if self.guidance == "cfg_star" and not separate else 0
        guided_passes = 3 if separate else 2
        passes = []
        for call, scale in zip(self.calls(), self.scales(), strict=True):
            if scale is None:
                passes.append(1)
            else:
                passes.append(0 if call < zeroed else guided_passes)
        return passes


class SampledOptions(GuidedOptions):
    """The options of the tasks that let the user choose the scheduler."""

    scheduler: Literal["euler", "heun", "pingpong"] = Field(
        "euler", description="How each step is taken. Heun takes twice as long; pingpong adds fresh noise."
    )
    omega: float = Field(10, ge=-100, le=100, description="Higher scales each step up around its mean, by up to 10%.")

    def calls(self) -> range:
        steps = len(super().calls())
        return range(2 * steps - 1 if self.scheduler == "heun" else steps)


def tidy_lyrics(lyrics: str) -> str:
    from studio.text.lyrics.sheet import clean_lyrics  # slow to import, and every command loads this file

    return clean_lyrics(lyrics, MAX_LYRICS_CHARS, SECTION_TAGS)
