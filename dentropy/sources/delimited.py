"""CSV and its kin. Every line of data is read or named in an error; none is passed over."""

import io
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain, islice

import numpy as np

from dentropy.columns import Columns, Selection
from dentropy.errors import DataError
from dentropy.sources.cells import Row, is_missing, is_number, split, to_float
from dentropy.sources.faults import reading
from dentropy.sources.layout import find_layout
from dentropy.sources.locations import filesystem, open_file, without_secrets
from dentropy.sources.source import Source, in_memory
from dentropy.sources.values import LARGEST_EXACT_INTEGER, refuse_column, refuse_integer

SWAP_MARKS = str.maketrans(",.", ".,")
FEWEST_TOTALLED_ROWS = 10
HEAD_LINES = 400
BATCH_CELLS = 100_000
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
        available = Columns.named((f.name for f in layout.fields), [np.dtype(float)] * len(layout.fields))
        positions = available.positions(selection)
        self.columns = available.take(positions)
        self.places = [layout.fields[j].place for j in positions]
        numeric = tuple(field.name for field in layout.fields if field.text is None)
        for j in positions:
            if text := layout.fields[j].text:
                refuse_column(f"{available.describe(j)} of {label} holds text such as {text[:40]!r}", numeric)

    def _lines(self) -> Generator[str]:
        with open_file(self.location) as (content, file):
            text = io.TextIOWrapper(content, "utf-8-sig", errors="replace")
            while lines := text.readlines(PROGRESS_BYTES):
                self.bytes_read = file.tell()
                yield from lines

    def batches(self) -> Iterator[np.ndarray]:
        """The rows as float64, some thousands at a time."""
        count, sums = 0, np.zeros(len(self.places))
        with reading(self.label), closing(self._lines()) as lines:
            for values, line in self._parse_batches(lines):
                with np.errstate(all="ignore"):
                    count, sums = count + len(values), sums + np.nansum(values, axis=0)
                last_row, last_line = values[-1], line
                yield values
        if count > FEWEST_TOTALLED_ROWS and _is_total(last_row, sums):
            raise DataError(f"line {last_line} of {self.label} is the total of the rows above; delete it")

    def _parse_batches(self, lines: Iterator[str]) -> Iterator[tuple[np.ndarray, int]]:
        """Each batch of rows, and the line on which the last of them begins."""
        from dentropy.sources.plain_lines import parse_plain

        first = self.layout.first_line
        lines = islice(lines, first - 1, None)
        while batch := list(islice(lines, max(1, BATCH_CELLS // self.layout.width))):
            if (values := parse_plain(batch, self.layout, self.places)) is not None:
                yield values, first + len(batch) - 1
            elif rows := self._split(batch, lines, first):
                self._check_widths(rows)
                yield np.column_stack([self._parse(rows, j) for j in range(len(self.places))]), rows[-1].line
            first += len(batch)

    def _split(self, batch: list[str], rest: Iterator[str], first: int) -> list[Row]:
        """A batch's rows. It grows by lines from ``rest`` until a row ends, since a cell may span lines."""

        def more() -> Iterator[str]:
            for line in rest:
                batch.append(line)
                yield line

        rows, last = [], first + len(batch) - 1
        for row in split(chain(batch.copy(), more()), self.layout.separator, self.label, first):
            rows.append(row)
            if row.line >= last:
                break
        return rows

    def _check_widths(self, batch: list[Row]) -> None:
        width, needed, unused = self.layout.width, self.layout.fields[-1].place + 1, self.layout.unused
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
        field = self.places[position]
        cells = [row.cells[field] for row in batch]
        if self.layout.decimal_comma:
            # Swapped, not replaced, so that a point among decimal commas is an error.
            cells = [
                cell if "." in cell and is_missing(cell) else cell.translate(SWAP_MARKS) for cell in cells
            ]
        try:
            values = np.fromiter(map(to_float if "_" in "".join(cells) else float, cells), float, len(cells))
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
            return to_float(cell)
        except ValueError:
            written = row.cells[self.places[position]]
            fault = (
                "a number with grouped digits or another decimal mark than the rest; write them all alike"
                if is_number(written)
                else "which is not a number; correct it, or empty the cell if the value is missing"
            )
            raise DataError(f"{self._place(row, position)} holds {written[:40]!r}, {fault}") from None

    def _place(self, row: Row, position: int) -> str:
        return f"line {row.line}, {self.columns.describe(position)}, of {self.label}"


def _is_total(last: np.ndarray, sums: np.ndarray) -> bool:
    """Whether the last row is the sum of the others. One small whole number can be so by chance."""
    telling = np.isfinite(sums) & np.isfinite(last) & (last != 0)
    rare = telling.sum() > 2 or bool(np.any(last[telling] % 1)) or bool(np.any(abs(last[telling]) > 1000))
    return rare and np.allclose(last[telling], sums[telling] / 2, rtol=1e-7, atol=0)


def from_text(table: TextTable) -> Source:
    """A source of the whole table in memory, unless it is too large for that."""
    batches, held = [], 0
    for batch in table.batches():
        batches.append(batch)
        held += batch.nbytes
        # The file's size gives a quick refusal; a compressed file shows its size only as it is read.
        _check_fits(max(held, table.file_bytes * len(table.places) // table.layout.width), table.label)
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
