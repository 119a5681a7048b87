"""Gives the Python tests a real server on loopback, and the package qconv."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest

import generate_stubs

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = Path(os.environ.get("QCONV_BAZEL_BIN", ROOT / "bazel-bin")).resolve()
SERVER = [PROGRAMS / "server/qconv_server", "--listen=127.0.0.1:0"]
TIMEOUT_SECONDS = 60
HTTP = "--http_listen=127.0.0.1:0"
# Runs a program with 2 GiB of addresses. A preexec_fn would fork this process,
# whose gRPC threads then restart in the child, and sometimes abort it.
SMALL_MEMORY = ("prlimit", f"--as={2 << 30}")

# Otherwise ONNX Runtime reports to an outside server, from its import on.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Before any test imports the package qconv.
generate_stubs.generate()


@contextmanager
def started(*flags, under=(), **options):
    """A server's process, killed at the end. `under` is a command that executes it."""
    with subprocess.Popen(
        [*under, *SERVER, *flags], stdout=subprocess.PIPE, text=True, **options
    ) as server:
        try:
            yield server
        finally:
            server.kill()


@pytest.fixture(scope="session")
def launch():
    """`with launch(*flags)` gives a server, which must exit cleanly.

    That is its process, with the addresses `target` and, if it has one, `http`.
    The options are those of `started`.
    """

    @contextmanager
    def start(*flags, **options):
        with started(*flags, **options) as server:
            line = server.stdout.readline()
            assert line.startswith("listening on "), "the server did not start"
            server.target = line.split()[-1]
            if HTTP in flags:
                server.http = server.stdout.readline().split()[-1]
            yield server
            server.terminate()
            assert server.wait(TIMEOUT_SECONDS) == 0

    return start


@pytest.fixture(scope="session")
def serve(launch):
    """`with serve(*flags)` gives only the address."""

    @contextmanager
    def start(*flags):
        with launch(*flags) as server:
            yield server.target

    return start


@pytest.fixture
def importer(tmp_path_factory):
    """This checkout's qconv-import. Each run adds a line to `runs` beside it."""
    program = tmp_path_factory.mktemp("importer") / "qconv-import"
    program.write_text(
        f"""#!{sys.executable}
import sys
sys.path.insert(0, {str(ROOT / "client/python")!r})
print("run", file=open({str(program.with_name("runs"))!r}, "a"), flush=True)
from qconv.importer.command import main
sys.exit(main())
"""
    )
    program.chmod(0o755)
    return program


@pytest.fixture(scope="session")
def address(serve):
    """The HOST:PORT of the server that tests share."""
    with serve() as target:
        yield target


@pytest.fixture(scope="session")
def client(address):
    import qconv

    with qconv.Client(address) as connected:
        yield connected


@pytest.fixture(scope="session")
def shell(address):
    """Runs a command in a folder, with a `qconv` that talks to the server."""
    path = f"{PROGRAMS / 'client'}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "QCONV_TARGET": address}

    def run(command, folder):
        subprocess.run(
            ["bash", "-ec", command],
            cwd=folder,
            env=environment,
            timeout=TIMEOUT_SECONDS,
            check=True,
        )

    return run


@pytest.fixture(scope="session")
def call(address):
    """call("Run", **fields) makes that RPC. Nested messages may be dicts."""
    from qconv import v1

    service = v1.conv_service_pb2.DESCRIPTOR.services_by_name["ConvService"]
    options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
    with grpc.insecure_channel(address, options) as channel:

        def make(method, **fields):
            request = getattr(v1, f"{method}Request")(**fields)
            reply = getattr(v1, service.methods_by_name[method].output_type.name)
            send = channel.unary_unary(f"/{service.full_name}/{method}")
            return reply.FromString(send(request.SerializeToString(), TIMEOUT_SECONDS))

        yield make


@pytest.fixture
def save_onnx(tmp_path):
    """Takes the arguments of `onnx_files.parse`, and gives that model's path."""
    import onnx
    from onnx_files import parse

    def write(*text, **constants):
        onnx.save(parse(*text, **constants), path := tmp_path / "model.onnx")
        return path

    return write
