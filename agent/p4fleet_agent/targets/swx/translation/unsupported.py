"""What is refused, and what its author can do instead."""

from p4fleet_agent.targets.p4c import folding
from p4fleet_agent.targets.verdict import Verdict

_ON_BMV2 = "use p4c-bm2-ss, which takes programs for v1model"
_BY_A_CONTROLLER = (
    "no switch here adds entries by itself, so keep flows in a Register, or let a controller write them"
)
# By the first words of a finding. BMv2 has the others.
_ADVICE = {
    "add_entry": _BY_A_CONTROLLER,
    "allocate_flow_id": _BY_A_CONTROLLER,
    "set_entry_expire_time": _BY_A_CONTROLLER,
    "restart_expire_timer": _BY_A_CONTROLLER,
    "decryption": "no switch here decrypts, so link the program to a pod that does",
    "ipsec_accelerator": "no switch here decrypts, so link the program to a pod that does",
    "the extern": "no switch here loads externs of a program's own, so write it in P4",
    "the table property": "remove the property",
    "the hash algorithm": "use CRC32 or CRC16",
    "the package": "write it for the PSA, the PNA or v1model",
    folding.WHAT: folding.ADVICE,
    "PSA_PORT_CPU": "use the number that the P4Program's cpuPort gives",
    "setting egress_port": "call send_to_port, or set drop to false",
    "a size of": "make it smaller",
    "a program nested": "split its longest expression, or its longest chain of ifs",
    "a header that is not whole bytes": "pad the header",
    "a checksum over": "pad the data with zeros",
    "an emit in a loop": "emit the whole stack",
    "more than one lpm key": "make the others ternary",
    "entries in a table": "remove @hidden, and give each key a @name and a bit<N> type",
}


class Unsupported(Exception):
    """`what` is empty if it follows from something that has been refused already."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.place = ""


def advice(verdict: Verdict) -> str:
    each_once = dict.fromkeys(
        next((said for words, said in _ADVICE.items() if finding.what.startswith(words)), _ON_BMV2)
        for finding in verdict.findings
    )
    return "; ".join(each_once)
