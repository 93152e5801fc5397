"""Finds the server as the command line does."""

import json
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from ._errors import InvalidError, UnavailableError

FilePath = str | os.PathLike[str]

_USUAL_PORT = 7420
_ADDRESS = re.compile(r"(?:(grpcs?)://)?([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?", re.ASCII)


class Access(TypedDict, total=False):
    """How to get in. Each defaults to MUSTER_ and its name in capitals, from the environment."""

    token: str | None
    partition: str | None
    tls_ca: FilePath | None
    tls_client_cert: FilePath | None
    tls_client_key: FilePath | None


@dataclass(frozen=True)
class Target:
    address: str
    # The authorities, the client's key and its certificate, or None for no TLS.
    tls: tuple[bytes | None, ...] | None = field(repr=False)
    metadata: tuple[tuple[str, str], ...] = field(repr=False)


class Endpoint:
    def __init__(self, server: str | None, access: Access) -> None:
        if unknown := access.keys() - Access.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        given: dict[str, object] = {"server": server, **access}
        self._settings = {
            name: str(given.get(name) or os.environ.get(f"MUSTER_{name.upper()}", "")).strip()
            for name in ("server", *Access.__annotations__)
        }
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        home = Path(os.environ.get("MUSTER_HOME") or Path(state, "muster"))
        self._server_file = home.absolute() / "server.json"

    def resolve(self) -> list[Target]:
        """Reads every file afresh: a restarted server may have another port or certificate."""
        server, token = self._settings["server"], self._settings["token"]
        if not server:
            server, its_token = self._read_server_file()
            token = token or its_token
        elif not token and os.access(self._server_file, os.R_OK):
            _, token = self._read_server_file()
        metadata = _metadata(token, self._settings["partition"])
        return [self._target(address.strip(), metadata) for address in server.split(",")]

    def _read_server_file(self) -> tuple[str, str]:
        path = self._server_file
        try:
            card = json.loads(path.read_bytes())
            return str(card["grpc"]), str(card["token"])
        except FileNotFoundError:
            raise UnavailableError(
                f"no server is known: {path} does not exist; "
                "start one with `muster up`, or set MUSTER_SERVER"
            ) from None
        except OSError as error:
            raise InvalidError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise InvalidError(f"{path} is damaged; restart the server to write it again") from None

    def _target(self, text: str, metadata: tuple[tuple[str, str], ...]) -> Target:
        found = _ADDRESS.fullmatch(text)
        if not found or not 0 < (port := int(found[3] or _USUAL_PORT)) < 1 << 16:
            raise InvalidError(
                f"{text!r} is not a server's address; "
                "write HOST:PORT, [IPV6]:PORT or grpcs://HOST:PORT"
            )
        files = [self._settings[name] for name in ("tls_ca", "tls_client_key", "tls_client_cert")]
        uses_tls = found[1] == "grpcs" or (found[1] is None and any(files))
        return Target(f"{found[2]}:{port}", _read_tls(*files) if uses_tls else None, metadata)


def _metadata(token: str, partition: str) -> tuple[tuple[str, str], ...]:
    for what, value in ("token", token), ("partition's name", partition):
        if not re.fullmatch(r"[!-~]{0,4096}", value):
            raise InvalidError(f"the {what} must be printable ASCII without spaces")
    entries = ("authorization", token and f"Bearer {token}"), ("muster-partition", partition)
    return tuple(entry for entry in entries if entry[1])


def _read_tls(authorities: str, key: str, certificate: str) -> tuple[bytes | None, ...]:
    if bool(key) != bool(certificate):
        raise InvalidError("tls_client_cert and tls_client_key go together; give both or neither")
    # Of a bad file, gRPC would say only that it cannot connect.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if authorities:
            needed = f"tls_ca={authorities!r} must be a PEM file of certificates"
            context.load_verify_locations(authorities)
        if certificate:
            needed = f"{certificate} and {key} must be a PEM certificate and its unencrypted key"
            context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InvalidError(f"{needed}: {error.strerror}") from None
    paths = authorities, key, certificate
    return tuple(Path(path).read_bytes() if path else None for path in paths)
