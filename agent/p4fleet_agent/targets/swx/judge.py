"""Whether the SWX switch would do what a program for p4c-dpdk says."""

from collections.abc import Iterator, Mapping

from p4fleet_agent.targets.base import P4INFO, Compiled
from p4fleet_agent.targets.swx import architecture, const_entries, miscompiled, spec
from p4fleet_agent.targets.swx.driver import SPEC, SwxDriver
from p4fleet_agent.targets.swx.ir import Node, Program
from p4fleet_agent.targets.verdict import Finding, Verdict

ACCEPTED, IR = "accepted", "program.json"  # native/translate.sh writes them.
EVIDENCE = (ACCEPTED, IR, SPEC, P4INFO, const_entries.FILE)
_OTHER_PACKAGES = {"V1Switch": "the v1model architecture"}
_MATCH_KINDS = ("exact", "lpm", "ternary", "selector")


def judge(evidence: Mapping[str, str], driver: SwxDriver) -> Verdict | None:
    if not evidence[ACCEPTED]:
        return None
    try:
        program = Program(evidence[IR])
    except ValueError:
        unseen = Finding(what="this program, as it did not describe it for p4fleet to check")
        return Verdict(findings=(unseen,) if evidence[SPEC] else ())
    if program.package not in ("PSA_Switch", "PNA_NIC"):
        what = _OTHER_PACKAGES.get(program.package, f"the package {program.package}")
        return Verdict(findings=(Finding(what=what, place=program.declared["main"].place),))
    found = list(architecture.findings(program))
    blocks, tables = architecture.running_blocks(program), []
    for block in blocks:
        found += miscompiled.findings(block)
        tables += [each for each in block["controlLocals"] if each.kind == "P4Table"]
    found += [finding for table in tables for finding in _in_keys(table)]
    if evidence[SPEC]:
        found += [Finding(what=each) for each in spec.beyond_reach(evidence[SPEC])]
        found += _lost_lookups(blocks)
        found += _unloaded_entries(tables, Compiled((), evidence), driver)
    return Verdict(findings=tuple(dict.fromkeys(found)))


def _property(table: Node, name: str) -> Node:
    return next((each for each in table["properties"]["properties"] if each.name == name), Node({}))["value"]


def _in_keys(table: Node) -> Iterator[Finding]:
    for key in _property(table, "key")["keyElements"]:
        kind = key["matchType"].name
        if kind not in _MATCH_KINDS:
            yield key.finding(f"a match by {kind}", table.place)
        elif kind == "lpm" and key["expression"]["type"].number("size") % 8:
            # The key is widened to 32 bits, from whose top a prefix would count.
            yield key.finding("a prefix of a key that is not whole bytes", table.place)


def _lost_lookups(blocks: list[Node]) -> Iterator[Finding]:
    """repair.awk finds the table of a `switch` by its cases, and NoAction does not tell."""
    for node, place in (each for block in blocks for each in block["body"].walk()):
        cases = {case["label"].name.partition("_")[0] for case in node["cases"]}
        if node["expression"].name == "action_run" and cases <= {"", "NoAction"}:
            yield Finding(what="a switch on action_run with no case but NoAction", place=place)


def _unloaded_entries(tables: list[Node], compiled: Compiled, driver: SwxDriver) -> Iterator[Finding]:
    filled = [table for table in tables if list(_property(table, "entries")["entries"])]
    try:
        loaded = {entry.table.name for entry in driver.encoder(compiled).const_entries()} if filled else set()
    except ValueError:
        loaded = set()
    if len(loaded) < len(filled):
        yield filled[0].finding("const entries in a table that P4Runtime cannot describe", "")
