"""`p4fleet test` and `make conformance`."""

import subprocess
import sys

from p4fleet_api.kube import kinds
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import Fleet, needs_p4c_dpdk

L2FWD, EXAMPLE = EXAMPLES / "l2fwd/psa.spec", EXAMPLES / "l2fwd/l2fwd.stf"
FRAME = "020000000002 020000000001"


def run(fleet, tmp_path, text, *options, source=L2FWD):
    (tmp_path / "my test.stf").write_text(text)
    return fleet.packet_test(source, tmp_path / "my test.stf", *options)


def test_the_example_is_right_and_leaves_nothing_behind(fleet):
    done = fleet.packet_test(L2FWD, EXAMPLE)
    assert (done.returncode, done.stdout) == (0, "right: 2 in, 1 out\n"), done.stderr
    default = Fleet(fleet.folder.path)
    assert not default.list(kinds.PROGRAM)
    assert [each["metadata"]["name"] for each in default.list(kinds.CONFIG_MAP)] == ["kube-root-ca.crt"]


def test_each_frame_that_differs_is_shown_beside_the_expected_one(fleet, tmp_path):
    done = run(
        fleet,
        tmp_path,
        f"""setdefault dmac forward(port:1)
        packet 0 {FRAME} 88b5 01
        expect 1 {FRAME} 88b5 02
        setdefault dmac forward(port:3)
        packet 0 {FRAME} 88b5 03
        expect 2 {FRAME} 88b5 03""",
    )
    assert done.returncode == 1, done.stderr
    assert done.stdout.splitlines()[:4] == [
        "my test.stf:3: another frame came out of port 1, after the packet of my test.stf:2",
        "  expected    0  02000000 00020200 00000001 88b502",
        "  seen        0  02000000 00020200 00000001 88b501",
        "                                                 ^",
    ]
    assert "my test.stf:6: no frame came out of port 2" in done.stdout
    assert "my test.stf:5: an unexpected frame came out of port 3" in done.stdout


def test_high_ports_tagged_frames_and_short_frames_pass_unchanged(fleet, tmp_path):
    frames = [f"{FRAME} 88a8 0005 8100 0006 88b5 01", "020000000002 aa"]
    text = "".join(f"packet 20 {each}\nexpect 23 {each} $\n" for each in frames)
    done = run(fleet, tmp_path, f"add dmac dstAddr:0x020000000002 forward(port:23)\n{text}")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_frame_that_the_program_makes_too_short_for_a_veth_is_seen_all_the_same(fleet, tmp_path):
    (tmp_path / "strip.spec").write_text(L2FWD.read_text().replace("\temit h.ethernet\n", ""))
    text = f"setdefault dmac forward(port:1)\npacket 0 {FRAME} 88b5 c0ffee\nexpect 1 c0ffee $"
    done = run(fleet, tmp_path, text, source=tmp_path / "strip.spec")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_test_that_could_not_run_is_neither_right_nor_wrong(fleet, tmp_path):
    send = f"packet 0 {FRAME} 88b5\n"
    for text, options, said in [
        (f"{send}expect 4 00", (), "uses ports 0 to 4"),
        (
            f"\nadd dmac dstAddr:1 forwrad(port:1)\n{send}",
            (),
            'my_test.stf:2: table dmac has no action "forwrad"',
        ),
        (f"packet 0 {FRAME} {'00' * 2000}", (), "my test.stf:1: 2012 bytes are too many"),
        (send, ("--command", "p4fleet-swxc -O9"), "CommandRefused"),
    ]:
        done = run(fleet, tmp_path, text, *options)
        assert done.returncode == 2 and said in done.stderr, done.stdout + done.stderr


@needs_p4c_dpdk
def test_conformance_counts_only_unsupported_as_refused(fleet, tmp_path):
    source, test = (EXAMPLES / "l2fwd/psa.p4").read_text(), EXAMPLE.read_text()
    for name, program, stf in [
        ("good", source, test),
        ("gauntlet_1", source, "packet 0 00\nexpect 0 00"),
        ("differs", source, test.replace("expect 1", "expect 2")),
        ("broken", source.replace("apply {}", "apply {"), test),
        ("copies", source.replace("dmac.apply();", "dmac.apply(); ostd.clone = true;"), test),
        ("wide", source, test.replace("expect 1", "expect 9")),
    ]:
        (tmp_path / f"{name}.p4").write_text(program)
        (tmp_path / f"{name}.stf").write_text(stf)
    line = [sys.executable, "-m", "p4fleet_cli.stf.conformance", tmp_path, "--dir", fleet.folder.path]
    done = subprocess.run([*line, "--switches", "p4c-dpdk"], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "1 cannot run, and are not counted:\n  wide: " in done.stdout
    assert done.stdout.endswith(
        "p4c-dpdk, psa: 1 right, 1 refused, 2 wrong\n  refused: copies\n  wrong: broken differs\n"
    )
    refused = fleet.packet_test(tmp_path / "copies.p4", EXAMPLE)
    assert refused.returncode == 3 and "clone (copies.p4:" in refused.stdout
