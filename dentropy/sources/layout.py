"""The layout of a text table, from its first lines: separator, decimal mark, titles and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from dentropy.errors import DataError

MISSING = frozenset({"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "none", "?", "."})
SWAP_MARKS = str.maketrans(",.", ".,")
# "#N/A" and "#123" begin rows of data, so a comment's mark must stand alone.
COMMENT = re.compile(r"\s*#+(\s|$)")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
WITH_COMMA = re.compile(r"[-+]?[\d.]*,\d+([eE][-+]?\d+)?")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Layout(NamedTuple):
    """``fields`` are the places of the columns within a line, which has ``width`` places in all."""

    separator: str
    decimal_comma: bool
    first_line: int
    width: int
    fields: list[int]
    names: list[str]
    unused: list[int]
    numeric: list[bool]
    example: list[str]


def split(lines: Iterable[str], separator: str, label: str) -> Iterator[Row]:
    """The cells of each line that is neither empty nor a comment."""
    # Comments are blanked, not dropped, to keep the count of lines.
    lines = ("" if "#" in line and COMMENT.match(line) else line for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"line {line} of {label} has a stray or unclosed quotation mark ({error})") from None


def is_number(cell: str) -> bool:
    """Whether a cell is written as a number, with either decimal mark."""
    try:
        float(cell.replace(",", "").replace(".", ""))
    except ValueError:
        return False
    return "_" not in cell


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def find_layout(head: list[str], label: str) -> Layout:
    """The layout that the first lines show. A line with a number where numbers belong is never a title."""
    if any("\0" in line for line in head):
        raise DataError(f"{label} is not UTF-8 text; save it as CSV in UTF-8, or as Parquet, .npy or Zarr")
    separator = _find_separator(head)
    rows = [
        Row(line, [cell.strip() for cell in cells]) for line, cells in _split_head(head, separator, label)
    ]
    # Titles and headers stand at the top, so the lower half shows what the data looks like.
    body = [row.cells for row in rows if any(map(is_number, row.cells))]
    if not body:
        raise DataError(
            f"{label} holds no rows of numbers" + (f": it ends in {rows[-1].cells}"[:90] if rows else "")
        )
    width = Counter(map(len, body[::-1])).most_common(1)[0][0]
    body = [cells for cells in body if len(cells) == width]
    numeric = [_holds_numbers([cells[j] for cells in body]) for j in range(width)]
    numbers = [j for j in range(width) if numeric[j]]

    first = next((i for i, row in enumerate(rows) if _is_data(row.cells, numbers, width)), len(rows) - 1)
    if _is_numbered_header(rows[first:], numbers):
        first += 1
    header = _find_header(rows[:first], head[: rows[first].line - 1], separator, numbers, width, label)
    data = [(row.cells + [""] * width)[:width] for row in rows[first:]]
    filled = [j for j in range(width) if any(cells[j] for cells in data)]
    if header and len(header) == width - 1 and width - 1 in filled:
        if not _is_index([cells[0] for cells in data]):
            raise DataError(
                f"the header of {label} has {len(header)} names, but its rows have {width} values"
            )
        header = ["", *header]
    names = (header + [""] * width)[:width]
    fields = [j for j in range(width) if names[j] or j in filled]
    unused = [j for j in range(width) if j not in fields]
    # R and pandas write their row labels as a first column without a name.
    if (
        header
        and len(fields) > 1
        and not names[fields[0]]
        and _is_index([cells[fields[0]] for cells in data])
    ):
        fields = fields[1:]
    return Layout(
        separator,
        _has_decimal_comma(rows[first:], numbers, label),
        rows[first].line,
        width,
        fields,
        [names[j] or str(position) for position, j in enumerate(fields)],
        unused,
        [numeric[j] or all(is_missing(cells[j]) for cells in data) for j in fields],
        [next((cells[j] for cells in data if not is_missing(cells[j])), "") for j in fields],
    )


def _split_head(head: list[str], separator: str, label: str) -> list[Row]:
    """The rows of the head, which may end inside a quoted cell. The full read reports real faults."""
    rows: list[Row] = []
    try:
        for row in split(head, separator, label):
            rows.append(row)  # noqa: PERF402
    except DataError:
        if not any(is_number(cell) for row in rows for cell in row.cells):
            raise
    return rows


def _find_separator(head: list[str]) -> str:
    lines = [re.sub(r'"[^"]*"', "0", line.strip()) for line in head if not COMMENT.match(line)]
    lines = [line for line in lines if re.search(r"\d", line)]
    lines = lines[len(lines) // 2 :]

    def share_of_numbers(separator: str | None) -> float:
        cells = [cell.strip() for line in lines for cell in line.split(separator)]
        return (
            sum(is_number(cell) and cell[-1] != "," for cell in cells) / len(cells)
            if len(cells) > len(lines)
            else 0
        )

    for separator in ";|\t":
        if 2 * sum(separator in line for line in lines) > len(lines) and share_of_numbers(separator) > 0:
            return separator
    # One column with decimal commas reads as two of integers, but no integer is written 007 or -0.
    if all(re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?", line) for line in lines) and any(
        re.match(r"-0,|-?\d+,0\d", line) for line in lines
    ):
        return ";"
    return " " if share_of_numbers(None) > share_of_numbers(",") else ","


def _holds_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_number, present)) >= max(len(present), 1)


def _is_data(cells: list[str], numbers: list[int], width: int) -> bool:
    values = [cells[j] for j in numbers if j < len(cells)]
    if len(cells) == width and any(values) and all(map(is_missing, values)):
        return True
    # With one column of numbers, a mistyped first value would otherwise pass for its name.
    mistyped = len(numbers) == 1 and any(re.match(r"[-+]?\.?\d", value) for value in values)
    return mistyped or any(map(is_number, values))


def _is_numbered_header(rows: list[Row], numbers: list[int]) -> bool:
    """Whether the first row numbers the columns, as pandas does, above values that are not integers."""
    cells = rows[0].cells
    indexed = cells[0] == "" and len(rows) > 1 and _is_index([row.cells[0] for row in rows[1:]])
    counted = any(
        [cell for cell in cells if cell] == [str(origin + j) for j in range(len(numbers) - indexed)]
        for origin in (0, 1)
    )
    fractions = len(rows) > 1 and all(
        re.search(r"[.,]", cell)
        for row in islice(rows, 1, None)
        for cell in row.cells[indexed:]
        if is_number(cell)
    )
    return counted and (indexed or fractions)


def _find_header(
    above: list[Row], lines: list[str], separator: str, numbers: list[int], width: int, label: str
) -> list[str]:
    """The first row above the data that names its columns, or else a comment that does, as NumPy writes."""
    comments = [line.strip().lstrip("#").strip() for line in lines[-1:] if COMMENT.match(line)]
    candidates = [row.cells for row in above] + [line.split(separator.strip() or None) for line in comments]
    # A title can have as many commas as the header, but it seldom has as few words.
    full = [
        cells
        for cells in candidates
        if width - 1 <= len(cells)
        and not any(cells[width:])
        and sum(map(bool, cells)) >= max(1, len(numbers) - 1)
    ]
    header = max(full, key=lambda cells: sum(map(bool, cells)), default=[])
    return [name.strip() for name in header]


def _is_index(cells: list[str]) -> bool:
    """Whether a column could label the rows: distinct, and no fractions."""
    return len(set(cells)) == len(cells) and all(cell.isdecimal() or not is_number(cell) for cell in cells)


def _has_decimal_comma(rows: list[Row], numbers: list[int], label: str) -> bool:
    cells = [(row.line, row.cells[j]) for row in rows for j in numbers if j < len(row.cells)]
    commas = [(line, cell) for line, cell in cells if "," in cell and is_number(cell)]
    if commas and all(GROUPED.fullmatch(cell) for _, cell in commas):
        line, cell = commas[0]
        raise DataError(
            f"line {line} of {label} holds {cell!r}, whose comma may group thousands or mark decimals; "
            "save the numbers with a decimal point and no grouping"
        )
    points = sum("." in cell for _, cell in cells)
    return sum(bool(WITH_COMMA.fullmatch(cell)) for _, cell in commas) > points
