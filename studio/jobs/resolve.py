"""This module checks a recipe and settles what it leaves open.

Whatever can be refused is refused here, before any wait.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from studio.audio.recordings import Recording
from studio.catalog.cards import Bundle, Card
from studio.catalog.tasks import all_tasks, option_value
from studio.catalog.voices import ModelVoice
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.options import Options, Role
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.core.tasks import ResultKind, SourceUse
from studio.hardware.planner import PlanPreference
from studio.jobs.inputs import (
    SourceAudio,
    find_file,
    find_inherited_lora,
    find_inherited_reference,
    find_local_lora,
    find_lora,
    find_reference,
    find_source,
    restore_recipe,
)
from studio.jobs.language_check import check_options, language_warnings, require_language
from studio.jobs.model_choice import NO_FILES, FileFacts, choose_card
from studio.jobs.models import ModelService
from studio.jobs.queue import Job
from studio.jobs.speech.defaults import SpeechDefaults
from studio.jobs.speech.references import ExcerptTranscriber, VoiceReferences, read_references
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary, with_voice_ids
from studio.music.lora_values import require_finite_lora
from studio.speech.built_in import BuiltInVoiceOptions
from studio.speech.cloning import CloningOptions
from studio.speech.options import SpeechOptions


@dataclass(frozen=True)
class ResolvedRecipe:
    """A checked recipe that is ready to run: its model, plan and seed are chosen, and its input audio is read."""

    task: str
    card: Card
    options: Options  # as the pipeline gets them, with absolute paths
    preference: PlanPreference
    plan: Plan  # the loader uses another if this one fails its self-check
    raw: bool
    recipe: dict[str, Any]  # as the take stores it
    source: Audio | None = None
    recording: Recording | None = None  # in place of `source` for a task that makes text, which reads it in blocks
    parent: str | None = None  # the id of the take that is its source
    references: VoiceReferences | None = None
    lora_to_fetch: Bundle | None = None
    request: Recipe | None = None  # as it was given, if that LoRA may yet change the choice of model
    warnings: tuple[str, ...] = ()  # about its files and its language; `RecipeResolver.warnings` adds the rest
    source_and_voice: tuple[Path, ...] = ()  # their files, which the options may name only by an id

    @property
    def makes_text(self) -> bool:
        """Whether its result is a transcript rather than a take."""
        return self.options.TASK.result is ResultKind.TEXT

    @property
    def input_files(self) -> list[Path]:
        """Every file of the user's that the job reads, so that no output replaces one."""
        return list(dict.fromkeys([*self.source_and_voice, *self.options.files()]))

    @property
    def bundles(self) -> list[Bundle]:
        """The model's files, and any LoRA from the hub, that must be on disk before it runs."""
        model = self.card.with_parts(self.options.parts())
        if isinstance(self.options, BuiltInVoiceOptions):
            model = ModelVoice(self.card, self.options.chosen_voice()).bundle()
        return [self.lora_to_fetch, model] if self.lora_to_fetch else [model]

    def require_audio_result(self) -> None:
        if self.makes_text:
            raise InputError(
                f"The task '{self.task}' makes text, and only one that makes sound will do here; choose another."
            )

    def with_encodings(self, folder: Path | None) -> "ResolvedRecipe":
        """Return a copy whose voice encodings are cached in another folder, or nowhere."""
        if not self.references:
            return self
        clips = replace(self.references.clips, encodings=folder)
        return replace(self, references=replace(self.references, clips=clips))

    def with_transcript(self, transcriber: ExcerptTranscriber, job: Job) -> "ResolvedRecipe":
        """Return a copy whose reference recording has a transcript, running the transcriber if need be."""
        if not (self.references and self.references.needs_transcript):
            return self
        references = self.references.with_transcript(transcriber, job)
        return replace(self, options=references.options, references=references)


class RecipeResolver:
    """Checks a recipe and settles everything that it leaves open: the model, the plan, the files and the seed."""

    def __init__(self, paths: Paths, takes: TakeLibrary, voices: VoiceLibrary, models: ModelService) -> None:
        self.defaults = SpeechDefaults(paths, voices)
        self._paths = paths
        self._takes = takes
        self._voices = voices
        self._models = models

    def resolve(
        self, recipe: Recipe, *, raw: bool = False, preference: PlanPreference | None = None, source_name: str = ""
    ) -> ResolvedRecipe:
        """Return a recipe ready to run, or raise `InputError`. It loads no model and downloads nothing.

        `raw` skips the studio's clean-up. `preference` replaces the one that the studio was started with.
        `source_name` is what to call a recording whose file has another name, as an upload does.
        """
        about_recipe = recipe.warnings
        recipe = self.defaults.apply(self.restore(recipe))
        card = self._choose_card(recipe)
        task = card.task(recipe.task)
        works_on_audio = task.source is SourceUse.AUDIO
        source, given = self._apply_source(recipe, card, works_on_audio, raw)

        options = check_options(card, recipe.task, given)
        options = options.resolve_files(lambda name: find_file(name, recipe.folder, self._paths))
        _check_proof_option(options, raw)
        about_language = language_warnings(card, options) if raw else require_language(card, options.clean_text())
        recording = source.open(source_name) if source and task.result is ResultKind.TEXT else None
        decoded = source.decode() if source and works_on_audio and not recording else None
        if recording:
            options = options.with_source(recording.seconds)
        if decoded:
            options = options.with_source(decoded.audio.seconds)
        if not raw:
            options.require_lyrics()
            options = options.clean_text()
        options = options.make_repeatable()

        if isinstance(options, BuiltInVoiceOptions) and options.chosen_voice().is_own:
            card = self._with_own_voice(card, options.chosen_voice().name)

        preference = preference or self._models.preference
        resolved = ResolvedRecipe(
            task=recipe.task,
            card=card,
            options=options,
            preference=preference,
            plan=self._models.planner.plan(card, preference, options=options),
            raw=raw,
            recipe=Recipe(recipe.task, card.id, options.model_dump(mode="json")).as_dict(),
            source=decoded.audio if decoded else None,
            recording=recording,
            parent=source.take.id if source and source.take else None,
            warnings=decoded.warnings if decoded else (),
            source_and_voice=(source.path,) if source else (),
        )
        resolved = self._with_lora(self._with_references(resolved), recipe)
        resolved = self._with_sound_reference(resolved, recipe)
        about_files = [] if resolved.lora_to_fetch else self._check_files(resolved)
        return replace(resolved, warnings=(*about_recipe, *resolved.warnings, *about_files, *about_language))

    def restore(self, recipe: Recipe) -> Recipe:
        """Replace a file's tag by the whole recipe of its take, if that is in this library."""
        return restore_recipe(recipe, self._paths, self._takes)

    def card_for(self, recipe: Recipe) -> Card:
        """Return the card of the model that would run a recipe."""
        return self._choose_card(self.defaults.apply(recipe))

    def settle_model(self, resolved: ResolvedRecipe, job: Job) -> ResolvedRecipe:
        """Download a LoRA that the model was chosen without, and resolve the recipe again if it is another model's."""
        if not (resolved.lora_to_fetch and resolved.request):
            return resolved
        self._models.fetch([resolved.lora_to_fetch], job.report_or_stop)
        if self._choose_card(resolved.request).id == resolved.card.id:
            return resolved
        return self.resolve(resolved.request, raw=resolved.raw, preference=resolved.preference)

    def warnings(self, resolved: ResolvedRecipe) -> list[str]:
        """Return every warning that is known before a take starts."""
        return [*resolved.warnings, *resolved.options.warnings(), *self.plan_warnings(resolved)]

    def plan_warnings(self, resolved: ResolvedRecipe) -> list[str]:
        """Return the warnings about a failed self-check or too little memory."""
        return self._models.planner.warnings(resolved.card, resolved.plan, resolved.options, resolved.preference)

    def _choose_card(self, recipe: Recipe) -> Card:
        return choose_card(recipe, self._paths.models, NO_FILES if recipe.model else self._read_file_facts(recipe))

    def _read_file_facts(self, recipe: Recipe) -> FileFacts:
        lora_name, source_name = (option_value(role, recipe.as_dict()) for role in (Role.LORA, Role.SOURCE))
        facts = NO_FILES
        with suppress(InputError):  # a fault is reported once the model is chosen
            if lora_name and isinstance(lora_name, str):
                lora = find_local_lora(lora_name, recipe.folder, self._paths)
                facts = replace(facts, lora=lora.file if lora else None)
            if source_name and isinstance(source_name, str):
                source = find_source(source_name, recipe.folder, self._paths, self._takes)
                original = source.original_recipe()
                if original and original.model:
                    return replace(facts, source_model=original.model)
                if recipe.task in {task.name for task in all_tasks(ResultKind.MUSIC)}:
                    return replace(facts, source_s=source.decode().audio.seconds)
        return facts

    def _check_files(self, resolved: ResolvedRecipe) -> list[str]:
        warnings = resolved.options.check_files(resolved.card.folder(self._paths.models))
        if lora := resolved.options.value_of(Role.LORA):
            require_finite_lora(Path(lora))
        return warnings

    def _apply_source(
        self, recipe: Recipe, card: Card, works_on_audio: bool, raw: bool
    ) -> tuple[SourceAudio | None, dict[str, Any]]:
        """Find the recipe's source, and return it with the options, to which those that made it lend defaults."""
        declared = card.options(recipe.task)
        given = dict(recipe.options)
        option = declared.name_of(Role.SOURCE)
        value = given.get(option) if option else None
        if not (option and value and isinstance(value, str)):
            return None, given
        source = find_source(value, recipe.folder, self._paths, self._takes)
        stands_alone = (raw and works_on_audio) or declared.TASK.result is ResultKind.TEXT
        inherited = {} if stands_alone else declared.inherit_from(source.original_options())
        return source, inherited | given | {option: source.name if works_on_audio else None}

    def _with_own_voice(self, card: Card, name: str) -> Card:
        """Add an imported voice's files to the card, so that a narration notices when they change."""
        voice = self.defaults.chooser.require(name, card.id)
        return card.with_voices([voice.voice]) if isinstance(voice, ModelVoice) else card

    def _with_references(self, resolved: ResolvedRecipe) -> ResolvedRecipe:
        """Read the voice or the recordings that a cloning model is given."""
        options = resolved.options
        if not isinstance(options, CloningOptions):
            return resolved
        voice_files = list(self._voices.require(options.voice).folder.iterdir()) if options.voice else []
        references = read_references(options, self._voices, self._paths.encodings, resolved.raw)
        return replace(
            resolved,
            options=references.options,
            references=references,
            recipe=with_voice_ids(resolved.recipe, self._voices),
            warnings=(*resolved.warnings, *references.warnings),
            source_and_voice=(*resolved.source_and_voice, *filter(Path.is_file, voice_files)),
        )

    def _with_sound_reference(self, resolved: ResolvedRecipe, recipe: Recipe) -> ResolvedRecipe:
        """Check a song's reference. The pipeline gets its path, and the stored recipe its take's id if it has one."""
        option = resolved.options.name_of(Role.REFERENCE)
        value = resolved.options.value_of(Role.REFERENCE)
        if not (option and value):
            return resolved
        find = find_reference if option in recipe.options else find_inherited_reference
        reference = find(value, recipe.folder, self._paths, self._takes)
        return replace(
            resolved,
            options=resolved.options.model_copy(update={option: str(reference.path)}),
            recipe=resolved.recipe | {"options": resolved.recipe["options"] | {option: reference.name}},
            warnings=(*resolved.warnings, *reference.decode().warnings),
        )

    def _with_lora(self, resolved: ResolvedRecipe, recipe: Recipe) -> ResolvedRecipe:
        """Give the pipeline the LoRA's path, and the stored recipe its short name."""
        option = resolved.options.name_of(Role.LORA)
        name = resolved.options.value_of(Role.LORA)
        if not (option and name):
            return resolved
        find = find_lora if option in recipe.options else find_inherited_lora
        lora = find(name, recipe.folder, self._paths)
        return replace(
            resolved,
            options=resolved.options.model_copy(update={option: str(lora.file)}),
            recipe=resolved.recipe | {"options": resolved.recipe["options"] | {option: lora.name}},
            lora_to_fetch=lora.to_fetch,
            request=recipe if lora.to_fetch and not recipe.model else None,
        )


def _check_proof_option(options: Options, raw: bool) -> None:
    if not (isinstance(options, SpeechOptions) and options.proof):
        return
    if raw:
        raise InputError("--raw gives the model's own output, which is not proof-listened; leave one of them out.")
    options.require_separable()
