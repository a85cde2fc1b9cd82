"""A scrape costs what it exports, however many entries the program has."""

import asyncio
from pathlib import Path

from p4fleet_agent.p4.entities import Call, Change, Entry, Update
from p4fleet_agent.p4.records import Fitter
from p4fleet_agent.serve.counter_metrics import MAX_CELLS, Sample, take
from p4fleet_agent.state.manifests import Manifests
from p4fleet_agent.state.program_state import ProgramState
from p4fleet_agent.state.runtime import Runtime
from p4fleet_agent.targets.bmv2.encoder import Bmv2Encoder
from p4fleet_api.resources.program_spec import ProgramSpec, Resources
from p4fleet_api.resources.program_status import Release
from tests.agent.stand_ins import Disk, StandIn

ARTIFACT = Path(__file__).parents[1] / "released/4815b08/artifact"
ENCODER = Bmv2Encoder(
    (ARTIFACT / "switch.json").read_text().replace('"max_size" : 1024', '"max_size" : 100000'),
    (ARTIFACT / "p4info.json").read_text(),
    notifies=True,
)


async def forwarding(folder, count):
    """With that many entries in the table that has the direct counter `hits`. Each cell has counted 7 frames."""

    async def encoder_of(artifact):
        return ENCODER

    async def get(cells):
        return ["7 420"] * sum(1 if each.startswith("hits") else int(each.split()[-1]) for each in cells)

    state = ProgramState(Disk(), str(folder), Manifests(Disk(), f"{folder}/control", encoder_of), print)
    name = await state.manifests.store("a", ENCODER, ProgramSpec(), None)
    release = Release(
        generation=1, source_hash="s", recipe="r", artifact="a", resources=Resources(), entries=name
    )
    state.attach(switch := StandIn(release))
    switch.lines.get = get
    await state.fill(switch, release)
    await state.take_over(switch)

    table = next(each for each in ENCODER.info.tables if each.counter)
    anything, call = tuple(key.anything for key in table.keys), Call(table.actions[0], (1,))
    updates = [Update(Change.INSERT, Entry(table, anything, 1 + n, call)) for n in range(count)]
    runtime = Runtime(state)
    assert not any(await runtime.write(updates))
    return runtime


def test_beside_a_large_table_the_other_counters_are_exported_and_no_entry_is_decoded(tmp_path, monkeypatch):
    async def scrape():
        runtime = await forwarding(tmp_path, 5 * MAX_CELLS)
        monkeypatch.delattr(Fitter, "entity")
        await take(runtime, "hits, frames", sample)

    sample = Sample()
    asyncio.run(scrape())
    assert sample.left_out == {"hits": "tooMany"}
    assert sample.cells == {("In.frames", str(n)): {"packets": 7, "bytes": 420} for n in range(8)}


def test_a_direct_counter_is_exported_whole_up_to_the_limit(tmp_path):
    async def scrape():
        await take(await forwarding(tmp_path, MAX_CELLS), "hits, frames[0]", sample)

    sample = Sample()
    asyncio.run(scrape())
    assert (len(sample.cells), sample.left_out) == (MAX_CELLS, {"frames[0]": "tooMany"})
    assert sample.cells["In.hits", "priority=1"] == {"packets": 7, "bytes": 420}
