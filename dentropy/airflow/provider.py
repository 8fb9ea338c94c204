"""What Airflow reads through the ``apache_airflow_provider`` entry point."""

from typing import Any

from dentropy import __version__

#: The connection's extra fields, with their labels in Airflow's form.
_FIELDS = {
    "scheduler_file": "Scheduler file, in place of host and port",
    "tls_ca_file": "TLS authority file",
    "tls_cert": "TLS certificate file",
    "tls_key": "TLS key file",
}


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "dentropy",
        "name": "dentropy",
        "description": "Entropy, divergence and mutual information, on the worker or on a Dask cluster.",
        "versions": [__version__],
        "connection-types": [
            {
                "connection-type": "dask",
                "hook-class-name": "dentropy.airflow.hook.DaskHook",
                "hook-name": "Dask",
                "ui-field-behaviour": {
                    "hidden-fields": ["schema", "login", "password"],
                    "relabeling": {"host": "Scheduler host"},
                    "placeholders": {"port": "8786"},
                },
                "conn-fields": {
                    name: {"label": label, "schema": {"type": ["string", "null"]}}
                    for name, label in _FIELDS.items()
                },
            }
        ],
    }
