"""Finds a node's BMv2: simple_switch, and a Python that can import its Thrift modules."""

from dataclasses import dataclass
from typing import Self

from p4fleet_agent.hosts.sandbox import Root, beyond_the_system
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.targets import base

# simple_switch_CLI names the folder with BMv2's modules, but often not the Python that has Thrift.
_PROBE = """
switch=$(command -v simple_switch) || exit 0
switch=$(realpath "$switch")
echo "switch=$switch"
echo "version=$("$switch" --version 2>&1 | head -n 1)"
"$switch" --help 2>&1 | grep -o -e --priority-queues -e --notifications-addr
modules=$(
    cli=$(command -v simple_switch_CLI) && sed -n 's/^sys.path.append("\\(.*\\)")$/\\1/p' "$cli"
    ls -d "${switch%/*/*}"/lib/python3*/*-packages "${switch%/*/*}"/local/lib/python3*/*-packages 2>/dev/null
)
named=$(cli=$(command -v simple_switch_CLI) && sed -n '1s|^#! *\\(/[^ ]*python[^ ]*\\).*|\\1|p' "$cli")
for python in $named "${switch%/*}/python3" /usr/bin/python3 python3; do
    "$python" -c "$1" $modules 2>/dev/null && break
done
true
"""
_IMPORT = """
import sys
sys.path = sys.path[1:] + sys.argv[1:]
import bm_runtime.simple_pre_lag.SimplePreLAG, bm_runtime.standard.Standard, sswitch_runtime.SimpleSwitch
import thrift.protocol.TMultiplexedProtocol, thrift.transport.TSocket
for name in ("bm_runtime.standard", "sswitch_runtime.ttypes", "thrift.Thrift", "six"):
    if name in sys.modules:
        print("modules=" + sys.modules[name].__file__.rpartition("/" + name.split(".")[0])[0])
print("folder=" + sys.prefix, "folder=" + sys.base_prefix, "python=" + sys.executable, sep="\\n")
"""


@dataclass(frozen=True)
class Install:
    root: Root
    switch: str
    version: str
    has_queues: bool  # Whether it takes --priority-queues.
    notifies: bool  # Whether it reports digests and idle entries.
    python: str
    modules: tuple[str, ...]  # For PYTHONPATH.
    folders: tuple[str, ...]  # With the switch's libraries, and Python's.

    @classmethod
    async def find(cls, shell: Shell) -> Self:
        lines = (await shell.script(_PROBE, _IMPORT)).splitlines()
        pairs = list(dict.fromkeys(line.partition("=")[::2] for line in lines))
        found = dict(pairs)
        if "switch" not in found:
            raise base.missing(
                "simple_switch is not on the PATH; it comes with BMv2 (p4lang/behavioral-model)"
            )
        if not found["version"][:1].isdecimal():
            raise base.missing(f"{found['switch']} does not run: {found['version']}")
        if "python" not in found:
            raise base.missing(
                "no python3 can import thrift, bm_runtime and sswitch_runtime; "
                "install python3-thrift, and BMv2 with its simple_switch_CLI"
            )
        modules, folders = (
            tuple(path for key, path in pairs if key == kind) for kind in ("modules", "folder")
        )
        return cls(
            shell.root,
            found["switch"],
            found["version"],
            "--priority-queues" in found,
            "--notifications-addr" in found,
            found["python"],
            modules,
            (*await shell.library_folders(found["switch"]), *folders),
        )

    @property
    def paths(self) -> tuple[str, ...]:
        """What a sandbox must show of its root."""
        return beyond_the_system(self.switch, *self.modules, *self.folders)
