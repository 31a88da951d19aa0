"""A running `quoth proxy`, and its REST API."""

import contextlib
import http.client
import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stack import QUOTH


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> dict[str, Any]:
        return dict(json.loads(self.body))


@dataclass
class Proxy:
    process: subprocess.Popen[str]
    url: str

    @property
    def address(self) -> str:
        return self.url.removeprefix("http://")

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.address, timeout=300)

    def ask(self, path: str, body: object = None, headers: dict[str, str] | None = None) -> Reply:
        """Without a body it is a GET. Bytes are sent as they are, and anything else as JSON."""
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET" if body is None else "POST", path, sent, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())


@contextlib.contextmanager
def proxying(config: Path, *options: str, listen: str = "127.0.0.1:0") -> Iterator[Proxy]:
    command = [str(QUOTH), "--config", str(config), "proxy", "--listen", listen, *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as it:
        try:
            greeting = it.stdout.readline() if it.stdout else ""
            if not greeting.startswith("ready "):
                raise RuntimeError(f"quoth proxy did not start: {greeting}")
            yield Proxy(it, greeting.removeprefix("ready ").strip())
        finally:
            it.terminate()
