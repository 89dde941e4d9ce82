"""These tests read the narration feed's HTML without a browser, with a fake runner in place of a model."""

import re

from studio.ui.widgets.narration_feed import NarrationFeed
from studio.ui.widgets.take_cards import TakeCards
from tests.support.narration import FakeBatchRunner, narrate


def test_deleting_the_earlier_versions_spares_one_that_the_last_request_reused(bare_services):
    services = bare_services
    take_cards = TakeCards(services.takes, services.voices, services.queue, services.models)
    feed = NarrationFeed(services.narration_service, services.voices, services.queue, services.models, take_cards)
    poll, _ = feed.view.server_fns

    def narrate_with(seed):
        return narrate(services, "It is late.", runner=FakeBatchRunner(), seed=seed)[0].version_id

    def offered_for_deletion():
        html = "".join(card for _, card in poll({"search": "", "pages": 1}))
        return re.search(r'data-subject="([^"]+)" data-confirm="Delete the \d+ earlier', html)[1].split()

    first, second, third, _ = map(narrate_with, range(4))
    assert offered_for_deletion() == [third, second, first]
    assert narrate_with(0) == first
    assert offered_for_deletion() == [third, second]
