"""These tests use ACE-Step 1.5 from the command line, as a user would."""

import json
import re

import pytest
import soundfile

from studio.cli.lyric_captions import check_captions
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from tests.families.ace_step_15.helpers import MODEL, PACK
from tests.support.helpers import is_one_sentence, results, tone, tonewright

pytestmark = pytest.mark.pack


def test_cover_needs_no_model_and_writes_the_times_of_its_lyrics(pack_root, home, tmp_path, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(pack_root(PACK)))
    soundfile.write(source := tmp_path / "song.wav", tone(6).samples.T, 44_100)
    song = ["--source", source, "--lyrics", "First line\nSecond line", "--key", "f#m", "--reference", source]
    files = ["-o", tmp_path / "cover.flac", "--captions", tmp_path / "cover.lrc"]
    (take,) = results(tonewright("cover", *song, *files, "--engine", "torch", "--precision", "fp32", "--json"))
    assert take["seconds"] == 6
    assert re.findall(r"\[\d\d:\d\d\.\d\d\](.+)", (tmp_path / "cover.lrc").read_text()) == ["First line", "Second line"]
    record = json.loads((home / "library" / "takes" / f"{take['id']}.json").read_bytes())
    assert (record["recipe"]["model"], record["recipe"]["options"]["key"]) == ("ace-step-1.5", "F# minor")
    assert [line["text"] for line in record["lyric_lines"]] == ["First line", "Second line"]


@pytest.mark.parametrize(
    ("model", "lyrics", "name", "cause"),
    [
        ("ace-step", "La la", "song.srt", r"use --model ace-step-1\.5"),
        (MODEL, "[Instrumental]", "song.srt", "no words to time"),
        (MODEL, "La la", "song.txt", r"end it in \.lrc, \.srt or \.vtt"),
        (MODEL, "La la", "words.lrc", r"words\.lrc"),
    ],
)
def test_captions_that_a_take_will_not_have_are_refused_before_any_wait(
    bare_services, tmp_path, model, lyrics, name, cause
):
    (tmp_path / "words.lrc").write_text("La la")
    resolved = bare_services.resolver.resolve(Recipe("music", model, {"lyrics": lyrics}))
    with pytest.raises(InputError, match=cause) as refusal:
        check_captions(tmp_path / name, resolved, None, [tmp_path / "words.lrc"])
    assert is_one_sentence(refusal.value)
