"""Keeps the engine's picture of claims and volumes current."""

from collections.abc import Callable, MutableMapping
from typing import Any, TypeVar

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.model import Json
from p4fleet_controller.ledger import Ledger
from p4fleet_controller.parsing import volumes
from p4fleet_controller.placement.storage import Attachment, ClaimKey

K = TypeVar("K")
T = TypeVar("T")


class WatchedStorage:
    def __init__(self, api: Api, ledger: Ledger) -> None:
        self._api, self._ledger, storage = api, ledger, ledger.storage
        attachments = Mirror(api, kinds.ATTACHMENT, volumes.parse_attachment)
        attachments.listeners.append(self._on_attachment)
        self.mirrors: list[Mirror[Any]] = [attachments]
        self.claims = self._follow(kinds.CLAIM, volumes.parse_claim, storage.claims, ClaimKey._make)
        self.volumes = self._follow(kinds.VOLUME, volumes.parse_volume, storage.volumes, _name)
        self._follow(kinds.STORAGE_CLASS, volumes.parse_storage_class, storage.classes, _name)
        self._follow(kinds.CAPACITY, volumes.parse_capacity, storage.capacities, str)
        self._follow(kinds.CSI_DRIVER, _reports_capacity, storage.reports_capacity, _name)

    def _follow(
        self, kind: kinds.Kind, parse: Callable[[Json], T], into: MutableMapping[K, T], by: Callable[[Key], K]
    ) -> Mirror[T]:
        def copy(key: Key, old: T | None, new: T | None) -> None:
            if new is None:
                del into[by(key)]
            else:
                into[by(key)] = new
            self._ledger.on_change(True)

        mirror = Mirror(self._api, kind, parse)
        mirror.listeners.append(copy)
        self.mirrors.append(mirror)
        return mirror

    def _on_attachment(self, key: Key, old: Attachment | None, new: Attachment | None) -> None:
        by_node = self._ledger.storage.attachments
        if old:
            by_node[old.node].discard(old)
        if new:
            by_node[new.node].add(new)
        else:
            self._ledger.on_change(True)


def _name(key: Key) -> str:
    return key.name


def _reports_capacity(driver: Json) -> bool:
    return bool(driver["spec"].get("storageCapacity"))
