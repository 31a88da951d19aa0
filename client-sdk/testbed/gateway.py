"""A TLS gateway on loopback that checks tokens, and can stall, fail or alter what it passes on."""

import contextlib
import socket
import socketserver
import ssl
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error


@dataclass
class Identity:
    """A certificate for 127.0.0.1, from an authority of its own."""

    folder: Path
    # A context holds the key of its session tickets, so only the same one can resume a session.
    contexts: dict[str, ssl.SSLContext] = field(default_factory=dict)

    @classmethod
    def generate(cls, folder: Path) -> "Identity":
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        for options in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=gateway -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key"
            " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ]:
            command = f"{request} {options}".split()
            subprocess.run(command, cwd=folder, capture_output=True, check=True)
        return cls(folder)

    @property
    def authority(self) -> Path:
        return self.folder / "ca.pem"

    def context(self, protocol: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "leaf.pem", self.folder / "leaf.key")
        context.set_alpn_protocols([protocol])
        return self.contexts.setdefault(protocol, context)


@dataclass
class Message:
    headers: dict[str, str]
    body: bytearray = field(default_factory=bytearray)
    trailers: dict[str, str] = field(default_factory=dict)


class Peer:
    """One end of an HTTP/2 connection, which sends and receives whole messages."""

    def __init__(self, link: socket.socket, *, is_client: bool) -> None:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.link = link
        self.http = H2Connection(H2Configuration(is_client, header_encoding="utf-8"))
        self.http.initiate_connection()
        self.partial: dict[int, Message] = {}
        self.whole: deque[tuple[int, Message]] = deque()
        self.on_reset: Callable[[], None] = lambda: None

    def send(self, stream: int, message: Message) -> None:
        self.http.send_headers(stream, list(message.headers.items()))
        rest = memoryview(message.body)
        while rest:
            window = self.http.local_flow_control_window(stream)
            if size := min(window, self.http.max_outbound_frame_size):
                self.http.send_data(stream, bytes(rest[:size]))
                rest = rest[size:]
            else:
                self._exchange_frames()
        if message.trailers:
            self.http.send_headers(stream, list(message.trailers.items()), end_stream=True)
        else:
            self.http.end_stream(stream)

    def receive(self) -> tuple[int, Message]:
        while not self.whole:
            self._exchange_frames()
        return self.whole.popleft()

    def _exchange_frames(self) -> None:
        self.link.sendall(self.http.data_to_send())
        if not (received := self.link.recv(1 << 16)):
            raise ConnectionResetError
        for event in self.http.receive_data(received):
            match event:
                case events.RequestReceived() | events.ResponseReceived():
                    headers = {str(name): str(value) for name, value in event.headers}
                    self.partial[event.stream_id] = Message(headers)
                case events.TrailersReceived():
                    trailers = {str(name): str(value) for name, value in event.headers}
                    self.partial[event.stream_id].trailers = trailers
                case events.DataReceived():
                    self.partial[event.stream_id].body += event.data
                    self.http.acknowledge_received_data(len(event.data), event.stream_id)
                case events.StreamEnded():
                    self.whole.append((event.stream_id, self.partial.pop(event.stream_id)))
                case events.StreamReset():
                    self.on_reset()


class Gateway(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, upstream_url: str, identity: Identity) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.upstream_port, self.identity = int(upstream_url.rpartition(":")[2]), identity
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Message] = []
        self.token: str | None = None
        self.failures_left = 0
        self.failure = {":status": "503"}
        self.tampers = False
        self.stalls = False
        self.resumed: list[bool] = []
        self.stalled, self.abandoned = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: object, _client_address: object) -> None:
        assert isinstance(request, socket.socket)
        tls = self.identity.context("h2")
        with (
            contextlib.suppress(OSError, H2Error),
            tls.wrap_socket(request, server_side=True) as link,
        ):
            self.resumed.append(bool(link.session_reused))
            client = Peer(link, is_client=False)
            client.on_reset = self.abandoned.set
            while True:
                stream, message = client.receive()
                self.requests.append(message)
                if self.stalls:
                    self.stalled.set()
                else:
                    client.send(stream, self._answer(message))

    def _answer(self, request: Message) -> Message:
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return Message({":status": "401"})
        if self.failures_left:
            self.failures_left -= 1
            return Message(self.failure)
        with socket.create_connection(("127.0.0.1", self.upstream_port)) as link:
            server = Peer(link, is_client=True)
            server.send(1, request)
            _, response = server.receive()
        if self.tampers:
            # In the middle of a ciphertext, and one base64 letter for another.
            middle = len(response.body) // 2
            response.body[middle] = ord("B" if response.body[middle] == ord("A") else "A")
        return response
