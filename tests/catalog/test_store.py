import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from studio.catalog import downloads
from studio.catalog.cards import ModelFile, all_cards, card_named
from studio.catalog.hub_loras import USUAL_FILE, lora_on_the_hub
from studio.catalog.store import ModelStore, TransferMeter
from studio.cli.main import app
from studio.core.errors import DiskFullError, InputError, StoppedError, StudioError
from studio.core.options import Role
from tests.catalog.small_model import CARD, FILES, ignore_progress, on_disk
from tests.support.helpers import is_one_sentence
from tests.support.hub import COMMIT, serving


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr(downloads, "RETRY_WAITS_S", (0,) * len(downloads.RETRY_WAITS_S))
    monkeypatch.setattr("studio.catalog.hub.FIRST_WAIT_S", 0)
    monkeypatch.setattr(TransferMeter, "REPORT_EVERY_S", 1e-9)
    monkeypatch.setattr(TransferMeter, "WINDOW_S", 1e-7)
    with serving(dict(FILES)) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/")
        yield server


@pytest.fixture
def store(tmp_path):
    return ModelStore(tmp_path / "models")


def test_a_download_uses_the_mirror_and_shows_bytes_and_rate(hub, store):
    heard = []
    store.download(CARD, heard.append)
    assert on_disk(store) == FILES
    assert hub.requests[0][0] == f"/rhasspy/piper-voices/resolve/{CARD.revision}/voice/config.json"
    assert heard[-1].fraction == 1
    assert heard[-1].detail.startswith("600 kB of 600 kB at ")


def test_a_model_that_is_there_needs_no_network(hub, store):
    store.download(CARD, ignore_progress)
    hub.requests.clear()
    (CARD.folder(store.root) / "voice/weights.bin").write_bytes(b"the user's own")
    store.download(CARD, ignore_progress)
    assert not hub.requests


def test_an_interrupted_download_says_so_and_resumes(hub, store):
    hub.cut_at = 250_000
    with pytest.raises(StudioError, match=r"interrupted.*resume.*import.*voice/weights\.bin in ") as failure:
        store.download(CARD, ignore_progress)
    assert is_one_sentence(failure.value)
    assert set(on_disk(store)) == {"config.json", "weights.bin.partial"}
    hub.cut_at = None
    store.download(CARD, ignore_progress)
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
    store.download(CARD, ignore_progress)
    assert on_disk(store) == FILES


@pytest.mark.parametrize(("served", "cause"), [(b"x" * 3_000_000, "other than the file"), (None, "404")], ids=range(2))
def test_a_wrong_file_never_takes_the_models_place(hub, store, served, cause):
    hub.files["weights.bin"] = served
    with pytest.raises(StudioError, match=cause):
        store.download(CARD, ignore_progress)
    assert [file.path for file in CARD.missing(store.root)] == ["voice/weights.bin"]
    assert not CARD.set_aside(store.root)


@pytest.mark.parametrize("size", [500_000, 600_000, 900_000])
def test_files_with_other_checksums_are_set_aside_whole_until_they_are_accepted(hub, store, size):
    hub.files = {"config.json": b"[]", "weights.bin": b"x" * size}
    for _ in range(2):
        with pytest.raises(
            StudioError, match=r"config\.json and .*weights\.bin did not.*models accept piper"
        ) as failure:
            store.download(CARD, ignore_progress)
        assert on_disk(store) == {f"{name}.unverified": content for name, content in hub.files.items()}
    assert is_one_sentence(failure.value)
    assert ("Use anyway" in failure.value.ui_message, "tonewright" in failure.value.ui_message) == (True, False)
    assert store.accept(CARD) == list(CARD.files)
    assert on_disk(store) == hub.files
    with pytest.raises(InputError, match="nothing to accept"):
        store.accept(CARD)


def test_a_file_that_was_set_aside_goes_with_a_good_download_or_with_the_model(hub, store):
    def set_aside():
        hub.files["weights.bin"] = b"x" * 600_000
        with pytest.raises(StudioError, match="set aside"):
            store.download(CARD, ignore_progress)

    set_aside()
    assert (store.remove(CARD), on_disk(store)) == (600_002, {})
    set_aside()
    hub.files = FILES
    store.download(CARD, ignore_progress)
    assert on_disk(store) == FILES


def test_the_command_line_accepts_what_was_set_aside(hub, home, capsys):
    piper, root = card_named("piper"), home / "models"
    hub.files = {Path(file.path).name: b"newer" for file in piper.files}
    with pytest.raises(StudioError, match="tonewright models accept piper"):
        app(["models", "download", "piper"], standalone_mode=False)
    app(["models", "accept", "piper"], standalone_mode=False)
    assert "Piper is ready" in capsys.readouterr().err
    assert [piper.path(root, file).read_bytes() for file in piper.files] == [b"newer"] * 2


def test_a_sign_in_page_is_never_offered_as_the_file(hub, store):
    hub.files["config.json"], hub.content_type = b"<p>Sign in</p>", "text/html"
    with pytest.raises(StudioError, match="something other than the file"):
        store.download(CARD, ignore_progress)
    assert on_disk(store) == {}


def test_a_sign_in_page_does_not_wipe_what_was_fetched(hub, store):
    hub.cut_at = 250_000
    with pytest.raises(StudioError):
        store.download(CARD, ignore_progress)
    hub.files["weights.bin"], hub.honours_ranges = b"<p>Sign in</p>", False
    with pytest.raises(StudioError, match="something other than the file"):
        store.download(CARD, ignore_progress)
    assert store.bytes_to_fetch(CARD) == 350_000


def test_a_file_of_no_stated_length_is_begun_again_where_ranges_are_ignored(hub, store):
    hub.cut_at = 100_000
    with pytest.raises(StudioError, match="resume"):
        store.download(CARD, ignore_progress)
    hub.cut_at, hub.honours_ranges, hub.states_length = None, False, False
    store.download(CARD, ignore_progress)
    assert not CARD.missing(store.root)


@pytest.mark.parametrize("status", [408, 429, 503, None])
def test_a_passing_refusal_is_tried_again(hub, store, status):
    hub.hiccups = [status] * 5
    store.download(CARD, ignore_progress)
    assert not CARD.missing(store.root)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the hub's client would have slept."""
    clock = SimpleNamespace(sleep=(slept := []).append)
    monkeypatch.setattr("huggingface_hub.utils._http.time", clock)
    return slept


def test_a_download_waits_as_long_as_the_hub_asks(hub, store, waits):
    hub.hiccups, hub.retry_after = [429], "40"
    store.download(CARD, ignore_progress)
    assert (waits, on_disk(store)) == ([41], FILES)


def test_a_download_that_was_under_way_outlasts_a_longer_outage(hub, store, monkeypatch):
    monkeypatch.setattr(downloads, "MIN_PROGRESS_BYTES", 100_000)
    monkeypatch.setattr(downloads, "LATER_RETRY_WAITS_S", (0,) * len(downloads.LATER_RETRY_WAITS_S))
    hub.cut_at = 250_000

    def lose_the_connection(progress):
        if hub.cut_at and progress.fraction > 0.4:
            hub.cut_at, hub.hiccups = None, [None] * 12

    store.download(CARD, lose_the_connection)
    assert (on_disk(store), hub.requests[-1][1], hub.hiccups) == (FILES, 250_000, [])


@pytest.mark.parametrize("waits_for", ["the time that the hub asked", "a silent server", "its next try"])
def test_stop_takes_effect_while_a_download_waits(hub, store, monkeypatch, waits_for):
    """Each wait is an hour long, so a download that ignores Stop never ends."""
    monkeypatch.setattr(downloads, "RETRY_WAITS_S", (3600,))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT", 3600)
    monkeypatch.setattr(TransferMeter, "WINDOW_S", 1e-6)
    monkeypatch.setattr(TransferMeter, "STALLED_AFTER_S", 0.2)
    hub.hiccups, hub.retry_after = [None if waits_for == "its next try" else 429], "3600"

    def stop_once_it_waits(progress):
        if progress.detail.endswith("waiting"):
            raise StoppedError

    with socket.create_server(("127.0.0.1", 0)) as silent:
        if waits_for == "a silent server":
            monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(StoppedError):
            store.download(CARD, stop_once_it_waits)
    hub.hiccups = []
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    store.download(CARD, ignore_progress)
    assert on_disk(store) == FILES


def test_the_token_goes_to_the_hub_and_to_no_other_host(hub, store, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_example")
    hub.files[USUAL_FILE] = b"weights"
    lora_on_the_hub("someone/style")
    with serving(FILES) as elsewhere:
        hub.storage = elsewhere.url
        outside = CARD.files[0].model_copy(update={"url": f"{elsewhere.url}/config.json"})
        store.download(CARD.model_copy(update={"files": (outside, CARD.files[1])}), ignore_progress)
    assert (hub.tokens, elsewhere.tokens, on_disk(store)) == (["Bearer hf_example"] * 2, [None] * 2, FILES)


@pytest.fixture
def saved_login(monkeypatch, tmp_path):
    (login := tmp_path / "token").write_text("hf_saved")
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(login))
    monkeypatch.setattr("huggingface_hub.constants.HF_STORED_TOKENS_PATH", str(tmp_path / "stored_tokens"))
    monkeypatch.setenv("HF_TOKEN", "")


def test_a_saved_login_that_has_expired_does_not_bar_a_public_model(hub, store, monkeypatch, saved_login):
    monkeypatch.setattr("studio.catalog.hub.HUB", hub.url)
    hub.hiccups = [401]
    store.download(CARD, ignore_progress)
    assert (hub.tokens[:2], on_disk(store)) == (["Bearer hf_saved", None], FILES)


@pytest.mark.parametrize("is_the_hub", [True, False], ids=["hub", "mirror"])
def test_a_saved_login_goes_to_the_hub_but_never_to_a_mirror(hub, store, monkeypatch, saved_login, is_the_hub):
    if is_the_hub:
        monkeypatch.setattr("studio.catalog.hub.HUB", hub.url)
    hub.files |= {"style": b'{"siblings": [{"rfilename": "a.safetensors"}]}', "a.safetensors": b"weights"}
    store.download(lora_on_the_hub("someone/style"), ignore_progress)
    assert hub.tokens == ["Bearer hf_saved" if is_the_hub else None] * 4


def test_a_token_that_the_hub_refuses_is_named_as_the_cause(hub, store, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_example")
    hub.hiccups = [401]
    with pytest.raises(StudioError, match="does not accept your token") as failure:
        store.download(CARD, ignore_progress)
    assert "hf_example" not in str(failure.value)


@pytest.mark.parametrize(
    ("status", "code", "cause", "tries"),
    [(401, "GatedRepo", "sign in", 1), (404, "RevisionNotFound", "revision", 1), (429, "", "few minutes", 6)],
)
def test_the_hubs_reason_for_a_refusal_is_told(hub, store, status, code, cause, tries):
    hub.hiccups, hub.error_code = [status] * 9, code
    with pytest.raises(StudioError, match=cause):
        store.download(CARD, ignore_progress)
    assert len(hub.requests) == tries


def test_a_lora_is_fetched_from_the_commit_that_was_described(hub, store):
    hub.files[USUAL_FILE], hub.states_length = b"weights", False
    store.download(lora_on_the_hub("someone/style"), ignore_progress)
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
        store.download(huge, ignore_progress)
    assert not hub.requests


def test_only_a_large_download_needs_consent(store):
    store.require_consent(card_named("piper"))
    with pytest.raises(InputError, match=r"8\.3 GB download with --yes"):
        store.require_consent(card_named("ace-step"))


def test_remove_deletes_only_the_cards_files(hub, store):
    store.download(CARD, ignore_progress)
    (CARD.folder(store.root) / "notes.txt").write_bytes(b"mine")
    assert store.remove(CARD) == 600_002
    assert on_disk(store) == {"notes.txt": b"mine"}


@pytest.mark.parametrize("card", all_cards().values(), ids=list(all_cards()))
def test_a_card_prices_every_phase_and_pins_every_file(card):
    assert len(card.revision) == 40
    assert all(len(file.checksum) == {"sha256": 64, "md5": 32}[file.algorithm] for file in card.every_file)
    for options in map(card.options, card.tasks[:1]):
        given = dict.fromkeys(options.names_of(Role.SOURCE), "memo.wav")
        assert set(options.example(given).workload()) <= set(card.pace)
