"""Each file in deploy/ against its validator, and what can run without a container engine."""

import json
import os
import subprocess
import sys
from importlib.metadata import distribution

import jsonschema
import kubernetes_validate
import numpy as np
import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker

import dentropy
from dentropy import cli
from dentropy.sources import open_source
from tests.integration.compose import DEPLOY, PATH, kill_with_descendants, listening_hosts, wait_until

CRDS = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds"
MANIFESTS = sorted((DEPLOY / "kubernetes").glob("*.yaml"))


def test_the_dockerfile_passes_hadolint():
    subprocess.run(["hadolint", DEPLOY / "Dockerfile"], env=os.environ | {"PATH": PATH}, check=True)


def test_the_images_warm_up_runs():
    subprocess.run([sys.executable, DEPLOY / "compile_kernels.py"], check=True)


def test_the_compose_job_finds_the_true_entropy_over_tls(compose, tls_client):
    compose.run("sample")
    compose.run("job")
    result = json.loads((compose.data / "result.json").read_text())
    assert result["plan"]["shards"] > 1
    assert result["value"] == pytest.approx(
        open_source(compose.data / "sample.zarr").known_entropy(1), abs=0.01
    )


def test_compose_publishes_no_port(compose):
    assert not any("ports" in service for service in compose.services.values())


def strict(schema):
    """The schema, refusing the keys that it does not name, which Kubernetes would drop in silence."""
    if not isinstance(schema, dict):
        return schema
    closed = (
        {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    )
    return closed | {key: strict(value) for key, value in schema.items()}


def check_against_crd(manifest):
    crd = distribution("dask-kubernetes").locate_file(f"{CRDS}/{manifest['kind'].lower()}.yaml")
    (version,) = yaml.safe_load(crd.read_text())["spec"]["versions"]
    jsonschema.validate(manifest["spec"], strict(version["schema"]["openAPIV3Schema"]["properties"]["spec"]))


def parts(manifest):
    """The pods by role, and the scheduler's service."""
    spec = manifest["spec"]
    roles = spec["cluster"]["spec"] | {"job": spec["job"]} if "job" in spec else spec
    return {role: part["spec"] for role, part in roles.items()}, roles["scheduler"]["service"]


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: path.name)
def test_the_manifests_fit_their_schemas(path):
    manifest = yaml.safe_load(path.read_text())
    check_against_crd(manifest)
    pods, service = parts(manifest)
    for kind, spec in [("Service", service), *(("Pod", pod) for pod in pods.values())]:
        resource = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "dentropy"}, "spec": spec}
        kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)

    pods["worker"]["containers"][0]["volumeMount"] = []
    with pytest.raises(jsonschema.ValidationError, match="volumeMount"):
        check_against_crd(manifest)


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: path.name)
def test_the_manifests_use_tls_and_commands_that_parse(path):
    manifest = yaml.safe_load(path.read_text())
    pods, service = parts(manifest)
    assert service["type"] == "ClusterIP"
    for role, pod in pods.items():
        (container,) = pod["containers"]
        settings = {each["name"]: each["value"] for each in container["env"]}
        assert settings["DASK_CONFIG"] == "/etc/dentropy/tls.yaml"
        if role != "scheduler":
            assert (
                settings["DASK_SCHEDULER_ADDRESS"] == f"tls://{manifest['metadata']['name']}-scheduler:8786"
            )
        if role == "job":
            cli.build_parser().parse_args(container["args"][1:])
        else:
            command = {"scheduler": dask_scheduler, "worker": dask_worker}[role].main
            command.make_context(role, container["args"][2:])


def test_the_slurm_launcher_runs_its_batch_script_and_cancels_it(environment, tmp_path):
    # Stand-ins for SLURM, which run the batch script here and use its process id as the job's.
    commands = {
        "sbatch": 'sed "s|^/|exec /|" "$1" > script; bash script > log 2>&1 & echo "Submitted batch job $!"',
        "scancel": 'kill "$1" 2> /dev/null; touch cancelled',
    }
    for name, body in commands.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    rows = np.random.default_rng(0).standard_normal((2000, 3))
    np.save(tmp_path / "rows.npy", rows)
    launcher = [sys.executable, DEPLOY / "slurm.py", "--interface", "lo", "--jobs", "1", "--cores", "1"]
    process = subprocess.Popen(
        [*launcher, "--memory", "4GiB", "--", "rows.npy", "--output", "result.json"],
        env=environment | {"PATH": f"{tmp_path}{os.pathsep}{PATH}"},
        cwd=tmp_path,
    )
    try:
        wait_until(lambda: (tmp_path / "script").exists() or process.poll() is not None)
        assert listening_hosts(process) == {"127.0.0.1"}
        assert process.wait(timeout=300) == 0
    finally:
        kill_with_descendants(process)

    script = (tmp_path / "script").read_text()
    assert "#SBATCH --cpus-per-task=1" in script
    assert "tls://127.0.0.1" in script
    assert (tmp_path / "cancelled").exists()
    assert not list(tmp_path.glob(".dentropy-tls-*"))
    value = json.loads((tmp_path / "result.json").read_text())["value"]
    assert value == pytest.approx(dentropy.entropy(rows).value, abs=1e-9)
