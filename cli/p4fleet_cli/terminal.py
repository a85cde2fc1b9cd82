"""What all commands share: output, failure, and the options that they take as kubectl does."""

import json
import os
import sys
from collections.abc import Awaitable, Callable, Coroutine
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich.console import Console

if TYPE_CHECKING:
    from p4fleet_cli.cluster import Cluster

T = TypeVar("T")
PACKAGE = Path(__file__).parent
DEPLOY, EXAMPLES = PACKAGE / "deploy", PACKAGE / "examples"

# Without markup, so that a user's brackets and colons stay text. A pipe gets unbroken lines.
out = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 10_000)
progress = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


class Failure(Exception):
    """Shown as it is, with no traceback."""


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


Kubeconfig = Annotated[
    str | None, typer.Option("--kubeconfig", help="Default: KUBECONFIG, or ~/.kube/config.")
]
Context = Annotated[str | None, typer.Option("--context", help="Default: the kubeconfig's current one.")]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="Default: the context's.")]
Output = Annotated[Format, typer.Option("--output", "-o", help="For people or for programs.")]


def search_path() -> str:
    """An ordinary user's PATH may lack `ip` and its like."""
    return f"{os.environ.get('PATH', '')}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def print_json(content: object) -> None:
    print(json.dumps(content, indent=2))


def complete(job: Coroutine[object, object, T]) -> T:
    import asyncio  # It is slow to import, and `--help` or `local exec` has no use for it.

    return asyncio.run(job)


def on_cluster(
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    job: Callable[["Cluster"], Awaitable[T]],
) -> T:
    from p4fleet_cli.cluster import Target, open_cluster

    async def connected() -> T:
        async with open_cluster(Target(kubeconfig, context, namespace)) as cluster:
            return await job(cluster)

    return complete(connected())
