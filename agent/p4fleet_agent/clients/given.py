"""What the manifest gives a switch, stored as it was written: a line of JSON, and then the file of entries.

A deploy needs only the lines for its switch, so this is read again only when a client comes.
"""

from typing import Literal

from p4fleet_agent.control.encoder import Encoder
from p4fleet_agent.control.entities import Code, Group, Refusal, Session
from p4fleet_agent.control.formats.file import EntryFile
from p4fleet_agent.control.holdings import Holdings
from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.program.tables import contents_of
from p4fleet_api.model import Model
from p4fleet_api.resources.program import ProgramSpec

_FIELDS = {"table_entries", "multicast_groups", "clone_sessions", "cpu_port"}


class _Head(Model):
    version: Literal[1] = 1
    spec: ProgramSpec
    file: str = ""


def given_text(spec: ProgramSpec, file: EntryFile | None) -> bytes:
    head = _Head(spec=spec, file=file.name if file else "").model_dump_json(
        by_alias=True, exclude_none=True, include={"version": True, "file": True, "spec": _FIELDS}
    )
    return f"{head}\n".encode() + (file.content if file else b"")


def holdings_of(encoder: Encoder, text: bytes) -> tuple[Holdings, int | None]:
    """With the CPU port. Raises Refusal for a program that can have no client."""
    line, _, content = text.partition(b"\n")
    head = _Head.model_validate_json(line)
    try:
        info = encoder.info
        contents = contents_of(
            lambda: info.tables, head.spec, EntryFile(head.file, content) if content else None
        )
    except InvalidEntry as error:
        raise Refusal(Code.UNIMPLEMENTED, str(error)) from None
    groups = (Group(each.id, each.replicas) for each in contents.groups)
    sessions = (Session(each.id, each.replicas) for each in contents.sessions)
    return Holdings(encoder, [*contents.entries, *groups, *sessions]), contents.cpu_port
