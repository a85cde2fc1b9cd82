"""Gets a program's source from where its spec says, and again whenever that changes."""

import asyncio
import base64
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from p4fleet_agent.build.source import Source, includes_of
from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.p4.formats.file import EntryFile
from p4fleet_agent.p4.text import text_of
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.model import MIB, Json, digest
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program_spec import ConfigMapRef
from p4fleet_api.server.tasks import merged

# Each item is the source as it is now, or why there is none.
Versions = AsyncGenerator[Source | DeployError, None]

INLINE = "spec.source.inline"
MAX_NODE_BYTES = 4 * MIB
MAX_NODE_FILES = 200
_SMALL_BYTES = 16 * 1024
_NODE_POLL_SECONDS = 5
_SUFFIXES = (".p4", ".p4_14", ".spec", ".json")
# A file outside the root, through a link or not, is as good as missing. So is a hidden one.
_READ = """
root=$(realpath -e "$1") && file=$(realpath -e "$root/$2") && [ -f "$file" ] || exit 1
case ${file#"$root"} in "$file" | [!/]* | */.*) exit 1 ;; esac
head -c "$3" "$file"
"""


async def _attempt(get: Callable[[], Awaitable[Source]]) -> Source | DeployError:
    try:
        return await get()
    except DeployError as error:
        return error


async def _source_of(main: str, files: dict[str, bytes]) -> Source:
    """A large one would hold up the loop. A small one takes less time than waking a thread."""
    if sum(map(len, files.values())) < _SMALL_BYTES:
        return Source.of(main, files)
    return await asyncio.to_thread(Source.of, main, files)


async def inline(suffix: str, text: str) -> Versions:
    """One name for all, as it ends up in generated code, where another would make every cache miss."""
    yield await _attempt(partial(_source_of, INLINE + suffix, {INLINE + suffix: text.encode()}))


async def nothing() -> Versions:
    """For a program that a client will push."""
    yield Source("", {}, digest("nothing"))


async def _config_map_files(
    api: Api, namespace: str, reference: ConfigMapRef
) -> AsyncGenerator[dict[str, bytes] | DeployError, None]:
    mirror = Mirror(
        api, kinds.CONFIG_MAP, _files_of, namespace, fieldSelector=f"metadata.name={reference.name}"
    )
    changed = asyncio.Event()
    mirror.listeners.append(lambda *_: changed.set())
    watch = asyncio.create_task(mirror.watch())
    try:
        await mirror.synced.wait()
        while True:
            changed.clear()
            files = mirror.get(Key(namespace, reference.name))
            if files is None:
                message = f'there is no ConfigMap "{reference.name}" in namespace {namespace}; it is picked up once it is'
                yield DeployError(Reason.CONFIG_MAP_MISSING, message)
            elif reference.key not in files:
                message = f'ConfigMap "{reference.name}" has no key "{reference.key}", only: {", ".join(files) or "none"}'
                yield DeployError(Reason.CONFIG_MAP_MISSING, message)
            else:
                yield files
            await changed.wait()
    finally:
        watch.cancel()


async def config_map(
    api: Api, namespace: str, reference: ConfigMapRef, entries: ConfigMapRef | None
) -> Versions:
    """A file of entries in the same ConfigMap is no part of the source, so that editing it compiles nothing."""
    apart = entries.key if entries and entries.name == reference.name and entries != reference else None
    async with aclosing(_config_map_files(api, namespace, reference)) as versions:
        async for files in versions:
            if isinstance(files, DeployError):
                yield files
            else:
                own = {key: content for key, content in files.items() if key != apart}
                yield await _attempt(partial(_source_of, reference.key, own))


async def with_entries(sources: Versions, api: Api, namespace: str, reference: ConfigMapRef) -> Versions:
    """The newest source with the newest file of entries, whenever either changes."""
    newest: dict[int, Source | dict[str, bytes] | DeployError] = {}
    async with aclosing(merged(sources, _config_map_files(api, namespace, reference))) as changes:
        async for index, item in changes:
            newest[index] = item
            match newest:
                case {0: Source() as source, 1: dict() as files}:
                    yield replace(source, entries=EntryFile(reference.key, files[reference.key]))
                case {0: DeployError() as error} | {1: DeployError() as error}:
                    yield error


def _files_of(raw: Json) -> dict[str, bytes]:
    """kubectl puts a file that is not UTF-8 under binaryData."""
    files = {key: text.encode() for key, text in raw.get("data", {}).items()}
    return files | {key: base64.b64decode(data) for key, data in raw.get("binaryData", {}).items()}


async def node_path(host: Host, roots: Sequence[str], path: str) -> Versions:
    while True:
        yield await _attempt(partial(_from_node, host, roots, path))
        await asyncio.sleep(_NODE_POLL_SECONDS)


async def _read(host: Host, root: str, name: str) -> bytes | None:
    argv = ["sh", "-c", _READ, "p4fleet", root, name, str(MAX_NODE_BYTES + 1)]
    result = await host.execute(host.entering(argv, on_node=True))
    return None if result.code else result.output


async def with_data_files(source: Source, names: Sequence[str], host: Host, root: str | None) -> Source:
    """Adds those that the source does not have from the root, so that they count in its hash."""
    for name in (name for name in names if name not in source.files):
        content = await _read(host, root, name) if root else None
        if content is None or len(content) > MAX_NODE_BYTES:
            where = f"among the source's files, nor (of up to {MAX_NODE_BYTES // MIB} MiB) in the checkout"
            raise DeployError(Reason.SOURCE_MISSING, f'the command names "{name}", which is neither {where}')
        text = text_of(content)
        source = replace(source, files={**source.files, name: text}, hash=digest(source.hash, name, text))
    return source


async def _from_node(host: Host, roots: Sequence[str], path: str) -> Source:
    """Copies the file and its includes, so that what is compiled is what was hashed."""
    path = path.strip().removeprefix("./")
    if not path.endswith(_SUFFIXES):
        raise DeployError(Reason.SOURCE_REFUSED, f"nodePath must end in one of {', '.join(_SUFFIXES)}")
    for root in roots:
        files: dict[str, bytes] = {}
        wanted = [path]
        for name in wanted:
            content = await _read(host, root, name)
            if content is None:  # An include that is not here may be among the compiler's own.
                continue
            files[name] = content
            if sum(map(len, files.values())) > MAX_NODE_BYTES or len(files) > MAX_NODE_FILES:
                limit = f"{MAX_NODE_BYTES // MIB} MiB or {MAX_NODE_FILES} files"
                raise DeployError(Reason.SOURCE_REFUSED, f"{path} and its includes are more than {limit}")
            wanted += {each for each in includes_of(name, text_of(content)) if each not in wanted}
        if files:
            return Source.of(path, files)
    where = (
        f"under {' or '.join(roots)}"
        if roots
        else "as this node has no compiler's checkout and no --source-roots"
    )
    raise DeployError(Reason.SOURCE_MISSING, f'there is no file "{path}" {where}')
