"""A data folder of the second format opens completely. The fixture was migrated from the first, and never changes."""

import json
import shutil

import pytest

from studio.audio.encoding import read_lossless
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.narration.fixes import list_fixes
from tests.library.faults.writers import FIRST_LIBRARY

SECOND_LIBRARY = FIRST_LIBRARY.with_name("library-2")
DUSK = "04d2a65166a44c2c8b558e926e79c35d"


@pytest.fixture(params=["with its index", "without"])
def paths(request, home):
    shutil.copytree(SECOND_LIBRARY, home)
    if request.param == "without":
        (home / "library" / "index.sqlite").unlink()
    return Paths.from_environment()


def test_its_takes_keep_their_titles_and_their_renamed_voice(services):
    takes = services.takes.list_newest(9)
    assert [take.title for take in takes] == ["Café greeting", "Über 夜", "demo.wav", "Hello."]
    for take in takes:
        stored = json.loads((SECOND_LIBRARY / "library" / "takes" / f"{take.id}.json").read_bytes())
        assert all(getattr(take, name) == stored[name] for name in stored.keys() - {"format", "path"})
        assert read_lossless(take.path).seconds == take.seconds
    assert services.takes.list_newest(9, containing="harbour cafe") == takes[:1]
    again = services.resolver.resolve(Recipe.from_mapping(takes[0].recipe))
    assert again.options.ref_audio == str(services.voices.require("Harbour").path)


def test_its_narrations_keep_their_versions_and_fixes(services):
    library = services.narrations
    spoken = {}
    for version in library.version_ids():
        result = library.result(version)
        assert read_lossless(library.audio_path(version, result.audio)).seconds == pytest.approx(
            result.seconds, abs=1e-3
        )
        spoken[version] = [passage.written for passage in result.passages]
    assert (spoken.pop(DUSK), spoken.pop(f"{DUSK}-2")) == (["Dusk", "We moor."], ["Dusk", "We land."])
    assert list(spoken.values()) == [["Dawn", "We sail."]]
    assert [len(list_fixes(library.require(version))) for version in (DUSK, f"{DUSK}-2")] == [0, 1]
