"""The functions that convert ONNX operators, by family."""
