"""Finds our programs, and talks to those that use workers/commands.h."""

import contextlib
import subprocess
from collections.abc import Sequence
from pathlib import Path

BAZEL_BIN = Path(__file__).resolve().parents[1] / "bazel-bin"


class WorkerError(Exception):
    """A program could not do what was asked."""


def find_program(folder: Path, target: str) -> Path:
    """`folder` is bazel-bin or a bundle, and `target` the path in the former."""
    name = Path(target).name
    for path in (folder / target, folder / "bin" / name, folder / name):
        if path.is_file():
            return path.absolute()
    raise FileNotFoundError(f"{folder} lacks the program {target}")


class ChildProcess:
    def __init__(self, program: Path, flags: Sequence[str]) -> None:
        # It exits at the end of its input, and so with this process.
        self._process = subprocess.Popen(
            [program.absolute(), *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._name = program.name
        try:
            self.greeting = self.receive()
        except WorkerError:
            self.close()
            raise

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate()

    def ask(self, command: str) -> list[str]:
        self.send(command)
        return self.receive()

    def send(self, command: str) -> None:
        print(command, file=self._process.stdin, flush=True)

    def receive(self) -> list[str]:
        assert self._process.stdout is not None
        while line := self._process.stdout.readline():
            status, *fields = str(line).rstrip("\n").split("\t")
            if status == "ok":
                return fields
            if status == "error":
                raise WorkerError(fields[0])
            # Anything else is a driver's chatter.
        raise ChildProcessError(f"{self._name} exited with {self._process.wait()}")
