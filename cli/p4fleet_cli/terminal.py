"""What all commands share: output, failure, and the options that they take as kubectl does."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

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


def print_json(content: object) -> None:
    print(json.dumps(content, indent=2))
