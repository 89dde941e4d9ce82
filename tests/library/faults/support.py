import pytest

from studio.core.errors import StudioError
from tests.support.helpers import is_one_sentence


def contents(folder):
    """Return the content of each file in a folder, leaving out empty files, which are only locks and markers."""
    return {file: content for file in folder.rglob("*") if file.is_file() and (content := file.read_bytes())}


def refusal(work, *arguments):
    with pytest.raises(StudioError) as refused:
        work(*arguments)
    assert is_one_sentence(refused.value)
    return str(refused.value)
