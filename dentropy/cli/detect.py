"""``dentropy detect``: alarms where the entropy of a sensor recording changes."""

import argparse
import json

from dentropy import choices
from dentropy.cli.arguments import add_cluster_arguments, columns
from dentropy.errors import OptionError

#: Flags that are passed to the detector when given, so that its defaults are stated only once.
_SETTINGS = (
    *("false_alarm_rate", "direction", "baseline", "smooth", "window", "step", "sample"),
    *("alpha", "weights", "k", "c0", "rng"),
)


def add_to(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "detect",
        help="find anomalies in a sensor recording",
        description="Set a threshold on quiet data, then report when the entropy of a recording passes it.",
    )
    parser.add_argument("source", metavar="SOURCE", help="readings, time by sensors: a path or URL")
    parser.add_argument("--columns", type=columns, help="the sensors to use, by number or name, as 0,2,name")
    parser.add_argument("--labels", metavar="SOURCE", help="one value per step, above 0 in an anomaly")

    quiet = parser.add_argument_group("quiet data (one is required)").add_mutually_exclusive_group(
        required=True
    )
    quiet.add_argument("--quiet", metavar="SOURCE", help="a recording of the same sensors without anomalies")
    quiet.add_argument(
        "--quiet-steps", type=_spans, metavar="A:B,...", help="steps of SOURCE without anomalies, B excluded"
    )

    method = parser.add_argument_group("method")
    method.add_argument(
        "--false-alarm-rate", type=float, metavar="RATE", help="share of quiet steps in alarm (default: 0.01)"
    )
    method.add_argument("--direction", choices=("both", "up", "down"), help="change to flag (default: both)")
    method.add_argument(
        "--baseline", type=int, metavar="N", help="earlier readings whose mean is removed, or 0 (default: 4)"
    )
    method.add_argument("--smooth", type=int, metavar="N", help="latest windows averaged (default: 1)")
    method.add_argument("--window", type=int, metavar="N", help="steps in a window (default: 3)")
    method.add_argument("--step", type=int, metavar="N", help="steps between windows (default: 1)")
    method.add_argument("--sample", choices=("sensors", "rows"), help="a window's points (default: sensors)")
    method.add_argument("--alpha", type=float, help="order of the entropy (default: 0.8)")
    method.add_argument("--weights", choices=choices.WEIGHTS, help="weights over ranks (default: uniform)")
    method.add_argument("-k", "--k", type=int, help="largest neighbour rank (default: up to 16)")
    method.add_argument("--c0", type=float, help="constant of the optimized weights (default: from the data)")
    method.add_argument("--seed", "--rng", dest="rng", type=int, metavar="SEED", help="seed (default: 0)")

    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON in place of the summary")
    output.add_argument("--no-scores", action="store_true", help="leave each step's score out of the JSON")
    output.add_argument("--zarr", metavar="STORE", help="write scores and events to a new Zarr store")
    output.add_argument("--overwrite", action="store_true", help="replace the store at --zarr")
    output.add_argument(
        "--plot", metavar="FILE", help="draw scores, events and the ROC curve (.png, .svg, .pdf)"
    )
    add_cluster_arguments(parser)
    parser.set_defaults(run=run)


def _spans(text: str) -> list[slice]:
    try:
        pairs = [part.split(":") for part in text.split(",")]
        return [slice(int(start) if start else None, int(stop) if stop else None) for start, stop in pairs]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected spans such as 0:1000,1500:2000, not {text!r}") from None


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from dentropy.anomaly import EntropyDetector
    from dentropy.output import check_writable
    from dentropy.sources import open_source
    from dentropy.sources.writer import Target

    # A long run must not end by finding that its results cannot be written.
    sources = list(filter(None, (args.source, args.quiet, args.labels)))
    if args.plot:
        from dentropy.plots import check_target

        check_target(args.plot)
        check_writable(args.plot, sources)
    if args.zarr:
        for source in sources:
            Target(args.zarr, args.overwrite, source)

    settings = {name: getattr(args, name) for name in _SETTINGS if getattr(args, name) is not None}
    cluster = {"client": args.client, "progress": args.progress}
    detector, recording = EntropyDetector(**settings), open_source(args.source, args.columns)
    if args.quiet is not None:
        detector.fit(open_source(args.quiet, args.columns), **cluster)
    else:
        quiet = np.zeros(recording.n_rows, bool)
        for span in args.quiet_steps:
            if (span.stop or 0) > len(quiet) or not quiet[span].size:
                raise OptionError(f"--quiet-steps must name steps within 0:{len(quiet)}")
            quiet[span] = True
        detector.fit(recording, quiet=quiet, **cluster)
    detection = detector.detect(recording, args.labels, **cluster)

    if args.zarr:
        detection.to_zarr(args.zarr, overwrite=args.overwrite)
    if args.plot:
        detection.plot(args.plot)
    print(
        json.dumps(detection.to_dict(scores=not args.no_scores), allow_nan=False) if args.json else detection
    )
