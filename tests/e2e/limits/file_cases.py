"""The limits on files and texts, by the command line and from Python. The page calls the same readers."""

import io
import json
import pickle
import wave
import zipfile
import zlib
from shutil import copytree
from unittest.mock import patch

import numpy as np
import pytest
import soundfile
from PIL import Image

from studio import Studio
from studio.audio.decoding import read_audio
from studio.audio.pictures import read_picture
from studio.core.recipe import Recipe
from studio.core.text_files import read_text_file
from studio.documents import conversion
from studio.documents.loading import parse_manuscript, read_manuscript
from studio.documents.manuscript import TextBlock
from studio.families.gpt_sovits.pickles import read_structure
from studio.library.narration_records import NarrationOptions
from studio.library.recipe_files import read_recipe
from studio.library.voices import VoiceLibrary
from studio.narration.script import build_script
from studio.speech.options import SpeechOptions
from studio.text.pronunciations import Pronunciations
from tests.e2e.limits.support import FAR, add_bomb, command, command_refuses, hollow, refused, shared_services
from tests.support.books import write_docx, write_pdf
from tests.support.helpers import ROOT
from tests.support.narration import write_epub

MAX_LORA_HEADER = 10**8  # safetensors' own
CUE = "1\n00:00:01,000 --> 00:00:02,000\n"


def words(length):
    return ("The tide turned at dawn, and the boats went out. " * (length // 49 + 1))[:length]


def wav_header(rate, data_bytes, channels=1):
    with wave.open(header := io.BytesIO(), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
    sizes = [size.to_bytes(4, "little") for size in (min(data_bytes + 36, 2**32 - 1), data_bytes)]
    return b"RIFF" + sizes[0] + header.getvalue()[8:40] + sizes[1]


def case_audio_length(folder):
    soundfile.write(under := folder / "a.wav", np.tile([0.3, -0.3], 4000 * 600), 4000)
    assert read_audio(under).audio.seconds == 1200
    with refused("20 minutes"):  # at this rate, the 20 minutes before the limit would not fit under the cap either
        read_audio(hollow(folder / "dense.wav", wav_header(192_000, FAR - 44, channels=2)))
    over = hollow(folder / "b.wav", wav_header(8000, FAR - 44))
    command_refuses("20 minutes", "voices", "add", "Ada", over)
    command_refuses("20 minutes", "extend", "--source", over, "--after", 5)
    with refused("20 minutes"), Studio() as studio:
        studio.render({"task": "speak", "model": "omnivoice", "options": {"text": "Hi.", "ref_audio": str(over)}})


def case_audio_whose_header_has_no_true_length(folder):
    (short := folder / "a.wav").write_bytes(wav_header(8000, 2**32 - 1) + b"\0\x20\0\xe0" * 4000)
    assert read_audio(short).audio.seconds == 1
    with refused("20 minutes"):
        read_audio(hollow(folder / "b.wav", wav_header(8000, 2**32 - 1)))


def case_audio_rate(folder):
    soundfile.write(under := folder / "a.wav", np.tile([0.3, -0.3], 96_000), 192_000)
    assert read_audio(under).audio.rate == 192_000
    with refused("resample it"):
        read_audio(hollow(folder / "b.wav", wav_header(50_000_000, FAR - 44)))


def case_text_files(folder):
    (under := folder / "a.json").write_text(json.dumps({"task": "speak"}).ljust(1_000_000))
    assert (len(read_text_file(under).text), read_recipe(under).task) == (1_000_000, "speak")
    over = hollow(folder / "b.json")
    for arguments in (["render"], ["text", "--file"], ["speak", "--text-file"], ["music", "--lyrics-file"]):
        command_refuses("limit of 1 MB", *arguments, over)
    with refused("limit of 1 MB"), Studio() as studio:
        studio.render(over)


def case_text_options(folder):
    for task, name, limit in [("speak", "text", 20_000), ("music", "lyrics", 10_000), ("music", "tags", 5000)]:
        assert (
            len(shared_services().resolver.resolve(Recipe(task, None, {name: words(limit)})).recipe["options"][name])
            >= limit - 1
        )
        command_refuses(f"{limit:,} characters", task, f"--{name}", words(1_000_000))
        with refused(f"{limit:,} characters"), Studio() as studio:
            studio.render({"task": task, "options": {name: words(200_000_000)}})


def case_song_length(folder):
    recipe = Recipe("music", "ace-step-1.5", {"tags": "folk", "duration": 600})
    assert shared_services().resolver.resolve(recipe).options.duration == 600
    command_refuses("to 600", "music", "--model", "ace-step-1.5", "--duration", 10**9)


def case_export_tags(folder):
    for flag in ("--title", "--artist"):
        command_refuses("characters", "music", flag, words(1_000_000), "-o", folder / "song.mp3")


def case_picture_size(folder):
    Image.new("1", (8000, 8000)).save(under := folder / "a.png")
    assert read_picture(under).width == 1600
    Image.new("1", (30_000, 30_000)).save(over := folder / "b.png")
    for picture, limit in [(over, "70 megapixels"), (hollow(folder / "c.png"), "30 MB")]:
        command_refuses(limit, "music", "--picture", picture, "-o", folder / "song.mp3")


def case_preview(folder):
    assert command("text", "--language", "en", words(200).ljust(200_000)) == (0, "")
    command_refuses("200,000 characters", "text", words(100_000_000))


def case_manuscript(folder):
    (under := folder / "a.txt").write_text("潮水在黎明时转向了。" * 500_000, encoding="utf-8")
    assert under.stat().st_size == 15_000_000
    assert len(read_manuscript(under).blocks[0].text) == 5_000_000
    command_refuses("limit of 15 MB", "narrate", hollow(folder / "b.txt"))
    with refused("5,000,000 characters"):
        parse_manuscript(words(200_000_000))


def case_cue_and_pause(folder):
    assert len(parse_manuscript(CUE + "a" * 20_000).blocks[0].text) == 20_000
    with refused("20,000 characters"):
        parse_manuscript(CUE + "<a " * 1_600_000)
    assert parse_manuscript("23:59:59,000 --> 24:00:00,000\nHi.").blocks[0].timing.end_s == 24 * 3600
    with refused("24 hours"):
        parse_manuscript("00:00:01,000 --> 99:00:00,000\nHi.")
    options = {"": SpeechOptions(text="Hi.")}
    assert build_script({"": TextBlock("Hi. [pause 600s]")}, options, "").ending_s == 600
    with refused("600 s"):
        build_script({"": TextBlock("Hi. [pause 999999s]")}, options, "")
    assert SpeechOptions.parse({"text": "Hi. [pause 300s] " * 2}).reading().marked_pauses_s == 600
    with refused("600 s"):
        SpeechOptions.parse({"text": "Hi. [pause 600s] " * 1000})


def case_pronunciations(folder):
    listing = "".join(f"w{number} = s{number}\n" for number in range(5000))
    assert Pronunciations(NarrationOptions.parse({"pronunciations": listing}).pronunciations).apply("w4999") == "s4999"
    with refused("5,000 pronunciations"):
        Pronunciations("".join(f"w{number} = s\n" for number in range(1_000_000)))
    assert NarrationOptions.parse({"pronunciations": "#" * 500_000})
    with refused("500,000 characters"):
        NarrationOptions.parse({"pronunciations": words(200_000_000)})


def case_epub_expansion(folder):
    under = write_epub(folder / "a.epub", {"a": f"<!--{' ' * 49_990_000}--><p>Words.</p>"}, {})
    assert [block.text for block in read_manuscript(under).blocks] == ["Words."]
    with pytest.warns(UserWarning, match="Duplicate"):  # the later member of a name is the one that is read
        bombs = [add_bomb(write_epub(folder / f"{size}.epub", {"a": ""}, {}), "book/a", size) for size in (FAR, 99)]
    command_refuses("limit of 50 MB", "narrate", bombs[0])
    command_refuses("damaged", "narrate", bombs[1])


def case_epub_that_grows_in_other_ways(folder):
    with refused("2,000,000 tags"):
        read_manuscript(write_epub(folder / "a.epub", {"a": "<b>" * 16_000_000}, {}))
    entities = f'<!DOCTYPE a [<!ENTITY a "{"a" * 100_000}">]><a>{"&a;" * 100_000}</a>'
    assert read_manuscript(write_epub(folder / "b.epub", {"a": "Hi."}, {}, extra={"META-INF/container.xml": entities}))
    with zipfile.ZipFile(write_epub(folder / "c.epub", {}, {}), "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("META-INF/encryption.xml", "<a/>")
    with refused("not an EPUB"):
        read_manuscript(folder / "c.epub")


def case_converted_documents(folder):
    for name in ("a.pdf", "a.docx"):
        command_refuses("limit of 200 MB", "narrate", hollow(folder / name))
    with refused("2,000,000 tags"):
        read_manuscript(write_docx(folder / "b.docx", [("Normal", "<w:r/>" * 2_000_000)]))
    with refused("2,000,000 tags"):
        parse_manuscript("<b>" * 2_000_001, "a.html")
    drawing = zlib.compress(zlib.compress(b"0 0 9 9 re f\n" * 5_000_000)).decode("latin-1")
    bomb = write_pdf(folder / "b.pdf", [drawing], filters="/Filter [/FlateDecode /FlateDecode]")
    with patch.object(conversion, "MAX_MEMORY_BYTES", 200_000_000), refused("limit of 200 MB of memory"):
        read_manuscript(bomb)
    with patch.object(conversion, "MAX_PROCESSOR_S", 0.1), refused("limit of 0.1 s"):
        read_manuscript(bomb)


def case_lora_header(folder):
    over = hollow(folder / "a.safetensors", (FAR - 8).to_bytes(8, "little") + b"{")
    command_refuses("as a LoRA", "music", "--tags", "folk", "--lora", over)
    layer, entry = "transformer_blocks.0.attn.to_q", {"dtype": "F16"}
    header = {
        f"{layer}.lora_A.weight": entry | {"shape": [1, 2560], "data_offsets": [0, 5120]},
        f"{layer}.lora_B.weight": entry | {"shape": [2560, 1], "data_offsets": [5120, 10_240]},
    }
    padded = json.dumps(header).encode().ljust(MAX_LORA_HEADER)
    content = len(padded).to_bytes(8, "little") + padded + bytes(10_240)
    (under := folder / "b.safetensors").write_bytes(content)
    assert shared_services().resolver.resolve(Recipe("music", None, {"lora": str(under)})).options.lora == str(under)


def case_checkpoint_expansion(folder):
    for name in ("a.pth", "b.pth"):
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr("a/data.pkl", pickle.dumps({"weight": {}}))
    assert read_structure(add_bomb(folder / "a.pth", "a/data/0", 2_999_999_000)) == {"weight": {}}
    over = add_bomb(folder / "b.pth", "a/data/0", 1000 * FAR)
    soundfile.write(clip := folder / "a.wav", np.tile([0.3, -0.3], 40_000), 16_000)
    options = {"text": "Hi.", "ref_audio": str(clip), "ref_text": "Hello.", "sovits_weights": str(over)}
    with refused("limit of 3.0 GB"):
        shared_services().resolver.resolve(Recipe("speak", "gpt-sovits", options), raw=True)


def case_voice_details(folder):
    voices = VoiceLibrary(copytree(ROOT / "tests/fixtures/library-1/library", folder / "library"))
    voice = voices.save(voices.list_saved()[0], "a" * 60, "a" * 5000, "", False)
    assert (len(voice.name), len(voice.transcript)) == (60, 5000)
    with refused("60 characters"):
        voices.save(voice, words(5_000_000), "", "", False)
    with refused("5,000 characters"):
        voices.save(voice, "Ada", words(200_000_000), "", False)
