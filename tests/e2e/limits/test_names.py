"""Names, tags and lyrics stay text in files' names, in headers and in audio tags."""

import json
from dataclasses import replace
from pathlib import PurePosixPath, PureWindowsPath
from urllib.parse import unquote

import av
import numpy as np
import pytest

from studio.audio.decoding import read_comment
from studio.audio.encoding import SUFFIXES
from studio.audio.long_files import ChapterMarker, write_blocks
from studio.core.events import Audio
from studio.library.take import export_name
from studio.server.page_routes import attachment_headers
from tests.support.helpers import add_take, tone

ODD = '../C:\\a\r\nX-Y: z; title="b" #[CHAPTER] <i>%s %0A $(c) `d` {0} 夜🎉'
NAMES = [ODD, "CON", "nul.txt", "..", "-rf", "a\0b", "\u202egnp.exe", "夜" * 500, "half \ud83c"]


@pytest.fixture(scope="module")
def take(services):
    return add_take(services.takes, tone(0.5), "1", ODD, tags=ODD, lyrics=ODD + "\0" + "夜" * 9000)


@pytest.mark.parametrize("title", NAMES, ids=range(len(NAMES)))
def test_any_title_makes_one_file_name_and_one_header(take, tmp_path, title):
    named = replace(take, title=title, engine="", recipe={"task": "import", "options": {}})
    name = export_name(named, ".mp3")
    assert named.export(tmp_path / name).parent == tmp_path
    assert PureWindowsPath(name).name == PurePosixPath(name).name == name
    assert not PureWindowsPath(name).is_reserved()
    assert not name.startswith((".", "-"))
    header = attachment_headers(name)["Content-Disposition"].removeprefix("attachment; filename*=UTF-8''")
    assert unquote(header) == name
    assert not set(header) & set('\r\n"; ')


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_title_and_a_recipe_come_back_from_the_tags(take, tmp_path, suffix):
    path = take.export(tmp_path / f"a{suffix}")
    assert json.loads(read_comment(path)) == take.recipe | {"take": take.id}
    with av.open(path) as file:
        assert {key.lower(): text for key, text in (file.metadata | file.streams[0].metadata).items()}["title"] == ODD


@pytest.mark.parametrize("suffix", [".m4b", ".mp3"])
def test_chapters_titles_come_back(tmp_path, suffix):
    titles = [ODD, "a\0b", "half \ud83c", "x" + "夜" * 30_000]
    chapters = [ChapterMarker(title, number, number + 1) for number, title in enumerate(titles)]
    silence = Audio(np.zeros((1, 4 * 22_050), np.float32), 22_050)
    write_blocks(path := tmp_path / f"a{suffix}", [silence], {"title": ODD + "\0!\ud83c"}, chapters)
    with av.open(path) as file:
        assert file.metadata["title"] == ODD + "!?"
        assert [chapter["metadata"]["title"] for chapter in file.chapters()] == [ODD, "ab", "half ?", "x" + "夜" * 84]
