"""Arguments that several commands share."""

import argparse
from decimal import Decimal, InvalidOperation


def count(text: str) -> int:
    """A whole number, from ``1000000``, ``1_000_000`` or ``1e6``."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ValueError(text) from None
    if not number.is_finite() or number != int(number):
        raise ValueError(text)
    return int(number)


def columns(text: str) -> list[int | str]:
    """Columns by number or name, from ``0,2,name``."""
    names = [name.strip() for name in text.split(",")]
    return [int(name) if name.removeprefix("-").isdecimal() else name for name in names]


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("cluster")
    group.add_argument(
        "--scheduler",
        "--scheduler-file",
        dest="client",
        metavar="ADDRESS",
        help="a Dask scheduler's address, or its scheduler file (default: local threads)",
    )
    group.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="show the progress of long work on stderr",
    )
