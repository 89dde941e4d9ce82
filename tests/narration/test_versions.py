"""These tests cover a narration's versions, fixes, voices and files, with a fake runner in place of a model."""

import hashlib
import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.audio.encoding import encode
from studio.audio.excerpts import ExcerptCutter
from studio.audio.long_files import ChapterMarker
from studio.catalog.cards import all_cards, card_named
from studio.core.errors import InputError, StudioError
from studio.documents.loading import parse_manuscript
from studio.hardware.planner import PlanPreference
from studio.library.narration_records import NarrationOptions, SpokenPassage, blocks_by_key
from studio.narration.fixes import add_fix, apply_fixes, list_fixes, remove_fixes
from studio.narration.job import name_audio
from tests.library.faults.support import contents
from tests.support.helpers import is_one_sentence, tone
from tests.support.narration import SHORT_BOOK, babble, fix, narrate, narration_of, tags_of, words_of

STORY = "It is late. We wait by the pier. It is late.\n\nThe last boat has gone without us.\n\nThe end is near."
OTHER_STORY = "A fox crossed the frozen field.\n\nNobody in the village saw it."
SCRIPT = "Ann: Is it late?\nBen: It is very late.\nAnn: Then we run to the pier."


def latest_result(services):
    return services.narrations.result(services.narrations.version_ids()[0])


def add_voice(services, name, pitch):
    memo = babble(4, pitch=pitch)
    draft = services.voices.create_draft(memo, ExcerptCutter(memo, "memo").cut_best(), "memo", [])
    return services.voices.save(draft, name, f"This is the private memo of {name}.", "", True)


def rename(services, voice, name):
    return services.voices.save(services.voices.get(voice.id), name, voice.transcript, "", True)


def test_another_story_in_the_same_file_is_another_narration(narrate_file):
    first = narrate_file(STORY)
    sound, second = Path(first["path"]).read_bytes(), narrate_file(OTHER_STORY)
    assert (Path(first["path"]).read_bytes(), second["version"]) == (sound, 1)
    assert first["id"] != second["id"]
    assert [narrate_file(STORY)[fact] for fact in ("id", "path", "rendered")] == [first["id"], first["path"], 0]


def save_request(services, text, name=""):
    """Save a request as a version, with no sound."""
    return services.narrations.add(
        services.narration_service.next_version(parse_manuscript(text, name), NarrationOptions(proof=False), name)
    )


def test_a_short_text_is_no_version_of_a_book_that_has_its_words(services):
    paragraphs = [" ".join(f"word{number}x{place}" for place in range(30)) for number in range(200)]
    book, request = save_request(services, "\n\n".join(paragraphs)), services.narration_service.next_version
    for text in (paragraphs[0], *(f"{one[:40]} and other words entirely" for one in paragraphs[:20])):
        assert request(parse_manuscript(text), NarrationOptions()).id != book.id
    assert save_request(services, "\n\n".join(paragraphs[20:])).id == book.id


def test_a_text_that_grows_stays_one_narration_unless_it_was_only_a_phrase(services):
    phrase, story = save_request(services, "It is late."), save_request(services, STORY)
    assert phrase.id != story.id == save_request(services, f"{STORY}\n\n{OTHER_STORY}\n\n{SHORT_BOOK}").id


def test_episodes_with_the_same_opening_are_narrations_of_their_own(services):
    first = save_request(services, f"{STORY}\n\nToday we talk about herring.", "one.txt")
    assert save_request(services, f"{STORY}\n\nOur guest has rowed to Norway.", "two.txt").id != first.id
    assert save_request(services, f"{STORY}\n\nOur guest has swum to France.", "one.txt").id == first.id


def test_another_narration_takes_a_fix_with_its_paragraph_but_not_with_a_sentence_alone(services):
    fix(services, narrate(services, STORY, "one.txt")[0], 1, "We wait on the beach.")
    assert save_request(services, f"We wait by the pier. {OTHER_STORY.replace(chr(10), ' ')}", "one.txt").fixes == ()
    assert [one.after for one in save_request(services, STORY.partition("\n")[0], "two.txt").fixes] == [
        "We wait on the beach."
    ]


def test_every_change_is_a_version_that_stays_until_it_is_removed(narrate_file, run):
    made = [narrate_file(STORY), narrate_file(STORY, "--loudness", "podcast"), narrate_file(STORY, "--seed", "1")]
    made.append(narrate_file(STORY.replace("near", "here"), name="renamed.txt"))
    assert all(Path(one["path"]).is_file() for one in made)
    assert [(one["id"], one["version"], one["rendered"]) for one in made] == [
        (made[0]["id"], version, rendered) for version, rendered in enumerate([5, 0, 5, 1], 1)
    ]
    assert narrate_file(STORY, "--loudness", "podcast", "--model", "piper")["path"] == made[1]["path"]
    assert run("narrations", "remove", short := made[0]["id"][:6], "--version", 1)[1] == [{"removed": [1]}]
    assert [(one["version"], one["settings"]) for one in run("narrations")[1]] == [
        (4, "Piper, audiobook, seed 0"),
        (3, "Piper, audiobook, seed 1"),
        (2, "Piper, podcast, seed 0"),
    ]
    assert run("narrations", "export", short, "--version", 3, "-o", "third.wav")[0] == 0
    assert json.loads(tags_of("third.wav")["comment"])["options"]["seed"] == 1
    assert run("narrations", "export", short, "-o", made[3]["path"])[0] == 2
    narrate_file(STORY.replace("near", "here"), name="renamed.txt")  # version 4 becomes the current one again
    assert run("narrations", "remove", short, "--earlier")[1] == [{"removed": [2, 3]}]
    assert [Path(one["path"]).is_file() for one in made] == [False, False, False, True]


def test_removing_earlier_versions_spares_one_that_was_reused(narrate_file, run):
    made = [narrate_file(STORY, "--loudness", loudness) for loudness in ("audiobook", "podcast", "broadcast")]
    assert narrate_file(STORY, "--loudness", "audiobook")["path"] == made[0]["path"]
    assert run("narrations", "remove", made[0]["id"], "--earlier")[1] == [{"removed": [2]}]
    assert [Path(one["path"]).is_file() for one in made] == [True, False, True]


def test_the_name_of_the_audio_does_not_depend_on_the_names_of_classes():
    """The name is stored, and a later run recognises an unchanged narration by it."""
    expected = hashlib.sha256(b"(['key'], [], [('One', 0, 2.5, 1)], {})").hexdigest()[:32]
    assert name_audio(["key"], [], [ChapterMarker("One", 0, 2.5, 1)], {}) == f"{expected}.flac"


def test_a_refused_second_narrate_changes_nothing(services, narrate_file, run):
    with services.narrations.lock(narrate_file(STORY)["id"]):
        before = contents(services.narrations.folder)
        status, _, errors = run("narrate", "episode.txt", "--seed", "5")
        assert (status, "being made" in errors, contents(services.narrations.folder)) == (1, True, before)


def test_an_interrupted_version_is_resumed_and_not_piled_up(services, runner, monkeypatch):
    def fail(batches, keep):
        raise StudioError("The worker died.")

    with monkeypatch.context() as patch:
        patch.setattr(runner, "speak", fail)
        for text, seed in [(STORY, 1), (STORY, 0), (STORY, 0), (f"{STORY} Truly.", 0)]:
            with pytest.raises(StudioError, match="died"):
                narrate(services, text, seed=seed)
    assert len(services.narrations.version_ids()) == 2
    assert (
        narrate(services, STORY, seed=1)[0].version_id
        == services.narrations.get(services.narrations.version_ids()[0]).id
    )
    assert [services.narrations.is_unfinished(one) for one in sorted(services.narrations.version_ids())] == [
        False,
        True,
    ]


def test_removing_a_version_leaves_its_passages_to_one_that_has_not_started(services):
    first, _ = narrate(services, STORY)
    waiting, narration_service = save_request(services, f"{STORY} Truly."), services.narration_service
    services.narrations.remove(first.version_id)
    assert narration_service.start(narration_service.plan_resume(waiting.version_id)).result().rendered == 1


def test_a_fix_is_rendered_alone_and_leaves_the_version_before_it(services, runner):
    first, _ = narrate(services, STORY)
    result = fix(services, fix(services, first, 2, "It is early."), 1, "We wait by the pier.")
    assert runner.said[4:] == [("It is early.", 0), ("We wait by the pier.", 6)]
    assert (words_of(result)[:3], services.narrations.is_playable(first.version_id)) == (
        ["It is late.", "We wait by the pier.", "It is early."],
        True,
    )
    assert words_of(fix(services, first, 4, "Goodbye."))[2::2] == ["It is early.", "Goodbye."]
    with pytest.raises(StudioError, match="just changed"):
        fix(services, first.model_copy(update={"audio": "another.flac"}), 0, "Hello.")


FIXED = "It is late. We wait by the pier. It is early."


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (STORY, {"model": "piper"}, FIXED),
        (STORY, {"model": "omnivoice", "loudness": "podcast"}, FIXED),
        (STORY.replace("near", "here"), {}, FIXED),
        ("\n\n".join(reversed(STORY.split("\n\n"))), {}, FIXED),
        (STORY.replace("We wait by", "Two of us sit on"), {}, FIXED.replace("We wait by", "Two of us sit on")),
        (STORY.replace(" by the", "\nby the"), {}, FIXED),
        (f"{OTHER_STORY}\n\n{STORY.partition(chr(10))[0]}\n\nIt ran on into the dark and silent wood.", {}, FIXED),
        (STORY.replace("It is late.\n", "It is late now.\n").replace("It is late.", "Hush."), {}, "It is late now."),
    ],
)
def test_a_fix_follows_its_paragraph(services, text, options, expected):
    fix(services, narrate(services, STORY)[0], 2, "It is early.")
    assert expected in " ".join(" ".join(words_of(narrate(services, text, **options)[0])).split())


def test_a_fix_stays_with_its_own_copy_of_a_paragraph_and_comes_back_with_it(services):
    text = "We sang the first verse.\n\nHeave away.\n\nThen we sang the second verse.\n\nHeave away.\n\nThat was all."
    fix(services, narrate(services, text)[0], 1, "Haul away.")
    assert words_of(narrate(services, f"Heave away.\n\n{text}")[0])[::2] == ["Heave away.", "Haul away.", "Heave away."]
    result, _ = narrate(services, text.replace("Heave away.\n\n", "", 1))
    assert "Haul away." not in words_of(result)
    assert [one.applies for one in list_fixes(services.narrations.get(result.version_id))] == [False]
    assert words_of(narrate(services, text)[0])[1::2] == ["Haul away.", "Heave away."]


@given(st.lists(st.tuples(st.integers(0, 9), st.lists(st.sampled_from(["Aa.", "Bb bb.", "C."]), max_size=3))))
def test_any_run_of_fixes_gives_the_words_asked_for_and_can_be_undone(changes):
    sentences = ["One.", "Two two.", "Three.", "Two two."]
    narration = narration_of(" ".join(sentences))
    ((key, block),) = (blocks := blocks_by_key(narration.manuscript)).items()
    text = block.text
    for number, words in changes:
        if not (found := list(re.finditer(r"\w[^.]*\.", text))) or " ".join(words) == found[number % len(found)][0]:
            continue
        old = found[number % len(found)]
        passage = SpokenPassage(
            written=old[0], spoken="", speaker="", start_s=0, end_s=0, block=key, offset=old.start()
        )
        narration, text = (
            add_fix(narration, passage, " ".join(words)),
            text[: old.start()] + " ".join(words) + text[old.end() :],
        )
        assert apply_fixes(blocks, narration.fixes)[key].text == text
    undone = remove_fixes(narration, [one.id for one in list_fixes(narration)])
    assert apply_fixes(blocks, undone.fixes) == blocks


def test_fixes_are_made_listed_and_undone_on_the_command_line(narrate_file, run):
    narration = narrate_file(STORY)["id"]
    for number, words in [(5, "The end is far."), (4, ""), (2, "We wait by the pier.")]:
        assert run("narrations", "fix", narration, number, words)[0] == 0
    changed, emptied, redone = fixes = run("narrations", "fixes", narration)[1]
    assert [(one["before"], one["after"]) for one in fixes] == [
        ("The end is near.", "The end is far."),
        ("The last boat has gone without us.", ""),
        ("We wait by the pier.", None),
    ]
    assert [narrate_file(STORY)[fact] for fact in ("version", "passages")] == [4, 4]
    (undone,) = run("narrations", "undo", narration, emptied["id"], redone["id"])[1]
    assert (undone["rendered"], run("narrations", "fixes", narration)[1]) == (0, [changed])
    assert [one["written"] for one in run("narrations", "passages", narration)[1]][3:] == [
        "The last boat has gone without us.",
        "The end is far.",
    ]
    for refused in (["undo", narration, emptied["id"]], ["fix", narration, 9, "No."], ["fixes", "zz"]):
        status, _, errors = run("narrations", *refused)
        assert (status, is_one_sentence(errors)) == (2, True)


def test_a_fix_reaches_the_titles_of_the_chapter_and_the_book(services):
    result, _ = narrate(services, "# Tieds\n\n## Eb\n\nThe tide ran out.\n\n## Flood\n\nIt came back.", "a.md")
    result = fix(services, fix(services, fix(services, result, 0, "Tides"), 1, "Ebb [pause 2s]"), 3, "")
    assert ([chapter.title for chapter in result.chapters], result.tags["title"]) == (["Ebb", "Flood"], "Tides")


def test_a_narration_with_files_and_an_engine_of_its_own_is_fixed_on_the_page_without_them(
    services, narrate_file, monkeypatch
):
    Path("theme.flac").write_bytes(encode(tone(3), ".flac", "", ""))
    Path("memo.wav").write_bytes(encode(babble(4), ".wav", "", ""))
    flags = ["--bed", "theme.flac", "--ref-audio", "memo.wav", "--ref-text", "Good day.", "--precision", "fp32"]
    narrate_file(STORY, *flags)
    narrate_file(STORY, *flags, "--seed", "1")
    assert sorted(file.name for file in services.narrations.files.folder.glob("*/*")) == ["memo.wav", "theme.flac"]
    for file in Path().iterdir():
        file.unlink()
    monkeypatch.chdir("..")
    result = fix(services, latest_result(services), 4, "The end is far.")
    assert (result.rendered, result.passages[0].start_s) == (1, 3)
    services.narrations.remove(*services.narrations.version_ids())
    assert list(services.narrations.files.folder.iterdir()) == []


def test_music_that_is_cut_short_is_reported(narrate_file):
    Path("theme.flac").write_bytes((whole := encode(tone(3), ".flac", "", ""))[: len(whole) // 2])
    (warning,) = narrate_file("It is late.", "--intro", "theme.flac")["warnings"]
    assert warning.startswith("theme.flac")


def test_kept_passages_are_not_reused_once_the_model_has_changed(services, monkeypatch):
    def rendered():
        return narrate(services, "It is late.")[0].rendered

    card = card_named("piper")
    (weights := card.path(services.paths.models, card.files[0])).parent.mkdir(parents=True)
    weights.write_bytes(content := bytes(3_000_000))
    assert (rendered(), rendered()) == (1, 0)
    weights.touch()
    assert rendered() == 0
    dates = weights.stat()
    weights.write_bytes(content[:2_000_000] + b"1" + content[2_000_001:])
    os.utime(weights, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    assert rendered() == 1
    monkeypatch.setitem(all_cards(), "piper", card.model_copy(update={"output_version": card.output_version + 1}))
    assert rendered() == 1
    services.models.planner.save_preference(card, PlanPreference(precision="fp32"))
    assert (rendered(), len(services.narrations.version_ids())) == (1, 4)


def test_renaming_or_swapping_voices_changes_nothing_and_a_deleted_one_is_named(services, runner, monkeypatch):
    gran, bob, ann = (add_voice(services, name, pitch) for name, pitch in [("Gran", 150), ("Bob", 250), ("Ann", 350)])
    text = f"Night fell.\n\n{SCRIPT}"
    result, _ = narrate(services, text, speech={"voice": "Gran"}, speakers={"Ben": "Bob"})
    for voice, name in [(gran, "Nana"), (bob, "Gran"), (gran, "Bob"), (ann, "Annie")]:
        rename(services, voice, name)
    add_voice(services, "Ann", 450)
    result = fix(services, result, 3, "Then we walk.")
    assert [passage.is_new for passage in result.passages] == [False, False, False, True]
    assert narrate(services, text, speech={"voice": "Bob"}, speakers={"Ben": "Gran"})[0].rendered == 0
    services.voices.remove(services.voices.get(bob.id))
    with pytest.raises(InputError, match="Ben's voice, 'Gran', has been deleted"):
        fix(services, result, 0, "Day broke.")


def test_a_later_default_voice_does_not_change_a_narration(services):
    result, _ = narrate(services, STORY)
    services.resolver.defaults.choose("omnivoice", add_voice(services, "Gran", 150).name)
    assert fix(services, result, 4, "The end is far.").rendered == 1


def test_exported_tags_hold_no_path_and_no_private_text(services, narrate_file, tmp_path):
    add_voice(services, "Secret aunt", 150)
    Path("secret theme.flac").write_bytes(encode(tone(3), ".flac", "", ""))
    Path("secret memo.wav").write_bytes(encode(babble(4), ".wav", "", ""))
    Path("list.txt").write_text("secret = word")
    flags = ["--bed", Path("secret theme.flac").absolute(), "--ref-audio", "secret memo.wav", "--speed", "1.2"]
    flags += ["--ref-text", "A secret.", "--speaker", "Ben=Secret aunt", "--pronunciations", "list.txt"]
    narrate_file(f"Night fell.\n\n{SCRIPT}", *flags, "-o", "a.mp3")
    for path in ("a.mp3", *services.narrations.audio_files(services.narrations.version_ids()[0])):
        tags = tags_of(path)
        assert not any(private in json.dumps(tags).lower() for private in ("secret", "/", "ben"))
        assert json.loads(tags["comment"])["options"]["speech"]["speed"] == 1.2
    narrate_file(f"Night fell.\n\n{SCRIPT}", *flags, "-o", "b.flac", "--no-recipe")
    assert (tags_of("b.flac").get("comment"), tags_of("b.flac")["genre"]) == (None, "Synthetic speech")


@pytest.mark.parametrize(
    "flags",
    [
        "--bed theme.flac -o theme.flac",
        "--intro theme.flac -o link.flac",
        "--ref-audio theme.flac -o ./theme.flac",
        "--pronunciations list.srt --captions list.srt",
        "--ref-audio theme.flac --ref-text-file list.srt --captions list.srt",
        "--captions film.srt",
        "-o locked.wav",
        "-o to-captions.wav --captions new.srt",
    ],
)
def test_no_output_replaces_an_input_or_a_read_only_file(run, runner, flags):
    Path("theme.flac").write_bytes(encode(babble(4), ".flac", "", ""))
    Path("link.flac").hardlink_to("theme.flac")
    Path("to-captions.wav").symlink_to("new.srt")
    Path("list.srt").write_text("late = lait")
    Path("story.txt").write_text(STORY)
    Path("film.srt").hardlink_to("story.txt")
    Path("locked.wav").touch(0o444)
    before = {file: file.read_bytes() for file in Path().iterdir() if file.exists()}
    status, _, errors = run("narrate", "story.txt", "--no-proof", *flags.split())
    assert (status, "another name" in errors, runner.said) == (2, True, [])
    assert {file: file.read_bytes() for file in Path().iterdir() if file.exists()} == before


@pytest.mark.parametrize("sound", [None, babble(1, level=0)], ids=["refused", "silent"])
def test_a_narration_with_a_missing_passage_is_saved_but_fails(run, runner, monkeypatch, sound):
    def speak(batches, keep):
        for name, passage in (entry for batch in batches for entry in batch.passages.items()):
            if audio := sound if "boat" in passage.spoken else babble(passage.seconds):
                keep(name, audio)

    monkeypatch.setattr(runner, "speak", speak)
    Path("story.txt").write_text(STORY)
    for _ in range(2):
        status, (result,), errors = run("narrate", "story.txt", "--no-proof", "-o", "story.wav")
        assert (status, result["missing"], Path("story.wav").is_file()) == (1, 1, True)
    assert "lacks 1 of its 5 passages" in errors
    assert errors.endswith(f"narrations fix {result['id'][:8]} 4 WORDS --version 1.")
    assert run("narrations", "fix", result["id"], 4, "The ferry has gone.")[0] == 0


@pytest.mark.parametrize("preview", [[], ["--preview"]])
def test_a_language_that_the_model_lacks_is_refused_before_any_wait(services, run, runner, preview):
    Path("buch.txt").write_text("Der Zug fährt um 7 Uhr ab.\n\nWir warten schon seit einer Stunde auf dem Bahnsteig.")
    status, _, errors = run("narrate", "buch.txt", "--voice", "af_heart", *preview)
    assert (status, "German" in errors, runner.said, services.narrations.version_ids()) == (2, True, [], [])


@pytest.mark.parametrize("damaged", ["narration.json", "result.json", "sound/*.flac"])
def test_a_damaged_narration_is_listed_as_such_and_made_again(services, narrate_file, run, damaged):
    first = narrate_file(STORY)
    next((services.narrations.folder / first["id"]).glob(damaged)).write_bytes(b"{")
    (listed,) = run("narrations", "list")[1]
    assert (listed["state"], listed["path"]) == ("damaged", None if "flac" in damaged else first["path"])
    again = narrate_file(STORY) if damaged == "narration.json" else run("narrations", "resume", first["id"])[1][0]
    assert (again["rendered"], run("narrations", "list")[1][0]["state"]) == (0, "finished")
    assert services.narrations.is_playable(first["id"])
