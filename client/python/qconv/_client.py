"""The calls of the API, blocking."""

from typing import Self, Unpack

from qconv import v1
from qconv._async_client import AsyncClient
from qconv._connection import ClientOptions
from qconv._retries import CallOptions
from qconv._runs.request import Inputs, RunOptions, ServedModel
from qconv._runs.result import Result
from qconv._streams import Stream
from qconv._transport import Blocking, finish


class Client:
    """Thread-safe. Its calls share one connection to each server.

    A call that fails raises Error. `timeout` is in seconds, for all its attempts.
    """

    def __init__(self, target: str, **options: Unpack[ClientOptions]) -> None:
        """`target` is HOST:PORT or unix:PATH, or several between commas."""
        self._calls = AsyncClient(target, **options)
        self._calls._transport = Blocking(self._calls._connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the calls in flight."""
        self._calls.close()

    def run(
        self,
        model: ServedModel | v1.Model,
        inputs: Inputs,
        *,
        timeout: float | None = None,
        wait_for_ready: bool = False,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Runs a model on one array, or on several by name."""
        return finish(
            self._calls.run(
                model, inputs, timeout=timeout, wait_for_ready=wait_for_ready, **options
            )
        )

    def stream(self, **options: Unpack[CallOptions]) -> Stream:
        """For many runs over one call. The options apply to it as a whole."""
        return Stream(self._calls.stream(**options))

    def convolve(
        self,
        input: v1.Tensor,
        layer: v1.Conv | v1.BinaryConv,
        *,
        device: str = "",
        priority: v1.Priority = v1.PRIORITY_UNSPECIFIED,
        **options: Unpack[CallOptions],
    ) -> Result:
        """Runs one layer, whose weights are sent every time."""
        return finish(
            self._calls.convolve(
                input, layer, device=device, priority=priority, **options
            )
        )

    def create_model(
        self, model: v1.Model | bytes, *, name: str = "", **options: Unpack[CallOptions]
    ) -> ServedModel:
        """Sends a model, or a .qconv file's bytes. Runs send it again if need be.

        `name` replaces the model's own, and is what `get_model` finds it by.
        """
        return finish(self._calls.create_model(model, name=name, **options))

    def get_model(
        self, name: str = "", *, id: str = "", **options: Unpack[CallOptions]
    ) -> ServedModel:
        """Finds a model by its name or its id, which its runs then go by."""
        return finish(self._calls.get_model(name, id=id, **options))

    def list_models(self, **options: Unpack[CallOptions]) -> list[ServedModel]:
        return finish(self._calls.list_models(**options))

    def set_model_name(
        self, model: ServedModel, name: str, **options: Unpack[CallOptions]
    ) -> v1.SetModelNameResponse:
        """Binds `name` to the model that `model.info` describes, in one step."""
        return finish(self._calls.set_model_name(model, name, **options))

    def delete_model(self, model: ServedModel, **options: Unpack[CallOptions]) -> None:
        """Removes the name that `get_model` found it by, or else the whole model."""
        finish(self._calls.delete_model(model, **options))

    def get_server_info(self, **options: Unpack[CallOptions]) -> v1.ServerInfo:
        return finish(self._calls.get_server_info(**options))

    def check_health(self, **options: Unpack[CallOptions]) -> None:
        """Raises Error unless a server takes calls."""
        finish(self._calls.check_health(**options))
