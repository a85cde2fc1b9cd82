"""The program of an experiment, and the changed copies that its modes call for."""

import copy
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from p4fleet_agent.p4.text import text_of
from p4fleet_api.model import Json
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.program_spec import ProgramSpec
from p4fleet_cli.cluster import read_manifests
from p4fleet_cli.terminal import Failure

_COMMENT_OR_HEX = re.compile(r"/\*.*?\*/|//[^\n]*|(\b0[xX][0-9a-fA-F]+\b)", re.DOTALL)
_METADATA = re.compile(r"\bstruct\s+(?!psa_|pna_|standard_)\w*meta\w*\s*\{", re.IGNORECASE)
_MAX_NEW_LINES = 1000


class Mode(StrEnum):
    COLD = "cold"
    NEW = "new"
    EDIT = "edit"
    LINE = "line"  # An edit that also moves the lines.
    CACHED = "cached"
    ENTRIES = "entries"
    SWAP = "swap"  # An edit of a program that forwards.
    MOVE = "move"


UNDER_TRAFFIC = (Mode.SWAP, Mode.MOVE)  # These measure what frames suffer, rather than a time.


@dataclass(frozen=True)
class Subject:
    manifest: Json
    spec: ProgramSpec
    main: str
    files: dict[str, str]  # Empty if the source is on the node, or in a ConfigMap that the file lacks.
    constant: str | None

    @classmethod
    def read(cls, path: Path, constant: str | None) -> "Subject":
        objects = read_manifests(path)
        programs = [each for each in objects if each["kind"] == "P4Program"]
        if len(programs) != 1:
            raise Failure(f"{path} must hold one P4Program, not {len(programs)}")
        try:
            spec = ProgramSpec.model_validate(programs[0].get("spec", {}))
            suffix = (
                ".spec" if CompilerCommand.parse(spec.compiler_command).compiler == "p4fleet-swxc" else ".p4"
            )
        except ValueError as error:
            raise Failure(f"{path}: {error}") from None
        main, files = f"program{suffix}", {}
        if spec.source and spec.source.inline:
            files = {main: spec.source.inline}
        elif spec.source and (reference := spec.source.config_map_ref):
            holders = (
                each
                for each in objects
                if each["kind"] == "ConfigMap" and each["metadata"].get("name") == reference.name
            )
            main, files = reference.key, next((each.get("data") or {} for each in holders), {})
        files = {name: text_of(str(text).encode()) for name, text in files.items()}
        literals = [found for text in files.values() for found in _COMMENT_OR_HEX.findall(text) if found]
        return cls(programs[0], spec, main, files, constant or max(literals, key=len, default=None))

    @property
    def command(self) -> CompilerCommand:
        return CompilerCommand.parse(self.spec.compiler_command)

    def variant(self, mode: Mode, number: int) -> dict[str, str]:
        """Its files. For the modes that change them, they differ with the number, as far as the constant has room."""
        if mode in (Mode.COLD, Mode.CACHED, Mode.ENTRIES, Mode.MOVE):
            return self.files
        if not self.files:
            raise Failure(
                f"mode {mode} changes the source, so the file must hold it: inline, or in a ConfigMap"
            )
        if mode == Mode.NEW:
            # Another layout of metadata changes the headers that all generated code includes.
            field = (
                f"\n\tbit<8> bench_{number}\n" if self.main.endswith(".spec") else f" bit<8> bench_{number};"
            )
            pattern, change = _METADATA, rf"\g<0>{field}"
            lacks = "a struct with 'meta' in its name, to add a field to"
        else:
            if not re.fullmatch(r"0[xX][0-9a-fA-F]+|[1-9][0-9]*", self.constant or ""):
                raise Failure(f"mode {mode} needs a number in the source to change; name one with --constant")
            pattern, change = re.compile(rf"\b{self.constant}\b"), _changed(str(self.constant), number)
            lacks = f"the constant {self.constant}"
        changed = {name: pattern.sub(change, text) for name, text in self.files.items()}
        if changed == self.files:
            raise Failure(f"mode {mode} needs {lacks}, and the source has none")
        if mode == Mode.LINE:
            return {name: "\n" * (1 + number % _MAX_NEW_LINES) + text for name, text in changed.items()}
        return changed

    def objects(
        self, name: str, files: dict[str, str], node: str | None, annotations: dict[str, str]
    ) -> list[Json]:
        """The P4Program comes last."""
        program = copy.deepcopy(self.manifest)
        given = program["metadata"]
        program["metadata"] = {
            "name": name,
            "labels": given.get("labels", {}),
            "annotations": given.get("annotations", {}) | annotations,
        }
        program["spec"] |= {"suspend": False} | ({"nodeName": node} if node else {})
        source = program["spec"].get("source", {})
        if "inline" in source:
            source["inline"] = files[self.main]
        elif files:
            source["configMapRef"]["name"] = name
            return [{"kind": "ConfigMap", "metadata": {"name": name}, "data": files}, program]
        return [program]


def _changed(constant: str, number: int) -> str:
    """Never the same value, nor a wider one."""
    value = int(constant, 0)
    bits = 4 * len(constant[2:]) if constant.lower().startswith("0x") else max(value.bit_length() - 1, 1)
    return hex(value ^ (1 + number % (2**bits - 1)))
