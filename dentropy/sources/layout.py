"""The layout of a text table, from its first lines: titles, header, row labels and columns."""

import re
from collections import Counter
from typing import NamedTuple

from dentropy.errors import DataError
from dentropy.sources.cells import (
    COMMENT,
    Row,
    find_separator,
    has_decimal_comma,
    is_missing,
    is_number,
    split,
)

SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
MISTYPED_NUMBER = re.compile(r"^[-+]?\.?\d|\d[.,]\d\d")


class Field(NamedTuple):
    """A column: its place among a line's cells, and an example of its text if it does not hold numbers."""

    place: int
    name: str
    text: str | None


class Layout(NamedTuple):
    """How to read the lines from ``first_line`` on. Of their ``width`` cells, ``unused`` must be empty."""

    separator: str
    decimal_comma: bool
    first_line: int
    width: int
    fields: list[Field]
    unused: list[int]


def find_layout(head: list[str], label: str) -> Layout:
    """The layout that the first lines show. A line with a number where numbers belong is never a title."""
    if any("\0" in line for line in head):
        raise DataError(f"{label} is not UTF-8 text; save it as CSV in UTF-8, or as Parquet, .npy or Zarr")
    separator = find_separator(head)
    rows = _split_head(head, separator, label)
    body = [row.cells for row in rows if any(map(is_number, row.cells))]
    if not body:
        last = f", only text such as {separator.join(rows[-1].cells)[:60]!r}" if rows else ""
        raise DataError(f"{label} holds no rows of numbers{last}")
    width = Counter(map(len, reversed(body))).most_common(1)[0][0]
    numeric = [j for j in range(width) if _holds_numbers([cells[j] for cells in body if len(cells) == width])]

    first = _first_data_row(rows, numeric, width, label)
    header = _find_header(rows[:first], len(numeric), width)
    header = header or _comment_header(head[: rows[first].line - 1], separator, width)
    columns = [[row.cells[j] if j < len(row.cells) else "" for row in rows[first:]] for j in range(width)]
    if header and len(header) < width and any(columns[-1]):
        # R writes no name for its row labels, not even an empty one.
        if not _is_index(columns[0]) or (width == 2 and columns[0][0] != "1" and 0 in numeric):
            raise DataError(
                f"the header of {label} has {len(header)} names, but its rows have {width} values"
            )
        header = ["", *header]
    names = (header + [""] * width)[:width]
    places = [j for j in range(width) if names[j] or any(columns[j])]
    unused = [j for j in range(width) if j not in places]
    if header and len(places) > 1 and not names[places[0]] and _is_index(columns[places[0]]):
        del places[0]
    fields = [
        Field(j, names[j] or str(position), None if j in numeric else _example_text(columns[j]))
        for position, j in enumerate(places)
    ]
    decimal_comma = has_decimal_comma([columns[j] for j in numeric], label)
    return Layout(separator, decimal_comma, rows[first].line, width, fields, unused)


def _split_head(head: list[str], separator: str, label: str) -> list[Row]:
    """The rows of the head, which may end inside a quoted cell. The full read reports real faults."""
    rows: list[Row] = []
    try:
        for line, cells in split(head, separator, label):
            rows.append(Row(line, [cell.strip() for cell in cells]))
    except DataError:
        if not any(is_number(cell) for row in rows for cell in row.cells):
            raise
    return rows


def _holds_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_number, present)) >= max(len(present), 1)


def _example_text(cells: list[str]) -> str | None:
    return next((cell for cell in cells if not is_missing(cell) and not is_number(cell)), None)


def _first_data_row(rows: list[Row], numeric: list[int], width: int, label: str) -> int:
    below_header = False
    for number, (_, cells) in enumerate(rows):
        values = [cells[j] for j in numeric if j < len(cells)]
        if any(map(is_number, values)):
            return number + _numbers_the_columns(rows[number:], label)
        blank = len(cells) == width and all(map(is_missing, values)) and (below_header or any(values))
        # With one column of numbers, a mistyped first value would otherwise pass for its name.
        mistyped = len(numeric) == 1 and any(map(MISTYPED_NUMBER.search, values))
        if blank or mistyped or any(map(SPREADSHEET_ERROR.fullmatch, values)):
            return number
        below_header |= len(values) == len(numeric) and all(values)
    return len(rows) - 1


def _numbers_the_columns(rows: list[Row], label: str) -> bool:
    """Whether the first row is a header such as 0,1,2 or 400,410,420, above values that are not whole."""
    (line, cells), below = rows[0], [row.cells for row in rows[1:]]
    indexed = cells[0] == "" and _is_index([row[0] for row in below]) and any(row[0] for row in below)
    names = cells[indexed:]
    if not below or not all(name.isdecimal() for name in names):
        return False
    steps = {int(b) - int(a) for a, b in zip(names, names[1:], strict=False)}
    counts = names[0] in ("0", "1") and steps <= {1}
    if indexed and counts:
        return True
    values = [cell for row in below for cell in row[indexed:] if is_number(cell)]
    if not values or not all("." in cell or "," in cell or "e" in cell.lower() for cell in values):
        return False
    if names == ["0"]:
        raise DataError(f"line {line} of {label}, 0, may be a header or a value; write a name or 0.0 there")
    return (counts and len(names) > 1) or (len(names) > 2 and len(steps) == 1 and min(steps) > 0)


def _find_header(above: list[Row], n_numeric: int, width: int) -> list[str]:
    """The first of the fullest rows above the data, if it can name the columns. Units may follow it."""
    fitting = [row.cells for row in above if len(row.cells) >= width - 1 and not any(row.cells[width:])]
    header = max(fitting, key=lambda cells: sum(map(bool, cells)), default=[])
    return header if sum(map(bool, header)) >= n_numeric - 1 else []


def _comment_header(above: list[str], separator: str, width: int) -> list[str]:
    """Names in a comment just above the data, as NumPy writes them."""
    if not above or not COMMENT.match(above[-1]):
        return []
    names = [name.strip() for name in above[-1].strip().lstrip("#").split(separator.strip() or None)]
    return names if len(names) == width and not any(map(is_number, names)) else []


def _is_index(cells: list[str]) -> bool:
    """Whether a column could label the rows, as those that R and pandas write without a name."""
    return all(cell.isdecimal() or not is_number(cell) for cell in cells) and 2 * len(set(cells)) > len(cells)
