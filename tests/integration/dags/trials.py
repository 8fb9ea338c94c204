"""DAGs that put the operator through what can go wrong. The Variable `folder` holds their files."""

import json
import time
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, Variable, chain, task

from dentropy.airflow import EntropyOperator

FOLDER = "{{ var.value.folder }}"


def hold_the_retry(context):
    """Leave the test time to look at the cluster between the two tries."""
    while context["ti"].try_number > 1 and not Path(Variable.get("folder"), "go").exists():
        time.sleep(0.1)


@task(trigger_rule="all_done")
def keep(xcoms):
    Path(Variable.get("folder"), "xcoms.json").write_text(json.dumps(xcoms, allow_nan=False))


with DAG("killed", default_args={"retries": 1}):
    EntropyOperator(
        task_id="estimate",
        source=FOLDER + "/rows.npy",
        options={"shard_rows": 40_000, "search": "exact"},
        output=FOLDER + "/result.json",
        checkpoint=FOLDER + "/checkpoints",
        dask_conn_id="dask_default",
        pre_execute=hold_the_retry,
    )

with DAG(
    "various", default_args={"retries": 1, "trigger_rule": "all_done"}, render_template_as_native_obj=True
):
    rows = FOLDER + "/rows.npy"
    web = "http://me:{{ var.value.web_word }}@127.0.0.1:{{ var.value.web_port }}"
    on_worker = EntropyOperator(
        task_id="on_worker", source=rows, options={"alpha": 0.8}, output="{{ '2027_01' }}"
    )
    information = EntropyOperator(
        task_id="information",
        measure="mutual-information",
        source=rows,
        options={"columns": 0, "y_columns": 1, "given": 2},
        dask_conn_id="dask_default",
    )
    with_password = EntropyOperator(
        task_id="with_password",
        source=web + "/rows.zarr",
        options={"shard_rows": 1000},
        checkpoint=FOLDER + "/checkpoints",
        dask_conn_id="dask_default",
    )
    chain(
        on_worker,
        information,
        with_password,
        EntropyOperator.partial(task_id="mapped", source=rows).expand(output=[FOLDER + "/mapped.json"]),
        EntropyOperator(task_id="bad_data", source=FOLDER + "/constant.npy", dask_conn_id="dask_default"),
        EntropyOperator(task_id="bad_option", source=rows, options={"alfa": 2}),
        EntropyOperator(task_id="late_data", source=web + "/late.csv?signature={{ var.value.web_word }}"),
        EntropyOperator(
            task_id="too_slow",
            source=FOLDER + "/wide.npy",
            options={"search": "exact", "transform": "none", "k": 256},
            dask_conn_id="dask_default",
            execution_timeout=timedelta(seconds=8),
            retries=0,
        ),
    )
    keep({each.task_id: each.output for each in (on_worker, information, with_password)})
