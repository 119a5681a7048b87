"""Converts ONNX models. docs/onnx.md says what becomes of each operator."""

from qconv.importer.onnx.converter import convert
from qconv.importer.onnx.source import external_files

__all__ = ["convert", "external_files"]
