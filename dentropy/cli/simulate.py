"""``dentropy simulate``: write a store whose entropy is known."""

import argparse

from dentropy.cli.arguments import add_cluster_arguments, count


def add_to(subparsers: argparse._SubParsersAction) -> None:
    summary = "write a Zarr store of samples from a law whose entropy is known"
    parser = subparsers.add_parser(
        "simulate", help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.add_argument("target", metavar="TARGET", help="the path or URL of the new store")
    parser.add_argument(
        "--rows", type=count, default=100_000, metavar="N", help="such as 1e8 (default: 100000)"
    )
    parser.add_argument("--dimension", type=int, default=3, metavar="D", help="columns (default: 3)")
    parser.add_argument(
        "--law",
        default="banana",
        metavar="NAME",
        help="banana (default), correlated, cube, normal or student",
    )
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    parser.add_argument(
        "--dtype", choices=("float64", "float32"), default="float64", help="(default: float64)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a Zarr store at TARGET")
    add_cluster_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from dentropy.simulate import simulate

    options = ("rows", "dimension", "law", "seed", "dtype", "overwrite", "client", "progress")
    store = simulate(args.target, **{name: getattr(args, name) for name in options})
    print(f"Wrote {store.n_rows:,} x {len(store.columns)} samples of the {args.law} law to {store.label}")
    print(f"True Shannon entropy: {store.known_entropy(1):.4f} nats")
