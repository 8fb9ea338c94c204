"""Tables in JSON: named columns, a list of such chains or of records, or a list of rows."""

from typing import Any

from dentropy.columns import Selection
from dentropy.errors import DataError
from dentropy.sources.arrays import from_array
from dentropy.sources.source import Source
from dentropy.sources.tables import from_mapping


def from_json(content: Any, selection: Selection, label: str) -> Source:
    """A source of a parsed JSON document."""
    if isinstance(content, dict):
        if content and all(isinstance(value, dict) for value in content.values()):
            raise DataError(
                f"{label} holds an object of objects, which may be rows or columns; "
                'save a list of records, as pandas does with to_json(orient="records")'
            )
        content = [content]
    if not (isinstance(content, list) and content and all(isinstance(chain, dict) for chain in content)):
        return from_array(content, selection, label)
    table: dict[str, list] = {name: [] for name in content[0]}
    for number, chain in enumerate(content):
        values = {name: value if isinstance(value, list) else [value] for name, value in chain.items()}
        if values.keys() != table.keys():
            raise DataError(f"item {number} of {label} has other names than the first")
        # Otherwise chains whose lengths make up for each other would pair the wrong values.
        if len(content) > 1 and len(set(map(len, values.values()))) > 1:
            raise DataError(f"the columns in item {number} of {label} differ in length")
        for name, column in values.items():
            table[name] += column
    return from_mapping(table, selection, label)
