"""simple_switch_CLI's commands for what lies between ingress and egress: multicast groups, clone sessions and queues."""

from collections.abc import Iterable, Iterator
from itertools import count

from p4fleet_agent.p4 import values
from p4fleet_agent.p4.entities import Group, QueueLimit, Replica, Session

Setting = Group | Session | QueueLimit
USAGE = {
    "mc_mgrp_create": "GROUP",
    "mc_mgrp_destroy": "GROUP",
    "mc_node_create": "INSTANCE PORT...",
    "mc_node_update": "NODE PORT...",
    "mc_node_associate": "GROUP NODE",
    "mc_node_dissociate": "GROUP NODE",
    "mc_node_destroy": "NODE",
    "mirroring_add": "SESSION PORT",
    "mirroring_add_mc": "SESSION GROUP",
    "mirroring_delete": "SESSION",
    "set_queue_rate": "FRAMES-A-SECOND [PORT [PRIORITY]]",
    "set_queue_depth": "FRAMES [PORT [PRIORITY]]",
}


def _id(word: str) -> int:
    return values.number(word, 16)


class TrafficManager:
    """What such commands would have left in BMv2. Only this object knows the nodes, which P4Runtime lacks."""

    def __init__(self) -> None:
        self._nodes: dict[int, tuple[int, list[int]]] = {}  # Each has an instance and its ports.
        self._group_of_node: dict[int, int] = {}
        self._group_of_session: dict[int, int] = {}
        self._groups: dict[int, tuple[str, tuple[Replica, ...]]] = {}  # Without the replicas of the nodes.
        self._sessions: dict[int, tuple[str, Session]] = {}
        self._queues: dict[tuple[str, tuple[int, ...]], tuple[str, QueueLimit]] = {}

    def assume(self, held: Iterable[Setting]) -> None:
        """Takes what a switch holds for its own. A node stays in its group only if the switch has it there."""
        self._groups, self._sessions, self._queues = {}, {}, {}
        associated, self._group_of_node = self._group_of_node, {}
        for each in held:
            if isinstance(each, Group):
                others = list(each.replicas)
                for node in (node for node, group in associated.items() if group == each.id):
                    if set(own := self._replicas(node)) <= set(others):
                        self._group_of_node[node] = each.id
                        others = [replica for replica in others if replica not in own]
                self._groups[each.id] = "", tuple(others)
            elif isinstance(each, Session):
                self._sessions[each.id] = "", each
            else:
                self._queues[each.kind, each.scope] = "", each

    def run(self, place: str, words: list[str]) -> int | None:
        """Returns the number of a new node. Raises ValueError."""
        match words:
            case ["mc_mgrp_create", group]:
                self._groups.setdefault(_id(group), (place, ()))
            case ["mc_mgrp_destroy", group]:
                del self._groups[gone := self._group(group)]
                self._group_of_node = {node: id for node, id in self._group_of_node.items() if id != gone}
            case ["mc_node_create", instance, *ports] if "|" not in ports:
                free = next(each for each in count() if each not in self._nodes)
                self._nodes[free] = _id(instance), list(map(_id, ports))
                return free
            case ["mc_node_update", node, *ports] if "|" not in ports:
                self._nodes[self._node(node)][1][:] = map(_id, ports)
            case ["mc_node_associate", group, node]:
                if self._node(node) in self._group_of_node:
                    raise ValueError(f"node {node} is in a group already; create another node")
                self._group_of_node[_id(node)] = self._group(group)
            case ["mc_node_dissociate", group, node]:
                if self._group_of_node.get(self._node(node)) != self._group(group):
                    raise ValueError(f"node {node} is not in group {group}")
                del self._group_of_node[_id(node)]
            case ["mc_node_destroy", node]:
                del self._nodes[self._node(node)]
                self._group_of_node.pop(_id(node), None)
            case ["mirroring_add", session, port]:
                self._sessions[_id(session)] = place, Session(_id(session), (Replica(_id(port)),))
                self._group_of_session.pop(_id(session), None)
            case ["mirroring_add_mc", session, group]:
                self._group_of_session[_id(session)] = _id(group)
                self._sessions[_id(session)] = place, Session(_id(session))
            case ["mirroring_delete", session]:
                if not self._sessions.pop(_id(session), None):
                    raise ValueError(f"there is no session {session}")
            case ["set_queue_rate" | "set_queue_depth" as command, value, *scope] if len(scope) <= 2:
                kind = command.removeprefix("set_queue_")
                self._limit(place, QueueLimit(kind, tuple(map(_id, scope)), values.number(value, 31)))
            case _:
                raise ValueError(f"write {words[0]} {USAGE[words[0]]}")
        return None

    def _group(self, word: str) -> int:
        if _id(word) not in self._groups:
            raise ValueError(f"there is no group {word}; add mc_mgrp_create {word} before this")
        return _id(word)

    def _node(self, word: str) -> int:
        if _id(word) not in self._nodes:
            raise ValueError(f"there is no node {word}; mc_node_create numbers them from 0")
        return _id(word)

    def _limit(self, place: str, limit: QueueLimit) -> None:
        """It replaces those for some of its queues."""
        self._queues = {
            (kind, scope): each
            for (kind, scope), each in self._queues.items()
            if (kind, scope[: len(limit.scope)]) != (limit.kind, limit.scope)
        } | {(limit.kind, limit.scope): (place, limit)}

    def _replicas(self, node: int) -> list[Replica]:
        instance, ports = self._nodes[node]
        return [Replica(port, instance) for port in ports]

    def missing_groups(self) -> Iterator[tuple[str, int]]:
        """Those that a session names, each after the place of that."""
        for session, group in self._group_of_session.items():
            if session in self._sessions and group not in self._groups:
                yield self._sessions[session][0], group

    def settings(self) -> list[tuple[str, Setting]]:
        """Each after its place."""
        replicas = {id: own for id, (_, own) in self._groups.items()}
        for node, group in self._group_of_node.items():
            replicas[group] += tuple(self._replicas(node))
        placed: list[tuple[str, Setting]] = [
            (place, Group(id, replicas[id])) for id, (place, _) in self._groups.items()
        ]
        for id, (place, session) in self._sessions.items():
            followed = self._group_of_session.get(id)
            placed.append((place, session if followed is None else Session(id, replicas.get(followed, ()))))
        return [*placed, *self._queues.values()]
