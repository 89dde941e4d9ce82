"""The page's messages name its own controls, and never a flag, a command or a field."""

import ast
import re
from contextlib import closing

import gradio as gr
import pytest

from studio.app.services import Services
from studio.catalog.cards import card_named
from studio.core.errors import InputError
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.ui.messages import option_label, option_labels, reword_for_page, show_errors
from studio.ui.page import build_page
from studio.ui.rendering import render
from studio.ui.saved_forms import FormSaver
from studio.ui.widgets.form import OptionsForm
from tests.support.helpers import ROOT

PACKAGES_NOT_SHOWN = ("studio/cli/", "studio/server/", "studio/cluster/")
MESSAGES_NOT_SHOWN = ("--raw gives the model's own output",)


def find_cli_terms(text):
    fields = [word for word in re.findall(r"[a-z]+(?:_[a-z]+)+", text) if word in option_labels()]
    return re.findall(r"(?<![\w-])--[a-z{][\w-]*|\btonewright [a-z]+", text) + fields


def text_of(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def names_in(node):
    return {getattr(part, "id", None) or getattr(part, "attr", None) for part in ast.walk(node)} - {None, "self"}


def sentences_for_the_page(tree):
    """Return a module's sentences, except docstrings and the command-line wording of an error that has two."""
    left_out, first_only, in_page = [], set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            left_out.append(node)
        elif isinstance(node, ast.JoinedStr):
            left_out += [part for part in node.values if isinstance(part, ast.Constant)]
        elif isinstance(node, ast.Call) and re.search(r"Error(\.at)?$|^cls$", called := ast.unparse(node.func)):
            wordings = [*node.args, *(keyword.value for keyword in node.keywords)]
            wordings = wordings[1:] if called.endswith(".at") else wordings  # the first names a field
            if len(wordings) == 2:
                left_out.append(wordings[0])
                first_only |= names_in(wordings[0])
                in_page |= names_in(wordings[1])
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AugAssign | ast.FunctionDef):
            name = getattr(node, "name", None) or ast.unparse(getattr(node, "targets", [node])[0]).split()[0]
            left_out += [node] * (name in first_only - in_page)
    skipped = {part for node in left_out for part in ast.walk(node)}
    return [text for node in ast.walk(tree) if node not in skipped and (text := text_of(node)).count(" ") > 1]


def test_no_message_in_the_source_reaches_the_page_with_a_flag_a_command_or_a_field():
    files = {file.relative_to(ROOT).as_posix(): file for file in (ROOT / "studio").rglob("*.py")}
    sentences = [
        (name, sentence)
        for name, file in files.items()
        if not name.startswith(PACKAGES_NOT_SHOWN)
        for sentence in sentences_for_the_page(ast.parse(file.read_bytes()))
        if not sentence.startswith(MESSAGES_NOT_SHOWN)
    ]
    assert any("zero_steps" in sentence for _, sentence in sentences)
    assert [(name, sentence) for name, sentence in sentences if find_cli_terms(reword_for_page(sentence))] == []


def test_every_option_is_called_what_its_control_is_and_no_help_names_a_field(tmp_path, monkeypatch):
    placed, add = [], OptionsForm.add
    monkeypatch.setattr(
        OptionsForm, "add", lambda *args, **kw: placed.append((args[1], add(*args, **kw))) or placed[-1][1]
    )
    with closing(Services(Paths(tmp_path, tmp_path), PlanPreference())) as services:
        build_page(services, FormSaver(tmp_path))
    renamed = {(name, control.label) for name, control in placed if not control.label.startswith(option_label(name))}
    assert renamed <= {("text", "Line"), ("duration", "Seconds"), ("pronunciations", "Say these differently")}
    assert [control.info for _, control in placed if find_cli_terms(control.info or "")] == []


def test_an_options_error_names_its_control():
    with pytest.raises(gr.Error) as refusal, show_errors():
        card_named("ace-step").options("music").parse({"lora_weight": 9})
    assert refusal.value.message == "“LoRA strength” must be from -3 to 3, not 9."
    with pytest.raises(InputError, match="'lora_weight'"):
        card_named("ace-step").options("music").parse({"lora_weight": 9})


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("It may be cut off; try a higher max_tokens.", "It may be cut off; try a higher “Max tokens”."),
        ("<b> has no transcript; give 'ref_text'.", "&lt;b&gt; has no transcript; give “Transcript”."),
        ("Of my_memo and ref_audio.wav, 1 s is used.", "Of my_memo and ref_audio.wav, 1 s is used."),
        (
            "It gave NaN; try --precision fp32.",
            "It gave NaN; try the precision fp32 (see “Choose how a model runs” on the Models tab).",
        ),
    ],
)
def test_a_stored_warning_is_reworded_but_for_the_users_own_names(stored, shown):
    assert render("notice", text=stored, kind="warning") == f'<p class="notice warning">{shown}</p>'
