"""Tells by an event of each object that the controller cannot read."""

from functools import partial
from typing import Any

from p4fleet_api.kube.events import Subject
from p4fleet_api.kube.mirror import Key, Mirror, Unreadable
from p4fleet_controller.context import Context


class UnreadableWarnings:
    def __init__(self, context: Context) -> None:
        self._context = context
        for mirror in context.watches.mirrors:
            mirror.unreadable_listeners.append(partial(self._on_change, mirror))

    def repeat(self) -> None:
        """For a new leader, which said nothing while it followed."""
        for mirror in self._context.watches.mirrors:
            for key, unreadable in mirror.unreadable.items():
                self._on_change(mirror, key, None, unreadable)

    def warn(self, subject: Subject, why: str) -> None:
        if self._context.leadership.held:
            self._context.events.emit(subject, "Unreadable", why, warning=True)

    def _on_change(
        self, mirror: Mirror[Any], key: Key, old: Unreadable | None, new: Unreadable | None
    ) -> None:
        if new and not (old and old.why == new.why):
            why = f"p4fleet cannot read this, and acts on it again once it is mended: {new.why}"
            self.warn(Subject(mirror.kind, *key, new.uid), why)
