"""This module builds the feed of narrations on the Narration tab."""

import json
from collections.abc import Iterator, Sequence

from studio.catalog.cards import Card, transcriber_card
from studio.core.errors import InputError
from studio.core.tasks import SPEAK
from studio.jobs.models import ModelService
from studio.jobs.queue import Job, JobQueue
from studio.library.narration_folder import split_version_id
from studio.library.narration_records import NarrationResult
from studio.library.narration_versions import VersionSummary, describe_versions
from studio.library.narrations import CHAPTERS_ZIP, WORD_CAPTIONS
from studio.library.voices import VoiceLibrary
from studio.narration.fixes import list_fixes
from studio.narration.job import NarrationJob
from studio.narration.recipes import NARRATE_TASK
from studio.narration.service import NarrationService
from studio.ui.rendering import render, render_notice
from studio.ui.widgets.feed import FeedItem, add_feed
from studio.ui.widgets.model_cards import download_items, model_actions, preparation_items
from studio.ui.widgets.take_cards import TakeCards

ROWS_PER_PAGE = 50  # of passages, and of fixes
NARRATIONS_PER_PAGE = 10
EXPORT_LABELS = {  # by suffix
    ".m4b": "M4B",
    ".mp3": "MP3",
    CHAPTERS_ZIP: "MP3 chapters",
    ".opus": "Opus",
    ".flac": "FLAC",
    ".wav": "WAV",
    WORD_CAPTIONS: "word captions",
}
EMPTY_TEXT = "A narration appears here, with each passage to play and fix. You can close this tab while it is made."


class NarrationFeed:
    """Lists the narrations in the library, and under the open one its fixes and passages, with their buttons."""

    def __init__(
        self,
        narration: NarrationService,
        voices: VoiceLibrary,
        queue: JobQueue,
        models: ModelService,
        take_cards: TakeCards,
    ) -> None:
        self._service = narration
        self._library = narration.library
        self._voices = voices
        self._queue = queue
        self._models = models
        self._take_cards = take_cards

        self._open_id = ""
        self._shown_version_id = ""
        self._needed_cards: list[Card] = []
        self._awaited_job: Job[NarrationResult] | None = None  # its version is shown when it ends
        actions = take_cards.job_actions() | model_actions(models)
        actions |= {
            "open": self._open_version,
            "resume": lambda version_id: self.start(narration.plan_resume(version_id)),
            "delete": lambda version_ids: self._library.remove(*version_ids.split()),
            "export": self._export,
            "fix": self._fix,
            "undo": self._undo,
        }
        self.view = add_feed("narration", self._list_items, actions, search_hint="Find a sentence")

    def start(self, narration_job: NarrationJob) -> None:
        """Queue a narration, and open it in the feed."""
        self._awaited_job = self._service.start(narration_job)
        self._open_id = narration_job.narration.id

    def offer_downloads(self, cards: Sequence[Card]) -> None:
        """Offer the downloads of these models from now on, if they are large and missing."""
        self._needed_cards = list(cards)

    def _open_version(self, version_id: str) -> None:
        self._open_id = split_version_id(version_id)[0]
        self._shown_version_id = version_id

    def _list_items(self, search: str, pages: int) -> Iterator[FeedItem]:
        yield from download_items(self._models, self._needed_cards)
        yield from preparation_items(self._models, [SPEAK.name])
        yield from self._take_cards.job_items(self._queue.jobs(NARRATE_TASK), results="passages")
        job = self._awaited_job
        if job and job.value:
            self._awaited_job = None
            self._shown_version_id = job.value.version_id

        narrations = self._library.versions_by_narration()
        if not narrations:
            yield "empty", render_notice(EMPTY_TEXT, "empty")
        open_first = sorted(narrations, key=lambda narration_id: narration_id != self._open_id)
        for index, narration_id in enumerate(open_first[: pages * NARRATIONS_PER_PAGE]):
            is_open = index == 0
            versions = describe_versions(self._library, narrations[narration_id])
            shown = self._choose_version(versions)
            result = self._library.result(shown.id) if shown.sound else None
            yield narration_id, self._render_card(versions, shown, result, is_open)
            if is_open:
                yield from self._fix_items(versions, shown, search, pages)
            if is_open and result:
                yield from _passage_items(result, search, pages)
        if len(narrations) > pages * NARRATIONS_PER_PAGE:
            yield "more", render("more", label="Show older narrations")

    def _choose_version(self, versions: list[VersionSummary]) -> VersionSummary:
        """Return the version that the user opened, or else the newest that can be played, or else the newest."""
        opened = [version for version in versions if version.id == self._shown_version_id]
        playable = [version for version in versions if version.seconds and version.sound]
        return (opened or playable or versions)[0]

    def _render_card(
        self, versions: list[VersionSummary], shown: VersionSummary, result: NarrationResult | None, is_open: bool
    ) -> str:
        states = [version.state for version in versions]
        is_made_elsewhere = "unfinished" in states and self._library.is_being_made(shown.id)
        is_made_here = bool(self._service.active_jobs(split_version_id(shown.id)[0]))
        exports = {}
        if result:
            offered = [suffix for suffix in EXPORT_LABELS if suffix != CHAPTERS_ZIP or result.chapters]
            exports = {suffix: self._library.export_path(result, suffix).is_file() for suffix in offered}
        older = versions[states.index("finished") + 1 :] if "finished" in states else []
        if older and (latest_options := versions[states.index("finished")].direction):
            older = [version for version in older if not latest_options.may_lack_chapters_of(version.direction)]
        current_id = self._library.current_version([version.id for version in versions]) if older else None
        return render(
            "narration",
            versions=versions,
            shown=shown,
            result=result,
            earlier=[version for version in older if version.id != current_id],
            voice_names=self._voices.current_names() if any(version.voices for version in versions) else {},
            is_open=is_open,
            is_busy=is_made_elsewhere or is_made_here,
            exports=exports,
            export_labels=EXPORT_LABELS | {".srt": "SRT", ".vtt": "VTT"},
            measured=self._library.measurements(result) if result else [],
        )

    def _fix_items(
        self, versions: list[VersionSummary], shown: VersionSummary, search: str, pages: int
    ) -> Iterator[FeedItem]:
        if not (latest := self._library.latest([version.id for version in versions])):
            return
        fixes = [fix for fix in list_fixes(latest) if _matches(f"{fix.before} {fix.after or ''}", search)]
        if fixes:
            yield "fixes", render("heading", text=f"Fixes ({len(fixes):,})")
        for fix in fixes[: pages * ROWS_PER_PAGE]:
            yield f"fix {fix.id}", render("narration_fix", fix=fix, version_id=shown.id)
        if len(fixes) > pages * ROWS_PER_PAGE:
            yield "more fixes", render("more", label="Show more fixes")

    def _export(self, subject: str) -> None:
        """Queue an export. It is a job, since a long book takes minutes to encode."""
        version_id, _, suffix = subject.partition(" ")
        result = self._library.result(version_id)
        if not result or suffix not in EXPORT_LABELS:
            raise InputError("That narration is no longer in the library; reload the page.")
        self._queue.add(self._service.create_download_job(result, suffix))

    def _fix(self, subject: str) -> None:
        version_id, audio, number, text = json.loads(subject)
        self.start(self._service.plan_fix(str(version_id), str(audio), int(number), str(text)))

    def _undo(self, subject: str) -> None:
        version_id, _, fix_id = subject.partition(" ")
        self.start(self._service.plan_undo(version_id, [fix_id]))


def _matches(text: str, search: str) -> bool:
    """Tell whether a text contains the search text, ignoring case and spacing."""
    return " ".join(search.casefold().split()) in " ".join(text.casefold().split())


def _passage_items(result: NarrationResult, search: str, pages: int) -> Iterator[FeedItem]:
    """Yield the flagged passages that match the search, and then all that match it."""
    passages = dict(enumerate(result.passages))
    found = [number for number, passage in passages.items() if not search or _matches(passage.written, search)]
    flagged = [number for number in found if passages[number].faults]
    narration_id = split_version_id(result.version_id)[0]
    is_partly_new = result.rendered < len(passages)
    transcriber = transcriber_card().name
    for heading, numbers in {"To listen to": flagged, "Passages": found}.items():
        if numbers:
            yield heading, render("heading", text=f"{heading} ({len(numbers):,})")
        for number in numbers[: pages * ROWS_PER_PAGE]:
            html = render(
                "passage",
                passage=passages[number],
                number=number,
                narration_id=narration_id,
                is_fix=is_partly_new and passages[number].is_new,
                transcriber=transcriber,
            )
            yield f"{narration_id} {heading} {number}", html
        if len(numbers) > pages * ROWS_PER_PAGE:
            yield f"more {heading}", render("more", label="Show more passages")
    if not found:
        yield "none", render_notice("No passage has those words.", "empty")
