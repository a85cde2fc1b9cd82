"""Helm, on deploy/chart."""

import json
import subprocess

from tests.cluster.prepare import HELM, ROOT

CHART = ROOT / "deploy/chart"


def helm(*arguments, values=None):
    """Raises ValueError with what Helm said."""
    line = [HELM, *arguments, *(["--values", "-"] if values else [])]
    done = subprocess.run(line, input=json.dumps(values), capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return done.stdout
