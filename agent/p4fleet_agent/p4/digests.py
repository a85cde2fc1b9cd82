"""Makes lists of a digest's samples. A sample is not reported again until its list is acknowledged, or that is overdue."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from p4fleet_agent.p4.entities import DigestConfig, DigestList

_MAX_UNACKNOWLEDGED = 65536  # Samples. Beyond that, the oldest may be reported again.
_Sample = tuple[int, ...]


@dataclass
class DigestLists:
    """Of one digest."""

    _ids: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    _lists: dict[int, tuple[float, tuple[_Sample, ...]]] = field(default_factory=dict)  # When each was made.
    _reported: set[_Sample] = field(default_factory=set)

    def lists(self, config: DigestConfig, samples: Iterable[_Sample], now: float) -> list[DigestList]:
        """At once: the configuration's timeout is only the longest that a sample may wait."""
        while self._lists:
            oldest, (made, _) = next(iter(self._lists.items()))
            if now - made < config.ack_timeout_ns / 1e9 and len(self._reported) < _MAX_UNACKNOWLEDGED:
                break
            self.acknowledge(oldest)
        new = [each for each in dict.fromkeys(samples) if each not in self._reported]
        size = config.max_list_size if config.max_list_size > 0 else len(new) + 1
        lists = [
            DigestList(config.digest, next(self._ids), tuple(new[at : at + size]))
            for at in range(0, len(new), size)
        ]
        self._lists |= {each.list_id: (now, each.samples) for each in lists}
        self._reported.update(new)
        return lists

    def acknowledge(self, list_id: int) -> None:
        self._reported.difference_update(self._lists.pop(list_id, (0, ()))[1])
