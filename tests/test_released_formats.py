"""What users stored with a release opens whole. Each sample was written by that release's own code.

A release's folder has samples of one JSON value each. Its `program/` is what a node stored of one program on BMv2,
and `artifact/` has the files that describe that program: tests/e2e/p4/controlled.p4, with ALL defined.
"""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from p4fleet_agent.build.cache import Manifest
from p4fleet_agent.hosts.processes import Record
from p4fleet_agent.p4.entities import Change, Group, Replica, Update
from p4fleet_agent.program.latency import HistoryLine
from p4fleet_agent.serve.p4runtime.outlines import outline
from p4fleet_agent.serve.p4runtime.schema import Schema
from p4fleet_agent.state.manifests import Manifests
from p4fleet_agent.state.program_state import ProgramState
from p4fleet_agent.state.record_files import HEAD
from p4fleet_agent.state.runtime import Runtime
from p4fleet_agent.switches.switch import State as SwitchState
from p4fleet_agent.targets.bmv2.encoder import Bmv2Encoder
from p4fleet_api.resources.link import P4Link
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_set import P4ProgramSet
from p4fleet_cli.bench.results import Results
from p4fleet_cli.local.state import State
from p4fleet_controller.programs.status import is_placed_as_written, migrated
from tests.agent.stand_ins import Disk, StandIn

RELEASED = Path(__file__).parent / "released"
MODELS = {
    "p4program.json": P4Program,
    "p4link.json": P4Link,
    "p4node.json": P4Node,
    "p4programset.json": P4ProgramSet,
    "record.json": Record,
    "manifest.json": Manifest,
    "latency.jsonl": HistoryLine,
    "runs.json": Results,
    "state.json": State,
}
each_program = pytest.mark.parametrize(
    "release", sorted(each.parent for each in RELEASED.glob("*/program")), ids=lambda path: path.name
)


def lost(stored, opened, path=""):
    """The paths of what was stored and is not there, or not the same, once opened."""
    if isinstance(stored, dict) and isinstance(opened, dict):
        return [each for key in stored for each in lost(stored[key], opened.get(key), f"{path}.{key}")]
    if isinstance(stored, list) and isinstance(opened, list) and len(stored) == len(opened):
        return [each for pair in zip(stored, opened, strict=True) for each in lost(*pair, f"{path}[]")]
    return [] if stored == opened else [path]


@pytest.mark.parametrize(
    "sample", sorted(RELEASED.glob("*/*.*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_nothing_of_a_stored_sample_is_lost(sample):
    stored = json.loads(sample.read_text())
    opened = MODELS[sample.name].model_validate(stored).model_dump(mode="json", by_alias=True)
    if "apiVersion" in stored:  # The rest is Kubernetes's.
        stored = {part: stored[part] for part in ("spec", "status") if part in stored}
    if sample.name == "record.json":  # Version 2 always left it empty.
        assert not stored.pop("framesBefore", None)
    if sample.name == "manifest.json":  # It exempted a program from refusals, which nothing does now.
        stored["verdict"].pop("writtenForIt", None)
    assert lost(stored, opened) == []


@pytest.mark.parametrize("sample", sorted(RELEASED.glob("*/p4program.json")))
def test_a_stored_program_is_not_placed_again(sample):
    program = P4Program.model_validate_json(sample.read_text())
    assert is_placed_as_written(program.but(status=migrated(program)))


async def adopted(release, folder):
    """The state in `folder`, in charge of a stand-in for the release's switch; and that switch's lines."""

    async def encoder_of(artifact):
        texts = ((release / "artifact" / name).read_text() for name in ("switch.json", "p4info.json"))
        return Bmv2Encoder(*texts, notifies=True)

    manifests = Manifests(Disk(), f"{folder}/control", encoder_of)
    state = ProgramState(Disk(), str(folder), manifests, lambda *warning: pytest.fail(str(warning)))
    record = Record.model_validate_json((release / "record.json").read_text())
    state.attach(switch := StandIn(record.release, SwitchState.FORWARDING))
    await state.fill(switch, switch.release)
    await state.take_over(switch)
    return state, switch.lines


@each_program
def test_the_manifests_entities_give_the_very_lines_that_the_switch_holds(release, tmp_path):
    shutil.copytree(release / "program/control", tmp_path / "control")
    (held,) = (each for each in (tmp_path / "control").iterdir() if not each.suffix)
    _, lines = asyncio.run(adopted(release, tmp_path))
    assert lines.held == set(held.read_text().splitlines())


@each_program
def test_all_that_clients_wrote_opens_and_outlasts_the_next_write(release, tmp_path):
    shutil.copytree(release / "program", tmp_path, dirs_exist_ok=True)
    journal, written = tmp_path / "written.jsonl", {}
    for batch in journal.read_text().splitlines()[1:]:
        written |= {json.dumps(key): value for key, value in json.loads(batch)}
    written = {key: value for key, value in written.items() if value is not None}

    async def held(state):
        records = (await state.current()).holdings.clients
        return {json.dumps(json.loads(key)): json.loads(value) for key, value in records.items()}

    async def check():
        state, lines = await adopted(release, tmp_path)
        first = await held(state)
        assert first.keys() == written.keys()
        for key, value in written.items():
            if json.loads(key)[0] in ("group", "session"):  # A replica has since gained the form of its port.
                value[0] = [[*replica, False] for replica in value[0]]
        assert first == written

        assert await Runtime(state).write([Update(Change.INSERT, Group(9, (Replica(1),)))]) == [None]
        assert journal.read_bytes().startswith(HEAD)
        again, lines_again = await adopted(release, tmp_path)
        assert (await held(again)).keys() == {*written, '["group", 9]'} and lines_again.held == lines.held

    asyncio.run(check())


@each_program
def test_a_cookie_still_belongs_to_its_pipeline(release, tmp_path):
    shutil.copytree(release / "program", tmp_path, dirs_exist_ok=True)

    async def cookie():
        state, _ = await adopted(release, tmp_path)
        return await state.cookie.get(outline(Schema(await Runtime(state).p4info()).message))

    assert asyncio.run(cookie()) == json.loads((release / "program/cookie.json").read_text())["cookie"]
