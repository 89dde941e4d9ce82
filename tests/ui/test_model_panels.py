"""Choosing the other music model takes the song along, and loses nothing that was typed in its form."""

from contextlib import closing

from studio.app.services import Services
from studio.core.options import Role
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.ui.page import build_page
from studio.ui.saved_forms import FormSaver


def test_a_typed_style_is_kept_and_a_presets_lyrics_do_not_become_the_users(tmp_path):
    with closing(Services(Paths(tmp_path, tmp_path), PlanPreference())) as services:
        page = build_page(services, FormSaver(tmp_path))
    music = next(event.fn.__self__ for event in page.fns.values() if event.name == "_move_song")
    old, new = music.by_model["ace-step-1.5"], music.by_model["ace-step"]
    values = {control: control.value for panel in (old, new) for control in (*panel.inputs, *panel.settings)}
    values |= {old._form.control_of(Role.STYLE): "A slow waltz", new._form.control_of(Role.STYLE): "polka, tuba"}

    updates = new.take_over_song(old, values)
    values |= {control: update["value"] if isinstance(update, dict) else update for control, update in updates.items()}
    styles, lyrics = new._replaced["replaced_styles"], new._replaced["replaced_lyrics"]
    assert values[new._form.control_of(Role.STYLE)] == "A slow waltz"
    assert values[styles.state]["texts"] == ["polka, tuba"]
    assert styles.is_typed(values)
    assert not lyrics.is_typed(values)
