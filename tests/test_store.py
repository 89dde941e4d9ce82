import hashlib
import random
from pathlib import Path

import pytest

from studio.core.errors import DiskFullError, InputError, StoppedError, StudioError
from studio.manager import downloads
from studio.manager.cards import ModelFile, all_cards, card_named
from studio.manager.hub_loras import USUAL_FILE, lora_on_the_hub
from studio.manager.store import Meter, ModelStore
from tests.helpers import ACE_STEP, is_one_sentence
from tests.hub import COMMIT, serving

FILES = {"config.json": b"{}", "weights.bin": random.Random(1).randbytes(600_000)}
CARD = card_named("piper").model_copy(
    update={
        "files": tuple(
            ModelFile(path=f"voice/{name}", size=len(content), sha256=hashlib.sha256(content).hexdigest())
            for name, content in FILES.items()
        ),
        "every_file": (),
    }
)


def unheard(_progress):
    pass


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr(downloads, "RETRY_WAIT_S", 0)
    monkeypatch.setattr(Meter, "EVERY_S", 1e-9)
    monkeypatch.setattr(Meter, "WINDOW_S", 1e-7)
    with serving(dict(FILES)) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/")
        yield server


@pytest.fixture
def store(tmp_path):
    return ModelStore(tmp_path / "models")


def on_disk(store):
    return {path.name: path.read_bytes() for path in CARD.folder(store.root).rglob("*") if path.is_file()}


def test_a_download_uses_the_mirror_and_shows_bytes_and_rate(hub, store):
    heard = []
    store.download(CARD, heard.append)
    assert on_disk(store) == FILES
    assert hub.requests[0][0] == f"/rhasspy/piper-voices/resolve/{CARD.revision}/voice/config.json"
    assert heard[-1].fraction == 1
    assert heard[-1].detail.startswith("600 kB of 600 kB at ")


def test_a_model_that_is_there_needs_no_network(hub, store):
    store.download(CARD, unheard)
    hub.requests.clear()
    (CARD.folder(store.root) / "voice/weights.bin").write_bytes(b"the user's own")
    store.download(CARD, unheard)
    assert not hub.requests


def test_an_interrupted_download_says_so_and_resumes(hub, store):
    hub.cut_at = 250_000
    with pytest.raises(StudioError, match=r"interrupted.*resume.*import.*voice/weights\.bin in ") as failure:
        store.download(CARD, unheard)
    assert is_one_sentence(failure.value)
    assert set(on_disk(store)) == {"config.json", "weights.bin.partial"}
    hub.cut_at = None
    store.download(CARD, unheard)
    assert hub.requests[-1][1] == 250_000
    assert on_disk(store) == FILES


@pytest.mark.parametrize(
    ("begun", "honours_ranges"),
    [(FILES["weights.bin"][:1000], False), (b"x" * 1000, True), (b"x" * 700_000, True), (FILES["weights.bin"], True)],
    ids=["server ignores ranges", "wrong start", "too long", "complete"],
)
def test_whatever_an_earlier_try_left_ends_in_the_right_file(hub, store, begun, honours_ranges):
    (partial := CARD.folder(store.root) / "voice/weights.bin.partial").parent.mkdir(parents=True)
    partial.write_bytes(begun)
    hub.honours_ranges = honours_ranges
    store.download(CARD, unheard)
    assert on_disk(store) == FILES


@pytest.mark.parametrize(
    ("served", "cause"),
    [(b"x" * 600_000, "checksum"), (b"x" * 900_000, "checksum"), (None, "answered 404")],
    ids=range(3),
)
def test_a_wrong_file_never_takes_the_models_place(hub, store, served, cause):
    hub.files["weights.bin"] = served
    with pytest.raises(StudioError, match=cause):
        store.download(CARD, unheard)
    assert set(on_disk(store)) == {"config.json"}


def test_a_sign_in_page_does_not_wipe_what_was_fetched(hub, store):
    hub.cut_at = 250_000
    with pytest.raises(StudioError):
        store.download(CARD, unheard)
    hub.files["weights.bin"], hub.honours_ranges = b"<p>Sign in</p>", False
    with pytest.raises(StudioError, match="something other than the file"):
        store.download(CARD, unheard)
    assert store.bytes_to_fetch(CARD) == 350_000


def test_a_file_of_no_stated_length_is_begun_again_where_ranges_are_ignored(hub, store):
    hub.cut_at = 100_000
    with pytest.raises(StudioError, match="resume"):
        store.download(CARD, unheard)
    hub.cut_at, hub.honours_ranges, hub.states_length = None, False, False
    store.download(CARD, unheard)
    assert not CARD.missing(store.root)


@pytest.mark.parametrize("status", [408, 429, 503])
def test_a_passing_refusal_is_tried_again(hub, store, status):
    hub.hiccups = [status] * 2
    store.download(CARD, unheard)
    assert not CARD.missing(store.root)


@pytest.mark.parametrize(
    ("status", "code", "cause", "tries"),
    [(401, "GatedRepo", "sign in", 1), (404, "RevisionNotFound", "revision", 1), (429, "", "few minutes", 3)],
)
def test_the_hubs_reason_for_a_refusal_is_told(hub, store, status, code, cause, tries):
    hub.hiccups, hub.error_code = [status] * 9, code
    with pytest.raises(StudioError, match=cause):
        store.download(CARD, unheard)
    assert len(hub.requests) == tries


def test_a_lora_is_fetched_from_the_commit_that_was_described(hub, store):
    hub.files[USUAL_FILE], hub.states_length = b"weights", False
    store.download(lora_on_the_hub("someone/style"), unheard)
    assert hub.requests[-1][0] == f"/someone/style/resolve/{COMMIT}/{USUAL_FILE}"


def test_a_stopped_download_keeps_its_bytes(hub, store):
    def stop_midway(progress):
        if progress.fraction > 0.05:
            raise StoppedError

    with pytest.raises(StoppedError):
        store.download(CARD, stop_midway)
    assert store.bytes_to_fetch(CARD) < 570_000
    assert CARD.missing(store.root)


def test_a_download_too_large_for_the_disk_is_refused_first(hub, store):
    huge = CARD.model_copy(update={"files": (ModelFile(path="a", size=10**18, sha256=""),)})
    with pytest.raises(DiskFullError, match="too full"):
        store.download(huge, unheard)
    assert not hub.requests


def test_only_a_large_download_needs_consent(store):
    store.require_consent(card_named("piper"))
    with pytest.raises(InputError, match=r"8\.3 GB download with --yes"):
        store.require_consent(card_named("ace-step"))


@pytest.mark.parametrize("can_link", [True, False])
@pytest.mark.parametrize("depth", ["", ACE_STEP])
def test_import_finds_the_files_and_leaves_the_folder_alone(store, models, monkeypatch, depth, can_link):
    if not can_link:
        monkeypatch.setattr(Path, "hardlink_to", lambda *_: Path("/no/such/disk").stat())
    card = card_named("ace-step")
    store.import_folder(card, models / depth, unheard)
    for file in card.files:
        assert (card.folder(store.root) / file.path).read_bytes() == (card.folder(models) / file.path).read_bytes()


def test_import_takes_loose_files_by_name_and_size(store, tmp_path):
    (tmp_path / "weights.bin").write_bytes(FILES["weights.bin"])
    (tmp_path / "config.json").write_bytes(b"some other program's")
    store.import_folder(CARD, tmp_path, unheard)
    assert set(on_disk(store)) == {"weights.bin"}


def test_importing_the_wrong_folder_names_what_is_needed(store, tmp_path):
    with pytest.raises(InputError, match=r"voice/weights\.bin"):
        store.import_folder(CARD, tmp_path, unheard)


def test_remove_deletes_only_the_cards_files(hub, store):
    store.download(CARD, unheard)
    (CARD.folder(store.root) / "notes.txt").write_bytes(b"mine")
    assert store.remove(CARD) == 600_002
    assert on_disk(store) == {"notes.txt": b"mine"}


@pytest.mark.parametrize("card", all_cards().values(), ids=list(all_cards()))
def test_a_card_prices_every_phase_and_pins_every_file(card):
    assert len(card.revision) == 40
    assert all(len(file.sha256) == 64 for file in card.every_file)
    for options in map(card.options, card.tasks[:1]):
        given = {name: "Hi" for name in ("text", "voice") if name in options.model_fields}
        assert set(options.checked(given).workload()) <= set(card.pace)
