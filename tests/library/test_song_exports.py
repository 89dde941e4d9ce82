"""These tests export songs with a title, an artist, a picture, lyrics and a fade-out. No model runs."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
import soundfile
from PIL import Image

from studio.audio.decoding import read_audio
from studio.audio.encoding import SUFFIXES, read_lossless
from studio.cli import render
from studio.cli.main import app
from studio.core.errors import InputError, StudioError
from studio.jobs.render import RenderResult, TakeRenderer
from studio.library.recipe_files import read_recipe
from studio.library.sharing import sung_words
from tests.support.helpers import is_one_sentence, tone
from tests.support.meter import metered
from tests.support.probe import probe_tags
from tests.support.takes import TIMINGS, make_take

LYRICS = "[intro]\n\n[verse]\nRain on the café roof\n雨の音\n[chorus]\nCome home = come back"
SUNG = "Rain on the café roof\n雨の音\n\nCome home = come back"
TITLE, ARTIST = 'Ráin <b>"雨"</b> 🌧', "Zoë & the AC/DC; Кино"
MUSIC = ["music", "--model", "ace-step", "--lyrics", LYRICS, "--duration", "2"]


@pytest.fixture(scope="module")
def song(services):
    return make_take(services, "music", "ace-step", audio=tone(2, level=0.88), lyrics=LYRICS)


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """It is noise, so that it fills several Ogg pages. All that is private about it has the word "secret"."""
    path = tmp_path_factory.mktemp("secret") / "secret.jpg"
    Image.effect_noise((480, 360), 60).save(path, comment="Taken at a secret place")
    return path


@pytest.fixture
def renders(services, monkeypatch):
    """Commands use `services`, and a tone stands in for the model. The list has an item for each take begun."""
    begun = []

    def hum(renderer):
        begun.append(renderer)
        return RenderResult(tone(1.9), renderer._resolved.plan, TIMINGS)

    monkeypatch.setattr(render, "open_services", lambda *_: nullcontext(services))
    monkeypatch.setattr(TakeRenderer, "render", hum)
    return begun


def run(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_has_the_tags_and_the_fade_and_still_restores_its_take(services, song, photo, tmp_path, suffix):
    stored = song.path.read_bytes()
    file = song.export(tmp_path / f"a{suffix}", title=TITLE, artist=ARTIST, picture=photo, fade_out=1)
    tags, picture = probe_tags(file)
    assert (tags["title"], tags["artist"], tags["lyrics"]) == (TITLE, ARTIST, SUNG)
    assert np.abs(np.asarray(picture.convert("L"), float) - np.asarray(Image.open(photo))).mean() < 3
    assert "comment" not in picture.info
    assert b"secret" not in file.read_bytes()
    assert services.resolver.resolve(read_recipe(file)).recipe == song.recipe

    decoded = read_audio(file)
    assert decoded.warnings == ()
    assert decoded.audio.seconds == pytest.approx(song.seconds, abs=0.03)
    assert np.abs(decoded.audio.samples[:, -1000:]).max() < 0.01
    assert metered(file)[1] <= -1
    assert suffix == ".m4a" or soundfile.info(file).duration == pytest.approx(song.seconds, abs=0.03)
    assert (song.path.read_bytes(), services.takes.get(song.id)) == (stored, song)


@pytest.mark.parametrize(
    ("suffix", "names"),
    [
        (".mp3", [b"TIT2", b"TPE1", b"USLT", b"APIC"]),
        (".wav", [b"INAM", b"IART", b"id3 ", b"USLT", b"APIC"]),
        (".m4a", [b"ftypM4A ", b"\xa9nam", b"\xa9ART", b"\xa9lyr", b"covr"]),
        (".opus", [b"LYRICS=", b"METADATA_BLOCK_PICTURE="]),
    ],
)
def test_the_tags_are_the_formats_own_and_not_free_text_fields(song, photo, tmp_path, suffix, names):
    content = song.export(tmp_path / f"a{suffix}", artist=ARTIST, picture=photo).read_bytes()
    assert [name for name in names if name not in content] == []


@pytest.mark.parametrize("seconds", [0.5, 2])
def test_a_fade_falls_steadily_to_silence_and_keeps_every_earlier_sample(song, tmp_path, seconds):
    before = read_lossless(song.path).samples
    after = read_lossless(song.export(tmp_path / "a.flac", fade_out=seconds)).samples
    start = before.shape[1] - round(seconds * 44_100)
    assert np.array_equal(after[:, :start], before[:, :start])
    gains = [
        np.std(new) / np.std(old)
        for new, old in zip(*(np.split(x[:, start:], 9, 1) for x in (after, before)), strict=True)
    ]
    assert gains == sorted(gains, reverse=True)
    assert (gains[0], gains[4], gains[8]) == pytest.approx((1, 0.5, 0), abs=0.02)
    assert not after[:, -1].any()


def test_the_lyrics_are_only_those_that_are_sung(services, song, tmp_path):
    lines = "Rolling down the river in the morning light\n" * 8
    draft = make_take(services, "music", "ace-step", lyrics=f"{lines}My secret ending", draft=True)
    assert lines.startswith(probe_tags(file := draft.export(tmp_path / "a.mp3", lyrics=True))[0]["lyrics"])
    assert b"secret" not in file.read_bytes()
    assert sung_words(draft.recipe | {"model": "gone"}) == ""
    assert sung_words(make_take(services, "edit", source=song.id, target_lyrics="New words").recipe) == "New words"
    assert sung_words(make_take(services, "music", lyrics="[instrumental]").recipe) == ""
    assert sung_words(make_take(services, "speak", "omnivoice", text="Good morning.").recipe) == ""


@pytest.mark.parametrize(
    ("choices", "names"),
    [
        ({}, {"title", "comment", "lyrics"}),
        ({"lyrics": False}, {"title", "comment"}),
        ({"recipe": False, "artist": "Zoë"}, {"artist"}),
        ({"recipe": False, "lyrics": True, "title": "Rain"}, {"title", "lyrics"}),
    ],
)
def test_the_lyrics_tag_follows_the_recipe_unless_it_is_chosen(song, tmp_path, choices, names):
    tags, picture = probe_tags(song.export(tmp_path / "a.flac", **choices))
    assert (set(tags), picture) == (names, None)


@pytest.mark.parametrize(
    "choices",
    [
        {"fade_out": 2.1},
        {"fade_out": -1},
        {"fade_out": float("nan")},
        {"fade_out": "2"},
        {"artist": "a" * 301},
        {"title": 7},
        {"lyrics": "La la"},
    ],
)
def test_a_bad_choice_gets_one_sentence_and_writes_nothing(song, tmp_path, choices):
    with pytest.raises(InputError) as refusal:
        song.export(tmp_path / "a.mp3", **choices)
    assert is_one_sentence(refusal.value)
    assert not list(tmp_path.iterdir())


def test_an_export_never_replaces_its_picture(song, photo, tmp_path, renders):
    (picture := tmp_path / "art.mp3").write_bytes(photo.read_bytes())
    (recipe := tmp_path / "song.json").write_text(json.dumps(song.recipe))
    with pytest.raises(InputError, match="one of this job's inputs"):
        song.export(picture, picture=picture)
    for command in (MUSIC, ["render", recipe]):
        with pytest.raises(InputError, match="one of this job's inputs"):
            run(*command, "--picture", picture, "-o", picture)
    assert (picture.read_bytes(), renders) == (photo.read_bytes(), [])


def test_the_commands_tag_and_fade_even_a_take_that_comes_out_shorter_than_its_fade(photo, tmp_path, renders):
    run(*MUSIC, "--title", TITLE, "--artist", ARTIST, "--picture", photo, "--fade-out", 2, "-o", tmp_path / "a.flac")
    tags, picture = probe_tags(tmp_path / "a.flac")
    assert (tags["title"], tags["artist"], tags["lyrics"], picture.size) == (TITLE, ARTIST, SUNG, (480, 360))
    assert np.abs(read_lossless(tmp_path / "a.flac").samples[:, -1000:]).max() < 0.01
    run("render", tmp_path / "a.flac", "--artist", "Zoë", "--no-recipe", "--lyrics-tag", "-o", tmp_path / "b.flac")
    assert probe_tags(tmp_path / "b.flac") == ({"artist": "Zoë", "lyrics": SUNG}, None)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ([*MUSIC, "--artist", "Zoë"], "--artist .* add -o FILE"),
        ([*MUSIC, "--picture", "song.json", "-o", "a.mp3"], "not a picture"),
        ([*MUSIC, "--fade-out", "3", "-o", "a.mp3"], "at most 2 s"),
        (["render", "song.json", "--fade-out", "900", "-o", "a.mp3"], "longer than the take"),
        (["render", "song.json", "other.json", "--title", "Rain", "-o", "album"], "the same title"),
    ],
)
def test_the_commands_refuse_before_any_wait(song, tmp_path, monkeypatch, renders, arguments, fault):
    monkeypatch.chdir(tmp_path)
    for name in ("song.json", "other.json"):
        (tmp_path / name).write_text(json.dumps(song.recipe))
    with pytest.raises(InputError, match=fault) as refusal:
        run(*arguments)
    assert is_one_sentence(refusal.value)
    assert renders == []


def test_a_rescued_song_has_its_tags_and_its_whole_sound(services, tmp_path, monkeypatch, renders):
    def fail(*_):
        raise StudioError("The disk is full.")

    monkeypatch.setattr(services.takes, "save", fail)
    with pytest.raises(StudioError, match="safe at"):
        run(*MUSIC, "--artist", ARTIST, "--fade-out", 1, "-o", tmp_path / "a.flac")
    assert probe_tags(tmp_path / "a.flac")[0]["artist"] == ARTIST
    assert np.array_equal(read_lossless(tmp_path / "a.flac").samples, tone(1.9).samples)
