"""Counts the bytes between clients and a server on loopback."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Traffic:
    url: str = ""
    up: int = 0
    down: int = 0


@contextlib.contextmanager
def counting(server_url: str) -> Iterator[Traffic]:
    """For one request at a time."""
    traffic, port = Traffic(), int(server_url.rpartition(":")[2])

    def copy(source: socket.socket, target: socket.socket, direction: str) -> None:
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 20):
                setattr(traffic, direction, getattr(traffic, direction) + len(chunk))
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", port)) as server:
                replies = threading.Thread(target=copy, args=(server, self.request, "down"))
                replies.start()
                copy(self.request, server, "up")
                replies.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        traffic.url = f"http://127.0.0.1:{listener.server_address[1]}"
        try:
            yield traffic
        finally:
            listener.shutdown()
