from filelock import FileLock

from studio.core.paths import Paths
from studio.library.data_folder import LOCKS_FOLDER
from studio.ui.events import set_upload_folder


def test_a_start_deletes_old_uploads_unless_another_studio_may_need_them(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")
    paths = Paths(tmp_path, tmp_path / "models")
    paths.uploads.mkdir()
    (upload := paths.uploads / "queued").touch()
    with FileLock(tmp_path / LOCKS_FOLDER / "another.lock"):
        set_upload_folder(paths)
    assert upload.exists()
    set_upload_folder(paths)
    assert not upload.exists()
