"""Run `dentropy estimate` on workers that SLURM starts, over TLS with a certificate made for the one job.

    python deploy/slurm.py --interface ib0 --jobs 8 -- samples.zarr --output result.json

Run it from a folder that the nodes share. The scheduler runs in this process. Other SLURM settings, such as
the account, come from `jobqueue.slurm` in Dask's configuration. Needs dask-jobqueue and cryptography.
"""

import argparse
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import dask
from dask_jobqueue import SLURMCluster

from dentropy import cli

NO_DASHBOARD = "127.0.0.1:0"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--interface", required=True, help="the network that joins this machine to the nodes, such as ib0")
    add("--jobs", type=int, default=4, help="SLURM jobs, of one worker each (default: %(default)s)")
    add("--cores", type=int, default=8, help="for each job (default: %(default)s)")
    add("--memory", default="32GiB", help="for each job (default: %(default)s)")
    add("--walltime", default="02:00:00", help="(default: %(default)s)")
    add("--queue", help="the partition")
    add("--wait", default="1h", help="the longest wait for the first job to start (default: %(default)s)")
    add("--print-script", action="store_true", help="print the batch script, and submit nothing")
    add("estimate", nargs="+", metavar="ARGUMENT", help="after --, the arguments of `dentropy estimate`")
    args = parser.parse_args()
    # A mistake should show now, not after the queue.
    cli.build_parser().parse_args(["estimate", *args.estimate])
    return args


def start_cluster(args: argparse.Namespace, key_folder: str) -> SLURMCluster:
    return SLURMCluster(
        job_name="dentropy",
        queue=args.queue,
        cores=args.cores,
        processes=1,
        memory=args.memory,
        walltime=args.walltime,
        interface=args.interface,
        security=True,
        shared_temp_directory=key_folder,
        scheduler_options={"dashboard": False, "dashboard_address": NO_DASHBOARD},
        worker_extra_args=["--no-dashboard", "--dashboard-address", NO_DASHBOARD],
    )


@contextmanager
def running_cluster(args: argparse.Namespace) -> Iterator[SLURMCluster]:
    with tempfile.TemporaryDirectory(prefix=".dentropy-tls-", dir=".") as key_folder:
        cluster = start_cluster(args, key_folder)
        try:
            with cluster:
                yield cluster
        finally:
            # dask-jobqueue would delete its key files at exit, and print a traceback as their folder is gone.
            for name in ("ca_file", "cert", "key"):
                if file := getattr(cluster, f"_job_{name}", None):
                    file.close()


def main() -> int:
    args = parse_arguments()
    # SIGTERM must unwind as Ctrl-C does, so that the jobs are cancelled.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with running_cluster(args) as cluster:
        if args.print_script:
            print(cluster.job_script())
            return 0
        cluster.scale(jobs=args.jobs)
        try:
            cluster.wait_for_workers(1, timeout=args.wait)
        except TimeoutError:
            sys.exit(f"no worker started within {args.wait}: see squeue and slurm-*.out, or raise --wait")
        security = cluster.security
        tls = {
            "distributed.comm.tls.ca-file": security.tls_ca_file,
            "distributed.comm.tls.client.cert": security.tls_client_cert,
            "distributed.comm.tls.client.key": security.tls_client_key,
        }
        with dask.config.set(tls):
            return cli.main(["estimate", *args.estimate, "--scheduler", cluster.scheduler_address])


if __name__ == "__main__":
    sys.exit(main())
