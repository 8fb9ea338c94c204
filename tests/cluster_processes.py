"""Real `dask scheduler` and `dask worker` processes on loopback, for tests and benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from distributed import Client

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
WORKER_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Cluster:
    """A scheduler, its single-threaded workers and a client. Without a nanny, a killed worker stays dead."""

    def __init__(self, workers=2, memory_limit="4GiB", nanny=False):
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.scheduler_file = Path(self._folder.name) / "scheduler.json"
        self._options = [
            "--nthreads",
            "1",
            "--nanny" if nanny else "--no-nanny",
            "--memory-limit",
            memory_limit,
        ]
        self.workers = []
        self._scheduler = self._start("scheduler", "--port", "0")
        try:
            for _ in range(workers):
                self.add_worker()
            wait_until(self.scheduler_file.exists)
            self.client = Client(scheduler_file=str(self.scheduler_file), set_as_default=False)
            if workers:
                self.client.wait_for_workers(workers, timeout=120)
        except BaseException:
            self._stop()
            raise

    @property
    def address(self):
        return self.client.scheduler.address

    def _start(self, *arguments, environment=None):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--scheduler-file",
            self.scheduler_file,
            *LOOPBACK,
        ]
        with open(Path(self._folder.name) / "log", "a") as log:
            # Its own working folder shows up any path that is not absolute.
            return subprocess.Popen(
                command,
                stdout=log,
                stderr=log,
                cwd=self._folder.name,
                env=os.environ | WORKER_ENVIRONMENT | (environment or {}),
            )

    def add_worker(self, environment=None):
        folder = ["--local-directory", self._folder.name]
        self.workers.append(self._start("worker", *self._options, *folder, environment=environment))
        return self.workers[-1]

    def log(self):
        return (Path(self._folder.name) / "log").read_text()

    def task_count(self):
        return self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

    def started(self, name):
        """Keys with this name that the scheduler has sent to a worker, oldest first."""
        log = self.client.run_on_scheduler(
            lambda dask_scheduler: [t[:3] for t in dask_scheduler.transition_log]
        )
        return [key for key, _, state in log if state == "processing" and name in str(key)]

    def crash_once_at(self, name):
        """Make the first worker to start a task with this name die. Returns a file that then exists."""
        marker = Path(self._folder.name) / f"crashed-{time.monotonic_ns()}"

        class Crash:
            def transition(self, key, start, finish, **details):
                if finish == "executing" and name in str(key):
                    with suppress(FileExistsError):
                        marker.touch(exist_ok=False)
                        os._exit(1)

        self.client.run(lambda dask_worker: dask_worker.plugins.update(crash=Crash()))
        return marker

    def _stop(self):
        for process in [*self.workers, self._scheduler]:
            process.kill()
            process.wait()
        self._folder.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.close()
        self._stop()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
