"""Questions about built-in voices that are answered from what all the models declare. `root` is the models root."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from studio.catalog.cards import Card, ModelFile, cards_for
from studio.catalog.hub import page_url
from studio.core.errors import FieldError
from studio.core.tasks import SPEAK
from studio.speech.built_in import BuiltInVoice


@dataclass(frozen=True)
class ModelVoice:
    """A built-in voice together with the model that has it."""

    card: Card
    voice: BuiltInVoice

    def bundle(self) -> Card:
        """Return the card with the files that this voice needs, under the voice's own name and licence."""
        card, voice = self.card, self.voice
        bundle = card.with_parts({file.part for file in voice.files})
        if voice.name == card.voice_options.DEFAULT_VOICE:
            return bundle
        changes: dict[str, object] = {"name": f"{card.name}'s {voice.name}", "licence": voice.licence or card.licence}
        if voice.licence_file and not voice.licence:
            file = ModelFile.of_voice(voice.licence_file)
            changes |= {"licence_file": file, "licence": f"see {page_url(card, file)}"}
        return bundle.model_copy(update=changes)

    def bytes_missing(self, root: Path) -> int:
        return sum(file.size for file in self.bundle().missing(root))


def voice_cards() -> list[Card]:
    """Return the models that have built-in voices, the default one first."""
    return [card for card in cards_for(SPEAK.name) if card.has_voices]


def built_in_voices(root: Path) -> list[ModelVoice]:
    """Return every published voice, and the user's own."""
    return [
        ModelVoice(card, voice)
        for card in voice_cards()
        for voice in (
            *card.voice_options.published_voices().values(),
            *card.voice_options.own_voices(card.folder(root)),
        )
    ]


def find_built_in(name: str, root: Path) -> ModelVoice | None:
    """Return the voice, blend or speaker that a name stands for. One that is written wrongly is refused."""
    for card in voice_cards():
        try:
            if voice := card.voice_options.find_voice(name, card.folder(root)):
                return ModelVoice(card, voice)
        except ValueError as error:
            raise FieldError.at("options.voice", str(error)) from None
    return None


def parse_built_in(name: object, model: object) -> BuiltInVoice | None:
    """Return the built-in voice that a stored recipe's voice and model stand for, without reading any file."""
    card = next((card for card in voice_cards() if card.id == model), None)
    try:
        return card.voice_options.parse_voice(name) if card and isinstance(name, str) else None
    except ValueError:
        return None


def similar_names(name: str, root: Path) -> list[str]:
    """Return the few built-in voices' names that a mistyped or shortened name may mean."""
    names = {one.voice.name.casefold(): one.voice.name for one in built_in_voices(root)}
    typed = name.casefold()
    containing = [key for key in names if len(typed) > 2 and typed in key]
    return [names[key] for key in containing[:3] or get_close_matches(typed, names, n=3, cutoff=0.75)]


def voice_for_language(language: str, region: str, cards: Iterable[Card], root: Path) -> ModelVoice | None:
    """Return the voice that is best for a language: of the region if there is one, and with the least to download.

    Of the voices that are not on disk, only each model's first choice is considered.
    """
    able = [one for one in built_in_voices(root) if one.voice.language == language and one.card in cards]
    able = [one for one in able if region and one.voice.region == region] or able
    first_choices = {one.card.id: one for one in reversed(able)}.values()
    on_disk = (one for one in able if not one.bytes_missing(root))
    return next(on_disk, None) or min(first_choices, key=lambda one: one.bytes_missing(root), default=None)
