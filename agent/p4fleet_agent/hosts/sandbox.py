"""A command and all that it may see, as a bubblewrap command line."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")


def in_place(*paths: str) -> dict[str, str]:
    return {path: path for path in paths}


def beyond_the_system(*paths: str) -> tuple[str, ...]:
    """Each once, without those that every sandbox shows, and without the root itself."""
    return tuple(path for path in dict.fromkeys(paths) if f"/{path.split('/')[1]}" not in ("/", *_SYSTEM))


@dataclass(frozen=True)
class Root:
    """Whose system folders a sandbox has. By default the agent's own, which are the node's unless it is in a pod."""

    folder: str = ""  # Where an image is unpacked.
    image: str = ""  # Its digest.
    env: tuple[str, ...] = ()  # Its variables, as NAME=value.
    on_node: bool = False

    @property
    def record(self) -> str:
        """An image's file in the store."""
        return f"{self.folder.rpartition('/')[0]}/image.json"

    @property
    def variables(self) -> dict[str, str]:
        variables = dict(each.partition("=")[::2] for each in self.env)
        return variables | {"PATH": ":".join(filter(None, [variables.get("PATH"), SYSTEM_PATH]))}


@dataclass(frozen=True)
class Sandboxed:
    """Mounts go from a path inside to one on the host or, for `tools`, in the root. Nothing else is there."""

    argv: tuple[str, ...]
    cwd: str = "/"
    env: Mapping[str, str] = field(default_factory=dict)
    readable: Mapping[str, str] = field(default_factory=dict)
    writable: Mapping[str, str] = field(default_factory=dict)
    root: Root = Root()
    tools: Mapping[str, str] = field(default_factory=dict)
    temporary: tuple[str, ...] = ()  # Empty folders in memory, as /tmp is.
    devices: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    network: bool = False  # It is among the node's ports.
    is_online: bool = False  # It has the agent's own network.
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
        line += [] if self.network or self.is_online else ["--unshare-net"]
        for capability in self.capabilities:
            line += ["--cap-add", capability]
        system = (
            ()
            if "/" in (*self.tools, *self.writable)
            else (*_SYSTEM, *(["/opt"] if self.root.folder else []))
        )
        shown = tuple(f"{each}/" for each in system)  # And bubblewrap mounts nothing on a link.
        tools = in_place(*system) | {
            inside: path for inside, path in self.tools.items() if not inside.startswith(shown)
        }
        readable = {inside: self.root.folder + path for inside, path in tools.items()} | dict(self.readable)
        mounts = {"/proc": ["--proc"], "/dev": ["--dev"]} | {
            each: ["--tmpfs"] for each in ("/tmp", *self.temporary)
        }
        mounts |= {inside: ["--ro-bind-try", path] for inside, path in readable.items()}
        mounts |= {inside: ["--bind", path] for inside, path in self.writable.items()}
        mounts |= {device: ["--dev-bind-try", device] for device in self.devices}
        for inside in sorted(mounts):  # Parents first.
            line += [*mounts[inside], inside]
        line += [] if "/" in self.writable else ["--remount-ro", "/"]
        environment = {**self.root.variables, "HOME": "/tmp", "LANG": "C.UTF-8", **self.env}
        return [*line, "--chdir", self.cwd, "env", "-i", *map("=".join, environment.items()), *self.argv]
