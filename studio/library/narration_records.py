"""This module defines the stored records of one version of a narration.

`Narration` is the request, and `NarrationResult` describes the finished audio. Their field names are the keys of the
JSON files, so renaming a field changes the stored format.
"""

import hashlib
import json
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from uuid import uuid4

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from studio.audio.long_files import ChapterMarker
from studio.audio.measurements import FileMeasurements
from studio.core.files import safe_file_name
from studio.core.formatting import shorten
from studio.core.options import MAX_SEED, Display, Options, Role
from studio.core.tasks import SPEAK
from studio.documents.loading import ReadAs, assign_speakers
from studio.documents.manuscript import Manuscript, TextBlock
from studio.documents.speakers import speaker_key
from studio.library.export_options import MAX_TAG_CHARS, clean_line
from studio.library.sharing import without_references

FORMAT = 3  # the version of both records' format; a change needs a migration and a test of it
DEFAULT_RETRIES = 2
MAX_RETRIES = 5
AIMED_RMS_DB = (-21.5, -19.5)  # for ACX: well inside its range, since encoding changes the level a little

Loudness = Literal["audiobook", "podcast", "broadcast", "acx"]
Tag = Annotated[str, Field(max_length=MAX_TAG_CHARS), AfterValidator(clean_line)]


@dataclass(frozen=True)
class LoudnessTarget:
    """The level that a narration's chapters are brought to."""

    lufs: float
    max_peak_db: float  # true peak
    is_acx: bool = False  # ACX's rules apply, which go by the RMS level and ask for quiet around each chapter

    def shortfall_db(self, lufs: float, rms_db: float) -> float:
        """Return by how much a mix with these levels must be turned up."""
        if self.is_acx:
            return min(max(rms_db, AIMED_RMS_DB[0]), AIMED_RMS_DB[1]) - rms_db
        return self.lufs - lufs


LOUDNESS_TARGETS: dict[Loudness, LoudnessTarget] = {
    "audiobook": LoudnessTarget(-19, -4),
    "podcast": LoudnessTarget(-16, -2.5),
    "broadcast": LoudnessTarget(-23, -2.5),
    "acx": LoudnessTarget(-19.5, -3.5, is_acx=True),
}


def digest(*values: object) -> str:
    """Hash the values' `repr`. Digests are stored, so the `repr` of whatever is passed here must never change."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


class NarrationOptions(Options):
    """The settings of a narration: its chapters, voices, proof-listening, loudness, music and tags."""

    model_config = ConfigDict(serialize_by_alias=True)

    seed: int = Field(0, ge=0, le=MAX_SEED, description="Another seed gives another reading of every passage.")
    model: str | None = None
    speech: dict[str, Any] = Field({}, description="Options of `speak`, with the narrator's voice.")
    speakers: dict[str, str] = Field({}, description="Each one's saved voice, or a model's id for its own voice.")
    pronunciations: str = Field("", max_length=500_000)
    read_as: ReadAs = Field("auto", description="Whether a name and a colon at a line's start mean a speaker.")
    proof: Annotated[bool, Display("Proof-listen")] = Field(
        True, description="Have Whisper check each passage, and say a doubtful one again."
    )
    retries: int = Field(
        DEFAULT_RETRIES, ge=0, le=MAX_RETRIES, description="How often a doubtful passage is said again."
    )
    loudness: Loudness = Field("audiobook", description="-19, -16 or -23 LUFS, or what ACX requires.")
    intro: Annotated[str | None, Role.SOURCE] = Field(None, max_length=4096, description="Music that plays first.")
    bed: Annotated[str | None, Role.SOURCE, Display("Music bed")] = Field(
        None, max_length=4096, description="Music that plays underneath, ducked for the speech."
    )
    max_speedup: float = Field(1.3, ge=1, le=2, description="How far a subtitle's cue may be sped up to fit its time.")
    chapters: str = Field(
        "",
        max_length=100_000,
        description="The chapters to read, such as 2-5,9. all adds the front and back matter.",
    )
    chapter_titles: dict[int, Tag] = Field({}, description="New titles, by the chapters' numbers.")
    # Recipes and records call it "title", which here is the name of a method.
    book_title: Tag = Field("", alias="title", description="The book's title, in place of its own.")
    author: Tag = Field("", description="The book's author, in place of its own.")
    narrator: Tag = Field("", description="The narrator's name in the tags, in place of the model's.")
    cover: Annotated[str | None, Role.FILE] = Field(
        None, max_length=4096, description="A picture, in place of the book's own cover."
    )

    def may_lack_chapters_of(self, other: "NarrationOptions | None") -> bool:
        """Tell whether these options choose some chapters, and the other options may have chosen different ones."""
        return self.chapters.lower() not in ("", "all") and other is not None and other.chapters != self.chapters


class VersionedRecord(BaseModel):
    """The base of a narration's JSON records. Parsing a record as this class reads only its format number."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT


class Fix(BaseModel):
    """A correction by the user, which replaces the words `before` with `after` in one block of the text."""

    model_config = ConfigDict(frozen=True)

    id: str
    block: str  # the block's key
    start: int  # the offset of `before` in the block's text
    before: str
    after: str
    applies: bool = True  # false while the text no longer has those words

    @classmethod
    def create(cls, block: str, start: int, before: str, after: str) -> Self:
        return cls(id=digest(block, start, after)[:8], block=block, start=start, before=before, after=after)


class Rereading(BaseModel):
    """The user's request to speak a passage again with the same words and another seed."""

    model_config = ConfigDict(frozen=True)

    words: str
    count: int  # how many times it has been requested


class CastMember(BaseModel):
    """The model, voice and plan that one speaker was given, stored so that later changes of defaults have no effect."""

    model_config = ConfigDict(frozen=True)

    model: str
    voice: str | None = None  # a saved voice's id
    plan: dict[str, str] = {}  # the engine, device and precision, where the user named them


class Narration(VersionedRecord):
    """The request for one version of a narration: its text, settings and fixes. All versions share one `id`."""

    id: str = Field(default_factory=lambda: uuid4().hex)
    version: int = 1
    source: str = ""  # the digest of its file's path; empty for a text from the page
    manuscript: Manuscript
    direction: NarrationOptions  # its settings
    fixes: tuple[Fix, ...] = ()
    redos: dict[str, Rereading] = {}  # keyed by `rereading_key`
    cast: dict[str, CastMember] = {}  # keyed by `speaker_key`; empty until the narration is planned
    namesakes: dict[str, str] = {}  # for each speaker, the id of the saved voice that has the speaker's name
    voice_names: dict[str, str] = {}  # keyed by voice id, so that an error can name a deleted voice

    @property
    def version_id(self) -> str:
        """The id of this version, which is also the name of its folder."""
        return self.id if self.version == 1 else f"{self.id}-{self.version}"

    @property
    def title(self) -> str:
        opening = next((shorten(block.text, 60) for block in self.manuscript.blocks), "")
        return self.direction.book_title or self.manuscript.title or opening

    def cast_manuscript(self) -> Manuscript:
        """Return the manuscript with a speaker assigned to each block. Fixes are not applied."""
        return assign_speakers(self.manuscript, self.direction.read_as, self.direction.speakers)

    def has_same_settings(self, other: "Narration") -> bool:
        """Tell whether both have the same settings. Naming the default model counts the same as naming none."""
        shared_speakers = self.cast.keys() & other.cast.keys()
        if not shared_speakers:
            return self.direction == other.direction
        # The cast says which models are used.
        if self.direction.model_dump(exclude={"model"}) != other.direction.model_dump(exclude={"model"}):
            return False
        return all(self.cast[key] == other.cast[key] for key in shared_speakers)

    def is_same_request(self, other: "Narration") -> bool:
        """Tell whether both have the same text, fixes and settings."""
        has_same_words = (self.manuscript, self.fixes, self.redos) == (other.manuscript, other.fixes, other.redos)
        return has_same_words and self.has_same_settings(other)


def rereading_key(speaker: str, spoken: str) -> str:
    """Return the key in `Narration.redos` of the passage that has this speaker and these spoken words."""
    return digest(speaker, spoken)


def blocks_by_key(manuscript: Manuscript) -> dict[str, TextBlock]:
    """Give each block a key: the digest of its speaker and text, a dot, and its number among the blocks like it."""
    occurrences = Counter[str]()
    blocks = {}
    for block in manuscript.blocks:
        content = digest(speaker_key(block.speaker), block.text)
        occurrences[content] += 1
        blocks[f"{content[:12]}.{occurrences[content]}"] = block
    return blocks


class SpokenPassage(BaseModel):
    """One passage of a finished narration, with its time in the audio and any faults that proof-listening found."""

    model_config = ConfigDict(frozen=True)

    written: str
    spoken: str
    speaker: str
    start_s: float
    end_s: float
    block: str  # the key of the block that it comes from
    offset: int  # where it starts in that block's text
    faults: tuple[str, ...] = ()
    heard: str | None = None  # the transcript from proof-listening
    is_new: bool = False  # rendered by the run that made this result
    clip: str = ""  # its name among the cached passages; format 2 did not record it
    language: str = ""  # likewise

    @property
    def is_missing(self) -> bool:
        """Whether the model refused the passage or produced only silence."""
        return "silent" in self.faults


class MixedChapter(BaseModel):
    """One chapter's stretch of a version's audio, which a later version copies if it needs the same sound."""

    model_config = ConfigDict(frozen=True)

    key: str  # a digest of all that decides its samples
    frames: int
    lufs: float
    checksum: int  # the CRC-32 of its 16-bit samples


class NarrationResult(VersionedRecord):
    """The record of a finished version of a narration: its audio file, passages, chapters and measurements."""

    version_id: str = Field(default="", exclude=True)  # taken from the name of its folder
    audio: str  # the lossless file's name
    seconds: float
    lufs: float
    loudness: Loudness = "audiobook"
    engine: str
    device: str
    precision: str
    passages: tuple[SpokenPassage, ...]
    chapters: tuple[ChapterMarker, ...]
    outline: list[int]  # levels for drawing a waveform
    tags: dict[str, str]
    warnings: list[str]
    timings: dict[str, float]
    has_private_tag: bool = Field(default=False, exclude=True)  # its lossless file's tag has more than `tags`
    mixes: tuple[MixedChapter, ...] = ()  # in the order of the audio; format 2 has none
    chapter_count: int = 0  # of the whole book, of which `chapters` may be a part; format 2 did not record it
    left_out: tuple[str, ...] = ()  # the titles of the front and back matter that is not spoken
    cover: str | None = None  # the picture's name in the library

    @property
    def narration_id(self) -> str:
        return self.version_id.partition("-")[0]

    @property
    def version(self) -> int:
        return int(self.version_id.partition("-")[2] or 1)

    @property
    def last_chapter_number(self) -> int:
        return self.chapter_count or len(self.chapters) or 1

    def download_name(self, suffix: str) -> str:
        return f"{safe_file_name(self.tags['title']) or 'Narration'}{suffix}"

    def numbered_chapters(self) -> list[ChapterMarker]:
        """Return the chapters that each get a file. A narration that has none counts as one."""
        chapters = self.chapters or (ChapterMarker(self.tags.get("title", ""), 0, self.seconds),)
        return [replace(chapter, number=chapter.number or position) for position, chapter in enumerate(chapters, 1)]

    @property
    def rendered(self) -> int:
        """The number of passages that this run spoke, as opposed to reusing them."""
        return sum(passage.is_new for passage in self.passages)


@dataclass(frozen=True)
class ExportedFile:
    """An audio file that was written from a narration, with its measured figures if the narration is for ACX."""

    path: Path
    measured: FileMeasurements | None = None

    def as_dict(self) -> dict[str, Any]:
        """Return the file as the command line and the API write it."""
        figures = asdict(self.measured) | {"acx_faults": self.measured.acx_faults()} if self.measured else {}
        return {"path": str(self.path)} | figures


def exported_comment(model: str, options: NarrationOptions, speech: dict[str, Any]) -> str:
    """Return the settings for a file's comment tag, with no path, voice, name or transcript.

    `speech` has the narrator's options with their declared types.
    """
    shareable = without_references({"task": SPEAK.name, "model": model, "options": speech})["options"]
    public = options.model_dump(include={"seed", "read_as", "proof", "retries", "loudness", "max_speedup"})
    recipe = {"task": "narrate", "model": model, "options": public | {"speech": shareable}}
    return json.dumps(recipe, separators=(",", ":"))
