"""Each limit in docs/reference.md, just under it and far over it, in a child process with little memory and time."""

import json
import os
import subprocess
import sys
from functools import cache

import pytest

from tests.e2e.limits.capped import LONG, QUICK, cases_of
from tests.support.helpers import ROOT


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    @cache
    def of(modules):
        folder = str(tmp_path_factory.mktemp("capped"))
        child = subprocess.run(
            [sys.executable, "-m", "tests.e2e.limits.capped", *modules],
            env=os.environ | {"TONEWRIGHT_HOME": folder, "GRADIO_TEMP_DIR": folder, "HF_ENDPOINT": "none:"},
            cwd=ROOT,
            capture_output=True,
            encoding="utf-8",
            timeout=1200,
        )
        faults = dict(json.loads(line).popitem() for line in child.stdout.splitlines())
        return lambda case: faults.get(case, f"The child ended with {child.returncode}: {child.stderr[-1000:]}")

    return of


@pytest.mark.parametrize("case", [case for module in QUICK for case in cases_of(module)])
def test_under_a_cap(outcomes, case):
    assert not (fault := outcomes(QUICK)(case)), fault


@pytest.mark.release
@pytest.mark.parametrize("case", [case for module in LONG for case in cases_of(module)])
def test_what_takes_long_under_a_cap(outcomes, case):
    assert not (fault := outcomes(LONG)(case)), fault
