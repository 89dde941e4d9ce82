"""The narrations in the library, with the passages of the one that is open."""

import json
from collections.abc import Iterator, Sequence

from studio.audio.long_files import FORMATS
from studio.core.errors import InputError
from studio.jobs.narration.producer import TASK, Producer
from studio.jobs.workshop import Workshop
from studio.library.narration import Result
from studio.manager.cards import Card
from studio.ui.feed import Item, feed
from studio.ui.look import html
from studio.ui.model_card import model_actions
from studio.ui.session import job_items, needed_items

PAGE, NARRATIONS_A_PAGE = 50, 10
OFFERED = (".m4b", ".mp3", ".wav")  # beside the FLAC that is always there
EMPTY = "A narration appears here, with each passage to play and fix. You can close this tab while it is made."


class NarrationFeed:
    def __init__(self, shop: Workshop, producer: Producer) -> None:
        self._shop, self._producer, self._library = shop, producer, shop.narrations
        self._open, self._cards = "", list[Card]()
        actions = {
            "stop": shop.takes.stop_job,
            "dismiss": shop.takes.forget,
            "open": self.show,
            "resume": producer.resume,
            "delete": self._library.remove,
            "export": self._export,
            "fix": self._fix,
        }
        feed("narration", self._items, actions | model_actions(shop), search="Find a sentence")

    def show(self, narration_id: str) -> None:
        self._open = narration_id

    def offer(self, cards: Sequence[Card]) -> None:
        """The downloads of these models, if they are large and missing."""
        self._cards = list(cards)

    def _items(self, search: str, pages: int) -> Iterator[Item]:
        yield from needed_items(self._shop, self._cards)
        yield from job_items(self._shop.takes.jobs(TASK))
        if not (ids := self._library.ids()):
            yield "empty", html("notice", text=EMPTY, kind="empty")
        ids.sort(key=lambda narration_id: narration_id != self._open)
        for place, narration_id in enumerate(ids[: pages * NARRATIONS_A_PAGE]):
            if not (narration := self._library.get(narration_id)):
                continue
            result = self._library.result(narration_id)
            is_unfinished = self._library.is_unfinished(narration_id)
            is_elsewhere = is_unfinished and self._library.is_being_made(narration_id)
            state = {
                "is_open": place == 0,
                "is_busy": is_elsewhere or bool(self._producer.job_of(narration_id)),
                "is_unfinished": is_unfinished,
                "exports": {one[1:]: self._has(narration_id, result, one) for one in OFFERED},
            }
            yield narration_id, html("narration", narration=narration, result=result, **state)
            if result and place == 0:
                yield from _passage_items(narration_id, result, search, pages)
        if len(ids) > pages * NARRATIONS_A_PAGE:
            yield "more", html("more", label="Show older narrations")

    def _has(self, narration_id: str, result: Result | None, suffix: str) -> bool:
        return result is not None and self._library.sound(narration_id, result.audio, suffix).is_file()

    def _export(self, subject: str) -> None:
        """As a job, since a long book takes minutes to encode."""
        narration_id, _, form = subject.partition(" ")
        if not (result := self._library.result(narration_id)) or f".{form}" not in FORMATS:
            raise InputError("That narration is no longer in the library; reload the page.")
        self._producer.export(narration_id, result, self._library.sound(narration_id, result.audio, f".{form}"))

    def _fix(self, subject: str) -> None:
        narration_id, audio, number, text = json.loads(subject)
        self._producer.fix(str(narration_id), str(audio), int(number), str(text))


def _passage_items(narration_id: str, result: Result, search: str, pages: int) -> Iterator[Item]:
    """The flagged ones come first, wherever they stand in the text."""
    words = " ".join(search.casefold().split())
    found = [
        (n, one)
        for n, one in enumerate(result.passages)
        if not words or words in " ".join(one.written.casefold().split())
    ]
    is_partly_new = result.rendered < len(result.passages)
    groups = {"To listen to": [entry for entry in found if entry[1].faults], "Passages": found}
    for heading, entries in groups.items():
        if entries:
            yield heading, html("heading", text=f"{heading} ({len(entries):,})")
        for number, passage in entries[: pages * PAGE]:
            facts = {"id": narration_id, "is_a_fix": passage.is_new and is_partly_new}
            yield f"{narration_id} {heading} {number}", html("passage", passage=passage, number=number, **facts)
        if len(entries) > pages * PAGE:
            yield f"more {heading}", html("more", label="Show more passages")
    if not found:
        yield "none", html("notice", text="No passage has those words.", kind="empty")
