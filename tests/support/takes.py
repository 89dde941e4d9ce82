"""Takes and voices as the studio stores them, made without running a model."""

import json
from dataclasses import replace

from studio.audio.encoding import encode
from studio.audio.excerpts import Excerpt
from studio.audio.pauses import Span
from studio.catalog.cards import card_named
from studio.core.recipe import Recipe
from studio.jobs.render import RenderResult, save_take
from tests.support.helpers import tone

TIMINGS = {"load": 0, "compile": 0, "generate": 1, "first_audio": 1}


def make_take(services, task, model=None, *, audio=None, rescue=None, **options):
    """Resolve a recipe and save its take as a job does, with a tone for the model's sound."""
    resolved = services.resolver.resolve(Recipe(task, model, options))
    result = RenderResult(audio or tone(0.5), resolved.plan, TIMINGS)
    return save_take(services.takes, resolved, result, [], rescue=rescue)


def pretend_downloaded(model, root):
    """Put an empty file in the place of each of a model's files."""
    for file in (card := card_named(model)).files:
        card.path(root, file).parent.mkdir(parents=True, exist_ok=True)
        card.path(root, file).touch()


def draft_voice(services, seconds=3.0):
    sound = tone(seconds, 8000, channels=1)
    return services.voices.create_draft(
        sound, Excerpt(sound, Span(0, seconds), whole=True, warnings=()), "memo.wav", []
    )


def add_voice(services, name, seconds=3.0):
    return services.voices.save(draft_voice(services, seconds), name, f"This is {name} speaking in private.", "", False)


def rename_voice(services, old, new):
    voice = services.voices.require(old)
    return services.voices.save(voice, new, voice.transcript, "", False)


def move_excerpt(services, voice):
    """Return an unsaved edit of the voice."""
    excerpt = Excerpt(voice.audio(), Span(0, voice.seconds), whole=True, warnings=())
    return replace(services.voices.recut(voice, excerpt), transcript=voice.transcript)


def store_as_first_release(services, take, **options):
    """Store a take again with these options as the first release wrote them, and drop the index."""
    record = json.loads((file := take.path.with_suffix(".json")).read_bytes())
    record["recipe"]["options"] |= options
    file.write_text(json.dumps({key: value for key, value in record.items() if key not in ("name", "voice_name")}))
    take.path.write_bytes(encode(tone(0.5), ".flac", take.title, json.dumps(record["recipe"])))
    (services.paths.library / "index.sqlite").unlink()
