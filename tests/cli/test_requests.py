"""Tests of which model a request gets when it names none, and of what the help says about each model."""

import pytest
import typer

from studio.cli.diagnostics import default_bench_models
from studio.cli.main import app
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.jobs.model_choice import choose_card
from tests.support.takes import pretend_downloaded


def chosen_model(tmp_path, options, downloaded=(), model=None):
    for name in downloaded:
        pretend_downloaded(name, tmp_path)
    return choose_card(Recipe("speak", model, {"text": "Hello."} | options), tmp_path).id


@pytest.mark.parametrize("options", [{"steps": 8}, {"instruct": "female"}, {"voice": "Gran", "duration": 3}])
def test_no_option_picks_a_model_that_forbids_commercial_use(tmp_path, options):
    with pytest.raises(InputError, match=r"use omnivoice \(not for commercial use\)"):
        chosen_model(tmp_path, options, ["omnivoice"])
    assert chosen_model(tmp_path, options, model="omnivoice") == "omnivoice"


@pytest.mark.parametrize("option", ["voice", "ref_audio"])
@pytest.mark.parametrize(
    ("downloaded", "expected"),
    [([], "gpt-sovits"), (["omnivoice"], "gpt-sovits"), (["omnivoice", "moss-realtime"], "moss-realtime")],
)
def test_a_voice_goes_to_an_unrestricted_model_and_to_a_downloaded_one_first(tmp_path, option, downloaded, expected):
    assert chosen_model(tmp_path, {option: "Gran"}, downloaded) == expected


def test_bench_with_no_arguments_needs_no_large_download(tmp_path):
    assert default_bench_models(tmp_path) == ["piper"]
    pretend_downloaded("omnivoice", tmp_path)
    assert default_bench_models(tmp_path) == ["omnivoice", "piper"]


@pytest.mark.parametrize("command", ["speak", "narrate"])
def test_help_gives_each_models_own_default_range_and_words(command):
    helps = {
        flag.name: flag.help for flag in typer.main.get_command(app).commands[command].params if flag.opts[0][0] == "-"
    }
    assert helps["temperature"].split("\n\n") == [
        "gpt-sovits: The randomness of sampling. Lower is steadier and flatter. [0..1; default: 1]",
        "moss-realtime: How much the speech varies. At 0 it may fall silent. [0..2; default: 0.8]",
    ]
    assert "piper: How much the tone varies. The voice's own setting unless given." in helps["noise_scale"]
    assert "gpt-sovits: How much the tone varies. [default: 0.5]" in helps["noise_scale"]
    assert "[0.6..1.65; default: 1]" in helps["speed"]
    assert helps["steps"].startswith("omnivoice: ")
    assert helps["rewrite"].startswith("Spell out")
