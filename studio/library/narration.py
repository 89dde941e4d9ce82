"""A narration as it is stored: what was asked for, and what came of it."""

import hashlib
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from studio.audio.long_files import Chapter
from studio.core.options import MAX_SEED, Options
from studio.core.wording import shortened
from studio.text.manuscripts.files import ReadAs
from studio.text.manuscripts.manuscript import Manuscript

FORMAT = 1  # of both records; a change needs a migration and a test of it
USUAL_RETRIES, MOST_RETRIES = 2, 5
Loudness = Literal["audiobook", "podcast", "broadcast"]
LEVELS: dict[Loudness, tuple[float, float]] = {  # LUFS, and the ceiling of the lossless sound in dBFS
    "audiobook": (-19, -4),
    "podcast": (-16, -2.5),
    "broadcast": (-23, -2.5),
}


def digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


class Direction(Options):
    """Everything about a narration but its words."""

    seed: int = Field(0, ge=0, le=MAX_SEED, description="Another seed gives another reading of every passage.")
    model: str | None = None
    speech: dict[str, Any] = Field({}, description="Options of `speak`, with the narrator's voice.")
    speakers: dict[str, str] = Field({}, description="Each one's saved voice, or a model's id for its own voice.")
    pronunciations: str = Field("", max_length=500_000)
    read_as: ReadAs = Field("auto", description="Whether a name and a colon at a line's start mean a speaker.")
    proof: bool = Field(True, description="Have Whisper check each passage, and say a doubtful one again.")
    retries: int = Field(
        USUAL_RETRIES, ge=0, le=MOST_RETRIES, description="How often a doubtful passage is said again."
    )
    loudness: Loudness = Field("audiobook", description="-19, -16 or -23 LUFS.")
    intro: str | None = Field(None, max_length=4096, description="Music that plays first.")
    bed: str | None = Field(None, max_length=4096, description="Music that plays underneath, ducked for the speech.")
    max_speedup: float = Field(1.3, ge=1, le=2, description="How far a subtitle's cue may be sped up to fit its time.")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT


class Narration(Record):
    id: str
    manuscript: Manuscript
    direction: Direction
    fixes: dict[str, str] = {}  # a block's new text, by the key of the block as it was written
    redos: dict[str, int] = {}  # how often a passage was asked for again, by the digest of its speaker and words

    @classmethod
    def of(cls, origin: object, manuscript: Manuscript, direction: Direction) -> Self:
        """`origin` is what makes it the same narration next time, with the model and voice."""
        voice = [direction.speech.get(way) for way in ("voice", "ref_audio", "instruct")]
        return cls(id=digest(origin, direction.model, voice), manuscript=manuscript, direction=direction)

    @property
    def title(self) -> str:
        return self.manuscript.title or next((shortened(block.text, 60) for block in self.manuscript.blocks), "")


class Spoken(BaseModel):
    """One passage of the finished sound."""

    model_config = ConfigDict(frozen=True)

    written: str
    spoken: str
    speaker: str
    start_s: float
    end_s: float
    block: str  # its key, and where in its text this starts
    offset: int
    faults: tuple[str, ...] = ()
    heard: str | None = None
    is_new: bool = False  # rendered by the run that made this result


class Result(Record):
    audio: str  # the lossless file's name
    seconds: float
    lufs: float
    engine: str
    device: str
    precision: str
    passages: tuple[Spoken, ...]
    chapters: tuple[Chapter, ...]
    outline: list[int]
    tags: dict[str, str]
    warnings: list[str]
    timings: dict[str, float]

    @property
    def rendered(self) -> int:
        return sum(passage.is_new for passage in self.passages)
