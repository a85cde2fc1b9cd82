"""A table that never cuts a name or a number to fit the terminal."""

from collections.abc import Iterator

import rich.table
from rich import box
from rich.console import Console, ConsoleOptions
from rich.text import Text

_GAP = 3  # Between two columns.
_PROSE = 24  # A longer cell may wrap between its words.


class Table:
    """Columns that do not fit follow in a block below, which repeats the first `keys` columns."""

    def __init__(self, *titles: str, keys: int = 1) -> None:
        self._columns = [[Text(title)] for title in titles]
        self._keys = keys

    def add_row(self, *cells: str | Text | None) -> None:
        for index, column in enumerate(self._columns):
            cell = cells[index] if index < len(cells) else None
            column.append(cell if isinstance(cell, Text) else Text(cell or ""))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[rich.table.Table | str]:
        keys = self._columns[: self._keys]
        block = list(keys)
        for column in self._columns[self._keys :]:
            if len(block) > len(keys) and _least_total([*block, column]) > options.max_width:
                yield from (_draw(block, options.max_width), "")
                block = list(keys)
            block.append(column)
        yield _draw(block, options.max_width)


def _least(column: list[Text]) -> int:
    longest_word = max((len(word) for cell in column for word in cell.plain.split()), default=0)
    return max([longest_word, *(min(len(cell), _PROSE) for cell in column[1:])])


def _least_total(columns: list[list[Text]]) -> int:
    return sum(_least(column) + _GAP for column in columns) - _GAP


def _draw(columns: list[list[Text]], room: int) -> rich.table.Table:
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    spare = room - _least_total(columns)
    for column in columns:
        extra = min(max(spare, 0), max(map(len, column)) - _least(column))
        drawn.add_column(column[0], width=_least(column) + extra if spare >= 0 else None, overflow="fold")
        spare -= extra
    for row in list(zip(*columns, strict=True))[1:]:
        drawn.add_row(*row)
    return drawn
