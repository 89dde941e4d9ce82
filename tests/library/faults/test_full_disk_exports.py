"""These tests fill the disk at the start, in the middle and at the very end of each encoder's file."""

from functools import partial

import pytest

from studio.audio.encoding import SUFFIXES
from studio.audio.long_files import FORMATS, write_blocks
from studio.core.errors import DiskFullError
from tests.support.disks import full_disk
from tests.support.helpers import add_take, is_one_sentence, tone

SOUND = tone(3, channels=1)


def assert_refused_cleanly(write, folder, suffix, capsys):
    write(path := folder / f"a{suffix}")
    whole = path.read_bytes()
    for room in (10, len(whole) // 2, len(whole) - 1):
        with full_disk(room), pytest.raises(DiskFullError) as refusal:
            write(path)
        assert is_one_sentence(refusal.value)
        assert ([*folder.iterdir()], path.read_bytes()) == ([path], whole)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_long_file_on_a_full_disk_ends_in_one_sentence(tmp_path, capsys, suffix):
    assert_refused_cleanly(partial(write_blocks, blocks=[SOUND] * 2, tags={}), tmp_path, suffix, capsys)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_take_on_a_full_disk_ends_in_one_sentence(services, tmp_path, capsys, suffix):
    (folder := tmp_path / "out").mkdir()
    assert_refused_cleanly(add_take(services.takes, tone(0.5), "1").export, folder, suffix, capsys)
