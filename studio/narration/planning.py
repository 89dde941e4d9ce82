"""This module turns a narration's request into a job. Whatever can be refused is refused here, before any wait."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.core.options import Role
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.documents.manuscript import TextBlock
from studio.documents.speakers import speaker_key
from studio.hardware.planner import Planner, PlanPreference
from studio.jobs.estimates import TimeEstimator
from studio.jobs.language_check import check_options, require_language
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.jobs.speech.speaker_voice import SpeakerVoice
from studio.library.narration_inputs import NarrationFiles
from studio.library.narration_records import LOUDNESS_TARGETS, CastMember, Narration, NarrationOptions, blocks_by_key
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary
from studio.narration.casting import build_recipes, find_namesakes, join_speakers, replace_voice_names, require_voices
from studio.narration.chapters import choose_chapters
from studio.narration.fixes import apply_fixes, fixed_manuscript_title
from studio.narration.inputs import InputFinder
from studio.narration.job import NarrationJob
from studio.narration.music import NarrationMusic
from studio.narration.script import NarrationScript, build_script
from studio.speech.options import SpeechOptions

MAX_PASSAGES_CHECKED = 200  # for the model's own warnings about the text


class NarrationPlanner:
    """Checks a narration's request, and settles its script, each speaker's model and voice, and its input files."""

    def __init__(
        self,
        resolver: RecipeResolver,
        hardware_planner: Planner,
        estimator: TimeEstimator,
        voices: VoiceLibrary,
        takes: TakeLibrary,
        files: NarrationFiles,
        paths: Paths,
    ) -> None:
        self._resolver = resolver
        self._hardware_planner = hardware_planner
        self._estimator = estimator
        self._voices = voices
        self._takes = takes
        self._files = files
        self._paths = paths

    def with_voice_ids(self, options: NarrationOptions) -> NarrationOptions:
        """Return the options with saved voices named by id, so that renaming a voice does not affect the narration."""
        return replace_voice_names(options, self._voices)

    def preview(self, narration: Narration) -> NarrationScript:
        script, _ = self._build_script(self._with_namesakes(narration), folder=None)
        return script

    def plan(self, narration: Narration, folder: Path | None, book_cover: bytes | None) -> NarrationJob:
        """Plan a request that comes from the user, whose relative file names are looked for in `folder`."""
        return self._plan(self._with_namesakes(narration), folder, book_cover, is_stored=False)

    def plan_stored(self, narration: Narration) -> NarrationJob:
        """Plan a version from the library, keeping the choices that were made when it was first started."""
        return self._plan(narration, self._paths.library, None, is_stored=True)

    def _plan(
        self, narration: Narration, folder: Path | None, book_cover: bytes | None, *, is_stored: bool
    ) -> NarrationJob:
        options = narration.direction
        script, recipes = self._build_script(narration, folder)
        if options.intro and script.lines[0].timing:
            raise InputError("An intro would make every subtitle late; leave it out, or use the music as a bed.")
        if LOUDNESS_TARGETS[options.loudness].is_acx and script.lines[0].timing:
            raise InputError("ACX's silence at the start would make every subtitle late; choose another loudness.")

        inputs = InputFinder(self._paths, self._takes, self._files, folder, is_stored)
        cover = inputs.read_cover(options.cover, book_cover)
        stored_options = inputs.with_permanent_names(options, cover)
        music = NarrationMusic(inputs.read_music(options.intro), inputs.read_music(options.bed))

        recipes = {line.speaker: recipes[line.speaker] for line in script.lines}  # a speaker may have no words left
        require_voices(recipes, narration, self._voices)
        resolved = self._resolve(recipes, narration)
        narration = self._with_cast(narration.model_copy(update={"direction": stored_options}), resolved, is_stored)

        job = NarrationJob(narration, script, resolved, music, inputs.copies, cover)
        speaker_recipes = job.speaker_recipes()
        warnings = [*script.warnings, *self._model_warnings(speaker_recipes), *_shared_voice_warnings(resolved)]
        return replace(
            job,
            warnings=tuple(dict.fromkeys([*warnings, *inputs.warnings])),
            expected_s=sum(map(self._estimator.total_s, speaker_recipes)),
        )

    def _with_namesakes(self, narration: Narration) -> Narration:
        namesakes = find_namesakes(narration.cast_manuscript().speakers(), narration.namesakes, self._voices)
        return narration.model_copy(update={"namesakes": namesakes})

    def _build_recipes(
        self, narration: Narration, folder: Path | None, blocks: Iterable[TextBlock]
    ) -> dict[str, Recipe]:
        """Settle each speaker's model and voice. Those who have no voice share one of their text's language."""
        defaults = self._resolver.defaults
        recipes = build_recipes(narration, folder, defaults.chooser)
        voiceless = {speaker for speaker, recipe in recipes.items() if not recipe.options.get("voice")}
        words = "\n\n".join(block.text for block in blocks if block.speaker in voiceless)
        return {speaker: defaults.apply_to_placeholder(recipe, words) for speaker, recipe in recipes.items()}

    def _build_script(self, narration: Narration, folder: Path | None) -> tuple[NarrationScript, dict[str, Recipe]]:
        """Choose the chapters, apply the fixes, check the language against each model, and split into passages.

        Also return each speaker's recipe.
        """
        manuscript = narration.cast_manuscript()
        written = blocks_by_key(manuscript)
        selection = choose_chapters(manuscript, written, narration.direction)
        blocks = apply_fixes(selection.blocks, narration.fixes)
        recipes = self._build_recipes(narration, folder, blocks.values())
        cards = {speaker: self._resolver.card_for(recipe) for speaker, recipe in recipes.items()}
        options = {speaker: _check_speech_options(cards[speaker], recipe) for speaker, recipe in recipes.items()}
        language_warnings = _require_languages(blocks, cards, options)
        script = build_script(blocks, options, narration.direction.pronunciations)
        title = narration.direction.book_title or fixed_manuscript_title(narration, written) or _opening_words(script)
        warnings = (*manuscript.cautions, *language_warnings, *script.warnings)
        return selection.divide(replace(script, warnings=warnings, title=title)), recipes

    def _resolve(self, recipes: Mapping[str, Recipe], narration: Narration) -> dict[str, ResolvedRecipe]:
        """Resolve each speaker's recipe. Speakers with the same voice and options share one object."""
        by_speaker = {}
        distinct: dict[str, ResolvedRecipe] = {}
        for speaker, recipe in recipes.items():
            member = narration.cast.get(speaker_key(speaker))
            preference = PlanPreference(**member.plan) if member and member.plan else None
            resolved = self._resolver.resolve(recipe, preference=preference)
            by_speaker[speaker] = distinct.setdefault(repr(resolved.recipe), resolved)
        return by_speaker

    def _with_cast(self, narration: Narration, resolved: Mapping[str, ResolvedRecipe], is_stored: bool) -> Narration:
        """Record the model, voice and plan of each speaker that the narration has none for yet."""
        cast = {speaker_key(speaker): self._cast_member(one, is_stored) for speaker, one in resolved.items()}
        cast |= narration.cast
        voice_ids = {member.voice for member in cast.values()}
        names = {voice_id: name for voice_id, name in self._voices.current_names().items() if voice_id in voice_ids}
        return narration.model_copy(update={"cast": cast, "voice_names": narration.voice_names | names})

    def _cast_member(self, resolved: ResolvedRecipe, is_stored: bool) -> CastMember:
        if is_stored:  # it is of format 1, whose passages' keys left out the plan that was chosen on the Models tab
            plan = resolved.preference.explicit_choices()
        else:
            plan = self._hardware_planner.explicit_choices(resolved.card, resolved.preference)
        return CastMember(model=resolved.card.id, voice=resolved.recipe["options"].get("voice"), plan=plan)

    def _model_warnings(self, speaker_recipes: list[ResolvedRecipe]) -> Iterator[str]:
        for resolved in speaker_recipes:
            options = resolved.options
            assert isinstance(options, SpeechOptions)
            opening = options.with_passages(*options.reading().passages[:MAX_PASSAGES_CHECKED])
            yield from self._resolver.warnings(replace(resolved, options=opening))


def _check_speech_options(card: Card, recipe: Recipe) -> SpeechOptions:
    """Validate a speaker's options, without requiring a voice."""
    options = check_options(card, recipe.task, {**card.speech_options.EXAMPLE, **recipe.options})
    assert isinstance(options, SpeechOptions)
    options.require_separable()
    return options


def _require_languages(
    blocks: Mapping[str, TextBlock], cards: Mapping[str, Card], options: Mapping[str, SpeechOptions]
) -> list[str]:
    """Check all the text that each model or built-in voice would speak against its languages, and return warnings."""
    warnings = []
    readers = {
        speaker: (card.id, options[speaker].value_of(Role.VOICE) if card.has_voices else None)
        for speaker, card in cards.items()
    }
    for reader, speaker in {reader: speaker for speaker, reader in readers.items()}.items():
        text = "\n\n".join(block.text for block in blocks.values() if readers[block.speaker] == reader)
        warnings += require_language(cards[speaker], options[speaker], text)
    return warnings


def _shared_voice_warnings(by_speaker: Mapping[str, ResolvedRecipe]) -> Iterator[str]:
    for resolved in by_speaker.values():
        speakers = [speaker for speaker, own in by_speaker.items() if own is resolved and speaker]
        if len(speakers) > 1 and not SpeakerVoice(resolved).needs_reference:
            yield f"{join_speakers(speakers)} have the same voice; give each their own to tell them apart."


def _opening_words(script: NarrationScript) -> str:
    first_block = script.lines[0].block
    return shorten(" ".join(line.passage.written for line in script.lines if line.block == first_block), 60)
