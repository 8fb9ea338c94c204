"""Wall time and peak memory of a call, in a process of its own. It needs ``fork``."""

import ctypes
import multiprocessing
import resource
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

_REPEAT_SECONDS = 1.0  # a quick call is repeated for this long, and its best time counts
_WARM_UP_ROWS = 2000
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Timing(NamedTuple):
    seconds: float
    #: Growth of the peak resident memory, so without the input and the imports. None if not measured.
    peak_bytes: int | None = None


def best_seconds(call, repeat_seconds=_REPEAT_SECONDS):
    """The least wall time of a call that is repeated until the time is up."""
    times = []
    while sum(times) < repeat_seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


@contextmanager
def forked(generate):
    """Run a generator in a child process, and give the pipe that its values arrive on."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or the child would reuse memory that this process has freed, and seem to need none
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: [sender.send(value) for value in generate()])
    child.start()
    sender.close()
    try:
        yield receiver
    finally:
        child.kill()
        child.join()


def measure(function, *samples, give_up=None):
    """Time ``function(*samples)`` once warm. None if it takes more than about ``give_up`` seconds."""

    def generate():
        function(*(rows[:_WARM_UP_ROWS] for rows in samples))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        yield "warm"
        seconds = best_seconds(lambda: function(*samples))
        growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        yield Timing(seconds, growth * _BYTES_PER_RSS_UNIT)

    with forked(generate) as pipe:
        pipe.recv()
        limit = give_up and max(give_up, 2 * _REPEAT_SECONDS)  # a quick call needs time for its repeats
        return pipe.recv() if pipe.poll(limit) else None
