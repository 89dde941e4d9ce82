"""From a narration to its checked plan. Everything that can be refused is refused here, before any wait."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from studio.app.services import Services
from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.core.recipe import Recipe
from studio.documents.speakers import speaker_key
from studio.hardware.planner import PlanPreference
from studio.jobs.language_check import check_options, require_language
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.speaker_voice import SpeakerVoice
from studio.library.narration_records import CastMember, Narration, blocks_by_key
from studio.narration.casting import named, namesakes_of, recipes_for, require_voices
from studio.narration.fixes import apply_fixes, title_of
from studio.narration.job import NarrationJob
from studio.narration.mastering import Music
from studio.narration.named_files import NamedFiles
from studio.narration.script import NarrationScript, build_script
from studio.speech.options import SpeechOptions

PASSAGES_CHECKED = 200  # for a model's own warnings


@dataclass(frozen=True)
class Planning:
    services: Services
    folder: Path | None  # where the files that a narration names are looked for; none confines it to the library
    is_stored: bool = False  # it is a version from the library, whose choices were settled when it was started

    def script(self, narration: Narration) -> NarrationScript:
        """Return the words that would be spoken. It needs no voice, and loads nothing."""
        return self._cast(narration)[2]

    def narration_job(self, narration: Narration) -> NarrationJob:
        narration, recipes, script = self._cast(narration)
        direction, files = narration.direction, NamedFiles(self.services, self.folder, self.is_stored)
        if direction.intro and script.lines[0].timing:
            raise InputError("An intro would make every subtitle late; leave it out, or use the music as a bed.")
        lasting = files.with_lasting_names(direction)
        music = Music(files.music(direction.intro), files.music(direction.bed))
        require_voices(recipes, narration, self.services.voices)
        orders = self._orders(recipes, narration)
        cast = {speaker_key(name): self._settled(resolved) for name, resolved in orders.items()} | narration.cast
        used = {speaker.voice for speaker in cast.values()}
        names = {voice: name for voice, name in self.services.voices.current_names().items() if voice in used}
        settled = {"direction": lasting, "cast": cast, "voice_names": narration.voice_names | names}
        narration_job = NarrationJob(narration.model_copy(update=settled), script, orders, music, files.copies)
        return replace(narration_job, warnings=tuple(dict.fromkeys([*self._warnings(narration_job), *files.warnings])))

    def _cast(self, narration: Narration) -> tuple[Narration, dict[str, Recipe], NarrationScript]:
        """Return the narration with its namesakes, a recipe for each speaker who has words, and the script."""
        manuscript = narration.cast_manuscript()
        speakers, written = manuscript.speakers(), blocks_by_key(manuscript)
        if not self.is_stored:
            namesakes = namesakes_of(speakers, narration.namesakes, self.services.voices)
            narration = narration.model_copy(update={"namesakes": namesakes})
        recipes = recipes_for(speakers, narration, self.folder)
        cards = {name: self.services.resolver.card_for(one) for name, one in recipes.items()}
        options = {name: _options(cards[name], recipe) for name, recipe in recipes.items()}
        blocks, warnings = apply_fixes(written, narration.fixes), list(manuscript.cautions)
        for name in {card.id: name for name, card in cards.items()}.values():
            text = "\n\n".join(block.text for block in blocks.values() if cards[block.speaker].id == cards[name].id)
            warnings += require_language(cards[name], options[name], text)
        script = build_script(blocks, options, narration.direction.pronunciations)
        title = title_of(narration, written) or _opening_words(script)
        script = replace(script, warnings=(*warnings, *script.warnings), title=title)
        return narration, {line.speaker: recipes[line.speaker] for line in script.lines}, script

    def _orders(self, recipes: dict[str, Recipe], narration: Narration) -> dict[str, ResolvedRecipe]:
        """Speakers who come to the same voice get the very same order."""
        orders, distinct = {}, dict[str, ResolvedRecipe]()
        for speaker, recipe in recipes.items():
            resolved = self.services.resolver.resolve(recipe)
            if (settled := narration.cast.get(speaker_key(speaker))) and settled.plan:
                preference = PlanPreference(**settled.plan)
                resolved = replace(
                    resolved, preference=preference, plan=self.services.models.planner.plan(resolved.card, preference)
                )
            orders[speaker] = distinct.setdefault(repr(resolved.recipe), resolved)
        return orders

    def _settled(self, resolved: ResolvedRecipe) -> CastMember:
        """A stored version with no cast is of format 1, whose passages' keys left out the choice on the Models tab."""
        preferred = (
            {} if self.is_stored else self.services.models.planner.read_preference(resolved.card).explicit_choices()
        )
        return CastMember(
            model=resolved.card.id,
            voice=resolved.recipe["options"].get("voice"),
            plan=resolved.preference.explicit_choices() or preferred,
        )

    def _warnings(self, narration_job: NarrationJob) -> Iterator[str]:
        yield from narration_job.script.warnings
        for part in narration_job.speaker_recipes():
            assert isinstance(part.options, SpeechOptions)
            opening = part.options.with_passages(*part.options.reading().passages[:PASSAGES_CHECKED])
            yield from (*part.warnings, *opening.warnings())
            yield from self.services.models.planner.warnings(part.card, part.plan, opening, part.preference)
        for resolved in narration_job.orders.values():
            alike = [speaker for speaker, own in narration_job.orders.items() if own is resolved and speaker]
            if len(alike) > 1 and not SpeakerVoice(resolved).needs_reference:
                yield f"{named(alike)} have the same voice; give each their own to tell them apart."


def _options(card: Card, recipe: Recipe) -> SpeechOptions:
    stand_in = {"voice": "any"} if card.accepts("speak", ["voice"]) else {}
    options = check_options(card, "speak", stand_in | dict(recipe.options))
    assert isinstance(options, SpeechOptions)
    options.require_separable()
    return options


def _opening_words(script: NarrationScript) -> str:
    first = script.lines[0].block
    return shorten(" ".join(line.passage.written for line in script.lines if line.block == first), 60)
