"""One Airflow task for any measure. DAG files import this, so the library waits until a task runs."""

from __future__ import annotations

import inspect
import json
import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException
from airflow.sdk.log import mask_secret

import dentropy
from dentropy import choices
from dentropy.airflow.hook import DaskHook
from dentropy.errors import DataError, MissingExtraError, OptionError


class TaskKilled(BaseException):
    """Ends ``execute``. Like KeyboardInterrupt, it passes through code that handles errors."""


class EntropyOperator(BaseOperator):
    """Estimate an entropy, a divergence or a mutual information, and return it as strict JSON.

    Bad data or options fail the task at once. A missing source, a storage fault, a lost cluster, a
    timeout or a kill leave it to the task's ``retries``.

    Parameters
    ----------
    source : path or URL
        The sample: a Zarr, .npy, Parquet, CSV or JSON file. Templated.
    other : path or URL, optional
        The second sample, for the measures that take one. Templated.
    measure : str
        One of the names that ``dentropy estimate --measure`` takes.
    options : mapping, optional
        Keyword arguments of the measure's function, such as ``alpha`` or ``columns``. Templated.
    output : path or URL, optional
        Where to write the JSON as well, atomically. Templated.
    checkpoint : path or URL, optional
        A folder in which finished searches are saved, for a retry to resume from. Templated.
    dask_conn_id : str, optional
        A connection of type ``dask``. By default the job runs on the Airflow worker's own threads.

    Examples
    --------
    >>> task = EntropyOperator(
    ...     task_id="estimate", source="s3://bucket/{{ ds }}.zarr", options={"alpha": 0.8}
    ... )
    """

    template_fields: Sequence[str] = (
        "source",
        "other",
        "options",
        "output_path",
        "checkpoint",
        "dask_conn_id",
    )
    template_fields_renderers = {"options": "json"}

    def __init__(
        self,
        *,
        source: Any,
        other: Any = None,
        measure: str = "entropy",
        options: Mapping[str, Any] | None = None,
        output: Any = None,
        checkpoint: Any = None,
        dask_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        choices.check_samples(measure, 1 if other is None else 2)
        self.source = source
        self.other = other
        self.measure = measure
        self.options = options
        # On every operator, `output` is the reference to its XCom.
        self.output_path = output
        self.checkpoint = checkpoint
        self.dask_conn_id = dask_conn_id
        # A DAG that renders native objects would turn the folder 20270101 into a number.
        self.render_template_as_native_obj = False
        self._thread: int | None = None
        self._killed = False

    def render_template(
        self, content: Any, context: Context, jinja_env: Any = None, seen_oids: Any = None
    ) -> Any:
        """Render as text, and mask credentials before Airflow records the rendered fields."""
        rendered = super().render_template(content, context, self.get_template_env(), seen_oids)
        if isinstance(rendered, str):
            _mask_credentials(rendered)
        return rendered

    def execute(self, context: Context) -> dict[str, Any]:
        self._thread, self._killed = threading.get_ident(), False
        try:
            return self._estimate()
        except (DataError, OptionError, MissingExtraError) as error:
            raise AirflowFailException(str(error)) from None
        finally:
            self._thread = None

    def on_kill(self) -> None:
        """End ``execute``, which cancels the cluster's work as it unwinds."""
        # On SIGTERM Airflow calls only this, from a signal handler that interrupts `execute`.
        interrupting = self._thread == threading.get_ident() and not self._killed
        self._killed = True
        if interrupting:
            self._stop_if_killed()

    def _stop_if_killed(self, *progress: object) -> None:
        if self._killed:
            raise TaskKilled("the task was killed, and its work cancelled")

    def _estimate(self) -> dict[str, Any]:
        from dentropy.output import check_writable, write_atomically

        samples = [str(sample) for sample in (self.source, self.other) if sample is not None]
        choices.check_samples(self.measure, len(samples))
        function, options = getattr(dentropy, choices.MEASURES[self.measure]), self.options or {}
        own = {
            "checkpoint": str(self.checkpoint) if self.checkpoint else None,
            "progress": self._stop_if_killed,
        }
        try:
            inspect.signature(function).bind(*samples, client=None, **own, **options)
        except TypeError as error:
            raise OptionError(f"cannot use these options: {error}") from None
        if self.output_path:
            # Beside a second sample, `given` is a third source and not a choice of columns.
            given = [str(options["given"])] if self.other is not None and "given" in options else []
            check_writable(str(self.output_path), sources=[*samples, *given])

        with DaskHook(self.dask_conn_id).get_conn() if self.dask_conn_id else nullcontext() as client:
            self.log.info("Estimating %s on %s", self.measure, client or "this worker")
            result = function(*samples, client=client, **own, **options)
        self.log.info("%s", result)
        document = json.dumps(result.to_dict(), indent=2, allow_nan=False)
        if self.output_path:
            write_atomically(str(self.output_path), f"{document}\n".encode())
        return json.loads(document)


def _mask_credentials(text: str) -> None:
    """Have Airflow hide the user, password and query string of a URL wherever it shows them."""
    from dentropy.sources.locations import without_secrets

    if without_secrets(text) != text:
        login, query = "".join(re.findall(r"://([^?]*)@", text)), text.partition("?")[2]
        mask_secret([login, login.partition(":")[2], query])
