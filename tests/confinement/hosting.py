"""A package registry and a git host on loopback, for the real pip, npm, git and ssh."""

import base64
import getpass
import hashlib
import io
import json
import os
import shutil
import socketserver
import subprocess
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.confinement.machine import on_this_machine

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


class Received(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while "transfer-encoding" in self.headers:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.received.append(request := Received(self.command, self.path, headers, body))
        status, headers, body = self.server.respond(request)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@contextmanager
def _served(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        yield server
        server.shutdown()


def http_server(respond=lambda _: (200, {}, b"")):
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.respond, server.received = respond, []
    server.authority = f"127.0.0.1:{server.server_port}"
    server.url = f"http://{server.authority}"
    return _served(server)


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def wheel(name):
    files = {
        f"{name}.py": "print('imported', __name__)",
        f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{name}-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{name}-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return packed.getvalue()


def npm_package(base, name, files, **fields):
    """Its two pages, by their paths under the registry's URL."""
    manifest = {"name": name, "version": "1.0.0", **fields}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for path, text in (files | {"package.json": json.dumps(manifest)}).items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    path, tarball = f"/{name}/-/{name}-1.0.0.tgz", packed.getvalue()
    manifest["dist"] = {"tarball": base + path, "shasum": hashlib.sha1(tarball).hexdigest()}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
    return {f"/{name}": json.dumps(listing).encode(), path: tarball}


def git_over_http(folder, authorization):
    """Serves the repositories in a folder to whoever sends this header."""

    def respond(request):
        if request.headers.get("authorization") != authorization:
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        path, _, query = request.target.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REMOTE_USER": "ada",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, env=env, capture_output=True, timeout=60
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200").split()[0]), headers, body

    return http_server(respond)


def ssh_server(folder):
    """OpenSSH's server. `folder/config` is for its client, and `folder/key` signs in."""
    # As root it needs a folder in /run that only its system service makes.
    private_run = (
        [] if os.geteuid() else [*on_this_machine(), "--tmpfs", "/run", "--dir", "/run/sshd"]
    )
    folder.mkdir(0o700)
    for name in ("host", "key"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    (folder / "known").write_text(f"forge {(folder / 'host.pub').read_text()}")
    (folder / "sshd").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/key.pub\nStrictModes no\n"
        f"PasswordAuthentication no\nPermitUserRC no\nAcceptEnv GIT_PROTOCOL\nSetEnv HOME={folder}\n"
    )

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            command = [*private_run, SSHD, "-i", "-E", folder / "log", "-f", folder / "sshd"]
            subprocess.run(command, stdin=self.request, stdout=self.request, timeout=60)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    (folder / "config").write_text(
        f"Host forge\nHostName 127.0.0.1\nPort {server.server_address[1]}\nHostKeyAlias forge\n"
        f"User {getpass.getuser()}\nIdentityFile {folder}/key\nIdentitiesOnly yes\n"
        f"UserKnownHostsFile {folder}/known\nKexAlgorithms curve25519-sha256\n"
    )
    return _served(server)
