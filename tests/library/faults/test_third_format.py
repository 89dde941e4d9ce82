"""A narration of the third format opens completely. The fixture has tones for speech, and never changes."""

import shutil

import pytest

from studio.core.paths import Paths
from tests.library.faults.writers import FIRST_LIBRARY
from tests.support.narration import cover_colour, fix, tags_of, words_of


@pytest.fixture
def paths(home, runner):
    shutil.copytree(FIRST_LIBRARY.with_name("library-3"), home)
    return Paths.from_environment()


def test_its_narration_keeps_its_chapter_its_fix_and_its_cover(services, tmp_path):
    library = services.narrations
    (version,) = library.version_ids()
    result = fix(services, library.result(version), 0, "Spring")
    assert words_of(result) == ["Spring", "Stay."]
    assert [(chapter.number, chapter.title) for chapter in result.chapters] == [(2, "High")]
    library.export(library.result(version), path := tmp_path / "a.flac", lambda progress: None)
    assert (tags_of(path)["title"], cover_colour(path)) == ("Seas", "r")
