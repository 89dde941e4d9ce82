"""The options of OmniVoice's one task."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from studio.core.errors import InputError
from studio.core.formatting import format_duration
from studio.core.options import Display, Role
from studio.families.omnivoice.languages import find_language_id, language_names, parse_language, standard_code
from studio.families.omnivoice.length import FRAMES_PER_S, SpeakingRate, text_weight
from studio.families.omnivoice.voice_design import TRAITS, mentioned_traits, parse_traits
from studio.speech.cloning import CloningOptions
from studio.speech.options import VoiceDesign
from studio.text.passages import Markup, PassageRules

MAX_REFERENCE_S = 60
FEW_WORDS = 12  # in Latin letters' worth of speech
FITTING_STRETCH = (0.6, 1.7)  # of a text's own length, within which `duration` draws no warning
MAX_STRETCH, MAX_UNCHECKED_DURATION_S = 4, 60  # a `duration` past both is refused
# What a job costs beside its own frames, in seconds of speech passed once through the generator.
USUAL_REFERENCE_S, TEXT_SHARE, DECODING_PASSES = 7, 0.15, 3


class SpeakOptions(CloningOptions):
    """The options for speaking with OmniVoice, which clones a voice or designs one from a description."""

    READER: ClassVar[PassageRules] = PassageRules(
        joins_sentences=True, markup=Markup.SOUNDS | Markup.ARPABET | Markup.PINYIN
    )
    TRIAL: ClassVar[dict[str, Any]] = {"steps": 1, "duration": None}
    DRAFT: ClassVar[dict[str, Any]] = {"steps": 16}
    VOICE_DESIGN: ClassVar[VoiceDesign] = VoiceDesign(TRAITS, parse_traits)

    instruct: Annotated[str | None, Role.VOICE_DESIGN, Display("Description")] = Field(
        None, max_length=300, description="A voice to design, such as 'female, elderly, low pitch, british accent'."
    )
    duration: Annotated[float | None, Role.DURATION] = Field(
        None, ge=0.01, le=7200, description="Seconds for the whole text, in place of speed."
    )
    steps: int = Field(32, ge=1, le=64, description="More steps are clearer and slower; 16 is a quick draft.")
    guidance_scale: float = Field(2, ge=0, le=4, description="How firmly it follows the text and the voice; 0 is off.")
    t_shift: float = Field(0.1, ge=0.001, le=10, description="Below 1, early steps settle little and late ones much.")
    layer_penalty_factor: float = Field(5, ge=0, le=100, description="How strongly coarse sound comes before detail.")
    position_temperature: float = Field(5, ge=0, le=100, description="Randomness in what each step settles.")
    class_temperature: float = Field(0, ge=0, le=100, description="Randomness in the sounds that are chosen.")
    denoise: bool = Field(True, description="Ask for clean speech even if the recording is noisy.")
    preprocess: bool = Field(True, description="Shorten the recording's silences, and end its transcript with a stop.")
    postprocess: bool = Field(True, description="Shorten long silences in the speech.")
    pad_duration: float = Field(0.1, ge=0, le=10, description="Seconds of silence before and after the speech.")
    fade_duration: float = Field(
        0.1, ge=0, le=10, description="Seconds of fade at each end; of silence only, unless raw."
    )
    audio_chunk_threshold: float = Field(30, ge=0.1, le=120, description="Seconds above which a passage is cut up.")
    audio_chunk_duration: float = Field(15, ge=0.1, le=60, description="Seconds in a passage of a long text.")

    @field_validator("language")
    @classmethod
    def _parse_language(cls, language: str | None) -> str | None:
        return parse_language(language or "")

    @field_validator("instruct")
    @classmethod
    def _check_traits(cls, instruct: str | None) -> str | None:
        return instruct if parse_traits(instruct or "") else None

    @model_validator(mode="after")
    def _require_enough_text(self) -> Self:
        if (
            self.duration
            and self.duration > MAX_UNCHECKED_DURATION_S
            and self.duration > MAX_STRETCH * self._natural_s()
        ):
            raise ValueError(
                f"The text takes about {format_duration(self._natural_s())} to say and cannot fill "
                f"{self.duration:g} s; give a shorter duration or more text."
            )
        return self

    @classmethod
    def options_for_instructions(cls, instructions: str) -> dict[str, str]:
        traits = mentioned_traits(instructions)
        return {"instruct": ", ".join(traits)} if traits else {}

    @classmethod
    def language_names(cls) -> dict[str, str]:
        return language_names()

    def text_language(self) -> str | None:
        return self.language and standard_code(self.language)

    @classmethod
    def card_language(cls, code: str) -> str:
        return find_language_id(code) or code

    def reader(self) -> PassageRules:
        return replace(self.READER, max_s=self.audio_chunk_duration)

    def check_reference(self, seconds: float) -> None:
        if seconds < 1 / FRAMES_PER_S:
            raise InputError("The recording is too short to clone; give 3 to 10 s of speech.")
        will_be_cut = self.preprocess and self.ref_text is None
        if seconds > MAX_REFERENCE_S and not will_be_cut:
            raise InputError(
                f"OmniVoice takes a recording of up to {MAX_REFERENCE_S} s, and this one lasts "
                f"{format_duration(seconds)}; give 3 to 10 s of it, or add it to the voice library."
            )

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        natural_s = self._natural_s()
        if text_weight(self.text) < FEW_WORDS and not self._clones():
            warnings.append("OmniVoice often garbles a word or two on their own; choose a voice, or give more text.")
        if self.duration and not FITTING_STRETCH[0] <= self.duration / natural_s <= FITTING_STRETCH[1]:
            warnings.append(
                f"The text takes about {natural_s:.1f} s to say, so in {self.duration:g} s words may be "
                f"{'skipped' if self.duration < natural_s else 'repeated'}; leave out the duration to let it fit."
            )
        return warnings

    def expected_s(self) -> float:
        if self.duration:
            return self.duration
        return (self._natural_s() + sum(passage.pause_s for passage in self.reading().passages)) / self.speed

    def workload(self) -> dict[str, float]:
        seconds = self.expected_s()
        prompted = len(self.reading().passages) - (not self._clones())
        step_s = seconds * (1 + TEXT_SHARE + bool(self.guidance_scale)) + prompted * USUAL_REFERENCE_S
        return {"speak": self.steps * step_s + DECODING_PASSES * seconds}

    def _clones(self) -> bool:
        return bool(self.voice or self.ref_audio)

    def _natural_s(self) -> float:
        """Return how long the words take at the usual tempo."""
        return sum(SpeakingRate().frames(passage.spoken) for passage in self.reading().passages) / FRAMES_PER_S


TASKS = {"speak": SpeakOptions}
