"""The base options of every model that clones a voice."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from studio.core.options import Display, Role
from studio.speech.options import SpeechOptions


class CloningOptions(SpeechOptions):
    """The options of a speech model that clones a saved voice or a recording.

    A pipeline never sees `voice`: the studio has put its excerpt and transcript in `ref_audio` and `ref_text`.
    """

    EXAMPLE: ClassVar[dict[str, Any]] = SpeechOptions.EXAMPLE | {"voice": "any"}
    CAN_CLONE: ClassVar[bool] = True
    USES_TRANSCRIPT: ClassVar[bool] = True

    voice: Annotated[str | None, Role.VOICE] = Field(
        None, max_length=200, description="A voice from the library, by its name or id."
    )
    ref_audio: Annotated[str | None, Role.REF_AUDIO, Display("Recording")] = Field(
        None, max_length=4096, description="A recording to clone, in place of a voice."
    )
    ref_text: Annotated[str | None, Role.REF_TEXT, Display("Transcript")] = Field(
        None, max_length=5000, description="What is said in that recording. Transcribed unless given."
    )

    def clip_names(self) -> tuple[str, ...]:
        """Return the names of the recordings that the pipeline gets as `ReferenceClips`."""
        return (self.ref_audio,) if self.ref_audio else ()

    def is_voice_clip(self, clip_name: str) -> bool:
        """Tell whether a recording is a sample of the voice, which may be cut to an excerpt. Others are kept whole."""
        return True

    def check_reference(self, seconds: float) -> None:
        """Refuse a `ref_audio` of a length that the model cannot use. The studio's own excerpts last 3 to 10 s."""
