import json
from dataclasses import replace

import av
import numpy as np
import pytest
import soundfile

from studio.audio.encoding import encode
from studio.audio.levels import PEAK_CEILING, normalize_loudness
from studio.core.errors import InputError, StudioError
from studio.core.events import Audio
from studio.library.recipe_files import read_recipe
from studio.library.take import export_name
from studio.library.takes import TakeLibrary, import_audio
from studio.library.voices import VoiceLibrary
from tests.support.helpers import add_take, tone
from tests.support.takes import make_take

SONG = Audio(0.5 * np.sin(np.arange(88_200, dtype=np.float32) * np.float32([[0.05], [0.08]])), 44_100)


@pytest.fixture
def library(tmp_path):
    return TakeLibrary(tmp_path)


def test_takes_are_found_again_by_their_words(library, tmp_path):
    folk, jazz = add_take(library, SONG, "1", tags="Folk 100%"), add_take(library, SONG, "2", lyrics="ÜBER")
    reopened = TakeLibrary(tmp_path)
    assert reopened.list_newest(9) == [jazz, folk]
    assert reopened.list_newest(9, containing="über") == [jazz]
    assert reopened.list_newest(9, containing="%") == [folk]
    assert reopened.list_newest(9, tasks=["speak"]) == []
    reopened.remove(folk)
    assert library.list_newest(9) == [jazz]
    assert {path.stem for path in library.folder.iterdir()} == {"2"}


def test_a_lost_index_is_rebuilt_from_the_files(library, tmp_path):
    take = add_take(library, SONG, "1")
    (library.folder / "stray.json").write_text("not a take")
    (tmp_path / "index.sqlite").write_text("damaged" * 100)
    assert library.list_newest(9) == [take]
    (tmp_path / "index.sqlite").unlink()
    assert library.list_newest(9) == [take]


def test_indexing_takes_that_name_their_voice_reads_the_voices_once(library, tmp_path, monkeypatch):
    for name in "123":
        add_take(library, tone(0.1), name, voice="Gran")
    (tmp_path / "index.sqlite").unlink()
    readings = []
    monkeypatch.setattr(VoiceLibrary, "list_saved", lambda voices: readings.append(voices) or [])
    assert [take.voice_name for take in TakeLibrary(tmp_path).list_newest(9)] == ["Gran"] * 3
    assert len(readings) == 1


def test_the_library_can_be_moved(library, tmp_path):
    add_take(TakeLibrary(tmp_path / "old"), SONG, "1")
    (tmp_path / "old").rename(tmp_path / "new")
    assert TakeLibrary(tmp_path / "new").get("1").path == tmp_path / "new" / "takes" / "1.flac"


@pytest.mark.parametrize("audio", [SONG, Audio(SONG.samples[:1, :44_100], 22_050)], ids=["stereo", "mono"])
@pytest.mark.parametrize("suffix", [".wav", ".flac", ".MP3", ".m4a", ".opus", ".ogg"])
def test_an_export_has_the_sound_and_the_recipe(library, tmp_path, audio, suffix):
    take = add_take(library, audio, "1", lyrics='"夜" <b>=;\n' * 900)
    with av.open(take.export(tmp_path / "new folder" / f"-歌 100%{suffix}")) as file:
        stream = file.streams.audio[0]
        assert json.loads((file.metadata | stream.metadata)["comment"]) == take.recipe | {"take": "1"}
        assert stream.channels == len(audio.samples)
        assert sum(frame.samples for frame in file.decode(stream)) / stream.rate == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a", ".opus"])
def test_a_loud_export_does_not_clip_and_gives_its_recipe_back(library, tmp_path, suffix):
    take = add_take(library, Audio(0.989 * np.sign(SONG.samples), 44_100), "1", tags="folk")
    exported = take.export(tmp_path / f"loud{suffix}")
    with av.open(exported) as file:
        frames = [frame.to_ndarray() for frame in file.decode(audio=0)]
    assert 0.5 < max(np.abs(frame / (2**31 if frame.dtype == np.int32 else 1)).max() for frame in frames) < 1
    assert read_recipe(exported).as_dict() == take.recipe


def test_the_longest_text_fits_in_a_wav_tag(library, tmp_path):
    odd = Audio(SONG.samples[:1, :999], 22_050)  # an odd number of bytes, which RIFF pads
    take = add_take(library, odd, "1", lyrics="𠀀" * 20_000)
    with av.open(take.export(tmp_path / "a.wav")) as file:
        assert json.loads(file.metadata["comment"]) == take.recipe | {"take": "1"}
    assert soundfile.read(tmp_path / "a.wav")[0] == pytest.approx(odd.samples[0], abs=1e-6)


def test_a_failed_export_says_where_the_take_is(library, tmp_path):
    take = add_take(library, SONG, "1")
    with pytest.raises(InputError, match=r"end it in \.wav"):
        take.export(tmp_path / "a.txt")
    with pytest.raises(StudioError, match=r"safe at .*1\.flac"):
        take.export(take.path / "a.wav")


@pytest.mark.parametrize(
    ("title", "name"), [("../a/b: c?", "ab c (3).mp3"), ("夜 100%", "夜 100% (3).mp3"), ("", "Take (3).mp3")]
)
def test_a_title_stays_text_in_a_file_name(library, title, name):
    assert export_name(replace(add_take(library, SONG, "1"), title=title), ".mp3") == name


@pytest.mark.parametrize("samples", [np.zeros((1, 50_000)), np.full((1, 10), 3.0), np.eye(1, 50_000, 99) * 0.5])
def test_silence_scraps_and_clicks_are_levelled_safely(samples):
    assert (
        np.abs(normalize_loudness(Audio(samples.astype(np.float32), 44_100), -14).samples).max() <= PEAK_CEILING + 1e-6
    )


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    library, sound = TakeLibrary(tmp_path_factory.mktemp("searched")), tone(0.1)
    add_take(library, sound, "1", "Midnight train", tags="desert rock", lora="example/Chinese_rap-v2")
    add_take(library, sound, "2", "Café Łódź", lyrics="ΚΑΛΗΜΈΡΑ ёлка Straße", seed=4711)
    add_take(library, sound, "3", "東京の夜明け", lyrics="사랑은 영원히\nสวัสดีครับ नमस्ते", tags="rock")
    repainted = add_take(library, sound, "4", "Untitled")
    library.save(replace(repainted, recipe=repainted.recipe | {"task": "repaint"}), sound)
    return library


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("rock midnight", "1"),
        ("rock", "31"),
        ("MIDN, des", "1"),
        ("rock cafe", ""),
        ("cafe lodz", "2"),
        ("cafe\u0301 strasse", "2"),
        ("καλημερα елка", "2"),
        ("471", "2"),
        ("chinese rap", "1"),
        ("example/Chinese_rap-v2", "1"),
        ("repaint", "4"),
        ("夜明 東京", "3"),
        ("京夜", ""),
        ("사랑 ครับ नमस्ते", "3"),
        ("ＲＯＣＫ 夜", "3"),
        ('rock" OR "cafe', ""),
        ("rock* (train) -midnight^", "1"),
        ("rock " * 2000, "31"),
        ("\ud83c\0", ""),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_search_finds_words_in_any_order_and_any_script(searched, search, found):
    assert "".join(take.id for take in searched.list_newest(9, containing=search)) == found


def test_every_version_has_a_title_of_its_own_and_takes_on_its_parents_new_name(services):
    def make(task, **options):
        return make_take(services, task, **({"lyrics": "Rain (again)"} | options))

    song, again, draft = make("music"), make("music"), make("music", draft=True)
    retakes = [make("retake", source=song.id) for _ in range(2)]
    titles = ["", " (take 2)", " (draft)", " (retake)", " (retake 2)"]
    assert [take.title for take in (song, again, draft, *retakes)] == [f"Rain (again){end}" for end in titles]
    services.takes.remove(retakes[0])
    assert make("retake", source=song.id).title == "Rain (again) (retake 3)"
    services.takes.rename(song.id, "Single")
    extended = make("extend", source=song.id, after=1)
    assert (extended.title, make("extend", source=extended.id, after=1).title) == (
        "Single (extend)",
        "Single (extend 2)",
    )


def test_a_new_title_lasts_and_is_found_even_if_the_index_never_heard_of_it(library, tmp_path):
    take = add_take(library, SONG, "1")
    before = (tmp_path / "index.sqlite").read_bytes()
    renamed = library.rename(take.id, " Final\nmix v1.5 ")
    assert (renamed.title, export_name(renamed, ".mp3")) == ("Final mix v1.5", "Final mix v1.5 (3).mp3")
    assert (library.list_newest(9, containing="final"), library.list_newest(9, containing="song")) == ([renamed], [])
    (tmp_path / "index.sqlite").write_bytes(before)  # as a kill between the record and the index leaves it
    assert TakeLibrary(tmp_path).list_newest(9, containing="final") == [renamed]
    for title in (" ", "x" * 121):
        with pytest.raises(InputError, match="1 to 120 characters"):
            library.rename(take.id, title)
    library.remove(renamed)
    with pytest.raises(InputError, match="no longer in the library"):
        library.rename(take.id, "Back")


def test_a_file_that_is_opened_again_is_not_added_again(library, tmp_path):
    (file := tmp_path / "demo.mp3").write_bytes(encode(tone(0.5), ".mp3", "", ""))
    first = import_audio(library, file, "demo.mp3")
    assert import_audio(TakeLibrary(tmp_path), file, "copy of demo.mp3") == first
    assert import_audio(library, first.export(tmp_path / "exported.wav"), "exported.wav") == first
    file.write_bytes(encode(tone(0.5, level=0.31), ".mp3", "", ""))
    assert library.list_newest(9) == [first]
    assert [import_audio(library, file, "demo.mp3"), first] == library.list_newest(9)
