"""An Airflow connection as a Dask client."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from airflow.sdk import BaseHook

from dentropy.errors import OptionError

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_PORT = 8786
#: The connection's extra fields, named as the flags of `dask worker`, and their names in Dask's Security.
_TLS_FIELDS = {"tls_ca_file": "tls_ca_file", "tls_cert": "tls_client_cert", "tls_key": "tls_client_key"}


class DaskHook(BaseHook):
    """Connect to the Dask scheduler that a connection of type ``dask`` names.

    The connection gives a host and port, or the extra field ``scheduler_file``. With the extra fields
    ``tls_ca_file``, ``tls_cert`` and ``tls_key`` it must be encrypted; without them, Dask's own
    configuration decides.
    """

    conn_name_attr = "dask_conn_id"
    default_conn_name = "dask_default"
    conn_type = "dask"
    hook_name = "Dask"

    def __init__(self, dask_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.dask_conn_id = dask_conn_id

    def get_conn(self) -> Client:
        """Open a client, which the caller must close."""
        from distributed import Security

        from dentropy.cluster.connection import connect

        connection = self.get_connection(self.dask_conn_id)
        extra, host = connection.extra_dejson, connection.host
        if extra.get("scheduler_file"):
            scheduler = extra["scheduler_file"]
        elif host:
            scheduler = host if re.search(r":\d+$", host) else f"{host}:{connection.port or DEFAULT_PORT}"
        else:
            raise OptionError(f"the connection {self.dask_conn_id!r} needs a host or a scheduler_file")
        files = {setting: extra[field] for field, setting in _TLS_FIELDS.items() if extra.get(field)}
        return connect(scheduler, Security(require_encryption=True, **files) if files else None)
