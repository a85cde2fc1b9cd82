"""`p4fleet logs`: the compile and launch lines as run, and all that they printed."""

from p4fleet_api.resources.request import LogsQuestion, RequestSpec
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.terminal import Failure, progress


async def show(cluster: Cluster, name: str, follow: bool, previous: bool) -> None:
    cursors: dict[str, str] = {}
    printed = False
    while True:
        program = await cluster.program(name)  # Each time, as it may move.
        if not program.status.agent:
            raise Failure(f"{name} is on no node, so it has no logs. {program.status.trouble or ''}")
        question = LogsQuestion(
            program=program.metadata.name, previous=previous, wait=follow, cursors=cursors
        )
        answer = (await cluster.ask(RequestSpec(agent=program.status.agent, logs=question))).logs
        if answer and answer.text:
            print(answer.text, end="", flush=True)
            cursors, printed = answer.cursors, True
        if not follow and not (answer and answer.more):
            break
    if not printed:
        progress.print(
            "No switch ran before this one."
            if previous
            else f"Nothing has run yet. {program.status.trouble or ''}"
        )
