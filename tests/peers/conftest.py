import onnx
import pytest
from onnx_files import parse


@pytest.fixture
def save(tmp_path):
    """Takes the arguments of `parse`, and gives the path of that model."""

    def write(*text, **constants):
        onnx.save(parse(*text, **constants), path := tmp_path / "model.onnx")
        return path

    return write
