"""The files of t4p4s whose insides our repairs rely on, as they are in the commits that are known to work."""

from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.targets.base import missing

KNOWN_COMMITS = "t4p4s 7cd5bac with hlir16 97717c4"
# Line endings do not count.
_SUM = """cd "$1" && shift && for file; do tr -d '\\r' 2>/dev/null <"$file" | sha256sum | cut -c -12; done"""
_SUMS = {
    "meson.build.base": "4399e687f55a",
    "src/compiler.py": "8329ee7478cb",
    "src/compiler_load_p4.py": "c2174e6246cf",
    "src/utils/codegen.sugar.py": "508d385b816f",
    "src/hlir16/hlir.py": "1154721c38a9",
    "src/hlir16/hlir_attrs.py": "a374e65026c4",
    "src/hardware_indep/actions.h.py": "a1aa85fb127d",
    "src/hardware_indep/controlplane.c.py": "52e3838a9a29",
    "src/hardware_indep/dataplane.c.py": "c3822df76408",
    "src/hardware_indep/parser.c.py": "f93710a62476",
    "src/hardware_indep/tables.c.py": "203ce6e8c379",
    "src/hardware_dep/dpdk/main.c": "af4eb838ceb8",
    "src/hardware_dep/dpdk/dpdk_nicon.c": "613150f75abc",
    "src/hardware_dep/dpdk/data_plane/dpdk_lib_init_tables.c": "073fa94f9831",
    "src/hardware_dep/dpdk/data_plane/dpdk_tables.c": "4e3f3ef2627f",
    "src/hardware_dep/dpdk/data_plane/dpdk_tables_exact.c": "ec1af4d7a710",
    "src/hardware_dep/dpdk/data_plane/dpdk_tables_lpm.c": "593d401a244b",
    "src/hardware_dep/dpdk/includes/dpdk_lib_conf.h": "2cd8bf3011f2",
    "src/hardware_dep/dpdk/includes/dpdk_tables.h": "9655e25b4ca6",
    "src/hardware_dep/shared/includes/dataplane_hdr_fld_pkt.h": "4032eff3453d",
    "src/hardware_dep/shared/includes/dataplane_lookup.h": "9731c2ad2d53",
    "src/hardware_dep/shared/ctrl_plane/messages.h": "bfea5af8de78",
    "src/hardware_dep/shared/ctrl_plane/ctrl_plane_backend.c": "a04ffb20ed70",
}


async def check(checkout: str, shell: Shell) -> None:
    """Raises DeployError for a checkout with which a switch could go wrong unseen."""
    found = (await shell.script(_SUM, checkout, *_SUMS)).split()
    if differing := [name for name, sum_ in zip(_SUMS, found, strict=True) if sum_ != _SUMS[name]]:
        more = f" and {len(differing) - 1} more files" if differing[1:] else ""
        raise missing(
            f"p4fleet's repairs do not fit the t4p4s in {checkout}, which differs in {differing[0]}{more}; "
            f"check out {KNOWN_COMMITS}"
        )
