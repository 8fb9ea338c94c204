"""``dentropy convert``: stream a table into a Zarr store."""

import argparse

from dentropy.cli.arguments import add_cluster_arguments, columns


def add_to(subparsers: argparse._SubParsersAction) -> None:
    summary = "stream a CSV, Parquet, .npy, JSON or Zarr table into a well-chunked Zarr store"
    parser = subparsers.add_parser("convert", help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.add_argument("source", metavar="SOURCE", help="the path or URL of the table")
    parser.add_argument("target", metavar="TARGET", help="the path or URL of the new store")
    parser.add_argument(
        "--columns", type=columns, metavar="A,B", help="names, or numbers from 0 (default: all)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a Zarr store at TARGET")
    add_cluster_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from dentropy.convert import convert

    options = ("columns", "overwrite", "client", "progress")
    store = convert(args.source, args.target, **{name: getattr(args, name) for name in options})
    print(f"Wrote {store.n_rows:,} x {len(store.columns)} values to {store.label}")
