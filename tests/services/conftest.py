"""Servers for the tests, all on loopback: a web server that counts and misbehaves, and SeaweedFS as S3."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
import urllib.parse
import urllib.request
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    """Keeps the developer's own credentials, endpoints and proxies out of the tests."""
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "GOOGLE_", "AZURE_", "TABGRID_INSTANCE")) or name.upper().endswith(
            "_PROXY"
        ):
            monkeypatch.delenv(name)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def answer(self, status, body=b"", headers=None, *, cut=False):
        """With `cut`, the connection drops in the middle of the body."""
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.close_connection |= cut
        if self.command != "HEAD":
            self.server.sent.append(len(body))
            self.wfile.write(body[: len(body) // 2] if cut else body)
        return True

    def send_file(self, *, ranges=True, most=None, cut=False):
        path = self.server.root / urllib.parse.unquote(urllib.parse.urlsplit(self.path).path).lstrip("/")
        if path.is_dir():
            return self.answer(200, b"<html>An index</html>", {"Content-Type": "text/html"})
        if not path.is_file():
            return self.answer(404)
        size = path.stat().st_size
        headers = {"ETag": f'"{path.stat().st_mtime_ns}"', "Last-Modified": self.date_time_string(0)}
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not (asked and ranges):
            return self.answer(200, path.read_bytes(), headers, cut=cut)
        start = int(asked[1])
        if start >= size:
            return self.answer(416, b"", {"Content-Range": f"bytes */{size}"})
        with path.open("rb") as file:
            file.seek(start)
            body = file.read(min(int(asked[2]) + 1 - start, most or size))
        headers["Content-Range"] = f"bytes {start}-{start + len(body) - 1}/{size}"
        return self.answer(206, body, headers, cut=cut)

    def do_GET(self):
        with self.server.counting:
            self.server.logins.append(self.headers["Authorization"])
            self.server.paths.append(self.path)
            self.number = len(self.server.paths)
        if not self.server.intercept(self):
            self.send_file()

    do_DELETE = do_HEAD = do_PUT = do_GET


class Web(ThreadingHTTPServer):
    """Serves a folder. `intercept` sees each request first, and returns true if it has answered it."""

    request_queue_size = 256

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.url = root, f"http://127.0.0.1:{self.server_port}"
        self.logins, self.paths, self.sent, self.counting = [], [], [], threading.Lock()
        self.intercept = lambda _: False


def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def web(tmp_path):
    yield from serving(Web(tmp_path))


@pytest.fixture
def secure_web(tmp_path):
    """As `web`, over TLS, with the self-signed certificate `cert.pem`."""
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    server = Web(tmp_path)
    server.socket, server.url = tls.wrap_socket(server.socket, server_side=True), server.url.replace("http", "https")
    yield from serving(server)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    """The endpoint of a SeaweedFS with the buckets `open`, which anyone may read, and `closed`."""
    weed = shutil.which("weed")
    assert weed, "these tests need SeaweedFS's `weed` on the PATH (conda-forge: seaweedfs)"
    folder = tmp_path_factory.mktemp("weed")
    identities = [
        {"name": "owner", "credentials": [{"accessKey": "owner", "secretKey": "owner-secret"}], "actions": ["Admin"]},
        {"name": "anonymous", "actions": ["Read:open", "List:open"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    flags = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [weed, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-dir=."]
    command += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-volume.max=100", "-master.volumeSizeLimitMB=2000"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{flag}={port}" for flag, port in ports.items()]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    endpoint, filer = (f"http://127.0.0.1:{ports[flag]}" for flag in ("s3.port", "filer.port"))
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + 120
            while True:
                with suppress(OSError):
                    for bucket in ("open", "closed"):
                        direct.open(
                            urllib.request.Request(f"{filer}/buckets/{bucket}/ready", b"ready" * 999, method="PUT")
                        )
                    direct.open(f"{endpoint}/open/ready")
                    break
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()[-2000:]
                time.sleep(0.2)
            yield endpoint
        finally:
            server.kill()


@pytest.fixture
def s3(seaweed, monkeypatch, tmp_path):
    """A fresh prefix in the bucket `open`, with the environment set to write there."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweed)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "owner")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "owner-secret")
    return f"s3://open/{tmp_path.name}"
