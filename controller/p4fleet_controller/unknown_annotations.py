"""Warns of a misspelt annotation, which would otherwise be ignored in silence."""

from difflib import get_close_matches

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.events import Subject
from p4fleet_api.kube.mirror import Key
from p4fleet_api.resources.program import P4Program
from p4fleet_controller.context import Context
from p4fleet_controller.parsing.annotations import unknown
from p4fleet_controller.parsing.workloads import Pod


def warn_of_unknown_annotations(context: Context) -> None:
    def warn(subject: Subject, before: tuple[str, ...], now: tuple[str, ...]) -> None:
        for key in now:
            if key not in before and context.leadership.held:
                (nearest,) = get_close_matches(
                    key, [*names.PLACEMENT_ANNOTATIONS, names.CACHE, names.UNSUPPORTED, names.METRICS], 1, 0
                )
                message = f"annotation {key} is ignored; did you mean {nearest}?"
                context.events.emit(subject, "UnknownAnnotation", message, warning=True)

    def on_pod(key: Key, old: Pod | None, new: Pod | None) -> None:
        if new and new.unknown_annotations:
            before = old.unknown_annotations if old else ()
            warn(Subject(kinds.POD, *key, new.workload.uid), before, new.unknown_annotations)

    def on_program(key: Key, old: P4Program | None, new: P4Program | None) -> None:
        if new:
            before = unknown(old.metadata.annotations) if old else ()
            warn(Subject(kinds.PROGRAM, *key, new.metadata.uid), before, unknown(new.metadata.annotations))

    context.watches.pods.listeners.append(on_pod)
    context.watches.programs.listeners.append(on_program)
