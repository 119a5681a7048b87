"""Converts a quantized TFLite or ONNX model into a qconv model file."""

import argparse
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path

from qconv import save_model, v1
from qconv._errors import printable
from qconv.importer import input_shapes, summary
from qconv.importer.errors import ModelError, UnsupportedNodesError

_SHARED_OPTIONS = ("inputs", "shapes", "wrap_sums")
# A cut can bring up a refusal of its own, which takes an earlier cut.
_MAX_CUTS = 8

_Converter = Callable[[Sequence[str]], v1.Model]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="qconv-import", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("model", type=Path, metavar="MODEL", help="a .tflite or .onnx")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="a .qconv"
    )
    parser.add_argument(
        "--match",
        choices=["litert", "tflite-micro", "xnnpack"],
        help="whose arithmetic a TFLite model gets; default litert",
    )
    parser.add_argument(
        "--wrap-sums",
        action="store_true",
        help="let sums and biases overflow int32, as they do in the runtime",
    )
    parser.add_argument(
        "--shape",
        dest="shapes",
        type=input_shapes.parse,
        action="append",
        default=[],
        metavar="[INPUT=]SIZES",
        help="fix an input's open sizes, as in 1,3,224,224; may be repeated",
    )
    for flag, dest in [("--from", "inputs"), ("--to", "outputs")]:
        parser.add_argument(
            flag,
            dest=dest,
            action="append",
            default=[],
            metavar="TENSOR",
            help=f"cut the graph: this is one of its {dest}; may be repeated",
        )
    return parser


def _check_output(output: Path, sources: Iterable[Path]) -> None:
    """Compares files and not paths, so that no link leads to a source."""
    for source in sources:
        if source.exists() and output.samefile(source):
            raise ModelError(
                f"--output: got {str(output)!r}, which holds the source model,"
                " expected another file"
            )


def _converter(arguments: argparse.Namespace) -> tuple[_Converter, str]:
    """It takes the outputs. Also gives the runtime whose arithmetic it writes."""
    path: Path = arguments.model
    options = {key: getattr(arguments, key) for key in _SHARED_OPTIONS}
    kind = path.suffix.lower()
    if kind == ".tflite":
        options["match"] = arguments.match or "litert"
    elif kind != ".onnx":
        raise ModelError(f"got the suffix {kind!r}, expected .tflite or .onnx")
    elif arguments.match:
        raise ModelError("--match: got an ONNX model, expected a TFLite model")
    # Only now, as each format's library is slow to load.
    importer = import_module(f"qconv.importer{kind}")
    if arguments.output.exists():
        external = importer.external_files(path) if kind == ".onnx" else []
        _check_output(arguments.output, [path, *external])

    def convert(outputs: Sequence[str]) -> v1.Model:
        model: v1.Model = importer.convert(path, outputs=outputs, **options)
        return model

    return convert, options.get("match", "onnxruntime")


def _working_cut(convert: _Converter, outputs: list[str]) -> list[str]:
    """Outputs at or before `outputs` that do import, if any is worth serving."""
    for _ in range(_MAX_CUTS):
        try:
            nodes = convert(outputs).nodes if outputs else []
        except UnsupportedNodesError as error:
            outputs = error.backbone
        except ModelError:
            break
        else:
            layers = {node.WhichOneof("layer") for node in nodes}
            return outputs if layers - {"quantize", "dequantize"} else []
    return []


def _convert(arguments: argparse.Namespace) -> tuple[v1.Model, str]:
    convert, runtime = _converter(arguments)
    try:
        return convert(arguments.outputs), runtime
    except UnsupportedNodesError as error:
        lines = str(error).split("\n")
        if outputs := _working_cut(convert, error.backbone):
            place = ", in place of any other --to" if arguments.outputs else ""
            lines.append(f"These flags import the part before them{place}:")
            lines.append("  " + shlex.join(f"--to={name}" for name in outputs))
        else:
            lines.append("--from and --to cut the graph at tensors, to leave them out.")
        raise ModelError(*lines) from error


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        model, runtime = _convert(arguments)
        save_model(model, arguments.output)
    except ModelError as error:
        name = printable(str(arguments.model))
        print(f"qconv-import: {name}: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"qconv-import: {printable(str(error))}", file=sys.stderr)
        return 1
    # The standard output may be where the model went.
    print(*summary.describe(model, runtime), sep="\n", file=sys.stderr)
    return 0
