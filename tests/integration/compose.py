"""The commands of deploy/compose.yaml as local processes, with folders for volumes and loopback for hosts."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from distributed import Client, Security

DEPLOY = Path(__file__).parents[2] / "deploy"
#: What the image has on its PATH.
PATH = os.pathsep.join([str(Path(sys.executable).parent), str(DEPLOY), os.environ["PATH"]])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return outcome


def with_descendants(process):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def kill_with_descendants(process):
    for member in with_descendants(process) if process.poll() is None else []:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


def listening_hosts(process):
    sockets = [each for member in with_descendants(process) for each in member.net_connections()]
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


class Compose:
    def __init__(self, folder, environment):
        self.folder, self.port, self.processes = folder, free_port(), []
        self.address = f"tls://127.0.0.1:{self.port}"
        self.tls, self.data, self.log = folder / "tls", folder / "data", folder / "log"
        self._environment = environment | {"PATH": PATH}
        command = ["docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
        self.services = json.loads(subprocess.check_output(command))["services"]
        (folder / "etc/dentropy").mkdir(parents=True)
        (folder / "etc/dentropy/tls.yaml").write_text(self._localise((DEPLOY / "tls.yaml").read_text()))

    def _localise(self, text):
        text = text.replace("tls://scheduler:8786", self.address).replace("eth0", "lo")
        return re.sub(r"(?<!\S)(?=/(tls|data|etc)\b)", str(self.folder), text)

    def start(self, name):
        service = self.services[name]
        settings = {key: self._localise(value) for key, value in service["environment"].items()}
        command = [self._localise(word) for word in service["command"]]
        for _ in range(service.get("deploy", {}).get("replicas", 1)):
            with self.log.open("a") as log:
                self.processes.append(
                    subprocess.Popen(
                        command, env=self._environment | settings, cwd=self.folder, stdout=log, stderr=log
                    )
                )
        return self.processes[-1]

    def run(self, name):
        assert self.start(name).wait(timeout=300) == 0, self.log.read_text()

    def client(self):
        security = Security(
            tls_ca_file=str(self.tls / "ca.crt"),
            tls_client_cert=str(self.tls / "tls.crt"),
            tls_client_key=str(self.tls / "tls.key"),
        )
        return Client(self.address, security=security, set_as_default=False, timeout=120)

    def stop(self):
        for process in self.processes:
            kill_with_descendants(process)
