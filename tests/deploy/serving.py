"""Starts a packaged server on loopback, and loads it with its own command."""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

Command = Sequence[str | Path]

TIMEOUT_SECONDS = 180


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, timeout=TIMEOUT_SECONDS)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [stack.enter_context(each).getsockname()[1] for each in listeners]


def innermost_process(pid: int) -> int:
    """The server under `pid`, since buildah does not forward signals."""
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            return innermost_process(int(child))
    return pid


@contextmanager
def serve(
    command: Command, environment: Mapping[str, str] | None = None
) -> Iterator[str]:
    """Yields the server's HOST:PORT. After that, SIGTERM must end it cleanly."""
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout is not None
            line = process.stdout.readline()
            assert line.startswith("listening on 127.0.0.1:"), "no server started"
            yield line.split()[-1]
            os.kill(innermost_process(process.pid), signal.SIGTERM)
            assert process.wait(TIMEOUT_SECONDS) == 0
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.kill(innermost_process(process.pid), signal.SIGKILL)


def verified_load(qconv: Command, address: str, device: str) -> None:
    """`qconv load` exits non-zero on a wrong reply or a failed request."""
    flags = [f"--target={address}", f"--device={device}", "--verify", "--requests=20"]
    print(output_of(*qconv, "load", *flags))
