"""The objects that `p4fleet run` applies for a file, its includes and its entries."""

import base64
import gzip
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4 import formats
from p4fleet_agent.p4.formats import our_yaml
from p4fleet_agent.p4.formats.file import MAX_UNPACKED, EntryFile
from p4fleet_agent.p4.text import text_of
from p4fleet_api import names
from p4fleet_api.model import MIB, Json, digest
from p4fleet_api.resources.program_spec import MAX_ENTRIES
from p4fleet_cli.choice import commands_for
from p4fleet_cli.terminal import Failure

SOURCE_OF = f"{names.GROUP}/source-of"
_MAX_STORED = MIB - 256  # A ConfigMap's keys count too.
_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"([^"\n]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Manifests:
    config_maps: list[Json]
    program: Json
    entry_places: list[str]  # Where in its file each of tableEntries was.
    fallback: str | None = None  # A second compilerCommand, if the user named none.
    replaces: tuple[str, ...] = ()  # Fields that an existing program loses where this one has none.

    @property
    def objects(self) -> list[Json]:
        return [*self.config_maps, self.program]

    @property
    def name(self) -> str:
        return str(self.program["metadata"]["name"])

    @property
    def command(self) -> str:
        return str(self.program["spec"]["compilerCommand"])

    def with_fields(self, **fields: object) -> "Manifests":
        return replace(self, program=self.program | {"spec": self.program["spec"] | fields})

    def on_fallback(self) -> "Manifests":
        return replace(self.with_fields(compilerCommand=self.fallback), fallback=None)


def _key_for(path: Path) -> str:
    return re.sub(r"[^-\w.]", "_", path.name, flags=re.ASCII)


def gather(main: Path) -> dict[str, str]:
    """The file, first, and those that it includes. A ConfigMap has no folders, so they get flat names."""
    keys: dict[Path, str] = {}

    def key_of(path: Path) -> str:
        path = Path(os.path.normpath(path.absolute()))
        if path not in keys:
            name = _key_for(path)
            keys[path] = f"{len(keys)}-{name}" if name in keys.values() else name
        return keys[path]

    key_of(main)
    files: dict[str, str] = {}
    while pending := [path for path, key in keys.items() if key not in files]:
        path = pending[0]

        def flattened(line: re.Match[str], folder: Path = path.parent) -> str:
            return f'{line[1]}"{key_of(folder / line[2])}"' if (folder / line[2]).is_file() else line[0]

        with path.open("rb") as file:
            files[keys[path]] = _INCLUDE.sub(flattened, text_of(file.read(MIB + 1)))
        if sum(len(text.encode()) for text in files.values()) > MIB:
            raise Failure(
                f"{main} and its includes are over 1 MiB; put them on the node and use source.nodePath"
            )
    return files


def _config_map(program: str, files: dict[str, str], field: str = "data") -> tuple[Json, Json]:
    """And a reference to its first file. It is named by its content, so that an edit is a new generation."""
    metadata = {"name": f"{program}-{digest(files)[:8]}", "labels": {SOURCE_OF: digest(program)}}
    reference = {"configMapRef": {"name": metadata["name"], "key": next(iter(files))}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, field: files}, reference


def _read_entries(path: Path) -> tuple[str, str, int]:
    """Its name, its text and how many entries it has, once it is known to be well formed."""
    name, path = ("stdin", Path("/dev/stdin")) if str(path) == "-" else (_key_for(path), path)
    try:
        with path.open("rb") as file:
            text = EntryFile(name, file.read(MAX_UNPACKED + 1)).text()
        if not text.strip():
            raise Failure(f"{path} is empty; to remove all entries, give a file that holds []")
        return name, text, len(formats.read_entries(name, text).entries)
    except InvalidEntry as error:
        raise Failure(str(error)) from None


def entries_config_map(program: str, name: str, text: str) -> tuple[Json, Json]:
    """Packed, if Kubernetes would not store it otherwise."""
    if len(content := text.encode()) <= _MAX_STORED:
        return _config_map(program, {name: text})
    if len(packed := gzip.compress(content, mtime=0)) > _MAX_STORED:
        raise Failure(
            f"{name} is over 1 MiB even with gzip, which is the most that Kubernetes stores; "
            "write the entries through P4Runtime"
        )
    return _config_map(program, {name: base64.b64encode(packed).decode()}, "binaryData")


def name_after(main: Path) -> str:
    return re.sub(r"[^a-z0-9]+", "-", main.stem.lower()).strip("-")[:50].rstrip("-") or "program"


def make(main: Path, name: str | None, entries: Path | None, **fields: object) -> Manifests:
    """Of the P4Program's `fields`, those that are None are left out."""
    files, places = gather(main), []
    name = name or name_after(main)
    fields["compilerCommand"], *others = commands_for(main, files, str(fields.get("compilerCommand") or ""))
    holder, source = _config_map(name, files)
    config_maps = [holder]
    if entries:
        key, text, count = _read_entries(entries)
        if formats.is_our_yaml(text) and count <= MAX_ENTRIES and len(text) <= MIB:
            listed = list(our_yaml.items(key, text))
            places = [place for place, _ in listed]
            fields["tableEntries"] = [entry.to_json() for _, entry in listed]
        else:
            holder, fields["entriesFrom"] = entries_config_map(name, key, text)
            config_maps.append(holder)
    spec = {key: value for key, value in fields.items() if value is not None} | {"source": source}
    program = {"apiVersion": names.API_VERSION, "kind": "P4Program", "metadata": {"name": name}, "spec": spec}
    return Manifests(config_maps, program, places, next(iter(others), None))


def as_yaml(objects: list[Json]) -> str:
    class Dumper(yaml.SafeDumper):
        def represent_str(self, data: str) -> yaml.ScalarNode:
            return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)

    Dumper.add_representer(str, Dumper.represent_str)
    return yaml.dump_all(objects, Dumper=Dumper, sort_keys=False, allow_unicode=True)
