"""CSV and its kin. Every line of data is read or named in an error; none is passed over."""

import io
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import dropwhile, islice

import numpy as np

from dentropy.columns import Columns, Selection
from dentropy.errors import DataError
from dentropy.sources.layout import SWAP_MARKS, Row, find_layout, is_missing, is_number, split
from dentropy.sources.locations import filesystem, open_file, reading, without_secrets
from dentropy.sources.source import Source, in_memory
from dentropy.sources.values import LARGEST_EXACT_INTEGER, refuse_column, refuse_integer

HEAD_LINES = 400
BATCH_CELLS = 50_000
PROGRESS_BYTES = 2**18
# The rows are copied when their batches are joined, and the estimate needs room too.
LARGEST_SHARE_OF_MEMORY = 0.25
ALWAYS_FITS_BYTES = 32 * 2**20


class TextTable:
    """A text file's selected columns, to be read from start to end."""

    def __init__(self, location: str, selection: Selection) -> None:
        self.location, self.label = location, without_secrets(location)
        label = self.label
        fs, path = filesystem(location)
        self.file_bytes: int = fs.size(path) or 0
        self.bytes_read = 0
        with closing(self._lines()) as lines:
            self.layout = layout = find_layout(list(islice(lines, HEAD_LINES)), label)
        available = Columns.named(layout.names, [np.dtype(float)] * len(layout.names))
        positions = available.positions(selection)
        self.columns = available.take(positions)
        self.fields = [layout.fields[j] for j in positions]
        for j in positions:
            if not layout.numeric[j]:
                refuse_column(
                    f"{available.describe(j)} of {label} holds text such as {layout.example[j][:40]!r}",
                    tuple(
                        name for name, numeric in zip(layout.names, layout.numeric, strict=True) if numeric
                    ),
                )

    def _lines(self) -> Generator[str]:
        with open_file(self.location) as (content, file):
            text = io.TextIOWrapper(content, "utf-8-sig", errors="replace")
            while lines := text.readlines(PROGRESS_BYTES):
                self.bytes_read = file.tell()
                yield from lines

    def batches(self) -> Iterator[np.ndarray]:
        """The rows as float64, some thousands at a time."""
        layout = self.layout
        with reading(self.label), closing(self._lines()) as lines:
            rows = dropwhile(
                lambda row: row.line < layout.first_line, split(lines, layout.separator, self.label)
            )
            while batch := list(islice(rows, max(1, BATCH_CELLS // layout.width))):
                self._check_widths(batch)
                yield np.column_stack([self._parse(batch, j) for j in range(len(self.fields))])

    def _check_widths(self, batch: list[Row]) -> None:
        width, needed, unused = self.layout.width, self.layout.fields[-1] + 1, self.layout.unused
        for line, cells in batch:
            if len(cells) == width and not unused:
                continue
            strays = [cells[j] for j in (*unused, *range(width, len(cells))) if j < len(cells)]
            if len(cells) < needed or any(map(str.strip, strays)):
                fault = "too few" if len(cells) < needed else "too many"
                raise DataError(
                    f"line {line} of {self.label} has {fault} values for the table's "
                    f"{len(self.layout.fields)} columns: {self.layout.separator.join(cells)[:60]!r}; "
                    "correct or delete the line"
                )

    def _parse(self, batch: list[Row], position: int) -> np.ndarray:
        field = self.fields[position]
        cells = [row.cells[field] for row in batch]
        if self.layout.decimal_comma:
            # Swapped, not replaced, so that a point among decimal commas is an error.
            cells = [
                cell if "." in cell and is_missing(cell) else cell.translate(SWAP_MARKS) for cell in cells
            ]
        try:
            values = np.fromiter(map(float, cells), float, len(cells))
        except ValueError:
            values = np.array([self._parse_cell(*pair, position) for pair in zip(cells, batch, strict=True)])
        for i in np.flatnonzero(np.isfinite(values) & (abs(values) >= LARGEST_EXACT_INTEGER)):
            if cells[i].strip(" +-").isdecimal() and int(cells[i]) != int(values[i]):
                refuse_integer(cells[i], self._place(batch[i], position))
        return values

    def _parse_cell(self, cell: str, row: Row, position: int) -> float:
        if is_missing(cell):
            return np.nan
        try:
            return float(cell)
        except ValueError:
            written = row.cells[self.fields[position]]
            fault = (
                "a number with grouped digits or another decimal mark than the rest; write them all alike"
                if is_number(written)
                else "which is not a number; correct or delete the line, or empty the cell if the value is missing"
            )
            raise DataError(f"{self._place(row, position)} holds {written[:40]!r}, {fault}") from None

    def _place(self, row: Row, position: int) -> str:
        return f"line {row.line}, {self.columns.describe(position)}, of {self.label}"


def from_text(table: TextTable) -> Source:
    """A source of the whole table in memory, unless it is too large for that."""
    batches, held = [], 0
    for batch in table.batches():
        batches.append(batch)
        held += batch.nbytes
        # The file's size gives a quick refusal; a compressed file shows its size only as it is read.
        _check_fits(max(held, table.file_bytes * len(table.fields) // table.layout.width), table.label)
    return in_memory(table.label, table.columns, np.concatenate(batches))


def _check_fits(size: int, label: str) -> None:
    if size <= ALWAYS_FITS_BYTES:
        return
    from distributed.system import MEMORY_LIMIT

    if size > LARGEST_SHARE_OF_MEMORY * MEMORY_LIMIT:
        raise DataError(
            f"{label} is too large to load into {MEMORY_LIMIT / 2**30:.1f} GiB of memory; "
            f"stream it into a store with `dentropy convert {label} STORE.zarr` and use that"
        )
