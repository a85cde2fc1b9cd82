"""A command and all that it may see, as a bubblewrap command line."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")


def in_place(*paths: str) -> dict[str, str]:
    return {path: path for path in paths}


@dataclass(frozen=True)
class Sandboxed:
    """Mounts go from a path inside to one on the host. Nothing else of the host is there."""

    argv: tuple[str, ...]
    cwd: str = "/"
    env: Mapping[str, str] = field(default_factory=dict)
    readable: Mapping[str, str] = field(default_factory=dict)
    writable: Mapping[str, str] = field(default_factory=dict)
    temporary: tuple[str, ...] = ()  # Empty folders in memory, as /tmp is.
    devices: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    network: bool = False
    on_node: bool = False
    memory: int | None = None  # The most bytes that it may use, where its cgroup can see to that.
    hugepages: int = 0  # The bytes that it takes besides.

    def __str__(self) -> str:
        return shlex.join(self.argv)

    def command_line(self) -> list[str]:
        line = [
            "bwrap",
            "--die-with-parent",
            "--unshare-pid",
            "--unshare-ipc",
            "--unshare-uts",
            "--cap-drop",
            "ALL",
        ]
        line += [] if self.network else ["--unshare-net"]
        for capability in self.capabilities:
            line += ["--cap-add", capability]
        line += ["--proc", "/proc", "--dev", "/dev"] + (
            [] if "/tmp" in self.writable else ["--tmpfs", "/tmp"]
        )
        for folder in self.temporary:
            line += ["--tmpfs", folder]
        mounts = [("--ro-bind-try", *pair) for pair in (in_place(*_SYSTEM) | dict(self.readable)).items()]
        mounts += [("--bind", *pair) for pair in self.writable.items()]
        mounts += [("--dev-bind-try", device, device) for device in self.devices]
        for option, inside, outside in sorted(mounts, key=lambda mount: mount[1]):  # Parents first.
            line += [option, outside, inside]
        environment = {"PATH": SYSTEM_PATH, "HOME": "/tmp", "LANG": "C.UTF-8", **self.env}
        line += ["--remount-ro", "/", "--chdir", self.cwd, "env", "-i", *map("=".join, environment.items())]
        return [*line, *self.argv]
