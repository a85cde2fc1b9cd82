from p4fleet_agent.build.diagnosis import diagnosis, warnings

LOG = """$ p4c-dpdk /source/a.p4
/source/a.p4(3): [--Wwarn=uninitialized_use] warning: x may be uninitialized
    y = x;
        ^
/usr/share/p4c/p4include/psa.p4(9): [--Wwarn=unused] warning: T is unused
[--Wwarn=mismatch] warning: 8w300: value does not fit in 8 bits
program.c:1:2: warning: this is the C compiler's
"""


def test_only_p4cs_warnings_about_the_users_files_are_shown_and_each_once():
    assert warnings(LOG * 2) == (
        "a.p4(3): [--Wwarn=uninitialized_use] warning: x may be uninitialized",
        "[--Wwarn=mismatch] warning: 8w300: value does not fit in 8 bits",
    )


def test_many_warnings_are_cut_short():
    shown = warnings("".join(f"a.p4({n}): [--Wwarn=unused] warning: x\n" for n in range(25)))
    assert len(shown) == 11 and shown[-1] == "`p4fleet logs` has 15 more warnings"


def test_a_register_whose_size_has_wrapped_is_not_only_called_direct():
    said = "a.p4(24): [--Werror=target-error] error: In.big: direct registers are not supported in bmv2"
    assert diagnosis(said).startswith("a register needs from 1 to 2^31 - 1 cells") and said in diagnosis(said)


def test_a_failed_link_names_what_is_missing():
    said = "/usr/bin/ld.bfd: cannot find -lmd: No such file or directory\ncollect2: error: ld returned 1 exit status"
    assert diagnosis(f"[51/51] Linking target program\n{said}\nninja: build stopped") == said
