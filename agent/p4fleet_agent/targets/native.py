"""Each target's native/ folder: source that is built or run on the node, against the node's own tools."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from p4fleet_agent.wire import user_cache
from p4fleet_api.model import digest

FOLDER = Path(__file__).parent
INSTALL_SWX = FOLDER / "swx/native/install-swx.sh"


@cache
def files() -> dict[str, bytes]:
    paths = (path for path in FOLDER.glob("*/native/*") if path.is_file())
    return {str(path.relative_to(FOLDER)): path.read_bytes() for path in paths}


@cache
def version(*targets: str) -> str:
    """Of these targets' files; by default, of all."""
    chosen = {name: content.decode() for name, content in files().items() if name.startswith(targets or "")}
    return digest(chosen)[:12]


@cache
def code_version() -> str:
    """Of the targets' Python, which repairs and judges what a compiler has made."""
    return digest([path.read_text() for path in sorted(FOLDER.rglob("*.py"))])


def swx_checksum() -> str:
    """What install-swx.sh notes of the sources."""
    sources = {name: text for name, text in files().items() if name.startswith(("dpdk", "swx"))}
    lines = sorted(f"{sha256(text).hexdigest()}  {name}\n" for name, text in sources.items())
    return sha256("".join(lines).encode()).hexdigest()


def swx_kit() -> Path:
    """Where `p4fleet doctor --fix` builds the SWX switch and its compiler."""
    return user_cache() / f"swx-{version('swx', 'dpdk')}"
