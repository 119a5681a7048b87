"""The Python client of a qconv server. docs/python.md is its manual."""

from qconv import v1
from qconv._async_client import AsyncClient
from qconv._client import Client
from qconv._errors import Error
from qconv._model_files import load_model, save_model
from qconv._runs.request import ServedModel
from qconv._runs.result import Result
from qconv._shared.objects import shared_array
from qconv._streams import AsyncStream, Stream
from qconv._tensors import from_array, to_array

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "Client",
    "Error",
    "Result",
    "ServedModel",
    "Stream",
    "from_array",
    "load_model",
    "save_model",
    "shared_array",
    "to_array",
    "v1",
]
