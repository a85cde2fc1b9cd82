"""Short ways to entities, for the tests of what reads and encodes them."""

from p4fleet_agent.p4.drafts import Drafts
from p4fleet_agent.p4.manifest import entities_of, holdings_with
from p4fleet_agent.p4.p4info import P4Info


class Unencoded:
    own_entries = ()

    def __init__(self, tables):
        self.info = P4Info(text="", tables=tuple(tables))

    def own_lines(self):
        return []

    def lines(self, entity):
        return []


def resolve(tables, *layers):
    """The entities of these drafts, once they have passed every check."""
    encoder = Unencoded(tables)
    placed = entities_of(
        encoder.info, *(each if isinstance(each, Drafts) else Drafts(each) for each in layers)
    )
    holdings_with(encoder, placed)
    return [entity for _, entity in placed]
