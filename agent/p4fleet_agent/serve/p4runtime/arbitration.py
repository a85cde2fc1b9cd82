"""Which of a program's clients is the primary for each role. Every device id means that one program."""

from collections.abc import Callable
from dataclasses import dataclass, field

from finsy.proto import U128, p4r, rpc_code

from p4fleet_agent.p4.entities import Code, Refusal, invalid

MAX_ROLES, MAX_CLIENTS = 16, 32
_HIGHEST_ID = (1 << 128) - 1


@dataclass(eq=False)
class Client:
    """One StreamChannel."""

    tell: Callable[[p4r.MasterArbitrationUpdate], None]
    may_write: bool
    device_id: int = 0
    role: str | None = None  # None until its first bid.
    election_id: int | None = None  # With none, it is never the primary.


@dataclass
class _Role:
    clients: list[Client] = field(default_factory=list)
    highest: int | None = None  # Ever seen, so that a deposed primary cannot come back unnoticed.

    @property
    def primary(self) -> Client | None:
        bidders = (each for each in self.clients if each.election_id is not None)
        return next((each for each in bidders if each.election_id == self.highest), None)


class Election:
    def __init__(self) -> None:
        self._roles = {"": _Role()}

    def bid(self, client: Client, bid: p4r.MasterArbitrationUpdate) -> None:
        """A Refusal ends the client's stream."""
        name = bid.role.name
        election_id = U128.decode(bid.election_id) if bid.HasField("election_id") else None
        if client.role is not None and (client.device_id, client.role) != (bid.device_id, name):
            raise Refusal(Code.FAILED_PRECONDITION, "a stream keeps its device id and its role; open another")
        if bid.role.HasField("config"):
            raise invalid("every role has full access here, so leave role.config out")
        if not client.may_write:
            client.device_id, client.role = bid.device_id, name
            return self._tell_reader(client, election_id or 0)
        if name not in self._roles and (len(self._roles) >= MAX_ROLES or len(name) > 256):
            raise Refusal(Code.RESOURCE_EXHAUSTED, f"a program may have {MAX_ROLES} roles, with short names")
        role = self._roles.setdefault(name, _Role())
        others = [each for each in role.clients if each is not client]
        if election_id is not None and any(each.election_id == election_id for each in others):
            raise invalid(f"election id {election_id} is already used by another client")
        if len(others) >= MAX_CLIENTS:
            raise Refusal(Code.RESOURCE_EXHAUSTED, f"a role may have {MAX_CLIENTS} clients")
        was_primary = role.primary is client
        client.device_id, client.role, client.election_id = bid.device_id, name, election_id
        role.clients = [*others, client]
        if election_id is not None:
            role.highest = max(election_id, role.highest or 0)
        for each in role.clients if was_primary or role.primary is client else [client]:
            self._tell(each, role)

    def leave(self, client: Client) -> None:
        role = self._roles.get(client.role or "")
        if role and client in role.clients:
            was_primary = role.primary is client
            role.clients.remove(client)
            for each in role.clients if was_primary else ():
                self._tell(each, role)

    def is_primary(self, client: Client) -> bool:
        role = self._roles.get(client.role or "")
        return role is not None and role.primary is client

    def check(self, request: p4r.WriteRequest | p4r.SetForwardingPipelineConfigRequest) -> None:
        """Raises Refusal unless the request is the primary's."""
        role = self._roles.get(request.role)
        if role is None:
            raise Refusal(Code.NOT_FOUND, "no client has taken that role")
        if role.primary is None:
            more = "" if role.highest is None else f" of at least {role.highest}"
            raise Refusal(
                Code.PERMISSION_DENIED, f"there is no primary client; send an election id{more} on a stream"
            )
        if not request.HasField("election_id") or U128.decode(request.election_id) != role.highest:
            raise Refusal(
                Code.PERMISSION_DENIED, f"only the primary may write, whose election id is {role.highest}"
            )

    def _tell(self, client: Client, role: _Role) -> None:
        if role.primary is None:
            client.tell(_notice(client, role.highest, rpc_code.NOT_FOUND, "there is no primary"))
        elif role.primary is client:
            client.tell(_notice(client, role.highest, rpc_code.OK, "you are the primary"))
        else:
            client.tell(
                _notice(client, role.highest, rpc_code.ALREADY_EXISTS, "another client is the primary")
            )

    def _tell_reader(self, client: Client, election_id: int) -> None:
        """It takes no part, and is told that it was outbid: if it heard of a vacancy, it would bid for ever."""
        highest = self._roles.get(client.role or "", _Role()).highest or 0
        above = min(max(highest, election_id + 1), _HIGHEST_ID)
        client.tell(
            _notice(client, above, rpc_code.ALREADY_EXISTS, "you have only the right to read this program")
        )


def _notice(client: Client, election_id: int | None, code: int, message: str) -> p4r.MasterArbitrationUpdate:
    notice = p4r.MasterArbitrationUpdate(
        device_id=client.device_id,
        role=p4r.Role(name=client.role) if client.role else None,
        election_id=None if election_id is None else U128.encode(election_id),
    )
    notice.status.code, notice.status.message = code, message
    return notice
