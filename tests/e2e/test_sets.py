from contextlib import ExitStack

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import SPEC, STAMP, Refused, condition, is_ready, stamping
from tests.e2e.waiting import until


def template(text=SPEC, **spec):
    return {"spec": {"compilerCommand": "p4fleet-swxc", "source": {"inline": text}, **spec}}


def members(fleet):
    return {each["metadata"]["name"]: each for each in fleet.list(kinds.PROGRAM)}


def test_a_set_of_three_survives_a_broken_update_and_goes_on_when_it_is_mended(fleet):
    fleet.create(kinds.SET, "s", spec={"replicas": 3, "template": template()})
    assert fleet.wait("s", is_ready, kinds.SET)["status"]["readyReplicas"] == 3
    assert sorted(each["status"]["node"] for each in members(fleet).values()) == [
        "node-1",
        "node-2",
        "node-3",
    ]

    with ExitStack() as stack:
        flows = [stack.enter_context(fleet.traffic(each)) for each in members(fleet).values()]
        fleet.patch("s", kinds.SET, spec={"template": template("not a spec")})
        halted = fleet.wait("s", lambda each: condition(each, "Ready")["reason"] == "Halted", kinds.SET)
        assert (
            condition(halted, "Ready")["message"].startswith("s-0: CompileError")
            and halted["status"]["readyReplicas"] == 3
        )
        assert [each["metadata"]["generation"] for each in members(fleet).values()] == [2, 1, 1]
        assert [(flow.stamp(), flow.gaps()) for flow in flows] == [(STAMP, [])] * 3

        fleet.patch("s", kinds.SET, spec={"template": template(stamping(1))})

        def one_at_a_time():
            now = list(members(fleet).values())
            assert sum(not is_ready(each) for each in now) <= 1
            return all(is_ready(each) and "ff01" in each["spec"]["source"]["inline"] for each in now)

        until(one_at_a_time)
        assert [flow.stamp() for flow in flows] == ["02:00:00:c0:ff:01"] * 3
    fleet.kubectl("wait", "--for=condition=Ready", "p4set/s")


def test_scaling_and_deleting_the_example_set(fleet):
    fleet.kubectl("create", "configmap", "firewall", "--from-file", EXAMPLES / "firewall/psa.spec")
    assert "3/3 nodes" in fleet.cli(
        "explain", "-n", fleet.namespace, "-f", str(EXAMPLES / "firewall/set.yaml")
    )
    fleet.kubectl("apply", "-f", EXAMPLES / "firewall/set.yaml")
    fleet.kubectl("scale", "p4programset/firewalls", "--replicas=5")
    fleet.wait("firewalls", lambda each: each.get("status", {}).get("readyReplicas") == 5, kinds.SET)
    nodes = [each["status"]["node"] for each in members(fleet).values()]
    assert all(nodes[n] != nodes[n + 1] for n in range(4))

    fleet.kubectl("scale", "p4programset/firewalls", "--replicas=1")
    until(lambda: list(members(fleet)) == ["firewalls-0"])
    fleet.kubectl("delete", "p4set", "firewalls")
    until(lambda: not members(fleet) and not any(map(fleet.switches, nodes)))


def test_every_node_follows_the_nodes_that_match(fleet):
    def label(node, value):
        fleet.patch(node, kinds.NODE, metadata={"labels": {fleet.namespace: value}})

    label("node-1", "yes")
    fleet.create(
        kinds.SET, "s", spec={"everyNode": True, "template": template(nodeSelector={fleet.namespace: "yes"})}
    )
    assert fleet.stamp_of(fleet.ready("s-node-1")) == STAMP
    label("node-3", "yes")
    label("node-1", None)
    assert fleet.ready("s-node-3")["status"]["node"] == "node-3"
    until(lambda: list(members(fleet)) == ["s-node-3"])


def test_members_that_were_never_placed_go_with_their_set(fleet):
    fleet.create(kinds.SET, "s", spec={"replicas": 2, "template": template(nodeName="nowhere")})
    fleet.reason("s-1", "Scheduled", "Unschedulable")
    fleet.kubectl("delete", "p4set", "s")
    until(lambda: not members(fleet))


def test_a_set_says_when_a_name_is_taken_and_needs_one_way_of_counting(fleet):
    fleet.apply("s-0", nodeName="nowhere")
    fleet.create(kinds.SET, "s", spec={"replicas": 1, "template": template()})
    fleet.wait(
        "s", lambda each: '"s-0" already exists' in condition(each, "Ready").get("message", ""), kinds.SET
    )
    assert "ownerReferences" not in fleet.get("s-0")["metadata"]
    with pytest.raises(Refused, match="either replicas or everyNode"):
        fleet.create(kinds.SET, "both", spec={"replicas": 1, "everyNode": True, "template": template()})


def test_a_rollout_halts_at_an_annotation_that_no_node_matches(fleet):
    fleet.create(kinds.SET, "s", spec={"replicas": 2, "template": template()})
    fleet.wait("s", is_ready, kinds.SET)
    fleet.patch(
        "s", kinds.SET, spec={"template": {"metadata": {"annotations": {"p4fleet.io/node-regex": "nowhere"}}}}
    )

    fleet.wait("s", lambda each: condition(each, "Ready")["reason"] == "Halted", kinds.SET)
    assert [
        "p4fleet.io/node-regex" in each["metadata"]["annotations"] for each in members(fleet).values()
    ] == [True, False]


def test_a_rollout_passes_a_lost_node_and_keeps_the_marks_of_others(fleet):
    first = template() | {"metadata": {"labels": {"old": "yes"}}}
    fleet.create(kinds.SET, "s", spec={"everyNode": True, "maxUnavailable": "50%", "template": first})
    fleet.wait("s", is_ready, kinds.SET)
    fleet.kubectl("label", "p4program/s-node-2", "team=red")
    fleet.kubectl("annotate", "p4program/s-node-2", "example.com/note=kept")
    note = "p4fleet.io/template-keys"  # Earlier releases wrote none.
    fleet.patch("s-node-2", metadata={"annotations": {note: None}})
    fleet.wait("s-node-2", lambda each: note in each["metadata"]["annotations"])
    fleet.kill("agent/node-1")
    fleet.reason("s-node-1", "Ready", "NodeLost")

    fleet.patch("s", kinds.SET, spec={"template": template(stamping(1)) | {"metadata": None}})
    waiting = fleet.wait(
        "s",
        lambda each: each["status"]["observedGeneration"] == each["status"]["updatedReplicas"] == 2,
        kinds.SET,
    )
    assert condition(waiting, "Ready")["message"].endswith("waiting for the node of s-node-1")
    marked = fleet.get("s-node-2")["metadata"]
    assert marked["labels"] == {"p4fleet.io/set": "s", "team": "red"}
    assert marked["annotations"]["example.com/note"] == "kept"

    fleet.local("start", "agent/node-1")
    fleet.wait("s", is_ready, kinds.SET)
    assert [fleet.stamp_of(each) for each in members(fleet).values()] == ["02:00:00:c0:ff:01"] * 3
    with pytest.raises(Refused, match="maxUnavailable must be"):
        fleet.patch("s", kinds.SET, spec={"maxUnavailable": "0%"})


def test_orphaned_members_are_adopted_with_no_frame_lost(fleet):
    spec = {"replicas": 1, "template": template()}
    fleet.create(kinds.SET, "s", spec=spec)
    with fleet.traffic(before := fleet.ready("s-0")) as flow:
        fleet.kubectl("delete", "p4set", "s", "--cascade=orphan")
        assert "ownerReferences" not in fleet.get("s-0")["metadata"]
        again = fleet.create(kinds.SET, "s", spec=spec)
        fleet.wait("s", is_ready, kinds.SET)
        assert (flow.stamp(), flow.gaps()) == (STAMP, [])
    after = fleet.get("s-0")["metadata"]
    assert (after["uid"], after["generation"]) == (before["metadata"]["uid"], 1)
    assert [each["uid"] for each in after["ownerReferences"]] == [again["metadata"]["uid"]]
