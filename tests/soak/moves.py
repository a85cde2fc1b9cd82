"""The second part of `make soak`: each victim at each step of a move and of a swap, with a program that counts."""

import argparse
import logging
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.e2e import move_faults
from tests.e2e.conftest import running_cluster
from tests.e2e.harness import Fleet


def be_patient_with_agents(fleet):
    """Or on a slow machine, each restart of an agent would be the loss of a node."""
    fleet.local("stop", "controller")
    state = fleet.folder.load()
    state.components["controller"].argv.append("--node-grace-seconds=60")
    fleet.folder.save(state)
    fleet.local("start", "controller")


def main():
    logging.disable()  # The client says much of each session that ends.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    faults = random.Random(parser.parse_args().seed).sample(move_faults.ALL, len(move_faults.ALL))
    with TemporaryDirectory() as folder, running_cluster(folder, len(move_faults.NODES)):
        be_patient_with_agents(fleet := Fleet(folder))
        with move_faults.counting(fleet) as sockets:
            for step, victim in faults:
                print(f"Killing the {victim} when {step}", flush=True)
                lost, told = move_faults.strike(fleet, sockets, step, victim)
                print(f"  {lost} frames lost; warnings: {', '.join(told) or 'none'}")
                assert "EntriesLost" not in told
        for log in Path(folder, "logs").iterdir():
            assert "Traceback" not in log.read_text(), log.read_text()


if __name__ == "__main__":
    main()
