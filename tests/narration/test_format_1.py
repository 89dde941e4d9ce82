"""These tests open narrations that the first release wrote. `format-1/` never changes, and uses `library-1`'s voice."""

import json
import shutil
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from studio.app.services import Services
from studio.core.errors import InputError, StudioError
from studio.core.files import write_atomically
from studio.core.paths import Paths
from studio.documents.loading import parse_manuscript
from studio.hardware.planner import PlanPreference
from studio.library.narration_records import blocks_by_key
from studio.library.narration_versions import describe_versions
from studio.narration.fixes import list_fixes
from tests.library.faults.support import contents
from tests.library.faults.writers import FIRST_LIBRARY
from tests.support.narration import fix, narrate, tags_of, words_of

FIXED = "05b8666a6fb995f197273f03ce2fda65"  # finished, in the voice Ferry, with three fixes
BEING_FIXED = "17ae2f04b4d71eb24ef64312da54846a"  # a script that was finished, and interrupted in a fix
HALF_MADE = "790b3417426751a773fc22b4217dfabb"
TEXT = (
    "It is getting late now. We wait here by the pier. The sea is calm tonight.\n\n"
    "Go home to your beds.\n\nThe end is near."
)


def open_services(home):
    shutil.copytree(FIRST_LIBRARY / "library" / "voices", home / "library" / "voices")
    shutil.copytree(
        Path(__file__).with_name("format-1"), home / "library", dirs_exist_ok=True, copy_function=shutil.copy
    )
    return closing(Services(Paths(home, home / "models"), PlanPreference()))


@pytest.fixture
def services(tmp_path, runner):
    with open_services(tmp_path) as opened:
        yield opened


def resume(services, version_id):
    narration_service = services.narration_service
    return narration_service.start(narration_service.plan_resume(version_id)).result()


def states(services, narration_id):
    return [one.state for one in describe_versions(services.narrations, services.narrations.versions(narration_id))]


def test_a_finished_one_keeps_its_fixes_and_its_voice_and_is_never_rewritten(services):
    library, before = services.narrations, contents(services.narrations.folder / FIXED)
    ferry = services.voices.require("Ferry")
    services.voices.save(ferry, "Captain", ferry.transcript, "", False)
    assert [(one.before, one.after) for one in list_fixes(library.require(FIXED))] == [
        ("We wait here by the pier.", "We sit here by the pier."),
        ("Go home to your beds.", ""),
        ("The end is near.", None),
    ]
    assert fix(services, library.result(FIXED), 0, "It is getting dark now.").rendered == 1
    speech = {"voice": "Captain", "ref_text": "A private memo."}
    again, _ = narrate(services, TEXT, "fixed.txt", model="omnivoice", speech=speech)
    assert (again.version_id, again.rendered, words_of(again)[1]) == (f"{FIXED}-2", 0, "We sit here by the pier.")
    assert contents(library.folder / FIXED) == before


def test_it_keeps_the_model_and_voice_that_the_defaults_gave_it(services):
    record = json.loads((file := services.narrations.folder / FIXED / "narration.json").read_bytes())
    record["direction"] |= {"model": None, "speech": {"ref_text": "A private memo."}}
    file.write_text(json.dumps(record))
    assert fix(services, services.narrations.result(FIXED), 0, "It is getting dark now.").rendered == 1


def test_one_that_was_read_as_prose_stays_prose(services):
    record = json.loads((file := services.narrations.folder / HALF_MADE / "narration.json").read_bytes())
    manuscript = parse_manuscript("Night fell.\n\nAnn: Is it late?\n\nBen: It is.")
    record["manuscript"]["blocks"] = [{"text": block.text} for block in manuscript.blocks]
    record["fixes"] = {list(blocks_by_key(manuscript))[-1]: "Ben: It is not."}
    file.write_text(json.dumps(record))
    assert words_of(resume(services, HALF_MADE)) == ["Night fell.", "Ann: Is it late?", "Ben: It is not."]


def test_its_deleted_voice_is_named(services):
    services.voices.remove(services.voices.require("Ferry"))
    with pytest.raises(InputError, match="voice, 'Ferry', has been deleted"):
        resume(services, FIXED)


def test_its_private_tag_is_not_exported(services):
    library = services.narrations
    path = library.export_path(result := library.result(FIXED), ".flac")
    assert not path.exists()
    library.export(result, path, lambda progress: None)
    assert ["private" in tags_of(one)["comment"] for one in (*library.audio_files(FIXED), path)] == [True, False]


def test_the_same_command_resumes_an_unfinished_one(services):
    assert states(services, HALF_MADE) == ["unfinished"]
    result, _ = narrate(services, "A fox ran by. Nobody saw it.", "half.txt")
    assert (result.version_id, result.rendered, states(services, HALF_MADE)) == (HALF_MADE, 1, ["finished"])


@pytest.mark.parametrize(
    ("narration", "words"),
    [(BEING_FIXED, ["The tide is out.", "The boat is free."]), (HALF_MADE, ["A fox ran by.", "Nobody saw it."])],
)
def test_dying_at_any_write_while_one_is_continued_loses_nothing(tmp_path, runner, monkeypatch, narration, words):
    for last in count():
        writes = count()

        def dying(path, content, writes=writes, last=last):
            if next(writes) == last:
                raise StudioError("Killed.")
            write_atomically(path, content)

        with open_services(tmp_path / str(last)) as services:
            with monkeypatch.context() as patch, suppress(StudioError):
                patch.setattr("studio.library.narrations.write_atomically", dying)
                resume(services, narration)
            assert words_of(resume(services, services.narrations.versions(narration)[0])) == words
            assert set(states(services, narration)) == {"finished"}
            assert words_of(services.narrations.result(BEING_FIXED))[1] == "The boat is stuck."
        if next(writes) <= last:
            break
    assert last > 3
