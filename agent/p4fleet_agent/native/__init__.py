"""C and shell source that is built and run on the node, against the node's own DPDK."""

import os
from functools import cache
from pathlib import Path

from p4fleet_api.model import digest

FOLDER = Path(__file__).parent
INSTALL_SWX = FOLDER / "install-swx.sh"


@cache
def files() -> dict[str, bytes]:
    paths = (
        path
        for path in FOLDER.rglob("*")
        if path.is_file() and path.suffix != ".pyc" and path.name != "__init__.py"
    )
    return {str(path.relative_to(FOLDER)): path.read_bytes() for path in paths}


@cache
def version() -> str:
    return digest({name: content.decode() for name, content in files().items()})[:12]


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "p4fleet"


def swx_kit() -> Path:
    """Where `p4fleet doctor --fix` builds the SWX switch and its compiler."""
    return user_cache() / f"swx-{version()}"
