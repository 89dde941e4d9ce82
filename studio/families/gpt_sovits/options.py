"""The options of GPT-SoVITS's one task."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from studio.core.errors import InputError
from studio.core.formatting import join_words, shorten
from studio.core.options import Display, FileSuffix, Role
from studio.families.gpt_sovits import languages
from studio.families.gpt_sovits.checkpoint_info import read_gpt_info, read_sovits_info
from studio.families.gpt_sovits.files import GPT_FILES, SOVITS_FILES, WeightsFile
from studio.families.gpt_sovits.phonemes import LANGUAGES, has_mandarin, unreadable_words
from studio.speech.cloning import CloningOptions
from studio.text.passages import Markup, PassageRules

MIN_REFERENCE_S, MAX_REFERENCE_S = 3, 10
TOKENS_PER_S = 25
MAX_WORDS_NAMED = 3

FileName = Annotated[str, Field(min_length=1, max_length=4096)]


class SpeakOptions(CloningOptions):
    """The options for speaking with GPT-SoVITS, which always clones a voice and can load fine-tunes."""

    NEEDS_VOICE: ClassVar[bool] = True
    STREAMS_PIECES: ClassVar[bool] = True
    READER: ClassVar[PassageRules] = PassageRules(max_s=12, markup=Markup.ARPABET)
    TRIAL: ClassVar[dict[str, Any]] = {"max_tokens": 16}

    language: str = Field(
        languages.DETECTED, max_length=60, description=f"The language of the text: {join_words(LANGUAGES, 'or')}."
    )
    ref_language: Annotated[str, Role.REF_LANGUAGE] = Field(
        languages.DETECTED, max_length=60, description="The language of the recording's transcript."
    )
    aux_refs: Annotated[tuple[FileName, ...], Role.EXTRA_REFS, Display("Extra references")] = Field(
        (), max_length=16, description="More recordings, blended into the timbre."
    )
    version: Literal["v2", "v2Pro", "v2ProPlus"] = Field("v2ProPlus", description="Which published models to use.")
    gpt_weights: Annotated[str | None, Role.FINE_TUNE, FileSuffix(".ckpt")] = Field(
        None, max_length=4096, description="A fine-tuned .ckpt, in place of the GPT."
    )
    sovits_weights: Annotated[str | None, Role.FINE_TUNE, FileSuffix(".pth")] = Field(
        None, max_length=4096, description="A fine-tuned .pth, in place of SoVITS."
    )
    speed: float = Field(1, ge=0.6, le=1.65, description="The speaking speed, where 1 is the voice's own pace.")
    top_k: int = Field(15, ge=1, le=100, description="How many of the likeliest tokens may be drawn.")
    top_p: float = Field(1, ge=0, le=1, description="The share of probability that the drawn tokens come from.")
    temperature: float = Field(1, ge=0, le=1, description="The randomness of sampling. Lower is steadier and flatter.")
    repetition_penalty: float = Field(1.35, ge=0, le=2, description="Above 1 discourages stutters and droning.")
    noise_scale: float = Field(0.5, ge=0, le=1.5, description="How much the tone varies.")
    max_tokens: int = Field(
        1499, ge=1, le=1499, description=f"The most tokens for each sentence; {TOKENS_PER_S} make a second."
    )
    fragment_interval: float = Field(0.3, ge=0, le=1, description="The least silence after a sentence, in seconds.")

    @field_validator("language", "ref_language", mode="before")
    @classmethod
    def _parse_language(cls, language: Any) -> Any:
        return languages.parse_mode(language or "") if isinstance(language, str | None) else language

    @field_validator("aux_refs", mode="before")
    @classmethod
    def _parse_references(cls, names: Any) -> Any:
        return (names,) if isinstance(names, str) else names or ()

    @model_validator(mode="after")
    def _require_voice(self) -> Self:
        if not (self.voice or self.ref_audio):
            raise ValueError("GPT-SoVITS needs a voice to clone; give a saved 'voice', or a recording as 'ref_audio'.")
        return self

    def text_language(self) -> str | None:
        return languages.language_code(self.language)

    def passages(self) -> list[tuple[str, str, float]]:
        """Return the words of each passage, the language mode that reads them, and the pause after them."""
        passages = self.reading().passages
        return [(p.spoken, languages.choose_mode(p.spoken, self.language, p.language), p.pause_s) for p in passages]

    def clip_names(self) -> tuple[str, ...]:
        return (*super().clip_names(), *self.aux_refs)

    def check_reference(self, seconds: float) -> None:
        if not MIN_REFERENCE_S <= seconds <= MAX_REFERENCE_S:
            raise InputError(
                f"GPT-SoVITS needs {MIN_REFERENCE_S} to {MAX_REFERENCE_S} s of speech to clone, "
                f"not {seconds:.2f} s; give a recording of that length."
            )

    def gpt_file(self, folder: Path) -> WeightsFile:
        part = "gpt-v2" if self.version == "v2" else "gpt-pro"
        return (
            WeightsFile(Path(self.gpt_weights), None)
            if self.gpt_weights
            else WeightsFile(folder / GPT_FILES[part], part)
        )

    def sovits_file(self, folder: Path) -> WeightsFile:
        if self.sovits_weights:
            return WeightsFile(Path(self.sovits_weights), None)
        return WeightsFile(folder / SOVITS_FILES[self.version], self.version)

    def parts(self) -> set[str]:
        texts = [(self.text, self.language), (self.ref_text or "", self.ref_language)]
        texts += [(text, mode) for text, mode, _ in self.passages()]
        parts = (
            self.gpt_file(Path()).part,
            self.sovits_file(Path()).part,
            "speaker" if self._is_pro() else None,
            "mandarin" if any(has_mandarin(text, mode) for text, mode in texts) else None,
        )
        return set(filter(None, parts))

    def check_files(self, model_folder: Path) -> list[str]:
        if (gpt := self.gpt_file(model_folder)).part is None or gpt.path.exists():
            read_gpt_info(gpt)
        if (sovits := self.sovits_file(model_folder)).part is None or sovits.path.exists():
            read_sovits_info(sovits)
        return []

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        if words := [word for text, mode, _ in self.passages() for word in unreadable_words(text, mode)]:
            warnings.append(f"GPT-SoVITS will not pronounce {_quote_words(words)}; check the language, or respell.")
        if words := unreadable_words(self.ref_text or "", self.ref_language):
            warnings.append(
                f"GPT-SoVITS cannot read {_quote_words(words)} in the transcript, so the clone may be poor."
            )
        return warnings

    def workload(self) -> dict[str, float]:
        longest_s = len(self.reading().passages) * self.max_tokens / TOKENS_PER_S / self.speed
        return {"listen": 1 + len(self.aux_refs), "speak": min(self.expected_s(), longest_s)}

    def _is_pro(self) -> bool:
        if self.sovits_weights:
            with suppress(InputError):  # `check_files` will say what is wrong with it
                return read_sovits_info(self.sovits_file(Path())).is_pro
        return self.version != "v2"


def _quote_words(words: list[str]) -> str:
    names = [repr(shorten(word, 20)) for word in dict.fromkeys(words)]
    more = len(names) - MAX_WORDS_NAMED
    return join_words([*names[:MAX_WORDS_NAMED], f"{more} more"] if more > 0 else names)


TASKS = {"speak": SpeakOptions}
