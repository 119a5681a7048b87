"""Sends a run in shared memory if it can, by messages if not, and with its model."""

from collections.abc import Awaitable, Callable

import grpc

from qconv._errors import Error
from qconv._retries import Retries
from qconv._runs.request import Request
from qconv._runs.result import Result, to_result
from qconv._shared.sharing import Sharing, may_be_refusal
from qconv._transport import Transport
from qconv._wire import Reply

# Sends a serialized RunRequest once.
Exchange = Callable[[bytes], Awaitable[Reply]]


class Run:
    """It copies its inputs at once, but for the caller's shared arrays."""

    def __init__(self, sharing: Sharing, request: Request) -> None:
        self._sharing, self._request = sharing, request
        self._loan = sharing.borrow(request.kind, request.data)
        request.leave_arrays(self._loan)
        self._was_refused = False
        self._outputs_were_shared = False

    async def attempt(self, exchange: Exchange) -> Reply:
        """Only the first attempt uses the loan, as the server may go on writing it."""
        loan, self._loan = self._loan, None
        if loan is not None:
            try:
                reply = await exchange(self._request.in_loan(loan))
            except Error as error:
                loan.block.is_settled = error.retry_delay is not None
                if not may_be_refusal(error):
                    raise
                self._was_refused = True
            else:
                self._outputs_were_shared = bool(loan.outputs)
                return self._sharing.settle(loan, reply)
        return await exchange(self._request.by_messages())

    async def send(
        self,
        call: Callable[[], Awaitable[Reply]],
        resend: Callable[[], Awaitable[Reply]],
        transport: Transport,
        retries: Retries,
    ) -> Result:
        """Both make attempts: `resend` with the model inside, where it is lacking."""
        request, sharing, reply = self._request, self._sharing, None
        try:
            reply = await call()
        except Error as error:
            if error.code is not grpc.StatusCode.NOT_FOUND or not request.add_model():
                raise
        if reply is None:
            reply = await resend()
        if not self._outputs_were_shared and sharing.learn(
            request.kind, request.input_sizes, reply.message
        ):
            await sharing.ask(transport, retries.arguments())
        # Only now is it known that the request itself was not at fault.
        if self._was_refused:
            sharing.pause()
        if request.out:
            request.check_outputs(reply.message)
        return to_result(reply, request.out)
