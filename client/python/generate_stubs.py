"""Generates the messages of qconv.v1 from /proto, into this folder's package."""

import subprocess
import sys
import tempfile
from pathlib import Path

_HERE = Path(__file__).resolve().parent
_PROTOS = _HERE.parents[1] / "proto"


def generate() -> None:
    """Writes only messages: gRPC's own stubs would pin the version of grpcio."""
    protos = sorted(_PROTOS.glob("qconv/v1/*.proto"))
    if not protos:
        sys.exit(f"qconv: {_PROTOS} is missing; install from a whole checkout")
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{_PROTOS}"]
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"--python_out={folder}", f"--pyi_out={folder}"]
        subprocess.run([*protoc, *outputs, *protos], check=True)
        for stub in Path(folder).glob("qconv/v1/*"):
            # Another command may be importing a stub that is up to date.
            kept = _HERE / stub.relative_to(folder)
            if not kept.exists() or kept.read_bytes() != stub.read_bytes():
                kept.write_bytes(stub.read_bytes())


if __name__ == "__main__":
    generate()
