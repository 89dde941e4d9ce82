"""Importing every real card's files, from the layouts in which people have them."""

import json
from pathlib import Path

import pytest
from safetensors.numpy import save

from studio.catalog.cards import all_cards, card_named
from studio.catalog.store import ModelStore
from studio.cli.main import app
from studio.core.errors import InputError
from tests.support.helpers import ACE_STEP, is_one_sentence, tone

# A few of a model's voices stand for its hundreds.
CARDS = [
    card.model_copy(update={"every_file": card.every_file[:6]}) if card.has_voices else card
    for card in all_cards().values()
]
EVERY_CARD = pytest.mark.parametrize("card", CARDS, ids=list(all_cards()))
SIZES = pytest.mark.parametrize("published", [True, False], ids=["published sizes", "another build"])
MOSS = card_named("moss-realtime")


def ignore_progress(_progress):
    pass


@pytest.fixture
def store(tmp_path):
    return ModelStore(tmp_path / "models")


def mark(card, file):
    return f"{card.id} {card.label(file)}\n".encode()


def write(path, card, file, published):
    """The file begins with its own name. At its published size it is sparse, and takes no space."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as content:
        content.write(mark(card, file))
        if published:
            content.truncate(file.size)


def clone(card, top, published=True, name=lambda repository: repository.partition("/")[2]):
    for file in card.every_file:
        write(top / name(file.repository or card.repository) / file.path, card, file, published)


def hub_cache(card, top, published=True):
    for file in card.every_file:
        folder = top / f"models--{(file.repository or card.repository).replace('/', '--')}"
        write(blob := folder / "blobs" / file.checksum, card, file, published)
        revision = file.revision or card.revision
        for link in (folder / "snapshots" / revision / file.path, folder / "snapshots" / ("0" * 40) / file.path):
            link.parent.mkdir(parents=True, exist_ok=True)
        (folder / "snapshots" / revision / file.path).symlink_to(blob)
        link.write_bytes(b"an earlier revision's")


def assert_has_its_own_files(store, card):
    for file in card.every_file:
        with card.path(store.root, file).open("rb") as content:
            assert content.readline() == mark(card, file)


@EVERY_CARD
@SIZES
@pytest.mark.parametrize("layout", [clone, hub_cache])
def test_a_card_is_imported_from_among_all_the_other_models(store, tmp_path, card, layout, published):
    for other in CARDS:
        layout(other, tmp_path / ".cache" / "huggingface" / "hub", published)
    for _ in range(2):
        store.import_folder(card, tmp_path / ".cache", ignore_progress)
    assert_has_its_own_files(store, card)


@EVERY_CARD
@SIZES
def test_a_card_is_imported_from_clones_of_any_name_one_at_a_time(store, tmp_path, card, published):
    clone(card, tmp_path / "clones", published, lambda repository: f"copy {len(repository)}")
    # The model's own repository comes last, so that it is incomplete until then even if the others are optional.
    last = tmp_path / "clones" / f"copy {len(card.repository)}"
    first = set((tmp_path / "clones").iterdir()) - {last}
    for folder in first:
        with pytest.raises(InputError, match="is incomplete"):
            store.import_folder(card, folder, ignore_progress)
    store.import_folder(card, last, ignore_progress)
    assert_has_its_own_files(store, card)


@EVERY_CARD
@SIZES
@pytest.mark.parametrize("layout", [clone, hub_cache])
def test_no_other_models_file_is_taken_for_a_cards(store, tmp_path, card, layout, published):
    for other in CARDS:
        if other != card:
            layout(other, tmp_path / "others", published)
    for folder in (tmp_path / "others", *(tmp_path / "others").iterdir()):
        with pytest.raises(InputError, match="holds none of the files"):
            store.import_folder(card, folder, ignore_progress)
    assert card.missing(store.root) == list(card.files)


def test_an_import_that_leaves_a_model_incomplete_fails_and_keeps_what_it_found(home, tmp_path):
    clone(MOSS, tmp_path)
    with pytest.raises(
        InputError, match=r"3 of its files.*MOSS-Audio-Tokenizer/config\.json.*models download"
    ) as failure:
        app(["models", "import", MOSS.id, str(tmp_path / "MOSS-TTS-Realtime")], standalone_mode=False)
    assert is_one_sentence(failure.value)
    assert "tonewright" not in failure.value.ui_message
    assert len(MOSS.missing(home / "models")) == 4


def test_a_file_that_no_clone_has_is_explained_and_needs_no_consent_to_fetch(store, tmp_path):
    clone(card := card_named("ace-step"), tmp_path / "clones")
    next(tmp_path.rglob("lyric_tokenizer/vocab.json")).unlink()
    for _ in range(2):
        with pytest.raises(
            InputError, match=r"lacks only lyric_tokenizer/vocab\.json.*outside the hub.*364 kB"
        ) as told:
            store.import_folder(card, tmp_path / "clones", ignore_progress)
    assert is_one_sentence(told.value)
    store.require_consent(card)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:07\nsize 290403936\n", "Git LFS pointer"),
        (save({"weight": tone(0.01).samples})[:-1], "is cut short"),
        (b"", "is empty"),
    ],
    ids=["pointer", "cut short", "empty"],
)
def test_weights_that_are_there_in_name_only_are_not_imported(store, tmp_path, content, cause):
    clone(whisper := card_named("whisper"), tmp_path)
    (tmp_path / "whisper-base" / "model.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        store.import_folder(whisper, tmp_path / "whisper-base", ignore_progress)
    assert [file.path for file in whisper.missing(store.root)] == ["model.safetensors"]


def test_loose_files_are_taken_by_name_and_size(store, tmp_path):
    for file in (piper := card_named("piper")).files:
        write(tmp_path / "Downloads" / Path(file.path).name, piper, file, True)
    store.import_folder(piper, tmp_path, ignore_progress)
    assert_has_its_own_files(store, piper.model_copy(update={"every_file": piper.files}))


@pytest.mark.parametrize("can_link", [True, False])
@pytest.mark.parametrize("depth", ["", ACE_STEP])
def test_import_finds_the_files_and_leaves_the_folder_alone(store, models, monkeypatch, depth, can_link):
    if not can_link:
        monkeypatch.setattr(Path, "hardlink_to", lambda *_: Path("/no/such/disk").stat())
    card = card_named("ace-step")
    store.import_folder(card, models / depth, ignore_progress)
    for file in card.files:
        assert (card.folder(store.root) / file.path).read_bytes() == (card.folder(models) / file.path).read_bytes()


def test_the_advice_for_placing_files_by_hand_names_each_files_own_folder(home, capsys):
    root = home / "models"
    with pytest.raises(InputError) as refusal:
        ModelStore(root).require_consent(MOSS)
    assert f"tokenizer.json in {root / MOSS.repository}, and config.json, " in str(refusal.value)
    assert f"00002.safetensors in {root / 'OpenMOSS-Team' / 'MOSS-Audio-Tokenizer'}." in str(refusal.value)
    app(["models", "--json"], standalone_mode=False)
    for model in map(json.loads, capsys.readouterr().out.splitlines()):
        card = card_named(model["id"])
        listed = [Path(model["folder"], path).resolve() for path in model["missing"]]
        assert listed == [card.path(root, file) for file in card.files]
