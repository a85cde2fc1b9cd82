from p4fleet_api.resources.link import P4Link
from p4fleet_api.resources.program import P4Program
from p4fleet_cli.drawing import dot


def test_a_program_is_drawn_in_its_node_and_a_missing_end_outside_in_red():
    metadata = {"name": "web", "namespace": "lab"}
    program = P4Program(metadata=metadata, spec={}, status={"node": "node-1", "phase": "Running"})
    ends = [{"program": "web", "port": 0}, {"pod": "web", "interface": "net1"}]
    link = P4Link(metadata=metadata, spec={"ends": ends})
    assert [line.strip() for line in dot([program], [link]).splitlines()[2:-1]] == [
        '"lab/pod/web" [label="web", shape="ellipse", color="red", style="dashed"]',
        'subgraph "cluster_node-1" {',
        'label="node-1"',
        '"lab/p4program/web" [label="web", shape="box"]',
        "}",
        '"lab/p4program/web" -- "lab/pod/web" [taillabel="0", headlabel="net1", color="red", style="dashed"]',
    ]
