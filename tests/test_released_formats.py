"""What users stored with a release opens whole. Each sample was written by that release's own code."""

import json
from pathlib import Path

import pytest

from p4fleet_agent.build.cache import Manifest
from p4fleet_agent.hosts.processes import Record
from p4fleet_agent.program.latency import HistoryLine
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_set import P4ProgramSet
from p4fleet_cli.bench.results import Results
from p4fleet_cli.local.state import State
from p4fleet_controller.programs.status import is_placed_as_written

RELEASED = Path(__file__).parent / "released"
MODELS = {
    "p4program.json": P4Program,
    "p4node.json": P4Node,
    "p4programset.json": P4ProgramSet,
    "record.json": Record,
    "manifest.json": Manifest,
    "latency.jsonl": HistoryLine,
    "runs.json": Results,
    "state.json": State,
}


def lost(stored, opened, path=""):
    """The paths of what was stored and is not there, or not the same, once opened."""
    if isinstance(stored, dict) and isinstance(opened, dict):
        return [each for key in stored for each in lost(stored[key], opened.get(key), f"{path}.{key}")]
    if isinstance(stored, list) and isinstance(opened, list) and len(stored) == len(opened):
        return [each for pair in zip(stored, opened, strict=True) for each in lost(*pair, f"{path}[]")]
    return [] if stored == opened else [path]


@pytest.mark.parametrize(
    "sample", sorted(RELEASED.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_nothing_of_a_stored_sample_is_lost(sample):
    stored = json.loads(sample.read_text())
    opened = MODELS[sample.name].model_validate(stored).model_dump(mode="json", by_alias=True)
    if "apiVersion" in stored:  # The rest is Kubernetes's.
        stored = {part: stored[part] for part in ("spec", "status") if part in stored}
    assert lost(stored, opened) == []


@pytest.mark.parametrize("sample", sorted(RELEASED.glob("*/p4program.json")))
def test_a_stored_program_is_not_placed_again(sample):
    assert is_placed_as_written(P4Program.model_validate_json(sample.read_text()))
