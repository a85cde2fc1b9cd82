"""A toolchain is a set of compilers and switches: those of an image, or those that are installed on the node."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field

from p4fleet_api.model import Model

OWN = "node"  # The name of the node's own installation.
OFFICIAL = "docker.io/p4lang/p4c"  # The P4 project's image, with p4c and BMv2.
ARCHIVES = ("oci-archive:", "docker-archive:")

_DIGEST = "(@sha256:[0-9a-f]{64})?"
_IN_REGISTRY = (
    r"((\[[0-9a-fA-F:]+\]|[A-Za-z0-9][-A-Za-z0-9.]*)(:[0-9]+)?/)?"
    r"[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*(:[A-Za-z0-9_][-A-Za-z0-9_.]*)?"
)
_PATTERN = f"^(({'|'.join(ARCHIVES)})/[^@\\n]+|{_IN_REGISTRY}){_DIGEST}$"
ImageName = Annotated[str, Field(max_length=1200, pattern=_PATTERN)]


class Reference(NamedTuple):
    """An image's name, completed as a kubelet would: p4lang/p4c is docker.io/p4lang/p4c:latest."""

    repository: str  # Or an archive, as in oci-archive:/srv/p4c.tar.
    tag: str = ""
    digest: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(_PATTERN, text):
            forms = f"{OFFICIAL}:TAG, {' or '.join(f'{each}/PATH' for each in ARCHIVES)}"
            raise ValueError(f'"{text}" names no image; write it as in {forms}')
        name, _, digest = text.partition("@")
        if name == OWN or name.startswith(tuple(f"{each}/" for each in ARCHIVES)):
            return cls(name, "", digest)
        first, slash, _ = name.partition("/")
        if not (slash and re.search(r"[.:]|^localhost$", first)):
            name = f"docker.io/{name}"
        registry, _, path = name.partition("/")
        path, _, tag = path.partition(":")
        path = f"library/{path}" if registry == "docker.io" and "/" not in path else path
        return cls(f"{registry}/{path}", "" if digest else tag or "latest", digest)

    @property
    def registry(self) -> str | None:
        return None if self.repository.startswith(ARCHIVES) else self.repository.partition("/")[0]

    def at(self, digest: str) -> Self:
        return self._replace(tag="", digest=digest)

    def __str__(self) -> str:
        return self.repository + (f"@{self.digest}" if self.digest else f":{self.tag}" if self.tag else "")


class ToolchainStatus(Model):
    name: ImageName
    """As the admin has listed it, or "node" for the node's own installation."""
    state: Literal["Pulling", "Unpacking", "Ready", "Failed"] = "Ready"
    """Of the latest pull. What an earlier one has brought is used meanwhile."""
    message: str | None = None
    """Why the pull has failed. It is tried again."""
    pull_again: str | None = None
    """The spec's value, for which that pull was made."""
    size: int | None = None
    """The bytes that a pull under way has to fetch."""
    fetched: int | None = None
    """How many of them have come."""
    image: ImageName | None = None
    """What the name stands for here, by its digest."""
    compilers: dict[str, str] = {}
    """The compilers that work in it, with their versions."""
    missing_compilers: dict[str, str] = {}
    """The others, with what each lacks."""

    @property
    def names(self) -> set[str]:
        """Each complete name by which a program may ask for it."""
        return {str(Reference.parse(each)) for each in (self.name, self.image) if each}
