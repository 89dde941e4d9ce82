"""These tests check the request that finishes a draft. They load no model."""

import pytest

from studio.core.errors import InputError
from studio.jobs.drafts import can_finish, finishing_recipe
from studio.library.takes import import_audio
from tests.support.helpers import tone
from tests.support.takes import make_take

LYRICS = "\n".join(f"This is one more line of song {number}" for number in "abcdefghijklmnop")


@pytest.mark.parametrize(
    ("model", "settings"),
    [("ace-step", {"steps": 40, "guidance_scale": 7}), ("ace-step-1.5", {"bpm": 84, "key": "G major", "shift": 2})],
)
def test_a_draft_is_extended_to_the_length_of_its_whole_lyrics_with_its_own_settings(bare_services, model, settings):
    song = settings | {"tags": "folk", "lyrics": LYRICS, "language": "en"}
    draft = make_take(bare_services, "music", model, audio=tone(2, 8000), draft=True, **song)
    varied = make_take(bare_services, "retake", audio=tone(2, 8000), source=draft.id)
    whole = make_take(bare_services, "music", model, **song)
    for take in (draft, varied):
        finished = bare_services.resolver.resolve(finishing_recipe(take))
        assert (finished.task, finished.card.id, finished.parent) == ("extend", model, take.id)
        assert finished.recipe["options"].items() >= song.items()
        assert (finished.options.sung_lyrics(), finished.options.before) == (LYRICS, 0)
        assert finished.options.expected_s() == whole.recipe["options"]["duration"]
        assert not finished.options.warnings()
        assert finishing_recipe(take).options.keys().isdisjoint({"seed", "retake_seed"})
    with pytest.raises(InputError, match="no draft"):
        finishing_recipe(whole)


def test_a_draft_that_sings_everything_gets_an_ending_and_an_imported_one_cannot_be_finished(bare_services, tmp_path):
    draft = make_take(bare_services, "music", audio=tone(15, 8000), lyrics="La la", draft=True)
    assert finishing_recipe(draft).options["after"] == 8
    file = draft.export(tmp_path / "draft.flac")
    bare_services.takes.remove(draft)
    assert not can_finish(import_audio(bare_services.takes, file, file.name))
