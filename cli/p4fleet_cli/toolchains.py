"""Has nodes pull the images of toolchains, and says how to get one where no node has a compiler."""

import asyncio
import shlex
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api
from p4fleet_api.model import MIB, micro_time
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.toolchain import ARCHIVES, OFFICIAL, OWN, Reference, ToolchainStatus
from p4fleet_cli.local.commands import DEFAULT_DIR
from p4fleet_cli.local.state import Folder
from p4fleet_cli.terminal import Failure, progress

_LOOK_SECONDS = 0.2
BRING_ONE = f"p4fleet local up --toolchain {OFFICIAL}"


def checked(given: Sequence[str]) -> list[str]:
    """As an agent can take them. Each may be a list with commas."""
    names = []
    for name in filter(None, (each.strip() for text in given for each in text.split(","))):
        if kind := next((each for each in ARCHIVES if name.startswith(each)), None):
            name = f"{kind}{Path(name.removeprefix(kind)).expanduser().resolve()}"
        try:
            Reference.parse(name)
        except ValueError as error:
            raise Failure(str(error)) from None
        names.append(name)
    return list(dict.fromkeys(names))


def describe(name: str, size: int | None, fetched: int | None, is_unpacking: bool) -> str:
    """It changes with each tenth."""
    if is_unpacking:
        return f"Unpacking {name}"
    if size and fetched is not None:
        return f"Pulling {name}: {10 * fetched // size * 10}% of {size / MIB:.0f} MiB"
    return f"Looking up {name}"


async def _nodes(api: Api) -> list[P4Node]:
    return list(map(P4Node.model_validate, await api.list(kinds.P4NODE)))


def is_under_way(toolchain: ToolchainStatus) -> bool:
    return toolchain.state in ("Pulling", "Unpacking")


async def follow_pulls(api: Api) -> list[P4Node]:
    """Returns the nodes once none is pulling."""
    tell = cache(progress.print)  # Each line once.
    while True:
        nodes = await _nodes(api)
        pulls = [each for node in nodes for each in node.status.toolchains if is_under_way(each)]
        if not pulls and all(map(_has_seen_its_spec, nodes)):
            return nodes
        for each in pulls:
            tell(describe(each.name, each.size, each.fetched, each.state == "Unpacking"))
        await asyncio.sleep(_LOOK_SECONDS)


def _has_seen_its_spec(node: P4Node) -> bool:
    seen = {each.name for each in node.status.toolchains if each.pull_again == node.spec.pull_again}
    return seen >= set(node.spec.toolchains or ()) - {OWN}


async def until_pulled(api: Api, names: Collection[str]) -> None:
    """Raises Failure for one that has not come, or is of no use."""
    pulled = [
        each for node in await follow_pulls(api) for each in node.status.toolchains if each.name in names
    ]
    for each in pulled:
        if each.message:
            raise Failure(f"cannot pull {each.name}: {each.message}")
        if not each.compilers:
            lacks = "".join(f"\n  {name}: {why}" for name, why in each.missing_compilers.items())
            raise Failure(f"no compiler works in {each.name}:{lacks}")
    for line in dict.fromkeys(f"{each.image} has {', '.join(each.compilers)}" for each in pulled):
        progress.print(line)


async def add(api: Api, names: Sequence[str]) -> None:
    """To every node, before those that it has. It looks the tags up again, and takes the names back if that fails."""
    nodes = await _nodes(api)

    async def give(node: P4Node, spec: dict[str, object]) -> None:
        await api.patch(kinds.P4NODE, "", node.metadata.name, {"spec": spec})

    asked = micro_time()
    for node in nodes:
        listed = dict.fromkeys([*names, *(each.name for each in node.status.toolchains if each.name != OWN)])
        await give(node, {"toolchains": list(listed), "pullAgain": asked})
    try:
        await until_pulled(api, names)
    except Failure:
        for node in nodes:
            await give(node, {"toolchains": node.spec.toolchains, "pullAgain": node.spec.pull_again})
        raise


def how_to_get(compilers: Sequence[str], nodes: Sequence[P4Node]) -> str:
    """For a program whose compilers none of these nodes has."""
    said = f"no node has {' or '.join(compilers)}"
    for node in nodes:
        if failed := next((each for each in node.status.toolchains if each.message), None):
            return f"{said}, and {node.metadata.name} cannot pull {failed.name}: {failed.message}"
    is_listed = any(
        Reference.parse(each.name).repository == OFFICIAL for node in nodes for each in node.status.toolchains
    )
    if is_listed or not any(each.startswith(("p4c", "simple_switch")) for each in compilers):
        return f"{said}; `p4fleet doctor --node {nodes[0].metadata.name}` says what is missing"
    patch = shlex.quote(f'{{"spec": {{"toolchains": ["{OFFICIAL}"]}}}}')
    command = (
        f"kubectl patch p4node {' '.join(each.metadata.name for each in nodes[:3])} --type merge -p {patch}"
    )
    if local := Folder.of_kubeconfig(None):
        is_usual = local.path == Folder(DEFAULT_DIR).path
        command = BRING_ONE + ("" if is_usual else f" --dir {shlex.quote(str(local.path))}")
    return f"{said}. This brings p4c and BMv2, from the P4 project's image:\n\n  {command}"
