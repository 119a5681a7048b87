"""The rows of a layers file, as workloads/layers.cc reads them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from child_process import BAZEL_BIN, find_program

BUILT_IN = Path(__file__).resolve().parents[1] / "workloads/layers.csv"


@dataclass(frozen=True)
class Shape:
    """A convolution. The stride, pad and dilation apply to both axes."""

    height: int
    width: int
    in_channels: int
    out_channels: int
    kernel_h: int
    kernel_w: int
    stride: int
    pad: int
    dilation: int
    groups: int

    @property
    def output_height(self) -> int:
        return self._output_size(self.height, self.kernel_h)

    @property
    def output_width(self) -> int:
        return self._output_size(self.width, self.kernel_w)

    @property
    def group_channels(self) -> int:
        return self.in_channels // self.groups

    @property
    def is_depthwise(self) -> bool:
        return 1 < self.groups == self.in_channels

    def _output_size(self, size: int, kernel: int) -> int:
        span = self.dilation * (kernel - 1) + 1
        return (size + 2 * self.pad - span) // self.stride + 1

    def __str__(self) -> str:
        name = (
            f"{self.height}x{self.width}x{self.in_channels}->{self.out_channels}"
            f" {self.kernel_h}x{self.kernel_w}"
        )
        options = {"s": self.stride, "d": self.dilation, "g": self.groups}
        return name + "".join(f" {k}{v}" for k, v in options.items() if v != 1)


@dataclass(frozen=True)
class Layer:
    network: str
    shape: Shape
    # How many layers of the network have this shape.
    count: int

    @property
    def is_binary(self) -> bool:
        return self.network.startswith("binary")

    def floor_microseconds(self, batch: int, tops: int, gbps: int) -> float:
        """The longer of its arithmetic at `tops` for int8 and its bytes at `gbps`."""
        shape = self.shape
        inputs = batch * shape.height * shape.width * shape.in_channels
        pixels = batch * shape.output_height * shape.output_width
        taps = shape.kernel_h * shape.kernel_w
        weights = shape.out_channels * taps * shape.group_channels
        # A stride wider than the kernel leaves inputs unread.
        inputs = min(inputs, pixels * taps * shape.in_channels)
        elements = inputs + weights + pixels * shape.out_channels
        # Tensor cores take eight bits in the time of a byte.
        per_byte = 8 if self.is_binary else 1
        return max(2 * pixels * weights / tops / 1e6, elements / gbps / 1e3) / per_byte


def read_layers(path: Path = BUILT_IN, programs: Path = BAZEL_BIN) -> list[Layer]:
    """Raises ValueError with the cause, if the file is refused."""
    command = [find_program(programs, "workloads/print_layers"), path]
    result = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if result.returncode:
        raise ValueError(result.stderr.strip())
    rows = (line.split("\t") for line in result.stdout.rstrip("\n").split("\n"))
    return [
        Layer(network, Shape(*map(int, sizes)), int(count))
        for network, *sizes, count in rows
    ]
