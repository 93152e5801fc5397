"""Finds the API's schema. setup.py runs this file too, so it needs only the standard library."""

import shutil
import subprocess
import tempfile
from pathlib import Path

PACKAGED = Path(__file__).resolve().with_name("schema.binpb")


def read_schema() -> bytes:
    """A FileDescriptorSet: the package's own, or in a checkout one compiled now, so never stale."""
    if PACKAGED.exists():
        return PACKAGED.read_bytes()
    protos = PACKAGED.parents[2] / "proto"
    sources = sorted(protos.glob("muster/v1/*.proto"))
    if not sources or not shutil.which("protoc"):
        raise ImportError(
            f"this copy of muster has no {PACKAGED.name}, so it needs {protos} and protoc; "
            "install protobuf-compiler and use a whole checkout, or install the wheel"
        )
    with tempfile.NamedTemporaryFile() as compiled:
        flags = [f"-I{protos}", "--include_imports", f"--descriptor_set_out={compiled.name}"]
        subprocess.run(["protoc", *flags, *map(str, sources)], check=True)
        return Path(compiled.name).read_bytes()
