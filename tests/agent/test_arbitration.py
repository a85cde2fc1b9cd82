import pytest
from finsy.proto import U128, p4r, rpc_code

from p4fleet_agent.p4.entities import Code, Refusal
from p4fleet_agent.serve.p4runtime.arbitration import MAX_ROLES, Client, Election


class Bidder:
    def __init__(self, election, may_write=True):
        self.election, self.heard = election, []
        self.client = Client(self.heard.append, may_write)

    def bid(self, election_id, role="", device_id=1):
        given = None if election_id is None else U128.encode(election_id)
        bid = p4r.MasterArbitrationUpdate(device_id=device_id, election_id=given, role=p4r.Role(name=role))
        self.election.bid(self.client, bid)
        return self

    def news(self):
        told = [
            (
                rpc_code.Code.Name(each.status.code),
                U128.decode(each.election_id) if each.HasField("election_id") else None,
            )
            for each in self.heard
        ]
        self.heard.clear()
        return told


def code_of(step, *arguments):
    try:
        step(*arguments)
    except Refusal as refusal:
        return refusal.code


def writing(election, election_id, role=""):
    return code_of(election.check, p4r.WriteRequest(election_id=U128.encode(election_id), role=role))


@pytest.fixture
def election():
    return Election()


def test_the_highest_id_is_the_primary_and_a_lower_one_is_no_news_to_it(election):
    first, second = Bidder(election).bid(5), Bidder(election).bid(1 << 64)
    assert first.news() == [("OK", 5), ("ALREADY_EXISTS", 1 << 64)] and second.news() == [("OK", 1 << 64)]
    assert Bidder(election).bid(6).news() == [("ALREADY_EXISTS", 1 << 64)] and second.news() == []
    assert (writing(election, 1 << 64), writing(election, 5)) == (None, Code.PERMISSION_DENIED)


@pytest.mark.parametrize("going", [lambda each: each.election.leave(each.client), lambda each: each.bid(1)])
def test_no_backup_becomes_the_primary_until_it_bids_as_high(election, going):
    primary, backup = Bidder(election).bid(9), Bidder(election).bid(5)
    backup.news()
    going(primary)
    assert backup.news() == [("NOT_FOUND", 9)]
    assert writing(election, 9) == writing(election, 5) == Code.PERMISSION_DENIED
    assert backup.bid(9).news() == [("OK", 9)]


def test_an_unset_id_never_wins_and_zero_does(election):
    assert Bidder(election).bid(None).news() == Bidder(election).bid(None).news() == [("NOT_FOUND", None)]
    assert Bidder(election).bid(0).news() == [("OK", 0)]
    assert code_of(election.check, p4r.WriteRequest()) == Code.PERMISSION_DENIED


def test_an_id_in_use_or_a_change_of_role_or_device_ends_the_stream(election):
    primary = Bidder(election).bid(5)
    assert code_of(Bidder(election).bid, 5, "", 2) == Code.INVALID_ARGUMENT
    assert code_of(primary.bid, 6, "other") == code_of(primary.bid, 6, "", 2) == Code.FAILED_PRECONDITION


def test_each_role_has_a_primary_of_its_own_up_to_a_limit(election):
    for n in range(1, MAX_ROLES):
        assert Bidder(election).bid(5, f"role-{n}").news() == [("OK", 5)]
    assert code_of(Bidder(election).bid, 5, "more") == Code.RESOURCE_EXHAUSTED
    assert [writing(election, 5, role) for role in ("role-1", "more", "")] == [
        None,
        Code.NOT_FOUND,
        Code.PERMISSION_DENIED,
    ]


def test_a_reader_deposes_nobody(election):
    primary, reader = Bidder(election).bid(5), Bidder(election, may_write=False).bid(9)
    assert reader.news() == [("ALREADY_EXISTS", 10)] and primary.news() == [("OK", 5)]
    assert election.is_primary(primary.client) and not election.is_primary(reader.client)
