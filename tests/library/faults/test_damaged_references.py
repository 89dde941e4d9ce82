"""A recording that is used in spite of damage says so, whichever option names it."""

import pytest

from studio.audio.encoding import encode
from studio.core.recipe import Recipe
from tests.support.helpers import tone


@pytest.mark.parametrize(
    ("model", "option", "others", "raw"),
    [
        ("omnivoice", "ref_audio", {}, True),
        ("gpt-sovits", "aux_refs", {"voice": "Ferry"}, False),
        ("moss-realtime", "user_audio", {}, False),
    ],
)
def test_a_recording_that_is_cut_short_brings_a_warning(services, tmp_path, model, option, others, raw):
    whole = encode(tone(8, 16_000, channels=1), ".wav", "", "")
    (file := tmp_path / "half.wav").write_bytes(whole[: len(whole) // 2])
    resolved = services.resolver.resolve(
        Recipe("speak", model, {"text": "Hello.", option: str(file)} | others), raw=raw
    )
    assert any(warning.startswith("half.wav is cut short") for warning in resolved.warnings)
