"""These tests check what reworking a song keeps and changes, through real jobs."""

import numpy as np
import pytest
import soundfile

from studio.audio.encoding import read_lossless
from studio.audio.levels import loudness, peak, power_db
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.recipe import Recipe
from studio.library.takes import import_audio
from studio.music.options import CROSSFADE_S
from tests.support.helpers import tone

VERSE = "[verse]\nSalt on the doorstep, wind in the pines\nGulls on the rooftops, shirts on the lines\n" * 2
CHORUS = "[chorus]\nRow me across when the water is low\nOut where the fishermen's daughters all go\n" * 2


def resolve(services, task, options, raw=False):
    return services.resolver.resolve(Recipe(task, None, options), raw=raw)


def render(services, task, **options):
    no_singing = {"lyrics": ""} if str(options.get("source")).endswith("song.wav") and task != "retake" else {}
    return services.renderer.submit(resolve(services, task, {"steps": 2} | no_singing | options)).result()


def write_song(folder, audio, subtype="PCM_16"):
    soundfile.write(folder / "song.wav", audio.samples.T, audio.rate, subtype)
    return str(folder / "song.wav")


def cut(audio, start_s, end_s):
    return Audio(audio.samples[:, round(start_s * audio.rate) : round(end_s * audio.rate)], audio.rate)


def largest_step(audio, at_s):
    return np.abs(np.diff(cut(audio, at_s - 0.0005, at_s + 0.0005).samples)).max()


def test_duration_follows_from_32_lines_and_30_s_brings_a_warning_first(services):
    song = {"lyrics": (VERSE + CHORUS) * 4, "duration": "auto"}
    first, again, short = (resolve(services, "music", song | more) for more in ({}, {}, {"duration": 30}))
    assert 120 <= first.options.duration == again.options.duration <= 240
    assert not services.resolver.warnings(first)
    assert "cannot fit in 30 s" in services.resolver.warnings(short)[0]


def test_a_repaint_changes_its_span_and_nothing_else(services, tmp_path):
    source = tone(60)
    result = read_lossless(
        render(services, "repaint", source=write_song(tmp_path, source), start=21.5, end=27, tags="").path
    )
    assert (result.rate, result.samples.shape) == (source.rate, source.samples.shape)
    for kept in [(0, 21.5), (27, 60)]:
        assert np.array_equal(cut(result, *kept).samples, cut(source, *kept).samples)
    assert (cut(result, 21.6, 26.9).samples != cut(source, 21.6, 26.9).samples).mean() > 0.99
    assert power_db(cut(result, 21.5, 27)) == pytest.approx(power_db(source), abs=1)
    for join_s in (21.5, 27):
        assert largest_step(result, join_s) < 1.5 * np.abs(np.diff(source.samples)).max()


def test_ten_repaints_leave_the_verses_as_they_were(services):
    takes = [render(services, "music", tags="folk", lyrics="Row me", duration=4)]
    for _ in range(10):
        takes.append(render(services, "repaint", source=takes[-1].id, start=1.5, end=2.5))
    first, last = read_lossless(takes[0].path), read_lossless(takes[-1].path)
    for kept in [(0, 1.5), (2.5, 4)]:
        assert np.array_equal(cut(first, *kept).samples, cut(last, *kept).samples)
    assert [take.parent for take in takes] == [None, *(take.id for take in takes[:-1])]
    assert (takes[-1].path.suffix, takes[-1].recipe["options"]["lyrics"]) == (".flac", "Row me")


def test_extending_an_upload_takes_its_length_from_the_source(services, tmp_path):
    source = tone(73.4, 48_000)
    result = read_lossless(render(services, "extend", source=write_song(tmp_path, source), after=20, steps=1).path)
    assert (result.rate, result.seconds) == (48_000, 93.4)
    assert np.array_equal(cut(result, 0, 73.4 - CROSSFADE_S).samples, cut(source, 0, 73.4 - CROSSFADE_S).samples)
    assert power_db(cut(result, 73.4, 93.4)) == pytest.approx(power_db(source), abs=1)


@pytest.mark.parametrize(
    ("rate", "channels", "subtype"), [(8000, 1, "PCM_16"), (22_050, 2, "FLOAT"), (96_000, 1, "PCM_24")]
)
@pytest.mark.parametrize(("before", "after"), [(0.7, 0), (0.31, 1.27), (0.01, 0.1)])
def test_an_extension_keeps_the_sources_samples_rate_and_channels(
    services, tmp_path, rate, channels, subtype, before, after
):
    file = write_song(tmp_path, Audio(tone(1.3, rate, channels).samples * np.float32(0.777), rate), subtype)
    source = read_lossless(tmp_path / "song.wav")
    result = read_lossless(render(services, "extend", source=file, before=before, after=after).path)
    length, added, fade = source.samples.shape[1], round(before * rate), round(CROSSFADE_S * rate)
    assert (result.rate, result.samples.shape) == (rate, (channels, added + length + round(after * rate)))
    end = length - fade if after else length
    assert np.array_equal(result.samples[:, added + fade : added + end], source.samples[:, fade:end])


@pytest.mark.parametrize(
    ("given", "before", "after"),
    [
        ({"before": "10"}, 10, 0),
        ({"before": "0"}, 0, 30),
        ({"after": 5}, 0, 5),
        ({"before": 10, "after": 30}, 10, 30),
        ({}, 0, 30),
    ],
)
def test_an_extension_adds_only_what_was_asked_for(services, tmp_path, given, before, after):
    resolved = resolve(services, "extend", {"source": write_song(tmp_path, tone(2)), "lyrics": VERSE} | given)
    assert (resolved.recipe["options"]["before"], resolved.recipe["options"]["after"]) == (before, after)
    assert resolved.options.expected_s() == before + 2 + after


def test_a_repaint_needs_a_span_and_one_end_reaches_to_the_sources_other(services, tmp_path):
    song = {"source": write_song(tmp_path, tone(40, 8000)), "lyrics": VERSE}
    with pytest.raises(InputError, match="needs the span"):
        resolve(services, "repaint", song)
    for given, span in [({"start": 10}, (10, 40)), ({"start": 35}, (35, 40)), ({"end": 5}, (0, 5))]:
        kept = resolve(services, "repaint", song | given).recipe["options"]
        assert (kept["start"], kept["end"]) == span


@pytest.mark.parametrize(
    ("task", "options"), [("repaint", {"end": 1}), ("extend", {}), ("audio2audio", {}), ("edit", {})]
)
def test_outside_audio_becomes_an_instrumental_only_when_that_is_asked_for(services, tmp_path, task, options):
    file = write_song(tmp_path, tone(1.1))
    for source in (file, import_audio(services.takes, tmp_path / "song.wav", "Demo.wav").id):
        with pytest.raises(InputError, match=r"lyrics are not known.*\[instrumental\]"):
            resolve(services, task, {"source": source} | options)
    for lyrics in ("", "[instrumental]", "Row me"):
        assert resolve(services, task, {"source": file, "lyrics": lyrics} | options).options.lyrics == lyrics
    assert resolve(services, task, {"source": file} | options, raw=True).options.lyrics == ""


@pytest.mark.parametrize(("task", "options"), [("audio2audio", {"strength": 0.7}), ("edit", {"target_tags": "jazz"})])
def test_a_loud_source_gives_a_take_as_loud_that_does_not_clip(services, tmp_path, task, options):
    beat = np.where(np.arange(144_000) % 24_000 < 4000, 1, 0.45).astype(np.float32)  # about -8 LUFS, a loud master
    source = Audio(tone(3, 48_000, level=10 ** (-0.1 / 20)).samples * beat, 48_000)
    result = read_lossless(render(services, task, source=write_song(tmp_path, source), **options).path)
    assert (result.rate, result.seconds) == (48_000, 3)
    assert peak(result) <= peak(source) + 2**-15
    assert loudness(result) == pytest.approx(loudness(source), abs=1)


def test_an_extension_after_a_fade_out_is_as_loud_as_the_song(services, tmp_path):
    body = tone(24, 8000)
    source = Audio(body.samples * np.clip(np.linspace(2, 0, 24 * 8000, dtype=np.float32), 0, 1) ** 2, 8000)
    result = read_lossless(render(services, "extend", source=write_song(tmp_path, source), after=3, steps=1).path)
    assert power_db(cut(result, 24, 27)) == pytest.approx(power_db(body), abs=1.5)


def test_another_sample_rate_does_not_clip_a_loud_source(services, tmp_path):
    source = Audio(0.98 * np.sign(tone(1).samples), 44_100)
    take = render(services, "repaint", source=write_song(tmp_path, source), start=0.2, end=0.5, sample_rate=48_000)
    assert peak(read_lossless(take.path)) < 1


def test_a_span_in_silence_takes_the_songs_level(services, tmp_path):
    source = Audio(np.pad(tone(2, 8000).samples, ((0, 0), (25 * 8000, 0))), 8000)
    result = read_lossless(render(services, "repaint", source=write_song(tmp_path, source), start=1, end=3).path)
    assert power_db(cut(result, 1, 3)) == pytest.approx(power_db(source), abs=1)


def test_a_fixed_seed_repeats_and_switching_loras_leaves_no_trace(services):
    def song(**options):
        return read_lossless(render(services, "music", duration=15, **options).path).samples.tobytes()

    first, second, third = (song(seed=seed) for seed in (7, 8, 7))
    assert first == third != second
    takes = [song(seed=7, lora=lora) for lora in (None, "example/lora", "example/other", "example/lora", "none")]
    assert takes[0] == takes[4] == first
    assert takes[1] == takes[3]
    assert len(set(takes)) == 3


def test_a_retake_borrows_its_takes_options_and_seed(services, tmp_path):
    song = render(services, "music", tags="jazz", duration=1, scheduler="heun", lora="example/lora")
    same, varied = (render(services, "retake", source=str(song.path), variance=variance) for variance in (0, 0.5))
    assert same.parent == song.id
    assert read_lossless(same.path).samples.tobytes() == read_lossless(song.path).samples.tobytes()
    assert read_lossless(varied.path).samples.tobytes() != read_lossless(song.path).samples.tobytes()
    again = render(services, "retake", source=varied.id, variance=0)
    assert read_lossless(again.path).samples.tobytes() == read_lossless(varied.path).samples.tobytes()
    assert varied.recipe["options"]["source"] is None  # so its recipe works where the take is absent
    with pytest.raises(InputError, match="use audio2audio"):
        render(services, "retake", source=write_song(tmp_path, tone(1)))


def test_an_exported_take_lends_what_it_sings(services, tmp_path):
    draft = render(services, "music", tags="folk", lyrics=VERSE * 4, draft=True, duration=6)
    edited = render(services, "edit", source=str(draft.export(tmp_path / "draft.mp3")), target_tags="jazz")
    options = resolve(services, "repaint", {"source": edited.id, "end": 2}).options
    assert (options.tags, options.lyrics) == ("jazz", "[verse]\nSalt on the doorstep, wind in the pines")


def test_an_imported_file_is_a_parent_like_any_take(services, tmp_path):
    write_song(tmp_path, tone(1))
    demo = import_audio(services.takes, tmp_path / "song.wav", "My demo.wav")
    assert (demo.title, demo.seed) == ("My demo.wav", None)
    assert render(services, "audio2audio", source=demo.id, lyrics="[instrumental]").parent == demo.id
    with pytest.raises(InputError):
        services.resolver.resolve(Recipe("repaint", None, {"source": str(tmp_path / "song.wav")}, folder=None))
