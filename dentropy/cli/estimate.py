"""``dentropy estimate``: one flag for each option of the public measures."""

import argparse
import json
import math
from typing import Any

import dentropy
from dentropy import choices
from dentropy.cli.arguments import add_cluster_arguments, columns, count
from dentropy.errors import OptionError

_OPTIONS = (
    *("alpha", "weights", "k", "c0", "transform", "bounds"),
    *("search", "shard_rows", "tol", "nan_policy", "base"),
    *("rng", "columns", "y_columns", "given", "client", "checkpoint", "progress"),
)


def weights(text: str) -> str | list[float]:
    return text if text[:1].isalpha() else [float(weight) for weight in text.split(",")]


def bounds(text: str) -> Any:
    """``0:1`` for all columns, ``0:1,0:`` for each, or ``name=0:1,2=:5`` for some."""
    items = [item.rpartition("=") for item in text.split(",")]
    pairs = [[float(end) if end.strip() else None for end in pair.split(":")] for _, _, pair in items]
    if any(len(pair) != 2 for pair in pairs) or len({bool(name) for name, _, _ in items}) > 1:
        raise ValueError(text)
    if items[0][0]:
        return {columns(name)[0]: pair for (name, _, _), pair in zip(items, pairs, strict=True)}
    return pairs if pairs[1:] else pairs[0]


def add_to(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "estimate",
        help="estimate an entropy, a divergence or a mutual information",
        description="Estimate an entropy, a divergence or a mutual information. Rows are samples.",
    )
    parser.add_argument("source", metavar="SOURCE", help="a Zarr, .npy, Parquet, CSV or JSON path or URL")
    parser.add_argument(
        "other", metavar="OTHER", nargs="?", help="the second sample, for measures that take one"
    )

    add = parser.add_argument_group("what to estimate").add_argument
    add("--measure", choices=choices.MEASURES, default="entropy", help="(default: entropy)")
    add("--alpha", type=float, help="the Rényi order (default: 1, Shannon)")
    add("--base", type=float, help="2 for bits (default: nats)")
    add("--columns", type=columns, metavar="A,B", help="by name or by number from 0 (default: all)")
    add("--y-columns", type=columns, metavar="A,B", help="the second group, for mutual information")
    add(
        "--given",
        metavar="A,B",
        help="columns to condition mutual information on; with OTHER, a third source",
    )
    add("--nan-policy", choices=choices.NAN_POLICIES, help="refuse or drop incomplete rows (default: raise)")
    add(
        "--bounds",
        type=bounds,
        metavar="LOW:HIGH",
        help="known limits: 0:1 for all, 0:1,0: for each, or A=0:1",
    )

    add = parser.add_argument_group("how to estimate it").add_argument
    add("--weights", type=weights, help=f"{', '.join(choices.WEIGHTS)}, or W1,W2,... (default: adaptive)")
    add("-k", "--k", type=int, help="the largest neighbour rank (default: 32, or 1 for single)")
    add("--c0", type=float, help="the constant of the optimized weights (default: from the data)")
    add("--transform", choices=choices.TRANSFORMS, help="(default: auto)")
    add("--search", choices=choices.SEARCHES, help="(default: auto)")
    add("--shard-rows", type=count, metavar="N", help="the most rows searched together")
    add("--tol", type=float, metavar="NATS", help="query only enough rows for this sampling error")
    add("--rng", "--seed", type=int, metavar="SEED", help="(default: 0)")
    add("--checkpoint", metavar="FOLDER", help="a path or URL to save progress in, and resume from")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of the summary")
    add("--output", metavar="FILE", help="also write the JSON to this path or URL, atomically")
    add("--plot", metavar="FILE", help="draw the per-k curve and the weights, as .png, .svg or .pdf")
    add("--dry-run", action="store_true", help="print the plan, memory, spill and time, and stop")
    add_cluster_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    samples = [args.source] if args.other is None else [args.source, args.other]
    choices.check_samples(args.measure, len(samples))
    options = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    sources = samples.copy()
    if args.given is not None and args.other is None:
        options["given"] = columns(args.given)
    elif args.given is not None:
        sources.append(args.given)
    if args.dry_run:
        if args.output or args.plot:
            raise OptionError("--dry-run gives no result to write: leave --output and --plot out")
        projection = dentropy.dry_run(*samples, measure=args.measure, **options)
        print(json.dumps(projection.to_dict(), indent=2) if args.json else projection)
        return
    if args.measure != "mutual-information" and options.keys() & {"given", "y_columns"}:
        raise OptionError("--given and --y-columns belong to --measure mutual-information")

    from dentropy.output import check_writable, write_atomically

    # What can fail cheaply fails before the job, not after it.
    if args.plot:
        from dentropy import plots

        plots.check_target(args.plot)
    for target in filter(None, (args.output, args.plot)):
        check_writable(target, sources)

    result = getattr(dentropy, choices.MEASURES[args.measure])(*samples, **options)
    document = json.dumps(result.to_dict(), indent=2, allow_nan=False)
    print(document if args.json else f"{result}{_truth(args, result)}", flush=True)
    if args.output:
        write_atomically(args.output, f"{document}\n".encode())
    if args.plot:
        plots.save(result.plot(), args.plot)


def _truth(args: argparse.Namespace, result: Any) -> str:
    """A last line for the summary, if the store records the law it was simulated from."""
    from dentropy.laws import true_entropy

    data = result.data[0]
    nats = true_entropy(data["simulated_law"], len(data["columns"]), result.alpha)
    if args.measure != "entropy" or nats is None:
        return ""
    truth = nats / math.log(args.base or math.e)
    return f"\n  {'true value':<13} {truth:.4f}, from the law that was simulated"
