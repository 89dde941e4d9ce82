"""This module decides the tags of a narration's files: its title, author, narrator, year, language and settings."""

from collections import Counter
from collections.abc import Mapping

from studio.documents.manuscript import NARRATOR
from studio.jobs.resolve import ResolvedRecipe
from studio.library.narration_records import Narration, NarrationOptions, exported_comment
from studio.library.take import SYNTHETIC_SPEECH
from studio.library.voices import is_voice_id
from studio.narration.script import NarrationScript


def build_tags(narration: Narration, script: NarrationScript, resolved: Mapping[str, ResolvedRecipe]) -> dict[str, str]:
    """Return the tags by FFmpeg's names. `resolved` has each speaker's recipe."""
    options, manuscript = narration.direction, narration.manuscript
    narrator = resolved.get(NARRATOR) or next(iter(resolved.values()))
    speech = narrator.options.model_dump(mode="json", exclude={"text", "seed"}, exclude_defaults=True)
    spoken_language = Counter(line.passage.language for line in script.lines).most_common(1)[0][0]
    return {
        "title": script.title,
        "album": script.title,
        "artist": manuscript.author,
        "composer": _describe_voice(narrator),  # where audiobook players look for the narrator
        "date": manuscript.year,
        "language": _three_letter_code(narrator.options.stated_language() or manuscript.language or spoken_language),
        "genre": SYNTHETIC_SPEECH,
        "comment": exported_comment(narrator.card.id, options, speech),
    } | chosen_tags(options)


def chosen_tags(options: NarrationOptions) -> dict[str, str]:
    """Return the tags that the user has set in place of the book's own."""
    title = options.book_title
    tags = {"title": title, "album": title, "artist": options.author, "composer": options.narrator}
    return {name: text for name, text in tags.items() if text}


def _describe_voice(resolved: ResolvedRecipe) -> str:
    """Name the model, and its voice if that is a built-in one. What the user called a saved voice is private."""
    voice = resolved.recipe["options"].get("voice")
    return f"{resolved.card.name} ({voice})" if voice and not is_voice_id(voice) else resolved.card.name


def _three_letter_code(language: str) -> str:
    """Return the ISO 639-2 code, which ID3 and MP4 require, or an empty string for a language that has none."""
    import pycountry

    code = language.partition("-")[0].lower()
    entry = pycountry.languages.get(alpha_2=code) or pycountry.languages.get(alpha_3=code)
    return entry.alpha_3 if entry else ""
