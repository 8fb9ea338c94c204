"""Watch a daily table for drift.

Each day's partition gets two numbers. Its entropy, compared with the two weeks before, shows changes of
spread, shape or dependence, such as a sensor that sticks. Its KL divergence from the last day seen also
shows a move of location, to which entropy is blind.

Set the Variable `drift_root` to the path or URL that holds `days/YYYY-MM-DD.zarr`, and the connection
`dask_default` to the cluster. Results are kept under `entropy/` and `divergence/` beside `days/`.
"""

import json
import logging
from datetime import date, datetime, timedelta

from airflow.sdk import Param, Variable, dag, task
from airflow.sdk.exceptions import AirflowSkipException
from airflow.timetables.interval import CronDataIntervalTimetable

from dentropy.airflow import EntropyOperator

ROOT = "{{ var.value.drift_root }}"
HISTORY_DAYS = 14


def gap(first, second):
    """The distance between two results' 95% intervals, which is negative if they overlap."""
    a, b = first["confidence_interval"], second["confidence_interval"]
    return max(a["low"] - b["high"], b["low"] - a["high"])


@task
def earlier_entropies(ds=None):
    """The stored results of the days before this one, by date."""
    import fsspec

    filesystem, root = fsspec.url_to_fs(Variable.get("drift_root"))
    days = [str(date.fromisoformat(ds) - timedelta(back)) for back in range(1, HISTORY_DAYS + 1)]
    paths = {day: f"{root}/entropy/{day}.json" for day in days}
    return {day: json.loads(filesystem.cat(path)) for day, path in paths.items() if filesystem.exists(path)}


@task
def last_day(history):
    if not history:
        raise AirflowSkipException("There is no earlier day to compare with.")
    return max(history)


@task(trigger_rule="none_failed")
def compare(today, divergence, history, params=None):
    """What has drifted, in words. Judging by most days keeps one odd day from raising later alerts."""
    findings = []
    apart = [day for day, earlier in history.items() if gap(today, earlier) > params["tolerance"]]
    if len(apart) > len(history) / 2:
        findings.append(f"the entropy, {today['value']:.3f} nats, differs from that of {', '.join(apart)}")
    if divergence and divergence["confidence_interval"]["low"] > params["tolerance"]:
        findings.append(f"the divergence from {max(history)} is {divergence['value']:.3f} nats")
    return findings


@task.branch
def route(findings):
    return "alert" if findings else None


@task
def alert(findings, ds=None):
    """Put your notifier here, or on this task's `on_success_callback`."""
    logging.getLogger(__name__).warning("Drift on %s: %s", ds, "; ".join(findings))


@dag(
    # Each run starts when its day has ended, and {{ ds }} is that day.
    schedule=CronDataIntervalTimetable("@daily", timezone="UTC"),
    start_date=datetime(2026, 1, 1),
    max_active_runs=1,
    default_args={"retries": 3, "execution_timeout": timedelta(hours=2), "dask_conn_id": "dask_default"},
    params={"tolerance": Param(0.05, type="number", minimum=0, description="Changes to ignore, in nats")},
    doc_md=__doc__,
)
def entropy_drift():
    entropy = EntropyOperator(
        task_id="entropy",
        source=ROOT + "/days/{{ ds }}.zarr",
        output=ROOT + "/entropy/{{ ds }}.json",
        checkpoint=ROOT + "/checkpoints",
    )
    divergence = EntropyOperator(
        task_id="divergence",
        measure="kl-divergence",
        source=ROOT + "/days/{{ ds }}.zarr",
        other=ROOT + "/days/{{ ti.xcom_pull('last_day') }}.zarr",
        output=ROOT + "/divergence/{{ ds }}.json",
        checkpoint=ROOT + "/checkpoints",
    )
    history = earlier_entropies()
    last_day(history) >> divergence
    findings = compare(entropy.output, divergence.output, history)
    route(findings) >> alert(findings)


entropy_drift()
