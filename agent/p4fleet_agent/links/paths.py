"""Tries the way to each node that a link leads to, beside the links and at a cost that does not grow with them.

    probe ──> asking tunnel ┄┄┄> echoing tunnel ──tc──┐
          <──               <┄┄┄                <─────┘

The far node's kernel sends a probe back, so its agent may be away.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Set
from typing import NamedTuple

from p4fleet_agent.errors import HostError
from p4fleet_agent.links.interfaces import Interfaces
from p4fleet_agent.links.plan import Tunnel
from p4fleet_agent.machine.machine import Machine
from p4fleet_api.model import digest
from p4fleet_api.resources.link import LINK_VNIS, MAX_MTU
from p4fleet_api.server.tasks import ends_within

log = logging.getLogger(__name__)
OWNER = "paths"  # In the labels of its tunnels, in place of a link's UID.
_PAUSE_SECONDS, _MISSES = 1.5, 3
_ETHERTYPE = 0x88B5  # IEEE 802 keeps it for local use.
_SMALL = 46
# Each argument is INDEX:SIZE, and is printed once it has come back. It asks again and again, for a second in all.
# Its socket is a raw packet socket, by numbers, as loading their names would be most of its cost.
_PROBE = rf"""
socket(S, 17, 3, unpack "S", pack "n", {_ETHERTYPE}) or die "$!\n"; vec(my $set, fileno S, 1) = 1;
my %open = map {{ $_ => 1 }} @ARGV;
for my $left (map {{ $_ / 1000 }} 15, 15, 30, 60, 130, 250, 500) {{
    for (keys %open) {{
        my ($index, $size) = split /:/;
        send(S, pack("H24 n Z$size", "ffffffffffff020000000000", {_ETHERTYPE}, $_), 0, pack "S x2 i x12", 17, $index);
    }}
    while (%open && $left > 0) {{
        (my $found, $left) = select(my $ready = $set, undef, undef, $left); $found > 0 or last;
        recv(S, my $frame, 64, 0); my $asked = unpack "x14 Z*", $frame; print "$asked\n" if delete $open{{$asked}};
    }}
}}
"""


class Path(NamedTuple):
    local: str
    remote: str
    udp_port: int
    size: int  # Of the frames that must pass.

    @classmethod
    def of(cls, tunnel: Tunnel) -> "Path":
        return cls(tunnel.local, tunnel.remote, tunnel.udp_port, tunnel.mtu)

    @property
    def small(self) -> "Path":
        return self._replace(size=_SMALL)

    def tunnel(self, is_asking: bool) -> Tunnel:
        """One node's asking tunnel has the VNI of the other's echoing one, which is above those of links."""
        way = self.local, self.remote, self.udp_port
        vni = int(digest(*(way[:2] if is_asking else way[1::-1])), 16) % LINK_VNIS.stop + LINK_VNIS.stop
        return Tunnel((f"p4e{digest(*way)[:8]}n{is_asking:d}",), MAX_MTU, vni, *way)


class Paths:
    def __init__(
        self, machine: Machine, interfaces: Interfaces, on_news: Callable[[set[Path]], None]
    ) -> None:
        self._machine = machine
        self._interfaces = interfaces
        self._on_news = on_news
        self._users: Counter[Path] = Counter()
        self._misses: Counter[Path] = Counter()
        self._verdicts: dict[Path, bool] = {}
        self._changed = asyncio.Event()

    def passes(self, path: Path) -> bool | None:
        """None until that is known."""
        return self._verdicts.get(path)

    def use(self, instead_of: Iterable[Path], paths: Iterable[Path]) -> None:
        before = set(self._users)
        self._users.update(paths)
        self._users -= Counter(instead_of)
        if self._users.keys() != before:
            self._changed.set()

    async def run(self) -> None:
        while True:
            self._changed.clear()
            paths = {each for path in self._users for each in (path, path.small)}
            try:
                answered = await self._probe(await self._lay(paths))
            except HostError as error:
                log.warning("trying the ways from %s: %s", self._machine.name, error)
            else:
                self._judge(paths, answered)
            await ends_within(_PAUSE_SECONDS, self._changed.wait())

    def _judge(self, paths: Set[Path], answered: Set[Path]) -> None:
        self._misses = Counter({each: self._misses[each] + 1 for each in paths - answered})
        verdicts = {each: passes for each, passes in self._verdicts.items() if each in paths}
        verdicts |= {each: False for each in paths if self._misses[each] >= _MISSES}
        verdicts |= dict.fromkeys(answered, True)
        news, self._verdicts = {each for each, _ in verdicts.items() - self._verdicts.items()}, verdicts
        if news:
            self._on_news(news)

    async def _lay(self, paths: Set[Path]) -> dict[str, Path]:
        """Returns what to ask for each path. One whose tunnels cannot be made gets no answer."""
        interfaces, node = self._interfaces, self._machine.ports
        ways = {each.small: (each.tunnel(is_asking=False), each.tunnel(is_asking=True)) for each in paths}
        await interfaces.remove_all_but(OWNER, [tunnel for pair in ways.values() for tunnel in pair])
        indexes = {}
        for way, (echoing, asking) in ways.items():
            try:
                for tunnel in (echoing, asking):
                    (name,) = tunnel.names
                    await interfaces.make(OWNER, tunnel)
                    await node.panel.filters.drop_the_rest(name, _ETHERTYPE if tunnel is asking else None)
                    await interfaces.set_up(name)
                await node.panel.filters.redirect(echoing.names[0], echoing.names[0])
                indexes[way] = node.links[name].number
            except (HostError, KeyError) as error:
                log.warning("cannot try the way to %s: %s", way.remote, error)
        return {f"{indexes[each.small]}:{each.size}": each for each in paths if each.small in indexes}

    async def _probe(self, asked: dict[str, Path]) -> set[Path]:
        said = await self._machine.host.run("perl", "-e", _PROBE, *asked, network=True) if asked else ""
        return {asked[each] for each in said.split()}
