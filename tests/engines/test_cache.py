"""These tests cover the compiled cache: its keys, damage, its size limit, and killed or concurrent studios."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial

import psutil
import pytest
import soundfile
from filelock import FileLock

from studio.core.errors import DiskFullError, InputError, StoppedError, StudioError
from studio.engines import cache_manifest
from studio.engines.cache import CompiledCache, lend_folder, library_versions
from studio.ui.rendering import render
from tests.engines.small_network import Network, X
from tests.support.helpers import ROOT, engine_for, error, is_one_sentence, results, tonewright, wait_until

MB = 1_000_000


@pytest.fixture
def compiles(spec, cache):
    """`compiles()` starts a new engine, checks its result, and says whether it had to convert or compile."""

    def start(**changes):
        engine = engine_for("openvino", "fp32", cache)
        assert error(engine.stage(replace(spec, **changes))(X), Network()(X)) < 2e-6
        return engine.compile_s > 0

    return start


def use(compiled, name, model="model", report=lambda progress: None):
    """Open an entry of a megabyte."""
    entry = compiled.entry(model, f"{name}.float", "key")
    with compiled.open_entry(entry, lambda folder: (folder / "weights").write_bytes(bytes(MB)), report):
        return entry


def names(root):
    return sorted(entry.name.partition(".")[0] for entry in root.glob("*/*/"))


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def scramble(file):
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 2] + content[len(content) // 2 :][::-1])


def test_the_cache_follows_its_sources_and_drops_what_is_outdated(compiles, tmp_path):
    assert [compiles(), compiles()] == [True, False]
    (tmp_path / "weights").write_text("two")
    assert compiles()
    assert len(list(tmp_path.glob("*/model/*"))) == 1


@pytest.mark.parametrize("library", ["tonewright", "nncf", "torch", "openvino"])
@pytest.mark.slow
def test_a_new_version_converts_again(compiles, library, monkeypatch):
    for module in "openvino.engine", "cache":
        monkeypatch.setattr(f"studio.engines.{module}.library_versions", library_versions.__wrapped__)
    monkeypatch.setattr("studio.engines.cache._version", lambda name: "1")
    compiles()
    monkeypatch.setattr("studio.engines.cache._version", lambda name: "2" if name == library else "1")
    if library == "openvino":
        monkeypatch.setattr("openvino.get_version", lambda: "2")
    assert compiles()


@pytest.mark.parametrize("damage", [truncate, scramble, os.unlink])
@pytest.mark.slow
def test_every_damaged_file_is_made_again(compiles, tmp_path, damage):
    compiles()
    for pattern in "model.bin", "model.xml", "manifest.json", "*/*.blob", "*/manifest.json":
        (file,) = tmp_path.glob(f"*/model/*/{pattern}")
        damage(file)
        assert [compiles(), compiles()] == [True, False], pattern


def test_a_damaged_blob_costs_no_conversion(compiles, tmp_path):
    compiles()
    truncate(next(tmp_path.rglob("*.blob")))
    assert compiles(module=None)


def test_a_large_file_is_checked_by_its_size_and_read_once_its_date_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_manifest, "MAX_ALWAYS_CHECKED_BYTES", 0)
    entry = use(CompiledCache(tmp_path), "net")
    file, written_ns = entry / "weights", (entry / "weights").stat().st_mtime_ns
    for content, date_ns, is_whole in (bytes(MB), 1, True), (b"x" * MB, 1, False), (bytes(MB - 1), written_ns, False):
        file.write_bytes(content)
        os.utime(file, ns=(date_ns, date_ns))
        assert cache_manifest.is_intact(entry) == is_whole


def test_a_library_never_finds_what_it_was_stopped_from_writing(tmp_path, monkeypatch):
    with lend_folder(tmp_path):
        (tmp_path / "whole").write_text("whole")
    with suppress(KeyboardInterrupt), lend_folder(tmp_path):
        (tmp_path / "interrupted").write_text("ha")
        raise KeyboardInterrupt
    full = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with lend_folder(tmp_path):
        (tmp_path / "on a full disk").write_text("ha")
    with lend_folder(tmp_path):
        assert {file.name for file in tmp_path.iterdir()} == {"whole", "manifest.json"}


def test_a_failed_build_leaves_nothing(tmp_path):
    def fill_the_disk(folder):
        (folder / "half").write_text("half")
        raise OSError(28, "No space left on device")

    compiled = CompiledCache(tmp_path)
    with pytest.raises(DiskFullError), compiled.open_entry(compiled.entry("model", "net", "key"), fill_the_disk, print):
        pass
    assert compiled.sizes() == {"model": 0}


def test_what_was_used_longest_ago_goes_first(tmp_path, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_CACHE_GB", "0.0035")
    for name, model in ("a", "one"), ("b", "two"), ("c", "one"), ("a", "one"), ("d", "three"):
        use(CompiledCache(tmp_path), name, model)
    assert names(tmp_path) == ["a", "c", "d"]


def test_the_limit_spares_what_is_in_use_and_the_files_beside_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_CACHE_GB", "0")
    use(CompiledCache(tmp_path), "busy", "elsewhere")
    with FileLock(tmp_path / ".elsewhere.lock"):
        (verdict := use(CompiledCache(tmp_path), "idle").with_name("verdict.json")).write_text("{}")
        (tmp_path / "abandoned" / ".building").mkdir(parents=True)
        loading = CompiledCache(tmp_path)
        use(loading, "first"), use(loading, "second")
    assert names(tmp_path) == ["busy", "first", "second"]
    assert verdict.exists()


@pytest.mark.parametrize("limit", ["lots", "-1", "nan", "inf", "1e308", "2 GB"])
def test_a_limit_that_is_no_size_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setenv("TONEWRIGHT_CACHE_GB", limit)
    with pytest.raises(InputError, match="TONEWRIGHT_CACHE_GB") as refusal:
        CompiledCache(tmp_path)
    assert is_one_sentence(refusal.value)


def test_a_model_that_another_studio_holds_is_waited_for_and_not_cleared(tmp_path):
    def stop(progress):
        assert "another studio" in progress.label
        raise StoppedError

    use(compiled := CompiledCache(tmp_path), "net")
    with FileLock(tmp_path / ".model.lock"):
        with pytest.raises(StoppedError):
            use(compiled, "net", report=stop)
        with pytest.raises(StudioError, match="being converted"):
            compiled.clear()
    assert names(tmp_path) == ["net"]


def test_the_command_lists_and_clears_by_model(home):
    compiled = CompiledCache(home / "compiled")
    use(compiled, "voice", "piper"), use(compiled, "dit", "ace-step")
    sizes = compiled.sizes()
    assert results(tonewright("cache", "clear", "piper", "--json")) == [{"freed": sizes["piper"]}]
    assert [line.split()[:3] for line in tonewright("cache").stdout.splitlines()] == [
        ["ace-step", "1", "MB"],
        ["in", "all", "1"],
        ["limit", "40.0", "GB"],
    ]


def test_the_page_offers_to_clear_each_model_that_holds_something():
    sizes, known = {"piper": 63 * MB, "ace-step": 0, "voices": MB}, {"piper": "Piper", "ace-step": "ACE-Step"}
    card = render("cache", sizes=sizes, limit=40_000 * MB, names=known)
    assert [part.partition('"')[0] for part in card.split('data-subject="')[1:]] == ["piper", ""]
    assert all(text in card for text in ("64 MB", "Piper", "63 MB", "Voices", "40.0 GB"))


def speaking(models, home, output):
    """Start the real `speak` command with the real Piper."""
    command = [sys.executable, "-m", "studio", "speak", "--text", "Hello.", "--seed", "1", "--raw", "-o", output]
    paths = {"TONEWRIGHT_HOME": str(home), "TONEWRIGHT_MODELS": str(models)}
    return psutil.Popen(command, cwd=ROOT, env=os.environ | paths, stderr=subprocess.PIPE, encoding="utf-8")


def heard(process):
    complaint = process.communicate(timeout=600)[1]
    assert process.returncode == 0, complaint
    return soundfile.read(process.args[-1])[0]


@pytest.fixture(scope="module")
def undisturbed(real_models, tmp_path_factory):
    """Return a home whose cache was filled without interruption, and the speech that was made there."""
    home = tmp_path_factory.mktemp("undisturbed")
    return home, heard(speaking(real_models, home, home / "hello.wav"))


@pytest.fixture
def speak(real_models, home):
    return lambda name: speaking(real_models, home, home.parent / f"{name}.wav")


@pytest.mark.usefixtures("child_workers")
def test_a_studio_killed_while_it_converts_and_then_while_it_compiles_spoils_nothing(speak, home, undisturbed):
    def holds(pattern):
        with suppress(FileNotFoundError):  # renamed as we looked
            return any((home / "compiled" / "piper").glob(pattern))

    for sign, unfinished in (".building", "* encoder.*"), ("* encoder.*", "* encoder.*/*/manifest.json"):
        studio = speak("killed")
        wait_until(partial(holds, sign))
        doomed = [*studio.children(recursive=True), studio]
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        studio.communicate()
        assert not holds(unfinished)
    assert error(heard(speak("after")), undisturbed[1]) < 1e-5
    assert not holds(".building")


@pytest.mark.parametrize("pattern", ["model.bin", "model.xml", "*/*.blob"])
def test_a_truncated_file_does_not_change_what_is_said(real_models, undisturbed, pattern, tmp_path):
    home, expected = undisturbed
    (file,) = home.glob(f"compiled/piper/* vocoder.*/{pattern}")
    truncate(file)
    left = file.stat().st_size
    assert error(heard(speaking(real_models, home, tmp_path / "again.wav")), expected) < 1e-5
    assert next(home.glob(f"compiled/piper/* vocoder.*/{pattern}")).stat().st_size > left


def test_two_studios_that_start_at_once_share_one_conversion(speak, home, undisturbed):
    for studio in [speak("one"), speak("other")]:
        assert error(heard(studio), undisturbed[1]) < 1e-5
    assert len(list(home.glob("compiled/piper/*/"))) == len(list(home.glob("compiled/**/*.blob"))) == 2  # stages
