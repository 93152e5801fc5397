"""Stands between a worker and its server, to lose connections as a network does: silently."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, test, most_bytes=None):
        """A connection goes dead once it has carried `most_bytes` one way."""
        self.test, self.most_bytes = test, most_bytes
        host, port = test.card()["grpc"].rsplit(":", 1)
        self.server = (host, int(port))
        self.listener = test.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.deaths = []
        test.addCleanup(self.listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._accept, daemon=True).start()

    def lose_all(self):
        """Those that are open now. Neither end is told."""
        for death in self.deaths:
            death.set()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.test.enterContext(self.listener.accept()[0])
                far = self.test.enterContext(socket.create_connection(self.server))
                self.deaths.append(death := threading.Event())
                for ends in [(near, far), (far, near)]:
                    threading.Thread(target=self._carry, args=(*ends, death), daemon=True).start()

    def _carry(self, source, sink, death):
        carried = 0
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and not death.is_set():
                sink.sendall(data)
                carried += len(data)
                if self.most_bytes and carried > self.most_bytes:
                    death.set()
            if not death.is_set():
                sink.shutdown(socket.SHUT_WR)
