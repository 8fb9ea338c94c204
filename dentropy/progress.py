"""Progress on stderr: a bar on a terminal, plain lines elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger("dentropy")

#: Work that ends sooner than this shows nothing.
_QUIET_SECONDS = 2.0
_LINE_SECONDS = 15.0

#: ``progress=`` as users give it: on, off, on a terminal only, or called with (stage, done, total).
Progress = bool | None | Callable[[str, int, int], object]


@contextmanager
def stage(label: str, total: int, progress: Progress) -> Iterator[Callable[[int], object]]:
    """Yield a function that adds to the work done, and may be called with 0 to show signs of life."""
    terminal = sys.stderr is not None and sys.stderr.isatty()
    if terminal and progress in (None, True):
        from tqdm import tqdm

        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        with tqdm(desc=label, total=total, delay=_QUIET_SECONDS, leave=False, bar_format=layout) as bar:
            yield bar.update
        return

    done, due = 0, time.monotonic() + _QUIET_SECONDS

    def advance(amount: int) -> None:
        nonlocal done, due
        done = min(done + amount, total)
        if callable(progress):
            progress(label, done, total)
        if time.monotonic() >= due:
            due = time.monotonic() + _LINE_SECONDS
            line = f"{label}: {done / max(total, 1):.0%}"
            if progress is True:
                print(line, file=sys.stderr, flush=True)
            else:
                logger.info(line)

    yield advance
