import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.families.ace_step.options import MusicOptions
from studio.families.ace_step.original_app import OFFICIAL_LORA, to_recipe
from studio.library.presets import PresetLibrary, shipped_presets
from studio.library.recipe_files import parse_options, read_recipe
from tests.support.checkpoint import write_lora
from tests.support.helpers import is_one_sentence

RECIPE = {"task": "music", "model": "ace-step", "options": {"lyrics": "Über 夜", "steps": 3}}


def music(**options):
    return {"task": "music", "model": "ace-step", "options": options}


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        (music(stepz=3), "no option 'stepz'; did you mean 'steps'"),
        (music(steps=0), "'steps' must be from 1 to 200, not 0"),
        (music(duration=241), "'duration' must be from 0.1 to 240"),
        (music(duration=0.05), "'duration' must be from 0.1 to 240"),
        (music(seed=2**32), "'seed' must be from 0 to 4294967295"),
        (music(omega=float("nan")), "'omega'"),
        (music(steps="many"), "'steps' cannot be 'many'"),
        (music(steps=True), "'steps' cannot be True"),
        (music(scheduler="ddim"), "'euler', 'heun' or 'pingpong'"),
        (music(oss_steps=[5, 3]), "rising list"),
        (music(oss_steps=[1, 2], scheduler="heun"), "heun"),
        (music(lyrics="a" * 10_001), "limit of 10,000 characters"),
        (music(lyrics="\udcff"), "'lyrics'"),
        (music(lora="nothing"), "LoRA 'nothing' is not in"),
        ({"task": "repaint"}, "'source' is needed"),
        ({"task": "repaint", "options": {"source": "absent.wav"}}, "neither a take's id nor a file"),
        ({"task": "repaint", "options": {"source": 7}}, "'source' cannot be 7"),
        ({"task": "retake", "options": {"tags": "folk"}}, "varies an earlier take"),
        (music(lora="a\0b"), "is not in"),
        ({"task": "speak", "options": {}}, "'text' is needed"),
        ({"task": "speak", "options": {"text": " 🎉 ... "}}, "nothing to say"),
        ({"task": "speak", "model": "ace-step"}, "cannot do the task 'speak'; choose piper"),
        ({"task": "dance"}, "no task 'dance'"),
        ({"task": "music", "model": "nope"}, "no model 'nope'"),
        ({"task": "music", "tags": "folk"}, "no key 'tags'"),
        ({"options": {}}, "needs a task"),
        ([], "one JSON object"),
    ],
)
def test_a_faulty_recipe_gets_one_sentence(services, recipe, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        services.resolver.resolve(Recipe.from_mapping(recipe))
    assert is_one_sentence(refusal.value)


@given(
    st.dictionaries(
        st.sampled_from(list(MusicOptions.model_fields)), st.from_type(int | float | str | list[int] | None)
    )
)
def test_any_options_are_accepted_or_refused(options):
    try:
        outcome = MusicOptions.parse(options).clean_text().make_repeatable().workload()["decode"]
    except InputError as error:
        outcome = str(error)
    assert outcome


def test_a_resolved_recipe_resolves_to_itself(services):
    first = services.resolver.resolve(
        Recipe.from_mapping(music(lyrics="One line", oss_steps="1, 4 9", lora="example/lora"))
    )
    again = services.resolver.resolve(Recipe.from_mapping(json.loads(json.dumps(first.recipe))))
    assert again.options == first.options
    assert (first.options.oss_steps, first.recipe["options"]["lora"]) == ((1, 4, 9), "example/lora")


def test_raw_skips_the_clean_up(services):
    recipe = Recipe.from_mapping(music(lyrics="We’re here\n"))
    assert [services.resolver.resolve(recipe, raw=raw).options.lyrics for raw in (False, True)] == [
        "We're here",
        "We’re here\n",
    ]


def test_a_path_is_looked_for_beside_the_recipe_first(services, tmp_path):
    write_lora(beside := tmp_path / "example" / "lora" / "mine.safetensors")
    assert services.resolver.resolve(Recipe.from_mapping(music(lora="example/lora"), tmp_path)).options.lora == str(
        beside
    )


def test_a_web_request_reaches_only_the_models_root(services, tmp_path):
    assert services.resolver.resolve(Recipe("music", None, {"lora": "example/lora"}, folder=None)).options.lora
    write_lora(tmp_path / "mine.safetensors")
    for outside in (str(tmp_path), "..", "example/../.."):
        with pytest.raises(InputError):
            services.resolver.resolve(Recipe("music", None, {"lora": outside}, folder=None))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_file_reads_the_same_however_it_is_saved(tmp_path, encoding):
    (file := tmp_path / "song.json").write_text(
        json.dumps(RECIPE, indent=2, ensure_ascii=False), encoding, newline="\r\n"
    )
    assert read_recipe(file).as_dict() == RECIPE


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{\n"task": music}', "line 2"),
        (bytes(range(256)), "not UTF-8"),
        (b'{"task": "music", "task": "speak"}', "two different values"),
        (b"[" * 200_000, "too large"),
        (b" " * 2_000_000, "limit of 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_names_its_fault(tmp_path, content, cause):
    (file := tmp_path / "song.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_recipe(file)


@pytest.mark.parametrize("task", ["music", "speak"])
def test_every_preset_is_ready_to_run(task):
    warnings = [
        parse_options(recipe).clean_text().make_repeatable().warnings() for recipe in shipped_presets(task).values()
    ]
    assert len(warnings) >= (12 if task == "music" else 1)
    assert not any(warnings)


def test_a_saved_preset_overwrites_nothing_and_a_spoilt_one_hides_nothing(tmp_path):
    presets, recipe = PresetLibrary(tmp_path), Recipe.from_mapping(RECIPE)
    assert [presets.save(name, recipe) for name in ("../夜: 1.5", "../夜: 1.5")] == ["夜 1.5", "夜 1.5 (2)"]
    (tmp_path / "spoilt.json").write_text("{")
    presets.remove("夜 1.5")
    assert {name: saved.as_dict() for name, saved in presets.own("music").items()} == {"夜 1.5 (2)": RECIPE}
    with pytest.raises(InputError, match="needs a name"):
        presets.save(" / ", recipe)


APP_SETTINGS = {
    "task": "text2music",
    "format": "wav",
    "lora_name_or_path": "none",
    "prompt": "folk",
    "lyrics": "La",
    "audio_duration": 60.5,
    "infer_step": 27,
    "scheduler_type": "heun",
    "cfg_type": "cfg",
    "use_erg_lyric": False,
    "oss_steps": [],
    "timecosts": {"diffusion": 1.5},
    "actual_seeds": [11],
    "retake_seeds": [22],
    "retake_variance": 0.3,
    "repaint_start": 0,
    "repaint_end": 0,
    "edit_n_min": 0.2,
    "edit_target_prompt": None,
    "src_audio_path": "song.wav",
    "audio2audio_enable": False,
    "ref_audio_strength": 0.4,
    "ref_audio_input": "demo.wav",
}


@pytest.mark.parametrize(
    ("changes", "task", "expected"),
    [
        (
            {},
            "music",
            {"tags": "folk", "steps": 27, "seed": 11, "duration": 60.5, "scheduler": "heun", "erg_lyric": False},
        ),
        ({"audio_duration": -1, "lora_name_or_path": "C:\\loras\\mine"}, "music", {"duration": None, "lora": "mine"}),
        ({"lora_name_or_path": "/data/ace_step_v1_chinese_rap_lora"}, "music", {"lora": OFFICIAL_LORA}),
        ({"task": "retake"}, "retake", {"seed": 11, "retake_seed": 22, "variance": 0.3, "source": None}),
        (
            {"task": "repaint", "repaint_start": 5, "repaint_end": 9},
            "repaint",
            {"start": 5, "end": 9, "source": "song.wav"},
        ),
        ({"task": "extend", "repaint_start": -4, "repaint_end": 70.5}, "extend", {"before": 4, "after": 10}),
        ({"audio2audio_enable": True}, "audio2audio", {"strength": 0.4, "source": "demo.wav"}),
        ({"task": "edit", "edit_target_prompt": "jazz"}, "edit", {"target_tags": "jazz", "seed": 22, "edit_min": 0.2}),
    ],
)
def test_the_settings_that_ace_steps_own_app_saves(tmp_path, changes, task, expected):
    (file := tmp_path / "output_1_input_params.json").write_text(json.dumps(APP_SETTINGS | changes))
    recipe = read_recipe(file)
    assert recipe.task == task
    assert {name: getattr(parse_options(recipe), name) for name in expected} == expected


@given(
    st.sampled_from(["extend", "edit", "text2music"]),
    st.sampled_from(list(APP_SETTINGS)),
    st.sampled_from([None, "x", 3, [], {}]),
)
def test_spoilt_app_settings_are_read_or_refused(task, name, value):
    try:
        outcome = to_recipe(APP_SETTINGS | {"task": task, name: value})
    except InputError as error:
        outcome = str(error)
    assert outcome
