"""`make test-package`: what pip installs runs the demo, far from this checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from p4fleet_cli.local import binaries

ROOT = Path(__file__).parents[2]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_a_new_environment_runs_the_demo_and_the_kubectl_plugin(tmp_path, route):
    def run(*line):
        path = f"{tmp_path}/env/bin:{os.defpath}"
        done = subprocess.run(
            line,
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "T4P4S_DIR": ""},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", "env")
    if route == "wheel":
        run("pip", "wheel", "--no-deps", ROOT)
    run("pip", "install", next(tmp_path.glob("*.whl")) if route == "wheel" else f"git+{ROOT.as_uri()}")

    assert "rewritten by the program" in run("p4fleet", "demo")
    assert "explain" in run(binaries.folder() / "kubectl", "p4", "--help")
