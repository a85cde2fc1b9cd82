"""`make soak`: applies, edits, deletes and kills at random from a seed, and checks throughout."""

import argparse
import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from p4fleet_api.kube import kinds
from tests.e2e.conftest import clear, running_cluster
from tests.e2e.harness import (
    BMV2,
    BMV2_STAMP,
    SPEC,
    T4P4S,
    V1MODEL,
    Fleet,
    Refused,
    condition,
    is_ready,
    needs_bmv2,
    ports_in_use,
    stamping,
)
from tests.e2e.waiting import until
from tests.soak.faults import FAULTS

NAMES = [f"p{n}" for n in range(4)]
NODES = ["node-1", "node-2", "node-3"]
COMPONENTS = ["controller", *(f"agent/{node}" for node in NODES)]
STAMPS = 4  # Few, so that the caches fill early and can then be seen not to grow.
SWAP_SHARE = 0.3  # Of the rounds, those that end with a swap; and of the swaps, those that lose their agent.
SPARED = ("controller", "agent/node-3")  # In the second half these are not killed, so that a leak would show.


class Soak:
    def __init__(self, fleet, seed):
        self.fleet, self.draw, self.counts = fleet, random.Random(seed), Counter()
        self.toolchains = [
            ("p4fleet-swxc", SPEC),
            *([(T4P4S, V1MODEL)] if os.environ.get("T4P4S_DIR") else []),
            *([] if needs_bmv2.args[0] else [(BMV2, BMV2_STAMP)]),
        ]
        self.wanted = {}  # Each program's stamp, or None while its source is broken.
        self.stamp_by_hash = {}
        self.killable = COMPONENTS
        self.killed = set()  # The UID and generation of each switch that was.

    def source(self, name, broken=False):
        (command, text), stamp = self.draw.choice(self.toolchains), self.draw.randrange(STAMPS)
        self.wanted[name] = None if broken else stamp
        self.counts[f"sources for {command.split()[0].removeprefix('./')}"] += 1
        return {
            "compilerCommand": command,
            "source": {"inline": "broken {" if broken else stamping(stamp, text)},
        }

    def act(self):
        fleet, draw, name = self.fleet, self.draw, self.draw.choice(NAMES)
        actions = ["edit", "broken edit", "new ports", "delete", "kill switch", "kill component", "lose node"]
        weights = [8, 2, 2, 3, 3, 2, 0.5, *(weight for weight, _ in FAULTS.values())]
        action = draw.choices([*actions, *FAULTS], weights)[0] if name in self.wanted else "apply"
        match action:
            case "apply":
                fleet.apply(name, **self.source(name))
            case "edit" | "broken edit":
                fleet.patch(name, spec=self.source(name, broken=action != "edit"))
            case "new ports":
                fleet.patch(name, spec={"ports": draw.choice([None, ["p0", "p1"], ["p3", "p2"]])})
            case "delete":
                del self.wanted[name]
                fleet.delete(name)
            case "kill switch":
                self.kill_switch(draw.choice(NODES))
            case "kill component" | "lose node":
                component = draw.choice(
                    [each for each in self.killable if action != "lose node" or each != "controller"]
                )
                fleet.kill(component)
                if action == "lose node":
                    there = component.removeprefix("agent/")
                    until(
                        lambda: (
                            not any(
                                is_ready(p) and p["status"]["node"] == there
                                for p in fleet.list(kinds.PROGRAM)
                            )
                        )
                    )
                fleet.local("start", component)
            case _:
                if FAULTS[action][1](fleet, draw, draw.choice(NODES)) is False:
                    return
        self.counts[action] += 1

    def kill_switch(self, node):
        for switch in self.fleet.switches(node)[:1]:
            with suppress(psutil.NoSuchProcess):
                own = [record for shell, record in self.fleet.records(node) if shell in switch.parents()]
                self.killed |= {(each["uid"], each["release"]["generation"]) for each in own}
                switch.send_signal(signal.SIGKILL)

    def was_killed_as_it_started(self, program):
        """Such an edit is rolled back, as the kill cannot be told from one for lack of memory."""
        metadata, rollback = program["metadata"], program.get("status", {}).get("rollback", {})
        was_killed = (metadata["uid"], metadata["generation"]) in self.killed
        return was_killed and f"generation {metadata['generation']} did not" in rollback.get("message", "")

    def records(self, node):
        """Of each switch that is there."""
        found = {record["id"]: (process, record) for process, record in self.fleet.records(node)}.values()
        # Those that are still there now were all there at one moment.
        return [record for process, record in found if record["ports"] and process.is_running()]

    def running(self, node):
        return [record["ports"] for record in self.records(node)]

    def check_always(self):
        statuses = [program.get("status", {}) for program in self.fleet.list(kinds.PROGRAM)]
        granted = [(status["node"], port) for status in statuses for port in status.get("ports", ())]
        assert len(granted) == len(set(granted)), f"a port is granted twice: {granted}"
        for node in NODES:
            records = self.records(node)
            held = [port for port, _ in {(port, each["uid"]) for each in records for port in each["ports"]}]
            assert len(held) == len(set(held)), f"a port of {node} has switches of two programs"
            switches = Counter(each["uid"] for each in records)
            assert max(switches.values(), default=0) <= 2, f"a program on {node} has three switches"
        self.counts["checks that no port is shared"] += 1

    def fault_at_rest(self):
        """None once every status is true: by the process table, and by a frame."""
        programs = self.fleet.list(kinds.PROGRAM)
        forwarding = [each for each in programs if each.get("status", {}).get("phase") == "Running"]
        for program in programs:
            name, generation = program["metadata"]["name"], program["metadata"]["generation"]
            scheduled, compiled = (condition(program, kind) for kind in ("Scheduled", "Compiled"))
            refused = [
                each["reason"]
                for each in (scheduled, compiled)
                if each.get("observedGeneration") == generation
            ]
            expected = "CompileError" in refused if self.wanted[name] is None else is_ready(program)
            if not expected and "Unschedulable" not in refused and not self.was_killed_as_it_started(program):
                return f"{name} has not settled: {program.get('status')}"
        for node in NODES:
            claimed = sorted(ports_in_use(each) for each in forwarding if each["status"]["node"] == node)
            if sorted(self.running(node)) != claimed:
                return f"{node} runs {self.running(node)}, but the statuses say {claimed}: {programs}"
        for program in forwarding:
            name, status = program["metadata"]["name"], program["status"]
            if is_ready(program) and self.wanted[name] is not None:
                self.stamp_by_hash[status["sourceHash"]] = f"02:00:00:c0:ff:{self.wanted[name]:02x}"
            stamp = self.fleet.stamp_of(program)
            if stamp is None or stamp != self.stamp_by_hash.get(status["sourceHash"], stamp):
                return f"{name} says that it forwards, and gave {stamp}"
        self.counts["frames that proved a status"] += len(forwarding)
        return None

    def round(self):
        for _ in range(self.draw.randint(1, 4)):
            with suppress(Refused):
                self.act()
            self.check_always()
        until(lambda: self.check_always() or not self.fault_at_rest(), 180, self.fault_at_rest)
        self.counts["rounds"] += 1
        if self.draw.random() < SWAP_SHARE:
            self.swap_under_traffic()

    def swap_under_traffic(self):
        fleet, draw = self.fleet, self.draw
        if not (ready := [each for each in fleet.list(kinds.PROGRAM) if is_ready(each)]):
            return
        program = draw.choice(ready)
        name, node = program["metadata"]["name"], program["status"]["node"]
        with fleet.traffic(program) as traffic:
            fleet.patch(name, spec=self.source(name))
            if draw.random() < SWAP_SHARE and (agent := f"agent/{node}") in self.killable:
                time.sleep(draw.uniform(0, 0.5))
                fleet.kill(agent)
                fleet.local("start", agent)
            until(lambda: self.check_always() or not self.fault_at_rest(), 180, self.fault_at_rest)
            status = fleet.get(name)["status"]
            has_moved = (status.get("node"), status.get("ports")) != (node, program["status"]["ports"])
            if has_moved or "stoppedFirst" in status:
                self.counts["edits that stopped first or moved"] += 1
            elif status["sourceHash"] != program["status"]["sourceHash"]:
                assert traffic.gaps() == [], (
                    f"the swap of {name} lost frames: {traffic.gaps()}; {program}, {status}"
                )
                self.counts["swaps that lost no frame"] += 1

    def footprint(self):
        """With no program there, so that two readings compare."""
        clear(self.fleet)
        self.wanted.clear()
        until(
            lambda: (
                not any(map(self.fleet.processes, NODES))
                and not list(self.fleet.folder.data.glob("nodes/*/[pw]*/*"))
            )
        )
        sizes = {}
        for name in SPARED:
            process = psutil.Process(self.fleet.component(name).pid)
            sizes |= {
                f"{name} MiB": process.memory_info().rss >> 20,
                f"{name} descriptors": process.num_fds(),
            }
        disk = subprocess.check_output(["du", "-sm", self.fleet.folder.data / "nodes"], text=True)
        return sizes | {"agents' disk MiB": int(disk.split()[0])}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder, running_cluster(folder, len(NODES)):
        soak, footprints = Soak(Fleet(folder), arguments.seed), []
        for _ in range(2):
            deadline = time.monotonic() + arguments.minutes * 30
            while time.monotonic() < deadline:
                soak.round()
            footprints.append(soak.footprint())
            soak.killable = [each for each in COMPONENTS if each not in SPARED]
        tracebacks = [
            log.read_text() for log in Path(folder, "logs").iterdir() if "Traceback" in log.read_text()
        ]
    for name, count in sorted(soak.counts.items()):
        print(f"{count:7} {name}")
    for name, halfway in footprints[0].items():
        print(f"{name}: {halfway} halfway, {footprints[1][name]} at the end")
        assert footprints[1][name] <= halfway * 1.15 + 15, f"{name} grows"
    assert not tracebacks, tracebacks[0]


if __name__ == "__main__":
    main()
