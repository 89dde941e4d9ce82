"""The narrations in the library, with the versions, fixes and passages of the one that is open."""

import json
from collections.abc import Iterator, Sequence

from studio.app.services import Services
from studio.audio.long_files import FORMATS
from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.jobs.queue import Job
from studio.library.narration_records import NarrationResult
from studio.library.narration_versions import VersionSummary, describe_versions
from studio.library.narrations import split_version_id
from studio.narration.fixes import list_fixes
from studio.narration.job import NarrationJob
from studio.narration.service import NARRATE_TASK, NarrationService
from studio.ui.rendering import render
from studio.ui.widgets.feed import Item, feed
from studio.ui.widgets.model_card import model_actions
from studio.ui.widgets.take_feed import job_items, needed_items

PAGE, NARRATIONS_A_PAGE = 50, 10
OFFERED = (".flac", ".m4b", ".mp3", ".wav")
EMPTY = "A narration appears here, with each passage to play and fix. You can close this tab while it is made."


class NarrationFeed:
    def __init__(self, services: Services, narration_service: NarrationService) -> None:
        self._services, self._narration_service, self._library = services, narration_service, services.narrations
        self._open, self._version, self._cards = "", "", list[Card]()
        self._awaited: Job[NarrationResult] | None = None  # its version is shown when it ends
        actions = {
            "stop": services.queue.stop_job,
            "dismiss": services.queue.forget,
            "open": self._show,
            "resume": lambda version_id: self.start(narration_service.plan_resume(version_id)),
            "delete": lambda subject: self._library.remove(*subject.split()),
            "export": self._export,
            "fix": self._fix,
            "undo": self._undo,
        }
        self.view = feed("narration", self._items, actions | model_actions(services), search="Find a sentence")

    def start(self, narration_job: NarrationJob) -> None:
        self._awaited, self._open = self._narration_service.start(narration_job), narration_job.narration.id

    def offer(self, cards: Sequence[Card]) -> None:
        """The downloads of these models, if they are large and missing."""
        self._cards = list(cards)

    def _show(self, version_id: str) -> None:
        self._open, self._version = split_version_id(version_id)[0], version_id

    def _items(self, search: str, pages: int) -> Iterator[Item]:
        yield from needed_items(self._services, self._cards)
        yield from job_items(self._services.queue.jobs(NARRATE_TASK), self._services)
        if (job := self._awaited) and job.value:
            self._awaited, self._version = None, job.value.version_id
        if not (narrations := self._library.versions_by_narration()):
            yield "empty", render("notice", text=EMPTY, kind="empty")
        ids = sorted(narrations, key=lambda narration_id: narration_id != self._open)
        for place, narration_id in enumerate(ids[: pages * NARRATIONS_A_PAGE]):
            versions = describe_versions(self._library, narrations[narration_id])
            shown = min(versions, key=lambda one: (one.id != self._version, not (one.seconds and one.sound)))
            result = self._library.result(shown.id) if shown.sound else None
            yield narration_id, self._card(versions, shown, result, is_open=place == 0)
            if place == 0:
                yield from self._fix_items(versions, shown, search, pages)
            if place == 0 and result:
                yield from _passage_items(result, search, pages)
        if len(ids) > pages * NARRATIONS_A_PAGE:
            yield "more", render("more", label="Show older narrations")

    def _card(
        self, versions: list[VersionSummary], shown: VersionSummary, result: NarrationResult | None, is_open: bool
    ) -> str:
        ids = [one.id for one in versions]
        is_elsewhere = any(one.state == "unfinished" for one in versions) and self._library.is_being_made(shown.id)
        finished = next((place for place, one in enumerate(versions) if one.state == "finished"), len(versions))
        return render(
            "narration",
            versions=versions,
            shown=shown,
            result=result,
            everything=" ".join(ids),
            earlier=versions[finished + 1 :],
            voice_names=self._services.voices.current_names() if any(one.voices for one in versions) else {},
            is_open=is_open,
            is_busy=is_elsewhere or bool(self._narration_service.active_jobs(split_version_id(shown.id)[0])),
            exports={one[1:]: self._library.export_path(result, one).is_file() for one in OFFERED} if result else {},
        )

    def _fix_items(
        self, versions: list[VersionSummary], shown: VersionSummary, search: str, pages: int
    ) -> Iterator[Item]:
        latest = self._library.latest([one.id for one in versions])
        fixes = [
            one for one in (list_fixes(latest) if latest else ()) if _has(f"{one.before} {one.after or ''}", search)
        ]
        if fixes:
            yield "fixes", render("heading", text=f"Fixes ({len(fixes):,})")
        for fix in fixes[: pages * PAGE]:
            yield f"fix {fix.id}", render("narration_fix", fix=fix, version_id=shown.id)
        if len(fixes) > pages * PAGE:
            yield "more fixes", render("more", label="Show more fixes")

    def _export(self, subject: str) -> None:
        """As a job, since a long book takes minutes to encode."""
        version_id, _, form = subject.partition(" ")
        if not (result := self._library.result(version_id)) or f".{form}" not in FORMATS:
            raise InputError("That narration is no longer in the library; reload the page.")
        self._narration_service.export(result, self._library.export_path(result, f".{form}"))

    def _fix(self, subject: str) -> None:
        version_id, audio, number, text = json.loads(subject)
        self.start(self._narration_service.plan_fix(str(version_id), str(audio), int(number), str(text)))

    def _undo(self, subject: str) -> None:
        version_id, _, fix_id = subject.partition(" ")
        self.start(self._narration_service.plan_undo(version_id, [fix_id]))


def _has(text: str, search: str) -> bool:
    return " ".join(search.casefold().split()) in " ".join(text.casefold().split())


def _passage_items(result: NarrationResult, search: str, pages: int) -> Iterator[Item]:
    """The flagged ones come first, wherever they stand in the text."""
    found = [(n, one) for n, one in enumerate(result.passages) if not search or _has(one.written, search)]
    is_partly_new, narration_id = result.rendered < len(result.passages), split_version_id(result.version_id)[0]
    groups = {"To listen to": [entry for entry in found if entry[1].faults], "Passages": found}
    for heading, entries in groups.items():
        if entries:
            yield heading, render("heading", text=f"{heading} ({len(entries):,})")
        for number, passage in entries[: pages * PAGE]:
            facts = {"id": narration_id, "is_a_fix": passage.is_new and is_partly_new}
            yield f"{narration_id} {heading} {number}", render("passage", passage=passage, number=number, **facts)
        if len(entries) > pages * PAGE:
            yield f"more {heading}", render("more", label="Show more passages")
    if not found:
        yield "none", render("notice", text="No passage has those words.", kind="empty")
