"""`make examples`: writes each .spec from its P4, and copies the sources into the manifests."""

import re
import subprocess
import textwrap
from pathlib import Path

FOLDER = Path(__file__).parent
_INLINE = re.compile(r"^    inline: \| # (\S+), by `make examples`\n", re.MULTILINE)


def with_current_source(manifest: Path) -> str:
    text = manifest.read_text()
    marker = _INLINE.search(text)
    if marker is None:
        return text
    source = (manifest.parent / marker[1]).read_text().strip("\n")
    return text[: marker.end()] + textwrap.indent(source, " " * 6) + "\n"


if __name__ == "__main__":
    for program in FOLDER.glob("*/psa.p4"):
        subprocess.run(
            ["p4c-dpdk", "--arch", "psa", program.name, "-o", "psa.spec"], cwd=program.parent, check=True
        )
    for path in FOLDER.glob("*/*.yaml"):
        path.write_text(with_current_source(path))
