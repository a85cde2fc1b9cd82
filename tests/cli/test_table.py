import pytest
from rich.console import Console

from p4fleet_cli.table import Table

TITLES = ["NAME", "ordinal-neighbour x10", "BOUND A SECOND", "NOTE", "LAST"]
ROWS = [
    [
        "default/firewalls-12",
        "1041.4",
        "kube-scheduler-default",
        "has the untolerated taint example.org/edge",
        "7",
    ],
    ["default/[b]firewalls", "142.25", "kube-scheduler", "passes", "12345678"],
]


def printed(width):
    table, console = Table(*TITLES), Console(width=width, markup=False)
    for row in ROWS:
        table.add_row(*row)
    with console.capture() as capture:
        console.print(table)
    return capture.get()


@pytest.mark.parametrize("width", [50, 80, 100, 120])
def test_no_word_is_cut_or_broken_and_each_block_names_its_rows(width):
    text = printed(width)
    assert {word for row in [TITLES, *ROWS] for cell in row for word in cell.split()} <= set(text.split())
    assert text.count("default/firewalls-12") == text.count("NAME")
    assert max(map(len, text.splitlines())) <= width


def test_with_room_each_row_is_one_line():
    assert len(printed(10_000).splitlines()) == 2 + len(ROWS)
