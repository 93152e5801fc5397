"""The machine's own limits: 100 bytes synced to disk, or sent to another process and back."""

import json
import os
import socket
import sys
import time
from collections.abc import Callable

PAYLOAD = b"x" * 100


def synced_write(preallocated_bytes: int) -> Callable[[], bool]:
    fd = os.open("data", os.O_CREAT | os.O_WRONLY)
    for offset in range(0, preallocated_bytes, 4096):
        os.pwrite(fd, bytes(4096), offset)
    os.fsync(fd)

    def step() -> bool:
        written = os.write(fd, PAYLOAD)
        os.fdatasync(fd)
        return written == len(PAYLOAD)

    return step


def round_trip() -> Callable[[], bool]:
    listener = socket.create_server(("127.0.0.1", 0))
    if os.fork() == 0:
        server, _ = listener.accept()
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while message := server.recv(len(PAYLOAD), socket.MSG_WAITALL):
            server.sendall(message)
        os._exit(0)
    client = socket.create_connection(listener.getsockname())
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def step() -> bool:
        client.sendall(PAYLOAD)
        return client.recv(len(PAYLOAD), socket.MSG_WAITALL) == PAYLOAD

    return step


workload, n = sys.argv[1], int(sys.argv[2])
if workload == "loopback":
    step = round_trip()
else:
    step = synced_write(0 if workload == "fdatasync_append" else n * len(PAYLOAD))
completed, samples = 0, []
for _ in range(n):
    started = time.perf_counter()
    completed += step()
    samples.append((time.perf_counter() - started) * 1000)
print(
    json.dumps(
        dict(
            version=f"Linux {os.uname().release}",
            durable=workload != "loopback",
            seconds=sum(samples) / 1000,
            samples_ms=samples,
            completed=completed,
        )
    )
)
