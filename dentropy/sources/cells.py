"""Lines of text as cells, and cells as numbers."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dentropy.errors import DataError

MISSING = frozenset({"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "none", "?", "."})
#: As some C libraries print it, such as "-nan(ind)" on Windows.
C_NAN = re.compile(r"[-+]?nan\(\w*\)")
# "#N/A" and "#123" begin rows of data, so a comment's mark must stand alone.
COMMENT = re.compile(r"\s*#+(\s|$)")
COMMA_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
POINT_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")


class Row(NamedTuple):
    """The cells of a row, and the line on which it begins, counted from 1."""

    line: int
    cells: list[str]


def split(lines: Iterable[str], separator: str, label: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are neither empty nor a comment."""
    # Comments are blanked, not dropped, to keep the count of lines.
    lines = ("" if "#" in line and COMMENT.match(line) else line for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise DataError(f"line {line} of {label} has a stray or unclosed quotation mark ({error})") from None


def to_float(cell: str) -> float:
    """``float``, with the typographic minus that some locales write and without Python's 1_000."""
    return float(cell.replace("\N{MINUS SIGN}", "-").replace("_", "?"))


def is_number(cell: str) -> bool:
    """Whether a cell is written as a number, with either decimal mark."""
    try:
        to_float(cell.replace(",", "").replace(".", ""))
    except ValueError:
        return False
    return True


def is_missing(cell: str) -> bool:
    """Whether a cell is empty or holds a usual word for a missing value."""
    word = cell.strip().lower()
    return word in MISSING or bool(C_NAN.fullmatch(word))


def find_separator(head: list[str]) -> str:
    """The separator of the lower half of these lines, which lies below any titles."""
    lines = [re.sub(r'"[^"]*"', "0", line.strip()) for line in head if not COMMENT.match(line)]
    lines = [line for line in lines if re.search(r"\d", line)]
    lines = lines[len(lines) // 2 :]

    def share_of_numbers(separator: str | None) -> float:
        cells = [cell.strip() for line in lines for cell in line.split(separator)]
        numbers = sum(is_number(cell) and not cell.endswith(",") for cell in cells)
        return numbers / len(cells) if len(cells) > len(lines) else 0

    for separator in ";|\t":
        if 2 * sum(separator in line for line in lines) > len(lines) and share_of_numbers(separator) > 0:
            return separator
    # One column with decimal commas reads as two of integers, but no integer is written 007 or -0.
    pairs = all(re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?", line) for line in lines)
    if pairs and any(re.match(r"-0,|-?\d+,0\d", line) for line in lines):
        return ";"
    return " " if share_of_numbers(None) > share_of_numbers(",") else ","


def has_decimal_comma(columns: list[list[str]], label: str) -> bool:
    """Whether these columns of numbers use a decimal comma. Marks that may group thousands are refused."""
    cells = [cell for column in columns for cell in column if is_number(cell)]
    commas = [cell for cell in cells if "," in cell]
    if commas and all(map(COMMA_GROUPS.fullmatch, commas)):
        raise _ambiguous(commas[0], label)
    for column in columns:
        points = [cell for cell in column if "." in cell]
        wholes = [cell for cell in column if re.fullmatch(r"-?\d{3}", cell)]
        # Such as 987 beside 1.034: among true decimals, whole numbers are rare.
        if points and len(wholes) > len(points) / 20 and all(map(POINT_GROUPS.fullmatch, points)):
            raise _ambiguous(points[0], label)
    return len(commas) > sum("." in cell and "," not in cell for cell in cells)


def _ambiguous(cell: str, label: str) -> DataError:
    return DataError(
        f"{label} holds {cell!r}, whose mark may group thousands or begin decimals; "
        "save the numbers with a decimal point and no grouping"
    )
