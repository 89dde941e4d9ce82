"""Jumbled input to every parser that we wrote: it is read with no word lost, or refused in a sentence."""

import io
import json
import os
import random
import zipfile
from contextlib import contextmanager

import pytest
import regex

from studio.catalog.cards import all_cards
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.documents.captions import Caption, format_captions
from studio.documents.loading import assign_speakers, parse_manuscript, read_manuscript
from studio.families.ace_step.lyrics.spelling import normalise
from studio.families.ace_step.song_options import Language, tidy_lyrics
from studio.families.ace_step.tokens import lines_with_languages
from studio.jobs.model_choice import choose_card
from studio.library.recipe_files import read_recipe
from studio.music import lyric_timing as timing
from studio.server.protocol import parse_request
from studio.server.socket_messages import CLIENT_MESSAGE, UserMessage
from studio.text.passages import Markup, PassageRules
from studio.text.pauses import split_at_pauses
from studio.text.pronunciations import Pronunciations
from studio.text.reading import PassageSplitter, prepare_speech
from studio.text.vocabulary import load_table
from tests.support.narration import write_epub
from tests.text.samples import TEXTS

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 20))
WORDS = ["walrus", "pebble", "saffron", "thimble", "quokka", "juniper"]
ODD = [*"\0\t\r\n\f\x1b\x85\xa0\xad\u200d\u202e\u2029\ufeff\u0301\U000f0000٣५３²½Ⅷİßǅ🎉好のー한ก", "\n\n", "\ud83c"]
FIGURES = ["0", "00", "1", "2", "12", "31", "1999", "1,000", "1.000", "1 000", "0.5", "9" * 17, "9" * 400]
SIGNS = [*"!\"#$%&'()*+,-./:;=?@[\\]^_`{|}~€£¥°×–—…第年月日点分万", " ", " ", ". ", ", "]
PROSE = regex.findall(r"\w+|\W", " ".join(TEXTS))
TAGS = ["<", ">", "<p>", "</p>", "<b>", "</i>", "<br/>", "<h1>", "<li>", "<td>", "<pre>", "<![", "<?", "&", "&#", ";"]
TAGS += [
    "<!--",
    "<title>",
    "<script>",
    '<p a=""">',
    "&#99999999999;",
    f'<ol start="{"9" * 5000}"><li>',
    '<ol start="²">',
]
MARKDOWN = [
    "# ",
    "> ",
    "- ",
    "1. ",
    "**",
    "---",
    "```\n",
    "| ",
    "Chapter 1",
    "Ann: ",
    "[Ben] ",
    "[pause 1s]",
    "[pause ",
]
CUES = ["\n\n2\n00:00:03,000 --> 00:00:04,000\n", "\n\n00:05.000 --> 00:06.000\n", "-->", "<v Ann>", "<i>", "\\N", "- "]
VALUES = [None, True, -1, 0, 1, 0.5, 1e308, 10**400, float("nan"), "", " ", "a", "\0", "\ud83c", "~x/a", "a" * 5000]
VALUES += [[], {}, [[]], ["a"], [None], [{}], {"a": 1}, [{"text": "a"}], [1, 2], "1", "en", "none"]


@pytest.fixture
def chance(request):
    return random.Random(request.node.name)


def jumble(chance, *kinds):
    """Marks of those kinds, with our words among them."""
    parts = [chance.choice(chance.choice(kinds)) for _ in range(chance.choice([3, 10, 40]))]
    for word in WORDS:
        parts.insert(chance.randint(0, len(parts)), f" {word} ")
    return "".join(parts)


def lost(text):
    return [word for word in WORDS if word not in text.lower()]


def damaged(chance, content):
    content = bytearray(content)
    for _ in range(chance.choice([1, 3, 10])):
        start = chance.randrange(len(content))
        content[start : start + chance.choice([1, 1, 1, 4, 0])] = chance.choice([chance.randbytes(1), b"\xff", b"\0"])
    return bytes(content)


@contextmanager
def read_or_refused(given):
    try:
        yield
    except InputError as error:
        sentence = str(error)
    except Exception as error:
        error.add_note(ascii(given)[:2000])
        raise
    else:
        return
    assert regex.fullmatch(r"[^\n]{20,1000}[.?]", sentence), ascii(given)


@pytest.mark.parametrize("language", [None, *load_table("signs")])
def test_speech_text(chance, language):
    for _ in range(ROUNDS // 4):
        text = jumble(chance, ODD, FIGURES, FIGURES, SIGNS, SIGNS, PROSE, PROSE)
        reader = PassageRules(chance.choice([3, 15]), markup=chance.choice([Markup.NONE, ~Markup.NONE]))
        with read_or_refused(text):
            reading = prepare_speech(text, language, reader)
            spoken = " ".join(passage.spoken for passage in reading.passages)
            assert not lost(" ".join([spoken, *reading.warnings]))
            assert "".join(passage.written for passage in reading.passages) == text


def test_deltas(chance):
    for _ in range(ROUNDS):
        text, size = jumble(chance, ODD, FIGURES, SIGNS, PROSE, MARKDOWN), chance.choice([1, 2, 7])
        whole, by_delta = PassageSplitter("en", PassageRules()), PassageSplitter("en", PassageRules())
        passages = [one for start in range(0, len(text), size) for one in by_delta.feed(text[start : start + size])]
        assert passages + by_delta.flush() == whole.feed(text) + whole.flush(), ascii(text)


@pytest.mark.parametrize("language", Language.__args__)
def test_lyrics(chance, language):
    for _ in range(ROUNDS // 10):
        text = jumble(chance, ODD[:-1], FIGURES, FIGURES, SIGNS, PROSE, ["[verse]", "\n", "9" * 4400])
        with read_or_refused(text):
            lyrics = tidy_lyrics(text)
            assert timing.MIN_S <= timing.comfortable_duration_s(lyrics, 240) <= 240
            assert lyrics.startswith(timing.opening_lines(lyrics, 5))
            assert not lost(" ".join(normalise(*line) for line in lines_with_languages(lyrics, language)))


def test_pronunciations(chance):
    for _ in range(ROUNDS):
        entries = ["".join(chance.choices(ODD + SIGNS + PROSE[:40], k=3)) for _ in range(4)]
        listing = "{}x = {}x\n{}y\t{}y".format(*entries)
        with read_or_refused(listing):
            assert not lost(Pronunciations(listing).apply(jumble(chance, entries, ["x", "y", " "])))


@pytest.mark.parametrize(
    ("name", "start", "kinds"),
    [
        ("a.txt", "", (ODD, SIGNS, MARKDOWN, TAGS)),
        ("a.md", "", (ODD, MARKDOWN, ["<", "&", "&#", "<title>", "<script>", "<p>"])),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\n", (ODD, SIGNS, CUES, FIGURES)),
        ("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n", (ODD, SIGNS, CUES, FIGURES)),
    ],
    ids=["plain", "markdown", "srt", "vtt"],
)
def test_manuscripts(chance, name, start, kinds):
    for _ in range(3 * ROUNDS):
        text = start + jumble(chance, *kinds)
        with read_or_refused(text):
            read, read_as = parse_manuscript(text, name), chance.choice(["auto", "script"])
            blocks = assign_speakers(read, read_as, ["Ann"]).blocks
            said = [stretch for block in blocks for _, stretch, _ in split_at_pauses(block.text)]
            names = regex.findall(r"(?m)^.{0,80}:", text.replace("\\N", "\n"))  # a speaker may have nothing to say
            assert not lost(" ".join([*said, *names * (read_as == "script"), *(block.speaker for block in blocks)]))
            assert not regex.search(r"\p{Cs}", " ".join(said))


def test_epub_pages(chance, tmp_path):
    for _ in range(ROUNDS):
        page = jumble(chance, ODD[:-1], [tag for tag in TAGS if tag not in (">", "<")], ["< ", "x > y", "<1"])
        with read_or_refused(page):
            blocks = read_manuscript(write_epub(tmp_path / "a.epub", {"a": page}, {})).blocks
            assert not lost(" ".join(block.text for block in blocks))


@pytest.mark.parametrize("version", [2, 3])
def test_damaged_epubs(chance, tmp_path, version):
    path = write_epub(tmp_path / "a.epub", {"a": "<p>One.</p>", "b": "<p>Two.</p>"}, {"a": "A", "b": "B"}, version)
    whole = path.read_bytes()
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for number in range(2 * ROUNDS):
        path.write_bytes(damaged(chance, whole))
        if number % 2:  # inside, where no checksum tells
            victim = chance.choice(list(members))
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in members.items():
                    archive.writestr(name, damaged(chance, content) if name == victim else content)
        with read_or_refused(number):
            assert read_manuscript(path).title


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_captions_stay_one_cue_each(chance, suffix):
    for _ in range(ROUNDS):
        text, speaker = (jumble(chance, ODD[1:-1], CUES, SIGNS, ["\n\nNOTE ", "--->"]) for _ in range(2))
        written = format_captions([Caption(text, 1, 9, speaker)], suffix)
        cues = written.removeprefix("WEBVTT\n\n").strip().split("\n\n")
        assert all(cue.count("-->") == 1 and "\r" not in cue for cue in cues), ascii(written)
        assert not lost(written)


def test_recipes(chance, services, tmp_path):
    tasks = [(card, task) for card in all_cards().values() for task in card.tasks]
    for _ in range(5 * ROUNDS):
        card, task = chance.choice(tasks)
        declared = card.options(task).model_fields
        options = {"text": "Hello."} if "text" in declared else {}
        options |= {
            name: chance.choice(VALUES) for name in chance.choices([*declared, "\ud83c"], k=chance.randint(1, 2))
        }
        recipe = chance.choice(
            [{"task": task, "model": card.id, "options": options}] * 3 + [options | {"infer_step": 1}]
        )
        (path := tmp_path / "a.json").write_text(json.dumps(recipe))
        with read_or_refused(recipe):
            assert services.resolver.resolve(read_recipe(path)).options.title() is not None
    for _ in range(ROUNDS):
        path.write_bytes(content := damaged(chance, json.dumps(Recipe("speak", "piper").as_dict()).encode()))
        with read_or_refused(content):
            assert choose_card(read_recipe(path), services.paths.models).id == "piper"


def test_socket_messages(chance):
    kinds = ["start", "text", "user", "end", *VALUES]
    fields = ["model", "voice", "options", "rate", "keep", "text", "audio", "\ud83c"]
    for _ in range(5 * ROUNDS):
        message = {name: chance.choice([*VALUES, "AAAA" * 999]) for name in chance.sample(fields, chance.randint(0, 2))}
        content = json.dumps(message | {"type": chance.choice(chance.choice([kinds[:4], kinds]))}).encode()
        content = chance.choice([content, content, damaged(chance, content), b"[" * 5000]).decode(errors="replace")
        with read_or_refused(content):
            read = parse_request(CLIENT_MESSAGE, content)
            assert not isinstance(read, UserMessage) or read.decode_audio().seconds >= 0.1
