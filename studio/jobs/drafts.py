"""This module turns a draft into the request that finishes it, which is an extension with the whole lyrics."""

from dataclasses import replace

from studio.catalog.cards import all_cards
from studio.catalog.tasks import option_value
from studio.core.errors import InputError
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.library.recipe_files import parse_options
from studio.library.take import Take
from studio.library.take_records import is_made_here, trusted_recipe
from studio.music import lyric_timing
from studio.music.options import EXTEND, SongTextOptions


def can_finish(take: Take) -> bool:
    """Tell whether a take is a draft whose model can extend it. An imported draft lacks its unsung lines."""
    card = all_cards().get(take.recipe.get("model") or "")
    return bool(card and EXTEND.name in card.tasks and option_value(Role.DRAFT, take.recipe) and is_made_here(take))


def finishing_recipe(take: Take) -> Recipe:
    """Return the recipe that keeps a draft's sound, and adds the rest of the song with the draft's own settings.

    It has no seed, so finishing a draft again gives another song with the same opening.
    """
    recipe = trusted_recipe(take)
    draft = parse_options(recipe)
    if not (can_finish(take) and isinstance(draft, SongTextOptions)):
        raise InputError("That take is no draft that can be finished; press Rework, and extend it.")
    declared = all_cards()[str(recipe.model)].options(EXTEND.name)
    kept = declared.model_fields.keys() - declared.names_of(Role.SEED | Role.VARIATION_SEED)
    whole_s = lyric_timing.comfortable_duration_s(draft.lyrics, draft.MAX_S)
    after_s = max(round(whole_s - take.seconds), lyric_timing.LEAD_S)  # a song that is all sung still gets an ending
    options = draft.model_dump(mode="json", include=kept)
    options |= dict.fromkeys(declared.names_of(Role.SOURCE), take.id)
    options |= dict.fromkeys(declared.names_of(Role.ADD_AFTER), after_s)
    return replace(recipe, task=EXTEND.name, options=options)
