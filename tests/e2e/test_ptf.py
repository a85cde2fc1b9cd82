"""`p4fleet ptf`, with other people's tests as they are."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from tests.e2e.harness import BMV2, P4FLEET, needs_bmv2
from tests.e2e.networks import TUTORIALS, needs_tutorials

PYTHON = Path(os.environ.get("P4RUNTIME_SHELL_PYTHON", "none"))
GUIDE = Path(os.environ.get("P4_GUIDE", ""))
pytestmark = [
    needs_bmv2,
    pytest.mark.skipif(
        not PYTHON.with_name("ptf").exists(), reason="needs ptf beside P4RUNTIME_SHELL_PYTHON"
    ),
]


@pytest.fixture
def ptf(fleet, tmp_path):
    line = [
        PYTHON,
        "-B",
        Path(__file__).parent / "clients/with_device_config.py",
        shutil.which("ptf", path=PYTHON.parent),
    ]
    (tmp_path / "ptf").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, line))} "$@"\n')
    (tmp_path / "ptf").chmod(0o755)
    (tmp_path / "logs").mkdir()

    def run(source, tests, *more):
        done = subprocess.run(
            [
                P4FLEET,
                "ptf",
                source,
                "--command",
                BMV2,
                "--dir",
                fleet.folder.path,
                "--test-dir",
                tests,
                *more,
            ],
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert fleet.call("GET", kinds.PROGRAM.path())["items"] == []
        return done.returncode, done.stdout

    return run


@needs_tutorials
def test_the_tutorials_tests_pass_with_the_solution_and_fail_with_a_mistake(ptf, tmp_path):
    basic = TUTORIALS / "exercises/basic"
    code, said = ptf(basic / "solution/basic.p4", basic / "ptf")
    assert (code, said.count(" ... ok")) == (0, 6), said
    (tmp_path / "wrong.p4").write_text(
        (basic / "solution/basic.p4").read_text().replace("ttl - 1", "ttl - 2")
    )
    code, said = ptf(tmp_path / "wrong.p4", basic / "ptf", "basic_fwd.FwdTest")
    assert code == 1 and "failures=1" in said, said


@pytest.mark.skipif(not os.environ.get("P4_GUIDE"), reason="needs P4_GUIDE")
def test_the_p4_guides_demo1_passes(ptf):
    code, said = ptf(GUIDE / "demo1/demo1.p4_16.p4", GUIDE / "demo1/ptf", "--pypath", GUIDE / "testlib")
    assert (code, said.count(" ... ok")) == (0, 3), said
