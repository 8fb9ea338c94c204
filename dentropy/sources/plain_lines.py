"""Lines of text that need no care, parsed by Arrow many times faster than cell by cell."""

import re

import numpy as np
import pyarrow as pa
from pyarrow import csv

from dentropy.sources.cells import COMMENT, MISSING
from dentropy.sources.layout import Layout
from dentropy.sources.values import LARGEST_EXACT_INTEGER

NULLS = sorted({spelling for word in MISSING for spelling in (word, word.upper(), word.title())})


def parse_plain(lines: list[str], layout: Layout, places: list[int]) -> np.ndarray | None:
    """The cells at ``places``, one row for each line, or None if the lines must be read cell by cell."""
    separator = layout.separator
    text = _single_spaced(lines) if separator == " " else "".join(lines)
    if _has_odd_quotes(text, separator) or ("#" in text and any(map(COMMENT.match, lines))):
        return None
    names = [str(place) for place in range(layout.width)]
    wanted, unused = [names[j] for j in places], [names[j] for j in layout.unused]
    types = dict.fromkeys(wanted, pa.float64()) | dict.fromkeys(unused, pa.string())
    content = text.encode()
    try:
        table = csv.read_csv(
            pa.py_buffer(content),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=NULLS,
                decimal_point="," if layout.decimal_comma else ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(lines) or any(any(table[name].to_pylist()) for name in unused):
        return None
    # Unlike to_numpy, a tensor does not import pandas.
    rows = np.array(table.select(wanted).combine_chunks().to_batches()[0].to_tensor(null_to_nan=True))
    may_be_empty = np.isnan(rows).all(axis=1)
    may_be_rounded = np.isfinite(rows) & (abs(rows) >= LARGEST_EXACT_INTEGER)
    return None if may_be_empty.any() or may_be_rounded.any() else rows


def _single_spaced(lines: list[str]) -> str:
    text = "\n".join(map(str.strip, lines)).replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text


def _has_odd_quotes(text: str, separator: str) -> bool:
    """Whether a quotation mark does anything but enclose a cell on one line. Arrow forgives stray ones."""
    inside = f"[^{re.escape(separator)}\n]"
    whole_cell = f'"(?<!{inside}")[^"\n]*"(?!{inside})'
    return '"' in text and '"' in re.sub(whole_cell, "", text)
