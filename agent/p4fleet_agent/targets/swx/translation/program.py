"""Translates one program."""

from typing import NamedTuple

import orjson

from p4fleet_agent.p4.p4info import P4Info
from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.targets.p4c.ir import Program
from p4fleet_agent.targets.swx.translation.layout import Struct
from p4fleet_agent.targets.swx.translation.packages import Package
from p4fleet_agent.targets.swx.translation.unit import Unit
from p4fleet_agent.targets.verdict import Finding


class Translation(NamedTuple):
    findings: tuple[Finding, ...]
    code: str = ""  # Without what the findings name.
    spec: str = ""
    entries: str = ""


def translate(tree: str, p4info: str) -> Translation:
    try:
        unit = Unit(Program(tree), read_p4info(p4info) if p4info else P4Info(text=""))
        code = Package(unit).translate()
        _describe_controller_headers(unit)
    except RecursionError:
        return Translation((Finding(what="a program nested as deeply as this"),))
    except (LookupError, ValueError, TypeError, StopIteration) as error:
        return Translation((Finding(what=f"this program, whose tree p4fleet cannot read ({error!r:.100})"),))
    entries = orjson.dumps({"updates": unit.entries}).decode() if unit.entries else ""
    return Translation(tuple(dict.fromkeys(unit.findings)), code, str(unit.skeleton), entries)


def _describe_controller_headers(unit: Unit) -> None:
    for declared in unit.program.declared.values():
        with unit.at(declared):
            if declared.annotation("controller_header") and isinstance(
                header := unit.types[declared], Struct
            ):
                unit.skeleton.describe_header(
                    header.name, {name: type.size for name, (type, _) in header.fields.items()}
                )
