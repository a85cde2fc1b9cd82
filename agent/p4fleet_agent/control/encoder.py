"""What a target must say of one compiled program, so that its switch can be changed piece by piece."""

from collections.abc import Sequence
from typing import Protocol

from p4fleet_agent.control.entities import EntryKey, Lasting
from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import P4Info


class Encoder(Protocol):
    @property
    def info(self) -> P4Info:
        """With what the switch calls each thing, and what it cannot do."""

    @property
    def own_entries(self) -> Sequence[Entry]:
        """The const entries and the defaults that the program itself gives."""

    def lines(self, entity: Lasting | EntryKey) -> list[str]:
        """For the channel. They depend on nothing else that the switch holds. Raises Refusal.

        An EntryKey stands for the default that its table has in the program.
        """
