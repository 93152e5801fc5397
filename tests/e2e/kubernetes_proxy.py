"""Stands in front of the real API server, to bring about what it does only under stress."""

import contextlib
import http.client
import http.server
import json
import socket
import ssl
import threading
import time
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

PAGE_SIZE = 2


@dataclass
class Call:
    verb: str  # "list", "watch" or "create" for Pods, and otherwise "other".
    query: dict[str, str]
    at: float


def status(code, message):
    return {"kind": "Status", "status": "Failure", "code": code, "message": message}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        # Either side may hang up at any time.
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.verb = "other"
        if url.path.endswith("/pods"):
            reading = "watch" if "watch" in self.query else "list"
            self.verb = "create" if self.command == "POST" else reading
        self.server.calls.append(Call(self.verb, self.query, time.monotonic()))
        planned = self.server.plans.get(self.verb)
        (planned.pop(0) if planned else Handler.forward)(self)

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def answer(self, code, body, **headers):
        text = json.dumps(body).encode() + b"\n"
        self.send_response(code)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text)

    def forward(self, **changes):
        """With these changes to the query."""
        query = self.query | changes | ({"limit": PAGE_SIZE} if self.verb == "list" else {})
        path = f"{urlsplit(self.path).path}?{urlencode(query)}"
        with contextlib.closing(self.server.cluster.connect()) as upstream:
            upstream.request(self.command, path, self.body, dict(self.headers))
            if self.verb == "watch":
                self.server.watches.append((self.connection, upstream.sock))
            response = upstream.getresponse()
            self.send_response(response.status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            # Small pieces, so that events are split.
            while piece := response.read1(1000):
                if self.verb != "watch" or not self.server.drops_events:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")


class Proxy(http.server.ThreadingHTTPServer):
    """The next calls with a verb go to the functions in plans[verb], which take the Handler."""

    def __init__(self, cluster):
        super().__init__(("127.0.0.1", 0), Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.certificate, cluster.key)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.cluster = cluster
        self.calls = []
        self.plans = {}
        self.watches = []
        self.drops_events = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.break_watches()
        self.server_close()

    def calls_to(self, verb):
        return [call for call in self.calls if call.verb == verb]

    def break_watches(self):
        while self.watches:
            for end in self.watches.pop():
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(end, socket.SHUT_RDWR)
        self.drops_events = False
