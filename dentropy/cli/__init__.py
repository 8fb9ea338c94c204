"""The ``dentropy`` command. Results go to stdout, progress and errors to stderr."""

import argparse
import atexit
import gc
import logging
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from dentropy import __version__
from dentropy.cli import convert, detect, estimate, simulate
from dentropy.errors import DentropyError, OptionError

_FAILED, _MISUSED, _INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def _parse_optional(self, text: str) -> Any:
        # No flag starts with a digit, so `--bounds -1:1` and `--weights -1,2` are values.
        return None if re.match(r"-\.?\d", text) else super()._parse_optional(text)

    def error(self, message: str) -> NoReturn:
        self.exit(_MISUSED, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="dentropy", description="Estimate entropy from samples, in memory or on a Dask cluster."
    )
    parser.add_argument("--version", action="version", version=f"dentropy {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (estimate, simulate, convert, detect):
        command.add_to(commands)
    return parser


def _with_flags(message: str, args: argparse.Namespace) -> str:
    """Put this command's flags in place of the library's keywords, such as ``nan_policy="omit"``."""

    def flag(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"] or ""
        return f"--{name.replace('_', '-')} {value}".rstrip() if name in args else match[0]

    message = message.replace(" shard_rows", " --shard-rows")
    return re.sub(r'(?<= )(?P<name>\w+)=(?:"(?P<value>[a-z-]+)"|(?=[ ,;]|$))', flag, message)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    args = build_parser().parse_args(argv)
    atexit.register(gc.freeze)  # collecting numba's objects at exit would take a tenth of a second
    logger, notices = logging.getLogger("dentropy"), logging.StreamHandler()
    logger.addHandler(notices)
    logger.setLevel(logging.INFO if args.progress else logging.WARNING)
    # A batch system's SIGTERM must cancel the cluster's work just as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args.run(args)
    except (DentropyError, OSError) as error:
        print("dentropy: error:", *_with_flags(str(error), args).split(), file=sys.stderr)
        return _MISUSED if isinstance(error, OptionError) else _FAILED
    except KeyboardInterrupt:
        print("dentropy: interrupted", file=sys.stderr)
        return _INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, previous)
        logger.removeHandler(notices)
    return 0
