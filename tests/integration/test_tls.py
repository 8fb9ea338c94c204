"""Clients that the TLS cluster must turn away, and what they are told."""

import subprocess

import dask
import numpy as np
import pytest

import dentropy
from tests.integration.compose import DEPLOY, PATH

ROWS = np.random.default_rng(0).standard_normal((2000, 3))


def settings(authority, identity):
    return {
        "distributed.comm.timeouts.connect": "5s",
        "distributed.comm.tls.ca-file": str(authority / "ca.crt"),
        "distributed.comm.tls.client.cert": str(identity / "tls.crt"),
        "distributed.comm.tls.client.key": str(identity / "tls.key"),
    }


def test_the_certificate_gives_the_same_value_as_in_memory(compose, tls_client):
    with dask.config.set(settings(compose.tls, compose.tls)):
        result = dentropy.entropy(ROWS, client=compose.address)
    assert result.value == pytest.approx(dentropy.entropy(ROWS).value, abs=1e-9)


def test_the_command_without_a_certificate_says_so_in_one_line(compose, environment, tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    command = ["dentropy", "estimate", tmp_path / "rows.npy", "--scheduler", compose.address]
    run = subprocess.run(command, env=environment | {"PATH": PATH}, capture_output=True, text=True)
    (line,) = run.stderr.splitlines()
    assert run.returncode != 0
    assert "needs a TLS certificate: set distributed.comm.tls.ca-file" in line


def test_a_plain_address_is_told_of_tls(compose, tls_client):
    with pytest.raises(dentropy.ClusterError, match="start the address with tls://"):
        dentropy.entropy(ROWS, client=compose.address.replace("tls", "tcp"))


@pytest.mark.parametrize("trusts_the_scheduler", [True, False])
def test_another_certificate_is_refused(compose, tls_client, tmp_path, trusts_the_scheduler):
    subprocess.run([DEPLOY / "make-certificate", tmp_path], check=True)
    with (
        dask.config.set(settings(compose.tls if trusts_the_scheduler else tmp_path, tmp_path)),
        pytest.raises(dentropy.ClusterError, match="TLS handshake failed.*signed the certificate"),
    ):
        dentropy.entropy(ROWS, client=compose.address)
