"""A real Gitea on loopback, as an OpenID Connect provider and a git server."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.support.service import wait_until

PASSWORD = "a-password-0123456789"
# Istok is at 127.0.0.1, so that for a browser the two are different sites.
_SETTINGS = """\
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://localhost:{port}/
{ssh}
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[oauth2]
JWT_SIGNING_ALGORITHM = ES256
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
_SSH = """\
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = {port}
SSH_SERVER_HOST_KEYS = {key}
"""


def ssh_key(path):
    """Makes a key, and gives its public half."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text().strip()


class Gitea:
    def __init__(self, folder, port):
        self.url = f"http://localhost:{port}"
        self.command = ["gitea", "--config", folder / "app.ini", "--work-path", folder]
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": getpass.getuser()}

    def is_up(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/api/healthz", trust_env=False).is_success
        return False

    def add_user(self, name):
        account = ["--username", name, "--email", f"{name}@example.com", "--password", PASSWORD]
        command = [*self.command, "admin", "user", "create", *account, "--must-change-password=false"]
        subprocess.run(command, env=self.environment, capture_output=True, check=True)

    def post(self, user, path, **body):
        response = httpx.post(f"{self.url}/api/v1/{path}", json=body, auth=(user, PASSWORD), trust_env=False)
        return response.raise_for_status().json()


@contextmanager
def running_gitea(folder, *, ssh=False):
    if not shutil.which("gitea"):
        pytest.skip("Gitea is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free, socket.create_server(("127.0.0.1", 0)) as other:
        port, ssh_port = free.getsockname()[1], other.getsockname()[1]
    folder.mkdir()
    gitea = Gitea(folder, port)
    serving = "DISABLE_SSH = true"
    if ssh:
        gitea.ssh_url = f"ssh://git@127.0.0.1:{ssh_port}"
        gitea.known_host = f"[127.0.0.1]:{ssh_port} {ssh_key(folder / 'host_key')}\n"
        serving = _SSH.format(port=ssh_port, key=folder / "host_key")
    settings = _SETTINGS.format(user=getpass.getuser(), folder=folder, port=port, ssh=serving)
    (folder / "app.ini").write_text(settings)
    with subprocess.Popen([*gitea.command, "web"], env=gitea.environment) as process:
        try:
            wait_until(lambda: process.poll() is not None or gitea.is_up())
            assert process.poll() is None, "Gitea did not start"
            yield gitea
        finally:
            process.kill()
