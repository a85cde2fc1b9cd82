"""What a target must say of one compiled program, so that its switch can be filled and changed piece by piece."""

from collections.abc import Sequence
from typing import Protocol

from p4fleet_agent.p4.entities import Entry, EntryKey, Stored
from p4fleet_agent.p4.p4info import P4Info


class Encoder(Protocol):
    @property
    def info(self) -> P4Info:
        """With what the switch calls each thing, and what it cannot do."""

    @property
    def own_entries(self) -> Sequence[Entry]:
        """The entries and the defaults that the program itself gives."""

    def own_lines(self) -> list[str]:
        """For those of them that the switch does not have built in. Raises InvalidEntry."""

    def lines(self, entity: Stored | EntryKey) -> list[str]:
        """For the channel. They depend on nothing else that the switch holds. Raises Refusal.

        An EntryKey stands for the default that its table has in the program.
        """
