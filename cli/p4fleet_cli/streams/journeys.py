"""Joins the hops of several programs into the journeys of frames. A frame is known by its first bytes."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from p4fleet_agent.wire.hops import Hop

_EXPECTED_SECONDS = 65  # A link may delay a frame for a minute.
_CABLE_SECONDS = 1


class Port(NamedTuple):
    program: str
    number: int


class Numbered(NamedTuple):
    frame: int
    number: int  # Of the hop, from 1.
    program: str
    hop: Hop


@dataclass(eq=False)
class _Seen:
    program: str
    hop: Hop
    at: float


class _Expected(NamedTuple):
    frame: int
    through: tuple[str, ...]  # The programs so far.
    since: float
    time: float  # By its node's clock.


_Way = tuple[Port | None, str]  # Where a frame is to come in, if a link says so, and its bytes.


class Journeys:
    def __init__(self, far_ends: Mapping[Port, Port | None], hold_seconds: float) -> None:
        """`far_ends` has each port with a link, and None for one that leads to no traced program.

        Programs report independently, so a hop is held for a while, in case the one before it is yet to come.
        """
        self._far_ends = far_ends
        self._hold_seconds = hold_seconds
        self._held: dict[_Seen, None] = {}
        self._arrived = defaultdict[_Way, deque[_Seen]](deque)
        self._sent = defaultdict[_Way, deque[_Seen]](deque)
        self._expected: dict[_Way, deque[_Expected]] = {}
        self._frames = 0

    def _way_in(self, seen: _Seen) -> _Way:
        port = Port(seen.program, seen.hop.port)
        return port if port in self._far_ends else None, seen.hop.head.rstrip("0")  # A cable pads with zeros.

    def _ways_out(self, seen: _Seen) -> Iterator[_Way]:
        for step in seen.hop.steps:
            if step.out is not None and self._far_ends.get(port := Port(seen.program, step.out), True):
                yield self._far_ends.get(port), (step.head or "").rstrip("0")

    def add(self, program: str, hop: Hop, now: float) -> None:
        self._held[seen := _Seen(program, hop, now)] = None
        self._arrived[self._way_in(seen)].append(seen)
        for way in self._ways_out(seen):
            self._sent[way].append(seen)

    def take(self, now: float) -> Iterator[list[Numbered]]:
        """Each list has hops of one frame, in order."""
        while self._held and (oldest := next(iter(self._held))).at <= now - self._hold_seconds:
            yield list(self._follow(self._first_hop_of(oldest), now))
        self._expected = {
            way: each
            for way, each in self._expected.items()
            if each and each[-1].since > now - _EXPECTED_SECONDS
        }

    def is_under_way(self, frame: int) -> bool:
        """Whether it has gone onto a link to a traced program, and is yet to be seen there."""
        return any(
            each.frame == frame for (port, _), ahead in self._expected.items() if port for each in ahead
        )

    def _first_hop_of(self, seen: _Seen) -> _Seen:
        path = [seen]
        while not self._awaiting(seen):
            way = self._way_in(seen)
            earlier = (each for each in self._sent.get(way, ()) if each not in path)
            found = next(
                (each for each in earlier if way[0] or _is_cabled((each.program,), each.hop.time, seen)), None
            )
            if found is None:
                break
            path.append(seen := found)
        return seen

    def _awaiting(self, seen: _Seen) -> _Expected | None:
        way = self._way_in(seen)
        return next(
            (
                each
                for each in self._expected.get(way, ())
                if way[0] or _is_cabled(each.through, each.time, seen)
            ),
            None,
        )

    def _follow(self, first: _Seen, now: float) -> Iterator[Numbered]:
        ahead = deque([first])
        while ahead:
            if (seen := ahead.popleft()) not in self._held:
                continue
            if before := self._awaiting(seen):
                self._expected[self._way_in(seen)].remove(before)
            elif seen is first:
                self._frames += 1
                before = _Expected(self._frames, (), now, 0)
            else:
                continue
            self._release(seen)
            after = _Expected(before.frame, (*before.through, seen.program), now, seen.hop.time)
            yield Numbered(after.frame, len(after.through), seen.program, seen.hop)
            for way in self._ways_out(seen):
                self._expected.setdefault(way, deque(maxlen=1000)).append(after)
                ahead += next(([each] for each in self._arrived.get(way, ()) if self._awaiting(each)), [])

    def _release(self, seen: _Seen) -> None:
        del self._held[seen]
        for index, way in [
            (self._arrived, self._way_in(seen)),
            *((self._sent, each) for each in self._ways_out(seen)),
        ]:
            index[way].remove(seen)
            if not index[way]:
                del index[way]


def _is_cabled(through: tuple[str, ...], time: float, later: _Seen) -> bool:
    """Nothing says where a node's own port leads. But a frame that soon shows at another program has gone there."""
    return later.program not in through and 0 <= later.hop.time - time < _CABLE_SECONDS
