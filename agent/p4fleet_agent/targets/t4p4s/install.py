"""Finds a node's own t4p4s, and says what it lacks."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.sandbox import Root, beyond_the_system
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.targets.base import Site, missing, p4c_files
from p4fleet_agent.targets.p4c.folding import Folding
from p4fleet_agent.targets.t4p4s import internals
from p4fleet_agent.wire import T4P4S_VARIABLES
from p4fleet_api.resources.node import T4p4sPaths

_COMMANDS = (
    "awk",
    "bash",
    "cc",
    "cpp",
    "make",
    "ninja",
    "pkg-config",
    "netcat",
    "lsof",
    "netstat",
    "flock",
)
_LINKERS = ("mold", "lld", "bfd", "gold")  # In t4p4s's own order of preference.

_READ_FILE = """
cd "$(dirname "$1")" && set -a && . "$1" >/dev/null || exit
[ -z "$T4P4S" ] || echo "T4P4S_DIR=$(realpath "$T4P4S")"
env
"""
_UTILS = 'cd "$1" && find src/utils -maxdepth 1 -type f ! -name codegen.py'
_CONTROLLERS = (
    r"""ls "$1/src/hardware_dep/shared/ctrl_plane" | sed -n 's/^dpdk_\(.*\)_controller\.c$/\1/p' """
)
_PROBE = """
cd "$1" 2>/dev/null && [ -x "$2" ] || { echo "there is no $2 in $1; point T4P4S_DIR at the checkout" >&2; exit 1; }
[ -f src/hlir16/hlir.py ] || { echo "$1/src/hlir16 is empty; check out that submodule" >&2; exit 1; }
"$3" --version >/dev/null || { echo "$3 does not run" >&2; exit 1; }
pkg-config --modversion libdpdk 2>/dev/null || { echo "pkg-config finds no libdpdk; install DPDK" >&2; exit 1; }
echo "$(pkg-config --variable=pcfiledir libdpdk)/libdpdk.pc"
git -c safe.directory="$PWD" rev-parse --short HEAD 2>/dev/null || echo unknown
"$5" --version | head -n 1
"$4" -c '
import importlib.util, os, sys
for module, package in ("mesonbuild", "meson"), ("more_itertools", "more-itertools"):
    found = importlib.util.find_spec(module) or sys.exit(f"{sys.executable} lacks {package}; install it, or set PYTHON3")
    print(os.path.dirname(os.path.dirname(found.origin)))
print(sys.executable, sys.prefix, sys.base_prefix, sep="\\n")'
"""


@dataclass(frozen=True)
class Installation:
    root: Root
    checkout: str
    environment: dict[str, str]
    description: str
    dpdk: tuple[int, ...]
    dpdk_file: str  # Its libdpdk.pc.
    mounts: tuple[str, ...]  # Outside /usr, these too must be in the sandbox.
    depends_on: tuple[str, ...]
    examples_cfg: str
    rules_cfg: str
    controllers: tuple[str, ...]
    utils: tuple[str, ...]  # The files in src/utils, but the one that each compile generates there.


def checkout_in(variables: Mapping[str, str]) -> str | None:
    """t4p4s's bootstrap sets T4P4S instead, to a path from the folder into which it has also put p4c."""
    if not variables.get("T4P4S_DIR") and variables.get("T4P4S"):
        return str(PurePosixPath(variables.get("P4C", "")).parent / variables["T4P4S"])
    return variables.get("T4P4S_DIR") or None


async def find(script_name: str, site: Site) -> Installation:
    given, shell = await _variables(site), site.shell
    checkout = checkout_in(given)
    if checkout is None:
        where = "the image's ENV" if shell.root.image else "the P4Node's spec.t4p4s, or to the agent"
        raise missing(f"T4P4S_DIR is not set; name the node's t4p4s in {where}")
    given = {name: value for name, value in given.items() if name not in ("T4P4S_DIR", "T4P4S")}
    p4test = await _find_p4test(given.get("P4C"), shell)

    compilers = [given["T4P4S_CC"]] if "T4P4S_CC" in given else ["clang", "gcc"]
    python = given.get("PYTHON3", "python3")
    found = await shell.locate([*_COMMANDS, *compilers, python, *(f"ld.{each}" for each in _LINKERS)])
    cc = next((name for name in compilers if name in found), compilers[-1])
    if lacking := [name for name in (*_COMMANDS, cc, python) if name not in found]:
        raise missing(f"t4p4s needs these commands on the node: {', '.join(lacking)}")
    await site.require(script_name, {})
    try:
        probed = await shell.script(_PROBE, checkout, script_name, p4test, found[python], found[cc])
    except HostError as error:
        raise missing(str(error)) from None
    await internals.check(checkout, shell)
    dpdk, dpdk_file, commit, cc_version, meson_site, other_site, interpreter, *prefixes = probed.splitlines()

    # Given all of these, t4p4s.sh does not search apt's lists for them, which takes seconds.
    linker = next((each for each in _LINKERS if f"ld.{each}" in found), "bfd")
    defaults = {"T4P4S_LD": linker, "RTE_SDK": "/usr/share/dpdk", "DEBUGGER": "gdb"}
    sites = ":".join(dict.fromkeys([meson_site, other_site]))  # They may be the user's own, under HOME.
    environment = defaults | given | {"PYTHON3": interpreter, "T4P4S_CC": found[cc], "PYTHONPATH": sites}
    environment |= {"P4C": "/unused", "P4FLEET_P4TEST": p4test}  # t4p4s.sh only wants P4C to be set.
    folds = await Folding.probe(shell, p4test)
    environment |= folds.environment
    prefixes.append(str(PurePosixPath(found[cc]).parents[1]))
    below = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
    mounts = [*p4c_files(p4test), *await shell.library_folders(p4test), meson_site, other_site]
    mounts += [f"{prefix}/{each}" for prefix in prefixes if prefix != "/" for each in below]
    return Installation(
        root=shell.root,
        checkout=checkout,
        environment=environment,
        description=f"{commit}, DPDK {dpdk}, {cc_version}; {folds}",
        dpdk=tuple(int(part) for part in dpdk.split(".")[:2]),
        dpdk_file=dpdk_file,
        mounts=beyond_the_system(*mounts),
        depends_on=(*p4c_files(p4test), dpdk_file, found[cc], interpreter),
        examples_cfg=await shell.script('cat "$1"/examples.cfg', checkout),
        rules_cfg=await shell.script('cat "$1"/opts_dpdk.cfg', checkout),
        controllers=tuple((await shell.script(_CONTROLLERS, checkout)).split()),
        utils=tuple((await shell.script(_UTILS, checkout)).split()),
    )


async def _find_p4test(p4c: str | None, shell: Shell) -> str:
    """In p4c's build tree or under its prefix, or else on the PATH."""
    places = [f"{p4c}/build/p4test", f"{p4c}/bin/p4test"] if p4c else ["p4test"]
    if not (found := list((await shell.locate(places)).values())):
        where = f"in {p4c}/build or {p4c}/bin" if p4c else "on the PATH"
        raise missing(f"there is no p4test {where}; install p4c, or point P4C at a built one")
    return (await shell.script('realpath "$1"', found[0])).strip()


async def _variables(site: Site) -> dict[str, str]:
    """The P4Node's paths win over its environment file, and that over the agent's own variables."""
    variables, paths = dict(site.environment), site.node.t4p4s or T4p4sPaths()
    if paths.env_file:
        try:
            lines = await site.shell.script(_READ_FILE, paths.env_file)
        except HostError as error:
            raise missing(f"cannot read {paths.env_file}: {error}") from None
        variables |= dict(line.split("=", 1) for line in lines.splitlines() if "=" in line)
    variables |= {name: value for name, value in (("T4P4S_DIR", paths.dir), ("P4C", paths.p4c)) if value}
    return {name: variables[name] for name in T4P4S_VARIABLES if variables.get(name)}
