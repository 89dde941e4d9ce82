"""The options of Piper's one task."""

from pydantic import Field, field_validator

from studio.speech.options import SpeechOptions
from studio.text.languages import language_code

ENGLISH = "en"


class SpeakOptions(SpeechOptions):
    """The options for speaking with Piper, which has one English voice."""

    noise_scale: float = Field(0.667, ge=0, le=1.5, description="How much the tone varies.")
    noise_w: float = Field(0.333, ge=0, le=1.5, description="How much the rhythm varies.")

    @field_validator("language")
    @classmethod
    def _check_language(cls, language: str | None) -> str | None:
        language_code(language)
        return language

    def text_language(self) -> str:
        return ENGLISH

    def stated_language(self) -> str | None:
        return language_code(self.language)

    def workload(self) -> dict[str, float]:
        return {"speak": self.expected_s()}


TASKS = {"speak": SpeakOptions}
