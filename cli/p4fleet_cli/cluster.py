"""The CLI's way to a cluster."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import orjson
import yaml
from pydantic import ValidationError

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError, connect
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json
from p4fleet_api.resources.conditions import Condition
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.request import P4Request, RequestSpec, RequestStatus
from p4fleet_api.yaml_text import Loader
from p4fleet_cli.terminal import Failure

T = TypeVar("T")


class Full(Failure):
    """The program has as many streams of that purpose as it may."""


class NotDeployed(Failure):
    def __init__(self, cause: Condition) -> None:
        super().__init__(f"{cause.reason}: {cause.message}")
        self.cause = cause


def if_deployed(program: P4Program) -> P4Program | None:
    """Raises Failure if it has failed, or has no room."""
    if (outcome := program.outcome).cause:
        raise NotDeployed(outcome.cause)
    return program if outcome.state == "deployed" else None


def once_deployed(raw: Json) -> P4Program | None:
    return if_deployed(read_program(raw))


def read_program(raw: Json) -> P4Program:
    try:
        return P4Program.model_validate(raw)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        raise Failure(f"cannot read P4Program {Key.of(raw)}; mend its {field}: {fault['msg']}") from None


@dataclass(frozen=True)
class Cluster:
    api: Api
    namespace: str

    async def program(self, name: str) -> P4Program:
        name = name.removeprefix("p4program/").removeprefix("p4/")
        raw = await self.api.find(kinds.PROGRAM, self.namespace, name)
        if raw is None:
            raise Failure(f'there is no P4Program "{name}" in namespace {self.namespace}')
        return read_program(raw)

    async def follow(self, kind: kinds.Kind, raw: Json, outcome: Callable[[Json], T | None]) -> T:
        """Shows `outcome` each state of the object, from this one on, until it returns something."""
        key = Key.of(raw)
        while (result := outcome(raw)) is None:
            since = raw["metadata"]["resourceVersion"]
            async for change, newer in self.api.watch(
                kind, key.namespace, since, fieldSelector=f"metadata.name={key.name}"
            ):
                if change == "DELETED":
                    raise Failure(f"{kind.name} {key} was deleted")
                if change != "BOOKMARK" and (result := outcome(newer)) is not None:
                    return result
            raw = await self.api.get(kind, *key)
        return result

    async def follow_all(
        self, kind: kinds.Kind, names: Iterable[str], is_done: Callable[[Json], bool], **selector: str
    ) -> None:
        """Shows `is_done` each state of each of these objects until it says yes, with one watch for all."""
        pending = set(names)

        def take(raw: Json) -> None:
            if (name := raw["metadata"].get("name")) in pending and is_done(raw):
                pending.remove(name)

        while pending:
            pages = [page async for page in self.api.pages(kind, self.namespace, **selector)]
            listed = {raw["metadata"]["name"]: raw for page in pages for raw in page["items"]}
            for name in sorted(pending):
                if name not in listed:
                    raise Failure(f"{kind.name} {self.namespace}/{name} was deleted")
                take(listed[name])
            if pending:
                since = pages[-1]["metadata"]["resourceVersion"]
                async for change, raw in self.api.watch(kind, self.namespace, since, **selector):
                    if change == "DELETED" and raw["metadata"]["name"] in pending:
                        raise Failure(f"{kind.name} {Key.of(raw)} was deleted")
                    take(raw)
                    if not pending:
                        return

    async def ask(self, question: RequestSpec, seconds: float = 20) -> RequestStatus:
        body = {"metadata": {"generateName": "ask-"}, "spec": question.to_json()}
        raw = await self.api.create(kinds.REQUEST, self.namespace, body)
        try:
            async with asyncio.timeout(seconds):
                answer = await self.follow(
                    kinds.REQUEST, raw, lambda each: P4Request.model_validate(each).status
                )
        except TimeoutError:
            who = f"the agent of {question.agent}" if question.agent else "the controller"
            raise Failure(f"{who} did not answer within {seconds} s; see if it runs") from None
        finally:
            with suppress(ApiError):
                await self.api.delete(kinds.REQUEST, *Key.of(raw), raw["metadata"]["uid"])
        if answer.error:
            raise (Full if answer.is_full else Failure)(answer.error)
        return answer


class Target(NamedTuple):
    """As kubectl's flags give it."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None


@asynccontextmanager
async def open_cluster(target: Target) -> AsyncIterator[Cluster]:
    async with connect(target.kubeconfig, target.context, in_flight=8) as api:
        yield Cluster(api, target.namespace or api.default_namespace)


def read_yaml(path: Path) -> list[Any]:
    """The documents of a YAML or JSON file; `-` is standard input."""
    try:
        documents = yaml.load_all(Path("/dev/stdin" if str(path) == "-" else path).read_bytes(), Loader)
        return [document for document in documents if document is not None]
    except yaml.YAMLError as error:
        raise Failure(f"{path} is not YAML: {error}") from None
    except RecursionError:
        raise Failure(f"{path} is nested too deeply to be a manifest") from None


def read_manifests(path: Path) -> list[Json]:
    documents = read_yaml(path)
    objects = [
        each
        for document in documents
        if isinstance(document, dict)
        for each in (document["items"] if isinstance(document.get("items"), list) else [document])
    ]
    if not objects or not all(map(_is_named, objects)):
        raise Failure(f"{path} is no Kubernetes manifest: each object needs kind and metadata.name, as text")
    try:
        orjson.dumps(objects)
    except TypeError as error:
        raise Failure(f"{path} has something that JSON cannot hold ({error}); put it in quotes") from None
    return objects


def _is_named(raw: object) -> bool:
    match raw:
        case {"kind": str(), "metadata": {"name": str()} | {"generateName": str()}}:
            return True
    return False
