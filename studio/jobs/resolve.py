"""A recipe, checked and made definite: everything that can be refused is refused here, before any wait."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from studio.catalog.cards import Bundle, Card, card_for, cards_for
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.options import Options
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.inputs import find_file, find_inherited_lora, find_lora, find_source, restore_recipe
from studio.jobs.language_check import check_options, language_warnings, require_language
from studio.jobs.model_names import models_text
from studio.jobs.models import ModelService
from studio.jobs.queue import Job
from studio.jobs.speech.defaults import SpeechDefaults
from studio.jobs.speech.references import VoiceReferences, references
from studio.jobs.speech.transcriber import Transcriber
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary, with_voice_ids
from studio.speech.cloning import CloningOptions
from studio.speech.options import SpeechOptions


@dataclass(frozen=True)
class ResolvedRecipe:
    task: str
    card: Card
    options: Options  # as the pipeline gets them
    preference: PlanPreference
    plan: Plan  # until the self-check finds against it
    raw: bool
    recipe: dict[str, Any]  # as the take keeps it
    source: Audio | None = None
    parent: str | None = None
    references: VoiceReferences | None = None
    lora_to_fetch: Bundle | None = None
    warnings: tuple[str, ...] = ()  # about the files that it names
    source_and_voice: tuple[Path, ...] = ()  # their files, which the options may name by an id

    @property
    def input_files(self) -> list[Path]:
        """Every file of the user's that the job reads, so that no output replaces one."""
        return list(dict.fromkeys([*self.source_and_voice, *self.options.files()]))

    @property
    def bundles(self) -> list[Bundle]:
        """What must be on disk first."""
        return [*filter(None, [self.lora_to_fetch]), self.card.with_parts(self.options.parts())]

    def with_encodings(self, folder: Path | None) -> "ResolvedRecipe":
        """Return a copy whose voice encodings are cached in another folder, or nowhere."""
        if not self.references:
            return self
        clips = replace(self.references.clips, encodings=folder)
        return replace(self, references=replace(self.references, clips=clips))

    def with_transcript(self, transcriber: Transcriber, job: Job) -> "ResolvedRecipe":
        if not (self.references and self.references.unheard):
            return self
        heard = self.references.with_transcript(transcriber, job)
        return replace(self, options=heard.options, references=heard)


class RecipeResolver:
    """Checks a recipe and settles everything that it leaves open: the model, the plan, the files and the seed."""

    def __init__(self, paths: Paths, takes: TakeLibrary, voices: VoiceLibrary, models: ModelService) -> None:
        self.defaults = SpeechDefaults(paths, voices)
        self._paths = paths
        self._takes = takes
        self._voices = voices
        self._models = models

    def restore(self, recipe: Recipe) -> Recipe:
        """Replace a file's tag by the whole recipe of its take, if that is in this library."""
        return restore_recipe(recipe, self._paths, self._takes)

    def card_for(self, recipe: Recipe) -> Card:
        """Return the card of the model that would run a recipe."""
        return choose_card(self.defaults.apply(recipe), self._paths)

    def warnings(self, resolved: ResolvedRecipe) -> list[str]:
        """Return every warning that is known before a take starts."""
        return [*resolved.warnings, *resolved.options.warnings(), *self.plan_warnings(resolved)]

    def plan_warnings(self, resolved: ResolvedRecipe) -> list[str]:
        """Return the warnings about a failed self-check or too little memory."""
        return self._models.planner.warnings(resolved.card, resolved.plan, resolved.options, resolved.preference)

    def resolve(self, recipe: Recipe, *, raw: bool = False, preference: PlanPreference | None = None) -> ResolvedRecipe:
        preference = preference or self._models.preference
        paths, library, voices = self._paths, self._takes, self._voices
        recipe = self.defaults.apply(self.restore(recipe))
        card = choose_card(recipe, paths)
        declared, given, source = card.options(recipe.task), dict(recipe.options), None
        # A task that needs its source works on its sound. For any other, a source only lends its options.
        listens = "source" in declared.model_fields and declared.model_fields["source"].is_required()
        if "source" in declared.model_fields and isinstance(named := given.get("source"), str) and named:
            source = find_source(named, recipe.folder, paths, library)
            inherited = {} if raw and listens else declared.inherit_from(source.made_with())
            given = inherited | given | {"source": source.name if listens else None}
        options = check_options(card, recipe.task, given).resolve_files(
            lambda name: find_file(name, recipe.folder, paths)
        )
        if isinstance(options, SpeechOptions) and options.proof:
            if raw:
                raise InputError(
                    "--raw gives the model's own output, which is not proof-listened; leave one of them out."
                )
            options.require_separable()
        of_language = language_warnings(card, options) if raw else require_language(card, options)
        sound = source.sound() if source and listens else None
        options = options.with_source(sound.audio.seconds) if sound else options
        if not raw:
            options.require_lyrics()
        options = (options if raw else options.clean_text()).make_repeatable()
        resolved = ResolvedRecipe(
            task=recipe.task,
            card=card,
            options=options,
            preference=preference,
            plan=self._models.planner.plan(card, preference, options=options),
            raw=raw,
            recipe=Recipe(recipe.task, card.id, options.model_dump(mode="json")).as_dict(),
            source=sound.audio if sound else None,
            parent=source.take.id if source and source.take else None,
            warnings=sound.warnings if sound else (),
            source_and_voice=(*([source.path] if source else []), *_voice_files(options, voices)),
        )
        if isinstance(options, CloningOptions):
            found = references(options, voices, paths.encodings, raw)
            resolved = replace(resolved, options=found.options, references=found, warnings=tuple(found.warnings))
            resolved = replace(resolved, recipe=with_voice_ids(resolved.recipe, voices))
        resolved = _with_lora(resolved, recipe, paths)
        checked = () if resolved.lora_to_fetch else resolved.options.check_files(card.folder(paths.models))
        return replace(resolved, warnings=(*resolved.warnings, *checked, *of_language))


def choose_card(recipe: Recipe, paths: Paths) -> Card:
    card = _best_fitting(recipe, paths) if recipe.model is None else card_for(recipe.task, recipe.model)
    for name in recipe.options:
        able = [other for other in cards_for(recipe.task) if other.accepts(recipe.task, [name])]
        if able and card.id not in [other.id for other in able]:
            fault = f"{card.name} has no option '{name}'; leave it out, or use"
            raise InputError(f"{fault} {models_text(able)}.", f"{fault} {models_text(able, in_page=True)}.")
    return card


def _best_fitting(recipe: Recipe, paths: Paths) -> Card:
    """The model that takes most of the options: the default if it can, else one that is downloaded, if any is.

    A model whose licence forbids commercial use is never chosen for the user.
    """
    default, *others = cards_for(recipe.task)
    others = sorted((card for card in others if card.commercial), key=lambda card: bool(card.missing(paths.models)))
    return max((default, *others), key=lambda card: sum(card.accepts(recipe.task, [name]) for name in recipe.options))


def _voice_files(options: Options, voices: VoiceLibrary) -> list[Path]:
    if not (isinstance(options, CloningOptions) and options.voice):
        return []
    return [path for path in voices.require(options.voice).folder.iterdir() if path.is_file()]


def _with_lora(resolved: ResolvedRecipe, recipe: Recipe, paths: Paths) -> ResolvedRecipe:
    if not (name := resolved.recipe["options"].get("lora")):
        return resolved
    find = find_lora if "lora" in recipe.options else find_inherited_lora
    lora = find(name, recipe.folder, paths)
    return replace(
        resolved,
        options=resolved.options.model_copy(update={"lora": str(lora.file)}),
        recipe=resolved.recipe | {"options": resolved.recipe["options"] | {"lora": lora.name}},
        lora_to_fetch=lora.to_fetch,
    )
